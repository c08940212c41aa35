"""Optimise linear lists on return: successive halving, and an evolution strategy."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.outputs import Output, get_bounds
from rulepress.distillation.list_evaluator import ListEvaluator
from rulepress.induction.linear.model import LinearList

GENERATIONS = 24  # that a budget should last for
MIN_POPULATION, MAX_POPULATION = 12, 32
MIN_SHARED_SEEDS, MIN_GROUPED_POPULATION = 4, 16  # a group is two mirrored pairs
MIN_RACED_EPISODES = 1000
INACTIVE_WEIGHT = 0.1  # of a state in which a small change to a form has no effect
MAX_STEP_SIZE = 2.0


class FormMetric(NamedTuple):
    """`change @ gram @ change` is the mean squared effect of a change to a form's weights."""

    terms: Array  # that the form uses
    gram: Array  # [term, term], relative to the form's own scale


def compute_metrics(rule_list: LinearList, z: Array, outputs: Sequence[Output]) -> list[FormMetric]:
    """Measure each form on the states in which it matters: near a boundary, or not clipped."""
    metrics, output_index = [], 0
    low, high = get_bounds(outputs) if outputs else (np.zeros(0), np.zeros(0))
    forms = zip(
        rule_list.weights, rule_list.is_condition, rule_list.iter_form_states(z), strict=True
    )
    for form, is_condition, states in forms:
        terms = np.flatnonzero(form)
        used = (z[states] if states.sum() >= 20 else z)[:, terms]
        values = used @ form[terms]
        if is_condition:
            scale = values.std() or np.abs(values).max()
            is_active = np.abs(values) <= np.quantile(np.abs(values), 0.3)
        else:
            bounds = low[output_index], high[output_index]
            output_index = (output_index + 1) % len(low)
            width = bounds[1] - bounds[0]
            scale = max(math.sqrt((values**2).mean()) / 2, width / 4 if width < np.inf else 0)
            is_active = (values > bounds[0]) & (values < bounds[1])
        state_weights = np.where(is_active, 1, INACTIVE_WEIGHT)
        gram = (used.T * state_weights) @ used / state_weights.sum()
        ridge = 1e-3 * z[:, terms].var(axis=0) + 1e-9 * gram.diagonal() + 1e-30
        metrics.append(FormMetric(terms, (gram + np.diag(ridge)) / (scale or 1) ** 2))
    return metrics


def run_successive_halving(
    evaluator: ListEvaluator, rule_lists: Sequence[LinearList], budget: float, winner_count: int
) -> list[LinearList]:
    """Return the best `winner_count` lists by return, less the cost of their symbols."""
    candidates, totals = np.arange(len(rule_lists)), np.zeros(len(rule_lists))
    costs = evaluator.symbol_cost * np.array(
        [rule_list.count_symbols(evaluator.basis) for rule_list in rule_lists]
    )
    rounds = max(1, math.ceil(math.log2(len(candidates) / winner_count)))
    for _ in range(rounds if len(candidates) > 1 else 0):
        seed_count = max(1, evaluator.count_episodes(budget / rounds / len(candidates)))
        lists = [rule_lists[index] for index in candidates.tolist()]
        returns = evaluator.compute_training_returns(lists, seed_count)
        totals[candidates] += seed_count * (returns - costs[candidates])
        order = np.lexsort((candidates, -totals[candidates]))
        candidates = candidates[order[: max(winner_count, math.ceil(len(candidates) / 2))]]
    return [rule_lists[index] for index in candidates[:winner_count].tolist()]


def tune_gain(
    evaluator: ListEvaluator, rule_list: LinearList, factors: Sequence[float], budget: float
) -> LinearList:
    """Race multiples of the outputs. A local search would miss the return's other maxima."""
    if not evaluator.env.outputs:
        return rule_list
    scaled = [rule_list.scale_outputs(factor) for factor in factors]
    return run_successive_halving(evaluator, scaled, budget, 1)[0]


