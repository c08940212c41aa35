"""Search for unordered `best` and `worst` rules that minimize expected cost plus their size.

As in Soar, the `best` operators exclude the others, the `worst` ones are then excluded unless no
other remains, and one of the remaining operators is selected at random.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from rulepress._utils.types import Array

BEAM_WIDTH = 4  # for each of the two rankings
MAX_CONDITIONS = 4
MAX_RULES = 24
MAX_REVISIONS = 3
RULE_SIZE = 2.0  # in addition to its conditions
WORST_SIZE = 2.0  # the effect of a `worst` rule depends on the other rules
NEGATION_SIZE, NEGATION_FACTOR = 0.5, 1.5
MIN_GAIN = 1e-6
MATCH_COST_FACTOR = 4  # for the operators that a precise rule matches
LOSS_DISCOUNT = 0.25  # in the optimistic ranking: further conditions may remove a rule's losses


class PreferenceRule(NamedTuple):
    is_best: bool
    conditions: tuple[tuple[int, bool], ...]  # a row of the matrix, and whether it is negated


class PreferenceSearch:
    def __init__(self, matrix: Array, sizes: Array, costs: Sequence[Array]) -> None:
        """`matrix` is [test, pair], and `costs` has the costs of each choice's operators."""
        self.test_count = len(matrix)
        self.sizes = np.concatenate([sizes, sizes * NEGATION_FACTOR + NEGATION_SIZE])
        self.matrix = np.ascontiguousarray(np.vstack([matrix, ~matrix]).T)  # [pair, condition]
        self.costs, counts = np.concatenate(costs), list(map(len, costs))
        self.choices = np.repeat(np.arange(len(costs)), counts)  # [pair]
        self.offsets = np.cumsum([0, *counts[:-1]])
        self.weights, self.rule_size = np.ones(len(costs)), RULE_SIZE

    def match_rule(self, rule: PreferenceRule) -> Array:
        return self.matrix[:, self._get_columns(rule)].all(axis=1)

    def _get_columns(self, rule: PreferenceRule) -> list[int]:
        return [test + is_negated * self.test_count for test, is_negated in rule.conditions]

    def select_operators(self, rules: Sequence[PreferenceRule]) -> Array:
        """[pair]: whether the operator remains a candidate."""
        best, worst = self._match_preferences(rules)
        return self._filter_pairs(self._filter_pairs(np.ones_like(best), best), ~worst)

    def compute_costs(self, rules: Sequence[PreferenceRule]) -> Array:
        """[choice]: the expected cost."""
        selected = self.select_operators(rules)
        return self._sum_by_choice(selected * self.costs) / self._sum_by_choice(selected)

    def fit_rules(self, rules: list[PreferenceRule], penalty: float) -> list[PreferenceRule]:
        """Return the better local optimum of two: from `rules`, and from precise `best` rules.

        Broad rules gain most at first, but then need other rules to correct them.
        """
        optima = (
            self._revise_rules(start, penalty) for start in (self._cover_choices(penalty), rules)
        )
        return min(optima, key=lambda optimum: self._compute_objective(optimum, penalty))

    def _cover_choices(self, penalty: float) -> list[PreferenceRule]:
        """Add `best` rules for the choices that have none, and charge for every costly match."""
        rules, is_open = list[PreferenceRule](), np.ones(len(self.weights), np.bool_)
        values = self.weights * self.compute_costs([])
        errors = (MATCH_COST_FACTOR * self.weights[self.choices] * self.costs).astype(np.float32)

        def score_extensions(parent: PreferenceRule) -> tuple[Array, Array]:
            matches = self.match_rule(parent)
            (pairs,) = np.nonzero(matches & (self.costs == 0) & is_open[self.choices])
            choices, starts = np.unique(self.choices[pairs], return_index=True)
            is_covered = np.logical_or.reduceat(self.matrix[pairs], starts)
            (pairs,) = np.nonzero(matches & (errors > 0))
            return values[choices].astype(np.float32) @ is_covered, errors[pairs] @ self.matrix[
                pairs
            ]

        while len(rules) < MAX_RULES:
            gain, rule = self._grow_rule(True, score_extensions, penalty)
            if gain <= MIN_GAIN:
                break
            rules.append(rule)
            is_open &= self._sum_by_choice(self.match_rule(rule)) == 0
        return rules

    def _revise_rules(self, rules: list[PreferenceRule], penalty: float) -> list[PreferenceRule]:
        """Extend `rules`, then replace or drop each in turn while the objective decreases."""
        rules = self._extend_rules(rules, penalty)
        for _ in range(MAX_REVISIONS):
            previous = rules
            for rule in previous:
                revised = self._extend_rules([other for other in rules if other != rule], penalty)
                if (
                    self._compute_objective(revised, penalty)
                    < self._compute_objective(rules, penalty) - MIN_GAIN
                ):
                    rules = revised
            if rules is previous:
                break
        return rules

    def _extend_rules(self, rules: list[PreferenceRule], penalty: float) -> list[PreferenceRule]:
        while len(rules) < MAX_RULES and (current := self.compute_costs(rules)).any():
            scorer = partial(self._score_extensions, *self._match_preferences(rules), current)
            gain, rule = max(self._grow_rule(kind, scorer, penalty) for kind in (True, False))
            if gain <= MIN_GAIN:
                break
            rules = [*rules, rule]
        return rules

    def _compute_objective(self, rules: Sequence[PreferenceRule], penalty: float) -> float:
        return float(self.weights @ self.compute_costs(rules)) + penalty * sum(
            map(self._compute_size, rules)
        )

    def _compute_size(self, rule: PreferenceRule) -> float:
        sizes = self.sizes[self._get_columns(rule)]
        return self.rule_size + WORST_SIZE * (not rule.is_best) + float(sizes.sum())

    def _grow_rule(
        self,
        is_best: bool,
        score_extensions: Callable[[PreferenceRule], tuple[Array, Array]],
        penalty: float,
    ) -> tuple[float, PreferenceRule]:
        """Return the best rule of a beam search, and the decrease of the objective."""
        beam = [PreferenceRule(is_best, ())]
        result = 0.0, beam[0]
        for _ in range(MAX_CONDITIONS if self.test_count else 0):
            scores = np.empty((2, len(beam), len(self.sizes)))
            for index, parent in enumerate(beam):
                gains, losses = score_extensions(parent)
                size_costs = penalty * (self.sizes + self._compute_size(parent))
                scores[:, index] = (
                    gains - losses - size_costs,
                    gains - LOSS_DISCOUNT * losses - size_costs,
                )
            children: dict[PreferenceRule, float] = {}
            seen = {self.match_rule(parent).tobytes() for parent in beam}
            for ranking in scores:
                limit = len(children) + BEAM_WIDTH
                for flat_index in np.argsort(-ranking, axis=None, kind="stable")[
                    : 50 * BEAM_WIDTH
                ].tolist():
                    parent_index, column = divmod(flat_index, len(self.sizes))
                    condition = column % self.test_count, column >= self.test_count
                    child = PreferenceRule(
                        is_best, tuple(sorted({*beam[parent_index].conditions, condition}))
                    )
                    if (key := self.match_rule(child).tobytes()) not in seen:
                        seen.add(key)
                        children[child] = float(scores[0, parent_index, column])
                        if len(children) == limit:
                            break
            result = max([result, *((gain, child) for child, gain in children.items())])
            if not (beam := list(children)):
                break
        return result

    def _score_extensions(
        self, best: Array, worst: Array, current: Array, parent: PreferenceRule
    ) -> tuple[Array, Array]:
        """[condition]: the cost that the extended rule removes, and the cost that it adds."""
        changeable = self.match_rule(parent) & ~(best if parent.is_best else worst)
        gains, losses = np.zeros((2, len(self.sizes)))
        for choice in np.unique(self.choices[changeable]).tolist():
            (pairs,) = np.nonzero(self.choices == choice)
            matches = self.matrix[pairs] & changeable[pairs, None]
            is_best, is_worst = best[pairs, None], worst[pairs, None]
            is_best, is_worst = (
                (is_best | matches, is_worst) if parent.is_best else (is_best, is_worst | matches)
            )
            selected = is_best | ~is_best.any(axis=0)
            preferred = selected & ~is_worst
            selected = (preferred | selected & ~preferred.any(axis=0)).astype(np.float32)
            costs = self.costs[pairs].astype(np.float32) @ selected / selected.sum(axis=0)
            change = self.weights[choice] * np.round(current[choice] - costs, 5)
            gains += np.maximum(change, 0)
            losses -= np.minimum(change, 0)
        return gains, losses

    def _match_preferences(self, rules: Sequence[PreferenceRule]) -> tuple[Array, Array]:
        masks = np.zeros((2, len(self.costs)), np.bool_)
        for rule in rules:
            masks[int(not rule.is_best)] |= self.match_rule(rule)
        return masks[0], masks[1]

    def _filter_pairs(self, candidates: Array, mask: Array) -> Array:
        """Keep the candidates in `mask`, except in choices where none would remain."""
        filtered = candidates & mask
        return np.where(self._sum_by_choice(filtered)[self.choices] > 0, filtered, candidates)

    def _sum_by_choice(self, values: Array) -> Array:
        return np.add.reduceat(values.astype(np.float64), self.offsets)
