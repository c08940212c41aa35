"""The return of a policy: exact where the environment has a model, and otherwise sampled."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from rulepress._utils import limits, progress
from rulepress._utils.exceptions import format_count
from rulepress._utils.jobs import count_cluster_threads, distribute_tasks
from rulepress._utils.parallel import requested_core_count
from rulepress._utils.parameters import validate_integer
from rulepress._utils.types import Array
from rulepress.envs.environment import Environment
from rulepress.envs.model import MDPModel
from rulepress.envs.policy import ObservationBatch, Policy
from rulepress.envs.rollouts import (
    EpisodeResults,
    GymVectorEnvironment,
    VectorEnvironment,
    run_episodes,
)
lazy from rulepress.envs.compiled_dynamics import create_vector_environment

type Seeds = Sequence[int] | Array

DEFAULT_EPISODES = 1000
RANDOM_POLICY_STEPS = 20_000
RANDOM_POLICY_EPISODES = 10, 200  # minimum and maximum


@dataclass(frozen=True)
class Evaluation:
    """The return of a policy in an environment.

    Attributes
    ----------
    value : float
        The expected return, or the mean over the episodes.
    standard_error : float or None
        None if the value is exact, or from one episode.
    episodes : int or None
        None if the value is exact.
    env, discount, max_steps
        The environment's name, and the settings of the measurement.
    unfinished : float
        The fraction of episodes that the step limit or the environment truncates.
    undecided : float
        The fraction of steps with no action or an illegal one, which take the first legal action.
    """

    value: float
    standard_error: float | None
    episodes: int | None
    env: str
    discount: float
    max_steps: int
    unfinished: float
    undecided: float

    def __float__(self) -> float:
        return self.value

    @property
    def exact(self) -> bool:
        return self.episodes is None

    def exceeds(self, other: Evaluation) -> bool:
        """Return whether the value is above `other`'s by more than two standard errors."""
        error = math.hypot(self.standard_error or 0, other.standard_error or 0)
        return self.value - other.value > 2 * error + 1e-9 * abs(self.value)

    def to_dict(self) -> dict[str, Any]:
        fields = {name: value for name, value in asdict(self).items() if name != "value"}
        return {"return": self.value, "exact": self.exact, **fields}

    def format_value(self) -> str:
        if not self.standard_error or self.standard_error < 1e-9 * abs(self.value):
            return f"{self.value:.6g}"
        digits = max(0, 1 - math.floor(math.log10(self.standard_error)))
        return f"{self.value:.{digits}f} ± {self.standard_error:.{digits}f}"

    def format_method(self) -> str:
        method = "exact" if self.episodes is None else format_count(self.episodes, "episode")
        return f"{self.env}; {method}; discount {self.discount:g}; at most {self.max_steps:,} steps"

    def __str__(self) -> str:
        lines = [f"Return {self.format_value()} ({self.format_method()})."]
        if self.unfinished >= 0.0005:
            lines.append(
                f"{self.unfinished:.1%} of episodes reach the step limit or are truncated."
            )
        if self.undecided:
            lines.append(
                f"In {100 * self.undecided:.3g}% of steps no legal action is selected, "
                "so the first legal one is taken."
            )
        return "\n".join(lines)


class PolicyPopulation(Protocol):
    """Several policies that select their actions in one call."""

    def __len__(self) -> int: ...

    def select_actions(self, members: Array, batch: ObservationBatch) -> Array:
        """Return the action of policy `members[i]` for each observation `i`."""


