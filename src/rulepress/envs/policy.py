"""The Policy interface: a function from a batch of observations to a batch of actions."""

from typing import NamedTuple, Protocol

from rulepress._utils.types import Array
from rulepress.envs.spaces import Observations


class ObservationBatch(NamedTuple):
    observations: Observations
    action_masks: Array | None = None  # [observation, action]; None if all actions are legal
    episodes: Array | None = None  # [observation]: the index of its episode, in a rollout


class Policy(Protocol):
    def __call__(self, batch: ObservationBatch, /) -> Array:
        """Return one action for each observation, in the encoding of the ActionSpace."""
