"""The tasks of one run: Sokoban levels, or seeded episodes of a Gymnasium environment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rulepress._utils.exceptions import InputError, format_list
from rulepress._utils.files import PathLike
from rulepress._utils.importing import guard_user_code
from rulepress._utils.parameters import format_parameter, validate_integer
from rulepress.envs.environment import Environment
from rulepress.envs.sokoban.features import FEATURE_NAMES
from rulepress.envs.sokoban.levels import LevelSource, read_levels
from rulepress.envs.sokoban.pushes import BOX_FEATURE_NAMES
from rulepress.productions.kernel import require_soar
from rulepress.rules.ruleset import RuleSet
from rulepress.soar.push_task import SOKOBAN_PUSHES, PushTask
from rulepress.soar.sokoban_task import SOKOBAN, SokobanTask
from rulepress.soar.task import Domain, Task
from rulepress.store.agent_state import get_agent_ruleset_id
lazy from rulepress.envs.factory import open_environment
lazy from rulepress.soar.gymnasium_task import GymnasiumTask, build_domain

DEFAULT_EPISODES = 20
MAX_EPISODES = 1_000_000
MAX_STEP_LIMIT = 2**31 - 1
MAX_SEED = 2**62


@dataclass(frozen=True)
class TaskSet:
    domain: Domain
    items: Sequence[Any]  # levels, or episode seeds if `env` is set
    seed: int
    env: Environment | None = None

    @property
    def experience_keys(self) -> set[str]:
        return set(map(str, self.items)) if self.env is None else {self._get_variant_key()}

    def select_domain(self, store: PathLike | None, rules: RuleSet | None = None) -> TaskSet:
        """Switch to the domain of release 0.1.0 if `rules`, or else the store, are written for it.

        Its Sokoban operators are moves, and its environments are named with their arguments.
        """
        released = SOKOBAN if self.env is None else self.domain._replace(name=self.env.name)
        if self.env is None and rules is not None:
            box_features = set(BOX_FEATURE_NAMES).difference(FEATURE_NAMES)
            is_released = box_features.isdisjoint(feature.name for feature in rules.features)
        else:
            exists = store is not None and Path(store).exists()
            is_released = exists and get_agent_ruleset_id(store or "", released.name) is not None
        return replace(self, domain=released) if is_released else self

    def _get_variant_key(self) -> str:
        """Other arguments give other dynamics, so their experience is kept apart."""
        assert self.env is not None
        return (
            "all" if self.domain.name == self.env.name else repr(sorted(self.env.arguments.items()))
        )

    def create_tasks(self) -> Iterator[Task]:
        if self.env is None:
            task_class = PushTask if self.domain.object_name else SokobanTask
            yield from (task_class(level, self.seed) for level in self.items)
            return
        with guard_user_code(self.env.name):
            instance = self.env.create_instance()
        yield from (
            GymnasiumTask(self.env, instance, seed, self._get_variant_key()) for seed in self.items
        )


def build_task_set(
    levels: LevelSource | None,
    env: Any,
    env_options: dict[str, Any],
    episodes: int | None,
    max_steps: int,
    seed: int,
) -> TaskSet:
    """Validate the parameters and load the tasks. `env_options` go to `open_environment`."""
    validate_integer("max_steps", max_steps, 1, MAX_STEP_LIMIT)
    validate_integer("seed", seed, 0, MAX_SEED)
    episode_count = DEFAULT_EPISODES if episodes is None else episodes
    validate_integer("episodes", episode_count, 1, MAX_EPISODES)
    if (levels is None) == (env is None):
        raise InputError(f"pass either Sokoban levels or {format_parameter('env')}")
    require_soar()
    if levels is None:
        env = open_environment(env, **env_options)
        return TaskSet(build_domain(env), range(seed, seed + episode_count), seed, env)
    options = env_options | {"episodes": episodes}
    if unused := [format_parameter(name) for name, value in options.items() if value]:
        raise InputError(
            f"{format_list(unused)} requires {format_parameter('env')}, not Sokoban levels"
        )
    if not (parsed_levels := read_levels(levels)):
        raise InputError("the list of levels is empty")
    return TaskSet(SOKOBAN_PUSHES, parsed_levels, seed)
