"""Parse and encode action labels."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulepress._utils import limits
from rulepress._utils.types import Array
from rulepress.data.columns import Column
from rulepress.data.features import factorize_labels, group_rows
from rulepress.data.numbers import PLAIN_NUMBER, parse_number

type Action = int | float | str


def parse_action_labels(labels: Sequence[str]) -> tuple[Action, ...]:
    """Numbers if every label is a number that prints the same again, else the labels."""
    if all(PLAIN_NUMBER.fullmatch(label) and len(label) < 25 for label in labels):
        numbers = tuple(
            int(label) if label.lstrip("+-").isdigit() else float(label) for label in labels
        )
        if list(map(repr, numbers)) == list(labels) and len(set(numbers)) == len(numbers):
            return numbers
    return tuple(labels)


def join_action_columns(columns: Sequence[Column]) -> Column:
    """Combine several outputs into one action, such as `2|-1`."""
    if len(columns) == 1:
        return columns[0]
    actions, codes = zip(*map(encode_actions, columns), strict=True)
    count, cells = group_rows(codes, list(map(len, actions)))
    limits.require_at_most(count, limits.MAX_ACTIONS, "actions")
    labels = [
        "|".join(str(names[code[row]]) for names, code in zip(actions, codes, strict=True))
        for row in np.unique(cells, return_index=True)[1]
    ]
    return Column("action", cells, labels, locate=columns[0].locate)


def encode_actions(column: Column) -> tuple[tuple[Action, ...], Array]:
    """The actions in a column, and each row's. Numbers ascend; names keep the table's order."""
    # Letter case is significant in notations such as chess's `bxc4` and `Bxc4`.
    is_notation = any(map(str.isdigit, "".join(column.labels or ())))
    labels, codes = factorize_labels(replace(column, categorical=is_notation))
    limits.require_at_most(len(labels), limits.MAX_ACTIONS, "actions")
    numbers = [parse_number(label, column.decimal_mark) for label in labels]
    has_booleans = any(label.lower() in ("true", "false") for label in labels)
    has_leading_zeros = any(
        label.isdigit() and label != str(int(label)) for label in labels if label.isascii()
    )
    if (
        has_booleans
        or has_leading_zeros
        or not all(n is not None and math.isfinite(n) for n in numbers)
    ):
        return tuple(labels), codes
    # Two spellings of one number are one action.
    values, first, merged = np.unique(np.array(numbers), return_index=True, return_inverse=True)
    spellings = [
        labels[index] if PLAIN_NUMBER.fullmatch(labels[index]) else repr(value)
        for index, value in zip(first.tolist(), values.tolist(), strict=True)
    ]
    return parse_action_labels(spellings), merged[codes]
