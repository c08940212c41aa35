"""The return constraint on a rule list, expressed in terms of a table's rows."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.columns import Column
from rulepress.data.table import Table
from rulepress.envs.environment import Environment
from rulepress.envs.rollouts import EpisodeResults
from rulepress.envs.rule_policy import RulesPolicy
from rulepress.evaluation.legality import apply_legality
from rulepress.evaluation.returns import Evaluation, ReturnEvaluator
from rulepress.expressions.parser import parse_expression
from rulepress.induction.definitions import define_repeated_terms
from rulepress.rules.ruleset import RuleSet
from rulepress.rules.states import build_symbol_table

RETURN_TOLERANCE = 1e-10  # relative
MAX_REPAIR_ROUNDS = 6  # after these, the rules must equal the reference policy


class Candidate(NamedTuple):
    rules: RuleSet
    value: float  # its return
    meets_target: bool
    actions: Array  # [row]: the action that the rules select
    visits: Array  # [row]: expected visits in an episode
    # For sampled returns only, and None after an early stop.
    episodes: EpisodeResults | None = None
    failed_episodes: Array | None = None  # [episode]: lost return, or took an illegal action


def get_rank(candidate: Candidate) -> tuple[bool, float, float]:
    """Higher is better: fewer symbols if the target is met, and otherwise a higher return."""
    if candidate.meets_target:
        return True, -define_repeated_terms(candidate.rules).symbols, candidate.value
    # Lists that all loop have equal returns, and the longest is then closest to the table.
    return False, float(f"{candidate.value:.10g}"), candidate.rules.symbols


class RegretEstimate(NamedTuple):
    """The cost of deviating from one policy that meets the target."""

    regret: Array  # [row, action]: the loss from taking the action once; 0 for the policy's own
    visits: Array  # [row]
    margin: float  # the policy's return minus the target


class ReturnObjective(ABC):
    """Evaluates candidates with a ReturnEvaluator, and attributes their losses to rows."""

    evaluator: ReturnEvaluator
    table: Table  # has a row for every state that the reference policy reaches
    reference_actions: Array  # [row]: acceptable actions that meet the target
    reference_rows: Array  # [row]: whether the reference policy reaches it
    table_return: Evaluation
    target: float
    # Among many candidates, some meet a sampled target by chance. If this is set, they must
    # also meet it on a second set of seeds.
    requires_validation = False

    @abstractmethod
    def evaluate_rules(self, rules: RuleSet, *, may_stop_early: bool = False) -> Candidate:
        """With `may_stop_early`, a clear miss of the target may be estimated from fewer episodes."""

    @abstractmethod
    def restrict_actions(self, acceptable: Array, failed: Candidate) -> Array:
        """Return a subset of `acceptable` that excludes the failure of the candidate."""

    @property
    @abstractmethod
    def regret_estimates(self) -> list[RegretEstimate]:
        """Estimates for one or more policies, in increasing order of margin."""

    @abstractmethod
    def find_better_candidate(self, incumbent: Candidate, lists: list[RuleSet]) -> Candidate | None:
        """Return the best of `lists`, if its return is significantly above the incumbent's."""

    @abstractmethod
    def summarize_candidate(self, candidate: Candidate) -> Evaluation: ...

    @property
    def is_exact(self) -> bool:
        return self.evaluator.model is not None

    @property
    def is_noise_free(self) -> bool:
        """Whether the table's values are known to have no estimation error."""
        return False

    def has_exhausted_steps(self, effort: float) -> bool:
        """Whether a search at `effort` has sampled all the episodes that it may."""
        return False

    def create_policy(self, rules: RuleSet) -> RulesPolicy:
        return RulesPolicy(rules, self._unbinned_env, range(len(rules.actions)))

    @cached_property
    def _unbinned_env(self) -> Environment:
        """Rules are evaluated as they are deployed: on raw observations."""
        env: Environment = self.table.environment
        return replace(env, bins={}) if env.bins else env

    def reaches_target(self, value: float) -> bool:
        return value >= self.target - RETURN_TOLERANCE * abs(self.target)

    def pin_reference(self, acceptable: Array, row_mask: Array) -> Array:
        return pin_actions(self.reference_actions, acceptable, row_mask)

    def build_allowed_table(self, acceptable: Array) -> Table:
        return replace(self.table, q=None, allowed=acceptable, weights=None)

    @property
    def available_actions(self) -> Array:
        """[row, action]: all but the table's missing entries."""
        if self.table.q is None:
            return np.ones((len(self.table), len(self.table.actions)), np.bool_)
        present = ~np.isnan(self.table.q)
        return present | ~present.any(axis=1, keepdims=True)


def pin_actions(actions: Array, acceptable: Array, row_mask: Array) -> Array:
    """Return `acceptable` with only `actions[row]` in each row of `row_mask`."""
    return np.where(
        row_mask[:, None], actions[:, None] == np.arange(acceptable.shape[1]), acceptable
    )


def add_missing_states(table: Table, columns: list[Column]) -> tuple[Table, Array]:
    """Add an unvisited row for each new state in `columns`, and return each state's row too."""
    states, old_rows, new_rows = table.states.union(columns)
    fields: dict[str, Any] = {"learned": table.visited, "q": table.q, "allowed": table.allowed}
    for name, values in fields.items():
        if values is not None:
            fields[name] = np.zeros((len(states), *values.shape[1:]), values.dtype)
            fields[name][old_rows] = values
    extended = replace(
        table, states=states, weights=None, visits=None, variance=None, legal=None, **fields
    )
    if table.legality is not None:
        symbol_table = build_symbol_table(table.features, table.actions)
        legal = symbol_table.check_condition(parse_expression(table.legality))
        extended = apply_legality(extended, symbol_table, legal)
    return extended, new_rows
