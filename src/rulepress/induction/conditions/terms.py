"""Terms: the features, definitions and constructed expressions that conditions can test."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.types import Array
from rulepress.data.columns import Column
from rulepress.data.features import Feature, States, encode_feature
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.expressions.nodes import (
    CandidateAction,
    Expression,
    Literal,
    Name,
    Operation,
    count_symbols,
    make_operation,
)
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.induction.conditions.thresholds import make_bound_condition
from rulepress.rules.states import bind_states

type EncodedTerm = tuple[Feature, Array, Array]  # as `encode_feature` returns it


@dataclass(frozen=True, eq=False)
class Terms:
    """Expressions, with their values in each row. A row is a state, or a state and an action."""

    expressions: tuple[Expression, ...]
    rows: States  # one feature for each expression
    symbol_table: SymbolTable
    levels: tuple[Array, ...]  # [term][code]: the number; equal categories share one across terms
    is_ordered: Array  # [term]: numeric, not categorical
    is_integer: Array  # [term]: also true of categories
    is_derived: Array  # [term]: computed from the features, so subject to rounding
    allows_equality: Array  # [term]: false for measured floats and bins
    allows_comparison: Array  # [term]: with another term; false if a value stands for a range

    @classmethod
    def from_states(
        cls,
        states: States,
        symbol_table: SymbolTable,
        extra_terms: Sequence[Expression] = (),
        *,
        binned_features: Collection[str] = (),
    ) -> Self:
        """Return the features, then the definitions and `extra_terms` that ignore the action."""
        terms = _encode_state_terms(states, symbol_table, extra_terms)
        return cls._from_encoded(terms, symbol_table, binned_features)

    @classmethod
    def from_state_action_pairs(
        cls,
        states: States,
        symbol_table: SymbolTable,
        state_indices: Array,
        action_indices: Array,
        action_terms: Sequence[Expression],
        extra_terms: Sequence[Expression] = (),
        *,
        excluded_features: Collection[str] = (),
    ) -> Self:
        """Return the terms of `from_states`, then `action_terms`, with one row for each pair."""
        terms = {
            term: (feature, levels, codes[state_indices])
            for term, (feature, levels, codes) in _encode_state_terms(
                states, symbol_table, extra_terms
            ).items()
            if not (isinstance(term, Name) and term.name in excluded_features)
        }
        bind = cache(lambda count: bind_all_features(symbol_table, states.take(slice(count))))
        for term in action_terms:
            is_constant = isinstance(term, CandidateAction)  # the same in every state
            feature, levels, codes = encode_action_term(bind(1 if is_constant else None), term)
            indices = (
                action_indices if is_constant else action_indices * len(states) + state_indices
            )
            terms[term] = feature, levels, codes[indices]
        return cls._from_encoded(terms, symbol_table, ())

    @classmethod
    def _from_encoded(
        cls,
        terms: dict[Expression, EncodedTerm],
        symbol_table: SymbolTable,
        binned_features: Collection[str],
    ) -> Self:
        rows, numbers = States(*zip(*terms.values(), strict=True)), dict[str, int]()
        levels = tuple(
            np.array([numbers.setdefault(text, len(numbers)) for text in feature.categories], float)
            if feature.kind == "category"
            else own_levels
            for feature, own_levels in zip(rows.features, rows.levels, strict=True)
        )
        kinds = np.array([feature.kind for feature in rows.features])
        is_binned = np.array([name in binned_features for name in rows.names])
        has_cells = np.array([feature.cell_width is not None for feature in rows.features])
        is_action = np.array([isinstance(term, CandidateAction) for term in terms])
        return cls(
            tuple(terms),
            rows,
            symbol_table,
            levels,
            is_ordered=kinds != "category",
            is_integer=kinds != "float",
            is_derived=np.array([name not in symbol_table.features for name in rows.names]),
            allows_equality=((kinds != "float") & ~is_binned) | is_action,
            allows_comparison=~(is_binned | has_cells),
        )

    def __len__(self) -> int:
        return len(self.expressions)

    @property
    def row_count(self) -> int:
        return len(self.rows)

    def take(self, rows: Array | slice) -> Self:
        return replace(self, rows=self.rows.take(rows))

    @cached_property
    def columns(self) -> Array:
        """[1 + term, row]: float64, padded with zeros to a multiple of 64 rows. Column 0 is zero."""
        columns = np.zeros((len(self) + 1, -(-self.row_count // 64) * 64))
        for column, levels, codes in zip(columns[1:], self.levels, self.rows.codes, strict=True):
            np.take(levels, codes, out=column[: self.row_count], mode="clip")
        return columns

    @cached_property
    def symbol_counts(self) -> Array:
        return np.array([count_symbols(term) for term in self.expressions])

    @cached_property
    def is_boolean(self) -> Array:
        return np.array([_is_boolean(term, self.symbol_table) for term in self.expressions])

    @cached_property
    def is_flag(self) -> Array:
        """[term]: its values are exactly the numbers 0 and 1."""
        has_two_levels = [len(levels) == 2 and levels.tolist() == [0, 1] for levels in self.levels]
        return self.is_ordered & self.allows_equality & has_two_levels

    def make_bound(self, term: int, last_below: int, *, upper: bool) -> Operation:
        expression = self.expressions[term]
        return make_bound_condition(self.rows, term, last_below, upper=upper, term=expression)

    def make_membership(
        self, term: int, codes: Sequence[int], *, negated: bool = False
    ) -> Expression:
        members = [Literal(self.rows.get_value(term, code)) for code in codes]
        operators = ("==", "!=") if len(members) == 1 else ("in", "not in")
        condition = make_operation(operators[negated], self.expressions[term], *members)
        return (
            simplify_boolean_test(condition, self.symbol_table)
            if self.is_boolean[term]
            else condition
        )

    def make_range(
        self, term: int, low: int, high: int, excluded: Collection[int] = ()
    ) -> list[Expression]:
        """Return the fewest conditions that admit the codes `low` to `high`, except `excluded`."""
        levels = self.levels[term]
        if self.is_ordered[term]:
            while low in excluded and low < high:
                low += 1
            while high in excluded and low < high:
                high -= 1
        gaps = sorted(code for code in excluded if low <= code <= high)
        bounds = [(low - 1, False)] * (low > 0) + [(high, True)] * (high < len(levels) - 1)
        member_count, condition_count = high + 1 - low - len(gaps), len(bounds) + len(gaps)
        if not self.is_ordered[term]:
            use_set = member_count <= condition_count or low == high
        elif member_count == len(bounds) == condition_count == 1:
            # An extreme value of a scale such as 10, 20, 30 gets a bound, which holds near it too.
            use_set = levels[bounds[0][0] + 1] - levels[bounds[0][0]] == 1
        else:
            use_set = member_count < condition_count
        if use_set and member_count and self.allows_equality[term]:
            members = [code for code in range(low, high + 1) if code not in excluded]
            return [self.make_membership(term, members)]
        conditions: list[Expression] = [
            self.make_bound(term, code, upper=upper) for code, upper in bounds
        ]
        if len(conditions) == 2 and self.allows_comparison[term]:  # prints as `1 < x <= 4`
            lower = self.make_bound(term, low - 1, upper=False)
            conditions[0] = make_operation(lower.operator.replace(">", "<"), *lower.operands[::-1])
        return conditions + ([self.make_membership(term, gaps, negated=True)] if gaps else [])


def bind_all_features(symbol_table: SymbolTable, states: States) -> EvaluationContext:
    return bind_states(symbol_table, symbol_table.features, states)


def get_action_terms(
    symbol_table: SymbolTable, extra_terms: Sequence[Expression] = ()
) -> list[Expression]:
    """Return the definitions and `extra_terms` that depend on the action, then its attributes."""
    derived = (*map(Name, symbol_table.definitions), *extra_terms)
    return [
        *filter(symbol_table.mentions_action, derived),
        *map(CandidateAction, symbol_table.attributes),
    ]


def encode_action_term(context: EvaluationContext, term: Expression) -> EncodedTerm:
    """Evaluate `term` in all states, for each action in turn."""
    action_indices = range(len(context.symbol_table.actions))
    return _encode_term(term, list(map(context.with_action, action_indices)))


def simplify_boolean_test(condition: Expression, symbol_table: SymbolTable) -> Expression:
    """Rewrite `flag == 1` as `flag`, and `flag == 0` as `not flag`."""
    match condition:
        case Operation("==" | "!=" as operator, (term, Literal(0 | 1 as value))):
            if _is_boolean(term, symbol_table):
                return term if (operator == "==") == bool(value) else make_operation("not", term)
    return condition


def _is_boolean(term: Expression, symbol_table: SymbolTable) -> bool:
    return symbol_table.infer_type(term).kind == "truth"


def _encode_state_terms(
    states: States, symbol_table: SymbolTable, extra_terms: Sequence[Expression]
) -> dict[Expression, EncodedTerm]:
    features = zip(states.features, states.levels, states.codes, strict=True)
    terms: dict[Expression, EncodedTerm] = {Name(each[0].name): each for each in features}
    derived = (*map(Name, symbol_table.definitions), *extra_terms)
    if state_terms := [term for term in derived if not symbol_table.mentions_action(term)]:
        context = bind_all_features(symbol_table, states)
        terms |= {term: _encode_term(term, [context]) for term in state_terms if term not in terms}
    return terms


def _encode_term(term: Expression, contexts: list[EvaluationContext]) -> EncodedTerm:
    symbol_table = contexts[0].symbol_table
    name = term.name if isinstance(term, Name) else symbol_table.format(term)
    values = np.concatenate([context.evaluate(term) for context in contexts])
    if symbol_table.infer_type(term).kind == "text":
        numbers, codes = np.unique(values.astype(np.int64), return_inverse=True)
        texts = list(contexts[0].texts)
        feature = Feature(name, "category", tuple(texts[number] for number in numbers.tolist()))
        return feature, np.arange(len(numbers), dtype=np.float64), codes.astype(np.int32)
    if not np.isfinite(values).all():
        raise InputError(
            f"the definition {quote_value(name)} overflows in some state; scale it down"
        )
    return encode_feature(Column(name, values))
