"""`select specific`: rules give values, and the match with the most conditions decides.

If no rule matches, the nearest decides: the one with the fewest failed conditions, and of those the
one with the most conditions. Rules that still tie give the mean of their values. If there are
actions, each is valued in this way, and the first with the maximum value is selected.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.numbers import to_python_number
from rulepress.expressions.evaluator import EvaluationContext, guard_conditions
from rulepress.expressions.nodes import Expression
from rulepress.expressions.quoting import format_constant
from rulepress.rules.consequents import parse_value
from rulepress.rules.matcher import iter_chunks, pack_flags, unpack_flags
from rulepress.rules.rule import Outcome
from rulepress.rules.selectors.base import Selector


class MostSpecificSelector(Selector):
    parse_consequent = staticmethod(parse_value)

    @cached_property
    def _rule_values(self) -> Array:
        return np.array([rule.conclusion for rule in self.rules], np.float64)

    @cached_property
    def _length_groups(self) -> list[list[int]]:
        """The rules' indices, grouped by number of conditions in descending order."""
        lengths = [-len(rule.conditions) for rule in self.rules]
        order = sorted(range(len(lengths)), key=lengths.__getitem__)
        return [list(group) for _, group in groupby(order, lengths.__getitem__)]

    @cached_property
    def _guarded_conditions(self) -> list[list[Expression]]:
        return [guard_conditions(rule.conditions) for rule in self.rules]

    def values(self, context: EvaluationContext) -> Array:
        """Return values of shape (states,), or (states, actions) if there are actions."""
        chunks, actions = iter_chunks(context), range(len(self.rules.actions))
        if not actions:
            return np.concatenate(list(map(self._compute_values, chunks)))
        return np.hstack(
            [[self._compute_values(chunk.with_action(a)) for a in actions] for chunk in chunks]
        ).T

    def predict(self, context: EvaluationContext) -> Array:
        return super().predict(context) if self.rules.actions else self.values(context)

    def select_outcomes(self, context: EvaluationContext) -> tuple[Sequence[Outcome], Array]:
        values, actions = self.values(context), self.rules.actions
        if self.rules.legal is None:
            return actions, values.argmax(axis=1)
        legal = np.column_stack(
            [context.with_action(a).evaluate(self.rules.legal) for a in range(len(actions))]
        )
        best = np.where(legal, values, -np.inf).argmax(axis=1)
        return actions, np.where(legal.any(axis=1), best, -1)

    def _iter_chunk_rule_rows(self, context: EvaluationContext) -> Iterator[tuple[int, Array]]:
        contexts = [context.with_action(a) for a in range(len(self.rules.actions))]
        for action_context in contexts or [context]:
            yield from self.iter_deciding_rules(action_context)

    def _compute_values(self, context: EvaluationContext) -> Array:
        totals, counts = np.zeros(context.size), np.zeros(context.size, np.int32)
        for index, rows in self.iter_deciding_rules(context):
            totals[rows] += self._rule_values[index]
            counts[rows] += 1
        return totals / counts

    def iter_deciding_rules(self, context: EvaluationContext) -> Iterator[tuple[int, Array]]:
        """Yield a rule's index, and the rows to whose value it contributes."""
        undecided = pack_flags(np.ones(context.size, np.bool_))
        matches = self.rules.match_states(context)
        for group in self._length_groups:
            remaining = undecided.copy()
            for index in group:
                if (decided := matches.match_rule(index) & remaining).any():
                    undecided &= ~decided
                    yield index, np.flatnonzero(unpack_flags(decided, context.size))
        if len(rows := np.flatnonzero(unpack_flags(undecided, context.size))):
            unmatched = context.take(rows)
            conditions = {node for nodes in self._guarded_conditions for node in nodes}
            failures = {node: pack_flags(~unmatched.evaluate(node)) for node in conditions}
            minimum = np.full(len(rows), np.iinfo(np.int32).max)
            for distances in self._iter_distances(failures, len(rows)):
                np.minimum(minimum, distances, out=minimum)
            for index, distances in enumerate(self._iter_distances(failures, len(rows))):
                if len(nearest := rows[distances == minimum]):
                    yield index, nearest

    def _iter_distances(self, failures: dict[Expression, Array], size: int) -> Iterator[Array]:
        """Yield each rule's distances in turn, so that memory does not grow with the rules."""
        max_length = max(map(len, self._guarded_conditions))
        for conditions in self._guarded_conditions:
            failure_counts = np.zeros(size, np.int32)
            for condition in conditions:
                failure_counts += unpack_flags(failures[condition], size)
            yield failure_counts * (max_length + 1) + (max_length - len(conditions))

    def explain(self, context: EvaluationContext) -> Iterator[str]:
        if not self.rules.actions:
            yield from self._explain_value(context)
            yield f"value: {to_python_number(self._compute_values(context)[0])}"
            return
        for index, action in enumerate(self.rules.actions):
            value = to_python_number(self._compute_values(context.with_action(index))[0])
            yield f"{format_constant(action)} is worth {value}"
            yield from (f"  {line}" for line in self._explain_value(context.with_action(index)))
        yield self.format_decision(context)

    def _explain_value(self, context: EvaluationContext) -> Iterator[str]:
        deciding = {index for index, _ in self.iter_deciding_rules(context)}
        for index, rule in enumerate(self.rules):
            failure = self.describe_failure(rule, context)
            if index in deciding:
                role = f"is nearest, though {failure}" if failure else "is the most specific match"
                yield f"rule {index + 1} {role}: {self.format_rule(rule)}"
            elif failure is None:
                yield f"rule {index + 1} matches, but is more general: {self.format_rule(rule)}"
        if len(deciding) > 1:
            yield f"these {len(deciding)} rules tie, so their values are averaged"
