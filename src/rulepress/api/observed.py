"""Interpret tables and states with an environment's features and actions."""

from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from rulepress._utils.exceptions import InputError, prefix_errors
from rulepress.data.columns import Column, RawTable
from rulepress.data.encoding import expand_feature_columns
from rulepress.data.table import Table
from rulepress.envs.decoding import decode_table, validate_state_numbers
from rulepress.envs.factory import open_environment
from rulepress.envs.naming import FeatureView, are_unnamed, map_action_indices
from rulepress.envs.stored_settings import merge_stored_settings
from rulepress.evaluation.feature_order import select_feature_order
from rulepress.evaluation.policies import TablePolicy
from rulepress.io.options import ReadOptions
from rulepress.rules.ruleset import RuleSet
from rulepress.rules.states import is_single_state, to_raw_table


def attach_environment(
    table: Table, env: Any, env_options: dict[str, Any], read_options: ReadOptions, path: object
) -> Table:
    """Return the table with the names of `env`, or with new options for its own environment."""
    discount = read_options.discount
    if env is None and all(env_options.get(name) is None for name in ("decoder", "bins")):
        updated = open_environment(table.environment, discount=discount, **env_options)
        return table if updated is table.environment else replace(table, environment=updated)
    with nullcontext() if path is None else prefix_errors(path):
        env_options = merge_stored_settings(env, env_options, table.settings)
    env = open_environment(
        table.environment if env is None else env, discount=discount, **env_options
    )
    with nullcontext() if path is None else prefix_errors(path):
        if table.actions:
            env = select_feature_order(
                env, table.features, lambda e: TablePolicy(decode_table(table, e))
            )
        return decode_table(table, env, keep_names=read_options.feature_names is not None)


def predict_in_environment(rules: RuleSet, states: Any, env: Any, options: dict[str, Any]) -> Any:
    """Decode numbered states, and give the predicted actions the environment's names."""
    env, is_single = (
        open_environment(env, **options),
        is_single_state(states) or np.isscalar(states),
    )
    states = {"state": states} if np.isscalar(states) else states
    keys = _find_state_column(states, rules)
    if keys is not None and env.state_count:
        states = FeatureView(env, rules.features, rules.used_names)(
            validate_state_numbers(keys, env)
        )
    elif keys is not None and not are_unnamed(rules.features):
        parts = expand_feature_columns([keys])
        if len(parts) == len(env.feature_names):
            states = RawTable(
                list(map(Column.rename, parts, env.get_positional_names(), strict=True))
            )
    results = rules.selector.predict(rules.bind_states(states))
    if rules.actions and isinstance(env.actions[0], str):
        indices = map_action_indices(rules.actions, env)
        names = {action: env.actions[i] for action, i in zip(rules.actions, indices, strict=True)}
        renamed = {
            result: tuple(map(names.get, result))
            if isinstance(result, tuple)
            else names.get(result)
            for result in set(results.tolist())
        }
        results = np.fromiter(map(renamed.__getitem__, results.tolist()), object, len(results))
    return results.tolist()[0] if is_single else results


def _find_state_column(states: Any, rules: RuleSet) -> Column | None:
    """Return the column `state`, or the only column, unless the rules' own features are present."""
    with suppress(InputError):  # there is no such column, and `predict` reports the cause
        raw_table = to_raw_table(states, ["state"], ["state"])[0]
        needed = rules.used_names & {feature.name for feature in rules.features}
        if not all(map(raw_table.find, needed)):
            return raw_table.columns[0] if len(raw_table.columns) == 1 else raw_table.find("state")
    return None
