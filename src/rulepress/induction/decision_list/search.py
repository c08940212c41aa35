"""Find a list of few symbols: build one greedily, then shorten it by local search and factoring.

A large table is learned on a window of its states. Each round's list is checked on all states, and
those that it gets wrong join the window.
"""

import math
from dataclasses import replace

import numpy as np

from rulepress._utils import progress
from rulepress._utils.bitsets import EQUAL, LESS_EQUAL, count_set_bits, unpack_bits
from rulepress._utils.types import Array
from rulepress.induction.conditions.candidates import MAX_CONSTANT_TESTS
from rulepress.induction.decision_list.encoding import EncodedRuleList, ListProblem
from rulepress.induction.decision_list.factoring import Factoring
from rulepress.induction.decision_list.greedy import GreedyBuilder
from rulepress.induction.decision_list.shortening import shorten_list
from rulepress.induction.decision_list.window import Window, create_window
from rulepress.rules.truth import TEST, evaluate_tests

WINDOW_SIZE = 1 << 14
SMALL_WINDOW_SIZE = 1 << 9  # for continuous features, whose thresholds must all be candidates
MAX_PROBLEM_SIZE = 5e8  # states times rules; a larger table is halved, so that time grows linearly
MAX_CONTINUOUS_RULES = 512  # with many thresholds, more rules would exceed the candidate limit
BASE_WORK = 1.5e7  # at effort 1, times the square root of the initial list's length
MAX_WORK_FACTOR, MAX_RAISED_WORK = 3, 5e8  # a list of medium length gains most from more work
TOLERANCES = (16, 12, 8, 3)  # in symbols, for each round of local search
# While states outside the window are wrong, further rounds get these shares of a round's work.
EXTRA_ROUND_SHARES = (0.5,) * 6 + (0,) * 20
MIN_PROGRESS_RATIO, PROGRESS_SLACK = 0.85, 8  # a repair that leaves more wrong states has stalled
MAX_STALLS = 3  # before the window grows


