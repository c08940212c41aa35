"""Excel workbooks (xlsx). Formulas are not evaluated: their saved results are read."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any

lazy import openpyxl

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, quote_value
from rulepress.data.columns import RawTable
from rulepress.data.numbers import PLAIN_NUMBER
from rulepress.io.formats._dialect import Row
from rulepress.io.formats._header import detect_header, get_used_width
from rulepress.io.formats._rows import build_raw_table
from rulepress.io.formats.base import (
    FormatReader,
    SourceFile,
    Specificity,
    select_table_name,
    translate_library_errors,
)
from rulepress.io.formats.numpy_files import is_workbook, open_zip_archive
from rulepress.io.options import ReadOptions

_FORMULA_CELL = re.compile(
    rb"<c (?P<attributes>[^<>]*)>\s*<f\b[^<>]*>(?:[^<]*</f>)?\s*(?:<v>(?P<result>[^<]*))?"
)
_VERTICAL_MERGE = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):\1(\d+)"')


def _read_workbook(source: SourceFile, options: ReadOptions) -> RawTable:
    with open_zip_archive(source.path) as archive:
        byte_count = sum(member.file_size for member in archive.infolist())
        limits.require_at_most(byte_count, limits.MAX_DOCUMENT_BYTES, "bytes after decompression")
        is_uncalculated = re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))
    with (
        source.path.open("rb") as file,
        translate_library_errors("xlsx"),
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as workbook,
    ):
        sheets = {sheet.title: sheet for sheet in workbook.worksheets}
        needs_choice = options.key is None and len(sheets) > 1
        candidates = [name for name in sheets if needs_choice and _contains_table(sheets[name])]
        sheet = sheets[select_table_name(sheets, candidates, options.key, "sheet")]
        _require_formula_results(sheet, is_uncalculated is not None)
        rows = _iter_rows(sheet)
        sample = list(islice(rows, 200))
        width = max((len(cells) for _, cells in sample), default=0)
        header = detect_header(list(_pad_rows(sample, width)), options.header)
        return build_raw_table(_pad_rows(chain(sample, rows), width), header, "")


def _pad_rows(rows: Iterable[Row], width: int) -> Iterator[Row]:
    return ((number, cells + [""] * (width - len(cells))) for number, cells in rows)


def _contains_table(sheet: Any) -> bool:
    """Distinguish a table from a sheet of notes."""
    rows = [cells for _, cells in islice(_iter_rows(sheet), 50) if len(cells) > 1]
    return len(rows) > 1 and any(PLAIN_NUMBER.fullmatch(cell) for cells in rows for cell in cells)


def _read_xml(sheet: Any) -> bytes:
    # In read-only mode, openpyxl exposes neither merged ranges nor which values are formulas.
    with sheet._get_source() as file:
        return file.read()


def _require_formula_results(sheet: Any, is_uncalculated: bool) -> None:
    """Libraries save no result for a formula, or 0 with a request to recalculate the workbook."""
    for cell in _FORMULA_CELL.finditer(_read_xml(sheet)):
        is_missing = not cell["result"] and b't="str"' not in cell["attributes"]
        if is_missing or (is_uncalculated and cell["result"] == b"0"):
            reference = re.search(rb'\br="(\w+)"', cell["attributes"])
            raise InputError(
                f"sheet {quote_value(sheet.title)}, cell {reference[1].decode() if reference else '?'}: "
                "the formula has no saved result; recalculate and save the workbook in a "
                "spreadsheet program, or write values in place of formulas"
            )


def _iter_rows(sheet: Any) -> Iterator[Row]:
    """Yield nonempty rows. Vertically merged cells, as in a pandas MultiIndex, repeat their value."""
    merges = defaultdict(list)
    for letters, first_row, last_row in _VERTICAL_MERGE.findall(_read_xml(sheet)):
        index = openpyxl.utils.column_index_from_string(letters.decode()) - 1
        merges[int(first_row)].append((index, int(last_row)))
    sheet.reset_dimensions()  # the dimensions that a file declares are often wrong
    active_merges: dict[int, tuple[str, int]] = {}
    for row_number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = ["" if value is None else str(value) for value in values]
        for index, last_row in merges.get(row_number, ()):
            if index < len(cells):
                active_merges[index] = cells[index], last_row
        for index, (text, last_row) in active_merges.items():
            if row_number <= last_row and index < len(cells):
                cells[index] = text
        if width := get_used_width(cells):
            yield row_number, cells[:width]


READER = FormatReader(
    name="xlsx",
    specificity=Specificity.BINARY_SIGNATURE,
    detect_format=is_workbook,
    read_table=_read_workbook,
)
