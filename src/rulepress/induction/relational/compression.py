"""Compress a table Q(s, g, a) into a few valued patterns (after Ichisugi et al., 2022).

A *decision* is a state and a goal; its items are the evaluated actions. Patterns are proposed by
joining each seed with its nearest optimal items, where the distance is (mismatched features, value
difference). The result is the list of proposals that minimizes regret plus description length, when
each decision takes an action that matches the first pattern that matches any.

The list is selected in two stages. The *core* is the shortest list that avoids failures, and so the
most likely to hold in larger tasks. Patterns that raise the value are then inserted into it.
"""

from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from rulepress._utils.types import Array

# Regret is in units of a typical action's cost, and is averaged over the decisions.
TOLERANCE = 0.02  # an item with less regret is optimal
MAX_REGRET = 6.0
FAILURE_LOSS = 20.0
UNMATCHED_LOSS = 28.0
PATTERN_COST = 0.05
FEATURE_COST = 0.015
CORE_REGRET_WEIGHT = 0.05
SEED_COUNT = 6
MAX_JOINS = 12  # proposals from one seed
VALUE_STEP = 0.01


class ItemTable(NamedTuple):
    """The items of one kind of action, which share their variables and features."""

    features: Array  # [item, feature]
    decisions: Array  # [item]: the index of its decision
    values: Array  # [item]: -inf if the goal was not reached
    feature_costs: Array  # [feature]
    # A pattern needs a feature from each of these masks, which bind one variable each.
    required: Sequence[Array] = ()
    # [item] each. A pattern may take only its matches of the least distance in one of these.
    distances: Sequence[Array] = ()


class Pattern(NamedTuple):
    table_index: int
    feature_indices: tuple[int, ...]
    distance_index: int | None = None
    value: float = 0.0


def compress_values(tables: Sequence[ItemTable], unit: float = 1.0) -> list[Pattern]:
    """Return patterns in descending order of value. `unit` is the cost of a typical action."""
    best_values = _compute_best_values(tables)
    regrets = [(best_values[table.decisions] - table.values) / unit for table in tables]
    proposals = {
        Pattern(index, features, distance_index): None
        for index, table in enumerate(tables)
        for join in _iter_joins(table, regrets[index])
        for features in _iter_generalizations(table, regrets[index], join)
        for distance_index in (None, *range(len(table.distances)))
    }
    if not (patterns := list(proposals)):
        return []
    losses = np.array([_compute_losses(p, tables, regrets, len(best_values)) for p in patterns])
    lengths = [
        tables[index].feature_costs[list(features)].sum() + (distance_index is not None)
        for index, features, distance_index, _ in patterns
    ]
    costs = (PATTERN_COST + FEATURE_COST * np.array(lengths)) * len(best_values)
    core = _select_patterns(losses[:, 0] + CORE_REGRET_WEIGHT * losses[:, 1], costs, [])
    selected = _select_patterns(losses[:, 0] + losses[:, 1], costs, core)
    # A core pattern is redundant after a pattern with the same features that takes the nearest.
    firsts = {patterns[index][:2]: index for index in reversed(selected)}
    selected = [index for index in selected if firsts[patterns[index][:2]] == index]
    return _assign_values([patterns[index] for index in selected], tables)


def group_randomly(tables: Sequence[ItemTable], unit: float, random: Random) -> list[Pattern]:
    """The ablation: as many patterns as `compress_values` gives for each kind of action, each the
    join of a random group of the items that reached their goal, with the group's mean value."""
    compressed, patterns = compress_values(tables, unit), []
    for index, table in enumerate(tables):
        items = np.flatnonzero(np.isfinite(table.values)).tolist()
        random.shuffle(items)
        group_count = sum(pattern.table_index == index for pattern in compressed)
        for group in filter(None, (items[start::group_count] for start in range(group_count))):
            join = np.flatnonzero(table.features[group].all(axis=0)).tolist()
            if all(mask[join].any() for mask in table.required):
                patterns.append(
                    Pattern(index, tuple(join), None, float(table.values[group].mean()))
                )
    return sorted(patterns, key=lambda pattern: -pattern.value)


def iter_cover(features: Array, weights: Array, feature_costs: Array) -> Iterator[int]:
    """Yield features, each excluding the most remaining item weight for its cost."""
    excludes, weights = ~features, weights.astype(np.float64)
    while len(feature_costs) and (gains := weights @ excludes / feature_costs).max() > 0:
        yield (feature := int(gains.argmax()))
        weights = weights * features[:, feature]


def _compute_best_values(tables: Sequence[ItemTable]) -> Array:
    count = 1 + max((table.decisions.max(initial=-1) for table in tables), default=-1)
    best_values = np.full(count, np.finfo(np.float64).min / 1e30)
    for table in tables:
        np.maximum.at(best_values, table.decisions, table.values)
    return best_values


