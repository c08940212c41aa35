"""The consequents that a list's rules may have, and the states in which each is correct."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from rulepress._utils import limits
from rulepress._utils.types import Array
from rulepress.data.features import States, group_flag_rows
from rulepress.expressions.nodes import CandidateAction, Expression, Literal, make_operation
from rulepress.induction.conditions.terms import (
    bind_all_features,
    encode_action_term,
    get_action_terms,
    simplify_boolean_test,
)
from rulepress.induction.conditions.thresholds import make_interval_condition
from rulepress.induction.problem import InductionProblem
from rulepress.rules.rule import Rule

MAX_FILTER_VALUES = 8  # a term with more distinct values is not used to filter actions
MAX_PAIRED_FILTERS = 16


@dataclass(frozen=True)
class ConsequentSet:
    rules: list[Rule]  # each consequent, with its conditions on the action
    groups: Array  # [state]: states with the same correct consequents share a group
    accepts: Array  # [consequent, group]
    applicable: Array | None  # [consequent, state]: elsewhere its rule is skipped


def create_consequents(problem: InductionProblem, *, permissive: bool) -> ConsequentSet:
    """Return the distinct action sets if `permissive`; otherwise the actions and action filters."""
    actions, acceptable, legal = problem.actions, problem.acceptable, problem.legal
    if permissive:
        sets, groups = group_flag_rows(acceptable)
        limits.require_at_most(len(sets), limits.MAX_ACTIONS, "distinct sets of actions")
        rules = [
            Rule((), tuple(actions[index] for index in np.flatnonzero(members))) for members in sets
        ]
        return ConsequentSet(rules, groups, np.eye(len(sets), dtype=np.bool_), None)
    rules, applicable = [Rule((), action) for action in actions], legal
    if filters := _create_action_filters(problem):
        legal = np.ones_like(acceptable) if legal is None else legal
        selected = [holds & legal for holds in filters.values()]
        rows = np.arange(len(problem))
        correct = [holds.any(axis=1) & acceptable[rows, holds.argmax(axis=1)] for holds in selected]
        rules += [Rule(conditions, CandidateAction()) for conditions in filters]
        applicable = np.column_stack([legal, *(holds.any(axis=1) for holds in selected)])
        acceptable = np.column_stack([acceptable, *correct])
    sets, groups = group_flag_rows(acceptable)
    return ConsequentSet(
        rules, groups, sets.T.copy(), None if applicable is None else applicable.T.copy()
    )


def _create_action_filters(problem: InductionProblem) -> dict[tuple[Expression, ...], Array]:
    """Return conditions on the action, single and paired, each with its [state, action] mask."""
    symbol_table, single = problem.symbol_table, dict[tuple[Expression, ...], Array]()
    terms = get_action_terms(symbol_table, problem.extra_terms)
    if not (terms := [term for term in terms if not isinstance(term, CandidateAction)]):
        return single
    context = bind_all_features(symbol_table, problem.states)
    for term in terms:
        feature, levels, codes = encode_action_term(context, term)
        column = States((feature,), (levels,), (codes,))
        for code in range(len(levels) if 1 < len(levels) <= MAX_FILTER_VALUES else 0):
            if feature.kind == "float":
                condition = make_interval_condition(column, 0, code, code, term)
            else:
                equality = make_operation("==", term, Literal(column.get_value(0, code)))
                condition = simplify_boolean_test(equality, symbol_table)
            single[(condition,)] = (codes == code).reshape(-1, len(problem)).T
    pairs = combinations(list(single)[:MAX_PAIRED_FILTERS], 2)
    return single | {a + b: both for a, b in pairs if (both := single[a] & single[b]).any()}
