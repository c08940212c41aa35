"""Shorten a list by independent local searches, which can run on any worker."""

from dataclasses import replace
from itertools import pairwise
from math import inf
from typing import NamedTuple

import numpy as np

from rulepress._utils import parallel
from rulepress._utils.bitsets import pack_bits
from rulepress._utils.jobs import distribute_tasks
from rulepress._utils.types import Array
from rulepress.induction.decision_list import repair_kernel
from rulepress.induction.decision_list.encoding import EncodedRuleList
from rulepress.induction.decision_list.local_search import (
    LocalSearch,
    create_search_space,
    sample_active_states,
)
from rulepress.induction.decision_list.window import Window

WORK_PER_CALL = 1 << 26  # between progress reports and cancellation checks
MIN_SEGMENT_LENGTH = 150  # in rules
MAX_RETRIED_STATES = 64  # more wrong states than this start as exceptions
MIN_WORK_PER_CALL = 1 << 20
MIN_SIMPLIFICATION_WORK = 1 << 24
MAX_FINISHING_WORK = 1 << 28  # for correcting the states that the initial list gets wrong


def shorten_list(
    window: Window, work: int, tolerance: float, search_count: int, rng: np.random.Generator
) -> EncodedRuleList:
    """Run `search_count` searches, each of about `work` operations.

    A search may move through lists that have `tolerance` symbols more than its best.
    Restarts of a long list give similar results, so there each search takes one segment of it.
    """
    rule_list = window.rule_list
    deciding_rules = rule_list.find_deciding_rules(window.problem)
    is_wrong = ~rule_list.check_states(window.problem, deciding_rules)
    active = sample_active_states(deciding_rules, rng) | pack_bits(is_wrong)
    # Without a budget, the only purpose of a search is to correct the wrong states.
    keep_exceptions = work > 0 and window.problem.exception_size < inf
    tolerated_cost = int(tolerance * repair_kernel.SYMBOL_COST)
    task = SearchTask(
        create_search_space(window), rule_list, active, work, tolerated_cost, keep_exceptions
    )
    segment_count = min(search_count, len(rule_list) // MIN_SEGMENT_LENGTH)
    tasks = [task] * (search_count if work else 1)
    if segment_count > 1:
        shift = rng.uniform(-0.3, 0.3)  # so that rules can cross the borders of earlier rounds
        borders = (np.arange(1, segment_count) + shift) * len(rule_list) / segment_count
        task = task._replace(work=work * search_count // segment_count)
        spans = pairwise([0, *borders.astype(int).tolist(), len(rule_list)])
        tasks = [task.restrict_to_segment(deciding_rules, *span) for span in spans]
    tasks = [task._replace(seed=int(rng.integers(1 << 31))) for task in tasks]
    results = distribute_tasks(SearchTask.run, tasks, compiled=True)
    if segment_count > 1:
        return EncodedRuleList.concatenate([rule_list for _, rule_list in results])
    return min(results, key=lambda result: result[0])[1]


class SearchTask(NamedTuple):
    space: repair_kernel.SearchSpace
    rule_list: EncodedRuleList
    active: Array  # the states that are active at the start
    work: int
    tolerance: int
    keep_exceptions: bool  # the states that are wrong at the start
    seed: int = 0

    def run(self) -> tuple[int, EncodedRuleList]:
        """Return the objective of the best list, and the list."""
        capacity = len(self.rule_list) * 9 // 8 + 8
        search = LocalSearch(self.space, self.rule_list, self.active, self.seed, capacity=capacity)
        if (
            self.keep_exceptions
            and search.state.counters[repair_kernel.WRONG_COUNT] > MAX_RETRIED_STATES
        ):
            search.accept_wrong_states()
        while search.work < self.work or (
            search.value == repair_kernel.UNSET and search.work < MAX_FINISHING_WORK
        ):
            parallel.raise_if_cancelled()
            work = min(WORK_PER_CALL, max(self.work - search.work, MIN_WORK_PER_CALL))
            search.optimize(repair_kernel.MINIMIZE_COST, work, capacity, self.tolerance)
        simplifier = LocalSearch(self.space, search.get_best_list(), self.space.all_states, 0)
        simplifier.optimize(repair_kernel.SIMPLIFY, max(self.work // 8, MIN_SIMPLIFICATION_WORK))
        return simplifier.value, simplifier.get_best_list()

    def restrict_to_segment(self, deciding_rules: Array, start: int, stop: int) -> SearchTask:
        """Return the search of the rules `start:stop` alone.

        States of earlier rules do not reach them, and states of later rules may stay unmatched, so
        all segments can change concurrently.
        """
        reaching, rule_list = pack_bits(deciding_rules >= start), self.rule_list
        is_later = (deciding_rules >= stop) & (stop < len(rule_list))
        acceptable = np.vstack([self.space.acceptable[:-1], pack_bits(is_later)])
        return self._replace(
            space=self.space._replace(acceptable=acceptable, all_states=reaching),
            rule_list=replace(
                rule_list,
                literals=rule_list.literals[start:stop],
                lengths=rule_list.lengths[start:stop],
                actions=rule_list.actions[start:stop],
            ),
            active=self.active & reaching,
        )
