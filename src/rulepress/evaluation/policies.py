"""Tables and users' callables as policies, and a policy wrapper that samples its observations."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rulepress._utils.exceptions import InputError
from rulepress._utils.importing import guard_user_code
from rulepress._utils.types import Array
from rulepress.data.table import Table
from rulepress.envs.action_spaces import UNDECIDED, select_best_actions
from rulepress.envs.environment import Environment
from rulepress.envs.policy import ObservationBatch, Policy
from rulepress.envs.spaces import Observations, copy_observation


class TablePolicy:
    """The greedy policy of a table that has an environment. Ties go to the first action."""

    def __init__(self, table: Table) -> None:
        if not table.actions:
            raise InputError("this table has values but no actions, so it cannot act")
        self.table, self.greedy_actions = table, np.append(get_greedy_actions(table), UNDECIDED)

    def find_rows(self, observations: Observations) -> Array:
        """Return the table's row for each observation, or -1."""
        env = self.table.environment
        return self.table.states.find(env.apply_bins(env.get_feature_columns(observations)))

    def __call__(self, batch: ObservationBatch) -> Array:
        rows = self.find_rows(batch.observations)
        if batch.action_masks is None:
            return self.greedy_actions[rows]
        actions = select_best_actions(_get_scores(self.table, rows), batch.action_masks)
        return np.where(rows < 0, UNDECIDED, actions)


class CallablePolicy:
    """A user's function from one observation to an action, or to a value for each action."""

    def __init__(self, function: Callable[[Any], Any], env: Environment) -> None:
        self.function, self.env = function, env

    def compute_outputs(self, observations: Observations) -> list[Any]:
        with guard_user_code("the policy"):
            # The function may write to its argument, or return the same array each time.
            return [
                output.copy() if isinstance(output, np.ndarray) else output
                for output in map(self.function, map(copy_observation, observations))
            ]

    def __call__(self, batch: ObservationBatch) -> Array:
        return self.env.action_space.encode_outputs(self.compute_outputs(batch.observations), batch)


class ObservationSampler:
    """Acts as `policy` does, and keeps a uniform sample of what it observes."""

    def __init__(self, policy: Policy, max_count: int, rng: np.random.Generator) -> None:
        self.policy, self.max_count, self.rng = policy, max_count, rng
        self.samples: list[tuple[Any, Array | None]] = []
        self.sampling_rate = 1.0

    def __call__(self, batch: ObservationBatch) -> Array:
        observations, masks, _ = batch
        selected = np.flatnonzero(self.rng.random(len(observations)) < self.sampling_rate)
        self.samples += [
            (copy_observation(observations[index]), None if masks is None else masks[index])
            for index in selected.tolist()
        ]
        if len(self.samples) > 4 * self.max_count:
            self.samples = [sample for sample in self.samples if self.rng.random() < 0.5]
            self.sampling_rate /= 2
        return self.policy(batch)

    def draw_batch(self) -> ObservationBatch:
        """Return up to `max_count` of the observations, in random order."""
        indices = self.rng.permutation(len(self.samples))[: self.max_count].tolist()
        observations, masks = zip(*(self.samples[index] for index in indices), strict=True)
        return ObservationBatch(list(observations), None if masks[0] is None else np.array(masks))


def get_greedy_actions(table: Table) -> Array:
    return _get_scores(table, slice(None)).argmax(axis=1)


def _get_scores(table: Table, rows: Array | slice) -> Array:
    if table.q is None:
        return table.get_acceptable_actions()[rows]
    return np.nan_to_num(table.q[rows], nan=np.finfo(table.q.dtype).min)


def can_act(table: Table) -> bool:
    """Return whether observations can be looked up in the table. Continuous ones need bins."""
    env = table.environment
    has_unbinned = any(not axis.is_integer and axis.name not in env.bins for axis in env.axes)
    return bool(table.actions) and (env.decoder is not None or not has_unbinned)
