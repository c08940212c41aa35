"""Detect the separator of delimited text, and split lines into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from rulepress._utils.exceptions import InputError
from rulepress.data.numbers import could_be_number

type Row = tuple[int, list[str]]  # the number of the line on which a row ends, and its cells

SEPARATORS = (",", ";", "\t", "|", " ")
_QUOTED = re.compile(r'"[^"]*"')
_INNERMOST_BRACKETS = re.compile(r"[(\[][^()\[\]\n]*[)\]]")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]|<.*>")


def detect_separator(sample: str) -> str:
    """Return the separator that splits lines most evenly, into cells free of other separators."""
    unquoted_lines = _QUOTED.sub("q", sample).splitlines()
    lines = [_strip_line(line) for line in unquoted_lines if line.strip()][:200]

    def score_separator(separator: str) -> tuple[bool, bool, bool, bool, float]:
        rows = [line.split(None if separator == " " else separator) for line in lines]
        width, row_count = Counter(map(len, reversed(rows))).most_common(1)[0]
        if width == 1:
            return False, False, False, False, -1.0
        rows = [row for row in rows if len(row) == width]
        cells = [cell for row in rows[-20:] for cell in row[:200]]
        texts = [cell for cell in cells if not could_be_number(cell)]
        unsplit_count = sum(
            bool(re.search("[,;\t]", _BRACKETED.sub("", cell.strip()))) for cell in texts
        )
        splits_brackets = any(cell.count("[") != cell.count("]") for cell in texts)
        return (
            not (splits_brackets and separator == " "),  # NumPy prints arrays with spaces
            unsplit_count <= len(cells) / 10,
            row_count >= len(lines) / 2,
            not any(map(could_be_number, rows[0][:200])),
            1 - len(texts) / len(cells),
        )

    return max(SEPARATORS, key=score_separator)


def _count_open_brackets(text: str) -> int:
    return text.count("(") + text.count("[") - text.count(")") - text.count("]")


def mask_bracketed_text(sample: str) -> str:
    """Replace what is inside brackets, so that it does not count as separated cells."""
    for _ in range(4):
        sample = _INNERMOST_BRACKETS.sub("k", sample)
    return sample


def has_split_brackets(rows: list[Row]) -> bool:
    """Whether most rows have a cell with an unmatched bracket."""
    split_count = sum(any(map(_count_open_brackets, cells)) for _, cells in rows)
    return 2 * split_count >= sum(any(cells) for _, cells in rows) > 0


def join_bracketed_cells(rows: Iterable[Row], separator: str) -> Iterator[Row]:
    """Rejoin an unquoted key or list, such as `(0, 1)`, that contains the separator."""
    for line_number, cells in rows:
        joined, depth = list[str](), 0
        for cell in cells:
            if depth > 0:
                joined[-1] += separator + cell
            else:
                joined.append(cell)
            depth += _count_open_brackets(cell)
            if depth < 0:
                break
        if depth:
            raise InputError(
                f"line {line_number} has an unmatched bracket; write each row on one line"
            )
        yield line_number, joined


def _strip_line(line: str) -> str:
    """Strip outer spaces, and the space after the `#` that `savetxt` writes before a header."""
    return re.sub("^# +", "#", line.strip(" \r\n"))


def split_lines(
    lines: Iterable[str], separator: str, is_padded: bool, line_offset: int = 0
) -> Iterator[Row]:
    """Yield the rows in `lines`, which follow line `line_offset` of their file."""
    if separator == " ":
        lines = (_strip_line(line.replace("\t", " ")) + "\n" for line in lines)
    reader = csv.reader(
        lines,
        delimiter=separator,
        skipinitialspace=is_padded or separator == " ",
        strict=not is_padded,
    )
    line_number = line_offset
    try:
        for cells in reader:
            line_number = line_offset + reader.line_num
            yield line_number, cells
    except csv.Error as error:
        raise InputError(f"line {line_number + 1}: {error}; check its quotes") from None
