"""The growth kernel and the local search, against brute force."""

from itertools import combinations
from math import inf

import numpy as np
import pytest

import rulepress
from rulepress.induction.features.proposals import Proposer
from rulepress.induction.problem import InductionProblem
from rulepress.induction.regret_list import kernels
from rulepress.induction.regret_list.model import (
    ListRule,
    compute_list_size,
    compute_rule_size,
    count_list_symbols,
)
from rulepress.induction.regret_list.sample import Sample
from rulepress.induction.regret_list.search import ListSearch
from rulepress.induction.regret_list.space import SearchSpace, SizeLimits


def create_space(seed, shape=(5, 4, 2, 3), **limits):
    q = np.random.default_rng(seed).normal(size=shape)
    sample = Sample(InductionProblem.from_table(rulepress.Table.from_q(q)))
    terms = Proposer(sample, sample.weights).select_basic_terms(comparisons=True)
    return SearchSpace(sample, terms, range(shape[-1]), SizeLimits(**limits))


def list_conditions(space):
    return [
        space.decode_condition(term, operator, code)
        for term, (_, level_count, mask, *_) in enumerate(space.term_table.tolist())
        for operator in range(4)
        for code in range(level_count)
        if mask >> operator & 1
    ]


def compute_score(space, conditions, gains, penalty):
    rule = ListRule(tuple(conditions), 0)
    return gains[space.sample.match_rule(rule)].sum() - penalty * (compute_rule_size(rule, {}) - 1)


def grow(space, gains, penalty, max_length):
    buffers = space.create_buffers()
    sizes = space.get_condition_sizes({})
    length, score, _ = kernels.grow_rule(
        space.codes, space.term_table, sizes, gains, penalty, 0.0, max_length, inf, 3, buffers
    )
    return [
        space.decode_condition(*row) for row in buffers.result[: max(length, 0)].tolist()
    ], score


@pytest.mark.parametrize("seed", range(12))
def test_one_condition_is_the_best_of_all(seed):
    space, rng = create_space(seed), np.random.default_rng(seed)
    gains = rng.normal(size=len(space.sample)) * (rng.random(len(space.sample)) < 0.8)
    candidates = [(), *combinations(list_conditions(space), 1)]
    expected = max(0, *(compute_score(space, c, gains, 0.2) for c in candidates))
    conditions, score = grow(space, gains, 0.2, 1)
    assert score == pytest.approx(expected)
    assert not score or compute_score(space, conditions, gains, 0.2) == pytest.approx(score)


def test_a_planted_conjunction_is_found():
    space = create_space(0, (6, 6, 2, 2))
    x0, x1, x2 = (space.sample.get_values(term) for term in space.terms[:3])
    gains = np.where((x0 < x1) & (x2 == 1) & (x1 <= 4), 1.0, -1.0)
    conditions, _ = grow(space, gains, 0.01, 8)
    assert np.array_equal(space.sample.match_rule(ListRule(tuple(conditions), 0)), gains > 0)
    assert len(conditions) == 3


def test_gains_of_zero_give_no_rule():
    space = create_space(0)
    assert grow(space, np.zeros(len(space.sample)), 0.1, 3) == ([], 0)


def test_owners_are_the_first_two_matches():
    matches, owners = np.random.default_rng(1).random((4, 50)) < 0.3, np.empty((2, 50), np.int32)
    kernels.find_owners(matches, *owners)
    assert owners.T.tolist() == [[*np.flatnonzero(column), 4, 4][:2] for column in matches.T]


@pytest.mark.parametrize("seed", range(6))
def test_the_search_keeps_its_limits_and_never_raises_the_objective(seed):
    space = create_space(seed, max_rules=4, max_symbols=12, max_conditions=2)
    search, sample = ListSearch(space, space.sample.weights, seed), space.sample
    constant_objective = search.regret + 0.05
    search.optimize(0.05, inf)
    descended = search.objective
    search.perturb(1e7)
    regret = sample.problem.costs[range(len(sample)), sample.select_actions(search.rules)].sum()
    assert search.objective == pytest.approx(regret + 0.05 * compute_list_size(search.rules))
    assert search.objective <= descended < constant_objective
    assert len(search.rules) <= 4 and count_list_symbols(search.rules) <= 12
    assert max(len(rule.conditions) for rule in search.rules) <= 2
