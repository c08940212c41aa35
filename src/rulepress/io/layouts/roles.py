"""Assign roles to a raw table's columns: first those that options name, then inferred ones."""

import copy
import re
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from rulepress._utils.exceptions import InputError, format_list, quote_value
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.data.actions import join_action_columns
from rulepress.data.columns import Column, RawTable
from rulepress.data.features import cast_indices, group_rows, rank_integers
from rulepress.data.number_keys import NumberKeys
from rulepress.io import column_names as names
from rulepress.io.options import ReadOptions, split_names

SAMPLE_SIZE = 4096  # rows that a heuristic looks at


class ColumnRoles:
    def __init__(self, raw_table: RawTable, options: ReadOptions) -> None:
        self.raw_table, self.options, self.notes = raw_table, options, list[str]()
        self.layout = options.layout or (
            "chart" if options.chart else "transposed" if options.transposed else None
        )
        self.unassigned = list(raw_table.columns)
        self._cache: dict[Any, Any] = {}  # shared by all copies
        self.ignore_columns(self._find_named(options.ignore_columns) or [], "as requested")
        self.state, self.next_state = map(
            self._claim_named, (options.state_columns, options.next_state_columns)
        )
        self.action_columns = self._claim_named(options.action_column) or []
        self.value, self.visits, self.mask = map(
            self._claim_single, (options.value_column, options.visits, options.mask)
        )
        self.reward, self.returns, self.done, self.truncated, self.episode = map(
            self._claim_single,
            (
                options.reward_column,
                options.return_column,
                options.done_column,
                options.truncated_column,
                options.episode_column,
            ),
        )
        self.index = self._claim_index()
        blank = [
            column
            for column in self.unassigned
            if not (names.is_known(column.name) or names.is_action_name(column.name))
            and column.is_blank
        ]
        self.ignore_columns(blank, "empty")
        comments = names.find_columns(self.unassigned[1:], names.COMMENTS)
        self.ignore_columns(
            [column for column in comments if column.labels is not None], "comments"
        )

    def copy(self) -> Self:
        other = copy.copy(self)
        other.unassigned, other.notes = list(self.unassigned), list(self.notes)
        return other

    def get_cached[Result](self, key: object, compute: Callable[[], Result]) -> Result:
        """Compute once what several layouts need."""
        if key not in self._cache:
            self._cache[key] = compute()
        result: Result = self._cache[key]
        return result

    @property
    def action(self) -> Column | None:
        columns = self.action_columns
        return (
            self.get_cached(tuple(columns), lambda: join_action_columns(columns))
            if columns
            else None
        )

    def should_minimize(self, *columns: Column) -> bool:
        if self.options.minimize is not None:
            return self.options.minimize
        return names.infer_minimize([column.name for column in columns])

    def claim_column(self, column: Column) -> Column:
        if column not in self.unassigned:
            raise InputError(f"column {quote_value(column.name)} is given two roles")
        self.unassigned.remove(column)
        return column

    def ignore_columns(self, columns: list[Column], reason: str) -> None:
        if ignored := [self.claim_column(column).name for column in list(columns)]:
            self.notes.append(f"ignored {format_list(ignored)} ({reason})")

    def find_columns(self, *patterns: re.Pattern[str]) -> list[Column]:
        return names.find_columns(self.unassigned, *patterns)

    def find_single(self, pattern: re.Pattern[str], option: str) -> Column | None:
        if len(found := self.find_columns(pattern)) > 1:
            raise InputError(
                f"choose one of the columns {format_list(column.name for column in found)} "
                f"with {format_parameter(option)}"
            )
        return found[0] if found else None

    def get_columns_after(self, column: Column) -> list[Column]:
        """Return the unassigned columns to its right, unless nothing else can be the state."""
        later = self.raw_table.columns[self.raw_table.columns.index(column) + 1 :]
        found = [other for other in self.unassigned if other in later]
        return found if self.state is not None or len(found) < len(self.unassigned) else []

    def count_distinct_rows(self, columns: list[Column]) -> int:
        if not columns:
            return 1
        encoded = [self.get_cached(c, lambda c=c: factorize_column(c)) for c in columns]  # type: ignore[misc]
        return group_rows([codes for _, codes in encoded], [count for count, _ in encoded])[0]

    def is_determined(self, column: Column, key: list[Column]) -> bool:
        """Whether rows that are equal in the `key` columns are equal in `column`."""
        return self.count_distinct_rows([*key, column]) == self.count_distinct_rows(key)

    def claim_state(self) -> list[Column]:
        """Call last: the columns that are still unassigned are the state."""
        if self.state is None:
            state = self.unassigned
            for column in state:
                _reject_text_among_numbers(column)
            if (
                len(state) > 1
                and not self.layout
                and (episodes := self.find_columns(names.EPISODE))
            ):
                raise InputError(
                    f"column {quote_value(episodes[0].name)} could be a feature, or number "
                    "snapshots of the table; keep one snapshot, and name the state's columns with "
                    + format_parameter("state_columns")
                )
        else:
            state = self.state
            self.ignore_columns(self.unassigned, "not named")
        if not state:
            self.notes.append("the row's number is the state")
            index = self.index or Column("", np.arange(len(self.raw_table)))
            return [cast_state_column(index.rename(""))]
        if not self.raw_table.has_header:
            state = [column.rename("") for column in state]
        return list(map(cast_state_column, state))

    def _find_named(self, option: Any) -> list[Column] | None:
        if option is None:
            return None
        if isinstance(option, str) and option and (column := self.raw_table.find(option)):
            return [column]
        column_names = split_names(option if isinstance(option, list | tuple) else str(option))
        if column_names in ([], [""], ["none"]):
            return []
        return list(map(self.raw_table.get_column, column_names))

    def _claim_named(self, option: Any) -> list[Column] | None:
        columns = self._find_named(option)
        return None if columns is None else list(map(self.claim_column, columns))

    def _claim_single(self, option: Any) -> Column | None:
        if len(columns := self._claim_named(option) or []) > 1:
            raise InputError(f"{quote_value(option)} names {len(columns)} columns; name one")
        return columns[0] if columns else None

    def _claim_index(self) -> Column | None:
        """Claim a column that only numbers the rows. It is the state if nothing else is."""
        found = self.find_columns(names.INDEX) + names.find_columns(
            self.unassigned[:1], names.ROW_ID
        )
        for column in found if len(self.unassigned) > 1 else ():
            if column.is_integer:
                numbers = np.sort(column.lenient_numbers)
                if numbers[0] >= 0 and np.all(numbers[1:] > numbers[:-1]):
                    if names.matches_name(column.name, names.ROW_ID):
                        self.notes.append(f"{column.name} numbers the rows")
                    return self.claim_column(column)
        return None


