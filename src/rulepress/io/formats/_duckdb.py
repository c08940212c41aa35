"""Fetch columns through DuckDB, with all of its automatic detection disabled."""

import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError
from rulepress._utils.types import Array
from rulepress.data.columns import Column
from rulepress.data.features import States
from rulepress.data.number_keys import NumberKeys, common_width
from rulepress.io import column_names
from rulepress.io.formats.base import quote_identifier

type Connection = duckdb.DuckDBPyConnection

_NUMERIC_TYPE = re.compile(r"u?(tiny|small|big|huge)?int(eger)?|float|double|boolean|decimal")
_SPELLING_ERROR = "a number has two spellings"


def create_connection() -> Connection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
        }
    )
    connection.execute("SET enable_progress_bar = false")
    return connection


@contextmanager
def open_connection(format_name: str) -> Iterator[Connection]:
    """Yield a connection whose errors are reported as damage to a `format_name` file."""
    try:
        with create_connection() as connection:
            yield connection
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except duckdb.Error as error:
        raise InputError(
            f"this {format_name} file is truncated or damaged ({str(error).splitlines()[0]})"
        ) from None


def quote_text(text: str) -> str:
    # Binding a parameter would import pandas, which takes longer than reading most files.
    return "'" + text.replace("'", "''") + "'"


def quote_path(path: Path) -> str:
    """Return a literal that DuckDB cannot interpret as a glob pattern or a URL."""
    return quote_text(glob.escape(str(path.resolve())))


@dataclass(frozen=True)
class Field:
    """A column of a typed file."""

    name: str
    expression: str  # SQL that selects it as a number or as text
    is_numeric: bool
    is_action: bool = False
    is_float: bool = False


def list_fields(connection: Connection, source: str, action_columns: Sequence[str]) -> list[Field]:
    """Describe the columns of the SQL table `source`. A struct gives one for each member."""

    def iter_fields(name: str, expression: str, sql_type: Any) -> Iterator[Field]:
        if sql_type.id == "struct":
            for member, member_type in sql_type.children:
                selector = f"({expression}).{quote_identifier(member)}"
                yield from iter_fields(f"{name}.{member}", selector, member_type)
            return
        is_action = column_names.holds_actions(name, action_columns)
        is_integer = "int" in sql_type.id
        if not _NUMERIC_TYPE.fullmatch(sql_type.id) or (is_action and not is_integer):
            yield Field(name, f"{expression}::VARCHAR", False, is_action)
        else:
            cast = "" if is_integer and "huge" not in sql_type.id else "::DOUBLE"
            yield Field(
                name, expression + cast, True, is_action, sql_type.id in ("float", "double")
            )

    relation = connection.sql(f"FROM {source}")
    return [
        field
        for name, sql_type in zip(relation.columns, relation.types, strict=True)
        for field in iter_fields(name, quote_identifier(name), sql_type)
    ]


def _validate_text_size(connection: Connection, query: str, is_exempt: Sequence[bool]) -> None:
    """A dictionary stores a repeated string once, but fetching copies it into every row."""
    if sums := [
        f"coalesce(sum(strlen(c{i})), 0)" for i, exempt in enumerate(is_exempt) if not exempt
    ]:
        [byte_counts] = connection.execute(f"SELECT {', '.join(sums)} FROM ({query})").fetchall()
        limits.require_at_most(
            sum(byte_counts), limits.MAX_TABLE_BYTES, "bytes after decompression"
        )


