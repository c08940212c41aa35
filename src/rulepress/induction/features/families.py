"""Groups of features that belong together: by their names, or by the action that each predicts."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from rulepress._utils.exceptions import InputError
from rulepress._utils.types import Array
from rulepress.expressions.families import STATE_FAMILY
from rulepress.expressions.nodes import (
    CandidateAction,
    Expression,
    Literal,
    Lookup,
    Name,
    make_operation,
)
from rulepress.induction.features.basic_terms import are_like_kind
from rulepress.induction.linear_forms import make_sum
from rulepress.induction.regret_list.model import Term, TermKind
from rulepress.induction.regret_list.sample import Sample

MAX_AGGREGATED = 64
MAX_GROUPS = 12
MAX_MATCHINGS = 3  # for each sign of the correlation
MAX_CATEGORY_VALUES = 3
MIN_Z_SCORE = 2.5


def create_aggregates(sample: Sample, features: list[Term]) -> list[Term]:
    """Return the sum, extrema and range of each group that shares a name part or a kind."""
    numeric = [term for term in features if term.kind != TermKind.CATEGORY]
    by_name_part = defaultdict(list)
    for term in numeric:
        for part in dict.fromkeys(re.findall(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+", get_name(term))):
            by_name_part[part].append(term)
    groups = (
        tuple(group)
        for terms in (*by_name_part.values(), numeric)
        for group in group_by_kind(sample, terms)
        if 3 <= len(group) <= MAX_AGGREGATED
    )
    expressions: list[Expression] = []
    for group in list(dict.fromkeys(groups))[:MAX_GROUPS]:
        members = [term.expression for term in group]
        expressions.append(make_sum(dict.fromkeys(members, 1)))
        smallest, largest = (make_operation(name, *members) for name in ("min", "max"))
        expressions += [smallest, largest, make_operation("-", largest, smallest)]
    return list(map(sample.create_term, expressions))


def create_action_lookups(sample: Sample, features: list[Term], weights: Array) -> list[Term]:
    """Return lookups such as `danger[action]`, which give each action a feature of its own."""
    symbol_table, action_count = sample.problem.symbol_table, len(sample.problem.actions)
    lookups: dict[tuple[str, ...], Expression] = {}
    for family, members in symbol_table.find_action_families().items():
        lookups[members[:action_count]] = symbol_table.check_expression(
            Lookup(family, CandidateAction())
        )
    for members in _iter_matchings(sample, features, weights):
        lookups.setdefault(members, _create_lookup(sample, members))
    return list(map(sample.create_term, lookups.values()))


def get_name(term: Term) -> str:
    return term.expression.name if isinstance(term.expression, Name) else ""


def group_by_kind(sample: Sample, terms: list[Term]) -> list[list[Term]]:
    groups: list[list[Term]] = []
    for term in terms:
        group = next((group for group in groups if are_like_kind(sample, group[0], term)), None)
        if group is None:
            groups.append(group := [])
        group.append(term)
    return groups


def _iter_matchings(
    sample: Sample, features: list[Term], weights: Array
) -> Iterator[tuple[str, ...]]:
    """Match actions with like features that all correlate with the action's advantage."""
    costs = sample.problem.costs[weights > 0]
    advantages = costs.mean(axis=1, keepdims=True) - costs
    # Scaling each state keeps a few large values from deciding every correlation.
    advantages /= np.maximum(np.abs(advantages).max(axis=1, keepdims=True), 1e-300)
    for group in group_by_kind(sample, features):
        if len(group) < costs.shape[1]:
            continue
        values = np.array([sample.get_values(term)[weights > 0] for term in group])
        levels = np.unique(values)
        variants = [] if group[0].kind == TermKind.CATEGORY else [values]
        if group[0].kind == TermKind.CATEGORY or 2 < len(levels) <= MAX_CATEGORY_VALUES:
            variants += [values == level for level in levels[:MAX_CATEGORY_VALUES]]
        for variant in variants:
            z_scores = _standardize(variant) @ _standardize(advantages.T).T / np.sqrt(len(costs))
            for scores in (z_scores, -z_scores):
                for _ in range(MAX_MATCHINGS):
                    indices = _match_greedily(scores)
                    if np.median(scores[indices, np.arange(len(indices))]) < MIN_Z_SCORE:
                        break
                    yield tuple(get_name(group[index]) for index in indices)
                    scores[indices, np.arange(len(indices))] = 0


def _standardize(rows: Array) -> Array:
    return (rows - rows.mean(axis=1, keepdims=True)) / np.maximum(rows.std(axis=1), 1e-300)[:, None]


def _match_greedily(scores: Array) -> list[int]:
    """`scores` is [feature, action]. Returns a different feature for each action."""
    scores, indices = scores.copy(), [0] * scores.shape[1]
    for _ in indices:
        feature, action = np.unravel_index(scores.argmax(), scores.shape)
        indices[action] = int(feature)
        scores[feature], scores[:, action] = -np.inf, -np.inf
    return indices


def _create_lookup(sample: Sample, members: tuple[str, ...]) -> Expression:
    """Write adjacent features as `cell[action + offset]`, which is shorter than their list."""
    symbol_table = sample.problem.symbol_table
    names = tuple(symbol_table.features)
    offset = names.index(members[0]) if members[0] in names else 0
    is_adjacent = names[offset : offset + len(members)] == members
    if is_adjacent and symbol_table.actions == tuple(range(len(members))):
        for family in (re.sub(r"_?\d+$", "", names[0]), STATE_FAMILY):
            index = make_operation("+", CandidateAction(), Literal(offset))
            try:
                lookup = symbol_table.check_expression(
                    Lookup(family, index if offset else CandidateAction())
                )
            except InputError:
                continue
            if isinstance(lookup, Lookup) and lookup.members[offset:][: len(members)] == members:
                return lookup
    return Lookup("", CandidateAction(), members)