def _iter_joins(table: ItemTable, regrets: Array) -> Iterator[Array]:
    """Yield feature masks. Each seed is the optimal item farthest from the earlier seeds."""
    is_optimal = regrets <= TOLERANCE
    items, values = table.features[is_optimal], table.values[is_optimal]
    seen, seed_distances = set(), np.full(len(items), np.inf)
    for _ in range(min(SEED_COUNT, len(items))):
        seed = int(np.lexsort((values, seed_distances))[-1])
        seed_distances = np.minimum(seed_distances, (items != items[seed]).sum(axis=1))
        joins = [items[seed]]
        while (mismatches := (joins[-1] & ~items).sum(axis=1)).any():
            value_errors = np.abs(values - values[mismatches == 0].mean())
            nearest = np.lexsort((value_errors, mismatches, mismatches == 0))[0]
            joins.append(joins[-1] & items[nearest])
        for join in joins[:: -(1 + len(joins) // MAX_JOINS)]:
            if (key := join.tobytes()) not in seen:
                seen.add(key)
                yield join


def _iter_generalizations(
    table: ItemTable, regrets: Array, join: Array
) -> Iterator[tuple[int, ...]]:
    """Yield small subsets of `join` that still exclude the failed, or all suboptimal, items."""
    indices = np.flatnonzero(join)
    costs, features = table.feature_costs[indices], table.features[:, indices]
    if not all(mask[indices].any() for mask in table.required):
        return
    failures = np.isinf(regrets)
    for weights in (failures, np.where(failures, MAX_REGRET, regrets.clip(0, MAX_REGRET))):
        cover = [int(indices[position]) for position in iter_cover(features, weights, costs)][:6]
        subsets = [cover[:size] for size in range(len(cover) + 1)]
        subsets += [cover[:omitted] + cover[omitted + 1 :] for omitted in range(len(cover) - 1)]
        for subset in subsets:
            for mask in table.required:
                if not mask[subset].any():
                    subset.append(int(indices[np.where(mask[indices], costs, np.inf).argmin()]))
            yield tuple(sorted(subset))


def _match_items(pattern: Pattern, table: ItemTable) -> Array:
    matches = table.features[:, list(pattern.feature_indices)].all(axis=1)
    if pattern.distance_index is not None:
        distances = np.where(matches, table.distances[pattern.distance_index], np.inf)
        nearest = np.full(table.decisions.max(initial=0) + 1, np.finfo(np.float64).max)
        np.minimum.at(nearest, table.decisions, distances)
        return distances == nearest[table.decisions]
    return matches


def _compute_losses(
    pattern: Pattern, tables: Sequence[ItemTable], regrets: Sequence[Array], decision_count: int
) -> Array:
    """Return [2, decision]: the loss from failures, and the mean regret; NaN without a match."""
    matches = _match_items(pattern, table := tables[pattern.table_index])
    decisions, matched = table.decisions[matches], regrets[pattern.table_index][matches]
    counts = np.bincount(decisions, minlength=decision_count)
    counts = np.where(counts, counts, np.nan)
    failures = np.bincount(decisions, np.isinf(matched), decision_count)
    totals = np.bincount(decisions, matched.clip(0, MAX_REGRET), decision_count)
    # Any failure weighs heavily: in a larger task, most matches may be of that kind.
    return np.array([(failures / counts + (failures > 0)) * FAILURE_LOSS / 2, totals / counts])


def _select_patterns(losses: Array, costs: Array, core: list[int]) -> list[int]:
    """Local search over lists of patterns: insert one, or remove or replace one not in `core`."""
    matches, filled = ~np.isnan(losses), np.nan_to_num(losses)

    def compute_list_losses(selected: list[int]) -> Array:
        result = np.full(losses.shape[1], UNMATCHED_LOSS)
        for index in reversed(selected):
            result = np.where(matches[index], filled[index], result)
        return result

    def iter_insertions(selected: list[int]) -> Iterator[tuple[float, list[int]]]:
        current = compute_list_losses(selected)
        total, is_open = current.sum() + costs[selected].sum(), np.ones(len(current))
        yield total, selected
        changes = filled - matches * current
        for position in range(len(selected) + 1):
            totals = total + costs + changes @ is_open
            best = int(totals.argmin())
            yield totals[best], [*selected[:position], best, *selected[position:]]
            if position < len(selected):
                is_open = is_open * ~matches[selected[position]]

    total, selected = np.inf, core
    while True:
        removable = (index for index in selected if index not in core or selected.count(index) > 1)
        bases = [selected, *(_remove_last(selected, index) for index in removable)]
        new_total, candidate = min(entry for base in bases for entry in iter_insertions(base))
        if new_total >= total - 1e-9:
            return selected
        total, selected = new_total, candidate


def _remove_last(indices: list[int], index: int) -> list[int]:
    position = len(indices) - 1 - indices[::-1].index(index)
    return indices[:position] + indices[position + 1 :]


def _assign_values(patterns: Sequence[Pattern], tables: Sequence[ItemTable]) -> list[Pattern]:
    """Give each pattern the mean value of the items that it selects, and sort by value.

    A value is lowered below that of an earlier pattern that matches some of the same decisions.
    """
    valued: list[tuple[Pattern, set[int]]] = []
    for pattern in patterns:
        matches = _match_items(pattern, table := tables[pattern.table_index])
        decisions = set(table.decisions[matches].tolist())
        matches &= np.isfinite(table.values)
        taken = [decision for _, earlier in valued for decision in earlier]
        selects = matches & ~np.isin(table.decisions, taken)
        value = round(float(table.values[selects if selects.any() else matches].mean()), 2)
        bounds = [other.value - VALUE_STEP for other, earlier in valued if earlier & decisions]
        valued.append((pattern._replace(value=round(min([value, *bounds]), 2)), decisions))
    return sorted((pattern for pattern, _ in valued), key=lambda pattern: -pattern.value)
