"""Named, typed features, and distinct states encoded as small integers."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.parallel import parallel_map
from rulepress._utils.types import Array
from rulepress.data.columns import Column
from rulepress.data.numbers import to_python_number


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Literal["int", "float", "category"]
    categories: tuple[str, ...] = ()
    # If set, each level is the centre of an interval of this width, as in a SCOTS grid.
    cell_width: float | None = field(default=None, compare=False)
    # A rules file may declare these two. They limit proofs, and have no effect on a decision.
    bounds: tuple[float, float] = (-math.inf, math.inf)  # inclusive
    has_other_categories: bool = False


@dataclass(frozen=True, eq=False)
class States:
    features: tuple[Feature, ...]
    levels: tuple[Array, ...]  # a feature's distinct numbers, ascending; or its category numbers
    codes: tuple[Array, ...]  # for each feature, each state's index into its levels

    def __len__(self) -> int:
        return len(self.codes[0])

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def is_grid(self) -> bool:
        """Whether every combination of the features' values is a state."""
        return len(self) == math.prod(map(len, self.levels))

    @classmethod
    def from_columns(cls, columns: Sequence[Column]) -> tuple[Self, Array]:
        """The distinct rows in ascending order, and which of them each row is."""
        limits.require_at_most(len(columns), limits.MAX_FEATURES, "features")
        names = [column.name for column in columns]
        if len(set(names)) < len(names):
            duplicate = next(name for name in names if names.count(name) > 1)
            raise InputError(f"two features are named {quote_value(duplicate)}; rename one")
        features, levels, codes = zip(
            *parallel_map(encode_feature, columns, len(columns[0])), strict=True
        )
        count, groups = group_rows(codes, [len(values) for values in levels])
        representatives = np.empty(count, np.int64)
        representatives[groups] = np.arange(len(groups))
        return cls(features, levels, tuple(code[representatives] for code in codes)), groups

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.features, self.levels, tuple(code[rows] for code in self.codes))

    def get_column(self, feature_index: int) -> Column:
        feature, codes = self.features[feature_index], self.codes[feature_index]
        if feature.kind == "category":
            return Column(feature.name, codes, feature.categories, categorical=True)
        return Column(
            feature.name, self.levels[feature_index][codes], is_float_typed=feature.kind == "float"
        )

    def to_columns(self) -> list[Column]:
        return list(map(self.get_column, range(len(self.features))))

    def union(self, columns: Sequence[Column]) -> tuple[Self, Array, Array]:
        """Merge with the rows of `columns`, matched by name. Also return both index mappings."""
        by_name = {column.name: column for column in columns}
        if not by_name.keys() >= set(self.names):
            raise InputError("the states do not all have the same parts")
        states, rows = self.from_columns(
            [own.concatenate(by_name[own.name]) for own in self.to_columns()]
        )
        return states, rows[: len(self)], rows[len(self) :]

    def find(self, columns: Sequence[Column]) -> Array:
        """Return the state index of each row of `columns`, matched by name; -1 if absent."""
        by_name = {column.name: column for column in columns}
        codes = np.empty((len(columns[0]), len(self.features)), np.int32)
        for index, feature in enumerate(self.features):
            column, levels = by_name[feature.name], self.levels[index]
            if feature.kind == "category":
                known, column = (
                    {text: c for c, text in enumerate(feature.categories)},
                    column.to_text(),
                )
                codes[:, index] = np.array([known.get(t, -1) for t in column.labels or ()])[
                    column.cells
                ]
            else:
                if column.cells.dtype == np.float32:
                    levels = levels.astype(np.float32)
                nearest = np.searchsorted(levels, column.lenient_numbers).clip(max=len(levels) - 1)
                codes[:, index] = np.where(levels[nearest] == column.lenient_numbers, nearest, -1)
        return np.array(
            [self._index_by_codes.get(key, -1) for key in _get_row_keys(codes)], np.int64
        )

    @cached_property
    def _index_by_codes(self) -> dict[bytes, int]:
        keys = _get_row_keys(np.stack(self.codes, axis=1).astype(np.int32))
        return dict(zip(keys, range(len(self)), strict=True))

    def get_value(self, feature_index: int, code: int) -> int | float | str:
        """One value of a feature, as a user would write it."""
        feature = self.features[feature_index]
        if feature.kind == "category":
            return feature.categories[code]
        return to_python_number(self.levels[feature_index][code])

    def get_row(self, state: int) -> dict[str, int | float | str]:
        return {
            feature.name: self.get_value(feature_index, self.codes[feature_index][state])
            for feature_index, feature in enumerate(self.features)
        }


def _get_row_keys(codes: Array) -> list[bytes]:
    return codes.view(f"V{codes.shape[1] * codes.itemsize}").ravel().tolist()


