"""Expressions, as immutable trees."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from rulepress._utils.types import Constant as Constant
from rulepress.expressions.operators import COMPARISONS, CONNECTIVES, MEMBERSHIPS, is_function
from rulepress.expressions.quoting import count_word_symbols


@dataclass(frozen=True, slots=True)
class Literal:
    value: Constant


@dataclass(frozen=True, slots=True)
class Name:
    """A feature or a definition."""

    name: str


@dataclass(frozen=True, slots=True)
class Word:
    """A bare word that the checker has not yet resolved to a name or a category."""

    text: str


@dataclass(frozen=True, slots=True)
class CandidateAction:
    """The candidate action, or one of its attributes."""

    attribute: str | None = None


@dataclass(frozen=True, slots=True)
class Operation:
    """An operator or function applied to operands. `in` takes a value, then the set's members."""

    operator: str
    operands: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class Lookup:
    """`family[index]`, whose `members` the checker resolves; without a family, `[members][index]`."""

    family: str
    index: Expression
    members: tuple[str, ...] = ()


type Expression = Literal | Name | Word | CandidateAction | Operation | Lookup


def make_operation(operator: str, *operands: Expression) -> Operation:
    return Operation(operator, operands)


def get_children(node: Expression) -> tuple[Expression, ...]:
    if isinstance(node, Operation):
        return node.operands
    return (node.index,) if isinstance(node, Lookup) else ()


def replace_children(node: Expression, children: tuple[Expression, ...]) -> Expression:
    if isinstance(node, Operation):
        return Operation(node.operator, children)
    return replace(node, index=children[0]) if isinstance(node, Lookup) else node


def iter_nodes(node: Expression) -> Iterator[Expression]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending.extend(reversed(get_children(node)))


def compute_depth(node: Expression) -> int:
    level, depth = [node], 0
    while level:
        level, depth = [child for parent in level for child in get_children(parent)], depth + 1
    return depth


def iter_names(node: Expression) -> Iterator[str]:
    for part in iter_nodes(node):
        if isinstance(part, Name):
            yield part.name
        elif isinstance(part, Lookup):
            yield from part.members


def find_mentioned_names(node: Expression) -> set[str]:
    """Return the words of an unchecked expression that may resolve to names."""
    return {*iter_names(node), *(part.text for part in iter_nodes(node) if isinstance(part, Word))}


def split_conjunction(node: Expression) -> tuple[Expression, ...]:
    if isinstance(node, Operation) and node.operator == "and":
        return tuple(part for operand in node.operands for part in split_conjunction(operand))
    return (node,)


def make_conjunction(parts: tuple[Expression, ...]) -> Expression:
    return parts[0] if len(parts) == 1 else Operation("and", parts)


def count_symbols(node: Expression) -> int:
    """Return the number of names and numbers in the printed expression; a function is a name."""
    if isinstance(node, Lookup):
        size = count_word_symbols(node.family) if node.family else len(node.members)
        return size + count_symbols(node.index)
    if isinstance(node, Operation):
        return is_function(node.operator) + sum(map(count_symbols, node.operands))
    return 1


def count_conditions(node: Expression) -> int:
    """Count one for a comparison of at most two terms, and one for each member or further term."""
    if not isinstance(node, Operation):
        return 1
    if node.operator in CONNECTIVES:
        return sum(map(count_conditions, node.operands))
    terms = [_count_terms(operand) for operand in node.operands]
    if node.operator in MEMBERSHIPS:
        return len(node.operands) - 1 + max(terms[0] - 1, 0)
    return 1 if node.operator in COMPARISONS and max(terms) <= 1 else max(sum(terms), 1)


def _count_terms(node: Expression) -> int:
    if isinstance(node, Operation):
        return sum(map(_count_terms, node.operands))
    return int(not isinstance(node, Literal))
