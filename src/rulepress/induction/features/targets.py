"""Two-class problems that a useful term would separate, derived from the costs and a list."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from rulepress._utils.types import Array
from rulepress.induction.regret_list.model import Condition, ListRule, TermKind
from rulepress.induction.regret_list.sample import Sample

MAX_ACTIONS = 6
MAX_PAIRS = 4
MAX_RULES = 4
MAX_SPLITS = 3
SWITCH_WEIGHT = 10
MIN_CLASS_SIZE = 6


class Target(NamedTuple):
    rows: Array
    signed_weights: Array  # [row]: the sign is the class, and the magnitude the cost of an error


def create_targets(sample: Sample, weights: Array, rules: list[ListRule]) -> list[Target]:
    """Return distinct targets, those on the whole table first."""
    targets: dict[bytes, Target] = {}
    for signed_weights in _iter_signed_weights(sample, weights, rules):
        signs = np.sign(signed_weights).astype(np.int8)
        if min(np.count_nonzero(signs > 0), np.count_nonzero(signs < 0)) >= MIN_CLASS_SIZE:
            rows = np.flatnonzero(signs)
            key = (signs * signs[rows[0]]).tobytes()
            targets.setdefault(key, Target(rows, signed_weights[rows]))
    return list(targets.values())


def _iter_signed_weights(sample: Sample, weights: Array, rules: list[ListRule]) -> Iterator[Array]:
    costs, actions = sample.problem.costs, sample.problem.actions
    margin = costs.max(axis=1) / 2
    advantages = (margin[:, None] - costs) * weights[:, None]  # positive for a good action
    is_good = advantages > 0

    def get_balance(signed_weights: Array) -> float:
        return float(np.abs(signed_weights).sum() - abs(signed_weights.sum()))

    if len(actions) > 2 and not any(isinstance(action, str) for action in actions):
        best_values = np.array(actions, np.float64)[costs.argmin(axis=1)]
        is_decisive = np.count_nonzero(is_good, axis=1) <= len(actions) // 2
        middle = np.median(np.unique(best_values))
        yield np.where(best_values > middle, weights, -weights) * margin * is_decisive
    common = np.argsort(-np.maximum(advantages, 0).sum(axis=0), kind="stable")[
        :MAX_ACTIONS
    ].tolist()
    one_versus_rest = sorted((advantages[:, action] for action in common), key=get_balance)[::-1]
    pairs = [
        (advantages[:, first] - advantages[:, second])
        / 2
        * (is_good[:, first] != is_good[:, second])
        for first, second in combinations(common, 2)
    ]
    pairs = sorted(pairs, key=get_balance, reverse=True)[:MAX_PAIRS]
    yield from one_versus_rest
    yield from pairs

    # Inside a rule's region, a term can show that other conditions hide on the whole table.
    remaining, regions, condition_weights = weights > 0, [], Counter[Condition]()
    for rule in rules[:-1]:
        outcome, matched = sample.get_outcome(rule.consequent), sample.match_rule(rule) & remaining
        signed_weights = (margin - outcome.costs) * weights * (remaining & outcome.applicable)
        regions.append((int(matched.sum()), rule, signed_weights))
        for condition in rule.conditions:
            # A flag or a category often switches between two different policies.
            is_switch = condition.term.kind in (TermKind.FLAG, TermKind.CATEGORY)
            condition_weights[condition] += regions[-1][0] * (SWITCH_WEIGHT if is_switch else 1)
        remaining = remaining & ~matched
    for condition, _ in condition_weights.most_common(MAX_SPLITS):
        for side in (matched := sample.match_condition(condition)), ~matched:
            yield max((target * side for target in one_versus_rest + pairs), key=get_balance)
    for _, rule, signed_weights in sorted(regions, key=lambda region: -region[0])[:MAX_RULES]:
        yield signed_weights
        matches = list(map(sample.match_condition, rule.conditions))
        for others in islice(combinations(matches, max(1, len(matches) - 1)), 2):
            yield signed_weights * np.all(others, axis=0)