class ListSearch:
    def __init__(
        self,
        problem: ListProblem,
        effort: float,
        restarts: int,
        rng: np.random.Generator,
        *,
        factor: bool = False,
    ) -> None:
        """With `factor`, the list may use shared conjunctions as conditions."""
        self.problem, self.effort, self.rng = problem, effort, rng
        self.restarts, self.factor = restarts, factor
        threshold_counts = np.array(list(map(len, problem.terms.levels))) * (
            1 + problem.terms.is_integer
        )
        self.has_many_thresholds = threshold_counts.sum() > MAX_CONSTANT_TESTS
        self.window_states = np.zeros(0, np.int64)
        self._extend_window(
            rng.permutation(len(problem))[
                : SMALL_WINDOW_SIZE if self.has_many_thresholds else WINDOW_SIZE
            ]
        )

    def find_list(self) -> EncodedRuleList:
        while True:
            window = self._create_window(EncodedRuleList.empty())
            rule_list = self._prepend_rules(window)
            wrong = np.setdiff1d(rule_list.find_wrong_states(self.problem), self.window_states)
            if len(wrong) <= len(self.window_states) // 8:
                return self._shorten_list(window, rule_list)
            # A dense list needs all states; a sparse one only those that it gets wrong.
            rules_per_state = len(rule_list) / len(self.window_states)
            if rules_per_state > (1 / 8 if self.has_many_thresholds else 1 / 32):
                wrong = np.setdiff1d(np.arange(len(self.problem)), self.window_states)
            else:
                wrong = self.rng.permutation(wrong)[: len(self.window_states)]
            states = len(self.window_states) + len(wrong)
            rules = rules_per_state * states
            is_too_large = rules * states > MAX_PROBLEM_SIZE or (
                self.has_many_thresholds and rules > MAX_CONTINUOUS_RULES
            )
            if (
                is_too_large
                and not self.problem.max_conditions
                and (test := _find_balanced_test(window, rule_list)) is not None
            ):
                return self._factor_list(self._learn_halves(test))
            self._extend_window(wrong)

    def _extend_window(self, states: Array) -> None:
        if len(self.window_states) + len(states) > len(self.problem) // 2:
            states = self.rng.permutation(len(self.problem))
        self.window_states = np.concatenate(
            [self.window_states[~np.isin(self.window_states, states)], states]
        )

    def _create_window(
        self, rule_list: EncodedRuleList, focus_states: Array | None = None
    ) -> Window:
        return create_window(self.problem, self.window_states, rule_list, focus_states)

    def _prepend_rules(self, window: Window) -> EncodedRuleList:
        bitsets_by_word = np.ascontiguousarray(window.bitsets.T)
        builder = GreedyBuilder(window, bitsets_by_word, 2 if self.effort <= 1 else 4, prepend=True)
        while not builder.is_done:
            builder.add_rule_batch()
            progress.set_status(f"Building an initial list: {len(builder):,} rules")
        return builder.get_rule_list()

    def _prepend_corrections(self, rule_list: EncodedRuleList, wrong: Array) -> EncodedRuleList:
        """Add some of the `wrong` states to the window, and prepend rules that correct them."""
        wrong = self.rng.permutation(wrong)[: max(64, len(self.window_states) // 4)]
        self._extend_window(wrong)
        corrected = self._prepend_rules(self._create_window(rule_list, wrong))
        if len(corrected) == len(rule_list):
            return _create_state_rules(self.problem, wrong).append(rule_list)
        return corrected

    def _make_exact(self, rule_list: EncodedRuleList) -> EncodedRuleList:
        """Prepend corrections until no state is wrong."""
        repaired, previous_count, stalls = rule_list, math.inf, 0
        while len(wrong := repaired.find_wrong_states(self.problem)):
            # Corrections that are fitted to a window make states outside it wrong.
            stalls += len(wrong) > MIN_PROGRESS_RATIO * previous_count + PROGRESS_SLACK
            previous_count = len(wrong)
            if (
                stalls < MAX_STALLS
                or self.has_many_thresholds
                or len(self.window_states) == len(self.problem)
            ):
                repaired = self._prepend_corrections(repaired, wrong)
            else:
                self._extend_window(
                    self.rng.permutation(len(self.problem))[: 2 * len(self.window_states)]
                )
                repaired, previous_count, stalls = rule_list, math.inf, 0
        return repaired

    def _factor_list(self, rule_list: EncodedRuleList) -> EncodedRuleList:
        if not self.factor:
            return rule_list
        factoring = Factoring(rule_list, self.problem.terms)
        factoring.inline_conjunctions()
        factoring.extract_conjunctions()
        factoring.inline_conjunctions()
        return factoring.get_rule_list()

    def _measure_list(self, rule_list: EncodedRuleList, wrong: Array) -> tuple[int, float]:
        """Return the number of wrong states that may not be exceptions, and the size."""
        size = Factoring(rule_list, self.problem.terms).count_symbols()
        size += int((self.problem.action_sizes[rule_list.actions] - 1).sum())
        if self.problem.exception_size == math.inf:
            return len(wrong), size
        return 0, size + self.problem.exception_size * len(wrong)

    def _shorten_list(self, window: Window, rule_list: EncodedRuleList) -> EncodedRuleList:
        """Alternate local search on the window with factoring, and with a check of all states."""
        problem = self.problem
        work = int(self.effort * _get_base_work(len(rule_list)) / len(TOLERANCES))
        if problem.max_conditions:
            rule_list = replace(
                rule_list, lengths=np.minimum(rule_list.lengths, problem.max_conditions)
            )
        results, unseen = [], np.zeros(0, np.int64)
        rounds = [(work, tolerance) for tolerance in TOLERANCES]
        rounds += [(int(work * share), TOLERANCES[-1]) for share in EXTRA_ROUND_SHARES]
        for round_index, (round_work, tolerance) in enumerate(rounds):
            if len(unseen):
                unseen = self.rng.permutation(unseen)[: max(64, len(self.window_states) // 4)]
                self._extend_window(unseen)
                window = self._create_window(rule_list, unseen)
            elif round_index < (len(TOLERANCES) if work else 1):
                window = window.replace_list(rule_list)
            else:
                break
            progress.set_status(f"Shortening the list: {len(rule_list):,} rules")
            rule_list = shorten_list(window, round_work, tolerance, self.restarts, self.rng)
            rule_list = self._factor_list(rule_list.make_last_unconditional())
            wrong = rule_list.find_wrong_states(problem)
            unseen = np.setdiff1d(wrong, self.window_states, assume_unique=True)
            results.append((self._measure_list(rule_list, wrong), rule_list))
        (error_count, _), best = min(results, key=lambda result: result[0])
        return self._make_exact(best) if error_count and not problem.max_conditions else best

    def _learn_halves(self, test: Array) -> EncodedRuleList:
        side = unpack_bits(evaluate_tests(self.problem.terms.columns, test)[0], len(self.problem))
        halves = (self.problem.take(np.flatnonzero(states)) for states in (side, ~side))
        effort = self.effort / math.sqrt(2)  # together, as much work as for the whole
        first, second = (
            ListSearch(half, effort, self.restarts, self.rng).find_list() for half in halves
        )
        return first.add_guard(test).append(second)


def _get_base_work(rule_count: int) -> float:
    work = BASE_WORK * math.sqrt(rule_count)
    return max(work, min(work * rule_count / 8, work * MAX_WORK_FACTOR, MAX_RAISED_WORK))


def _find_balanced_test(window: Window, rule_list: EncodedRuleList) -> Array | None:
    """Of the tests that roughly halve the states, return the simplest that the list uses most."""
    fractions = count_set_bits(window.bitsets) / len(window.problem)
    is_used = np.arange(rule_list.literals.shape[1]) < rule_list.lengths[:, None]
    counts = np.bincount(rule_list.literals[is_used] >> 1, minlength=len(rule_list.tests))
    uses = dict(zip(rule_list.tests.tolist(), counts.tolist(), strict=True))
    scores = [
        (min(fraction, 1 - fraction, 0.35), test[1] == 0, uses.get(test, 0))
        for fraction, test in zip(fractions.tolist(), window.tests.tolist(), strict=True)
    ]
    return window.tests[[scores.index(max(scores))]] if max(scores)[0] >= 0.1 else None


def _create_state_rules(problem: ListProblem, states: Array) -> EncodedRuleList:
    """Return one rule for each state that tests every term. This fallback always succeeds."""
    terms = problem.terms
    # A term that allows no equality needs two tests: `<= value`, and not `<=` the float below it.
    bounded = np.flatnonzero(~terms.allows_equality)
    indices = np.concatenate([np.arange(len(terms)), bounded])
    tests = np.zeros((len(states), len(indices)), TEST)
    tests["left"] = indices + 1
    tests["kind"] = np.where(terms.allows_equality[indices], EQUAL, LESS_EQUAL)
    tests["offset"] = terms.columns[np.ix_(indices + 1, states)].T
    lower_bounds = tests["offset"][:, len(terms) :]
    lower_bounds[:] = np.nextafter(lower_bounds, -np.inf)
    literals = 2 * np.arange(tests.size, dtype=np.int32).reshape(tests.shape)
    literals[:, len(terms) :] += 1
    actions = problem.accepts[:, problem.groups[states]].argmax(axis=0).astype(np.int32)
    return EncodedRuleList(
        tests.ravel(), literals, np.full(len(states), len(indices), np.int32), actions
    )
