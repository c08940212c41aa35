"""Lines of the form `key:q0,q1,q2`, where the values may be in brackets."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError
from rulepress._utils.parameters import format_parameter
from rulepress.io import column_names
from rulepress.io.formats._dialect import Row
from rulepress.io.formats._header import detect_header
from rulepress.io.formats._rows import build_raw_table
from rulepress.io.formats.base import FormatReader, FormatResult, SourceFile, Specificity
from rulepress.io.formats.delimited import SAMPLE_ROWS, iter_lines, read_delimited
from rulepress.io.options import ReadOptions

_NUMBER = r"(?:[-+]?(?:\d+\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?+|-?inf|nan|np\.\w+\([^()]*\))"
_NUMERIC_LINE = re.compile(
    rf"[^:]++:\s*+[\[(]?\s*+(?>{_NUMBER})(?:[,;\s]++(?>{_NUMBER}))++[\])\s,;]*+"
)


def _normalize_line(line: str) -> str:
    """Undo a spreadsheet's quoting of every cell, and its minus signs."""
    line = line.rstrip("\r\n").replace("\u2212", "-")
    return line.replace('"', "") if line.startswith('"') and line.endswith('"') else line


def _list_first_lines(source: SourceFile) -> list[str]:
    return [_normalize_line(line) for line in source.text_prefix.splitlines() if line.strip(" ,;")]


def _detect_key_values(source: SourceFile) -> bool:
    if re.match(r'\s*(\{|\[\s*[\[{"]|\w+ *= *\{|\w+\((<|\{))', source.text_prefix):
        return False  # a JSON or Python document
    lines = _list_first_lines(source)[:20]
    return 2 * sum(_NUMERIC_LINE.fullmatch(line) is not None for line in lines) > len(lines)


def _iter_rows(path: Path, separator: str) -> Iterator[Row]:
    for line_number, line in enumerate(iter_lines(path), 1):
        key, colon, values = _normalize_line(line).partition(":")
        values = (values if colon else key).strip().rstrip(",;")
        values = values[1:-1] if values[:1] in ("[", "(") else values
        cells = values.split(None if separator == " " else separator)
        yield line_number, [key.strip('"'), *cells] if colon else cells


def _is_colon_inside_cell(path: Path, lines: list[str], options: ReadOptions) -> bool:
    """Distinguish delimited text whose first column is `08:30` or `3:4`, given its first lines."""
    first = next(index for index, line in enumerate(lines) if _NUMERIC_LINE.fullmatch(line))
    names, cells = (re.split(r"[,;\t]", lines[index]) for index in (first - 1, first))
    if first and ":" not in lines[first - 1] and len(names) == len(cells) > 1 and all(names[1:]):
        return not column_names.is_action_name(names[0])
    has_fractions = False
    for line in filter(_NUMERIC_LINE.fullmatch, map(_normalize_line, iter_lines(path))):
        values = line.partition(":")[2]
        if not re.match(r"-?\d+([;\t ]|,(?!\d+;))", values):
            return False
        has_fractions = has_fractions or "." in values
    if has_fractions or options.header is not None:
        return True
    if re.fullmatch(r"\(.*\)|\[.*\]|-?\d+(_-?\d+)+", lines[first].partition(":")[0]):
        return False
    raise InputError(
        "the colon could end the state or be part of it; write a space after the colon if it ends "
        f"the state, or else add {format_parameter('header', False)}"
    )


def _read_key_values(source: SourceFile, options: ReadOptions) -> FormatResult:
    path = source.path
    lines = _list_first_lines(source)
    if _is_colon_inside_cell(path, lines, options):
        return read_delimited(source, options)
    limits.require_at_most(path.stat().st_size, limits.MAX_TABLE_BYTES, "bytes")
    values = next(filter(_NUMERIC_LINE.fullmatch, lines)).partition(":")[2].strip(" \t,;")
    separator = next((separator for separator in ";\t," if separator in values), " ")
    header = detect_header(list(islice(_iter_rows(path, separator), SAMPLE_ROWS)), options.header)
    return build_raw_table(_iter_rows(path, separator), header, separator)


READER = FormatReader(
    name="key:values text",
    specificity=Specificity.RECORD_SYNTAX,
    detect_format=_detect_key_values,
    read_table=_read_key_values,
    max_bytes=limits.MAX_STREAM_BYTES,
)
