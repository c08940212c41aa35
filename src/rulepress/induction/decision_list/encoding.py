"""The list learner's input and output in numeric form."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from math import inf
from typing import Self

import numpy as np

from rulepress._utils.bitsets import count_words, pack_bits
from rulepress._utils.types import Array
from rulepress.induction.conditions.decoding import Test
from rulepress.induction.conditions.terms import Terms
from rulepress.rules.truth import TEST, evaluate_tests, find_matching_rules

MAX_RULE_LENGTH = 8  # in conditions; exceeded only where exactness requires it
CONJUNCTION = -1  # the kind of a test that stands for a conjunction; `left` identifies it

type Conditions = tuple[tuple[Test, bool], ...]  # tests, and whether each is negated


@dataclass(frozen=True)
class ListProblem:
    """Distinct states, and the actions that are acceptable in each. An action indexes a consequent."""

    terms: Terms
    groups: Array  # [state]: states with the same acceptable actions share a group
    accepts: Array  # [action, group]
    applicable: Array | None  # [action, state]: elsewhere its rule is skipped
    action_sizes: Array  # [action]: in symbols
    comparisons: bool = True  # whether a condition may compare two terms
    max_conditions: int | None = None  # in one rule
    exception_size: float = inf  # the cost of a wrong state, in symbols

    def __len__(self) -> int:
        return len(self.groups)

    def take(self, states: Array) -> Self:
        """Return the subset at the given indices."""
        applicable = None if self.applicable is None else self.applicable[:, states]
        return replace(
            self, terms=self.terms.take(states), groups=self.groups[states], applicable=applicable
        )

    @cached_property
    def applicable_bits(self) -> Array:
        if self.applicable is None:
            return np.broadcast_to(np.int64(-1), (len(self.accepts), count_words(len(self))))
        return pack_bits(self.applicable)


@dataclass(frozen=True)
class EncodedRuleList:
    """An ordered list of rules over test records. A state that no rule matches is wrong.

    Literal `2 * t` is test `t`, and `2 * t + 1` is its negation.
    """

    tests: Array
    literals: Array  # [rule, position]; entries beyond a rule's length are undefined
    lengths: Array
    actions: Array
    conjunctions: Mapping[Test, Conditions] = field(default_factory=dict)  # may have unused ones

    def __len__(self) -> int:
        return len(self.actions)

    @classmethod
    def empty(cls) -> Self:
        no_rules = np.zeros(0, np.int32)
        return cls(np.zeros(0, TEST), no_rules.reshape(0, 1), no_rules, no_rules)

    @property
    def size(self) -> tuple[int, int]:
        return len(self), int(self.lengths.sum())

    def take(self, rules: Array | slice) -> Self:
        """The given rules, with only the tests that they use."""
        literals, lengths = self.literals[rules], self.lengths[rules]
        literals = literals[:, : lengths.max(initial=1)]
        is_used = np.arange(literals.shape[1]) < lengths[:, None]
        used, new_indices = np.unique(literals[is_used] >> 1, return_inverse=True)
        compact = np.zeros(literals.shape, np.int32)
        compact[is_used] = 2 * new_indices + (literals[is_used] & 1)
        return type(self)(
            self.tests[used], compact, lengths.copy(), self.actions[rules].copy(), self.conjunctions
        )

    def get_conditions(self) -> list[Conditions]:
        """Return the conditions of each rule."""
        tests = self.tests.tolist()
        return [
            tuple((tests[literal >> 1], bool(literal & 1)) for literal in row[:length])
            for row, length in zip(self.literals.tolist(), self.lengths.tolist(), strict=True)
        ]

    def find_used_conjunctions(self, tests: Array | None = None) -> dict[Test, Conditions]:
        """Return the conjunctions that the rules, or `tests`, need. Each follows its members."""
        used: dict[Test, Conditions] = {}

        def visit(test: Test) -> None:
            if test[2] == CONJUNCTION and test not in used:
                for member, _ in self.conjunctions[test]:
                    visit(member)
                used[test] = self.conjunctions[test]

        for test in (self.take(slice(None)).tests if tests is None else tests).tolist():
            visit(test)
        return used

    def count_uses(self) -> Counter[Test]:
        """Count each test's occurrences in the rules, and in the conjunctions that they use."""
        is_used = np.arange(self.literals.shape[1]) < self.lengths[:, None]
        indices, counts = np.unique(self.literals[is_used] >> 1, return_counts=True)
        uses = Counter(dict(zip(self.tests[indices].tolist(), counts.tolist(), strict=True)))
        uses.update(test for body in self.find_used_conjunctions().values() for test, _ in body)
        return uses

    def find_simple_tests(self) -> Array:
        """Return the tests other than conjunctions, with those inside the conjunctions."""
        members = {test for body in self.conjunctions.values() for test, _ in body}
        tests = np.concatenate([self.tests, np.array(sorted(members), TEST)])
        return tests[tests["kind"] != CONJUNCTION]

    def evaluate_tests(
        self, columns: Array, tests: Array, start: int = 0, stop: int | None = None
    ) -> Array:
        """Return the bitsets of `tests`, which may include the list's conjunctions."""
        if not (conjunctions := self.find_used_conjunctions(tests)):
            return evaluate_tests(columns, tests, start, stop)
        simple = self.find_simple_tests()
        bitsets = dict(
            zip(simple.tolist(), evaluate_tests(columns, simple, start, stop), strict=True)
        )
        for name, body in conjunctions.items():
            members = (~bitsets[test] if negated else bitsets[test] for test, negated in body)
            bitsets[name] = reduce(np.bitwise_and, members)
        return np.array([bitsets[test] for test in tests.tolist()])

    def pad_literals(self, width: int) -> Array:
        return np.pad(self.literals, ((0, 0), (0, width - self.literals.shape[1])))

    def append(self, other: Self) -> Self:
        width = max(self.literals.shape[1], other.literals.shape[1])
        shifted = other.pad_literals(width) + np.int32(2 * len(self.tests))
        tests, index = np.unique(np.concatenate([self.tests, other.tests]), return_inverse=True)
        literals = np.vstack([self.pad_literals(width), shifted])
        # The appended entry serves the positions beyond a rule's length.
        literals = (2 * np.append(index, 0)[literals >> 1] + (literals & 1)).astype(np.int32)
        return type(self)(
            tests,
            literals,
            np.concatenate([self.lengths, other.lengths]),
            np.concatenate([self.actions, other.actions]),
            {**self.conjunctions, **other.conjunctions},
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Concatenate lists that share their tests."""
        width = max(part.literals.shape[1] for part in parts)
        return cls(
            parts[0].tests,
            np.vstack([part.pad_literals(width) for part in parts]),
            np.concatenate([part.lengths for part in parts]),
            np.concatenate([part.actions for part in parts]),
            parts[0].conjunctions,
        )

    def add_guard(self, test: Array) -> Self:
        """Add the single test in `test` to every rule."""
        guard = np.full((len(self), 1), 2 * len(self.tests), np.int32)
        tests = np.concatenate([self.tests, test])
        return replace(
            self, tests=tests, literals=np.hstack([guard, self.literals]), lengths=self.lengths + 1
        )

    def make_last_unconditional(self) -> Self:
        """Drop the last rule's conditions, which cannot make a state wrong."""
        lengths = self.lengths.copy()
        lengths[-1] = 0
        return replace(self, lengths=lengths).take(slice(None))

    def find_deciding_rules(self, problem: ListProblem) -> Array:
        """Return the index of the first rule that matches each state, or the rule count."""
        batch_size = max(64, (1 << 27) // (len(self.tests) + len(problem.accepts)) // 64 * 64)
        parts = [
            find_matching_rules(
                self.evaluate_tests(problem.terms.columns, self.tests, start, start + batch_size),
                self.literals,
                self.lengths,
                self.actions,
                problem.applicable_bits[:, start // 64 : (start + batch_size) // 64].copy(),
            )
            for start in range(0, len(problem), batch_size)
        ]
        return np.concatenate(parts)[: len(problem)]

    def check_states(self, problem: ListProblem, deciding_rules: Array) -> Array:
        """Return whether each state accepts the action of its deciding rule."""
        is_correct = np.vstack([problem.accepts, np.zeros(problem.accepts.shape[1], np.bool_)])
        actions = np.append(self.actions, len(problem.accepts))
        return is_correct[actions[deciding_rules], problem.groups]

    def find_wrong_states(self, problem: ListProblem) -> Array:
        return np.flatnonzero(~self.check_states(problem, self.find_deciding_rules(problem)))
