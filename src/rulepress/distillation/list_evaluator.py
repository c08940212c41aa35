"""Sample the returns of linear lists within a budget, on seeds that reported returns never use."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulepress._utils.exceptions import InputError
from rulepress._utils.types import Array
from rulepress.distillation.feature_encoder import FeatureEncoder
from rulepress.distillation.population import ListPopulation
from rulepress.envs.compiled_dynamics import CompiledVectorEnvironment
from rulepress.envs.environment import Environment
from rulepress.envs.policy import ObservationBatch, Policy
from rulepress.envs.rollouts import EpisodeResults
from rulepress.evaluation.policies import ObservationSampler
from rulepress.evaluation.returns import ReturnEvaluator
from rulepress.induction.linear.basis import Basis
from rulepress.induction.linear.model import LinearList

MIN_SEARCH_SEED = 1 << 40  # reported returns use the seeds below
TRAINING_SEED_COUNT = 8192
RESET_COST = 20  # in steps


class ListEvaluator:
    """Training and validation seeds are disjoint. Costs and budgets are in environment steps."""

    encoder: FeatureEncoder  # these two are set once the teacher's observations are known
    basis: Basis

    def __init__(self, env: Environment, rng: np.random.Generator) -> None:
        self.env, self.rng, self.cost = env, rng, 0
        self.first_seed = MIN_SEARCH_SEED + int(rng.integers(MIN_SEARCH_SEED))
        self.validation = self.training = ReturnEvaluator(env, 1, use_compiled_dynamics=True)
        self.symbol_cost = 0.0  # in return; it breaks near ties in races
        self.episode_cost = float(env.step_limit)  # a moving average over training episodes

    def shorten_training(self, max_steps: int) -> None:
        self.training = ReturnEvaluator(replace(self.env, max_steps=max_steps), 1)
        self.episode_cost = max_steps + RESET_COST

    def draw_training_seeds(self, count: int) -> Array:
        count = min(count, TRAINING_SEED_COUNT)
        return self.first_seed + self.rng.choice(TRAINING_SEED_COUNT, count, replace=False)

    def get_validation_seeds(self, count: int) -> Array:
        return self.first_seed + TRAINING_SEED_COUNT + np.arange(count)

    def count_episodes(self, budget: float) -> int:
        return int(budget / self.episode_cost)

    def create_population(self, rule_lists: Sequence[LinearList]) -> ListPopulation:
        return ListPopulation(rule_lists, self.basis, self.encoder)

    def compute_training_returns(self, rule_lists: Sequence[LinearList], seed_count: int) -> Array:
        """Return each list's mean return on the same newly drawn seeds."""
        return self._run_training_episodes(rule_lists, self.draw_training_seeds(seed_count))

    def compute_group_advantages(
        self, rule_lists: Sequence[LinearList], groups: Array, seed_count: int
    ) -> Array:
        """Return each list's mean return less its group's. Only a group's lists share their seeds."""
        seeds = self.draw_training_seeds((groups.max() + 1) * seed_count).reshape(-1, seed_count)
        returns = self._run_training_episodes(rule_lists, seeds[groups])
        return returns - (np.bincount(groups, returns) / np.bincount(groups))[groups]

    def _run_training_episodes(self, rule_lists: Sequence[LinearList], seeds: Array) -> Array:
        previous_cost = self.cost
        returns = self._run_lists(self.training, rule_lists, seeds)
        self.episode_cost += 0.5 * ((self.cost - previous_cost) / returns.size - self.episode_cost)
        return returns.mean(axis=1)

    def compute_validation_returns(self, rule_lists: Sequence[LinearList], seeds: Array) -> Array:
        """Return an array of shape [list, seed]."""
        return self._run_lists(self.validation, rule_lists, seeds)

    def _run_lists(
        self, evaluator: ReturnEvaluator, rule_lists: Sequence[LinearList], seeds: Array
    ) -> Array:
        population, dynamics = self.create_population(rule_lists), evaluator.vector_env
        if isinstance(dynamics, CompiledVectorEnvironment) and self.env.decoder is None:
            returns, step_count = population.lists.run_compiled_episodes(self.env, dynamics, seeds)
        else:
            previous_count = evaluator.step_count
            returns = evaluator.evaluate_population(population, seeds)
            step_count = evaluator.step_count - previous_count
        self.cost += step_count + RESET_COST * returns.size
        return returns

    def sample_observations(
        self, policy: Policy, seeds: Array, max_count: int
    ) -> tuple[ObservationBatch, EpisodeResults]:
        """Run `policy`, and return up to `max_count` of its observations with the results."""
        sampler = ObservationSampler(policy, max_count, self.rng)
        results = self.validation.run_episodes(sampler, seeds)
        self.cost += int(results.lengths.sum()) + RESET_COST * len(seeds)
        return sampler.draw_batch(), results

    def encode_observations(self, batch: ObservationBatch) -> Array:
        x = self.encoder(batch.observations)
        if not np.isfinite(x).all():
            raise InputError(f"{self.env.name} gave an observation that is not finite")
        return x