def encode_feature(column: Column) -> tuple[Feature, Array, Array]:
    """A column's feature, its levels, and each row's index into them."""
    has_only_markers = column.labels is not None and np.isnan(column.lenient_numbers).all()
    if column.categorical or not column.is_numeric or has_only_markers or _is_zero_padded(column):
        labels, codes = factorize_labels(column)
        levels = np.arange(len(labels), dtype=np.float64)
        return (
            Feature(column.name, "category", tuple(labels)),
            levels,
            _downcast_codes(codes, len(labels)),
        )
    numbers = (
        column.cells
        if column.labels is None and column.cells.dtype.kind in "iu"
        else column.to_finite_numbers()
    )
    is_exact = column.is_integer and (
        max(-int(numbers.min()), int(numbers.max())) < limits.MAX_EXACT_INTEGER
    )
    if column.is_integer and not is_exact and not column.is_float_typed:
        too_large = np.abs(column.lenient_numbers) >= limits.MAX_EXACT_INTEGER
        column.reject_rows(
            too_large, "is too large to compare exactly; use smaller numbers or text"
        )
    if is_exact:
        levels, codes = rank_integers(numbers.astype(np.int64, copy=False))
    else:
        levels = np.unique(numbers)
        codes = np.searchsorted(levels, numbers)
    is_flag = levels[0] >= 0 and levels[-1] <= 1
    is_integer = is_exact and (is_flag or not _is_stored_as_float(column))
    feature = Feature(column.name, "int" if is_integer else "float")
    return feature, levels + 0.0, _downcast_codes(codes, len(levels))


def _is_stored_as_float(column: Column) -> bool:
    if column.labels is None:
        return column.is_float_typed
    return all(
        re.search(rf"\d\{column.decimal_mark}\d{{0,2}}\s*$|\.\d", label) for label in column.labels
    )


def cast_indices(column: Column) -> Column:
    """Make an integer column of indices that were stored as floats: 0.0, 1.0, 2.0, ..."""
    if column.categorical or not column.is_integer or not _is_stored_as_float(column):
        return column
    levels = np.unique(column.lenient_numbers)
    is_dense = 2 * len(levels) > levels[-1] - levels[0] and (np.diff(levels) == 1).any()
    if not is_dense:
        return column
    return replace(column, cells=column.lenient_numbers, labels=None, is_float_typed=False)


def _is_zero_padded(column: Column) -> bool:
    """Whether two labels differ only in leading zeros, as the codes `011` and `11` do."""
    digits = {label for label in map(str.strip, column.labels or ()) if label.isdigit()}
    return len({label.lstrip("0") for label in digits}) < len(digits)


def factorize_labels(column: Column) -> tuple[list[str], Array]:
    """A column's labels, none of them blank, and each row's index into them."""
    column = column.to_text() if column.categorical else _merge_spellings(column.to_text())
    labels = column.require_labels()
    first = np.full(len(labels), len(column))
    first[column.cells[::-1]] = np.arange(len(column))[::-1]
    order = np.argsort(first)
    used = order[: np.count_nonzero(first < len(column))]
    return [labels[code] for code in used.tolist()], np.argsort(order)[column.cells]


def normalize_label(label: str) -> str:
    """The same for `Down`, `DOWN` and `down.`, but not for `R` and `r`, or `xO` and `Xo`."""
    text = unicodedata.normalize("NFKC", label).removesuffix(".")
    is_word = len(text) > 1 and text in (
        text.lower(),
        text.upper(),
        text.title(),
        text.capitalize(),
    )
    return (
        text.casefold()
        if is_word
        and len(set(text.casefold())) > 1
        and (len(text) > 2 or text.casefold() in ("up", "no", "on", "go"))
        else label
    )


def _merge_spellings(column: Column) -> Column:
    """Words that differ only in letter case or accent encoding take their most frequent spelling."""
    keys = [normalize_label(label) for label in column.labels or ()]
    if len(set(keys)) == len(keys) or column.labels is None:
        return column
    order = np.argsort(np.bincount(column.cells, minlength=len(keys)), kind="stable")
    spelling_by_key = {keys[index]: column.labels[index] for index in order.tolist()}
    return column.relabel([spelling_by_key[key] for key in keys])


def rank_integers(keys: Array) -> tuple[Array, Array]:
    """`np.unique` with its inverse, without sorting when the range is dense."""
    low, high = int(keys.min()), int(keys.max())
    if high - low > 8 * len(keys):
        return np.unique(keys, return_inverse=True)
    offsets = keys - low if low else keys
    seen = np.zeros(high - low + 1, np.bool_)
    seen[offsets] = True
    values = np.flatnonzero(seen)
    if len(values) == len(seen):
        return values + low, offsets
    ranks = np.empty(len(seen), np.int32)
    ranks[values] = np.arange(len(values))
    return values + low, ranks[offsets]


def group_rows(codes: Sequence[Array], sizes: Sequence[int]) -> tuple[int, Array]:
    """Return the distinct row count and each row's rank among the distinct rows."""
    keys, span = np.zeros(len(codes[0]), np.int64), 1
    for code, size in zip(codes, sizes, strict=True):
        if span * size >= 1 << 62:
            values, ranks = rank_integers(keys)
            keys, span = ranks.astype(np.int64), len(values)
        keys *= size
        keys += code
        span *= size
    values, groups = rank_integers(keys)
    return len(values), groups


def group_flag_rows(flags: Array) -> tuple[Array, Array]:
    """The distinct rows of a boolean matrix, and which of them each row is."""
    packed = np.packbits(flags, axis=1)
    count, groups = group_rows(list(packed.T), [256] * packed.shape[1])
    representatives = np.empty(count, np.int64)
    representatives[groups] = np.arange(len(groups))
    return flags[representatives], groups


def _downcast_codes(codes: Array, count: int) -> Array:
    return codes.astype(np.min_scalar_type(count - 1) if count <= 1 << 16 else np.int32)
