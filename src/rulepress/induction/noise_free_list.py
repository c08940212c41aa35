"""The smallest list for a table without noise: the regret list completed, or the exact search's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple

import numpy as np

from rulepress._utils.types import Array
from rulepress.induction.definitions import define_repeated_terms
from rulepress.induction.features.construction import ConstructionOptions, Language
from rulepress.induction.list_errors import find_errors, select_actions
from rulepress.induction.problem import InductionProblem
from rulepress.induction.regret_list.decoding import create_rule_set
from rulepress.induction.regret_list.model import ListRule, count_list_symbols, get_used_terms
from rulepress.induction.regret_list.path import compute_path
from rulepress.induction.regret_list.sample import Sample
from rulepress.induction.regret_list.search import ListSearch
from rulepress.induction.regret_list.space import SearchSpace
from rulepress.induction.validated_list import (
    MAX_CONSTRUCTION_STATES,
    PERTURBATION_WORK,
    WORK_PER_STEP,
)
from rulepress.rules.ruleset import RuleSet

MAX_COMPLETED_ERROR_SHARE = 0.03  # a short list with more errors is not extended to an exact one
MAX_TRUSTED_SYMBOLS = 30  # an exact list this short needs no second search
NEGLIGIBLE_PENALTY = 1e-3  # with 0/1 costs: any rule is worth one state
MAX_WINDOW_ROUNDS = 4
MAX_ADDED_STATES = 256  # in one round
BOUNDED_EFFORT = 0.5  # within a size limit, the regret list does the other half
TRIAL_EFFORT = 0.1  # of the two searches that decide whether to use the constructed terms
MAX_TRIAL_RATIO = 0.9  # of their sizes; more terms dilute the full search

# Takes the size of an exception, and the share of the search budget.
type ExactLearner = Callable[[InductionProblem, float, float], RuleSet]


class _Candidate(NamedTuple):
    rules: RuleSet
    errors: Array
    rank: tuple[float, float]


@dataclass(frozen=True)
class NoiseFreeFitter:
    table: Sample
    sample: Sample  # of `table`, in random order
    options: ConstructionOptions
    fit_exact: ExactLearner
    exception_size: float  # in symbols; infinite if there are no exceptions

    def fit(self, language: Language) -> RuleSet:
        limits, candidates = self.options.limits, []
        if limits.bounds_list:
            candidates = [self._fit_within_limits(language)]
        elif self.sample.get_error_share(language.rules) <= MAX_COMPLETED_ERROR_SHARE:
            candidates = self._complete_list(language)
        best = min(candidates, key=lambda candidate: candidate.rank, default=None)
        if best and best.rules.symbols <= MAX_TRUSTED_SYMBOLS and not len(best.errors):
            return best.rules
        searched = self._search_exact_list(language)
        if best is None:
            return searched
        is_better = (
            searched.symbols <= limits.max_symbols and self._judge(searched).rank < best.rank
        )
        return searched if is_better else best.rules

    def _judge(self, rules: RuleSet) -> _Candidate:
        errors = find_errors(rules, self.table.problem)
        if self.exception_size < inf:
            return _Candidate(rules, errors, (0, rules.symbols + self.exception_size * len(errors)))
        wrong = self.table.problem.take(errors)
        costs = wrong.costs[np.arange(len(errors)), select_actions(rules, wrong)]
        regret = float(self.table.weights[errors] @ costs) if len(errors) else 0
        return _Candidate(rules, errors, (regret, rules.symbols))

    def _fit_within_limits(self, language: Language) -> _Candidate:
        sample, options = self.sample, self.options
        space = SearchSpace(sample, language.terms, language.consequents, options.limits)
        penalty = NEGLIGIBLE_PENALTY * sample.problem.costs.max(axis=1).mean()
        path = compute_path(
            space,
            [np.ones(len(sample), np.bool_)],
            options.seed,
            work_per_step=WORK_PER_STEP * options.effort,
            min_penalty=penalty,
            start=language.rules,
        )
        search = ListSearch(space, sample.weights, options.seed, path.last.lists[0])
        search.optimize(penalty, WORK_PER_STEP * options.effort)
        search.perturb(PERTURBATION_WORK * options.effort)
        return self._judge(create_rule_set(self.table, search.rules))

    def _complete_list(self, language: Language) -> list[_Candidate]:
        """Extend the list until its errors are cheaper as exceptions.

        A large table is fitted on a window, and the states that a short list gets wrong join it.
        """
        table, options, rules = self.table, self.options, language.rules
        random = np.random.default_rng(options.seed)
        rows = random.permutation(len(table))[: 2 * MAX_CONSTRUCTION_STATES]
        candidates: list[_Candidate] = []
        penalty = max(NEGLIGIBLE_PENALTY, len(rows) / len(table) / self.exception_size)
        for _ in range(MAX_WINDOW_ROUNDS):
            if self._is_left_to_exact_search(rules):
                return candidates or [self._judge(create_rule_set(table, rules))]
            window = table.take(rows)
            window = Sample(window.problem.to_labels(), window.context)
            space = SearchSpace(window, language.terms, language.consequents, options.limits)
            search = ListSearch(space, window.weights, options.seed, rules)
            search.optimize(penalty, WORK_PER_STEP * options.effort)
            if self._is_left_to_exact_search(search.rules):
                break
            search.perturb(PERTURBATION_WORK * options.effort)
            rules = search.rules
            candidates.append(self._judge(create_rule_set(table, rules)))
            unseen = np.setdiff1d(candidates[-1].errors, rows)
            if not len(unseen):
                break
            rows = np.concatenate([rows, random.permutation(unseen)[:MAX_ADDED_STATES]])
        return candidates

    def _is_left_to_exact_search(self, rules: list[ListRule]) -> bool:
        """With constant actions, the exact search extends a long list better and faster."""
        has_constant_actions = all(isinstance(rule.consequent, int) for rule in rules)
        return has_constant_actions and count_list_symbols(rules) > MAX_TRUSTED_SYMBOLS

    def _search_exact_list(self, language: Language) -> RuleSet:
        problem, terms = self.table.problem, get_used_terms(language.rules)
        constructed = [t.expression for t in terms if t.symbol_count > 1 and not t.is_difference]
        extended = replace(problem, extra_terms=(*problem.extra_terms, *constructed))
        if constructed and not self.options.limits.bounds_list:
            subset = self.sample.problem.take(
                np.arange(min(len(self.sample), MAX_CONSTRUCTION_STATES // 2))
            )
            with_terms, without_terms = (
                self._fit_and_define(replace(subset, extra_terms=p.extra_terms), inf, TRIAL_EFFORT)
                for p in (extended, problem)
            )
            if with_terms.symbols > MAX_TRIAL_RATIO * without_terms.symbols:
                extended = problem
        effort_share = BOUNDED_EFFORT if self.options.limits.bounds_list else 1
        return self._fit_and_define(extended, self.exception_size, effort_share)

    def _fit_and_define(
        self, problem: InductionProblem, exception_size: float, effort_share: float
    ) -> RuleSet:
        rules = self.fit_exact(problem, exception_size, effort_share)
        generated = [n for n in rules.definitions if n not in problem.symbol_table.definitions]
        return define_repeated_terms(rules, generated)
