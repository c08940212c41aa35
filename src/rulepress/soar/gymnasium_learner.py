"""Model-based learning in a Gymnasium environment. The model is part of the stored experience."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError
from rulepress._utils.types import Array
from rulepress.data.columns import Column
from rulepress.data.features import encode_feature
from rulepress.data.numbers import to_python_number
from rulepress.envs.environment import Environment, to_feature_mapping
from rulepress.envs.spaces import flatten_observations
from rulepress.expressions.nodes import Constant
from rulepress.rl.logged import DEFAULT_DISCOUNT
from rulepress.soar.experience import TaskExperience, hash_state
from rulepress.soar.policy import PreferencePolicy
from rulepress.soar.transition_model import (
    TERMINAL,
    ActionFilter,
    TransitionModel,
    TransitionTotals,
)

DETERMINISTIC_VISITS = 2  # the second visit of a pair reveals most randomness
STOCHASTIC_VISITS = 400  # further visits of each pair, at each impasse
PLANNING_STEPS = 2500  # between updates of the values that guide exploration in a stochastic model
EXPLORATION_RATE = 0.25  # in the episodes that follow those values
MIN_ENDING_STEPS = 10_000  # of incomplete exploration, before its best ending counts as success
STEP_COST = 1e-7  # among equal returns, shorter episodes are better
# Whether the differences between positive final rewards come from the episodes' lengths.
_UNTIMED, _UNKNOWN_TIMING, _TIMED = -1, 0, 1


class Transition(NamedTuple):
    key: int
    action: int
    reward: float
    next_key: int
    terminated: bool
    truncated: bool
    reported_success: Any  # info["is_success"], or None

    def is_success(self, max_terminal_reward: float) -> bool:
        if self.reported_success is not None:
            return bool(self.reported_success)
        return self.reward > 0 or self.reward >= max_terminal_reward


class StateEncoder:
    """Maps observations to state hashes, and keeps each state's feature values in `rows`."""

    def __init__(self, env: Environment) -> None:
        self.env, self.names = env, env.feature_names
        self.rows: dict[int, list[Constant]] = {}
        self._keys: dict[Hashable, int] = {}

    def encode_state(self, observation: Any) -> int:
        env, values = self.env, list[Any]()
        if env.decoder is not None:
            values += to_feature_mapping(env.decoder(observation)).values()
        elif isinstance(observation, np.ndarray | int):
            values += np.ravel(observation).tolist()
        else:
            values += flatten_observations(env.prototype.observation_space, [observation])[
                0
            ].tolist()
        if (identity := repr(values)) not in self._keys:
            is_decoded = env.decoder is not None or env.builtin_spec is None
            is_integral = all(isinstance(value, int | np.integer) for value in values)
            if not (is_decoded and is_integral and len(values) == len(self.names)):
                values = [_decode_column(c)[0] for c in env.get_feature_columns([observation])]
            row = list(map(_to_constant, values))
            self._keys[identity] = key = hash_state(repr(row).encode())
            self.rows[key] = row
        return self._keys[identity]

    def take_step(self, instance: Any, key: int, action: int) -> Transition:
        observation, reward, terminated, truncated, info = instance.step(
            action + self.env.discrete_actions.start
        )
        next_key, success = self.encode_state(observation), info.get("is_success")
        return Transition(key, action, float(reward), next_key, terminated, truncated, success)


