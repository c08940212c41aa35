"""Describe items by features: small conjunctions of literals over an item's variables.

Replacing an item's objects by its variables makes items about different objects comparable. Other
objects become existential variables. The join of two items is then the intersection of their
features, so {On(A, B), Clear(A)} and {On(C, D)} join to On(x, y).
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from rulepress._utils.types import Array
from rulepress.relations.literals import WILDCARD, Literal, Variable, collect_variables
from rulepress.relations.query import Query
from rulepress.relations.state import State

type Feature = tuple[Literal, ...]
type Item = tuple[State, tuple[Any, ...]]  # a state, and the values of the variables

MAX_CHAINS = 400  # of one length, from one item


def create_lifting(
    variables: Sequence[Variable], objects: Sequence[Any], constants: Iterable[Any] = ()
) -> dict[Any, Any]:
    """Map each object to the first variable that it binds, and other constants to themselves."""
    lifting = {constant: constant for constant in constants}
    lifting.update(zip(reversed(objects), reversed(variables), strict=True))
    return lifting


def lift_literal(literal: Literal, lifting: Mapping[Any, Any]) -> Literal:
    terms = tuple([lifting.get(term, WILDCARD) for term in literal.terms])
    return Literal(literal.predicate, terms, literal.positive, literal.modality)


def iter_chains(
    literals: Sequence[Literal], lifting: Mapping[Any, Any], max_length: int
) -> Iterator[Feature]:
    """Yield the lifted conjunctions of ground `literals` that other objects connect."""
    lifted = [lift_literal(literal, lifting) for literal in literals]
    sort_keys = list(map(repr, lifted))
    others = [[term for term in literal.terms if term not in lifting] for literal in literals]
    occurrences = defaultdict(list)
    for index, objects in enumerate(others):
        for other in objects:
            occurrences[other].append(index)
    yield from ((literal,) for literal in lifted)
    chains = [frozenset([index]) for index, literal in enumerate(lifted) if literal.variables]
    for _ in range(max_length - 1):
        extended = {
            chain | {neighbor}: None
            for chain in chains
            for index in sorted(chain)
            for other in others[index]
            for neighbor in occurrences[other]
            if neighbor not in chain
        }
        chains = list(extended)[:MAX_CHAINS]
        for chain in chains:
            indices = sorted(chain, key=sort_keys.__getitem__)
            objects = [other for index in indices for other in others[index]]
            shared = dict.fromkeys(other for other in objects if objects.count(other) > 1)
            names = {other: Variable(f"_{number}") for number, other in enumerate(shared)}
            names.update(lifting)
            yield tuple([lift_literal(literals[index], names) for index in indices])


def evaluate_feature(
    feature: Feature, variables: Sequence[Variable], items: Iterable[Item]
) -> Iterator[bool]:
    """Yield whether the feature holds in each item."""
    inputs = [variable for variable in collect_variables(feature) if variable in variables]
    positions = [variables.index(variable) for variable in inputs]
    query, cache = Query(feature, inputs), dict[Any, bool]()
    for state, objects in items:
        key = state, *[objects[position] for position in positions]
        if (holds := cache.get(key)) is None:
            holds = cache[key] = bool(query.find(state, key[1:]))
        yield holds


def compute_feature_matrix(
    features: Sequence[Feature], variables: Sequence[Variable], items: Sequence[Item]
) -> Array:
    """Return a boolean array of shape (items, features)."""
    columns = [list(evaluate_feature(feature, variables, items)) for feature in features]
    return np.array(columns, np.bool_).reshape(len(features), len(items)).T


def merge_features(features: Iterable[Feature], variables: Collection[Variable]) -> list[Literal]:
    """Return one conjunction, in which no two features share an existential variable."""
    names = (v for number in count() if (v := Variable(f"_{number}")) not in variables)
    literals: list[Literal] = []
    for feature in features:
        renaming = {v: next(names) for v in collect_variables(feature) if v not in variables}
        literals += [literal.substitute(renaming) for literal in feature]
    return list(dict.fromkeys(literals))
