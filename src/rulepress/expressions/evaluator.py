"""Evaluate checked expressions on whole columns."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.types import Array
from rulepress.expressions.nodes import (
    CandidateAction,
    Constant,
    Expression,
    Literal,
    Lookup,
    Name,
    Operation,
    iter_nodes,
    make_conjunction,
)
from rulepress.expressions.operators import OPERATORS
from rulepress.expressions.printer import format_expression
from rulepress.expressions.symbol_table import SymbolTable


class StringInterner(dict[str, int]):
    """A code for each text, shared by all text features so that any two can be compared."""

    def __missing__(self, text: str) -> int:
        return self.setdefault(text, len(self))


def can_fail(node: Expression) -> bool:
    """Return whether `node` has a division or a lookup, which earlier conditions may guard."""
    return any(
        isinstance(part, Lookup)
        or (isinstance(part, Operation) and OPERATORS[part.operator].needs_divisor)
        for part in iter_nodes(node)
    )


def guard_conditions(conditions: Sequence[Expression]) -> list[Expression]:
    """Make conditions safe to evaluate separately: one that can fail includes those before it."""
    return [
        make_conjunction(tuple(conditions[: index + 1])) if can_fail(condition) else condition
        for index, condition in enumerate(conditions)
    ]


class EvaluationContext:
    """Some states, as columns by feature name, and optionally a candidate action.

    A source is a float64 column, or a function that returns the raw numbers or, given `True`,
    validates and converts them. Compiled `predict` reads the raw numbers and validates them itself.
    With `is_strict` false, an undefined expression has an arbitrary value and raises no error.
    """

    def __init__(
        self,
        symbol_table: SymbolTable,
        columns: Mapping[str, Array | Callable[[bool], Array]],
        texts: StringInterner,
        size: int,
        *,
        is_strict: bool = True,
    ) -> None:
        self.symbol_table, self.sources, self.texts, self.size = symbol_table, columns, texts, size
        self.is_strict = is_strict
        self.matrix: Array | None = None  # [state, feature], if the columns are views of one
        self.action: int | None = None
        self._validated: dict[str, Array] = {}
        self._state_definitions: dict[str, Any] = {}
        self._action_definitions: dict[str, Any] = {}

    @property
    def columns(self) -> Mapping[str, Array]:
        if not self._validated:
            self._validated.update(
                {
                    n: source(True) if callable(source) else source
                    for n, source in self.sources.items()
                }
            )
        return self._validated

    def get_raw_column(self, name: str) -> Array:
        source = self.sources[name]
        return source(False) if callable(source) else source

    def with_action(self, action: int) -> EvaluationContext:
        """Return the same states, with the action at this index as the candidate."""
        context = copy(self)
        context.action, context._action_definitions = action, {}
        return context

    def take(self, rows: Array | slice) -> EvaluationContext:
        columns = {name: column[rows] for name, column in self.columns.items()}
        size = len(range(self.size)[rows]) if isinstance(rows, slice) else len(rows)
        context = EvaluationContext(
            self.symbol_table, columns, self.texts, size, is_strict=self.is_strict
        )
        context.action = self.action
        return context

    def evaluate(self, node: Expression) -> Array:
        """Return one value a state: booleans for a condition, and otherwise float64."""
        with np.errstate(all="ignore"):
            result = self._evaluate(node, True)
        return result if np.ndim(result) else np.full(self.size, result)

    def get_constant(self, node: Expression, row: int) -> Constant:
        """Return the value of `node` in one state, as a user would write it."""
        value, kind = self.evaluate(node)[row], self.symbol_table.infer_type(node).kind
        if kind == "text":
            return list(self.texts)[int(value)]
        if kind == "truth":
            return "true" if value else "false"
        return int(value) if float(value).is_integer() else float(value)

    def _evaluate(self, node: Expression, is_reached: Any) -> Any:
        """`is_reached` marks the states in which `and` and `or` have not short-circuited."""
        match node:
            case Literal(value):
                return np.float64(self.texts[value] if isinstance(value, str) else value)
            case Name(name):
                return self.columns[name] if name in self.sources else self._get_definition(name)
            case CandidateAction():
                assert self.action is not None
                value = self.symbol_table.get_action_values(node)[self.action]
                return self._evaluate(Literal(value), is_reached)
            case Lookup():
                return self._evaluate_lookup(node, is_reached)
        assert isinstance(node, Operation)
        operator = OPERATORS[node.operator]
        if node.operator in ("and", "or"):
            result = self._evaluate(node.operands[0], is_reached)
            for operand in node.operands[1:]:
                if self.is_strict:
                    is_reached = is_reached & (result if node.operator == "and" else ~result)
                result = operator.ufunc(result, self._evaluate(operand, is_reached))
            return result
        values = [self._evaluate(operand, is_reached) for operand in node.operands]
        if operator.operand_kind != "truth":
            values = [np.asarray(value, np.float64) for value in values]
        if operator.needs_divisor and self.is_strict:
            self._raise_if_any(is_reached & (values[1] == 0), node, "divides by zero")
        return operator.ufunc(*values)

    def _get_definition(self, name: str) -> Any:
        symbol_table = self.symbol_table
        uses_action = name in symbol_table.action_definitions
        cache = self._action_definitions if uses_action else self._state_definitions
        if name not in cache:
            # Dependencies are evaluated first, in order, so that the recursion stays shallow.
            dependencies = symbol_table.find_dependencies([symbol_table.definitions[name]])
            for other in symbol_table.definitions:
                if other in dependencies:
                    self._get_definition(other)
            cache[name] = self._evaluate(symbol_table.definitions[name], True)
        return cache[name]

    def _evaluate_lookup(self, node: Lookup, is_reached: Any) -> Array:
        is_positional = self.symbol_table.is_indexed_by_position(node)
        index = self.action if is_positional else self._evaluate(node.index, is_reached)
        index = np.asarray(index, np.float64)
        members = [self._evaluate(Name(name), is_reached) for name in node.members]
        is_valid = (index >= 0) & (index < len(members)) & (np.floor(index) == index)
        if self.is_strict:
            reason = f"has an index outside 0 to {len(members) - 1}"
            self._raise_if_any(is_reached & ~is_valid, node, reason)
        indices = np.where(is_valid, index, 0).astype(np.intp)
        if not indices.ndim:
            return np.asarray(members[int(indices)], np.float64)
        table = np.array(np.broadcast_arrays(*members, index)[:-1], np.float64)
        return table.take(indices * self.size + np.arange(self.size))

    def _raise_if_any(self, is_undefined: Any, node: Expression, reason: str) -> None:
        if not self.size or not np.any(is_undefined):
            return
        row = int(np.argmax(np.broadcast_to(is_undefined, self.size)))
        names = self.symbol_table.find_dependencies([node])
        values = [f"{n} = {self.get_constant(Name(n), row)}" for n in self.columns if n in names]
        if self.action is not None and self.symbol_table.mentions_action(node):
            values.append(f"action = {self.symbol_table.actions[self.action]}")
        location = f"where {', '.join(values[-8:])}" if values else "in every state"
        raise InputError(
            f"{quote_value(format_expression(node))} {reason} {location}; "
            "put a condition that excludes this before it, joined with 'and'"
        )
