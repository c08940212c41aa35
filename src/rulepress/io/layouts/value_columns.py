"""Partition a wide table's columns into the state's features and the actions' values.

Three kinds of evidence are combined: the names, the first column with fractions, and the length
of the shortest unique key. If they conflict, an InputError names the option.
"""

import math
from itertools import takewhile

import numpy as np

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.parameters import format_parameter
from rulepress.data.columns import Column
from rulepress.data.features import group_rows
from rulepress.data.number_keys import NumberKeys
from rulepress.io import column_names
from rulepress.io.layouts.roles import factorize_column, has_fractions


def find_value_columns(columns: list[Column], *, has_header: bool, has_index: bool) -> list[Column]:
    """Return the actions' columns, if any. They are last, unless names and content say otherwise."""
    action_columns = [
        column
        for column in columns
        if has_header and column_names.is_move(column.name) and not _holds_text(column)
    ]
    if (
        len(action_columns) > 1
        and columns[-1] not in action_columns
        and any(map(has_fractions, action_columns))
    ):
        state_columns = [column for column in columns if column not in action_columns]
        if not any(map(has_fractions, state_columns)) and _find_key_length(
            state_columns + action_columns
        ) == len(state_columns):
            return action_columns
        # Integers after the actions, which the state does not need, may be a count.
        trailing = columns[columns.index(action_columns[-1]) + 1 :]
        _reject_ambiguous(
            [
                c
                for c in trailing
                if c.is_integer
                and c.lenient_numbers.any()
                and not _has_similar_values(c, action_columns)
            ],
            0,
        )
    return columns[_count_state_columns(columns, has_header, has_index) :]


def _count_state_columns(columns: list[Column], has_header: bool, has_index: bool) -> int:
    """Return the number of leading state columns. It may be 0 with `has_index`, which is set if
    the rows have an index or the file has no header."""
    text_end = max(
        (index + 1 for index, column in enumerate(columns) if _holds_text(column)), default=0
    )
    if text_end == len(columns):
        return len(columns)
    fraction_index = next(
        (index for index in range(text_end, len(columns)) if has_fractions(columns[index])), None
    )
    named_count = _count_state_columns_by_name(columns, text_end) if has_header else None
    if named_count is not None and fraction_index in (None, named_count):
        return named_count
    key_length = max(_find_key_length(columns), text_end)
    is_grid = key_length <= len(columns) - 2 and _is_grid(columns[:key_length])

    if fraction_index is None:
        if is_grid and (
            key_length > 1
            or text_end
            or column_names.matches_name(columns[0].name, column_names.STATE)
        ):
            return key_length
        return len(columns)
    if (
        named_count is not None
        and named_count <= fraction_index
        and (key_length <= named_count or key_length > fraction_index)
    ):
        return named_count
    if key_length <= fraction_index:
        if named_count is not None and named_count > fraction_index:
            # The actions are adjacent, so every column from the first named move on is one.
            unnamed = takewhile(
                lambda c: not column_names.is_move(c.name), columns[fraction_index:named_count]
            )
            ambiguous = [
                c for c in unnamed if not _correlates_with_values(c, columns[named_count:])
            ]
        else:
            ambiguous = [
                c
                for c in columns[key_length:fraction_index][-1:]
                if _could_be_values(c, columns[fraction_index:])
            ]
        return _reject_ambiguous(ambiguous, fraction_index)
    if is_grid and named_count in (None, key_length):
        return key_length
    if named_count is not None:
        return _reject_ambiguous(
            [
                c
                for c in columns[fraction_index:named_count]
                if _has_similar_values(c, columns[named_count:])
            ],
            named_count,
        )
    if text_end or not all(
        _could_be_values(c, columns[fraction_index:]) for c in columns[:fraction_index]
    ):
        return fraction_index  # states repeat, which `encode_wide` validates
    return _reject_ambiguous([] if has_index else columns[:1], 0)


