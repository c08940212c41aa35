"""A window: the subset of states that a search works on, with its candidate conditions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rulepress._utils.bitsets import pack_bits
from rulepress._utils.types import Array
from rulepress.induction.conditions.candidates import (
    OFFSET_SAMPLE_SIZE,
    create_candidate_conditions,
)
from rulepress.induction.decision_list.encoding import CONJUNCTION, EncodedRuleList, ListProblem

MAX_SCREENING_TARGETS = 16


@dataclass(frozen=True)
class Window:
    problem: ListProblem  # restricted to the window's states
    rule_list: EncodedRuleList  # the initial list; its `tests` are all the candidates, in groups
    bitsets: Array  # [test]: bitset over states
    acceptable: Array  # [action]: bitset over states
    applicable: Array  # [action]: bitset over states
    all_states: Array  # bitset

    @property
    def tests(self) -> Array:
        return self.rule_list.tests

    def replace_list(self, rule_list: EncodedRuleList) -> Self:
        """Return the window with another initial list, whose simple tests it already has."""
        simple_count = int((self.tests["kind"] != CONJUNCTION).sum())
        conjunctions = rule_list.find_used_conjunctions()
        added = np.array(list(conjunctions), self.tests.dtype)
        tests = np.concatenate([self.tests[:simple_count], added])
        bitsets = self.bitsets[:simple_count]
        if conjunctions:
            added_bitsets = rule_list.evaluate_tests(self.problem.terms.columns, added)
            bitsets = np.vstack([bitsets, added_bitsets])
        indices = {test: index for index, test in enumerate(tests.tolist())}
        rule_list = rule_list.take(slice(None))
        new_indices = np.array([*(indices[test] for test in rule_list.tests.tolist()), 0], np.int32)
        literals = 2 * new_indices[rule_list.literals >> 1] + (rule_list.literals & 1)
        rule_list = replace(rule_list, tests=tests, literals=literals, conjunctions=conjunctions)
        return replace(self, rule_list=rule_list, bitsets=bitsets)


def create_window(
    problem: ListProblem,
    states: Array,
    rule_list: EncodedRuleList,
    focus_states: Array | None = None,
) -> Window:
    """Return the window of the indices `states`, of which the most recently added come last.

    Its conditions include the tests of `rule_list`, and those that isolate `focus_states`.
    """
    subset = problem if len(states) == len(problem) else problem.take(np.sort(states))
    columns, acceptable = problem.terms.columns, subset.accepts[:, subset.groups]
    most_accepted = np.argsort(-acceptable.sum(axis=1), kind="stable")[:MAX_SCREENING_TARGETS]
    conditions = create_candidate_conditions(
        subset.terms,
        comparisons=problem.comparisons,
        targets=acceptable[most_accepted],
        required_tests=rule_list.find_simple_tests(),
        focus_columns=None if focus_states is None else columns[:, focus_states],
        offset_columns=columns[:, states[-OFFSET_SAMPLE_SIZE:]],
    )
    tests = conditions.tests
    conditions = conditions.take(np.lexsort([tests["kind"], tests["left"], tests["right"]]))
    return Window(
        subset,
        replace(EncodedRuleList.empty(), tests=conditions.tests),
        conditions.bitsets,
        pack_bits(acceptable),
        subset.applicable_bits.copy(),
        pack_bits(np.ones(len(subset), np.bool_)),
    ).replace_list(rule_list)
