"""Mined rules, stored in arrays and converted to Rule objects on access."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rulepress._utils.types import Array
from rulepress.expressions.nodes import Expression
from rulepress.rules.rule import Consequent, Evidence, Rule


class RuleBlock(NamedTuple):
    conditions: Sequence[Expression]  # each counts as one
    conclusions: Sequence[Consequent]
    bodies: Array  # [rule]: indices into `conditions`, padded with -1
    counts: Array  # [rule]: its conclusion, transactions with body and head, transactions with body
    head_counts: Array
    transactions: int

    def build_rule(self, body: list[int], counts: list[int]) -> Rule:
        head, both, matched = counts
        evidence = Evidence.from_counts(
            both, matched, int(self.head_counts[head]), self.transactions
        )
        conditions = tuple(self.conditions[index] for index in sorted(body) if index >= 0)
        return Rule(conditions, self.conclusions[head], str(evidence), evidence)


class PackedRules(Sequence[Rule]):
    def __init__(self, blocks: list[RuleBlock]) -> None:
        self.blocks = blocks

    def __len__(self) -> int:
        return sum(len(block.counts) for block in self.blocks)

    def __getitem__(self, index: Any) -> Any:
        position = range(len(self))[index]
        if isinstance(position, range):
            return tuple(map(self.__getitem__, position))
        for block in self.blocks:
            if position < len(block.counts):
                return block.build_rule(
                    block.bodies[position].tolist(), block.counts[position].tolist()
                )
            position -= len(block.counts)

    def __iter__(self) -> Iterator[Rule]:
        for block in self.blocks:
            for start in range(0, len(block.counts), 4096):
                rows = slice(start, start + 4096)
                yield from map(
                    block.build_rule,
                    block.bodies[rows].tolist(),
                    block.counts[rows].tolist(),
                    strict=False,
                )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def count_consequent_uses(self) -> Counter[Consequent]:
        uses = Counter[Consequent]()
        for block in self.blocks:
            counts = np.bincount(block.counts[:, 0]).tolist()
            for consequent, count in zip(block.conclusions, counts, strict=False):
                uses[consequent] += count
        return uses

    def count_condition_uses(self) -> dict[Expression, int]:
        """Return the number of rules that use each condition."""
        uses: dict[Expression, int] = {}
        for block in self.blocks:
            counts = np.bincount(block.bodies.ravel() + 1, minlength=len(block.conditions) + 1)[1:]
            for index in np.flatnonzero(counts).tolist():
                uses[block.conditions[index]] = uses.get(block.conditions[index], 0) + int(
                    counts[index]
                )
        return uses
