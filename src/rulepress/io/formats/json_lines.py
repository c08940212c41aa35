"""JSON Lines: one record, or one array, on each line."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any
lazy import json

from rulepress._utils import limits, progress
from rulepress._utils.exceptions import InputError
from rulepress.data.columns import Column, RawTable
from rulepress.io import column_names
from rulepress.io.formats.base import (
    HEAD_ROWS,
    Document,
    FormatReader,
    FormatResult,
    RawTableStream,
    SourceFile,
    Specificity,
)
from rulepress.io.formats.delimited import iter_lines
from rulepress.io.formats.json_documents import build_mapping, load_json
from rulepress.io.options import ReadOptions

BATCH_BYTES = 8 << 20

type _Record = tuple[int, Any]  # a line number and the value on that line


def _iter_nonblank_lines(path: Path) -> Iterator[tuple[int, str]]:
    return (pair for pair in enumerate(iter_lines(path), 1) if not pair[1].isspace())


def _parse_lines(lines: Iterable[tuple[int, str]]) -> list[_Record]:
    return [(number, load_json(line.rstrip(), number)) for number, line in lines]


def _iter_columns(name: str, values: list[Any], depth: int) -> Iterator[Column]:
    """Yield the column `name`, or one column for each key if `values` are objects."""
    value_types = set(map(type, values))
    if dict not in value_types or not value_types <= {dict, type(None)}:
        yield Column.from_values(name, values)
        return
    limits.require_at_most(depth, limits.MAX_NESTING, "levels of nesting")
    objects = [value or {} for value in values]
    keys = dict.fromkeys(key for item in objects for key in item)
    limits.require_at_most(len(keys), limits.MAX_COLUMNS, "columns")
    limits.require_at_most(len(keys) * len(objects), limits.MAX_CELLS, "cells")
    for key in keys:
        members = [item.get(key) for item in objects]
        yield from _iter_columns(f"{name}.{key}" if name else key, members, depth + 1)


def _build_raw_table(records: list[_Record], expected_names: Iterable[str] = ()) -> RawTable:
    line_numbers = [number for number, _ in records]
    for number, value in records:
        if not isinstance(value, dict):
            raise InputError(f"line {number} is not a JSON object, as the first line is")
    columns = {c.name: c for c in _iter_columns("", [value for _, value in records], 0)}
    blank = Column.from_texts("", [""] * len(records))
    return RawTable(
        [
            replace(
                columns.get(name, blank), name=name, locate=lambda row: f"line {line_numbers[row]}"
            )
            for name in dict.fromkeys([*expected_names, *columns])
        ]
    )


def _iter_batches(path: Path, head: RawTable) -> Iterator[RawTable]:
    names, lines, length = [column.name for column in head.columns], list[tuple[int, str]](), 0
    for number, line in _iter_nonblank_lines(path):
        if length >= BATCH_BYTES:
            progress.set_status(f"Reading the log: {number:,} lines")
            yield _build_raw_table(_parse_lines(lines), names)
            lines, length = [], 0
        lines.append((number, line))
        length += len(line)
    yield _build_raw_table(_parse_lines(lines), names)


def _parse_file(path: Path) -> list[_Record]:
    limits.require_at_most(path.stat().st_size, limits.MAX_DOCUMENT_BYTES, "bytes of JSON Lines")
    return _parse_lines(_iter_nonblank_lines(path))


def _holds_episode(record: dict[str, Any]) -> bool:
    """Whether a record has a list of rewards, or of steps, and is therefore not one row."""
    return any(
        isinstance(value, list)
        and value
        and (column_names.matches_name(key, column_names.REWARD) or isinstance(value[0], dict))
        for key, value in record.items()
    ) and not any(
        isinstance(value, int | str) and column_names.matches_name(key, column_names.ACTION)
        for key, value in record.items()
    )


def _read_json_lines(source: SourceFile, _: ReadOptions) -> FormatResult:
    path = source.path
    records = _parse_lines(islice(_iter_nonblank_lines(path), HEAD_ROWS))
    values = [value for _, value in records]
    if not isinstance(values[0], dict) or _holds_episode(values[0]):
        return Document([value for _, value in _parse_file(path)])
    if all(isinstance(value, Mapping) and len(value) == 1 for value in values):
        # Lines of {state: values} are the items of one mapping.
        items = [value for _, value in _parse_file(path)]
        if all(isinstance(item, Mapping) for item in items):
            return Document(build_mapping([pair for item in items for pair in item.items()]))
    if path.stat().st_size <= BATCH_BYTES:
        return _build_raw_table(_parse_file(path))
    head = _build_raw_table(records)
    return RawTableStream(
        head, lambda: _iter_batches(path, head), lambda: _build_raw_table(_parse_file(path))
    )


def _detect_json_lines(source: SourceFile) -> bool:
    """The first line is a complete object or array, and another one follows it."""
    if not re.match(r'\s*(\{\s*"|\[)', source.text_prefix):
        return False
    try:
        first, second = (line for _, line in islice(_iter_nonblank_lines(source.path), 2))
        json.loads(first)
    except ValueError, RecursionError:
        return False
    return second.lstrip()[0] in "[{"


READER = FormatReader(
    name="JSON Lines",
    specificity=Specificity.RECORD_SYNTAX,
    detect_format=_detect_json_lines,
    read_table=_read_json_lines,
    max_bytes=limits.MAX_STREAM_BYTES,
)