def _reject_ambiguous(ambiguous: list[Column], count: int) -> int:
    if ambiguous:
        raise InputError(
            f"column {quote_value(ambiguous[0].name)} could be a feature or an action; name the "
            f"state's columns with {format_parameter('state_columns')} "
            "('none' if the row's number is the state)"
        )
    return count


def _holds_text(column: Column) -> bool:
    """Whether it holds text, as opposed to values with an invalid cell."""
    if column.is_numeric or isinstance(column.labels, NumberKeys):
        return not column.is_numeric
    numbers = column.lenient_numbers[~np.isnan(column.lenient_numbers)]
    text_count = np.count_nonzero(column.text_rows)
    return bool(
        text_count > len(numbers)
        or (text_count > max(1, len(column) // 10) and not np.any(numbers % 1))
    )


def _count_state_columns_by_name(columns: list[Column], minimum: int) -> int | None:
    count = len(columns)
    while count > minimum and column_names.is_action_name(columns[count - 1].name):
        count -= 1
    if count <= len(columns) - 2:
        return count
    count = len(column_names.find_columns(columns, column_names.STATE))
    leading_count = len(column_names.find_columns(columns[:count], column_names.STATE))
    is_partial_key = count == 1 and len(np.unique(columns[0].cells)) < len(columns[0])
    return (
        count
        if max(minimum, 1) <= count == leading_count < len(columns) and not is_partial_key
        else None
    )


def _find_key_length(columns: list[Column]) -> int:
    """Return the minimum number of leading columns with as many distinct rows as all have."""
    groups, counts = np.zeros(len(columns[0]), np.int64), [1]
    for column in columns:
        if counts[-1] == len(groups) and len(counts) > 1:
            break
        code_count, codes = factorize_column(column)
        count, groups = group_rows([groups, codes], [counts[-1], code_count])
        counts.append(count)
    return counts.index(counts[-1], 1)


def _is_grid(columns: list[Column]) -> bool:
    """Whether the columns hold evenly spaced values, in at least a quarter of their combinations."""
    sizes = []
    for column in columns:
        is_numeric = not _holds_text(column)
        levels = np.unique(column.lenient_numbers if is_numeric else column.cells)
        steps = np.diff(levels)
        if (
            is_numeric
            and len(steps)
            and not steps.max() <= (3 if column.is_integer else 1.1) * steps.min()
        ):
            return False
        sizes.append(len(levels))
    return math.prod(sizes) <= 4 * len(columns[0]) and math.prod(sizes) > 2


def _could_be_values(column: Column, values: list[Column]) -> bool:
    """Integers may be an action that was never tried, or one that always costs the same."""
    numbers = column.lenient_numbers
    return not numbers.any() or (
        numbers.min() < 0 and (numbers.max() <= 0 or _has_similar_values(column, values))
    )


def _has_similar_values(column: Column, values: list[Column]) -> bool:
    """Whether `column` differs from `values` by at most twice their mean spread in a state."""
    stride = 1 + len(column) // 4096
    numbers = np.nan_to_num(column.lenient_numbers[::stride], posinf=0, neginf=0)
    reference = np.nan_to_num(
        [value.lenient_numbers[::stride] for value in values], posinf=0, neginf=0
    )
    return bool(
        np.abs(numbers - reference).mean() <= 2 * np.ptp(reference, axis=0).mean()
        and numbers.min() <= reference.max()
        and numbers.max() >= reference.min()
    )


def _correlates_with_values(column: Column, values: list[Column]) -> bool:
    """A state's action values are correlated, unlike a feature that only has their range."""
    numbers, reference = (
        np.nan_to_num(c.lenient_numbers[:4096], posinf=0, neginf=0) for c in (column, values[0])
    )
    with np.errstate(all="ignore"):
        return (
            _has_similar_values(column, values)
            and len(numbers) > 1
            and bool(np.corrcoef(numbers, reference)[0, 1] > 0.6)
        )
