"""Encode an InductionProblem as Items, and decode valued patterns as rules."""

from collections import defaultdict
from functools import cache

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, format_count
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.data.numbers import to_python_number
from rulepress.expressions.nodes import CandidateAction, Expression, make_operation
from rulepress.induction.conditions.terms import Terms, get_action_terms
from rulepress.induction.conditions.thresholds import make_interval_condition
from rulepress.induction.items import CONSTANT, Items, Pattern, ValuedPattern, round_value
from rulepress.induction.problem import InductionProblem
from rulepress.rules.rule import Rule

MAX_UNBINNED_INTEGERS = 256


class ItemEncoding:
    """Each term is one position of the items.

    Equal constants have the same code in every position, so that variables can match them. A
    term that allows no equality has codes of its own, each for an interval of its values. With
    `bin_count`, a term with many values has only that many intervals, of equal weight.
    """

    def __init__(
        self, problem: InductionProblem, *, variables: bool, bin_count: int | None = None
    ) -> None:
        self.terms, values, weights = _select_items(problem)
        if (largest := max(-values.min(), values.max())) > limits.MAX_ABSOLUTE_VALUE:
            raise InputError(
                f"a value of size {largest:g} is too large to average; mask actions with -inf"
            )
        weights = weights.astype(np.float64, copy=False)
        intervals = [
            self._find_intervals(term, weights, bin_count) for term in range(len(self.terms))
        ]
        self._has_intervals = [interval_indices is not None for interval_indices in intervals]
        self._level_codes, code_count = self._assign_codes(intervals)
        codes = np.empty((len(self.terms), len(values)), np.int32)
        for row, level_codes, levels in zip(
            codes, self._level_codes, self.terms.rows.codes, strict=True
        ):
            np.take(level_codes, levels, out=row, mode="clip")
        self.items = Items(codes, code_count, np.ascontiguousarray(values), weights, variables)

    def create_rules(self, patterns: list[ValuedPattern]) -> tuple[Rule, ...]:
        """Order the rules by decreasing specificity. Equal patterns merge, with their mean value."""
        groups: dict[Pattern, list[ValuedPattern]] = defaultdict(list)
        for valued in sorted(patterns, key=lambda valued: (-len(valued.pattern), valued)):
            groups[valued.pattern].append(valued)
        decode, rules = cache(self._decode_condition), []
        for pattern, group in groups.items():
            _, values, counts = zip(*group, strict=True)
            value = values[0]
            if len(set(values)) > 1:
                value = round_value(np.average(values, weights=np.maximum(counts, 1e-300)), 0)
            conditions = tuple(decode(*condition) for condition in pattern)
            rules.append(
                Rule(conditions, to_python_number(value), format_count(sum(counts), "item"))
            )
        return tuple(rules)

    def _find_intervals(self, term: int, weights: Array, bin_count: int | None) -> Array | None:
        """Return the interval index of each of the term's levels, or None if it keeps equalities."""
        terms, level_count = self.terms, len(self.terms.levels[term])
        allows_equality = terms.allows_equality[term]
        if (
            bin_count is None
            or not terms.is_ordered[term]
            or level_count <= (MAX_UNBINNED_INTEGERS if allows_equality else bin_count)
        ):
            return None if allows_equality else np.arange(level_count)
        cumulative = np.bincount(terms.rows.codes[term], weights, level_count).cumsum()
        quantiles = (np.arange(1, bin_count) / bin_count - 1e-9) * cumulative[-1]
        last_levels = np.unique(np.searchsorted(cumulative, quantiles).clip(max=level_count - 2))
        return np.searchsorted(last_levels, np.arange(level_count))

    def _assign_codes(self, intervals: list[Array | None]) -> tuple[list[Array], int]:
        """Return each term's code for each level, and the code count: numbers, texts, intervals."""
        terms, constants = self.terms, []
        for is_ordered in (True, False):
            levels = [
                terms.levels[term]
                for term, interval_indices in enumerate(intervals)
                if interval_indices is None and terms.is_ordered[term] == is_ordered
            ]
            constants.append(np.unique(np.concatenate([[], *levels])))
        numbers, texts = constants
        code_count, level_codes = len(numbers) + len(texts), []
        for term, interval_indices in enumerate(intervals):
            if interval_indices is not None:
                codes, code_count = (
                    code_count + interval_indices,
                    code_count + int(interval_indices[-1]) + 1,
                )
            elif terms.is_ordered[term]:
                codes = np.searchsorted(numbers, terms.levels[term])
            else:
                codes = len(numbers) + np.searchsorted(texts, terms.levels[term])
            level_codes.append(codes.astype(np.int32))
        return level_codes, code_count

    def _decode_condition(self, position: int, other: int, code: int) -> Expression:
        terms, level_codes = self.terms, self._level_codes[position]
        if other != CONSTANT:
            return make_operation("==", terms.expressions[other], terms.expressions[position])
        if not terms.is_ordered[position]:
            return terms.make_membership(position, [int(np.argmax(level_codes == code))])
        low, stop = np.searchsorted(level_codes, np.array([code, code + 1], np.int32)).tolist()
        if not self._has_intervals[position]:
            return terms.make_membership(position, [low])
        return make_interval_condition(
            terms.rows, position, low, stop - 1, terms.expressions[position]
        )


def _select_items(problem: InductionProblem) -> tuple[Terms, Array, Array]:
    """Return the terms, values and weights of a value table's states, or of a Q-table's entries."""
    states, symbol_table, extra_terms = problem.states, problem.symbol_table, problem.extra_terms
    if problem.values is not None:
        return Terms.from_states(states, symbol_table, extra_terms), problem.values, problem.weights
    if problem.q is None:
        raise InputError(
            "this method compresses values, and the table has none; "
            f"use {format_parameter('method', 'lists')}"
        )
    rows, actions = np.nonzero(~np.isnan(problem.q) & problem.visited[:, None])
    action_terms = [CandidateAction(), *get_action_terms(symbol_table, extra_terms)]
    terms = Terms.from_state_action_pairs(
        states, symbol_table, rows, actions, action_terms, extra_terms
    )
    return terms, problem.q[rows, actions], problem.weights[rows]
