"""Preference rules in descending order of score, for an agent that applies the first match.

`worst` rules come first, and have no counterexample. Each `best` rule is mined from the states that
earlier rules leave undecided, so its evidence refers to those states.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from rulepress._utils.bitsets import count_set_bits, pack_bits
from rulepress._utils.exceptions import format_count
from rulepress._utils.types import Array
from rulepress.data.features import States
from rulepress.expressions.nodes import CandidateAction
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.induction.association.miner import MinedRules, Thresholds, mine_rules
from rulepress.induction.association.object_ranking import FAILURE_PENALTY, Body, ObjectRanker
from rulepress.induction.association.pairs import StateActionPairs, limit_rule_length
from rulepress.induction.conditions.frequent import create_frequent_conditions
from rulepress.rules.rule import Evidence, Preference, Rule

MIN_SUPPORT_COUNT = 3
MIN_BEST_SUPPORT = 0.002  # of the states, which a `best` rule must decide
MIN_WORST_COVERAGE = 0.02  # of the worst actions, which a `worst` rule must add
# Objects repeat across the states of a task, so their support overstates the evidence.
MIN_OBJECT_WORST_COVERAGE, OBJECT_LENGTH_DISCOUNT = 0.07, 0.7
MIN_CONFIDENCE = 0.6
PRIOR_ERROR_RATE = (
    0.02  # a fraction of the states, added to every rule's errors to favor high support
)
MAX_BODIES = 2_000_000
MAX_RULES = 200
MAX_CANDIDATES = 5000  # for the `worst` rules
MAX_WORST_LENGTH, MAX_BEST_LENGTH = 3, 4


class Cases(NamedTuple):
    """Boolean masks of shape [state, action]."""

    legal: Array
    best: Array
    worst: Array
    judged: Array  # where it is known whether the action is worst


def mine_ranked_rules(
    states: States,
    feature_names: Collection[str],
    symbol_table: SymbolTable,
    cases: Cases,
    count_failures: Callable[[Rule], int],
    groups: Array | None = None,
) -> list[Rule]:
    """The rules test the definitions and `feature_names`. `count_failures` penalizes a rule.

    Rows with the same number in `groups` are objects of one state, and one match decides them all.
    """
    include_action = not symbol_table.action_definitions or len(feature_names) == len(states.names)
    pairs = StateActionPairs.from_states(
        states, feature_names, symbol_table, include_action=include_action
    )
    legal, best, worst, judged = (mask.T.copy() for mask in cases)
    rules, excluded = _mine_worst_rules(
        pairs, legal & judged, worst, has_objects=groups is not None
    )
    if groups is not None:
        candidates = legal & ~excluded & (np.bincount(groups, best.any(axis=0)) > 0)[groups]
        return rules + _mine_object_rules(
            pairs, groups, candidates, best, count_failures, MAX_RULES - len(rules)
        )

    undecided = best.any(axis=0)
    min_count = max(MIN_SUPPORT_COUNT, int(MIN_BEST_SUPPORT * np.count_nonzero(undecided)))
    while len(rules) < MAX_RULES and (rows := legal & ~excluded & undecided).any():
        mined = _mine_head(
            pairs, rows, best, Thresholds(min_count, MIN_CONFIDENCE, -1, MAX_BEST_LENGTH)
        )
        prior_errors = 2 + PRIOR_ERROR_RATE * np.count_nonzero(undecided)
        best_candidate = max(
            _iter_scored_rules(pairs, mined, prior_errors, count_failures),
            key=lambda c: c[0],
            default=None,
        )
        if best_candidate is None:
            break
        rules.append(best_candidate[1])
        undecided = undecided & ~(rows & pairs.match_rule(rules[-1])).any(axis=0)
    return rules


def _mine_object_rules(
    pairs: StateActionPairs,
    groups: Array,
    candidates: Array,
    best: Array,
    count_failures: Callable[[Rule], int],
    max_rules: int,
) -> list[Rule]:
    """Return `best` rules, whose evidence refers to the states that earlier ones leave."""
    rows, actions = np.nonzero(candidates.T)  # in the order of the agent's tie-breaking
    if len(rows) < MIN_SUPPORT_COUNT:
        return []
    conditions = create_frequent_conditions(
        pairs.terms.take(actions * len(groups) + rows), MIN_SUPPORT_COUNT, comparisons=False
    )

    def create_rule(body: Body) -> Rule:
        expressions = tuple(conditions.expressions[index] for index in body)
        return Rule(expressions, Preference("best", CandidateAction()))

    states, is_best = np.unique(groups[rows], return_inverse=True)[1], best[actions, rows]
    ranker = ObjectRanker(
        conditions.bitsets, states, is_best, cache(lambda body: count_failures(create_rule(body)))
    )
    rules, is_open = [], np.ones(len(rows), np.bool_)
    for body in ranker.fit_rules(max_rules) if len(conditions) else ():
        if len(matches := ranker.match_body(body, pack_bits(is_open))):
            counts = is_best[matches].sum(), len(matches), is_best[is_open].sum(), is_open.sum()
            evidence = Evidence.from_counts(*map(int, counts))
            rules.append(replace(create_rule(body), note=str(evidence), evidence=evidence))
            is_open &= ~np.isin(states, states[matches])
    return rules


def _mine_worst_rules(
    pairs: StateActionPairs, rows: Array, worst: Array, *, has_objects: bool
) -> tuple[list[Rule], Array]:
    """Return the rules by descending support, as low support can be chance, and the pairs they
    exclude.
    """
    rules, excluded = list[Rule](), np.zeros_like(worst)
    coverage = MIN_OBJECT_WORST_COVERAGE if has_objects else MIN_WORST_COVERAGE
    min_count = max(MIN_SUPPORT_COUNT, int(coverage * np.count_nonzero(worst)))
    if np.count_nonzero(worst & rows) >= min_count:
        mined = _mine_head(
            pairs, rows, worst, Thresholds(min_count, 1, 0, MAX_WORST_LENGTH), comparisons=False
        )
        uncovered = pack_bits(worst[rows])
        # Among rules of equal support and length, prefer the most general conditions.
        total_support = np.append(count_set_bits(mined.conditions.bitsets), 0)[mined.bodies].sum(
            axis=1
        )
        lengths = _get_rule_lengths(mined)
        support = mined.counts[:, 1] * (OBJECT_LENGTH_DISCOUNT if has_objects else 1) ** lengths
        order = np.lexsort((-total_support, lengths, -support))
        for index in order[:MAX_CANDIDATES].tolist():
            if count_set_bits(uncovered & mined.match_body(index)) >= min_count:
                rules.append(pairs.decode_rule(mined, index, "worst"))
                excluded |= pairs.match_rule(rules[-1])
                uncovered &= ~mined.match_body(index)
    return rules, excluded


def _mine_head(
    pairs: StateActionPairs,
    rows: Array,
    head: Array,
    thresholds: Thresholds,
    *,
    comparisons: bool = True,
) -> MinedRules:
    conditions = pairs.create_conditions(
        rows.ravel(), thresholds.min_count, comparisons=comparisons
    )
    length = limit_rule_length(conditions, thresholds.max_length, MAX_BODIES)
    return mine_rules(
        conditions, pack_bits(head[rows][None]), thresholds._replace(max_length=length)
    )


def _get_rule_lengths(mined: MinedRules) -> Array:
    return np.count_nonzero(mined.bodies >= 0, axis=1)


def _iter_scored_rules(
    pairs: StateActionPairs,
    mined: MinedRules,
    prior_errors: float,
    count_failures: Callable[[Rule], int],
) -> Iterator[tuple[float, Rule]]:
    """Yield scores and rules by descending smoothed confidence, up to the first with no failure."""
    _, correct_counts, match_counts = mined.counts.T
    denominators = match_counts + prior_errors + _get_rule_lengths(mined) * prior_errors / 20
    failures_by_counts: dict[tuple[int, int], int] = {}
    for index in np.argsort(-correct_counts / denominators, kind="stable").tolist():
        rule, counts_key = (
            pairs.decode_rule(mined, index, "best"),
            (correct_counts[index], match_counts[index]),
        )
        # Rules with the same counts are taken as equivalent, and share their failures.
        count = failures_by_counts[counts_key] = max(
            count_failures(rule), failures_by_counts.get(counts_key, 0)
        )
        annotated = (
            replace(rule, note=f"{rule.note}; {format_count(count, 'fault')}") if count else rule
        )
        yield correct_counts[index] / (denominators[index] + FAILURE_PENALTY * count), annotated
        if not count:
            return