class ReturnEvaluator:
    """Measures returns in `env`: exactly if it has a model and `episodes` is None.

    Otherwise episode `i` starts from `reset(seed=seed + i)`. `use_compiled_dynamics` is for searches;
    reported returns come from Gymnasium.
    """

    def __init__(
        self,
        env: Environment,
        episodes: int | None = None,
        seed: int = 0,
        *,
        use_compiled_dynamics: bool = False,
    ) -> None:
        count = DEFAULT_EPISODES if episodes is None else episodes
        count = validate_integer("episodes", count, 1, limits.MAX_EPISODES)
        self.seeds = range(validate_integer("seed", seed), seed + count)
        self.env, self.model = env, env.model if episodes is None else None
        self.use_compiled_dynamics = use_compiled_dynamics
        self.step_count = 0  # in all sampled episodes so far

    @cached_property
    def vector_env(self) -> VectorEnvironment:
        if self.use_compiled_dynamics:
            return create_vector_environment(self.env)
        self.env.warn_if_unseeded()
        return GymVectorEnvironment(self.env)

    @property
    def is_compiled(self) -> bool:
        return not isinstance(self.vector_env, GymVectorEnvironment)

    def evaluate(
        self, policy: Policy, max_episodes: int | None = None, *, parallel: bool = False
    ) -> Evaluation:
        """Return the evaluation of `policy`, which must be deterministic if there is a model.

        With `parallel`, workers may run copies of `policy`, so it must have no mutable state.
        """
        if self.model is not None:
            return self.evaluate_actions(policy(ObservationBatch(range(len(self.model)))))
        seeds = self.seeds[:max_episodes]
        if not parallel:
            return self.summarize_episodes(self.run_episodes(policy, seeds))
        progress.set_status(f"Running {len(seeds):,} episodes")
        task = partial(run_episodes, self.env, self.vector_env, policy)
        return self.summarize_episodes(self._run_batches(task, np.asarray(seeds)))

    def evaluate_actions(self, actions: Array) -> Evaluation:
        """Return the exact evaluation of the policy that takes `actions[state]`."""
        assert self.model is not None
        resolved, undecided_count = self.env.action_space.resolve_actions(actions, None)
        chain, undecided = self.model.apply_policy(resolved), 0.0
        if undecided_count:
            visits = chain.compute_occupancy(1, self.env.step_limit)
            undecided = float(visits[resolved != actions].sum() / visits.sum())
        return self._summarize_chain(chain, undecided)

    def compute_chain_return(self, chain: MDPModel) -> float:
        values = chain.compute_optimal_values(self.env.discount, self.env.step_limit)
        return float(chain.start_probabilities @ values)

    def evaluate_random_policy(self) -> Evaluation:
        """Return the evaluation of uniformly random legal actions, from a limited step budget."""
        if (model := self.model) is not None:
            count = model.action_count
            pair, probability = model.pair // count, model.probability / count
            chain = replace(model, action_count=1, pair=pair, probability=probability)
            return self._summarize_chain(chain, 0.0)
        policy = partial(self.env.action_space.sample_actions, np.random.default_rng(self.seeds[0]))
        minimum, maximum = RANDOM_POLICY_EPISODES
        seeds = range(self.seeds.start, self.seeds.start + maximum)
        return self.evaluate_within_budget(policy, seeds, minimum, RANDOM_POLICY_STEPS)

    def evaluate_within_budget(
        self, policy: Policy, seeds: range, min_episodes: int, step_budget: int
    ) -> Evaluation:
        """Sample the first `min_episodes` seeds, and as many more as fit in about `step_budget`."""
        first = self.run_episodes(policy, seeds[:min_episodes])
        rest = self.run_episodes(
            policy, seeds[min_episodes : int(step_budget / first.lengths.mean())]
        )
        return self.summarize_episodes(EpisodeResults.concatenate([first, rest]))

    def evaluate_population(self, population: PolicyPopulation, seeds: Seeds) -> Array:
        """Return sampled returns of shape [policy, seed]. `seeds` are shared, or have that shape."""
        grid = np.broadcast_arrays(np.arange(len(population))[:, None], np.asarray(seeds))
        task = partial(_run_population, self.env, self.vector_env, population)
        results = self._run_batches(task, np.stack(grid, axis=-1).reshape(-1, 2))
        return results.returns.reshape(len(population), -1)

    def run_episodes(self, policy: Policy, seeds: Seeds | None = None) -> EpisodeResults:
        """Run one episode for each seed, in this process."""
        seeds = self.seeds if seeds is None else seeds
        results = run_episodes(self.env, self.vector_env, policy, seeds)
        self.step_count += int(results.lengths.sum())
        return results

    def summarize_episodes(self, results: EpisodeResults) -> Evaluation:
        env, count = self.env, len(results.returns)
        offsets = results.returns - results.returns[0]  # exactly 0 if all returns are equal
        error = float(offsets.std(ddof=1) / math.sqrt(count)) if count > 1 else None
        return Evaluation(
            float(results.returns.mean()), error, count, env.name, env.discount, env.step_limit,
            float(results.truncated.mean()), results.undecided_steps / int(results.lengths.sum()),
        )  # fmt: skip

    def _summarize_chain(self, chain: MDPModel, undecided: float) -> Evaluation:
        env = self.env
        terminated = chain.start_probabilities @ chain.compute_termination_probabilities(
            env.step_limit
        )
        return Evaluation(
            self.compute_chain_return(chain), None, None, env.name, env.discount, env.step_limit,
            max(0.0, round(1 - float(terminated), 12)), undecided,
        )  # fmt: skip

    def _run_batches(self, task: partial[EpisodeResults], episodes: Array) -> EpisodeResults:
        size = self.vector_env.capacity
        if not self.is_compiled:
            worker_count = count_cluster_threads() or requested_core_count.get() or 1
            size = min(size, math.ceil(len(episodes) / worker_count))
        batches = np.split(episodes, range(size, len(episodes), size))
        parts = list(map(task, batches)) if self.is_compiled else distribute_tasks(task, batches)
        results = EpisodeResults.concatenate(parts)
        self.step_count += int(results.lengths.sum())
        return results


def _run_population(
    env: Environment, vector_env: VectorEnvironment, population: PolicyPopulation, episodes: Array
) -> EpisodeResults:
    members, seeds = episodes.T.copy()
    return run_episodes(
        env,
        vector_env,
        lambda batch: population.select_actions(members[batch.episodes], batch),
        seeds,
    )


def is_better_than_random(env: Environment, evaluation: Evaluation, random: Evaluation) -> bool:
    """With a single discrete action there is only one policy, which passes."""
    return evaluation.exceeds(random) or int(getattr(env.prototype.action_space, "n", 0)) == 1
