"""Bind states, in any supported container, to the features of a rule set."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from rulepress._utils.exceptions import InputError, format_list, quote_value
from rulepress._utils.types import Array
from rulepress.data.columns import Column, RawTable, is_frame
from rulepress.data.encoding import expand_feature_columns
from rulepress.data.features import Feature, States, normalize_label
from rulepress.data.keys import split_key_column
from rulepress.data.table import Table
from rulepress.expressions.evaluator import EvaluationContext, StringInterner
from rulepress.expressions.nodes import Constant
from rulepress.expressions.symbol_table import NUMBER, SymbolTable, Type

type StatesLike = Any  # an array-like, a data frame, a mapping, or one state

MIN_COMPILED_STATES = 50_000


def build_symbol_table(features: Iterable[Feature], actions: tuple[Constant, ...]) -> SymbolTable:
    types = {
        feature.name: Type("text", frozenset(feature.categories))
        if feature.kind == "category"
        else NUMBER
        for feature in features
    }
    return SymbolTable(types, actions)


def is_single_state(states: Any) -> bool:
    return isinstance(states, Mapping) and all(np.ndim(value) == 0 for value in states.values())


def wrap_single_state(states: Any, features: Sequence[Feature]) -> Any:
    """Return a batch of one state if `states` is a single state, and otherwise None.

    A flat sequence is a batch if there is one feature, or if its items are keys such as "(1, 2)".
    """
    if isinstance(states, Mapping):
        return states if is_single_state(states) else None
    if isinstance(states, np.ndarray) and states.ndim == 0:
        states = states.item()
    if np.isscalar(states):
        return [[states]]
    if len(features) == 1 or is_frame(states):
        return None
    if hasattr(states, "to_dict") and hasattr(states, "iloc"):  # a pandas Series
        if any(feature.name in states.index for feature in features):
            return states.to_dict()
        states = states.to_numpy()
    if not isinstance(states, list | tuple | np.ndarray) or not len(states):
        return None
    if isinstance(states, np.ndarray) and states.dtype.kind in "biuf":
        return states[None] if states.ndim == 1 else None
    if not all(np.isscalar(value) or value is None for value in states):
        return None
    if all(isinstance(value, str) for value in states):
        with suppress(InputError):
            keys = Column.from_values("1", list(states))
            if len(expand_feature_columns([keys])) == len(features):
                return None
    return [list(states)]


def bind_states(
    symbol_table: SymbolTable,
    needed: Iterable[str],
    states: Any,
    known_categories: Mapping[str, set[str]] | None = None,
    bounds: Mapping[str, float] | None = None,
) -> EvaluationContext:
    """Return a context over the `needed` features. Unnamed columns must be all, in order.

    Another spelling of one of a feature's `known_categories` (by default, all that it declares)
    matches it. A number must be below the feature's entry in `bounds`, in magnitude.
    """
    needed_names = set(needed)
    names = [name for name in symbol_table.features if name in needed_names]
    raw_table, size = to_raw_table(states, list(symbol_table.features), names)
    texts, sources = StringInterner(), dict[str, Array | Callable[[bool], Array]]()
    for name, column in zip(names, _find_columns(raw_table, names), strict=True):
        if (feature_type := symbol_table.features[name]).kind == "text":
            categories = feature_type.categories.union((known_categories or {}).get(name, ()))
            sources[name] = _encode_texts(column, categories, texts)
        else:
            source = partial(_read_numbers, column, (bounds or {}).get(name, np.inf))
            is_deferred = column.labels is None and len(column) >= MIN_COMPILED_STATES
            sources[name] = source if is_deferred else source(True)
    context = EvaluationContext(symbol_table, sources, texts, size)
    is_matrix = type(states) is np.ndarray and states.shape[1:] == (len(symbol_table.features),)
    if is_matrix and all(map(callable, sources.values())):
        context.matrix = states
    return context


def to_raw_table(states: Any, features: list[str], needed: list[str]) -> tuple[RawTable, int]:
    if isinstance(states, Table):
        states = states.states
    if isinstance(states, States):
        lowered = {name.casefold() for name in needed}
        columns = [
            states.get_column(index)
            for index, name in enumerate(states.names)
            if name.casefold() in lowered
        ]
        if len(columns) < len(needed):  # the message lists what there is
            columns = [states.get_column(index) for index in range(len(states.features))]
        return RawTable(columns), len(states)
    if is_single_state(states):
        return RawTable(
            [Column.from_values(str(name), [value]) for name, value in states.items()]
        ), 1
    if is_frame(states):
        raw_table = RawTable.from_frame(states)
    elif isinstance(states, Mapping):
        raw_table = RawTable(
            [Column.from_values(str(name), values) for name, values in states.items()]
        )
    elif isinstance(states, RawTable):
        raw_table = states
    else:
        rows = states if isinstance(states, np.ndarray) else _to_row_list(states)
        if not len(rows) or isinstance(rows[0], Mapping):
            return RawTable([_collect_column(rows, name) for name in needed]), len(rows)
        raw_table = RawTable.from_rows(rows)
    numbered = [column for column in raw_table.columns if column.name]
    if [c.name for c in numbered] == list(
        map(str, range(len(features)))
    ) and "0" not in features:  # as pandas numbers them
        raw_table = RawTable(numbered, has_header=False)
    if not raw_table.has_header:
        columns = (
            raw_table.columns
            if len(raw_table.columns) == len(features)
            else expand_feature_columns(raw_table.columns)
        )
        if len(columns) != len(features):
            raise InputError(
                f"the states have {len(columns)} unnamed columns, but the rules have "
                f"{len(features)} features ({format_list(features)}); give them all in order, or name them"
            )
        raw_table = RawTable(
            [column.rename(name) for column, name in zip(columns, features, strict=True)]
        )
    return raw_table, len(raw_table)


def _to_row_list(states: Any) -> list[Any]:
    if isinstance(states, str) or not isinstance(states, Iterable):
        raise InputError(
            "states must be a 2-D array, a data frame, or mappings from feature to value"
        )
    return list(states)


def _collect_column(rows: Sequence[Any] | Array, name: str) -> Column:
    for index, row in enumerate(rows):
        if not isinstance(row, Mapping) or name not in row:
            raise InputError(f"state {index} has no value for the feature {quote_value(name)}")
    return Column.from_values(name, [row[name] for row in rows])


def _find_columns(raw_table: RawTable, names: list[str]) -> list[Column]:
    """Return the named columns. States written as keys are split, as when their table was read."""
    if all(raw_table.find(name) for name in names):
        return [raw_table.get_column(name) for name in names]
    parts: dict[str, Column] = {}
    for column in raw_table.columns:
        for is_only_column in (True, False):
            with suppress(InputError):  # an unrelated column that resembles keys
                split = split_key_column(column, is_only_column=is_only_column)
                for part in split if split != [column] or column is raw_table.columns[-1] else ():
                    parts.setdefault(part.name or "x0", part.rename(part.name or "x0"))
    return [raw_table.find(name) or parts.get(name) or raw_table.get_column(name) for name in names]


def _read_numbers(column: Column, bound: float, should_validate: bool) -> Array:
    if not should_validate:
        return column.cells
    numbers = column.to_finite_numbers("the rules compare it with numbers")
    is_narrow = (
        column.labels is None and column.cells.dtype.kind != "f" and column.cells.itemsize < 8
    )
    if bound < np.inf and not is_narrow:
        column.reject_rows(np.abs(numbers) >= bound, "is too large to compare exactly")
    return numbers


def _encode_texts(column: Column, categories: frozenset[str], texts: StringInterner) -> Array:
    column = column.to_text()
    labels = column.require_labels()
    if not categories.issuperset(labels):  # a category may be typed in another letter case
        known = {normalize_label(category): category for category in sorted(categories)}
        labels = [t if t in categories else known.get(normalize_label(t), t) for t in labels]
    return np.array([texts[label] for label in labels], np.float64)[column.cells]
