"""Search for a list that keeps the return, from small to large.

A policy's loss of return is the sum of its regrets, weighted by its own visits. So the regret
learner runs on the reference policy's visits, mixed with those of the recent candidates, and its
penalty falls while the candidate misses the target and rises when it meets it.
"""

from dataclasses import replace
from math import ceil

import numpy as np

from rulepress._utils import progress
from rulepress._utils.types import Array
from rulepress.distillation.return_search.fitter import ListFitter
from rulepress.distillation.return_search.objective import Candidate, get_rank
from rulepress.expressions.nodes import Expression
from rulepress.induction.definitions import define_repeated_terms
from rulepress.induction.features.construction import ConstructionOptions
from rulepress.induction.regret_list.decoding import decode_rules
from rulepress.induction.regret_list.model import get_used_terms
from rulepress.induction.regret_list.sample import Sample
from rulepress.induction.regret_list.search import ListSearch
from rulepress.induction.regret_list.space import SearchSpace
from rulepress.induction.validated_list import MAX_SAMPLE_STATES, find_language

FIRST_PENALTY = 1 / 8  # of the best constant action's regret
PENALTY_RATIO = 0.7
MAX_GROWTH_ROUNDS = 48
MAX_SYMBOLS = 400  # beyond it, exact lists are the better start
EXACT_SHRINKING_ROUNDS, SAMPLED_SHRINKING_ROUNDS = 40, 12  # at effort 1
VISIT_STEP_SIZE = 0.3  # of the moving average of the candidates' visits
UNIFORM_WEIGHT, UNIFORM_DECAY = 0.2, 0.8  # the share of all states, and its factor in each round
WORK_PER_ROUND = 2e7


class ListGrowth:
    def __init__(self, fitter: ListFitter) -> None:
        self.fitter, self.objective, learner = fitter, fitter.objective, fitter.learner
        objective, estimate = self.objective, self.objective.regret_estimates[-1]
        table = replace(
            objective.table,
            q=np.where(objective.available_actions, -estimate.regret, np.nan),
            allowed=None,
            learned=np.ones(len(objective.table), np.bool_),
            weights=_normalize(estimate.visits) + UNIFORM_WEIGHT / len(objective.table),
            visits=None,
            variance=None,
        )
        self.table = Sample(fitter.create_problem(table))
        # Random order, in which the visited rows come first.
        order = np.random.default_rng(learner.seed).permutation(len(table))
        order = order[np.argsort(estimate.visits[order] == 0, kind="stable")]
        self.rows = order[:MAX_SAMPLE_STATES]
        sample = self.table.take(self.rows)
        options = ConstructionOptions(
            construct=learner.constructed_features,
            comparisons=learner.comparisons,
            limits=fitter.limits,
            effort=learner.effort,
            seed=learner.seed,
        )
        self.language = find_language(sample, options)
        self.space = SearchSpace(
            sample, self.language.terms, self.language.consequents, fitter.limits
        )
        self.reference_visits = _normalize(estimate.visits[self.rows])
        self._candidates: dict[object, Candidate] = {}

    @property
    def constructed_terms(self) -> tuple[Expression, ...]:
        terms = get_used_terms(self.language.rules)
        return tuple(t.expression for t in terms if t.symbol_count > 1 and not t.is_difference)

    def search_list(self) -> Candidate:
        """Return the smallest list found that meets the target, or else the one of best return.

        Its repeated terms are not yet definitions.
        """
        objective, learner = self.objective, self.fitter.learner
        visits, uniform_weight = self.reference_visits, UNIFORM_WEIGHT
        search = ListSearch(self.space, visits + uniform_weight / len(visits), learner.seed)
        best, best_size = self._evaluate(search), search.symbol_count
        penalty, work = FIRST_PENALTY * search.regret, WORK_PER_ROUND * max(learner.effort, 0.1)
        shrinking_rounds = ceil(
            (EXACT_SHRINKING_ROUNDS if objective.is_exact else SAMPLED_SHRINKING_ROUNDS)
            * max(learner.effort, 0.25) ** 0.5
        )
        limits, limited_rounds, max_limited_rounds = self.fitter.limits, 0, shrinking_rounds // 2
        if best.meets_target or not penalty:
            return best
        for index in range(MAX_GROWTH_ROUNDS + shrinking_rounds):
            progress.set_status(f"Keeping the return: trying {search.symbol_count:,} symbols")
            weights = (self.reference_visits + visits) / 2 + uniform_weight / len(visits)
            search = ListSearch(self.space, weights, learner.seed + index, search.rules)
            search.penalty = penalty
            search.adopt_if_better(self.language.rules)
            search.optimize(penalty, work)
            search.perturb(work)
            uniform_weight *= UNIFORM_DECAY
            if best.meets_target and search.symbol_count > best_size:
                penalty /= PENALTY_RATIO
            else:
                candidate = self._evaluate(search)
                visits = visits + VISIT_STEP_SIZE * (
                    _normalize(candidate.visits[self.rows]) - visits
                )
                penalty *= 1 / PENALTY_RATIO if candidate.meets_target else PENALTY_RATIO
                if self.fitter.is_within_limits(define_repeated_terms(candidate.rules)) and (
                    get_rank(candidate) > get_rank(best)
                ):
                    best, best_size = candidate, search.symbol_count
            shrinking_rounds -= best.meets_target
            has_failed = index >= MAX_GROWTH_ROUNDS or search.symbol_count > MAX_SYMBOLS
            is_at_limit = (
                len(search.rules) >= limits.max_rules
                or search.symbol_count + 3 > limits.max_symbols
            )
            limited_rounds += is_at_limit
            has_failed |= limited_rounds > max_limited_rounds
            if not shrinking_rounds or (has_failed and not best.meets_target):
                break
            if objective.has_exhausted_steps(learner.effort / 2):
                break
        return best

    def _evaluate(self, search: ListSearch) -> Candidate:
        key = search.symbol_count, self.space.sample.select_actions(search.rules).tobytes()
        if key not in self._candidates:
            decoded = tuple(decode_rules(self.table, search.rules))
            rules = self.fitter.convert_bins(self.table.problem.create_rule_set(decoded, "first"))
            self._candidates[key] = self.objective.evaluate_rules(rules, may_stop_early=True)
        return self._candidates[key]


def _normalize(visits: Array) -> Array:
    return visits / (visits.sum() or 1)
