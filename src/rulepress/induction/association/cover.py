"""Select a few mined rules that decide many states, and add exceptions until no state is wrong."""

import heapq
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from rulepress._utils import progress
from rulepress._utils.bitsets import pack_bits
from rulepress._utils.types import Array
from rulepress.expressions.nodes import Expression
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.induction.association.exception_rules import create_exception_rule
from rulepress.induction.association.preference_counts import (
    BEST,
    CORRECT,
    DOMINATED,
    PARTIAL_CREDIT,
    WORST,
    WRONG,
    Assertion,
    PreferenceCounts,
)
from rulepress.induction.association.preferences import Preferences
from rulepress.induction.conditions.terms import Terms, bind_all_features
from rulepress.rules.rule import Preference, Rule

SAMPLE_SIZE = 1 << 13  # the states on which rules are selected
MAX_PASSES = 3


def compute_rule_penalty(states: int) -> float:
    """Return the number of states that a rule must decide to be kept."""
    return max(1.5, states / 1000)


def select_cover(
    candidates: Sequence[Rule], preferences: Preferences, terms: Terms
) -> tuple[list[Rule], int]:
    """Return the selected rules, and the number of states that they decide."""
    size, symbol_table = terms.row_count, terms.symbol_table
    sample = np.sort(np.random.default_rng(0).permutation(size)[:SAMPLE_SIZE])
    legal = None if preferences.legal is None else preferences.legal[sample]
    get_assertions = _create_assertion_getter(preferences, symbol_table, sample)
    wrong_cost = max(3, compute_rule_penalty(size) / 2)  # an exception corrects about two states
    counts = PreferenceCounts(preferences.acceptable[sample], legal)
    selected = _select_greedily(
        candidates,
        get_assertions,
        counts,
        max(0.4, compute_rule_penalty(len(sample)) / 2 - 0.5),
        wrong_cost,
    )

    get_assertions, counts = (
        _create_assertion_getter(preferences, symbol_table, np.arange(size)),
        PreferenceCounts(preferences.acceptable, preferences.legal),
    )
    for rule in selected:
        counts.add_rule(get_assertions(rule), 1)
    selected = _prune_rules(selected, get_assertions, counts, wrong_cost)
    while (wrong := counts.find_wrong_states()).any():
        progress.set_status(f"Adding exceptions: {np.count_nonzero(wrong):,} states are wrong")
        selected.append(create_exception_rule(wrong, counts.choices, terms, preferences))
        counts.add_rule(get_assertions(selected[-1]), 1)
    return _prune_rules(selected, get_assertions, counts, 0), int(
        np.count_nonzero(counts.choices >= 0)
    )


def _create_assertion_getter(
    preferences: Preferences, symbol_table: SymbolTable, rows: Array
) -> Callable[[Rule], list[Assertion]]:
    context = bind_all_features(symbol_table, preferences.states.take(rows))
    contexts = [context.with_action(action) for action in range(len(symbol_table.actions))]
    mentions, legal = cache(symbol_table.mentions_action), preferences.legal
    legal_states = [
        pack_bits(np.ones(len(rows), np.bool_) if legal is None else legal[rows, a])
        for a in range(len(contexts))
    ]

    @cache
    def get_bitset(condition: Expression, action: int) -> Array:
        return pack_bits(contexts[action].evaluate(condition))

    def get_assertions(rule: Rule) -> list[Assertion]:
        assert isinstance(rule.conclusion, Preference)
        kind = {"best": BEST, "worst": WORST, "better": DOMINATED}[rule.conclusion.kind]
        (subject, target), assertions = preferences.get_action_indices(rule.conclusion), []
        for action in range(len(contexts)) if subject < 0 else [subject]:
            states = legal_states[action]
            for condition in rule.conditions:
                states = states & get_bitset(condition, action if mentions(condition) else 0)
            assertions.append(Assertion(states, kind, action if subject < 0 else target))
        return assertions

    return get_assertions


def _select_greedily(
    candidates: Sequence[Rule],
    get_assertions: Callable[[Rule], list[Assertion]],
    counts: PreferenceCounts,
    min_gain: float,
    wrong_cost: float,
) -> list[Rule]:
    """Lazy greedy selection: gains mostly fall as rules are added, so only the best is updated."""
    pending, selected = (
        {index: get_assertions(rule) for index, rule in enumerate(candidates)},
        list[Rule](),
    )

    def compute_gain(index: int) -> float:
        change = counts.add_rule(pending[index], 1)
        counts.add_rule(pending[index], -1)
        gain = change[CORRECT] - wrong_cost * change[WRONG] + change[PARTIAL_CREDIT] / 2
        return round(gain - 1e-3 * len(candidates[index].conditions), 6)

    for _ in range(MAX_PASSES):
        heap, previous_count = (
            sorted((-compute_gain(index), index) for index in pending),
            len(selected),
        )
        while heap and -heap[0][0] >= min_gain:
            _, index = heapq.heappop(heap)
            if (current_gain := compute_gain(index)) < min_gain or (
                heap and current_gain < -heap[0][0]
            ):
                heapq.heappush(heap, (-current_gain, index))
            else:
                counts.add_rule(pending.pop(index), 1)
                selected.append(candidates[index])
                progress.set_status(f"Selecting rules: {len(selected):,}")
        if len(selected) == previous_count:
            break
    return selected


def _prune_rules(
    rules: list[Rule],
    get_assertions: Callable[[Rule], list[Assertion]],
    counts: PreferenceCounts,
    wrong_cost: float,
) -> list[Rule]:
    """Drop each rule whose removal loses nothing. With `wrong_cost` 0, no state may become wrong."""
    kept = []
    for rule in reversed(rules):
        change = counts.add_rule(get_assertions(rule), -1)
        if change[CORRECT] < wrong_cost * change[WRONG] or (not wrong_cost and change[WRONG] > 0):
            counts.add_rule(get_assertions(rule), 1)
            kept.append(rule)
    return kept[::-1]
