"""Extraction in an environment: check the rules' return against the table's, and keep it."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from rulepress._utils import progress
from rulepress._utils.exceptions import CheckError, InputError
from rulepress._utils.parameters import format_parameter
from rulepress.data.table import Table
from rulepress.distillation.return_search.binning import (
    fit_on_bin_indices,
)
from rulepress.distillation.return_search.default_list import fit_default_list
from rulepress.distillation.return_search.exact import ExactObjective
from rulepress.distillation.return_search.fitter import ListFitter, ProblemFactory
from rulepress.distillation.return_search.objective import Candidate, ReturnObjective, get_rank
from rulepress.distillation.return_search.sampled import SampledObjective
from rulepress.distillation.return_search.strategies import minimize_list, repair_list
from rulepress.envs.decoding import make_size_error
from rulepress.envs.rule_policy import RulesPolicy
from rulepress.evaluation.policies import can_act
from rulepress.evaluation.returns import Evaluation, ReturnEvaluator, is_better_than_random
from rulepress.induction.learner import RuleLearner
from rulepress.induction.learners.lists import ListLearner
from rulepress.rules.ruleset import RuleSet

_JSON_KEYS = ("return", "standard_error", "episodes", "env", "discount", "max_steps")


class ReturnOptions(Protocol):
    """The parameters of `extract` that the return search reads."""

    @property
    def learner(self) -> RuleLearner: ...
    @property
    def tolerance(self) -> float: ...
    @property
    def slack(self) -> float: ...
    @property
    def episodes(self) -> int | None: ...
    @property
    def keep_return(self) -> bool: ...
    @property
    def permissive(self) -> bool: ...


class ReturnComparison(NamedTuple):
    """The returns of the rules, of the table's greedy policy, and of a uniformly random policy."""

    rules_return: Evaluation
    table_return: Evaluation | None  # None for a table that cannot act
    random_return: Evaluation
    beats_random: bool  # whether the rules' return is significantly higher

    def to_dict(self) -> dict[str, Any]:
        values = self.rules_return.to_dict()
        return {key: values[key] for key in _JSON_KEYS} | {
            "table_return": self.table_return and self.table_return.value,
            "random_return": self.random_return.value,
            "beats_random": self.beats_random,
        }

    def __str__(self) -> str:
        rules = self.rules_return
        table = f", the table's {self.table_return.format_value()}" if self.table_return else ""
        random = f" That is no better than random play ({self.random_return.format_value()})."
        text = f"The rules' return is {rules.format_value()}{table} ({rules.format_method()})."
        return text if self.beats_random else text + random


def extract_with_return(
    table: Table, create_problem: ProblemFactory, options: ReturnOptions
) -> tuple[RuleSet, ReturnComparison]:
    """Raise CheckError if the rules lose more than `slack`, unless their size is limited."""
    env, learner = table.environment, options.learner

    def induce(target: Table) -> RuleSet:
        return learner.fit(create_problem(target))

    evaluator = ReturnEvaluator(env, options.episodes, learner.seed)
    if not can_act(table):
        if options.keep_return:
            raise InputError(
                f"{format_parameter('keep_return')} needs {format_parameter('bins')}, "
                f"for the table to act in {env.name}"
            )
        progress.warn("The table's states are not on bins, so it has no return to compare.")
        rules = induce(table)
        policy = RulesPolicy(rules, env, range(len(env.actions)))
        return rules, _compare_returns(evaluator, evaluator.evaluate(policy, parallel=True), None)

    objective = _create_objective(table, evaluator, options)
    if isinstance(learner, ListLearner):
        candidate = _search_lists(ListFitter(objective, learner, create_problem), table, options)
    else:
        candidate = objective.evaluate_rules(
            fit_on_bin_indices(table, induce) if env.bins else induce(table)
        )
    returns = _compare_returns(
        evaluator, objective.summarize_candidate(candidate), objective.table_return
    )
    loss = objective.table_return.value - returns.rules_return.value
    if loss > options.slack + 1e-9 * abs(candidate.value):
        limit_names = [
            n for n in ("max_rules", "max_symbols", "max_conditions") if getattr(learner, n, None)
        ]
        if not isinstance(learner, ListLearner):
            limit_names = [name for name in limit_names if name == "max_rules"]
        if not limit_names:
            raise CheckError(
                f"{returns} So the rules were not saved. Use "
                f"{format_parameter('method', 'lists')}, which keeps "
                f"the return, or accept the loss with {format_parameter('slack', _round_up(loss))}"
            )
        progress.warn(
            f"No rules were found within {format_parameter(limit_names[0])} that keep the return: "
            f"these lose {loss:.4g}."
        )
    return candidate.rules, returns


def _search_lists(fitter: ListFitter, table: Table, options: ReturnOptions) -> Candidate:
    objective, learner = fitter.objective, fitter.learner
    acceptable = objective.table.get_acceptable_actions(options.tolerance)
    if options.permissive:  # the action sets of the visited states must stay complete
        pinned = objective.pin_reference(
            acceptable, objective.reference_rows & ~acceptable.any(axis=1)
        )
        return objective.evaluate_rules(fitter.fit_table(objective.build_allowed_table(pinned)))
    if options.keep_return:
        return minimize_list(fitter, acceptable)
    if learner.is_exact and learner.exact:
        return repair_list(fitter, acceptable)
    if learner.is_exact:
        return fit_default_list(fitter, table, acceptable)
    default_candidate = objective.evaluate_rules(fitter.fit_table(table))
    if default_candidate.meets_target and fitter.is_within_limits(default_candidate.rules):
        return default_candidate
    candidates = default_candidate, minimize_list(fitter, acceptable)
    return max((c for c in candidates if fitter.is_within_limits(c.rules)), key=get_rank)


def _compare_returns(
    evaluator: ReturnEvaluator, rules_return: Evaluation, table_return: Evaluation | None
) -> ReturnComparison:
    env, random_return = evaluator.env, evaluator.evaluate_random_policy()
    beats_random = is_better_than_random(env, rules_return, random_return)
    if (
        not beats_random
        and table_return
        and not is_better_than_random(env, table_return, random_return)
    ):
        progress.warn(
            f"The table's greedy policy does no better than random play in {env.name} "
            f"({table_return.format_value()} against {random_return.format_value()}). Check that it was "
            "trained in this environment, with the same arguments, feature order, action order and bins."
        )
    return ReturnComparison(rules_return, table_return, random_return, beats_random)


def _create_objective(
    table: Table, evaluator: ReturnEvaluator, options: ReturnOptions
) -> ReturnObjective:
    env = evaluator.env
    if env.state_count and env.decoder is None and 2 * len(table) <= env.state_count:
        rows = table.states.find(env.get_feature_columns(range(env.state_count)))
        numbers = np.flatnonzero(rows >= 0)
        if len(numbers) and (
            numbers[-1] == len(table) - 1 or (table.states.is_grid and numbers[0] == 0)
        ):
            raise make_size_error(table, env, env.state_count)  # it covers all of a smaller map
    if evaluator.model is None:
        return SampledObjective(table, evaluator, options.slack)
    return ExactObjective(table, evaluator, options.tolerance, options.slack, options.permissive)


def _round_up(number: float) -> float:
    """Round up to two significant digits."""
    unit = 10.0 ** (math.floor(math.log10(number)) - 1)
    return float(f"{(math.floor(number / unit) + 1) * unit:.3g}")
