"""Local search over lists: insert rules, then drop, regrow or move each in turn."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulepress._utils.parallel import raise_if_cancelled
from rulepress._utils.types import Array
from rulepress.induction.regret_list import kernels
from rulepress.induction.regret_list.model import (
    Consequent,
    ListRule,
    UseCounts,
    compute_list_size,
    compute_rule_size,
    count_list_symbols,
    count_term_uses,
)
from rulepress.induction.regret_list.space import SearchSpace

BEAM_WIDTH = 3
CONSEQUENTS_PER_POSITION = 5
MAX_SWEEPS = 12
MIN_IMPROVEMENT = 0.01  # in symbols
MAX_REGRET_GROWTH = 1.1
CALL_WORK = 30_000  # the interpreter's share of a kernel call, in kernel operations


class _Position(NamedTuple):
    """The list without one rule, seen from that rule's index."""

    owners: Array  # [state]: the deciding rule
    costs: Array  # [state]: of that rule
    weights: Array  # [state]: 0 where an earlier rule decides


class _Ownership(NamedTuple):
    """Each state's first and second matching rule, from which any `_Position` follows."""

    owners: Array  # [first or second, state]
    costs: Array  # [first or second, state]
    gains: Array  # [rule]: the weighted regret that its removal would add


class _Sizes(NamedTuple):
    """What one more rule costs, given the other rules."""

    use_counts: UseCounts
    condition_sizes: Array
    max_size: float


