"""A decision list as arrays of weights over a Basis. A weight of 0 is an absent term."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulepress._utils.types import Array
from rulepress.induction.linear.basis import Basis

MAX_RULE_LENGTH = 3  # conditions


class LinearRule(NamedTuple):
    conditions: Array  # [condition, term]; one holds where its form is positive
    outputs: Array  # [output, term]; no rows if the action is discrete
    action: int = 0  # if it is discrete

    def match_states(self, z: Array) -> Array:
        return np.asarray((z @ self.conditions.T > 0).all(axis=1))


@dataclass(frozen=True, eq=False)
class LinearList:
    """The last rule has no conditions. `z` is always of shape [state, term]."""

    rules: tuple[LinearRule, ...]

    def __len__(self) -> int:
        return len(self.rules)

    @cached_property
    def weights(self) -> Array:
        """[form, term]: each rule's conditions, and then its outputs."""
        return np.vstack([part for rule in self.rules for part in rule[:2]])

    @cached_property
    def is_condition(self) -> Array:
        """For each form, whether it is a condition."""
        counts = [len(part) for rule in self.rules for part in (rule.conditions, rule.outputs)]
        return np.repeat([True, False] * len(self), counts)

    @property
    def structure(self) -> object:
        shapes = tuple((len(rule.conditions), rule.action) for rule in self.rules)
        return shapes, (self.weights != 0).tobytes()

    def replace_weights(self, weights: Array) -> LinearList:
        rules, start = [], 0
        for conditions, outputs, action in self.rules:
            middle = start + len(conditions)
            rules.append(
                LinearRule(weights[start:middle], weights[middle : middle + len(outputs)], action)
            )
            start = middle + len(outputs)
        return LinearList(tuple(rules))

    def scale_outputs(self, factor: float) -> LinearList:
        return self.replace_weights(self.weights * np.where(self.is_condition, 1, factor)[:, None])

    def insert_rule(self, index: int, rule: LinearRule) -> LinearList:
        return LinearList((*self.rules[:index], rule, *self.rules[index:]))

    def replace_rule(self, index: int, rule: LinearRule) -> LinearList:
        return LinearList((*self.rules[:index], rule, *self.rules[index + 1 :]))

    def remove_rule(self, index: int) -> LinearList:
        """If the last rule is removed, the one before it loses its conditions."""
        *rules, last = self.rules[:index] + self.rules[index + 1 :]
        return LinearList((*rules, last._replace(conditions=last.conditions[:0])))

    def find_deciding_rules(self, z: Array) -> Array:
        return np.argmax([rule.match_states(z) for rule in self.rules], axis=0)

    def iter_form_states(self, z: Array) -> Iterator[Array]:
        """For each form, yield a mask of the states in which its value matters."""
        is_reached = np.ones(len(z), np.bool_)
        for rule in self.rules:
            holds = z @ rule.conditions.T > 0
            for index in range(len(rule.conditions)):
                yield is_reached & np.delete(holds, index, axis=1).all(axis=1)
            yield from [is_reached & holds.all(axis=1)] * len(rule.outputs)
            is_reached = is_reached & ~holds.all(axis=1)

    def count_symbols(self, basis: Basis) -> int:
        """The size as text, before any coefficient is rounded to 1."""
        sizes = (self.weights != 0) @ basis.symbol_counts
        # A condition is scaled so that one coefficient is 1, and has two sides. An output has a name.
        total = np.where(
            self.is_condition, np.maximum(sizes - 1, 2), np.maximum(sizes, 1) + 1
        ).sum()
        return int(total) + sum(not len(rule.outputs) for rule in self.rules)
