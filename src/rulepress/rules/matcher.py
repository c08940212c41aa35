"""The states that each rule matches, as bitsets. Each distinct condition is evaluated once."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce

import numpy as np

from rulepress._utils.types import Array
from rulepress.expressions.evaluator import EvaluationContext, can_fail
from rulepress.expressions.nodes import Expression, make_conjunction
from rulepress.expressions.symbol_table import SymbolTable

CHUNK_SIZE = 1 << 16  # states whose columns and bitsets fit in the CPU cache


class Matcher:
    """The distinct conditions of some rules, and the indices of each rule's conditions."""

    def __init__(self, rules: Iterable[Sequence[Expression]], symbol_table: SymbolTable) -> None:
        indices: dict[Expression, int] = {}
        is_partial: list[bool] = []

        def get_index(condition: Expression) -> int:
            if (index := indices.setdefault(condition, len(indices))) == len(is_partial):
                is_partial.append(can_fail(condition))
            return index

        self.rules = []
        for conditions in rules:
            parts = list(map(get_index, conditions))
            if any(is_partial[part] for part in parts[1:]):  # earlier conditions guard later ones
                parts = [get_index(make_conjunction(tuple(conditions)))]
            self.rules.append(parts)
        self.conditions = list(indices)
        self.uses_action = list(map(symbol_table.mentions_action, self.conditions))


class Matches:
    """A matcher applied to some states. The returned bitsets are shared, and so read-only."""

    def __init__(
        self, matcher: Matcher, context: EvaluationContext, legal: Expression | None = None
    ) -> None:
        self.matcher, self.context, self._legal = matcher, context, legal
        self.all_states = pack_flags(np.ones(context.size, np.bool_))
        self._get_context = cache(context.with_action)
        self._cache: dict[tuple[int, int | None], Array] = {}

    def match_rule(self, rule_index: int, action: int | None = None) -> Array:
        """Return the states that a rule matches when `action` is the candidate."""
        bitsets, cached, uses_action = [], self._cache, self.matcher.uses_action
        for index in self.matcher.rules[rule_index]:
            key = index, action if uses_action[index] else None
            if key not in cached:
                context = self.context if key[1] is None else self._get_context(key[1])
                cached[key] = pack_flags(context.evaluate(self.matcher.conditions[index]))
            bitsets.append(cached[key])
        return reduce(np.bitwise_and, bitsets) if bitsets else self.all_states

    def match_legal(self, action: int) -> Array:
        if self._legal is None:
            return self.all_states
        if (-1, action) not in self._cache:
            self._cache[-1, action] = pack_flags(self._get_context(action).evaluate(self._legal))
        return self._cache[-1, action]


def iter_chunks(context: EvaluationContext) -> Iterator[EvaluationContext]:
    for start in range(0, max(context.size, 1), CHUNK_SIZE):
        yield context.take(slice(start, start + CHUNK_SIZE))


def pack_flags(flags: Array) -> Array:
    return np.packbits(flags, bitorder="little")


def unpack_flags(bits: Array, size: int) -> Array:
    return np.unpackbits(bits, count=size, bitorder="little").view(np.bool_)


def find_first_matches(bitsets: Iterable[Array], count: int, size: int) -> Array:
    """Return, for each of `size` states, the first of `count` bitsets that contains it, or -1."""
    undecided = pack_flags(np.ones(size, np.bool_))
    digits = np.zeros((count.bit_length(), len(undecided)), np.uint8)  # of index + 1
    for number, matched in enumerate(bitsets, 1):
        decided = matched & undecided
        undecided ^= decided
        for digit in range(number.bit_length()):
            if number >> digit & 1:
                digits[digit] |= decided
        if number % 16 == 0 and not undecided.any():
            break
    numbers = np.zeros(size, np.min_scalar_type(count))
    for bits in digits[::-1]:
        numbers += numbers
        numbers += unpack_flags(bits, size)
    return np.subtract(numbers, 1, dtype=np.int32)


def group_rows_by_choice(indices: Array) -> list[tuple[int, Array]]:
    """Return each non-negative value in `indices`, with the rows that have it."""
    dtype = np.min_scalar_type(-2 - indices.max(initial=0))
    order = np.argsort(indices.astype(dtype), kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(indices[order])) + 1)
    return [(int(indices[rows[0]]), rows) for rows in groups if len(rows) and indices[rows[0]] >= 0]
