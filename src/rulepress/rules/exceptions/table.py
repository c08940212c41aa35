"""The array-backed table of exceptions, and its lookup."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from rulepress._utils.types import Array, Constant
from rulepress.data.features import Feature, group_rows
from rulepress.data.numbers import to_python_number
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.rules.rule import Outcome


class KeyColumn(NamedTuple):
    """One feature of the key. An input matches if it is `levels[code]` or `aliases[code]`."""

    feature: Feature
    levels: Array  # float64, ascending; for a category, indices into `feature.categories`
    codes: Array  # [exception]: an index into `levels`

    @property
    def aliases(self) -> Array:
        """Each level of a float feature as float32 stores it, unless another level claims that."""
        aliases = self.levels.copy()
        if self.feature.kind == "float":
            with np.errstate(over="ignore"):
                rounded = self.levels.astype(np.float32).astype(np.float64)
            values, indices = np.unique(rounded, return_index=True)
            is_free = np.isfinite(values) & ~np.isin(values, self.levels)
            aliases[indices[is_free]] = values[is_free]
        return aliases

    def get_constants(self) -> list[Constant]:
        """Return the levels as Python values."""
        if self.feature.kind == "category":
            return list(self.feature.categories)
        return list(map(to_python_number, self.levels.tolist()))

    def get_alias_map(self) -> dict[float, float]:
        """Map each alias that differs from its level to that level."""
        pairs = zip(self.aliases.tolist(), self.levels.tolist(), strict=True)
        return {alias: level for alias, level in pairs if alias != level}

    def get_inputs(self, text_codes: Mapping[str, int]) -> Array:
        """Return the levels and their aliases, of shape (2, levels); a category as its code."""
        if self.feature.kind != "category":
            return np.array([self.levels, self.aliases])
        return np.array([[text_codes[text] for text in self.feature.categories]] * 2, np.float64)

    def get_sorted_inputs(self, text_codes: Mapping[str, int]) -> tuple[Array, Array]:
        """Return the distinct levels and aliases in ascending order, and the code of each."""
        inputs, indices = np.unique(self.get_inputs(text_codes), return_index=True)
        return inputs, indices % len(self.levels)


@dataclass(frozen=True, eq=False, repr=False)
class ExceptionTable:
    """Distinct keys in ascending order, each with an action or a set of actions.

    Iterating yields `(state, outcome)`, where `state` maps each key feature to its value.
    """

    columns: tuple[KeyColumn, ...] = ()
    outcomes: tuple[Outcome, ...] = ()
    outcome_indices: Array = field(default_factory=lambda: np.empty(0, np.int32))

    @classmethod
    def from_arrays(
        cls,
        features: Sequence[Feature],
        values: Sequence[Array],
        outcomes: Sequence[Outcome],
        outcome_indices: Array,
    ) -> tuple[Self, Array]:
        """Build the table from a column of `values` for each feature, and index each row in it.

        The value of a category is its index. Of rows with equal keys, the first is kept.
        """
        columns = list(map(_encode_column, features, values, strict=True))
        _, groups = group_rows([c.codes for c in columns], [len(c.levels) for c in columns])
        rows = np.unique(groups, return_index=True)[1]
        used, indices = np.unique(outcome_indices[rows], return_inverse=True)
        columns = [column._replace(codes=column.codes[rows]) for column in columns]
        used_outcomes = tuple(outcomes[index] for index in used.tolist())
        return cls(tuple(columns), used_outcomes, indices.astype(np.int32)), groups

    @property
    def key_names(self) -> list[str]:
        return [column.feature.name for column in self.columns]

    def __len__(self) -> int:
        return len(self.outcome_indices)

    def __iter__(self) -> Iterator[tuple[dict[str, Constant], Outcome]]:
        names = self.key_names
        for key, index in zip(self.iter_keys(), self.outcome_indices.tolist(), strict=True):
            yield dict(zip(names, key, strict=True)), self.outcomes[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ExceptionTable) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<ExceptionTable: {len(self):,} exceptions>"

    def iter_keys(self) -> Iterator[tuple[Constant, ...]]:
        cells = [np.array(c.get_constants(), object)[c.codes].tolist() for c in self.columns]
        return zip(*cells, strict=True)

    def find_indices(self, context: EvaluationContext) -> Array:
        """Return the index of each state's exception, or -1, by binary search."""
        indices = np.full(context.size, -1, np.int64)
        rows, codes = np.arange(context.size if len(self) else 0), list[Array]()
        for column, cached in zip(self.columns, self._numeric_inputs, strict=True):
            inputs, input_codes = cached or column.get_sorted_inputs(context.texts)
            values = context.columns[column.feature.name][rows]
            is_found, positions = _search_sorted(inputs, values)
            rows, codes = rows[is_found], [c[is_found] for c in (*codes, input_codes[positions])]
        if len(rows):
            is_found, positions = _search_sorted(self._packed_keys, _pack_rows(codes))
            indices[rows[is_found]] = positions[is_found]
        return indices

    @cached_property
    def _numeric_inputs(self) -> list[tuple[Array, Array] | None]:
        return [None if c.feature.categories else c.get_sorted_inputs({}) for c in self.columns]

    @cached_property
    def _packed_keys(self) -> Array:
        return _pack_rows([column.codes for column in self.columns])


def _encode_column(feature: Feature, values: Array) -> KeyColumn:
    levels, codes = np.unique(values, return_inverse=True)
    if feature.kind != "category":
        return KeyColumn(feature, levels + 0.0, codes.astype(np.int32))
    labels = np.array(feature.categories, object)[levels.astype(np.int64)]
    labels, ranks = np.unique(labels, return_inverse=True)
    feature = replace(feature, categories=tuple(labels))
    return KeyColumn(feature, np.arange(float(len(labels))), ranks[codes].astype(np.int32))


def _search_sorted(ordered: Array, values: Array) -> tuple[Array, Array]:
    positions = np.minimum(np.searchsorted(ordered, values), len(ordered) - 1)
    return ordered[positions] == values, positions


def _pack_rows(codes: Sequence[Array]) -> Array:
    """Return one byte string a row. Big-endian bytes sort as the rows do."""
    return np.stack(codes, axis=1).astype(">u4").view(f"S{4 * len(codes)}").ravel()
