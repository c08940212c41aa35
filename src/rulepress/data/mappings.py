"""Convert dicts keyed by state, or by state and action, to columns. Keys may nest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.parameters import format_parameter
from rulepress.data.arrays import to_numeric_array
from rulepress.data.columns import Column
from rulepress.data.encoding import expand_feature_columns
from rulepress.data.features import cast_indices
from rulepress.data.keys import split_state_action_keys


class FlatMapping:
    """The key path to each value of a nested dict that is not itself a dict."""

    def __init__(self, mapping: Mapping[Any, Any]) -> None:
        paths, leaves = [(key,) for key in mapping], list(mapping.values())
        while leaves and all(isinstance(leaf, Mapping) for leaf in leaves):
            limits.require_at_most(len(paths[0]), limits.MAX_NESTING, "levels of nesting")
            limits.require_at_most(sum(map(len, leaves)), limits.MAX_ENTRIES, "entries")
            paths = [(*path, key) for path, leaf in zip(paths, leaves, strict=True) for key in leaf]
            leaves = [value for leaf in leaves for value in leaf.values()]
        if not leaves:
            raise InputError("the dict is empty")
        self.leaves = leaves
        self.key_levels: list[Sequence[Any]] = list(zip(*paths, strict=True))

    @property
    def has_value_lists(self) -> bool:
        return all(
            isinstance(leaf, list | tuple) or getattr(leaf, "ndim", 0) == 1 for leaf in self.leaves
        )

    def create_column(self, name: str, values: Any) -> Column:
        keys = self.key_levels[0]
        return replace(
            Column.from_values(name, values), locate=lambda row: f"key {quote_value(keys[row])}"
        )

    def get_state_columns(self, key_levels: Sequence[Sequence[Any]] | None = None) -> list[Column]:
        parts = [
            cast_indices(self.create_column("", part))
            for keys in key_levels or self.key_levels
            for part in _split_tuples(keys)
        ]
        if len(parts) == 1:
            return parts
        columns = [feature for part in parts for feature in expand_feature_columns([part])]
        return [feature.rename(f"x{index}") for index, feature in enumerate(columns)]

    def get_value_columns(self) -> list[Column]:
        """Return one column for each index of the value lists."""
        if len(widths := set(map(len, self.leaves))) > 1 or not max(widths):
            raise InputError(
                f"states have between {min(widths)} and {max(widths)} values, so it is not known "
                "which action each is for; store them as {state: {action: value}}"
            )
        columns: Any = zip(*self.leaves, strict=True)
        try:
            if (array := to_numeric_array(self.leaves)).ndim == 2:
                columns = array.T
        except InputError:
            pass  # converted cell by cell, so that the error names the key
        return [self.create_column(str(index), cells) for index, cells in enumerate(columns)]

    def split_action(self) -> tuple[list[Column], Column] | None:
        """The action is the innermost key, or else the last part of the key. It may be a tuple."""
        *outer_levels, keys = self.key_levels
        if outer_levels:
            return self.get_state_columns(outer_levels), self.create_column("action", keys)
        if all(isinstance(key, tuple) and len(key) > 1 for key in keys):
            states = [key[0] if len(key) == 2 else key[:-1] for key in keys]
            actions = self.create_column("action", [key[-1] for key in keys])
            return self.get_state_columns([states]), actions
        split = split_state_action_keys(self.create_column("", keys))
        return None if split is None else ([split[0]], split[1])

    def require_action(self) -> tuple[list[Column], Column]:
        if (split := self.split_action()) is None:
            raise InputError(
                f"the keys do not end in an action; add {format_parameter('entries', 'values')} "
                f"or {format_parameter('entries', 'actions')}"
            )
        return split


def _split_tuples(keys: Sequence[Any], depth: int = 0) -> list[Sequence[Any]]:
    """Flatten nested tuples. Keys of unequal shape are left for `split_key_column` to report."""
    limits.require_at_most(depth, limits.MAX_NESTING, "levels of nesting")
    if not all(isinstance(key, tuple) for key in keys) or len(set(map(len, keys))) > 1:
        return [keys]
    return [part for inner in zip(*keys, strict=True) for part in _split_tuples(inner, depth + 1)]
