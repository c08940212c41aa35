"""SQLite databases. Only stored columns of ordinary tables are read, so no SQL in the file runs."""

from contextlib import closing
from typing import Any
lazy import sqlite3

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, quote_value
from rulepress.data.columns import Column, RawTable
from rulepress.io.formats.base import (
    FormatReader,
    SourceFile,
    Specificity,
    quote_identifier,
    select_table_name,
    translate_library_errors,
)
from rulepress.io.options import ReadOptions


def _read_sqlite(source: SourceFile, options: ReadOptions) -> RawTable:
    uri = f"{source.path.resolve().as_uri()}?mode=ro"
    with translate_library_errors("SQLite"), closing(sqlite3.connect(uri, uri=True)) as database:
        database.setconfig(sqlite3.SQLITE_DBCONFIG_DEFENSIVE, True)
        database.setconfig(sqlite3.SQLITE_DBCONFIG_TRUSTED_SCHEMA, False)
        database.setconfig(sqlite3.SQLITE_DBCONFIG_ENABLE_VIEW, False)
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.MAX_LINE_BYTES)
        # Views and virtual tables have no root page.
        tables = database.execute(
            "SELECT name FROM sqlite_master "
            "WHERE type = 'table' AND rootpage > 0 AND name NOT GLOB 'sqlite_*'"
        )
        row_counts = {
            name: database.execute(f"SELECT count(*) FROM {quote_identifier(name)}").fetchone()[0]
            for (name,) in tables.fetchall()
        }
        nonempty = [name for name, row_count in row_counts.items() if row_count]
        table_name = select_table_name(row_counts, nonempty, options.key, "table")
        return _fetch_table(database, table_name, row_counts[table_name])


def _fetch_table(database: sqlite3.Connection, table_name: str, row_count: int) -> RawTable:
    # table_info omits generated columns, whose expressions come from the file.
    schema = database.execute("SELECT name FROM pragma_table_info(?)", [table_name])
    names = [name for (name,) in schema]
    limits.require_at_most(row_count * len(names), limits.MAX_CELLS, "cells")
    columns, character_count = [], 0
    for name in names:
        query = f"SELECT {quote_identifier(name)} FROM {quote_identifier(table_name)} NOT INDEXED"
        values: list[Any] = []
        for (value,) in database.execute(query):
            if type(value) is bytes:
                raise InputError(
                    f"row {len(values) + 1}, column {quote_value(name)}: the value is a BLOB; "
                    "store numbers or text (sqlite3 stores a NumPy integer as a BLOB: use int())"
                )
            if type(value) is str:  # a column's default is stored once, but returned for each row
                character_count += len(value)
                limits.require_at_most(character_count, limits.MAX_TABLE_BYTES, "bytes of text")
            values.append(value)
        columns.append(Column.from_values(name, values))
    return RawTable(columns)


READER = FormatReader(
    name="SQLite",
    specificity=Specificity.BINARY_SIGNATURE,
    detect_format=lambda source: source.prefix.startswith(b"SQLite format 3\0"),
    read_table=_read_sqlite,
    max_bytes=limits.MAX_TABLE_BYTES,
)
