"""The parts of a list during the search. They hold no data, so they apply to any sample."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from math import log2
from typing import NamedTuple

from rulepress.expressions.nodes import Expression, Literal, Name, count_symbols, iter_nodes
from rulepress.induction.linear_forms import has_both_signs

# Surcharges, in symbols, favor the conditions that people would write.
OPERATION_SURCHARGE = 0.1
CONSTRUCTION_SURCHARGE = 0.5
OFFSET_SURCHARGE = 0.6
FEW_LEVELS = 5
OPERATOR_SURCHARGES = {"<": 0, "<=": 0, ">": 0, ">=": 0, "==": 0.1, "!=": 0.3}


class TermKind(IntEnum):
    CONTINUOUS = 0  # takes thresholds
    INTEGER = 1  # takes thresholds and equalities
    CATEGORY = 2  # takes equalities
    FLAG = 3  # a number that is 0 or 1
    BOOLEAN = 4  # a condition in itself


@dataclass(frozen=True, eq=False)
class Term:
    """An expression that conditions compare with a constant. Terms compare by identity."""

    expression: Expression
    kind: TermKind
    level_count: int

    @property
    def is_flag(self) -> bool:
        return self.kind in (TermKind.FLAG, TermKind.BOOLEAN)

    @cached_property
    def symbol_count(self) -> int:
        return count_symbols(self.expression)

    @cached_property
    def has_both_signs(self) -> bool:
        return has_both_signs(self.expression)

    @cached_property
    def is_difference(self) -> bool:
        """Whether it is `a - b`, whose comparison with 0 is as short as a use of a definition."""
        return self.has_both_signs and self.symbol_count == 2

    @cached_property
    def surcharge(self) -> float:
        return OPERATION_SURCHARGE * sum(
            not isinstance(n, Name | Literal) for n in iter_nodes(self.expression)
        )

    @cached_property
    def construction_surcharge(self) -> float:
        """For a term's first use: it offsets the bias of selecting one from thousands."""
        is_basic = self.symbol_count <= 2 and (self.is_difference or self.kind == TermKind.BOOLEAN)
        return 0 if is_basic else CONSTRUCTION_SURCHARGE * min(self.symbol_count - 1, 6)

    @cached_property
    def condition_sizes(self) -> list[list[dict[str, float]]]:
        """[earlier uses, up to 2][is the constant 0][operator]: the size of one more condition."""
        return [
            [
                {
                    operator: self.count_symbols(use_count, is_zero)
                    + self.surcharge
                    + (use_count == 0) * self.construction_surcharge
                    + self._get_operator_surcharge(operator, is_zero)
                    for operator in OPERATOR_SURCHARGES
                }
                for is_zero in (False, True)
            ]
            for use_count in range(3)
        ]

    def _get_operator_surcharge(self, operator: str, is_zero: bool) -> float:
        is_equality = operator in ("==", "!=")
        surcharge = OFFSET_SURCHARGE * (1 + is_equality) * (self.is_difference and not is_zero)
        if is_equality and self.kind in (TermKind.INTEGER, TermKind.CATEGORY):
            surcharge += OPERATOR_SURCHARGES[operator]
        if is_equality and self.kind == TermKind.INTEGER and not is_zero:
            # Among many values, one that stands out is more often noise.
            surcharge += max(0, log2(self.level_count / FEW_LEVELS))
        return surcharge

    def count_symbols(self, use_count: int, is_zero: bool) -> int:
        """Return the symbols of one more condition. From its second use, the term is a definition."""
        if is_zero and self.is_difference:
            return 2
        has_constant = self.kind != TermKind.BOOLEAN
        if use_count == 0 or self.symbol_count == 1:
            return self.symbol_count + has_constant - (is_zero and self.has_both_signs)
        return has_constant + (3 if use_count == 1 else 1)


class Condition(NamedTuple):
    term: Term
    operator: str
    value: float

    @property
    def omits_constant(self) -> bool:
        return self.term.kind == TermKind.BOOLEAN or (self.term.has_both_signs and not self.value)


# An action's index; or conditions on the action, which select the first action that meets them.
type Consequent = int | tuple[Condition, ...]


class ListRule(NamedTuple):
    conditions: tuple[Condition, ...]
    consequent: Consequent

    @property
    def all_conditions(self) -> tuple[Condition, ...]:
        return self.conditions + (() if isinstance(self.consequent, int) else self.consequent)


type UseCounts = dict[Term, int]  # of compound terms; 2 stands for any larger count


def count_term_uses(rules: Iterable[ListRule]) -> UseCounts:
    use_counts: UseCounts = {}
    for rule in rules:
        _add_conditions(rule, use_counts)
    return use_counts


def compute_rule_size(rule: ListRule, use_counts: UseCounts) -> float:
    """Return the symbols and surcharges that `rule` adds to a list."""
    return _add_conditions(rule, dict(use_counts))


def compute_list_size(rules: Iterable[ListRule]) -> float:
    use_counts: UseCounts = {}
    return sum(_add_conditions(rule, use_counts) for rule in rules)


def count_list_symbols(rules: Iterable[ListRule]) -> int:
    use_counts: UseCounts = {}
    return sum(int(_add_conditions(rule, use_counts, with_surcharges=False)) for rule in rules)


def _add_conditions(
    rule: ListRule, use_counts: UseCounts, *, with_surcharges: bool = True
) -> float:
    """Record the rule's terms in `use_counts`, and return its size."""
    size = 1.0
    for term, operator, value in rule.all_conditions:
        use_count = use_counts.get(term, 0)
        if with_surcharges:
            size += term.condition_sizes[use_count][not value][operator]
        else:
            size += term.count_symbols(use_count, not value)
        if term.symbol_count > 1 and (value or not term.is_difference):
            use_counts[term] = min(2, use_count + 1)
    return size


def get_used_terms(rules: Iterable[ListRule]) -> list[Term]:
    """Return the terms of the conditions on the state."""
    return list(dict.fromkeys(condition.term for rule in rules for condition in rule.conditions))
