"""One seeded episode of a discrete Gymnasium environment as a task for the agent."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulepress._utils.exceptions import InputError
from rulepress._utils.importing import guard_user_code
from rulepress._utils.parameters import format_parameter
from rulepress.data.features import encode_feature
from rulepress.data.table import Action
from rulepress.envs.environment import Environment
from rulepress.expressions.nodes import Constant
from rulepress.soar.experience import TaskExperience
from rulepress.soar.gymnasium_learner import GymnasiumLearner, StateEncoder, Transition
from rulepress.soar.policy import PreferencePolicy
from rulepress.soar.task import Domain, LearningResult, Task

STEPS_PER_IMPASSE = 25_000  # or a quarter of the task's steps, so that replanning stays linear
MAX_UNEXPLAINED_FAILURES = 2  # consecutive failures in which learning finds no wrong action


def build_domain(env: Environment) -> Domain:
    """The domain is named without the environment's arguments, so that rules transfer across them."""
    if env.is_continuous:
        raise InputError(
            f"{env.name} has continuous observations, and the agent needs states that repeat; "
            f"pass {format_parameter('decoder')} with a function that returns integers or strings"
        )
    features = tuple(encode_feature(column)[0] for column in env.example_columns)
    return Domain(env.id or env.constructor_name or env.name, features, env.actions)


class GymnasiumTask(Task):
    def __init__(self, env: Environment, instance: Any, seed: int, experience_key: str) -> None:
        self.env, self.instance, self.seed, self.name = env, instance, seed, f"seed {seed}"
        self.experience_key, self.encoder = experience_key, StateEncoder(env)
        self.experience: TaskExperience | None = None
        self._steps, self._has_learned = 0, False
        self._inherited_success_reward = np.inf

    @property
    def steps(self) -> int:
        return self._steps

    @property
    def is_deterministic(self) -> bool:
        return bool(self._get_metadata("deterministic", False))

    @property
    def reward(self) -> float:
        return sum((transition.reward for transition in self.trajectory), 0.0)

    def _get_metadata(self, name: str, default: float) -> float:
        return default if self.experience is None else self.experience.metadata.get(name, default)

    def inherit_experience(self, experiences: Iterable[TaskExperience]) -> None:
        """Until learning finds the best ending with these arguments, that of the others applies."""
        rewards = (experience.metadata.get("best_ending", np.inf) for experience in experiences)
        self._inherited_success_reward = max(filter(np.isfinite, rewards), default=np.inf)

    def is_explored(self, experience: TaskExperience) -> bool:
        is_complete = experience.transitions is None or bool(experience.is_labeled.all())
        return is_complete and self.state_key in experience.keys

    def reset(self, experience: TaskExperience | None) -> None:
        self.experience, self.ending = experience, None
        self.trajectory: list[Transition] = []
        self._recorded_count = 0  # of the trajectory's transitions, in the model
        with guard_user_code(self.env.name):
            self.state_key = self.encoder.encode_state(self.instance.reset(seed=self.seed)[0])

    def observe(self) -> tuple[int, list[dict[str, Constant]]]:
        values = self.encoder.rows[self.state_key]
        return self.state_key, [dict(zip(self.encoder.names, values, strict=True))]

    def step(self, action: int) -> None:
        with guard_user_code(self.env.name):
            transition = self.encoder.take_step(self.instance, self.state_key, action)
        self.trajectory.append(transition)
        self.state_key, self._steps = transition.next_key, self._steps + 1
        if transition.terminated:
            if np.isinf(success_reward := self._get_metadata("best_ending", np.inf)):
                success_reward = self._inherited_success_reward
            self.ending = "solved" if transition.is_success(success_reward) else "failed"
        elif transition.truncated or len(self.trajectory) == self.env.step_limit:
            self.ending = "failed"

    def format_moves(self, actions: Sequence[int]) -> list[Action]:
        return [self.env.actions[action] for action in actions]

    def learn(self, policy: PreferencePolicy, *, exhaustive: bool) -> LearningResult | str:
        """Extend the stored model. Any policy can fail by chance, so repeated unexplained failures
        are final.
        """
        failure_count = self._get_metadata("confirmed", 0)
        if self.ending and failure_count >= MAX_UNEXPLAINED_FAILURES:
            return self.ending
        learner = GymnasiumLearner(self.env, self.encoder, self.experience, self.seed)
        if not self.ending:
            learner.add_state(self.state_key)
        for index in range(self._recorded_count, len(self.trajectory)):
            learner.add_transition(self.trajectory[index], index)
        self._recorded_count = len(self.trajectory)
        budget = min(max(STEPS_PER_IMPASSE, self.steps // 4), (self.step_limit - self.steps) // 2)
        with guard_user_code(self.env.name):
            step_count = learner.explore(budget, None if exhaustive else policy)
        if not budget or (self._has_learned and not step_count):
            return self.ending or ("loop" if budget else "step limit")
        self._steps, self._has_learned = self._steps + step_count, True

        experience = learner.build_experience()
        allowed = [experience.allowed[learner.model.indices[t.key]] for t in self.trajectory]
        error_steps = [
            index
            for index, (row, transition) in enumerate(zip(allowed, self.trajectory, strict=True))
            if row.any() and not row[transition.action]
        ]
        is_unexplained = self.ending and not (error_steps or learner.model.is_deterministic)
        failure_count = failure_count + 1 if is_unexplained and experience.best.any() else 0
        self.experience = replace(
            experience, metadata={**experience.metadata, "confirmed": failure_count}
        )
        restart = self.ending is not None or not learner.can_succeed(self.state_key)
        return LearningResult(self.experience, None, restart)
