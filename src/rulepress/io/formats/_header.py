"""Find where a table starts among rows of cells: title rows, an optional header, then the body."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError
from rulepress._utils.parameters import format_parameter
from rulepress.data.keys import split_key
from rulepress.data.numbers import PLAIN_NUMBER, could_be_number, parse_number
from rulepress.io import column_names
from rulepress.io.formats._dialect import Row


@dataclass(frozen=True)
class Header:
    """The shape of a table, and what precedes its body."""

    width: int  # the number of columns, excluding trailing empty ones
    cell_count: int  # in a typical row, which may end in separators
    names: list[str] | None = None
    last_line: int = 0  # the body starts after this line
    title_count: int = 0

    def matches_width(self, cells: list[str]) -> bool:
        width = get_used_width(cells)
        return width == self.width or (width < self.width and len(cells) == self.cell_count)

    def create_width_error(self, line_number: int, cells: list[str]) -> InputError:
        cell_count = min(len(cells), max(get_used_width(cells), self.width - 1))
        return InputError(
            f"line {line_number} has {cell_count} cells where the table has {self.width}; "
            "correct it, and quote any cell that contains the separator"
        )


def get_used_width(cells: list[str]) -> int:
    """Return the number of cells, excluding trailing blank ones."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def detect_header(
    sample: list[Row], has_header: bool | None, expected_names: Sequence[str] = ()
) -> Header:
    """Analyse the first rows of a table. A row with one of `expected_names` is the header."""
    rows = [row for row in sample if get_used_width(row[1])]
    if not rows:
        raise InputError("the file is empty")
    shape = _detect_shape([cells for _, cells in rows])
    first = next((index for index, row in enumerate(rows) if not _is_title(row[1], shape)), 0)
    expected = {name.casefold() for name in expected_names if _is_text(name)}
    for index, (_, cells) in enumerate(rows[first : first + 5], first):
        names = {_parse_name(cell).casefold() for cell in cells}
        if expected & names and shape.matches_width(cells):
            first, has_header = index, True
            break
    while (
        not has_header
        and len(rows) > first + 2
        and _is_caption(shape, *(cells for _, cells in rows[first : first + 3]))
    ):
        first += 1
    line_number, first_row = rows[first]
    if not shape.matches_width(first_row):
        raise shape.create_width_error(line_number, first_row)
    first_row = first_row[: shape.width]
    body = [cells for _, cells in rows[first + 1 : first + 50] if shape.matches_width(cells)]
    if _is_header(first_row, body, line_number) if has_header is None else has_header:
        header_names = list(map(_parse_name, first_row))
        return replace(shape, names=header_names, last_line=line_number, title_count=first)
    if first and has_header is None and (padded := _pad_short_header(rows[first - 1], shape.width)):
        return replace(shape, names=padded, last_line=rows[first - 1][0], title_count=first - 1)
    # With no header below it, a full-width row that has a number is data with empty cells.
    while (
        first
        and shape.matches_width(cells := rows[first - 1][1])
        and any(map(PLAIN_NUMBER.fullmatch, cells))
    ):
        first -= 1
    return replace(shape, last_line=rows[first - 1][0] if first else 0, title_count=first)


def _detect_shape(rows: list[list[str]]) -> Header:
    cell_count = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    if len(rows) > 1 and len(rows[0]) == len(rows[1]) > 1 and _has_known_name(rows[0]):
        cell_count = len(rows[0])  # rows of another width are errors, even as the majority
    limits.require_at_most(cell_count, limits.MAX_COLUMNS, "columns")
    return Header(max(get_used_width(row) for row in rows if len(row) == cell_count), cell_count)


def _parse_name(cell: str) -> str:
    return cell.strip().removeprefix("#").strip()


def _is_text(cell: str) -> bool:
    return not could_be_number(cell)


def _has_known_name(cells: list[str]) -> bool:
    return any(column_names.is_known(_parse_name(cell)) for cell in cells)


def _is_title(cells: list[str], shape: Header) -> bool:
    """Whether a row is narrower than the table and does not resemble data."""
    nonblank = [cell for cell in cells if cell.strip()]
    lacks_only_last_name = (
        len(nonblank) == shape.width - 1 > 1
        and shape.matches_width(cells)
        and (_has_known_name(cells) or column_names.is_move(nonblank[-1]))
    )
    if get_used_width(cells) == shape.width or lacks_only_last_name:
        return False
    is_mostly_text = 2 * sum(map(_is_text, nonblank)) >= len(nonblank)
    return nonblank[0].startswith("#") or (is_mostly_text and not split_key(nonblank[0]))


