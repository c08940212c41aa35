"""Rules as a Policy, and as a function of single Gymnasium observations."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from rulepress._utils.exceptions import InputError
from rulepress._utils.types import Array
from rulepress.data.features import Feature
from rulepress.data.outputs import Output
from rulepress.data.table import Action
from rulepress.envs.action_spaces import UNDECIDED
from rulepress.envs.environment import Environment
from rulepress.envs.factory import open_environment
from rulepress.envs.metadata import merge_recorded_options
from rulepress.envs.naming import FeatureView, map_action_indices, map_output_indices
from rulepress.envs.policy import ObservationBatch


class DecisionRules(Protocol):
    """The part of a RuleSet that a policy needs. The package `rules` is in a higher layer."""

    @property
    def features(self) -> Sequence[Feature]: ...
    @property
    def actions(self) -> Sequence[Action]: ...
    @property
    def outputs(self) -> Sequence[Output]: ...
    @property
    def used_names(self) -> Collection[str]: ...
    @property
    def metadata(self) -> Mapping[str, Any]: ...
    @property
    def selector(self) -> Any: ...
    def bind_states(self, states: Any) -> Any: ...


class RulesPolicy:
    """Of a set of actions, the environment's first legal one is selected."""

    def __init__(
        self, rules: DecisionRules, env: Environment, action_indices: Sequence[int] | None = None
    ) -> None:
        if not rules.actions and not rules.outputs:
            raise InputError("these rules give values and no actions, so they cannot act")
        self.rules, self.view = rules, FeatureView(env, rules.features, rules.used_names)
        self.output_indices = map_output_indices(rules.outputs, env) if rules.outputs else []
        indices = action_indices or (
            map_action_indices(rules.actions, env) if rules.actions else []
        )
        self.action_indices = dict(zip(rules.actions, indices, strict=True))

    def __call__(self, batch: ObservationBatch) -> Array:
        return self.select_actions(self.view(batch.observations), batch.action_masks)

    def select_actions(self, states: Any, masks: Array | None = None) -> Array:
        """Return an encoded action for each of `states`, which have the rules' features."""
        if self.output_indices:
            outputs = self.rules.selector.compute_outputs(self.rules.bind_states(states))
            return outputs[:, self.output_indices]
        choices, choice_indices = self.rules.selector.select_outcomes(
            self.rules.bind_states(states)
        )
        action_sets = [
            sorted(
                self.action_indices[a] for a in (choice if isinstance(choice, tuple) else [choice])
            )
            for choice in choices
        ]
        actions = np.array([*(indices[0] for indices in action_sets), UNDECIDED])[choice_indices]
        if masks is not None:
            for row in np.flatnonzero((actions >= 0) & ~masks[np.arange(len(masks)), actions]):
                legal = (index for index in action_sets[choice_indices[row]] if masks[row, index])
                actions[row] = next(legal, UNDECIDED)
        return actions


class ObservationPolicy:
    """A callable from one raw observation to an action that `env.step` accepts."""

    def __init__(self, rules: DecisionRules, env: Environment) -> None:
        self.env, self.policy = env, RulesPolicy(rules, env)

    def __call__(self, observation: Any, info: Mapping[str, Any] | None = None) -> Any:
        space = self.env.action_space
        masks = space.read_masks([info]) if info and self.env.has_action_masks else None
        actions = self.policy(ObservationBatch([observation], masks))
        return space.to_gymnasium(space.resolve_actions(actions, masks)[0])[0]


def create_observation_policy(
    rules: DecisionRules, env: Any, options: dict[str, Any]
) -> ObservationPolicy:
    env, merged = merge_recorded_options(env, options, rules.metadata.get("environment"))
    # Rules that record bins take raw observations.
    return ObservationPolicy(rules, open_environment(env, **(merged | {"bins": options["bins"]})))