def fetch_fields(
    connection: Connection, fields: Sequence[Field], source: str, max_rows: int
) -> list[Column]:
    """Fetch `fields` from `source`, which is a table with an optional WHERE clause."""
    selection = ", ".join(f"{field.expression} AS c{index}" for index, field in enumerate(fields))
    query, key_sample = f"SELECT {selection} FROM {source}", []
    if not fields[0].is_numeric and not fields[0].is_action:
        rows = connection.execute(f"SELECT c0 FROM ({query}) LIMIT 200").fetchall()
        key_sample = [key or "" for (key,) in rows]
    is_numeric = [field.is_numeric for field in fields]
    # Numeric keys are parsed without a copy of their text.
    _validate_text_size(
        connection, query, [bool(common_width(key_sample)) or is_numeric[0], *is_numeric[1:]]
    )
    columns = _fetch_keyed_columns(connection, query, is_numeric, max_rows, key_sample)
    if columns is None:
        _validate_text_size(connection, query, [not common_width(key_sample)])
        columns = _fetch_columns(connection, query, is_numeric, max_rows)
    return [
        replace(column, name=field.name, is_float_typed=field.is_float)
        for column, field in zip(columns, fields, strict=True)
    ]


def _format_checked_cast(name: str, decimal_mark: str, decimal_count: int) -> str:
    """Return SQL that parses the text column `name`, and fails on a second spelling of a number.

    That is a leading zero, and a trailing zero or, if they are fixed, other than `decimal_count`
    decimals.
    """
    has_mark = f"contains({name}, '{decimal_mark}')"
    if decimal_count:
        is_irregular = f"{has_mark} AND {name} NOT LIKE '%{decimal_mark}{'_' * decimal_count}'"
    else:
        is_irregular = (
            f"{has_mark} AND suffix({name}, '0') AND NOT suffix({name}, '{decimal_mark}0')"
        )
    number = name
    if decimal_mark != ".":
        number = f"replace({name}, '{decimal_mark}', '.')"
        is_irregular += f" OR contains({name}, '.')"
    return (
        f"CASE WHEN {name} >= '00' AND {name} < '0:' OR {is_irregular} "
        f"THEN error('{_SPELLING_ERROR}') ELSE {number}::DOUBLE END AS {name}"
    )


def read_delimited_columns(
    path: Path,
    separator: str,
    decimal_mark: str,
    skipped_lines: int,
    is_numeric: Sequence[bool],
    key_sample: Sequence[str],
    code_decimals: Mapping[int, int],
) -> list[Column] | None:
    """Return None if a row is irregular, or a cell of a numeric column is not a number.

    The columns in `code_decimals` stay text if one has two spellings; see `_format_checked_cast`.
    """
    types = ", ".join(
        f"c{index}: '{'DOUBLE' if numeric and index not in code_decimals else 'VARCHAR'}'"
        for index, numeric in enumerate(is_numeric)
    )
    source = f"""read_csv({quote_path(path)}, columns = {{{types}}},
        delim = {quote_text(separator)}, decimal_separator = '{decimal_mark}',
        skip = {skipped_lines}, quote = '"', escape = '"', header = false, auto_detect = false,
        strict_mode = true, compression = 'none', hive_partitioning = false)"""
    is_nonempty = " OR ".join(f"c{index} IS NOT NULL" for index in range(len(is_numeric)))
    query, max_rows = f"FROM {source} WHERE {is_nonempty}", path.stat().st_size // len(is_numeric)
    if casts := [_format_checked_cast(f"c{i}", decimal_mark, n) for i, n in code_decimals.items()]:
        query = f"SELECT * REPLACE ({', '.join(casts)}) FROM ({query})"
    try:
        with create_connection() as connection:
            columns = _fetch_keyed_columns(connection, query, is_numeric, max_rows, key_sample)
            return columns or _fetch_columns(connection, query, is_numeric, max_rows)
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
        if not code_decimals or _SPELLING_ERROR not in str(error):
            return None
    is_numeric = [numeric and i not in code_decimals for i, numeric in enumerate(is_numeric)]
    return read_delimited_columns(
        path, separator, decimal_mark, skipped_lines, is_numeric, key_sample, {}
    )


