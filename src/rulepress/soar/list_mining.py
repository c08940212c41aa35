"""Mine an environment's rules with the list learner of `extract`."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from rulepress.data.features import States, group_rows
from rulepress.expressions.nodes import CandidateAction
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.induction.list_errors import find_errors
from rulepress.induction.problem import InductionProblem
from rulepress.induction.registry import create_learner
from rulepress.rules.rule import Preference, Rule
from rulepress.rules.ruleset import RuleSet
from rulepress.soar.experience import TaskExperience
from rulepress.soar.order_features import OrderFeatures

# What a list without thresholds on coordinates may cost, relative to the unrestricted one.
MAX_SIZE_RATIO, MAX_ERROR_RATIO, MAX_EXTRA_ERROR_SHARE = 1.5, 1.1, 0.002


def mine_list_rules(
    experience: TaskExperience,
    states: States,
    symbol_table: SymbolTable,
    changing_names: Collection[str],
) -> tuple[list[Rule], SymbolTable]:
    """Return the list as `best` rules, and `symbol_table` with the constructed definitions.

    `changing_names` are the features that change within an episode.
    """
    ones = np.ones(len(states))
    problem = InductionProblem(
        states=states,
        symbol_table=symbol_table,
        acceptable=experience.best,
        weights=ones,
        visited=ones > 0,
        q=None if experience.regrets is None else -experience.regrets,
    ).filter_states(experience.best.any(axis=1))
    if not len(problem):
        return [], symbol_table
    learned = create_learner("lists", exceptions=False).fit(_merge_equal_states(problem))
    if (order_features := OrderFeatures(problem.states, changing_names)).is_applicable:
        learned = _prefer_comparisons(learned, problem, order_features)
    rules = []
    for rule in learned.rules:
        assert isinstance(rule.subject, int | float | str | CandidateAction)
        rules.append(replace(rule, conclusion=Preference("best", rule.subject)))
    definitions = {**symbol_table.definitions, **learned.definitions}
    return rules, replace(symbol_table, definitions=definitions)


def _prefer_comparisons(
    unrestricted: RuleSet, problem: InductionProblem, order_features: OrderFeatures
) -> RuleSet:
    """Return a list that only compares coordinates with each other, unless it is much worse."""
    learner = create_learner(
        "lists", exceptions=False, comparisons=False, constructed_features=False
    )
    rules = [
        replace(rule, conditions=tuple(map(order_features.restore_condition, rule.conditions)))
        for rule in learner.fit(
            _merge_equal_states(order_features.transform_problem(problem))
        ).rules
    ]
    restricted = problem.create_rule_set(rules, "first")
    max_errors = MAX_ERROR_RATIO * len(find_errors(unrestricted, problem))
    max_errors += MAX_EXTRA_ERROR_SHARE * len(problem)
    is_accurate = len(find_errors(restricted, problem)) <= max_errors
    is_short = restricted.symbols <= MAX_SIZE_RATIO * unrestricted.symbols
    return restricted if is_accurate and is_short else unrestricted


def _merge_equal_states(problem: InductionProblem) -> InductionProblem:
    """A learner needs distinct states. Each accepts the actions of least total cost in its copies."""
    states = problem.states
    count, groups = group_rows(states.codes, list(map(len, states.levels)))
    if count == len(problem):
        return problem
    costs = np.column_stack([np.bincount(groups, column) for column in problem.costs.T])
    weights = np.bincount(groups).astype(np.float64)
    return replace(
        problem.take(np.unique(groups, return_index=True)[1]),
        acceptable=costs == costs.min(axis=1, keepdims=True),
        weights=weights,
        q=None if problem.q is None else -costs / weights[:, None],
    )
