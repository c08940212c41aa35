"""The terms of a linear form: the constant 1, the inputs, and constructed terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rulepress._utils import limits
from rulepress._utils.types import Array
from rulepress.data.columns import Column
from rulepress.data.features import Feature
from rulepress.expressions.nodes import Expression, Literal, Name, count_symbols, make_operation
from rulepress.induction.linear.term_program import TermProgram, compile_terms
lazy from rulepress.induction.features.regressors import construct_cubes, construct_regressors

type Input = tuple[Feature, str | None]  # a numeric feature, or the indicator of one category


def list_inputs(features: Sequence[Feature]) -> tuple[Input, ...]:
    inputs = tuple((f, category) for f in features for category in f.categories or [None])
    limits.require_at_most(len(inputs), limits.MAX_FEATURES, "features and categories")
    return inputs


def encode_inputs(features: Sequence[Feature], columns: Sequence[Column]) -> Array:
    """Return float64 of shape [state, input]."""
    parts = []
    for feature, column in zip(features, columns, strict=True):
        if feature.categories:
            text = column.to_text()
            parts.append(np.array(text.labels)[text.cells, None] == np.array(feature.categories))
        else:
            parts.append(column.to_finite_numbers()[:, None])
    return np.hstack(parts).astype(np.float64)


@dataclass(frozen=True)
class Basis:
    inputs: tuple[Input, ...]
    constructed: tuple[Expression, ...] = ()

    def __len__(self) -> int:
        return 1 + len(self.inputs) + len(self.constructed)

    @cached_property
    def expressions(self) -> list[Expression]:
        inputs: list[Expression] = [
            Name(f.name)
            if category is None
            else make_operation("==", Name(f.name), Literal(category))
            for f, category in self.inputs
        ]
        return [Literal(1), *inputs, *self.constructed]

    @cached_property
    def symbol_counts(self) -> Array:
        """The symbols of each term with its coefficient."""
        return np.array([1, *(1 + count_symbols(node) for node in self.expressions[1:])])

    @cached_property
    def program(self) -> TermProgram:
        """Its first registers are the terms."""
        return compile_terms(self.expressions[: 1 + len(self.inputs)], self.constructed)

    def expand(self, x: Array) -> Array:
        """Convert [state, input] to [state, term]."""
        registers = np.repeat(self.program.registers[:, None], len(x), axis=1)
        registers[1 : 1 + len(self.inputs)] = x.T
        self.program.run(registers)
        return np.ascontiguousarray(registers[: len(self)].T)


def construct_terms(
    basis: Basis, x: Array, targets: Array, max_count: int, *, add_cubes: bool = False
) -> Basis:
    """Add the terms that explain `targets`. `x` is [state, input], in random order."""
    numeric = [index for index, (_, category) in enumerate(basis.inputs) if category is None]
    names = [basis.inputs[index][0].name for index in numeric]
    terms = construct_regressors(names, x[:, numeric], targets, max_count)
    if add_cubes and names:
        terms += construct_cubes(names, x[:, numeric])
    return replace(basis, constructed=tuple(dict.fromkeys(terms)))