def _fetch_keyed_columns(
    connection: Connection,
    query: str,
    is_numeric: Sequence[bool],
    max_rows: int,
    key_sample: Sequence[str],
) -> list[Column] | None:
    """Like `_fetch_columns`, if c0 holds numeric tuples as `key_sample` does; else None."""
    if not (width := common_width(key_sample)):
        return None
    opening, closing = key_sample[0][0], key_sample[0][-1]
    is_regular = f"len(parts) = {width} AND prefix(c0, '{opening}') AND suffix(c0, '{closing}')"
    number_type = "DOUBLE"
    if not re.search(r"[.eE]|\d{9}", "".join(key_sample)):
        # Integers parse faster, but DuckDB would round a fraction such as 1.5 or 1e-1.
        number_type = "INTEGER"
        is_regular += "".join(f" AND NOT contains(c0, '{mark}')" for mark in ".eE")
    numbers = [f"parts[{index + 1}]::{number_type}" for index in range(width)]
    expressions = [
        f"CASE WHEN {is_regular} THEN {numbers[0]} END",  # NULL marks a key of another form
        *numbers[1:],
        *(f"c{index}" for index in range(1, len(is_numeric))),
    ]
    selection = ", ".join(f"{value} AS c{index}" for index, value in enumerate(expressions))
    parsed = f"SELECT *, string_split(c0[2:-2], ',') AS parts FROM ({query})"
    try:
        columns = _fetch_columns(
            connection,
            f"SELECT {selection} FROM ({parsed})",
            [True] * width + list(is_numeric[1:]),
            max_rows,
        )
    except duckdb.ConversionException:
        return None
    parts = [column.cells for column in columns[:width]]
    if not all(part.dtype.kind == "i" or np.isfinite(part).all() for part in parts):
        return None
    codes = np.arange(len(parts[0]))
    # In a table with a row for each state, deduplicating the keys would gain nothing.
    if not all(is_numeric[1:]) or len(set(key_sample)) < len(key_sample):
        states, codes = States.from_columns(
            [Column(str(index), part) for index, part in enumerate(parts)]
        )
        parts = [column.cells for column in states.to_columns()]
    return [Column("", codes, NumberKeys(parts, opening + closing)), *columns[width:]]


def _fetch_columns(
    connection: Connection, query: str, is_numeric: Sequence[bool], max_rows: int
) -> list[Column]:
    """Fetch the columns c0, c1, ... of `query`. DuckDB dictionary-encodes the text columns."""
    if max_rows * len(is_numeric) > limits.MAX_CELLS:  # LIMIT slows the scan, so it is conditional
        query = f"{query} LIMIT {limits.MAX_CELLS // len(is_numeric) + 1}"
    if not all(is_numeric):
        connection.execute(f"CREATE OR REPLACE TABLE loaded AS {query}")
        query = "FROM loaded"
    labels: dict[int, list[str]] = {}
    expressions = []
    for index, numeric in enumerate(is_numeric):
        if numeric:
            expressions.append(f"c{index}")
            continue
        text, enum = f"coalesce(c{index}, '')", f"labels{index}"
        connection.execute(
            f"CREATE OR REPLACE TYPE {enum} AS ENUM (SELECT DISTINCT {text} FROM loaded ORDER BY 1)"
        )
        [(labels[index],)] = connection.execute(f"SELECT enum_range(NULL::{enum})").fetchall()
        expressions.append(f"enum_code({text}::{enum})")
    selection = ", ".join(f"{value} AS c{index}" for index, value in enumerate(expressions))
    arrays = connection.sql(f"SELECT {selection} FROM ({query})").fetchnumpy()
    limits.require_at_most(len(arrays["c0"]) * len(is_numeric), limits.MAX_CELLS, "cells")
    return [
        Column("", _replace_nulls(cells), labels.get(index))
        for index, cells in enumerate(arrays.values())
    ]


def _replace_nulls(cells: Any) -> Array:
    return cells.astype(np.float64).filled(np.nan) if np.ma.is_masked(cells) else np.asarray(cells)
