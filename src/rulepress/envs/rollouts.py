"""Run many seeded episodes in lockstep, so that a policy receives batches of observations."""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol
from uuid import UUID, uuid4

import numpy as np

from rulepress._utils.exceptions import InputError
from rulepress._utils.importing import guard_user_code
from rulepress._utils.types import Array
from rulepress.envs.environment import Environment
from rulepress.envs.policy import ObservationBatch, Policy
from rulepress.envs.spaces import Observations

_worker_state = threading.local()


class StepResults(NamedTuple):
    observations: Observations  # of the episodes that continue
    action_masks: Array | None  # likewise
    rewards: Array  # [active episode]
    terminated: Array
    done: Array  # terminated or truncated


class VectorEnvironment(Protocol):
    """Runs up to `capacity` episodes at once, without resetting those that end."""

    capacity: int

    def reset(self, seeds: Array) -> tuple[Observations, Array | None]:
        """Start an episode for each seed, and return the observations and action masks."""

    def step(self, active: Array, actions: Array) -> StepResults:
        """Advance the episodes whose indices are in `active`."""


class EpisodeResults(NamedTuple):
    returns: Array  # [episode]
    lengths: Array
    truncated: Array  # by the step limit, or by the environment itself
    undecided_steps: int  # in which the default action replaced a missing or illegal one

    @classmethod
    def concatenate(cls, parts: Sequence[EpisodeResults]) -> EpisodeResults:
        returns, lengths, truncated, undecided_steps = zip(*parts, strict=True)
        return cls(
            np.hstack(returns), np.hstack(lengths), np.hstack(truncated), sum(undecided_steps)
        )


class GymVectorEnvironment:
    capacity = 250

    def __init__(self, env: Environment, original_id: UUID | None = None) -> None:
        """A copy in a worker has the `original_id`, and reuses the instances of the previous copy."""
        self.env, self.instances = env, list[Any]()
        self.id, self.is_copy = original_id or uuid4(), original_id is not None

    def __reduce__(self) -> tuple[type, tuple[Environment, UUID]]:
        return GymVectorEnvironment, (self.env, self.id)

    def reset(self, seeds: Array) -> tuple[Observations, Array | None]:
        if self.is_copy:
            if getattr(_worker_state, "id", None) != self.id:
                _worker_state.id, _worker_state.env, _worker_state.instances = self.id, self.env, []
            self.env, self.instances = _worker_state.env, _worker_state.instances
        if not self.env.has_reusable_instances:
            self.instances.clear()
        with guard_user_code(self.env.name):
            missing_count = len(seeds) - len(self.instances)
            self.instances += [self.env.create_instance() for _ in range(missing_count)]
            pairs = zip(self.instances, seeds.tolist(), strict=False)
            return self._split_results([instance.reset(seed=seed) for instance, seed in pairs])

    def step(self, active: Array, actions: Array) -> StepResults:
        pairs = zip(active.tolist(), self.env.action_space.to_gymnasium(actions), strict=True)
        with guard_user_code(self.env.name):
            steps = [self.instances[index].step(action) for index, action in pairs]
            rewards = np.array([float(step[1]) for step in steps])
            done = [bool(step[2] or step[3]) for step in steps]
            terminated = [bool(step[2]) for step in steps] if any(done) else done
            continuing = [step for step, is_done in zip(steps, done, strict=True) if not is_done]
            observations, masks = self._split_results(continuing)
        return StepResults(observations, masks, rewards, np.array(terminated), np.array(done))

    def _split_results(self, results: list[Any]) -> tuple[Observations, Array | None]:
        observations = [result[0] for result in results]
        if not self.env.has_action_masks:
            return observations, None
        return observations, self.env.action_space.read_masks([result[-1] for result in results])


def run_episodes(
    env: Environment, vector_env: VectorEnvironment, policy: Policy, seeds: Sequence[int] | Array
) -> EpisodeResults:
    """Run one episode for each seed."""
    seeds, undecided_steps = np.asarray(seeds), 0
    returns, lengths = np.zeros(len(seeds)), np.full(len(seeds), env.step_limit)
    truncated = np.ones(len(seeds), np.bool_)
    for offset in range(0, len(seeds), vector_env.capacity):
        observations, masks = vector_env.reset(seeds[offset : offset + vector_env.capacity])
        active, totals = np.arange(len(observations)), np.zeros(len(observations))
        for step in range(env.step_limit):
            actions = policy(ObservationBatch(observations, masks, active + offset))
            actions, replaced_count = env.action_space.resolve_actions(actions, masks)
            undecided_steps += replaced_count
            observations, masks, rewards, terminated, done = vector_env.step(active, actions)
            totals += rewards if env.discount == 1 else env.discount**step * rewards
            if done.any():
                finished = active[done] + offset
                returns[finished], lengths[finished] = totals[done], step + 1
                truncated[finished] = ~terminated[done]
                active, totals = active[~done], totals[~done]
                if not len(active):
                    break
        returns[active + offset] = totals
    require_finite_rewards(returns, env)
    return EpisodeResults(returns, lengths, truncated, undecided_steps)


def require_finite_rewards(reward_sums: Array, env: Environment) -> None:
    if not np.isfinite(reward_sums).all():
        raise InputError(f"{env.name} gave a reward that is not a finite number")
