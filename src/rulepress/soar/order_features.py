"""Replace coordinates by their pairwise order, so that a learner cannot test them against constants.

A threshold on a coordinate can fit small layouts by coincidence, and then fails on larger ones.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import combinations

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.features import Feature, States
from rulepress.expressions.nodes import (
    Expression,
    Literal,
    Name,
    Operation,
    get_children,
    make_operation,
    replace_children,
)
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.induction.problem import InductionProblem
from rulepress.rules.states import build_symbol_table

MAX_COUNTER_LEVELS = 4  # a changing number with more levels is a coordinate
MAX_PAIRS = 150
_SIGNS = np.array([-1, 0, 1])
_SIGNS_BY_RELATION = {"<": {-1}, "==": {0}, ">": {1}, "<=": {-1, 0}, "!=": {-1, 1}, ">=": {0, 1}}


class OrderFeatures:
    """Each new feature is the sign of a difference. One operand changes within an episode."""

    def __init__(self, states: States, changing_names: Collection[str]) -> None:
        levels = {
            feature.name: values
            for feature, values in zip(states.features, states.levels, strict=True)
            if feature.kind != "category" and not set(values.tolist()) <= {0, 1}
        }
        self.coordinates = {
            name
            for name, values in levels.items()
            if name not in changing_names or len(values) > MAX_COUNTER_LEVELS
        }
        changing = self.coordinates.intersection(changing_names)
        axes = set(map(_get_axis, changing))
        pairs: list[tuple[Name, Name | Literal]] = [
            (Name(first), Name(second)) if first in changing else (Name(second), Name(first))
            for first, second in combinations((n for n in levels if n in self.coordinates), 2)
            if changing & {first, second} and len(axes & {_get_axis(first), _get_axis(second)}) < 2
        ]
        pairs += [(Name(n), Literal(0)) for n in levels if n in changing and levels[n][0] < 0]
        self.pairs = {f"order {index}": pair for index, pair in enumerate(pairs)}

    @property
    def is_applicable(self) -> bool:
        return 0 < len(self.pairs) <= MAX_PAIRS

    def transform_problem(self, problem: InductionProblem) -> InductionProblem:
        """Definitions that depend on a coordinate are dropped with it."""
        old, symbol_table = problem.states, problem.symbol_table
        columns = list(zip(old.features, old.levels, old.codes, strict=True))
        values: dict[Expression, Array] = {Name(f.name): v[codes] for f, v, codes in columns}
        columns = [column for column in columns if column[0].name not in self.coordinates]
        for name, (first, second) in self.pairs.items():
            signs = np.sign(values[first] - values.get(second, 0))
            columns.append((Feature(name, "int"), _SIGNS, (signs + 1).astype(np.uint8)))
        states = States(*zip(*columns, strict=True))
        definitions = {
            name: body
            for name, body in symbol_table.definitions.items()
            if self.coordinates.isdisjoint(symbol_table.find_dependencies([body]))
        }
        features = build_symbol_table(states.features, problem.actions).features
        symbol_table = SymbolTable(features, problem.actions, symbol_table.attributes, definitions)
        return replace(problem, states=states, symbol_table=symbol_table)

    def restore_condition(self, node: Expression) -> Expression:
        """Rewrite each test of a sign as a comparison of its two operands."""
        match node:
            case Operation(operator, (Name(name), Literal(), *_)) if (
                name in self.pairs and operator in (*_SIGNS_BY_RELATION, "in", "not in")
            ):
                constants = [part.value for part in node.operands if isinstance(part, Literal)]
                if operator in ("in", "not in"):
                    matches = np.isin(_SIGNS, constants) == (operator == "in")
                else:
                    matches = np.isin(
                        np.sign(_SIGNS - constants[0]), [*_SIGNS_BY_RELATION[operator]]
                    )
                for relation, signs in _SIGNS_BY_RELATION.items():
                    if signs == set(_SIGNS[matches].tolist()):
                        return make_operation(relation, *self.pairs[name])
            case Name(name) if name in self.pairs:
                return make_operation("sign", make_operation("-", *self.pairs[name]))
        return replace_children(node, tuple(map(self.restore_condition, get_children(node))))


def _get_axis(name: str) -> str:
    """Return the last word, such as the x of goal_x. Different axes are not compared."""
    return re.split(r"[\W_]|(?=[A-Z])", name)[-1].lower()