class ListSearch:
    """Minimizes the weighted regret plus `penalty` times the size. The last rule is an `else`."""

    def __init__(
        self, space: SearchSpace, weights: Array, seed: int, rules: Sequence[ListRule] = ()
    ) -> None:
        self.space, self.sample, self.weights = space, space.sample, weights
        self.random = np.random.default_rng(seed)
        self.penalty, self.work = 0.0, 0
        self._buffers = space.create_buffers()
        self._rows = np.arange(len(weights))
        self._match_cache: dict[ListRule, Array] = {}
        self._converged_scores: dict[ListRule, float] = {}  # of rules that revision left unchanged
        self.set_rules(rules or [ListRule((), space.consequents[0])])
        if not rules:
            self._revise_default()

    def set_rules(self, rules: Sequence[ListRule]) -> None:
        self.rules = list(rules)
        if len(self._match_cache) > 4 * len(rules) + 64:
            self._match_cache.clear()
        self._ownership: _Ownership | None = None

    def get_costs(self) -> Array:
        """[state]: the unweighted regret of the current list."""
        return self._get_position(-1).costs

    @property
    def regret(self) -> float:
        return float(self.get_costs() @ self.weights)

    @property
    def symbol_count(self) -> int:
        return count_list_symbols(self.rules)

    @property
    def objective(self) -> float:
        return self.regret + self.penalty * compute_list_size(self.rules)

    def optimize(self, penalty: float, max_work: float) -> None:
        """Descend to a local minimum at `penalty`, or until `max_work` more work is done."""
        self.penalty, work_limit = penalty, self.work + max_work
        objective = self.objective
        for _ in range(MAX_SWEEPS):
            raise_if_cancelled()
            self._insert_rules()
            self._revise_rules()
            previous, objective = objective, self.objective
            if objective > previous - 0.5 * penalty or self.work > work_limit:
                return

    def adopt_if_better(self, rules: Sequence[ListRule]) -> None:
        if rules and self.space.limits.admits(self.sample, rules):
            previous, objective = self.rules, self.objective
            self.set_rules(rules)
            if self.objective >= objective:
                self.set_rules(previous)

    def perturb(self, max_work: float) -> None:
        """Iterated local search: delete a few rules, descend again, and keep the best list."""
        work_limit, best_rules, best_objective = self.work + max_work, self.rules, self.objective
        # The list was validated, so a much shorter and worse one must not replace it.
        failure_count, max_regret = 0, MAX_REGRET_GROWTH * self.regret + self.penalty
        while self.work < work_limit and failure_count < 2 + 2 * len(best_rules):
            count = min(len(best_rules) - 1, int(self.random.integers(1, 4)))
            deleted = self.random.choice(len(best_rules) - 1, count, replace=False)
            rules = [rule for index, rule in enumerate(best_rules) if index not in deleted]
            if count and self.random.random() < 0.5:
                consequent = best_rules[deleted[0]].consequent
                rules[-1] = ListRule((), consequent) if isinstance(consequent, int) else rules[-1]
            self.set_rules(rules)
            self.optimize(self.penalty, work_limit - self.work)
            failure_count += 1
            objective = self.objective
            if (
                objective < best_objective - MIN_IMPROVEMENT * self.penalty
                and self.regret <= max_regret
            ):
                best_rules, best_objective, failure_count = self.rules, objective, 0
        self.set_rules(best_rules)

    def _match_rule(self, rule: ListRule) -> Array:
        if (matched := self._match_cache.get(rule)) is None:
            matched = self._match_cache[rule] = self.sample.match_rule(rule)
        return matched

    def _get_ownership(self) -> _Ownership:
        if self._ownership is None:
            space, rules = self.space, self.rules
            matches = np.array(list(map(self._match_rule, rules)))
            owners = np.empty((2, len(self._rows)), np.int32)
            kernels.find_owners(matches, *owners)
            indices = [
                *(space.consequent_indices[r.consequent] for r in rules),
                len(space.consequents),
            ]
            costs = space.costs.take(
                (len(self._rows) * np.array(indices)).take(owners) + self._rows
            )
            gains = np.bincount(owners[0], (costs[1] - costs[0]) * self.weights, len(rules))
            self._ownership = _Ownership(owners, costs, gains)
        return self._ownership

    def _get_position(self, index: int, *, skip: bool = True) -> _Position:
        (owners, next_owners), (costs, next_costs), _ = self._get_ownership()
        self.work += CALL_WORK + (len(self.rules) // 8 + 4) * len(owners)
        if skip and index >= 0:
            is_skipped = owners == index
            owners, costs = (
                np.where(is_skipped, next_owners, owners),
                np.where(is_skipped, next_costs, costs),
            )
        return _Position(
            owners, costs, self.weights * (owners >= index) if index > 0 else self.weights
        )

    def _compute_gains(self, position: _Position, rule: ListRule, weights: Array) -> Array:
        costs = self.sample.get_outcome(rule.consequent).costs
        self.work += CALL_WORK // 2 + 3 * len(costs)
        return (position.costs - costs) * weights * self._match_rule(rule)

    def _compute_gain_matrix(self, position: _Position) -> Array:
        """[consequent, state]"""
        self.work += CALL_WORK + 3 * self.space.applicable.size
        gains = position.costs - self.space.costs[:-1]
        gains *= position.weights
        gains *= self.space.applicable
        return gains

    def _grow(
        self,
        start: ListRule,
        position: _Position,
        sizes: _Sizes,
        minimum_score: float,
        beam_width: int,
    ) -> tuple[ListRule, float] | None:
        """Add conditions to `start`; return the rule and its score if that beats the minimum."""
        use_counts, condition_sizes, max_size = sizes
        size = compute_rule_size(start, use_counts)
        if size > max_size:
            return None
        length, score, work = kernels.grow_rule(
            self.space.codes,
            self.space.term_table,
            condition_sizes,
            self._compute_gains(position, start, position.weights),
            self.penalty,
            minimum_score + self.penalty * (size + MIN_IMPROVEMENT),
            self.space.limits.max_conditions - len(start.all_conditions),
            max_size - size,
            beam_width,
            self._buffers,
        )
        self.work += CALL_WORK + work
        if length < 0:
            return None
        added = (
            self.space.decode_condition(*row) for row in self._buffers.result[:length].tolist()
        )
        rule = start._replace(conditions=(*start.conditions, *added))
        return rule, score - self.penalty * size

    def _get_sizes(self, others: Sequence[ListRule]) -> _Sizes:
        use_counts = count_term_uses(others)
        return _Sizes(
            use_counts, self.space.get_condition_sizes(use_counts), self._get_max_size(others)
        )

    def _get_max_size(self, others: Sequence[ListRule]) -> float:
        """Return the largest size of one more rule, with some room for its surcharges."""
        return self.space.limits.count_free_symbols(self.sample, others) + 0.99

    def _insert_rules(self) -> None:
        if len(self.rules) >= self.space.limits.max_rules:
            return
        sizes, last = self._get_sizes(self.rules), len(self.rules) - 1
        proposals: dict[ListRule, float] = {}
        for index in sorted({0, last, int(self.random.integers(last + 1))}):
            position = self._get_position(index, skip=False)
            for consequent in self._select_consequents(position):
                start = ListRule((), consequent)
                if grown := self._grow(start, position, sizes, 0, BEAM_WIDTH):
                    proposals[grown[0]] = grown[1]
        # Each insertion changes the gains of the other proposals, so they are scored again.
        while proposals:
            position, use_counts = self._get_position(-1), count_term_uses(self.rules)
            best_score, best_rules, best_rule = MIN_IMPROVEMENT * self.penalty, None, None
            for rule in list(proposals):
                index, gain = self._find_best_index(position, rule)
                score = gain - self.penalty * compute_rule_size(rule, use_counts)
                rules = [*self.rules[:index], rule, *self.rules[index:]]
                if score < proposals[rule] / 2 or not self.space.limits.admits(self.sample, rules):
                    del proposals[rule]
                elif score > best_score:
                    best_score, best_rules, best_rule = score, rules, rule
            if best_rules is None or best_rule is None:
                return
            del proposals[best_rule]
            self.set_rules(best_rules)

    def _select_consequents(self, position: _Position) -> list[Consequent]:
        """Return those that could remove most regret, and some others at random."""
        gains = self._compute_gain_matrix(position)
        benefits = np.maximum(gains, 0).sum(axis=1)
        harms = benefits - gains.sum(axis=1)
        promising = np.flatnonzero(benefits > 2 * self.penalty)
        if len(promising) > CONSEQUENTS_PER_POSITION:
            scores = benefits[promising] * (benefits[promising] / (benefits + harms)[promising])
            ranked = promising[np.argsort(-scores, kind="stable")]
            best, rest = np.split(ranked, [CONSEQUENTS_PER_POSITION - 2])
            promising = np.concatenate([best, self.random.choice(rest, 2, replace=False)])
        return [self.space.consequents[index] for index in promising.tolist()]

    def _find_best_index(self, position: _Position, rule: ListRule) -> tuple[int, float]:
        """Return the index before which `rule` gains most, the last of equals; and that gain."""
        gains = self._compute_gains(position, rule, self.weights)
        totals = np.bincount(position.owners, gains, len(self.rules) + 1)[::-1].cumsum()[1:]
        offset = int(np.argmax(totals >= totals.max() - 1e-6 * self.penalty))
        return len(self.rules) - 1 - offset, float(totals[offset])

    def _revise_rules(self) -> None:
        self._revise_default()
        index = len(self.rules) - 2
        while index >= 0:
            self._revise_rule(index)
            index = min(index, len(self.rules) - 1) - 1
        for index, rule in enumerate(self.rules[:-1]):
            if not rule.all_conditions and self._match_rule(rule).all():
                self.set_rules(self.rules[: index + 1])
                return

    def _revise_default(self) -> None:
        """Choose the last rule's action. It is a constant, so that every state is decided."""
        position = self._get_position(len(self.rules) - 1)
        totals = self._compute_gain_matrix(position).sum(axis=1)
        totals[[not isinstance(consequent, int) for consequent in self.space.consequents]] = -np.inf
        rule = ListRule((), self.space.consequents[int(totals.argmax())])
        if rule != self.rules[-1]:
            self.set_rules([*self.rules[:-1], rule])

    def _revise_rule(self, index: int) -> None:
        rule, others = self.rules[index], self.rules[:index] + self.rules[index + 1 :]
        gain = self._get_ownership().gains[index]
        score = gain - self.penalty * compute_rule_size(rule, count_term_uses(others))
        self.work += CALL_WORK
        if self._converged_scores.get(rule) == score:
            return
        position, sizes = self._get_position(index), self._get_sizes(others)
        best, best_score = (rule, score) if score > 0 else (None, 0.0)

        starts = [
            (
                rule._replace(
                    conditions=rule.conditions[:skipped] + rule.conditions[skipped + 1 :]
                ),
                1,
            )
            for skipped in range(len(rule.conditions) + 1)
        ]
        if len(rule.conditions) > 1:
            starts.append((rule._replace(conditions=()), BEAM_WIDTH))
        if (other := self._find_other_consequent(position, rule)) is not None:
            starts.append((rule._replace(consequent=other), 1))
        for start, beam_width in starts:
            if grown := self._grow(start, position, sizes, best_score, beam_width):
                best, best_score = grown
        if best is None:
            self.set_rules(others)
            return
        new_index, best_gain = self._find_best_index(position, best)
        gain = self._compute_gains(position, best, position.weights).sum()
        if best_gain > gain + MIN_IMPROVEMENT * self.penalty:
            index = new_index - (new_index > index)
        rules = [*others[:index], best, *others[index:]]
        if rules == self.rules:
            self._converged_scores[rule] = score
        elif self.space.limits.admits(self.sample, rules):
            self.set_rules(rules)

    def _find_other_consequent(self, position: _Position, rule: ListRule) -> Consequent | None:
        weights = position.weights
        for condition in rule.conditions:
            weights = weights * self.sample.match_condition(condition)
        totals = self._compute_gain_matrix(position._replace(weights=weights)).sum(axis=1)
        best = self.space.consequents[int(totals.argmax())]
        fits = (
            len(rule._replace(consequent=best).all_conditions) <= self.space.limits.max_conditions
        )
        return best if best != rule.consequent and fits else None