class GymnasiumLearner:
    """Every episode starts as the task's does, so learning covers that task's layout."""

    def __init__(
        self, env: Environment, encoder: StateEncoder, experience: TaskExperience | None, seed: int
    ) -> None:
        self.env, self.encoder, self.seed, self.model = env, encoder, seed, TransitionModel()
        self.actions, self.max_terminal_reward = range(len(env.actions)), -np.inf
        self.keys: list[int] = []
        self._is_ending_known = False  # whether an episode that ends with that reward is a success
        self._last_endings: dict[tuple[int, int], tuple[int, float]] = {}  # length and reward
        self._timing = _UNKNOWN_TIMING
        self.impasse_count, self.step_count, self._has_succeeded = 1, 0, False
        if experience is not None and experience.transitions is not None:
            self._restore_model(experience, experience.transitions)
        self.random = np.random.default_rng([seed, self.impasse_count])

    def _restore_model(self, experience: TaskExperience, transitions: Array) -> None:
        rows = zip(*(column.tolist() for column in experience.features.values()), strict=True)
        for key, row in zip(experience.keys.tolist(), rows, strict=True):
            self.encoder.rows.setdefault(key, list(row))
            self.add_state(key)
        for *indices, count, reward in transitions.tolist():
            state, action, successor = map(int, indices)
            self.model.add_transition(
                state, action, successor, TransitionTotals(int(count), reward, count)
            )
        metadata = experience.metadata
        self.model.is_deterministic &= bool(metadata.get("deterministic"))
        self._timing = int(metadata.get("timing", _UNKNOWN_TIMING))
        self.impasse_count += int(metadata.get("impasses", 0))
        self.max_terminal_reward = metadata.get("max_terminal_reward", -np.inf)
        self._is_ending_known = bool(np.isfinite(metadata.get("best_ending", np.inf)))

    def add_state(self, key: int) -> int:
        if (state := self.model.add_state(key, len(self.actions))) == len(self.keys):
            self.keys.append(key)
        return state

    def add_transition(self, transition: Transition, step_index: int) -> int:
        """Record `transition`, which is at `step_index` in its episode, and return its successor."""
        if not np.isfinite(transition.reward):
            raise InputError(f"a reward is {transition.reward}, but rewards must be finite")
        state = self.add_state(transition.key)
        successor = TERMINAL if transition.terminated else self.add_state(transition.next_key)
        action, reward = transition.action, transition.reward
        if is_rewarded_ending := transition.terminated and reward > 0:
            self._update_timing((state, action), step_index, reward)
        self.model.add_transition(
            state,
            action,
            successor,
            TransitionTotals(1, reward, 1),
            may_reward_vary=is_rewarded_ending and self._timing != _UNTIMED,
        )
        if transition.terminated:
            self.max_terminal_reward = max(self.max_terminal_reward, reward)
        return successor

    def _update_timing(self, pair: tuple[int, int], step_index: int, reward: float) -> None:
        """A final reward that always decreases with the episode's length is not random."""
        previous_index, previous_reward = self._last_endings.get(pair, (step_index, reward))
        self._last_endings[pair] = step_index, reward
        if reward != previous_reward and self._timing != _UNTIMED:
            is_decreasing = (reward - previous_reward) * (step_index - previous_index) < 0
            self._timing = _TIMED if is_decreasing else _UNTIMED

    def _compute_regrets(self) -> list[Array]:
        """A timed reward only shows when exploration arrived, so its maximum replaces it."""
        for *_, successor, totals in (
            self.model.iter_transitions() if self._timing == _TIMED else ()
        ):
            if successor == TERMINAL and totals.reward > 0:
                totals.reward = totals.count * self.max_terminal_reward
        return self.model.compute_regrets(DEFAULT_DISCOUNT, STEP_COST)

    def explore(self, budget: int, policy: PreferencePolicy | None) -> int:
        """Return the step count.

        Actions that a heuristic prefers come first, up to the first success. Those that `policy`
        avoids are tried only if no other succeeds.
        """
        instance = self.env.create_instance()
        if policy is not None:
            get_permitted_actions = self._create_action_filter(policy)
            if policy.heuristic_guide is not None:
                get_preferred_actions = self._create_action_filter(policy.heuristic_guide)
                self._run_episodes(
                    instance, budget // 2, get_preferred_actions, get_permitted_actions
                )
            elif policy.worst:
                self._run_episodes(instance, budget // 2, get_permitted_actions)
        if not self._has_succeeded:
            self._run_episodes(instance, budget, self._get_all_actions)
        return self.step_count

    def _create_action_filter(self, policy: PreferencePolicy) -> ActionFilter:
        @cache
        def get_actions(state: int) -> list[int]:
            row = dict(zip(self.encoder.names, self.encoder.rows[self.keys[state]], strict=True))
            return [a for a in self.actions if not (policy.worst and policy.is_avoided(row, a))]

        return get_actions

    def _get_all_actions(self, state: int) -> Iterable[int]:
        return self.actions

    def _run_episodes(self, instance: Any, budget: int, *filters: ActionFilter) -> None:
        """Each step explores the first of `filters` that has an untried action within reach.

        In a stochastic model, a plan rarely holds, so every other episode follows the values.
        """
        model, regrets, planned_at, is_greedy = self.model, list[Array](), 0, False
        while self.step_count < budget:
            progress.set_status(f"Learning seed {self.seed}: {self.step_count:,} steps")
            is_greedy = not (is_greedy or model.is_deterministic)
            if is_greedy and self.step_count >= planned_at:
                regrets = self._compute_regrets()
                planned_at = self.step_count + PLANNING_STEPS
            previous_count = self.step_count
            self._run_episode(instance, budget, filters, regrets if is_greedy else [])
            is_guided_success = len(filters) > 1 and self._has_succeeded and model.is_deterministic
            if self.step_count == previous_count or is_guided_success:
                break

    def _run_episode(
        self, instance: Any, budget: int, filters: Sequence[ActionFilter], regrets: list[Array]
    ) -> None:
        model = self.model
        state = self.add_state(self.encoder.encode_state(instance.reset(seed=self.seed)[0]))
        instance.unwrapped.np_random = self.random  # the seed fixes the start, but not the outcomes
        model.clear_plan()
        for step_index in range(min(self.env.step_limit, budget - self.step_count)):
            if state < len(regrets) and self.random.random() > EXPLORATION_RATE:
                action: int | None = int(np.nan_to_num(regrets[state], nan=-1).argmin())
            else:
                visits = (
                    DETERMINISTIC_VISITS
                    if model.is_deterministic
                    else STOCHASTIC_VISITS * self.impasse_count
                )
                plans = (model.plan_exploration(state, visits, actions) for actions in filters)
                action = next((plan for plan in plans if plan is not None), None)
            if action is None:
                return
            transition = self.encoder.take_step(instance, self.keys[state], action)
            state = self.add_transition(transition, step_index)
            self.step_count += 1
            if transition.terminated or transition.truncated:
                self._has_succeeded |= transition.terminated and transition.is_success(np.inf)
                return

    def can_succeed(self, key: int) -> bool:
        """Whether the episode can end from the state `key`."""
        return TERMINAL in self.model.find_reachable_states(
            [self.model.indices[key]], self._get_all_actions
        )

    def build_experience(self) -> TaskExperience:
        model = self.model
        regrets = np.array(self._compute_regrets())
        allowed, tried = regrets == 0, ~np.isnan(regrets)
        is_informative = ~allowed.all(axis=1)
        if terminating := model.find_terminating_states(self._get_all_actions):
            is_informative &= np.isin(np.arange(len(model)), list(terminating))
        columns = zip(*(self.encoder.rows[key] for key in self.keys), strict=True)
        transitions = [(*indices, t.count, t.reward) for *indices, t in model.iter_transitions()]
        self._is_ending_known |= (
            bool(tried.all()) or sum(map(sum, model.visits)) >= MIN_ENDING_STEPS
        )
        metadata = {
            "max_terminal_reward": self.max_terminal_reward,
            "studied": True,
            "timing": self._timing,
            "impasses": self.impasse_count,
            "deterministic": model.is_deterministic,
            "best_ending": self.max_terminal_reward
            if terminating and self._is_ending_known
            else np.inf,
        }
        return TaskExperience(
            dict(zip(self.encoder.names, map(np.array, columns), strict=True)),
            np.array(self.keys),
            legal=np.ones_like(tried),
            best=allowed & is_informative[:, None],
            worst=np.zeros_like(tried),
            is_labeled=tried,
            allowed=allowed,
            metadata=metadata,
            regrets=None if model.is_deterministic else regrets,
            transitions=np.array(transitions, np.float64).reshape(-1, 5),
        )


def _decode_column(column: Column) -> Array:
    feature, levels, codes = encode_feature(column)
    return np.array(feature.categories)[codes] if feature.categories else levels[codes]


def _to_constant(value: Any) -> Constant:
    return str(value) if isinstance(value, str) else to_python_number(float(value))
