"""Build a RawTable from rows of text cells. Errors name the line."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import batched, chain

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import format_count
from rulepress._utils.spreadsheets import unescape_formula
from rulepress.data.columns import Column, RawTable
from rulepress.data.numbers import detect_decimal_mark
from rulepress.io.formats._dialect import Row
from rulepress.io.formats._header import Header, get_used_width

_BLOCK_ROWS = 4096
# `#N/A` is not listed: it marks a missing value.
_SPREADSHEET_ERRORS = frozenset(
    {"#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!"}
)


class _LabelEncoder(dict[str, int]):
    def __missing__(self, text: str) -> int:
        return self.setdefault(text, len(self))


def iter_body_rows(rows: Iterable[Row], header: Header) -> Iterator[Row]:
    """Yield the rows after `header` at the table's width, skipping empty rows and comments."""
    for line_number, cells in rows:
        if line_number <= header.last_line or not (width := get_used_width(cells)):
            continue
        if width == header.width or header.matches_width(cells):
            yield line_number, cells[: header.width]
        elif not cells[0].lstrip().startswith(("#", "```")):
            raise header.create_width_error(line_number, cells)


def build_raw_table(rows: Iterable[Row], header: Header, separator: str) -> RawTable:
    encoders = [_LabelEncoder() for _ in range(header.width)]
    line_blocks, code_blocks = [np.zeros(0, np.int64)], [np.zeros((header.width, 0), np.int32)]
    cell_count = 0
    for block in batched(iter_body_rows(rows, header), _BLOCK_ROWS, strict=False):
        cell_count += len(block) * header.width
        limits.require_at_most(cell_count, limits.MAX_CELLS, "cells")
        line_blocks.append(np.array([line_number for line_number, _ in block]))
        texts = zip(*(cells for _, cells in block), strict=True)
        codes = [
            list(map(encoder.__getitem__, column))
            for encoder, column in zip(encoders, texts, strict=True)
        ]
        code_blocks.append(np.array(codes, np.int32))
    line_numbers = np.concatenate(line_blocks)
    decimal_mark = detect_decimal_mark(chain(*encoders), separator)
    columns = [
        Column("", cells, list(encoder), decimal_mark, lambda row: f"line {line_numbers[row]}")
        for cells, encoder in zip(np.hstack(code_blocks), encoders, strict=True)
    ]
    return apply_header(columns, header)


def apply_header(columns: list[Column], header: Header) -> RawTable:
    """Name `columns`, and drop those that have neither a name nor a value."""
    names = header.names or [str(index + 1) for index in range(header.width)]
    notes = [f"skipped {format_count(header.title_count, 'title row')}"] * bool(header.title_count)
    if header.names is None:
        notes.append("no header")
    if columns[0].decimal_mark == ",":
        notes.append("decimal commas")
    named_columns = [
        _decode_spreadsheet_labels(replace(column, name=unescape_formula(name)))
        for column, name in zip(columns, names, strict=True)
        if (header.names and name) or not column.is_blank or not len(column)
    ]
    return RawTable(named_columns, header.names is not None, notes)


def _decode_spreadsheet_labels(column: Column) -> Column:
    """Reject formula errors, and remove the apostrophe that escapes a formula."""
    if not isinstance(labels := column.labels, list):
        return column
    if not _SPREADSHEET_ERRORS.isdisjoint(labels):
        column.reject_rows(
            np.array([label in _SPREADSHEET_ERRORS for label in labels])[column.cells],
            "is a spreadsheet error; correct the formula, or remove the row",
        )
    return column.relabel(list(map(unescape_formula, labels))) if "'" in "".join(labels) else column
