"""Convert test records to expressions that hold in the same rows."""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

import numpy as np

from rulepress._utils.bitsets import EQUAL, LESS_THAN
from rulepress.data.numbers import to_python_number
from rulepress.expressions.nodes import Expression, Literal, make_operation
from rulepress.induction.conditions.terms import Terms
from rulepress.induction.conditions.thresholds import (
    MARGIN,
    find_shortest_decimal,
    make_interval_condition,
)

type Test = tuple[int, int, int, float]  # left column, right column, kind, offset
type _Constraint = tuple[int, float, bool]  # kind, offset, negated


class ConditionDecoder:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._decode_cached = cache(self._decode_constraints)
        self._simplify_cached = cache(self._simplify_offset)

    def decode_test(self, test: Test, negated: bool = False) -> Expression:
        terms, (left, right, kind, offset) = self.terms, test
        if right:
            return self._decode_comparison(left - 1, right - 1, (kind, offset, negated))
        code = self._find_code(left - 1, offset)
        if kind == EQUAL and not terms.allows_equality[left - 1]:
            interval = make_interval_condition(
                terms.rows, left - 1, code, code, terms.expressions[left - 1]
            )
            return make_operation("not", interval) if negated else interval
        if kind == EQUAL:
            return terms.make_membership(left - 1, [code], negated=negated)
        if terms.is_boolean[left - 1]:
            return terms.make_membership(left - 1, [code + negated])
        return terms.make_bound(left - 1, code, upper=not negated)

    def decode_conjunction(self, literals: Iterable[tuple[Test, bool]]) -> tuple[Expression, ...]:
        """Merge the tests on each term or pair. Terms come in order, and before the pairs."""
        groups = defaultdict(set)
        for (left, right, kind, offset), negated in literals:
            groups[right > 0, left - 1, right - 1].add((kind, offset, negated))
        return tuple(
            condition
            for key in sorted(groups)
            for condition in self._decode_cached(key[1], key[2], frozenset(groups[key]))
        )

    def _find_code(self, term: int, offset: float) -> int:
        """Return the code of the category `offset`, or of the last level that is at most it."""
        levels = self.terms.levels[term]
        if self.terms.is_ordered[term]:
            return int(np.searchsorted(levels, offset, "right")) - 1
        return int(np.argmax(levels == offset))

    def _decode_constraints(
        self, left: int, right: int, constraints: frozenset[_Constraint]
    ) -> list[Expression]:
        if right >= 0:
            return self._decode_pair(left, right, constraints)
        low, high, excluded = 0, len(self.terms.levels[left]) - 1, set()
        for kind, offset, negated in constraints:
            code = self._find_code(left, offset)
            if kind != EQUAL:
                low, high = (max(low, code + 1), high) if negated else (low, min(high, code))
            elif negated:
                excluded.add(code)
            else:
                low = high = code
        return self.terms.make_range(left, low, high, excluded)

    def _decode_pair(
        self, left: int, right: int, constraints: frozenset[_Constraint]
    ) -> list[Expression]:
        kept = sorted(each for each in constraints if each[0] == EQUAL)
        bounds = sorted(each for each in constraints if each[0] != EQUAL)
        lower = [bound for bound in bounds if bound[2]][-1:]
        upper = [bound for bound in bounds if not bound[2]][:1]
        is_integer = self.terms.is_integer[left] and self.terms.is_integer[right]
        if (
            is_integer
            and lower
            and upper
            and math.floor(lower[0][1]) + 1 == math.floor(upper[0][1])
        ):
            kept.append((EQUAL, math.floor(upper[0][1]), False))
        else:
            kept += lower + upper
        return [self._decode_comparison(left, right, constraint) for constraint in kept]

    def _decode_comparison(self, left: int, right: int, constraint: _Constraint) -> Expression:
        kind, offset, negated = constraint
        if kind == EQUAL:
            operators = "==", "!="
        else:
            is_strict = kind == LESS_THAN
            if offset and not is_strict:
                offset, is_strict = self._simplify_cached(left, right, offset)
            operators = ("<", ">=") if is_strict else ("<=", ">")
        other = self.terms.expressions[right]
        if offset:
            amount = Literal(to_python_number(abs(offset)))
            other = make_operation("+" if offset > 0 else "-", other, amount)
        return make_operation(operators[negated], self.terms.expressions[left], other)

    def _simplify_offset(self, left: int, right: int, offset: float) -> tuple[float, bool]:
        """Return a shorter offset for `left <= right + offset`, and whether it needs `<`.

        An offset that also holds for the values rounded to float32 is preferred.
        """
        values = self.terms.columns[[left + 1, right + 1], : self.terms.row_count]
        with np.errstate(over="ignore", invalid="ignore"):
            holds, differences = values[0] <= values[1] + offset, values[0] - values[1]
            options: list[tuple[float, bool]] = [(0, False), (0, True)]
            precisions = [values]
            if self.terms.is_integer[left] and self.terms.is_integer[right]:
                options.append(
                    (math.floor(offset), False) if offset > 0 else (math.ceil(offset), True)
                )
            else:
                precisions.append(values.astype(np.float32).astype(np.float64))
                low = differences[holds].max(initial=-np.inf)
                high = differences[~holds].min(initial=np.inf)
                if -np.inf < low < high < np.inf:
                    for fraction in (MARGIN, 0.4):
                        margin = high * fraction - low * fraction
                        options.append((find_shortest_decimal(low + margin, high - margin), False))
            for count in range(len(precisions), 0, -1):
                for shorter, is_strict in options:
                    compare = np.less if is_strict else np.less_equal
                    if all(
                        np.array_equal(compare(first, second + shorter), holds)
                        for first, second in precisions[:count]
                    ):
                        return shorter, is_strict
        return offset, False
