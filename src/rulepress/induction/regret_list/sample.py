"""A sample of an InductionProblem, with cached values of terms, conditions and consequents."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.types import Array
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.expressions.nodes import Expression, Name
from rulepress.induction.problem import InductionProblem
from rulepress.induction.regret_list.model import Condition, Consequent, ListRule, Term, TermKind
from rulepress.rules.states import bind_states

MAX_LEVELS = 2048  # of one term; more are merged by quantile
NO_ACTION = -1
CAP_QUANTILE = 0.1  # of the states' ranges of regret; beyond it, influence grows as a square root
COMPARATORS = {
    "<=": np.less_equal,
    ">": np.greater,
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    ">=": np.greater_equal,
}


class Encoding(NamedTuple):
    levels: Array  # ascending; the largest value of each code
    codes: Array  # [state], uint16
    is_exact: bool  # each code has one value


class Outcome(NamedTuple):
    actions: Array  # [state]: an index, or NO_ACTION where the rule is skipped
    applicable: Array  # [state]
    costs: Array  # [state]; meaningless where the rule is skipped


class Sample:
    def __init__(self, problem: InductionProblem, context: EvaluationContext | None = None) -> None:
        symbol_table = problem.symbol_table
        self.problem = problem
        self.context = context or bind_states(symbol_table, symbol_table.features, problem.states)
        self._values: dict[Term, Array] = {}
        self._encodings: dict[Term, Encoding] = {}
        self._outcomes: dict[Consequent, Outcome] = {}
        self._terms: dict[Expression, Term] = {}
        self._shared_symbol_counts: dict[frozenset[Term], int] = {}

    def __len__(self) -> int:
        return len(self.problem)

    def take(self, rows: Array) -> Self:
        subset = type(self)(self.problem.take(rows), self.context.take(rows))
        subset._terms = self._terms
        return subset

    @cached_property
    def weights(self) -> Array:
        """[state], with mean 1: the visits, times the reliability of the state's values."""
        weights = self.problem.weights.astype(np.float64)
        variance, q = self.problem.variance, self.problem.q
        if variance is not None and q is not None and np.isfinite(variance).any():
            known = np.isfinite(variance)
            noise = np.where(known, variance, variance[known].max())
            noise = np.where(np.isnan(q), 0, noise).max(axis=1)
            signal = np.mean(self.problem.costs.max(axis=1) ** 2)
            weights = weights * (signal / (signal + noise) if signal else 1)
        return weights / weights.mean() if weights.any() else np.ones(len(self))

    @cached_property
    def training_weights(self) -> Array:
        """[state]: `weights`, tempered so that a few very large regrets do not decide the fit."""
        ranges = self.weights * self.problem.costs.max(axis=1)
        if not ranges.any():
            return self.weights
        cap = np.quantile(ranges[ranges > 0], CAP_QUANTILE)
        weights = self.weights * np.sqrt(cap / np.maximum(ranges, cap))
        return weights / weights.mean()

    @cached_property
    def fallback_costs(self) -> Array:
        """[state]: the cost where no rule decides, so that the first legal action is taken."""
        legal = self.problem.legal
        return self.problem.costs[
            np.arange(len(self)), 0 if legal is None else legal.argmax(axis=1)
        ]

    @cached_property
    def continuous_names(self) -> frozenset[str]:
        """The features on which equality is meaningless."""
        floats = (f.name for f in self.problem.states.features if f.kind == "float")
        return self.problem.binned_features.union(floats)

    def create_term(self, expression: Expression) -> Term:
        """Return the one Term of `expression`, which all subsets of this sample share."""
        if expression not in self._terms:
            values = self._evaluate(expression)
            if isinstance(expression, Name) and not np.isfinite(values).all():
                raise InputError(
                    f"the definition {quote_value(expression.name)} overflows in some state; scale it down"
                )
            kind, level_count = self._infer_kind(expression, values), len(np.unique(values[:512]))
            term = self._terms[expression] = Term(expression, kind, level_count)
            self._values[term] = values
        return self._terms[expression]

    def count_shared_symbols(self, terms: frozenset[Term]) -> int:
        """Return the symbols of the legality, and of the knowledge that `terms` use."""
        if not self.problem.symbol_table.definitions and not self.problem.symbol_table.attributes:
            terms = frozenset()
        if terms not in self._shared_symbol_counts:
            expressions = [term.expression for term in terms]
            self._shared_symbol_counts[terms] = self.problem.count_shared_symbols(expressions)
        return self._shared_symbol_counts[terms]

    def get_values(self, term: Term) -> Array:
        """[state], or [state, action] for a term that mentions the action."""
        if term not in self._values:
            self._values[term] = self._evaluate(term.expression)
        return self._values[term]

    def get_encoding(self, term: Term) -> Encoding:
        if term not in self._encodings:
            values = self.get_values(term)
            levels = np.unique(values)
            is_exact = len(levels) <= MAX_LEVELS or term.kind == TermKind.CATEGORY
            if not is_exact:
                quantiles = np.sort(values)[np.linspace(0, len(values) - 1, MAX_LEVELS).astype(int)]
                levels = np.union1d(quantiles, levels[np.searchsorted(levels, 0, "right") - 1])
            codes = np.searchsorted(levels, values).astype(np.uint16)
            self._encodings[term] = Encoding(levels, codes, is_exact)
        return self._encodings[term]

    def match_condition(self, condition: Condition) -> Array:
        return COMPARATORS[condition.operator](self.get_values(condition.term), condition.value)

    def match_actions(self, conditions: tuple[Condition, ...]) -> Array:
        """[state, action]: the legal actions that meet `conditions`."""
        legal = self.problem.legal
        eligible = np.ones(self.problem.costs.shape, np.bool_) if legal is None else legal
        for condition in conditions:
            eligible = eligible & self.match_condition(condition)
        return eligible

    def match_rule(self, rule: ListRule) -> Array:
        matched = self.get_outcome(rule.consequent).applicable
        for condition in rule.conditions:
            matched = matched & self.match_condition(condition)
        return matched

    def get_outcome(self, consequent: Consequent) -> Outcome:
        if consequent not in self._outcomes:
            self._outcomes[consequent] = self._compute_outcome(consequent)
        return self._outcomes[consequent]

    def select_actions(self, rules: list[ListRule]) -> Array:
        """[state]: the index of the action that the list takes."""
        legal = self.problem.legal
        actions = np.zeros(len(self), np.int64) if legal is None else legal.argmax(axis=1)
        for rule in reversed(rules):
            np.copyto(
                actions, self.get_outcome(rule.consequent).actions, where=self.match_rule(rule)
            )
        return actions

    def get_error_share(self, rules: list[ListRule]) -> float:
        actions = self.select_actions(rules)
        return 1 - float(self.problem.acceptable[np.arange(len(self)), actions].mean())

    def _compute_outcome(self, consequent: Consequent) -> Outcome:
        legal, costs = self.problem.legal, self.problem.costs
        if isinstance(consequent, int):
            applicable = (
                np.ones(len(self), np.bool_) if legal is None else legal[:, consequent].copy()
            )
            actions = np.where(applicable, consequent, NO_ACTION)
            return Outcome(actions, applicable, np.ascontiguousarray(costs[:, consequent]))
        eligible = self.match_actions(consequent)
        applicable, first = eligible.any(axis=1), eligible.argmax(axis=1)
        actions = np.where(applicable, first, NO_ACTION)
        return Outcome(actions, applicable, costs[np.arange(len(self)), first])

    def _evaluate(self, expression: Expression) -> Array:
        if not self.problem.symbol_table.mentions_action(expression):
            return self.context.evaluate(expression).astype(np.float64, copy=False)
        indices = range(len(self.problem.actions))
        columns = [self.context.with_action(index).evaluate(expression) for index in indices]
        return np.stack(columns, axis=1, dtype=np.float64)

    def _infer_kind(self, expression: Expression, values: Array) -> TermKind:
        symbol_table = self.problem.symbol_table
        kind = symbol_table.infer_type(expression).kind
        if kind != "number":
            return TermKind.CATEGORY if kind == "text" else TermKind.BOOLEAN
        names = symbol_table.find_dependencies([expression])
        if names & self.continuous_names or not np.array_equal(values, np.rint(values)):
            return TermKind.CONTINUOUS
        states = self.problem.states
        if isinstance(expression, Name) and expression.name in symbol_table.features:
            values = states.levels[states.names.index(expression.name)]  # of the whole table
        is_flag = values.min() >= 0 and values.max() <= 1
        return TermKind.FLAG if is_flag else TermKind.INTEGER
