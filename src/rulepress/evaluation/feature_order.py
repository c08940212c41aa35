"""Determine the order of unnamed features in a Dict observation by comparing returns."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError, format_list
from rulepress.data.features import Feature
from rulepress.envs.environment import Environment
from rulepress.envs.naming import are_unnamed
from rulepress.envs.policy import Policy
from rulepress.evaluation.returns import ReturnEvaluator

EPISODES = 200


def select_feature_order(
    env: Environment, features: Sequence[Feature], create_policy: Callable[[Environment], Policy]
) -> Environment:
    """Return `env` with the only order that fits the policy, or that has a clearly higher return.

    If there is none, `env` is unchanged, and matching features by position raises.
    """
    is_positional = are_unnamed(features) and not {f.name for f in features} <= {*env.feature_names}
    if not is_positional or len(env.feature_orders) == 1:
        return env
    candidates = [replace(env, feature_order=order) for order in env.feature_orders]
    policies = {}
    for candidate in candidates:
        try:
            policies[candidate] = create_policy(candidate)
        except InputError:
            continue
    if not policies:
        return candidates[0]  # the caller raises the same error
    best, *others = policies
    if others:
        evaluator = ReturnEvaluator(env, EPISODES)
        returns = {candidate: evaluator.evaluate(policy) for candidate, policy in policies.items()}
        best, second = sorted(returns, key=lambda candidate: -returns[candidate].value)
        if not returns[best].exceeds(returns[second]):
            return env
    reason = "has the higher return" if others else "fits their ranges"
    progress.log_info(
        f"The unnamed features are {format_list(best.feature_order)}: that order {reason}."
    )
    return best
