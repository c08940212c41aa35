"""Propose `if action == EXPRESSION then action`, where the actions are integers."""

from collections.abc import Iterator
from math import gcd

import numpy as np

from rulepress._utils.types import Array
from rulepress.expressions.nodes import CandidateAction, Expression, Literal, make_operation
from rulepress.induction.linear_forms import combine_forms, make_sum
from rulepress.induction.regret_list.model import Condition, Term, TermKind
from rulepress.induction.regret_list.sample import Sample

SLOPES = (1, -1, 2, -2, 3, -3)
MAX_DIVISOR = 12
MAX_PROPOSALS = 4
MAX_ROWS = 512
MIN_EXPLAINED_SHARE = 0.3  # of the states that a constant misses; actions may be mere labels


def propose_action_formulas(
    sample: Sample, terms: list[Term], weights: Array
) -> list[tuple[Condition, ...]]:
    """Fit `step * ((slope * term + offset) // divisor)` to the best action, by voting on the offset."""
    actions = sample.problem.actions
    numbers = [action for action in actions if isinstance(action, int) and abs(action) < 2**31]
    if len(numbers) < max(3, len(actions)):
        return []
    costs = sample.problem.costs
    is_decisive = (costs < costs.max(axis=1, keepdims=True) / 2).sum(axis=1) <= len(actions) // 2
    best = np.array(numbers)[costs.argmin(axis=1)]
    # The extreme actions are often clipped values, which other rules give.
    is_interior = (min(numbers) < best) & (best < max(numbers)) | (len(numbers) < 5)
    rows = np.flatnonzero(is_decisive & (weights > 0) & is_interior)[:MAX_ROWS]
    if len(rows) < 8:
        return []
    constant_votes = np.unique(best[rows], return_counts=True)[1].max()
    min_votes = constant_votes + MIN_EXPLAINED_SHARE * (len(rows) - constant_votes)
    fits = [
        fit
        for term in terms
        if term.kind == TermKind.INTEGER and np.abs(sample.get_values(term)).max() < 2**31
        for fit in _iter_fits(
            term, sample.get_values(term)[rows].astype(np.int64), best[rows], gcd(*numbers)
        )
        if fit[0] > min_votes
    ]
    fits.sort(key=lambda fit: -fit[0] * 0.99 ** fit[1])
    equalities = (
        make_operation("==", CandidateAction(), _build(*fit[2:])) for fit in fits[:MAX_PROPOSALS]
    )
    return [(Condition(sample.create_term(equality), "==", 1),) for equality in equalities]


def _iter_fits(
    term: Term, values: Array, best: Array, action_step: int
) -> Iterator[tuple[int, int, Term, int, int, int, int]]:
    """Yield (votes, symbols, term, slope, offset, divisor, step)."""
    # A large divisor follows from the ratio of the ranges.
    ratio = round(np.ptp(values) * action_step / max(1, np.ptp(best)))
    divisors = sorted(
        {*range(2, MAX_DIVISOR + 1), *range(max(2, ratio - 4), ratio + 3), 20, 25, 50, 100}
    )
    steepness = max(1, round(np.ptp(best) / max(1, np.ptp(values))))  # and so does a large slope
    forms = [(slope, 1, 1) for slope in dict.fromkeys((*SLOPES, steepness, -steepness))] + [
        (slope, divisor, action_step)
        for slope in (1, -1)
        for divisor in (1, *divisors)
        if divisor * action_step > 1 and divisor <= np.ptp(values)
    ]
    for slope, divisor, step in forms:
        # Each row votes for the offsets from `lowest` to `lowest + divisor - 1`.
        lowest = np.sort(best // step * divisor - slope * values)
        offsets = np.append(0, lowest)
        votes = lowest.searchsorted(offsets, "right") - lowest.searchsorted(
            offsets - divisor, "right"
        )
        index = int(votes.argmax())
        offset = int(offsets[index])
        symbols = term.symbol_count + (abs(slope) > 1) + bool(offset) + (divisor > 1) + (step > 1)
        yield int(votes[index]), symbols, term, slope, offset, divisor, step


def _build(term: Term, slope: int, offset: int, divisor: int, step: int) -> Expression:
    expression = make_sum(combine_forms([(term.expression, slope)]), offset)
    if divisor > 1:
        expression = make_operation("//", expression, Literal(divisor))
    return make_operation("*", Literal(step), expression) if step > 1 else expression
