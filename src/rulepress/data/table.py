"""The Table: distinct states, and what an agent knows about each."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from rulepress._utils.exceptions import InputError
from rulepress._utils.parameters import validate_number
from rulepress._utils.types import Array
from rulepress.data.actions import Action as Action
from rulepress.data.actions import parse_action_labels
from rulepress.data.arrays import create_sample_columns, split_q_array, to_numeric_array
from rulepress.data.encoding import (
    SparseEntries,
    allocate_entries,
    encode_long,
    encode_values,
    encode_wide,
)
from rulepress.data.features import Feature, States
from rulepress.data.mappings import FlatMapping
from rulepress.data.outputs import Output

DEFAULT_TOLERANCE = 1e-6
MAX_DEFAULT_MARGIN = 1e-3
MIN_SPARSE_CELLS = 20_000_000


def compute_tie_margins(values: Array, tolerance: float) -> Array:
    """Return how far below each value another value still ties with it.

    The default tolerance only absorbs rounding error, so its margin is capped: a constant offset
    in the rewards must not make all actions tie.
    """
    magnitudes = np.abs(values)
    if tolerance > DEFAULT_TOLERANCE:
        return tolerance * magnitudes
    return np.minimum(tolerance * magnitudes, np.maximum(MAX_DEFAULT_MARGIN, 1e-13 * magnitudes))


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Exactly one of `q`, `allowed`, `values` and `targets` is set.

    Build one with `rulepress.read`, `Table.from_q` or `Table.from_values`.
    """

    states: States
    actions: tuple[Action, ...] = ()
    q: Array | None = None  # [state, action]; NaN where the table has no entry
    allowed: Array | None = None  # [state, action]
    values: Array | None = None  # [state]
    weights: Array | None = None  # [state]: None is 1 for all
    learned: Array | None = None  # [state]: visited, where the values alone do not show it
    visits: Array | None = None  # [state, action], or [state, 1]
    variance: Array | None = None  # [state, action]: of each estimate in `q`; NaN where unknown
    zeros_known: bool = False  # the user has said which entries are untried or illegal
    sparse_q: SparseEntries | None = None  # in place of `q` while reading; see `to_dense`
    is_negated: bool = False  # the source holds costs, and `q` their negation
    is_array: bool = False  # the features are 0-based array indices
    has_ordered_actions: bool = False  # the actions are columns or an axis, not row labels
    legality: str | None = None  # an expression, which travels with the rules
    legal: Array | None = None  # [state, action]: what that expression gives
    source: str = "memory"
    layout: str = ""
    notes: tuple[str, ...] = field(default=())  # the inferences made in reading it
    settings: Mapping[str, Any] = field(default_factory=dict)  # the other members of its file
    read_options: Mapping[str, Any] = field(default_factory=dict)  # the arguments of `read`
    soar_bindings: Mapping[str, Any] = field(default_factory=dict)  # of a Soar-RL dump
    environment: Any = None  # the Environment whose names it has, if it was read with one
    outputs: tuple[Output, ...] = ()  # of a continuous action; `actions` is then empty
    targets: Array | None = None  # [state, output]: the mean logged action

    @staticmethod
    def from_q(q: Any, *, feature_names: Any = None, action_names: Any = None) -> Table:
        """From an array with actions on its last axis, or a dict keyed by state."""
        flat = FlatMapping(q) if isinstance(q, Mapping) else None
        if flat is None or flat.has_value_lists:
            state, columns = (
                split_q_array(to_numeric_array(q))
                if flat is None
                else (flat.get_state_columns(), flat.get_value_columns())
            )
            states, values = encode_wide(state, columns)
            actions: tuple[Action, ...] = tuple(range(len(columns)))
            table = Table(
                states, actions, q=values, is_array=flat is None, has_ordered_actions=True
            )
        else:
            entries = flat.create_column("value", flat.leaves)
            states, actions, sparse_q = encode_long(*flat.require_action(), entries)
            table = Table(states, actions, sparse_q=sparse_q).to_dense()
        table = replace(table, layout="Q-table")
        return table.rename(feature_names, action_names)

    @staticmethod
    def from_values(states: Any, values: Any, *, feature_names: Any = None) -> Table:
        """From states of shape (n, d), or a frame, and their n values. Repeats are averaged."""
        distinct, means, weights, notes = encode_values(*create_sample_columns(states, values))
        table = Table(distinct, values=means, weights=weights, layout="values", notes=notes)
        return table.rename(feature_names)

    def __len__(self) -> int:
        return len(self.states)

    def __repr__(self) -> str:
        return f"<Table: {len(self):,} states, {len(self.features)} features, {len(self.actions)} actions>"

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.states.features

    @cached_property
    def visited(self) -> Array:
        """For each state, whether anything was learned there."""
        if self.learned is not None:
            return self.learned
        if self.q is None:
            return np.ones(len(self), np.bool_)
        return np.asarray(((self.q > 0) | (self.q < 0)).any(axis=1))

    def get_acceptable_actions(self, tolerance: float = DEFAULT_TOLERANCE) -> Array:
        """[state, action]: the actions that rules may choose. A row of False is unconstrained.

        An action ties with the best when it is within `tolerance` of it, relative to its size.
        """
        validate_number("tolerance", tolerance, 0)
        if self.allowed is not None:
            return self.allowed
        if self.q is None:
            raise InputError(
                "this table has values but no actions, so only patterns and clusters fit it"
            )
        best = np.fmax.reduce(self.q, axis=1, keepdims=True)
        acceptable = self.q >= best - compute_tie_margins(best, tolerance)
        # An unvisited state is constrained only to avoid its missing entries.
        unconstrained = acceptable if self.legal is None else acceptable == self.legal
        acceptable[~self.visited & unconstrained.all(axis=1)] = False
        return acceptable

    def to_dense(self) -> Table:
        if self.sparse_q is None:
            return self
        return replace(self, q=self.sparse_q.to_dense(len(self), len(self.actions)), sparse_q=None)

    @property
    def has_low_density(self) -> bool:
        """Whether `q` would be large, and nearly all NaN."""
        cell_count = len(self) * len(self.actions)
        return self.sparse_q is not None and cell_count > max(
            MIN_SPARSE_CELLS, 100 * len(self.sparse_q.values)
        )

    def pack_rows(self) -> Table:
        """Return a sparse table with each state's entries first in `q`, whatever their actions."""
        if self.sparse_q is None:
            return self
        return replace(self, q=self.sparse_q.pack_rows(len(self)), sparse_q=None)

    def to_allowed(self, tolerance: float) -> Table:
        """Return a sparse table's acceptable actions, without allocating `q`."""
        assert self.sparse_q is not None
        packed, entries = self.pack_rows(), self.sparse_q
        assert packed.q is not None
        best = np.fmax.reduce(packed.q, axis=1)
        is_best = entries.values >= (best - compute_tie_margins(best, tolerance))[entries.rows]
        allowed = allocate_entries(len(self), len(self.actions), np.bool_)
        allowed[entries.rows[is_best], entries.action_indices[is_best]] = True
        return replace(self, allowed=allowed, learned=packed.visited, sparse_q=None)

    def take(self, rows: Array) -> Table:
        """Return the table of the states selected by `rows`."""
        array_fields = (
            "q",
            "allowed",
            "values",
            "targets",
            "weights",
            "learned",
            "visits",
            "variance",
            "legal",
        )
        parts: dict[str, Any] = {
            n: c[rows] for n in array_fields if (c := getattr(self, n)) is not None
        }
        return replace(self, states=self.states.take(rows), **parts)

    def add_notes(self, *notes: str) -> Table:
        return replace(self, notes=(*notes, *self.notes))

    def rename(self, feature_names: Any = None, action_names: Any = None) -> Table:
        table = self
        if feature_names is not None:
            names = _validate_names(feature_names, self.states.names, "feature")
            features = (
                replace(old, name=str(new)) for old, new in zip(self.features, names, strict=True)
            )
            table = replace(table, states=replace(self.states, features=tuple(features)))
        if action_names is not None and self.outputs:
            names = _validate_names(action_names, self.outputs, "action")
            pairs = zip(self.outputs, names, strict=True)
            table = replace(table, outputs=tuple(old._replace(name=str(new)) for old, new in pairs))
        elif action_names is not None:
            names = _validate_names(action_names, self.actions, "action")
            table = replace(table, actions=parse_action_labels([str(name) for name in names]))
        return table


def get_stored_env_id(settings: Mapping[str, Any]) -> str | None:
    """The environment that a table's settings name."""
    candidates = (settings.get(key) for key in ("env_id", "env_name", "env", "environment"))
    texts = (v.item() if isinstance(v, np.ndarray) and v.size == 1 else v for v in candidates)
    return next((text for text in texts if isinstance(text, str)), None)


def _validate_names(new_names: Any, current: Any, noun: str) -> list[Any]:
    names = (
        [name.strip() for name in new_names.split(",")]
        if isinstance(new_names, str)
        else list(new_names)
    )
    if len(names) != len(current):
        raise InputError(f"{len(names)} {noun} names are given, but the table has {len(current)}")
    if len(set(map(str, names))) < len(names) or "" in names:
        raise InputError(f"the {noun} names must differ from each other, and none may be empty")
    return names
