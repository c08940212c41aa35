"""Weighted states from a table or an environment, which measure how much a difference matters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.table import Table
from rulepress.envs.naming import FeatureView
from rulepress.envs.policy import ObservationBatch
from rulepress.envs.rule_policy import RulesPolicy
from rulepress.evaluation.actions import get_action_indices, require_checked_states
from rulepress.evaluation.decisions import list_actions
from rulepress.evaluation.policies import ObservationSampler
from rulepress.evaluation.returns import ReturnEvaluator
from rulepress.rules.ruleset import RuleSet

DEFAULT_EPISODES = 100
MAX_SAMPLED_STATES = 20_000  # for each rule set


@dataclass(frozen=True)
class WeightedStates:
    states: Any  # as `predict` accepts them
    weights: Array  # sum to 1
    unit: str
    acceptances: tuple[Array, ...] = ()  # for each rule set: whether the table accepts its decision
    returns: tuple[float, ...] = ()


def weight_table_states(pair: Sequence[RuleSet], table: Table, tolerance: float) -> WeightedStates:
    table = table.take(np.flatnonzero(table.visited))
    require_checked_states(len(table))
    weights, unit = np.ones(len(table)), "the table's states"
    if table.visits is not None and np.nansum(table.visits):
        weights, unit = np.nansum(table.visits, axis=1), "the table's visits"
    elif table.weights is not None:
        weights, unit = table.weights, "the table's rows"
    is_discrete = bool(table.actions and pair[0].actions)
    acceptances = tuple(_find_accepted(rules, table, tolerance) for rules in pair if is_discrete)
    return WeightedStates(table.states, weights / weights.sum(), unit, acceptances)


def _find_accepted(rules: RuleSet, table: Table, tolerance: float) -> Array:
    outcomes, indices = rules.selector.select_outcomes(rules.bind_states(table.states))
    acceptable = np.pad(table.get_acceptable_actions(tolerance), ((0, 0), (0, 1)))  # -1: unknown
    columns = get_action_indices(rules.actions, table.actions)
    is_accepted = np.zeros(len(table), np.bool_)
    for index in np.unique(indices[indices >= 0]).tolist():
        rows, actions = np.flatnonzero(indices == index), list_actions(outcomes[index])
        is_accepted[rows] = acceptable[np.ix_(rows, [columns[a] for a in actions])].all(axis=1)
    return is_accepted


def weight_visited_states(
    pair: Sequence[RuleSet], view: FeatureView, episodes: int | None, seed: int
) -> WeightedStates:
    """Weight each state by its fraction of the steps, averaged over the two policies."""
    env, observations, weights, returns = view.env, list[Any](), [], []
    is_exact = episodes is None and env.model is not None
    evaluator = ReturnEvaluator(env, None if is_exact else episodes or DEFAULT_EPISODES, seed)
    for policy in (RulesPolicy(rules, env) for rules in pair):
        if (model := evaluator.model) is not None:
            actions = policy(ObservationBatch(range(len(model))))
            returns.append(evaluator.evaluate_actions(actions).value)
            chain = model.apply_policy(env.action_space.resolve_actions(actions, None)[0])
            visits = chain.compute_occupancy(1, env.step_limit)
            observations += np.flatnonzero(visits).tolist()
            weights.append(visits[visits > 0] / visits.sum())
        else:
            sampler = ObservationSampler(policy, MAX_SAMPLED_STATES, np.random.default_rng(seed))
            returns.append(evaluator.evaluate(sampler).value)
            observations += (sample := sampler.draw_batch().observations)
            weights.append(np.full(len(sample), 1 / len(sample)))
    unit = f"the {'expected' if is_exact else 'sampled'} steps"
    return WeightedStates(view(observations), np.concatenate(weights) / 2, unit, (), tuple(returns))
