"""Enumerate small expressions layer by layer; each layer extends the best of the last."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import (
    combinations,
    combinations_with_replacement,
    permutations,
    product,
    zip_longest,
)
from math import isqrt
from typing import NamedTuple, Protocol

import numpy as np

from rulepress._utils.parallel import raise_if_cancelled
from rulepress._utils.types import Array
from rulepress.expressions.nodes import Expression, Literal, Lookup, Name, Operation, make_operation
from rulepress.induction.features.basic_terms import are_like_kind
from rulepress.induction.linear_forms import combine_forms, make_sum
from rulepress.induction.regret_list.model import Term, TermKind
from rulepress.induction.regret_list.sample import Sample

FRONTIER_SIZE = 10
MAX_DISTANCES = 10  # pairs of features whose distance is an operand
BATCH_SIZE = 128
SIZE_DISCOUNT = 0.985  # of a score, for each symbol
MIN_ADVANTAGE = 1.03  # over the best score of the known terms
MAX_SMALL_MODULUS = 12
MAX_MODULUS = 128
MAX_SELECTIONS = 400
COMBINERS = ("+", "-", "*", "min", "max", "distance")
_UFUNCS: dict[str, Callable[[Array, Array], Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "distance": lambda left, right: np.abs(left - right),
    "%": lambda left, right: left - np.floor(left / right) * right,
    "//": lambda left, right: np.floor(left / right),
}


class Screen(Protocol):
    """Scores candidates against targets: by a split for classes, by regression for numbers."""

    rows: Array
    target_count: int

    def score(self, values: Array) -> tuple[Array, Array]: ...


class Operand(NamedTuple):
    """A candidate. Few of them are kept, so that the expression is built only on request."""

    values: Array  # on the screen's rows
    symbol_count: int
    is_integer: bool
    build: Callable[[], Expression]


def combine_expressions(operator: str, left: Expression, right: Expression) -> Expression:
    if operator == "distance":
        return make_operation("abs", combine_expressions("-", left, right))
    if operator in ("+", "-"):
        return make_sum(combine_forms([(left, 1), (right, 1 if operator == "+" else -1)]))
    if operator in ("min", "max"):
        parts = (
            side.operands if isinstance(side, Operation) and side.operator == operator else (side,)
            for side in (left, right)
        )
        operands = dict.fromkeys(part for side in parts for part in side)
        return make_operation(operator, *operands) if len(operands) > 1 else left
    return make_operation(operator, left, right)


def create_products(sample: Sample, terms: list[Term], degree: int = 2) -> list[Term]:
    """Return the products of `degree` factors, of which at most one is a flag."""
    return [
        sample.create_term(reduce(partial(make_operation, "*"), (t.expression for t in factors)))
        for factors in combinations_with_replacement(terms, degree)
        if sum(term.is_flag for term in factors) < 2
    ]


def create_absolute_values(sample: Sample, terms: list[Term]) -> list[Term]:
    return [
        sample.create_term(make_operation("abs", term.expression))
        for term in terms
        if sample.get_values(term).min() < 0 < sample.get_values(term).max()
    ]


def create_operand(sample: Sample, screen: Screen, term: Term) -> Operand:
    values, is_integer = sample.get_values(term)[screen.rows], term.kind != TermKind.CONTINUOUS
    return Operand(values, term.symbol_count, is_integer, lambda: term.expression)


def combine_operands(operator: str, left: Operand, right: Operand) -> Operand:
    return Operand(
        _UFUNCS[operator](left.values, right.values),
        left.symbol_count + right.symbol_count + (operator in ("min", "max", "distance")),
        left.is_integer and right.is_integer,
        lambda: combine_expressions(operator, left.build(), right.build()),
    )


def select_best_operands(
    screen: Screen, candidates: Iterator[Operand], count: int
) -> list[list[tuple[float, Operand]]]:
    """Return, for each target, the `count` best candidates with distinct scores, best first."""
    best: list[list[tuple[float, Operand]]] = [[] for _ in range(screen.target_count)]
    with np.errstate(all="ignore"):
        while batch := [operand for _, operand in zip(range(BATCH_SIZE), candidates, strict=False)]:
            raise_if_cancelled()
            scores = screen.score(np.array([operand.values for operand in batch]))[0]
            scores *= SIZE_DISCOUNT ** np.array([[operand.symbol_count] for operand in batch])
            floors = [ranked[-1][0] if len(ranked) == count else 0 for ranked in best]
            for target in np.flatnonzero(scores.max(axis=0) > floors).tolist():
                order = np.argsort(-scores[:, target], kind="stable")[: 2 * count].tolist()
                entries = dict(best[target])
                for index in order:
                    entries.setdefault(round(float(scores[index, target]), 9), batch[index])
                best[target] = sorted(entries.items(), key=lambda entry: -entry[0])[:count]
    return best


def interleave_rankings(rankings: Sequence[Sequence[tuple[float, Operand]]]) -> list[Expression]:
    """Return every target's best expression, then every target's second best, and so on."""
    entries = (entry for rank in zip_longest(*rankings) for entry in rank if entry)
    return list(dict.fromkeys(operand.build() for _, operand in entries))


def enumerate_terms(
    sample: Sample, screen: Screen, atoms: list[Term], known: list[Term], layer_count: int
) -> list[Term]:
    """Return compositions of `atoms` that split some target better than any `known` term."""
    to_operand = partial(create_operand, sample, screen)
    records = [
        ranking[0][0] if ranking else 0
        for ranking in select_best_operands(screen, map(to_operand, known), 1)
    ]
    operands = list(map(to_operand, atoms))
    distances = _create_distances(sample, screen, atoms)
    candidates = _iter_first_layer(sample, atoms, operands, distances)
    proposals: list[Expression] = []
    seen = {term.expression for term in atoms}
    ranking_length = max(3, FRONTIER_SIZE // screen.target_count)
    for layer in range(layer_count):
        rankings = select_best_operands(screen, candidates, ranking_length)
        winners = [
            [entry for entry in ranking[:2] if entry[0] > MIN_ADVANTAGE * record]
            for ranking, record in zip(rankings, records, strict=True)
        ]
        records = [
            max([record, *(e[0] for e in w)]) for record, w in zip(records, winners, strict=True)
        ]
        if layer and not any(winners):
            break
        proposals = interleave_rankings(winners) + proposals
        unseen = [e for e in interleave_rankings(rankings) if e not in seen][:FRONTIER_SIZE]
        unseen += [
            make_operation("//", *e.operands)
            for e in unseen[:3]
            if isinstance(e, Operation) and e.operator == "%"
        ]
        seen.update(unseen)
        frontier = [to_operand(sample.create_term(expression)) for expression in unseen]
        candidates = _iter_extensions(frontier, operands + distances)
    return [sample.create_term(expression) for expression in dict.fromkeys(proposals)]


def _create_distances(sample: Sample, screen: Screen, atoms: list[Term]) -> list[Operand]:
    """A distance often has no gain by itself, so the best few are operands from the start."""
    ordered = [term for term in atoms if term.kind in (TermKind.INTEGER, TermKind.CONTINUOUS)]
    candidates = (
        combine_operands("distance", *(create_operand(sample, screen, term) for term in pair))
        for pair in combinations(ordered, 2)
        if are_like_kind(sample, *pair)
    )
    best = interleave_rankings(select_best_operands(screen, candidates, 4))[:MAX_DISTANCES]
    return [create_operand(sample, screen, sample.create_term(expression)) for expression in best]


def _iter_first_layer(
    sample: Sample, atoms: list[Term], operands: list[Operand], distances: list[Operand]
) -> Iterator[Operand]:
    is_flag = [term.is_flag for term in atoms]
    for operand in operands:
        yield from _iter_unary(operand)
        yield from _iter_digits(operand)
    for first, second in combinations(range(len(atoms)), 2):
        left, right = operands[first], operands[second]
        if is_flag[first] and is_flag[second]:  # any other combination disguises a conjunction
            yield combine_operands("distance", left, right)
            continue
        for operator in COMBINERS:
            yield (combined := combine_operands(operator, left, right))
            if operator in ("+", "-", "*"):
                spans = (int(np.ptp(side.values)) + 1 for side in (left, right))
                yield from _iter_remainders(combined, MAX_SMALL_MODULUS, *spans)
    yield from _iter_extensions(distances, operands)
    selections = (
        (flag, *pair)
        for flag in range(len(atoms))
        if atoms[flag].kind == TermKind.FLAG and isinstance(atoms[flag].expression, Name)
        for pair in permutations(range(len(atoms)), 2)
        if all(isinstance(atoms[index].expression, Name) and not is_flag[index] for index in pair)
        and are_like_kind(sample, atoms[pair[0]], atoms[pair[1]])
    )
    for _, indices in zip(range(MAX_SELECTIONS), selections, strict=False):
        yield _select_operand(*(operands[index] for index in indices))


def _iter_extensions(frontier: list[Operand], operands: list[Operand]) -> Iterator[Operand]:
    for operand in frontier:
        yield operand
        yield from _iter_unary(operand)
    for left, right in (*product(frontier, operands), *combinations(frontier, 2)):
        for operator in COMBINERS:
            yield combine_operands(operator, left, right)


def _iter_unary(operand: Operand) -> Iterator[Operand]:
    values = operand.values
    if values.min() < 0 < values.max():
        build = lambda: make_operation("abs", operand.build())  # noqa: E731
        yield Operand(np.abs(values), operand.symbol_count + 1, operand.is_integer, build)
    if operand.is_integer:
        largest = max(40, 2 * isqrt(int(np.ptp(values))))
        yield from _iter_remainders(operand, min(largest, MAX_MODULUS), 60, 64, 100)


def _iter_remainders(operand: Operand, largest: int, *others: int) -> Iterator[Operand]:
    span = np.ptp(operand.values) if operand.is_integer else 0
    for modulus in sorted({*range(2, largest + 1), *others}):
        if 2 <= modulus <= 0.8 * span:
            yield combine_operands("%", operand, _create_constant(modulus))


def _iter_digits(operand: Operand) -> Iterator[Operand]:
    """The middle coordinates of a numbered state: `state // stride % size`."""
    span = int(np.ptp(operand.values)) if operand.is_integer and operand.symbol_count == 1 else 0
    for stride in range(2, min(64, span // 6) + 1):
        quotient = combine_operands("//", operand, _create_constant(stride))
        yield from _iter_remainders(quotient, MAX_SMALL_MODULUS)


def _create_constant(value: int) -> Operand:
    return Operand(np.array(float(value)), 1, True, lambda: Literal(value))


def _select_operand(flag: Operand, if_clear: Operand, if_set: Operand) -> Operand:
    def build() -> Expression:
        members = (if_clear.build(), if_set.build())
        return Lookup("", flag.build(), tuple(m.name for m in members if isinstance(m, Name)))

    values = np.where(flag.values == 1, if_set.values, if_clear.values)
    return Operand(values, 2 + flag.symbol_count, if_clear.is_integer and if_set.is_integer, build)
