"""The states in which a list takes no acceptable action, and the exceptions that correct them."""

from typing import Any

import numpy as np

from rulepress._utils.types import Array
from rulepress.induction.problem import InductionProblem
from rulepress.rules.exception_keys import add_exceptions
from rulepress.rules.ruleset import RuleSet


def select_actions(rules: RuleSet, problem: InductionProblem) -> Array:
    """[state]: the index of the action, or -1 where there is none."""
    outcomes, indices = rules.selector.select_outcomes(rules.bind_states(problem.states))
    action_indices: dict[Any, int] = rules.selector.action_indices
    return np.array([*(action_indices[action] for action in outcomes), -1])[indices]


def find_errors(rules: RuleSet, problem: InductionProblem) -> Array:
    """Return the indices of the states in which `rules` take no acceptable action."""
    actions = select_actions(rules, problem)
    return np.flatnonzero(~problem.acceptable[np.arange(len(problem)), actions] | (actions < 0))


def append_exceptions(rules: RuleSet, problem: InductionProblem) -> RuleSet:
    errors = find_errors(rules, problem)
    return add_exceptions(rules, problem.states, errors, problem.acceptable[errors].argmax(axis=1))