def factorize_column(column: Column) -> tuple[int, Array]:
    """Return an upper bound on the codes, and a code for each row that is equal for equal cells."""
    if isinstance(column.labels, NumberKeys):
        parts = [factorize_column(Column("", part)) for part in column.labels.parts]
        count, codes = group_rows([codes for _, codes in parts], [count for count, _ in parts])
        return count, codes[column.cells]
    if column.labels is not None:
        return len(column.labels), column.cells.astype(np.int64)
    if column.is_integer and np.abs(column.lenient_numbers).max() < 2**53:
        values, codes = rank_integers(column.cells.astype(np.int64))
    else:
        values, codes = np.unique(column.cells, return_inverse=True)
    return len(values), codes


def cast_state_column(column: Column) -> Column:
    """Apply `cast_indices` to a column that is unnamed or named like `state`."""
    is_unnamed = names.matches_name(column.name, names.INDEX, names.FULL_STATE)
    return cast_indices(column) if is_unnamed else column


def has_fractions(column: Column) -> bool:
    if column.is_integer or isinstance(column.labels, NumberKeys):
        return False
    numbers = column.lenient_numbers
    return any((part != np.floor(part))[~np.isnan(part)].any() for part in (numbers[:256], numbers))


def _reject_text_among_numbers(column: Column) -> None:
    """Reject a typo or marker among numbers, which would turn the feature into categories."""
    if isinstance(column.labels, NumberKeys) or column.is_numeric or column.categorical:
        return
    is_text, number_count = column.text_rows, np.count_nonzero(~np.isnan(column.lenient_numbers))
    if number_count < 5:
        return
    level_count, text_count = len(np.unique(column.cells[~is_text])), int(is_text.sum())
    is_typo = level_count < number_count and text_count <= max(1, int(number_count) // 200)
    is_marker = (
        len(np.unique(column.cells[is_text])) == 1
        and text_count < number_count
        and (level_count > 12 or has_fractions(column))
    )
    if is_typo or is_marker:
        column.reject_rows(
            is_text,
            f"is text among numbers; correct it, drop such rows with "
            f"{format_parameter('missing_values')}, or confirm it with "
            + format_parameter("state_columns"),
        )