class EvolutionStrategy:
    """CMA-ES with mirrored samples and the rank-mu update, over a list's nonzero weights.

    The first covariance is the inverse of `metrics`, so a step changes each form by a similar amount.
    """

    def __init__(
        self, rule_list: LinearList, metrics: Sequence[FormMetric], step_size: float
    ) -> None:
        self.template, self.support = rule_list, rule_list.weights != 0
        self.mean, self.step_size = rule_list.weights[self.support], step_size
        self.factor, self.path = np.zeros((len(self.mean),) * 2), np.zeros(len(self.mean))
        start = 0
        for terms, gram in metrics:
            block = slice(start, start := start + len(terms))
            self.factor[block, block] = np.linalg.inv(np.linalg.cholesky(len(terms) * gram)).T

    def build_list(self, parameters: Array | None = None) -> LinearList:
        weights = np.zeros(self.support.shape)
        weights[self.support] = self.mean if parameters is None else parameters
        return self.template.replace_weights(weights)

    def optimize(self, evaluator: ListEvaluator, budget: float) -> LinearList:
        """Spend about `budget` steps, and return the best mean. It can be called again."""
        # Ranks on a few seeds overlook rare failures, so a large budget also races earlier means.
        racing_budget = 0.25 * budget * (evaluator.count_episodes(budget) >= MIN_RACED_EPISODES)
        budget, means = budget - racing_budget, [self.mean]
        max_cost = evaluator.cost + budget
        max_population = min(MAX_POPULATION, 4 + 4 * len(self.mean))
        for _ in range(2 * GENERATIONS if len(self.mean) else 0):
            episodes = evaluator.count_episodes(budget / GENERATIONS)
            # With few episodes, a larger population averages out more noise than more seeds do.
            size = episodes // 4 if episodes >= 2 * MAX_POPULATION else 2 * episodes
            pair_count = min(max(size, MIN_POPULATION), max_population) // 2
            samples = evaluator.rng.standard_normal((pair_count, len(self.mean)))
            samples = np.vstack([samples, -samples])
            lists = list(map(self.build_list, self.mean + self.step_size * samples @ self.factor.T))
            seed_count = max(1, episodes // len(lists))
            if seed_count < MIN_SHARED_SEEDS and len(lists) >= MIN_GROUPED_POPULATION:
                # One seed for all would move the mean to that seed's optimum.
                groups = np.tile(np.arange(pair_count) // 2, 2)
                self._update(samples, evaluator.compute_group_advantages(lists, groups, seed_count))
            else:
                self._update(samples, evaluator.compute_training_returns(lists, seed_count))
            means.append(self.mean)
            if evaluator.cost >= max_cost:
                break
        if not racing_budget:
            return self.build_list()
        checkpoints = [self.build_list(means[int(i)]) for i in np.linspace(len(means) - 1, 0, 5)]
        returns = evaluator.compute_training_returns(
            checkpoints, evaluator.count_episodes(racing_budget / 5) + 1
        )
        return checkpoints[int(returns.argmax())]

    def _update(self, samples: Array, returns: Array) -> None:
        count, size = samples.shape
        if returns.min() == returns.max():  # a plateau
            self.step_size = min(1.5 * self.step_size, MAX_STEP_SIZE)
            return
        by_rank = np.maximum(0, math.log((count + 1) / 2) - np.log(np.arange(1, count + 1)))
        weights, is_tied = np.zeros(count), returns[:, None] == returns
        weights[np.argsort(-returns)] = by_rank / by_rank.sum()
        weights = is_tied @ weights / is_tied.sum(axis=1)
        step, parent_count = weights @ samples, 1 / (weights**2).sum()
        self.mean = self.mean + self.step_size * self.factor @ step
        # Mirrored samples cancel, which shortens the step that random selection would give.
        variance = (np.subtract(*np.split(weights, 2)) ** 2).sum()
        rate = (parent_count + 2) / (size + parent_count + 5)
        self.path = (1 - rate) * self.path + math.sqrt(
            rate * (2 - rate) / (variance + 1e-12)
        ) * step
        change = rate / (1 + rate) * (self.path @ self.path / size - 1) / 2
        self.step_size = min(self.step_size * math.exp(min(change, 0.5)), MAX_STEP_SIZE)
        rate = min(0.3, 3 * parent_count / ((size + 2) ** 2 + parent_count))
        covariance = (1 - rate) * np.eye(size) + rate * (samples.T * weights) @ samples
        self.factor = self.factor @ np.linalg.cholesky(covariance)