def _is_caption(shape: Header, first: list[str], second: list[str], third: list[str]) -> bool:
    """Whether `first` is a sentence that splits into as many cells as the header `second`."""
    if _has_known_name(first) or not any(" " in cell.strip() for cell in first if _is_text(cell)):
        return False
    has_only_names = all(_parse_name(cell).isidentifier() or not cell.strip() for cell in second)
    return _is_title(second, shape) or (
        has_only_names and (_has_known_name(second) or not _is_text(third[-1]))
    )


def _is_header(row: list[str], body: list[list[str]], line_number: int) -> bool:
    if not body:
        return all(_is_text(cell) or not cell.strip() for cell in row)
    columns = [[cells[index].strip() for cells in body] for index in range(len(row))]
    row = [cell.strip() for cell in row]
    if any(column_names.is_known(_parse_name(cell), exactly=True) for cell in row):
        return True
    if not row[0] and all(columns[0]):
        return True  # pandas leaves its index unnamed
    if split_key(columns[0][0]):
        return not split_key(row[0])
    numeric_indices = [
        index
        for index, column in enumerate(columns)
        if row[index] and 2 * sum(map(_is_text, column)) < len(column)
    ]
    if not numeric_indices:
        return not any(cell in column for cell, column in zip(row, columns, strict=True))
    name_count = sum(_is_text(row[i]) or row[i].lower() == "none" for i in numeric_indices)
    if name_count == len(numeric_indices):
        return True
    # Names may be followed by numeric action names. Any other mix is data with an invalid cell.
    numbers = [row[index] for index in numeric_indices[name_count:]]
    values = [parse_number(cell.replace(",", ".")) for cell in numbers]
    if len(numbers) < 2 or None in values or len(set(values)) < len(values):
        return False
    if not all(PLAIN_NUMBER.fullmatch(cell.replace(",", ".")) for cell in numbers):
        return False
    steps = [b - a for a, b in pairwise(value or 0.0 for value in values)]
    is_ascending = min(steps) > 0
    # For each of these columns, whether most of its values have more decimals than the first row.
    max_decimals = max(map(_count_decimals, numbers))
    is_more_precise = [
        2 * sum(_count_decimals(cell) > max_decimals for cell in values) > len(values)
        for index in numeric_indices[name_count:]
        for values in [[cell for cell in columns[index] if parse_number(cell)] or columns[index]]
    ]
    is_ambiguous = False
    if name_count:
        if not any(map(str.isalpha, row[numeric_indices[0]])):
            return False  # a missing-value marker, such as `?`
        if all(is_more_precise) or (is_ascending and max(steps) - min(steps) <= 0.011):
            return True
        is_ambiguous = True
    elif numbers in ([str(start + i) for i in range(len(numbers))] for start in (0, 1)):
        has_fractions = [
            any(not cell.lstrip("-").isdigit() for cell in columns[index])
            for index in numeric_indices
        ]
        if all(has_fractions[-2:]):
            return True
        is_ambiguous = 2 < len(numbers) == len(row) and row[0] == "0" and not any(has_fractions)
    elif is_ascending and all(is_more_precise) and not max_decimals:
        if _is_text(row[0]) and _has_digit(row[0]) and _has_digit(columns[0][0]):
            return False  # a state such as `s0`, like those below it
        if _is_text(row[0]) and values[0]:
            if row[0] not in columns[0] and len(numbers) > 2:
                return True
            is_ambiguous = row[0] not in columns[0]
        else:
            is_ambiguous = len(numbers) > 2
    if is_ambiguous:
        raise InputError(
            f"line {line_number} could be the header or a state; "
            f"add {format_parameter('header', True)} or {format_parameter('header', False)}"
        )
    return False


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _count_decimals(cell: str) -> int:
    text = cell.replace(",", ".")
    if "e" in text.lower() and PLAIN_NUMBER.fullmatch(text):
        text = f"{float(text):.12f}".rstrip("0")
    return len(text.partition(".")[2])


def _pad_short_header(row: Row, width: int) -> list[str] | None:
    """Add the index name that R omits. Any other header of the wrong width is an error."""
    line_number, names = row[0], [cell.strip() for cell in row[1] if cell.strip()]
    if len(names) < 2 or not all(name.isidentifier() for name in names):
        return None
    if len(names) == width - 1 and all(map(column_names.is_action_name, names)):
        return ["", *names]
    if (
        column_names.is_known(names[-1])
        or column_names.is_action_name(names[-1])
        or max(map(len, names)) < 3
    ):
        raise InputError(
            f"line {line_number} names {len(names)} columns, but the rows below it have {width}; "
            "correct it"
        )
    return None
