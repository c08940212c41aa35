"""Partition an attribute's values into the levels that the rules' tests distinguish.

An attribute is assumed to have at most one value. Its levels are the constants and ranges that
the rules name, one level for all other values, and one for its absence.
"""

import math
from collections.abc import Iterable
from itertools import count, pairwise
from typing import NamedTuple

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.types import Constant
from rulepress.productions.nodes import Test, Tests, format_tests, iter_constants

ORDERINGS = frozenset({"<", "<=", ">", ">="})
SUPPORTED_RELATIONS = ORDERINGS | {"=", "<<", "<>"}

type _Bound = tuple[float, int]  # a value, and -1, 0 or 1 for just below, at or just above it


class Constraint(NamedTuple):
    """The attribute has a value that passes `tests`, or if `is_negated`, it has none."""

    tests: Tests
    is_negated: bool = False
    is_implied: bool = False  # the rule only tests attributes below this one

    @property
    def is_presence(self) -> bool:
        return not self.tests and not self.is_negated


PRESENT, ABSENT, IMPLIED = Constraint(()), Constraint((), True), Constraint((), False, True)


class AttributeDomain:
    """`levels` lists the feature's values, and `matching_levels` those of each constraint."""

    def __init__(self, name: str, constraints: Iterable[Constraint], *, is_optional: bool) -> None:
        """`is_optional` means that some rule does not test the attribute."""
        occurrences = list(constraints)
        _require_one_numeric_type(name, occurrences)
        distinct = list(dict.fromkeys(occurrences))
        self.ranges = {_format_range(c.tests): c.tests for c in distinct if _is_range(c.tests)}
        self.constants = dict.fromkeys(
            value for c in distinct if not _is_range(c.tests) for value in iter_constants(c.tests)
        )
        self._require_disjoint_ranges(name)
        named: list[Constant] = [*self.constants, *self.ranges]
        self.other = _choose_label("other" if named else "yes", named)
        self.absent = _choose_label("none", named)
        self.levels = named
        # A test that names no value also matches values that no rule names.
        if any(c != ABSENT and (c.is_negated or _is_open(c.tests)) for c in distinct):
            self.levels.append(self.other)
        if any(constraint.is_negated for constraint in distinct):
            self.levels.append(self.absent)
        if is_optional and len(self.levels) == 1:
            self.levels.append(self.absent if self.other in self.levels else self.other)
        self.matching_levels = {c: self._find_matching_levels(c) for c in distinct}

    def _find_matching_levels(self, constraint: Constraint) -> list[Constant]:
        tests, candidates = constraint.tests, self.levels
        if _is_range(tests):
            matches: list[Constant] = [_format_range(tests)]
        else:
            if not _is_open(tests):
                candidates = list(dict.fromkeys(iter_constants(tests)))
            matches = [
                level
                for level in candidates
                if level != self.absent and all(_passes_test(level, test) for test in tests)
            ]
        if not constraint.is_negated:
            return matches
        excluded = set(matches)
        return [level for level in self.levels if level not in excluded]

    def _require_disjoint_ranges(self, name: str) -> None:
        if not self.ranges:
            return
        # A string constant gets an unbounded interval: in Soar, `< 1` matches strings.
        points = [(Test("=", value),) for value in self.constants]
        intervals = sorted(map(_compute_interval, [*self.ranges.values(), *points]))
        if any(low <= high for (_, high), (low, _) in pairwise(intervals)):
            raise InputError(
                f"the rules' tests on {quote_value(name)} overlap, so they do not partition its "
                "values; only constants and disjoint ranges can be read"
            )


def _require_one_numeric_type(name: str, constraints: list[Constraint]) -> None:
    types: dict[Constant, type] = {}
    tests = (test for c in constraints for test in c.tests if test.relation not in ORDERINGS)
    for value in iter_constants(tests):
        if types.setdefault(value, type(value)) is not type(value):
            raise InputError(
                f"the rules test {quote_value(name)} against {value:g} as an integer and as a float, "
                "which Soar treats as different values; use one type"
            )


def _is_range(tests: Tests) -> bool:
    return any(test.relation in ORDERINGS for test in tests)


def _is_open(tests: Tests) -> bool:
    return all(test.relation == "<>" for test in tests)


def _passes_test(level: Constant, test: Test) -> bool:
    return (level in iter_constants([test])) != (test.relation == "<>")


def _format_range(tests: Tests) -> str:
    return " and ".join(sorted((format_tests((test,)) for test in tests), reverse=True))


def _choose_label(label: str, named: list[Constant]) -> str:
    """Return `label`, numbered if a rule already uses it as a value."""
    used = {str(value).casefold() for value in named}
    labels = (label if number == 1 else f"{label}_{number}" for number in count(1))
    return next(candidate for candidate in labels if candidate not in used)


def _compute_interval(tests: Tests) -> tuple[_Bound, _Bound]:
    low, high = (-math.inf, 0), (math.inf, 0)
    for relation, value in tests:
        if isinstance(value, int | float):
            low = max(low, (value, int(relation == ">"))) if relation in ("=", ">", ">=") else low
            high = min(high, (value, -(relation == "<"))) if relation in ("=", "<", "<=") else high
    return low, high
