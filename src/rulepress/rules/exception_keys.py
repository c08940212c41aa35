"""Build the exceptions of a rule list, on a minimal key."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.features import States, group_flag_rows
from rulepress.rules.exceptions.table import ExceptionTable
from rulepress.rules.rule import Outcome
from rulepress.rules.ruleset import RuleSet


def add_exceptions(rules: RuleSet, states: States, rows: Array, actions: Array) -> RuleSet:
    """Return `rules` with an exception for each of `rows`, in place of any that it has.

    `states` are all the distinct states whose decision matters; the others among them keep the
    decision of the list. `rows` are indices into `states`. `actions` has, for each row, an index
    into `rules.actions`, or a boolean mask over them that marks a set of actions.
    """
    rules = replace(rules, exceptions=ExceptionTable())
    rows, actions = np.asarray(rows), np.asarray(actions)
    if not len(rows):
        return rules
    outcomes: list[Outcome] = list(rules.actions)
    if actions.ndim == 2:
        masks, actions = group_flag_rows(actions)
        outcomes = [tuple(rules.actions[a] for a in np.flatnonzero(mask)) for mask in masks]
    labels = np.full(len(states), -1, np.int64)
    labels[rows] = actions
    candidates = [states.names.index(f.name) for f in rules.features if f.name in states.names]
    key = _find_minimal_key(states, candidates, labels)

    # Short decimals are safe if each still matches its float32 value through its alias.
    levels = [_shorten_float32_levels(states.levels[index]) for index in key]

    def build_table() -> ExceptionTable:
        features, rows = [states.features[index] for index in key], np.flatnonzero(labels >= 0)
        values = [v[states.codes[index][rows]] for index, v in zip(key, levels, strict=True)]
        return ExceptionTable.from_arrays(features, values, outcomes, labels[rows])[0]

    result = replace(rules, exceptions=build_table())
    if all(states.features[index].kind != "float" for index in key):
        return result
    # Another state may equal an exception rounded to float32. It then needs a line of its own.
    context = result.bind_states(states)
    shadowed = np.flatnonzero((result.exceptions.find_indices(context) >= 0) & (labels < 0))
    if len(shadowed):
        list_outcomes, indices = rules.selector.select_outcomes(context.take(shadowed))
        labels[shadowed] = np.where(indices < 0, -1, len(outcomes) + indices)
        outcomes += list_outcomes
        result = replace(rules, exceptions=build_table())
    return result


def _shorten_float32_levels(levels: Array) -> Array:
    """Return 0.7 for 0.699999988079071, if all `levels` are float32 and some have a fraction."""
    with np.errstate(over="ignore"):
        narrow = levels.astype(np.float32)
    if np.array_equal(narrow, levels) and not np.array_equal(np.floor(levels), levels):
        return narrow.astype(str).astype(np.float64)
    return levels


def _find_minimal_key(states: States, candidates: Sequence[int], labels: Array) -> list[int]:
    """Drop features while states with different `labels` stay distinct; identifiers go first.

    States are compared by an additive hash. A collision can only keep a feature that is redundant.
    """
    random = np.random.default_rng(0)
    tokens = {i: random.integers(2**64, size=len(states.levels[i]), dtype="u8") for i in candidates}
    hashes = np.zeros(len(states), np.uint64)
    for index in candidates:
        hashes += tokens[index][states.codes[index]]

    def get_priority(index: int) -> tuple[bool, int]:
        level_count = len(states.levels[index])
        is_identifier = states.features[index].kind == "category" and 2 * level_count > len(states)
        return is_identifier, level_count

    key = list(candidates)
    for index in sorted(candidates, key=get_priority, reverse=True):
        reduced = hashes - tokens[index][states.codes[index]]
        order = np.argsort(reduced)
        has_conflict = np.any((np.diff(reduced[order]) == 0) & (np.diff(labels[order]) != 0))
        if len(key) > 1 and not has_conflict:
            key.remove(index)
            hashes = reduced
    return key
