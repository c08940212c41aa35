"""The list learner's kernels against reference implementations."""

import os
import subprocess
import sys

import numpy as np
import pytest

import rulepress
from rulepress._utils.bitsets import pack_bits, unpack_bits
from rulepress.induction.decision_list import repair_kernel
from rulepress.induction.decision_list.consequents import create_consequents
from rulepress.induction.decision_list.encoding import EncodedRuleList
from rulepress.induction.decision_list.factoring import Factoring
from rulepress.induction.decision_list.greedy import GreedyBuilder
from rulepress.induction.decision_list.learner import create_list_problem
from rulepress.induction.decision_list.local_search import (
    LocalSearch,
    create_search_space,
    sample_active_states,
)
from rulepress.induction.decision_list.window import create_window
from rulepress.induction.problem import InductionProblem
from rulepress.induction.transposition import transpose_bitsets


def create_random_window(seed, shape=(7, 5, 6, 3)):
    random = np.random.default_rng(seed)
    table = rulepress.Table.from_q(random.integers(1, 4, shape))
    problem = InductionProblem.from_table(table)
    problem = create_list_problem(problem, create_consequents(problem, permissive=False))
    return create_window(problem, np.arange(len(problem)), EncodedRuleList.empty())


def evaluate_test_reference(problem, test):
    left, right, equal, offset = test
    first, second = problem.terms.columns[[left, right], : len(problem)]
    return first == second + offset if equal else first <= second + offset


def match_rules_reference(problem, rule_list):
    matches = np.ones((len(rule_list), len(problem)), bool)
    for rule, length in enumerate(rule_list.lengths):
        for literal in rule_list.literals[rule, :length]:
            matches[rule] &= evaluate_test_reference(
                problem, rule_list.tests[literal >> 1].tolist()
            ) ^ bool(literal & 1)
    return matches


def find_correct_reference(problem, rule_list):
    matches = match_rules_reference(problem, rule_list)
    return (
        matches.any(axis=0)
        & problem.accepts[rule_list.actions[matches.argmax(axis=0)], problem.groups]
    )


def build_greedy_list(window, prepend):
    builder = GreedyBuilder(window, window.bitsets.T.copy(), 2, prepend=prepend)
    while not builder.is_done:
        builder.add_rule_batch()
    return builder.get_rule_list()


@pytest.mark.parametrize("shape", [(1, 1), (63, 65), (64, 64), (130, 200)])
def test_bit_matrices_transpose(shape):
    flags = np.random.default_rng(0).random(shape) < 0.5
    assert np.array_equal(
        unpack_bits(transpose_bitsets(pack_bits(flags)), shape[0])[: shape[1]], flags.T
    )


def test_bitsets_match_the_reference():
    window = create_random_window(0)
    expected = [evaluate_test_reference(window.problem, test) for test in window.tests.tolist()]
    assert np.array_equal(unpack_bits(window.bitsets, len(window.problem)), expected)
    assert len({(row ^ row[0]).tobytes() for row in expected}) == len(expected)


@pytest.mark.parametrize("prepend", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_greedy_lists_are_exact_and_find_the_first_match(seed, prepend):
    window = create_random_window(seed)
    rule_list = build_greedy_list(window, prepend)
    assert find_correct_reference(window.problem, rule_list).all()
    assert np.array_equal(
        rule_list.find_deciding_rules(window.problem),
        match_rules_reference(window.problem, rule_list).argmax(axis=0),
    )


@pytest.mark.parametrize(
    "objective",
    [repair_kernel.MINIMIZE_COST, repair_kernel.SIMPLIFY, repair_kernel.MINIMIZE_LOSS],
)
def test_incremental_search_state_matches_the_reference(objective):
    empty_window, random = create_random_window(1), np.random.default_rng(1)
    first = build_greedy_list(empty_window, False)
    problem = empty_window.problem
    window = create_window(problem, np.arange(len(problem)), first)
    active = (
        sample_active_states(window.rule_list.find_deciding_rules(window.problem), random)
        if objective == repair_kernel.MINIMIZE_COST
        else window.all_states
    )
    local_search = LocalSearch(create_search_space(window), window.rule_list, active, seed=5)
    local_search.optimize(
        objective, 3_000_000, 5 if objective == repair_kernel.MINIMIZE_LOSS else len(first)
    )

    search = local_search.state
    slots = [
        s
        for s in np.argsort(search.rules.priorities, kind="stable")
        if search.rules.lengths[s] >= 0
    ][:-1]
    current = EncodedRuleList(window.tests, *(field[slots] for field in search.rules[:3]))
    is_active, weights = unpack_bits(search.active, len(problem)), search.weights[: len(problem)]
    right = find_correct_reference(problem, current)
    exceptions = np.flatnonzero(search.wrong_index == repair_kernel.EXCEPTION)
    assert len(exceptions) == search.counters[repair_kernel.EXCEPTION_COUNT]
    assert {*search.wrong[: search.counters[repair_kernel.WRONG_COUNT]], *exceptions} == set(
        np.flatnonzero(is_active & ~right)
    )
    assert search.counters[repair_kernel.LOSS] == weights[is_active & ~right].sum()
    assert search.counters[repair_kernel.COST] == search.rule_costs[slots].sum()
    for index, slot in enumerate(slots):
        without = find_correct_reference(
            problem, current.take(np.delete(np.arange(len(slots)), index))
        )
        assert search.utility[slot] == (weights * is_active * (right * 1 - without)).sum()
    if objective == repair_kernel.MINIMIZE_LOSS:
        assert (
            local_search.value
            == repair_kernel.INITIAL_WEIGHT
            * (~find_correct_reference(problem, local_search.get_best_list())).sum()
        )
    else:
        assert find_correct_reference(problem, local_search.get_best_list()).all()
        best_size = Factoring(local_search.get_best_list(), problem.terms).count_symbols()
        assert best_size < Factoring(first, problem.terms).count_symbols()


def test_a_list_grows_to_its_capacity():
    empty_window = create_random_window(0)
    start = build_greedy_list(empty_window, False).take(slice(1)).make_last_unconditional()
    window = create_window(empty_window.problem, np.arange(len(empty_window.problem)), start)
    local_search = LocalSearch(
        create_search_space(window), window.rule_list, window.all_states, seed=0, capacity=8
    )
    local_search.optimize(repair_kernel.MINIMIZE_LOSS, 3_000_000, 8)
    assert len(local_search.get_best_list()) == 8


def test_uncompiled_kernels_give_the_same_rules():
    program = (
        "import numpy, rulepress\n"
        "q = numpy.random.default_rng(0).random((5, 4, 3))\n"
        "print(rulepress.extract(q, effort=0.001, exact=True, constructed_features=False))"
    )
    printed = [
        subprocess.run(
            [sys.executable, "-c", program],
            env=os.environ | {"NUMBA_DISABLE_JIT": disabled},
            check=True,
            capture_output=True,
        ).stdout
        for disabled in "01"
    ]
    assert printed[0] == printed[1]
