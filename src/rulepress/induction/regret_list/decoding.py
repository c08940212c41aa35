"""Turn a searched list into Rules, with each threshold centred in its gap on the whole table."""

from collections import defaultdict

import numpy as np

from rulepress._utils.types import Array
from rulepress.expressions.nodes import (
    CandidateAction,
    Expression,
    Literal,
    Operation,
    make_operation,
)
from rulepress.induction.conditions.terms import Terms
from rulepress.induction.definitions import define_repeated_terms
from rulepress.induction.regret_list.model import Condition, ListRule, Term, TermKind
from rulepress.induction.regret_list.sample import COMPARATORS, Sample
from rulepress.rules.rule import Rule
from rulepress.rules.ruleset import RuleSet

_NO_ROWS = np.zeros(0, np.int64)


def create_rule_set(table: Sample, rules: list[ListRule]) -> RuleSet:
    decoded = decode_rules(table, refine_thresholds(table, rules))
    return define_repeated_terms(table.problem.create_rule_set(tuple(decoded), "first"))


def refine_thresholds(sample: Sample, rules: list[ListRule]) -> list[ListRule]:
    """Move each threshold to the middle of the nearest range in which the regret is least."""
    costs = [sample.fallback_costs]
    for rule in reversed(rules[1:]):
        outcome = sample.get_outcome(rule.consequent)
        costs.append(np.where(sample.match_rule(rule), outcome.costs, costs[-1]))
    refined, remaining = [], np.ones(len(sample), np.bool_)
    for rule in rules:
        gains = (costs.pop() - sample.get_outcome(rule.consequent).costs) * sample.training_weights
        conditions = list(rule.conditions)
        for index, condition in enumerate(conditions):
            if condition.operator not in ("==", "!=") and not condition.omits_constant:
                others = rule._replace(conditions=(*conditions[:index], *conditions[index + 1 :]))
                rows = np.flatnonzero(remaining & sample.match_rule(others) & (gains != 0))
                values = sample.get_values(condition.term)[rows]
                conditions[index] = _refine_threshold(condition, values, gains[rows])
        refined.append(rule._replace(conditions=tuple(conditions)))
        remaining &= ~sample.match_rule(refined[-1])
    return refined


def _refine_threshold(condition: Condition, values: Array, gains: Array) -> Condition:
    levels, codes = np.unique(values, return_inverse=True)
    if len(levels) < 2:
        return condition
    is_upper = condition.operator in ("<", "<=")
    totals = np.bincount(codes, gains).cumsum()[:-1] * (1 if is_upper else -1)
    index = int(totals.argmax())
    middle = levels[index] / 2 + levels[index + 1] / 2
    value = middle if middle < levels[index + 1] else levels[index]
    return Condition(condition.term, "<=" if is_upper else ">", float(value))


def decode_rules(sample: Sample, rules: list[ListRule]) -> list[Rule]:
    """`sample` is the whole problem. Each condition has its term on the left, in one piece."""
    problem, symbol_table = sample.problem, sample.problem.symbol_table
    expressions = list(dict.fromkeys(c.term.expression for r in rules for c in r.all_conditions))
    terms = Terms.from_state_action_pairs(
        problem.states,
        symbol_table,
        _NO_ROWS,
        _NO_ROWS,
        list(filter(symbol_table.mentions_action, expressions)),
        expressions,
    )
    indices = {expression: index for index, expression in enumerate(terms.expressions)}
    decoded = []
    for rule in rules:
        groups = defaultdict[Term, list[Condition]](list)
        for condition in sorted(rule.all_conditions, key=lambda c: indices[c.term.expression]):
            groups[condition.term].append(condition)
        conditions = tuple(
            expression
            for term, group in groups.items()
            for expression in _decode_group(sample, terms, indices[term.expression], group)
        )
        consequent = rule.consequent
        action = problem.actions[consequent] if isinstance(consequent, int) else CandidateAction()
        decoded.append(Rule(conditions, action))
    return decoded


def _decode_group(
    sample: Sample, terms: Terms, index: int, group: list[Condition]
) -> list[Expression]:
    """Return the shortest form of the conditions on one term."""
    term = group[0].term
    if term.kind == TermKind.BOOLEAN:
        return [term.expression if group[0].value else _negate(term.expression)]
    decoded: list[Expression] = [
        make_operation(c.operator, term.expression, Literal(0)) for c in group if c.omits_constant
    ]
    levels = terms.rows.levels[index]
    if term.kind == TermKind.CATEGORY:
        levels = np.array(
            [sample.context.texts[text] for text in terms.rows.features[index].categories]
        )
    low, high, excluded = 0, len(levels) - 1, set[int]()
    for condition in (c for c in group if not c.omits_constant):
        admitted = np.flatnonzero(COMPARATORS[condition.operator](levels, condition.value))
        if condition.operator == "!=":
            excluded.update(np.flatnonzero(levels == condition.value).tolist())
        else:
            low, high = max(low, int(admitted[0])), min(high, int(admitted[-1]))
    if (low, high, excluded) == (0, len(levels) - 1, set()):
        return decoded
    return decoded + terms.make_range(index, low, high, excluded)


def _negate(condition: Expression) -> Expression:
    if isinstance(condition, Operation) and condition.operator == "==":
        return Operation("!=", condition.operands)
    return make_operation("not", condition)
