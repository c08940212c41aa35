"""The interface between the agent and an environment."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rulepress._utils.files import PathLike
from rulepress.data.features import Feature
from rulepress.data.table import Action
from rulepress.expressions.nodes import Constant
from rulepress.soar.experience import TaskExperience
from rulepress.soar.policy import PreferencePolicy


class Domain(NamedTuple):
    """The features and actions that tasks share, so that rules transfer between them."""

    name: str
    features: tuple[Feature, ...]
    actions: tuple[Action, ...]
    legality: str | None = None
    knowledge: PathLike | None = None  # initial knowledge of a new store
    mines_raw_features: bool = True  # if False, rules test only definitions and derived features
    object_name: str | None = None  # if set, a state has one row of features for each such object


class LearningResult(NamedTuple):
    experience: TaskExperience
    last_error_step: int | None  # index of the attempt's last suboptimal step
    restart: bool  # whether the attempt can no longer succeed


class Task(ABC):
    """A task and the current attempt at it. `ending` is set when the attempt is over."""

    name: str
    experience_key: str  # tasks with equal keys share one TaskExperience
    ending: str | None = None
    step_limit = 0  # of `steps`; the agent sets it

    @property
    @abstractmethod
    def steps(self) -> int:
        """Total environment steps so far, in attempts and in learning."""

    @abstractmethod
    def reset(self, experience: TaskExperience | None) -> None:
        """Start an attempt."""

    @abstractmethod
    def observe(self) -> tuple[int, list[dict[str, Constant]]]:
        """Return the state's hash, and the features of the state or of each of its objects."""

    @abstractmethod
    def step(self, action: int) -> None:
        """`action` is `row * action_count + action_index`."""

    @abstractmethod
    def learn(self, policy: PreferencePolicy, *, exhaustive: bool) -> LearningResult | str:
        """Learn from the current state, or return a final ending."""

    @abstractmethod
    def format_moves(self, actions: Sequence[int]) -> str | list[Action]: ...

    def inherit_experience(self, experiences: Iterable[TaskExperience]) -> None:  # noqa: B027
        """Take what this task needs from the experience of the domain's tasks."""

    def is_explored(self, experience: TaskExperience) -> bool:
        """Whether `experience` is the result of training on this task."""
        return bool(experience.metadata["studied"])

    @property
    def is_deterministic(self) -> bool:
        """Whether revisiting a state implies an infinite loop."""
        return True

    @property
    def reward(self) -> float | None:
        """The return of this attempt."""
        return None
