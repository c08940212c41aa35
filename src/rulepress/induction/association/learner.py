"""Learn preference rules: mine them, and select those to keep."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from rulepress._utils import limits
from rulepress._utils.bitsets import count_words, pack_bits
from rulepress._utils.exceptions import InputError
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.expressions.nodes import CandidateAction
from rulepress.induction.association.miner import (
    MinedRules,
    Thresholds,
    compute_min_count,
    mine_rules,
    select_general_rules,
)
from rulepress.induction.association.pairs import StateActionPairs
from rulepress.induction.association.preferences import Preferences
from rulepress.induction.conditions.frequent import create_frequent_conditions
from rulepress.induction.conditions.terms import Terms, get_action_terms
from rulepress.rules.packed import PackedRules, RuleBlock
from rulepress.rules.rule import Evidence, Preference, Rule
lazy from rulepress.induction.association.cover import compute_rule_penalty, select_cover

# Minimum support and maximum length. The first is the default; a cover also tries the others.
SEARCH_DEPTHS = [(0.005, 3), (0.002, 4), (0.001, 5), (0.0005, 6)]
MAX_COVER_CANDIDATES = 6000


def learn_associations(
    preferences: Preferences,
    *,
    kinds: Collection[str],
    min_support: int | float | None,
    min_confidence: float,
    min_interest: float,
    max_conditions: int | None,
    comparisons: bool,
    keep: str,
) -> Sequence[Rule]:
    """With keep="cover", a `min_support` or `max_conditions` of None is searched for."""
    problem = preferences.problem
    if keep == "cover" and (constant_rule := _find_constant_rule(preferences)):
        return (constant_rule,)
    terms = Terms.from_states(problem.states, problem.symbol_table, problem.extra_terms)
    depths = SEARCH_DEPTHS[:1] + [
        depth
        for depth in SEARCH_DEPTHS[1:]
        if keep == "cover" and _is_tractable(terms, *depth, comparisons)
    ]
    schedule = dict.fromkeys(
        Thresholds(
            compute_min_count(support if min_support is None else min_support, len(problem)),
            min_confidence,
            min_interest,
            max_conditions or length,
        )
        for support, length in depths
    )
    results = (
        _mine_preferences(preferences, terms, kinds, thresholds, comparisons, keep)
        for thresholds in schedule
    )
    if keep != "cover":
        return next(results)

    best_rules, best_score = list[Rule](), -math.inf
    for candidates in results:
        rules, decided_count = select_cover(list(candidates), preferences, terms)
        score = decided_count - compute_rule_penalty(len(problem)) * len(rules)
        if rules and score > best_score:
            best_rules, best_score = rules, score
        if decided_count >= 0.99 * len(problem):
            break
    if not best_rules:
        raise InputError(
            f"no mined rule helps to decide a state; add {format_parameter('comparisons', True)}, "
            f"lower {format_parameter('min_support')} or {format_parameter('min_confidence')}, "
            f"or raise {format_parameter('max_conditions')}"
        )
    return tuple(best_rules)


def _find_constant_rule(preferences: Preferences) -> Rule | None:
    """An action that is acceptable in every state has interest 0, so mining cannot find it."""
    is_constant, count = preferences.acceptable.all(axis=0), len(preferences.states)
    if not is_constant.any():
        return None
    evidence = Evidence.from_counts(count, count, count, count)
    best = Preference("best", preferences.actions[int(is_constant.argmax())])
    return Rule((), best, str(evidence), evidence)


def _is_tractable(terms: Terms, support: float, length: int, comparisons: bool) -> bool:
    """Estimate from an upper bound on the number of frequent conjunctions."""
    sizes = [len(levels) for levels in terms.levels if len(levels) > 1]
    per_subset = min(float(np.mean(sizes or 1)) ** length, 1 / support, terms.row_count)
    if comparisons:
        per_subset *= 20**length
    subset_count = math.comb(len(sizes), min(length, len(sizes)))
    return subset_count * per_subset * (1 + terms.row_count / 20_000) <= 3e6


def _mine_preferences(
    preferences: Preferences,
    terms: Terms,
    kinds: Collection[str],
    thresholds: Thresholds,
    comparisons: bool,
    keep: str,
) -> PackedRules:
    heads = preferences.list_preferences(kinds)
    limits.require_at_most(
        len(heads) * terms.row_count,
        limits.MAX_MINING_BITS,
        f"preferences (choose fewer {format_parameter('preferences')})",
    )
    conditions = create_frequent_conditions(terms, thresholds.min_count, comparisons=comparisons)
    head_bitsets = np.empty((len(heads), count_words(terms.row_count)), np.int64)
    for bitset, head in zip(head_bitsets, heads, strict=True):
        bitset[:] = pack_bits(
            preferences.get_mask(head.kind, *preferences.get_action_indices(head))
        )
    results = [(mine_rules(conditions, head_bitsets, thresholds), heads)]
    unary_kinds = [kind for kind in ("best", "worst") if kind in kinds]
    action_terms = get_action_terms(terms.symbol_table, preferences.problem.extra_terms)
    if unary_kinds and not all(isinstance(term, CandidateAction) for term in action_terms):
        results.append(_mine_any_action_rules(preferences, unary_kinds, thresholds, comparisons))

    blocks = []
    for mined, consequents in results:
        if keep != "all":
            mined = select_general_rules(mined)
        if keep == "cover":
            mined = mined.take(_select_cover_candidates(mined, consequents))
        blocks.append(
            RuleBlock(
                mined.conditions.expressions,
                consequents,
                mined.bodies,
                mined.counts,
                mined.head_counts,
                mined.conditions.row_count,
            )
        )
    return PackedRules(blocks)


def _mine_any_action_rules(
    preferences: Preferences, kinds: list[str], thresholds: Thresholds, comparisons: bool
) -> tuple[MinedRules, list[Preference]]:
    """Mine state-action pairs for rules that test a derived term that depends on the action."""
    problem = preferences.problem
    symbol_table, actions = problem.symbol_table, range(len(problem.actions))
    pairs = StateActionPairs.from_states(
        problem.states, problem.states.names, symbol_table, problem.extra_terms
    )
    rows = slice(None) if problem.legal is None else problem.legal.T.ravel()
    heads = [
        np.concatenate([preferences.get_mask(kind, action) for action in actions])[rows]
        for kind in kinds
    ]
    conditions = pairs.create_conditions(rows, thresholds.min_count, comparisons=comparisons)
    mined = mine_rules(conditions, pack_bits(np.array(heads)), thresholds)
    is_action_term = np.array(
        [False]  # column 0 holds no term
        + [
            symbol_table.mentions_action(term) and not isinstance(term, CandidateAction)
            for term in pairs.terms.expressions
        ]
    )
    uses_term = is_action_term[conditions.tests["left"]] | is_action_term[conditions.tests["right"]]
    kept = np.flatnonzero(np.append(uses_term, False)[mined.bodies].any(axis=1))
    return mined.take(kept), [Preference(kind, CandidateAction()) for kind in kinds]


def _select_cover_candidates(mined: MinedRules, heads: list[Preference]) -> Array:
    """Return the indices of each head's rules with the most correct and fewest wrong matches."""
    head, joint_count, body_count = mined.counts.T
    order = np.lexsort((4 * body_count - 5 * joint_count, head))
    rank = np.arange(len(order)) - np.searchsorted(head[order], head[order])
    # A `best` rule decides a state on its own, so those heads get a larger quota.
    quotas = np.array([8 if preference.kind == "best" else 1 for preference in heads])
    interleaved = np.argsort(rank / quotas[head[order]], kind="stable")
    return np.sort(order[interleaved[:MAX_COVER_CANDIDATES]])
