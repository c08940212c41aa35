"""The states that a report shows: a table's, an environment's, or synthetic ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rulepress._utils.exceptions import InputError
from rulepress._utils.types import Array, Constant
from rulepress.data.features import Feature
from rulepress.data.numbers import to_python_number
from rulepress.data.table import Table
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.reporting.ticks import choose_ticks
from rulepress.rules.ruleset import RuleSet
from rulepress.rules.states import bind_states
lazy from rulepress.envs.naming import FeatureView
lazy from rulepress.envs.rollouts import GymVectorEnvironment, run_episodes
lazy from rulepress.envs.rule_policy import RulesPolicy
lazy from rulepress.evaluation.policies import ObservationSampler

SAMPLE_SIZE = 20_000
EPISODE_COUNT = 100


@dataclass(frozen=True, eq=False)
class StateSample:
    features: tuple[Feature, ...]
    context: EvaluationContext
    ticks: list[list[Constant]]  # [feature]: the values on the map's axis
    source: str | None  # describes the states; None if they are synthetic

    def get_state(self, row: int) -> list[Constant]:
        """Return a value for each feature. One that the source lacks takes its first tick."""
        columns = self.context.columns
        return [
            self._decode_value(feature, columns[feature.name][row])
            if feature.name in columns
            else ticks[0]
            for feature, ticks in zip(self.features, self.ticks, strict=True)
        ]

    def _decode_value(self, feature: Feature, value: float) -> Constant:
        return self._texts[int(value)] if feature.kind == "category" else to_python_number(value)

    @cached_property
    def _texts(self) -> list[str]:
        return list(self.context.texts)


def create_state_sample(rules: RuleSet, table: Table | None, env: Any, seed: int) -> StateSample:
    source: str | None
    if table is not None:
        if not table.visited.any():
            raise InputError("the table has no visited state to show")
        context = bind_table(rules, table)
        ticks = choose_ticks(rules, context)
        context, source = context.take(np.flatnonzero(table.visited)), "the table's visited states"
    elif env is not None and (rules.actions or rules.outputs):
        context, source = _sample_environment(rules, env, seed)
        ticks = choose_ticks(rules, context)
    else:
        ticks, rng = choose_ticks(rules, None), np.random.default_rng(seed)
        columns = {
            feature.name: np.array(values)[rng.integers(len(values), size=SAMPLE_SIZE)]
            for feature, values in zip(rules.features, ticks, strict=True)
        }
        context, source = _bind_features(rules, set(columns), columns), None
    return StateSample(rules.features, context, ticks, source)


def bind_table(
    rules: RuleSet, table: Table, rows: Array | slice = slice(None)
) -> EvaluationContext:
    """Bind the used features, and every other feature of `rules` that the table has."""
    present = {name.casefold() for name in table.states.names}
    names = {feature.name for feature in rules.features if feature.name.casefold() in present}
    return _bind_features(rules, rules.used_names | names, table.states.take(rows))


def _bind_features(rules: RuleSet, names: set[str], states: Any) -> EvaluationContext:
    return bind_states(rules.symbol_table, names, states, rules.referenced_texts)


def _sample_environment(rules: RuleSet, env: Any, seed: int) -> tuple[EvaluationContext, str]:
    if env.model is None:
        sampler = ObservationSampler(
            RulesPolicy(rules, env), SAMPLE_SIZE, np.random.default_rng(seed)
        )
        run_episodes(env, GymVectorEnvironment(env), sampler, range(seed, seed + EPISODE_COUNT))
        observations = sampler.draw_batch().observations
        source = f"{len(observations):,} steps from {EPISODE_COUNT} episodes"
    else:
        observations = np.flatnonzero(env.model.find_reachable_states()).tolist()
        source = "the reachable states"
    names = rules.used_names | {f.name for f in rules.features if f.name in env.feature_names}
    columns = FeatureView(env, rules.features, names)(observations)
    return _bind_features(rules, names, columns), f"{source} of {env.name}"
