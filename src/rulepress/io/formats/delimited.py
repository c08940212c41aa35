"""Delimited text. DuckDB parses large, regular files, and the `csv` module parses the rest."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from io import StringIO
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

import numpy as np

from rulepress._utils import limits, progress
from rulepress._utils.exceptions import InputError
from rulepress._utils.files import open_text, read_text
from rulepress._utils.types import Array
from rulepress.data.columns import RawTable
from rulepress.data.number_keys import NumberKeys
from rulepress.data.numbers import MAX_CODE_DECIMALS, PLAIN_NUMBER, detect_decimal_mark
from rulepress.io import column_names
from rulepress.io.formats._dialect import (
    Row,
    detect_separator,
    has_split_brackets,
    join_bracketed_cells,
    mask_bracketed_text,
    split_lines,
)
from rulepress.io.formats._header import Header, detect_header
from rulepress.io.formats._rows import apply_header, build_raw_table, iter_body_rows
from rulepress.io.formats.base import (
    HEAD_ROWS,
    Document,
    FormatReader,
    FormatResult,
    RawTableStream,
    SourceFile,
    Specificity,
    list_action_columns,
)
from rulepress.io.options import ReadOptions
lazy from rulepress.io.formats._duckdb import read_delimited_columns

SAMPLE_CHARACTERS = 1 << 16
SAMPLE_ROWS = 200
MIN_DUCKDB_BYTES = 1 << 19  # below this, starting DuckDB takes longer than it saves
BATCH_BYTES = 32 << 20
_FLAT_NUMBERS = re.compile(
    r"[-+.\deE]+([,; \t]+[-+.\deE]*+)++\s*|([-+.\deE]+\r?\n)+[-+.\deE\r]*", re.ASCII
)


@dataclass(frozen=True)
class DelimitedFile:
    """A text file whose separator and header are known."""

    path: Path
    separator: str
    is_padded: bool  # there are spaces between separators and quotes
    header: Header
    has_unquoted_keys: bool = False  # brackets enclose separators, as in `(0, 1),1.5`
    # A batch of the file starts at this stream position, after this many lines.
    position: int = 0
    line_offset: int = 0

    @classmethod
    def open(
        cls, path: Path, has_header: bool | None, expected_names: Sequence[str] = ()
    ) -> DelimitedFile:
        """Detect the dialect and header. A row with one of `expected_names` is the header."""
        sample, row_count, line_count = "", 0, 0
        for line in iter_lines(path):
            sample, line_count = sample + line, line_count + 1
            row_count += bool(line.strip(" \t\r\n,;"))
            if row_count >= SAMPLE_ROWS or (len(sample) > SAMPLE_CHARACTERS and row_count >= 20):
                break
        if "\0" in sample:
            raise InputError("this is not UTF-8 text; save it as UTF-8")
        separator = detect_separator(sample) if sample.strip() else ","
        is_padded = f'{separator} "' in sample and separator != " "
        rows = list(islice(split_lines(iter_lines(path), separator, is_padded), line_count))
        if has_unquoted_keys := has_split_brackets(rows):
            separator = detect_separator(mask_bracketed_text(sample))
            rows = list(islice(split_lines(iter_lines(path), separator, is_padded), line_count))
            rows = list(join_bracketed_cells(rows, separator))
        header = detect_header(rows, has_header, expected_names)
        return cls(path, separator, is_padded, header, has_unquoted_keys)

    def _split_lines(self, lines: Iterable[str]) -> Iterator[Row]:
        rows = split_lines(lines, self.separator, self.is_padded, self.line_offset)
        return join_bracketed_cells(rows, self.separator) if self.has_unquoted_keys else rows

    def iter_body_rows(self) -> Iterator[Row]:
        return iter_body_rows(self._split_lines(iter_lines(self.path, self.position)), self.header)

    def read_head(self) -> RawTable:
        return build_raw_table(
            islice(self.iter_body_rows(), HEAD_ROWS), self.header, self.separator
        )

    def read_raw_table(self, action_columns: Sequence[str] = ()) -> RawTable:
        """Read all rows. The cells of `action_columns` stay text, to preserve their spelling."""
        byte_count = self.path.stat().st_size
        limits.require_at_most(byte_count, limits.MAX_TABLE_BYTES, "bytes")
        if byte_count > limits.MAX_CELLS:
            self._validate_cell_count()
        if byte_count >= MIN_DUCKDB_BYTES:
            table = self.read_with_duckdb(self.path, self.header.last_line, action_columns)
            if table is not None:
                return table
        return build_raw_table(self.iter_body_rows(), self.header, self.separator)

    def iter_batches(self, action_columns: Sequence[str] = ()) -> Iterator[RawTable]:
        """Yield the body in batches of about BATCH_BYTES."""
        with open_text(self.path) as file, TemporaryDirectory(prefix="rulepress-") as directory:
            batch_path, line_offset = Path(directory, "batch"), self.header.last_line
            for _ in range(line_offset):
                file.readline()
            position = file.tell()
            while text := _read_complete_rows(file):
                progress.set_status(f"Reading the log: {line_offset:,} lines")
                batch_path.write_text(text, "utf-8", newline="")
                batch = replace(self, position=position, line_offset=line_offset)
                table = None
                if len(text) >= MIN_DUCKDB_BYTES:
                    table = batch.read_with_duckdb(batch_path, 0, action_columns)
                if table is None:
                    rows = batch._split_lines(StringIO(text, newline=""))
                    table = build_raw_table(rows, self.header, self.separator)
                position, line_offset = (
                    file.tell(),
                    line_offset + (text.count("\n") or text.count("\r")),
                )
                if len(table):
                    yield table

    def read_with_duckdb(
        self, path: Path, skipped_lines: int, action_columns: Sequence[str] = ()
    ) -> RawTable | None:
        """Parse `path`, this file or a batch of it. Return None if it is less regular than its start."""
        if self.is_padded or self.has_unquoted_keys:
            return None
        header = self.header
        sample = [cells for _, cells in islice(self.iter_body_rows(), SAMPLE_ROWS)]
        sample_cells = [cell for cells in sample for cell in cells]
        decimal_mark = detect_decimal_mark(sample_cells, self.separator)
        names = header.names or [str(index + 1) for index in range(header.width)]
        is_action = [column_names.holds_actions(name, action_columns) for name in names]
        sample_columns = [
            [cells[index].strip() for cells in sample] for index in range(header.width)
        ]
        is_numeric = [
            not holds_actions and _is_lossless(cells, decimal_mark)
            for holds_actions, cells in zip(is_action, sample_columns, strict=True)
        ]
        code_decimals = {
            index: decimal_count
            for index, cells in enumerate(sample_columns)
            if is_numeric[index]
            and (decimal_count := _count_code_decimals(cells, decimal_mark)) is not None
        }
        columns = read_delimited_columns(
            path,
            self.separator,
            decimal_mark,
            skipped_lines,
            is_numeric + [False] * (header.cell_count - header.width),
            [] if is_action[0] else [cells[0] for cells in sample],
            code_decimals,
        )
        if columns is None or not all(column.is_blank for column in columns[header.width :]):
            return None
        columns = columns[: header.width]
        labels = [() if isinstance(c.labels, NumberKeys) else c.labels or () for c in columns]
        with_commas = [label for texts in labels for label in texts if "," in label]
        if (
            decimal_mark == "."
            and detect_decimal_mark(with_commas + sample_cells, self.separator) != "."
        ):
            return None
        if any(label.isspace() for label in labels[0]):
            return None
        columns = [
            replace(
                column,
                decimal_mark=decimal_mark,
                locate=self._format_location,
                is_float_typed=all(decimal_mark in cell for cell in cells),
                decimal_count=code_decimals.get(index, 0),
            )
            for index, (column, cells) in enumerate(zip(columns, sample_columns, strict=True))
        ]
        return apply_header(columns, header)

    def _format_location(self, row: int) -> str:
        return f"line {next(islice(self.iter_body_rows(), row, None))[0]}"

    def _validate_cell_count(self) -> None:
        """Count lines and separators, to reject an oversized file before it is parsed."""
        line_count = separator_count = 0
        with self.path.open("rb") as file:
            while block := file.read(1 << 20):
                codes = np.frombuffer(block, np.uint8)
                line_count += int(np.count_nonzero(codes == ord("\n")))
                separator_count += int(np.count_nonzero(codes == ord(self.separator)))
                # Blank lines inflate the first estimate, and quoted separators the second.
                row_count = line_count - self.header.last_line
                cell_count = min(row_count * self.header.width, separator_count + line_count)
                limits.require_at_most(cell_count, limits.MAX_CELLS, "cells")


def _is_lossless(cells: list[str], decimal_mark: str) -> bool:
    """Whether `cells` are numbers whose spelling means nothing, unlike `011`, or `1.10` and `1.9`."""
    texts = [cell.replace(decimal_mark, ".") for cell in cells if cell]
    if not all(PLAIN_NUMBER.fullmatch(text) and not re.match(r"0\d", text) for text in texts):
        return False
    decimals = {digits for text in texts if (digits := text.partition(".")[2]).isdigit()}
    has_trailing_zero = any(len(digits) > 1 and digits.endswith("0") for digits in decimals)
    return not has_trailing_zero or len(set(map(len, decimals))) == 1


def _count_code_decimals(cells: list[str], decimal_mark: str) -> int | None:
    """For numbers that may be codes, return their fixed number of decimals, or 0 if it varies.

    Return None for numbers that are too precise to be codes.
    """
    decimals = [cell.partition(decimal_mark)[2] for cell in cells if cell]
    if max(map(len, decimals), default=0) > MAX_CODE_DECIMALS:
        return None
    has_trailing_zero = any(len(digits) > 1 and digits.endswith("0") for digits in decimals)
    return max(map(len, decimals)) if has_trailing_zero else 0


def _read_line(file: TextIO) -> str:
    line = file.readline(limits.MAX_LINE_BYTES + 1)
    limits.require_at_most(len(line), limits.MAX_LINE_BYTES, "characters in one line")
    return line


def iter_lines(path: Path, position: int = 0) -> Iterator[str]:
    with open_text(path) as file:
        file.seek(position)
        yield from iter(partial(_read_line, file), "")


def _read_complete_rows(file: TextIO) -> str:
    """Read about BATCH_BYTES, up to a line break that is not inside a quoted cell."""
    text = file.read(BATCH_BYTES) + _read_line(file)
    quote_count, lines, length = text.count('"'), [text], 0
    while quote_count % 2 and length < limits.MAX_LINE_BYTES and (line := _read_line(file)):
        lines.append(line)
        quote_count, length = quote_count + line.count('"'), length + len(line)
    return "".join(lines)


def _read_flat_array(path: Path) -> Array | None:
    """Read numbers in a single row or column, as `ndarray.tofile` writes them."""
    text = read_text(path).strip()
    if "\n" in text and re.search("[,; \t]", text):
        return None
    try:
        return np.fromiter((float(cell[0]) for cell in re.finditer(r"[^,;\s]+", text)), np.float64)
    except ValueError:
        return None


def read_delimited(source: SourceFile, options: ReadOptions) -> FormatResult:
    path = source.path
    if (
        _FLAT_NUMBERS.fullmatch(source.text_prefix)
        and (array := _read_flat_array(path)) is not None
    ):
        return Document(array)
    file, action_columns = DelimitedFile.open(path, options.header), list_action_columns(options)
    if path.stat().st_size <= BATCH_BYTES:
        return file.read_raw_table(action_columns)
    return RawTableStream(
        file.read_head(),
        partial(file.iter_batches, action_columns),
        partial(file.read_raw_table, action_columns),
    )


READER = FormatReader(
    name="delimited text",
    specificity=Specificity.ANY_TEXT,
    detect_format=lambda source: source.path.is_file() and b"\0" not in source.prefix,
    read_table=read_delimited,
    max_bytes=limits.MAX_STREAM_BYTES,
)
