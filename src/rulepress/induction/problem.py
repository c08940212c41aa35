"""The InductionProblem: the input of every rule learner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rulepress._utils.exceptions import InputError
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.data.features import States
from rulepress.data.table import DEFAULT_TOLERANCE, Action, Table
from rulepress.expressions.nodes import Expression, count_symbols
from rulepress.expressions.parser import parse_expression
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.rules.rule import Rule
from rulepress.rules.ruleset import RuleSet
from rulepress.rules.states import build_symbol_table

_PER_STATE_FIELDS = (
    "acceptable",
    "weights",
    "visited",
    "q",
    "values",
    "legal",
    "visits",
    "variance",
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class InductionProblem:
    """The states that constrain the rules, and the cost of each action in each of them.

    Every state has an acceptable action, except in a value table, which has no actions. Learners
    use each definition in `symbol_table` and each of `extra_terms` like a feature.
    """

    states: States
    symbol_table: SymbolTable
    acceptable: Array  # [state, action]: ties with the best action, or is allowed
    weights: Array  # [state]
    visited: Array  # [state]; an unvisited state only excludes its missing entries
    q: Array | None = None  # [state, action]; NaN where the table has no entry
    values: Array | None = None  # [state], of a value table
    legality: Expression | None = None
    legal: Array | None = None  # [state, action]: the value of `legality`
    visits: Array | None = None  # [state, action], or [state, 1]
    variance: Array | None = None  # [state, action]: of the estimate in `q`
    extra_terms: tuple[Expression, ...] = ()  # checked expressions that conditions may test
    tolerance: float = DEFAULT_TOLERANCE  # relative, for ties
    binned_features: frozenset[str] = frozenset()  # these take only threshold conditions

    @classmethod
    def from_table(
        cls,
        table: Table,
        symbol_table: SymbolTable | None = None,
        *,
        tolerance: float = DEFAULT_TOLERANCE,
    ) -> Self:
        """Take definitions and action attributes from `symbol_table`, and the rest from `table`."""
        own = build_symbol_table(table.features, table.actions)
        symbol_table = own if symbol_table is None else replace(symbol_table, features=own.features)
        has_actions = table.values is None
        problem = cls(
            states=table.states,
            symbol_table=symbol_table,
            acceptable=table.get_acceptable_actions(tolerance)
            if has_actions
            else np.zeros((len(table), 0), np.bool_),
            weights=np.ones(len(table)) if table.weights is None else table.weights,
            visited=table.visited,
            q=table.q,
            values=table.values,
            legality=None
            if table.legality is None
            else symbol_table.check_condition(parse_expression(table.legality)),
            legal=table.legal,
            visits=table.visits,
            variance=table.variance,
            tolerance=tolerance,
            binned_features=frozenset(getattr(table.environment, "bins", None) or ()),
        )
        return problem.filter_states(problem.acceptable.any(axis=1)) if has_actions else problem

    def __len__(self) -> int:
        return len(self.states)

    @property
    def actions(self) -> tuple[Action, ...]:
        return self.symbol_table.actions

    @cached_property
    def costs(self) -> Array:
        """[state, action]: 0 if acceptable, else the regret, or 1 in a table of allowed actions.

        A missing entry costs its state's maximum regret, and at least the mean of those maxima.
        """
        if self.q is None:
            return (~self.acceptable).astype(np.float64)
        regret = np.fmax.reduce(self.q, axis=1, keepdims=True) - self.q.astype(np.float64)
        regret[self.acceptable] = 0
        maxima = np.fmax.reduce(regret, axis=1, keepdims=True)
        typical = maxima[maxima > 0].mean() if (maxima > 0).any() else 1.0
        return np.where(np.isnan(regret), np.maximum(maxima, typical), regret)

    def take(self, rows: Array) -> Self:
        """Return the problem restricted to the states at the indices `rows`."""
        arrays = {name: getattr(self, name) for name in _PER_STATE_FIELDS}
        subsets = {name: array[rows] for name, array in arrays.items() if array is not None}
        return replace(self, states=self.states.take(rows), **subsets)

    def to_labels(self) -> Self:
        """Return the problem in which every error costs the same."""
        return replace(self, q=None, variance=None, weights=np.ones(len(self)))

    def filter_states(self, mask: Array) -> Self:
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def require_actions(self) -> None:
        if self.values is not None:
            raise InputError(
                "this table has values but no actions; use "
                f"{format_parameter('method', 'patterns')} or {format_parameter('method', 'clusters')}"
            )

    def count_shared_symbols(self, expressions: Sequence[Expression] = ()) -> int:
        """Return the symbols of the legality, and of the knowledge that `expressions` use."""
        rules = self.create_rule_set([Rule((e,), self.actions[0]) for e in expressions], "first")
        return rules.symbols - len(expressions) - sum(map(count_symbols, expressions))

    def create_rule_set(self, rules: Sequence[Rule], select: str) -> RuleSet:
        """Return `rules` with the problem's features, legality and the definitions that they use."""
        rule_set = RuleSet(self.states.features, self.actions, rules, select, legal=self.legality)
        return rule_set.attach_definitions(self.symbol_table)
