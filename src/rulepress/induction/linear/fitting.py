"""Fit a linear list to labelled states, one rule at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.outputs import Output, get_bounds
from rulepress.induction.linear.model import MAX_RULE_LENGTH, LinearList, LinearRule
from rulepress.induction.linear.regression import fit_clipped, fit_condition

MAX_TRIED_ACTIONS = 8
SPLIT_QUANTILES = np.array([0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97])
MAX_SPLIT_TERMS = 32
SPLIT_COUNT = 3  # tried for each rule
SWEEPS = 3


class ListFitter:
    """With `outputs`, `labels` are the [state, output] targets; otherwise [state, action] costs.

    A term whose entry in `symbol_counts` is huge is never used.
    """

    def __init__(
        self, z: Array, labels: Array, outputs: Sequence[Output], symbol_counts: Array
    ) -> None:
        self.z, self.labels, self.outputs, self.symbol_counts = z, labels, outputs, symbol_counts
        self.variances = np.where(labels.var(axis=0) > 0, labels.var(axis=0), 1)
        self.no_forms = np.zeros((0, z.shape[1]))
        # The cost of the best constant action.
        self.base_cost = float(labels.size if outputs else labels.sum(axis=0).min())
        self.penalty = 0.0  # for each symbol; the caller sets it

    def compute_rule_costs(self, rule: LinearRule) -> Array:
        """Return the cost of the rule's action in each state."""
        if not self.outputs:
            return self.labels[:, rule.action]
        values = (self.z @ rule.outputs.T).clip(*get_bounds(self.outputs))
        return (values - self.labels) ** 2 @ (1 / self.variances)

    def compute_state_costs(self, rule_list: LinearList) -> Array:
        costs = np.array([self.compute_rule_costs(rule) for rule in rule_list.rules])
        return costs[rule_list.find_deciding_rules(self.z), np.arange(len(self.z))]

    def compute_objective(self, rule_list: LinearList) -> float:
        size = ((rule_list.weights != 0) @ self.symbol_counts).sum() + len(rule_list.weights)
        return float(self.compute_state_costs(rule_list).sum() + self.penalty * size)

    def fit_action(self, conditions: Array, states: Array | slice) -> LinearRule:
        """Return the rule with these conditions whose action is best in `states`."""
        z, labels = self.z[states], self.labels[states]
        if not self.outputs:
            return LinearRule(conditions, self.no_forms, int(labels.sum(axis=0).argmin()))
        forms = [
            fit_clipped(z, y, output.low, output.high, self.penalty * variance * self.symbol_counts)
            for y, output, variance in zip(labels.T, self.outputs, self.variances, strict=True)
        ]
        return LinearRule(conditions, np.array(forms))

    def fit_single_rule(self) -> LinearList:
        return LinearList((self.fit_action(self.no_forms, slice(None)),))

    def _fit_conditions(self, conditions: Array, z: Array, gains: Array, max_length: int) -> Array:
        """Try one more condition, and refit or drop each condition given the others."""
        forms, penalties = list(conditions), self.penalty * self.symbol_counts
        for index in reversed(range(min(len(forms) + 1, max_length))):
            others = forms[:index] + forms[index + 1 :]
            inside = (z @ np.reshape(others, (-1, z.shape[1])).T > 0).all(axis=1)
            score, form = fit_condition(z[inside], gains[inside], penalties)
            options = [(score, [form]), *([(gains[inside].sum(), [])] if others else [])]
            for old in forms[index : index + 1]:
                old_score = gains[inside & (z @ old > 0)].sum() - penalties[1:] @ (old[1:] != 0)
                options.append((old_score, [old]))
            forms[index : index + 1] = max(reversed(options), key=lambda option: option[0])[1]
        return np.reshape(forms, (-1, z.shape[1]))

    def _compute_gains(
        self, rule_list: LinearList, index: int, rule: LinearRule
    ) -> tuple[Array, Array]:
        """Return the states that would reach `rule` at this index, and what each gains from it."""
        is_reached = rule_list.find_deciding_rules(self.z) >= index
        gains = self.compute_state_costs(rule_list) - self.compute_rule_costs(rule)
        return self.z[is_reached], gains[is_reached]

    def refine_list(self, rule_list: LinearList, max_length: int = MAX_RULE_LENGTH) -> LinearList:
        """Alternately refit the conditions and the actions, while that lowers the objective."""
        for _ in range(SWEEPS):
            refined = rule_list
            for index, rule in enumerate(rule_list.rules[:-1]):
                z, gains = self._compute_gains(refined.remove_rule(index), index, rule)
                conditions = self._fit_conditions(rule.conditions, z, gains, max_length)
                refined = refined.replace_rule(index, rule._replace(conditions=conditions))
            deciding = refined.find_deciding_rules(self.z)
            for index in np.unique(deciding).tolist():
                rule = self.fit_action(refined.rules[index].conditions, deciding == index)
                refined = refined.replace_rule(index, rule)
            if self.compute_objective(refined) >= self.compute_objective(rule_list):
                break
            rule_list = refined
        return rule_list

    def grow_list(self, rule_list: LinearList) -> list[LinearList]:
        """Return lists with one more rule, by increasing objective."""
        grown = self._split_rules(rule_list) if self.outputs else self._insert_rules(rule_list)
        return sorted(grown, key=self.compute_objective)

    def _insert_rules(self, rule_list: LinearList) -> Iterator[LinearList]:
        for index in {0, len(rule_list) - 1}:
            for action in np.argsort(self.labels.sum(axis=0))[:MAX_TRIED_ACTIONS].tolist():
                rule = LinearRule(self.no_forms, self.no_forms, action)
                z, gains = self._compute_gains(rule_list, index, rule)
                # Later conditions can exclude losses but cannot restore gains, so gains weigh more.
                weighted = gains * (1 + (gains > 0))
                score, form = fit_condition(z, weighted, self.penalty * self.symbol_counts)
                if (gains > 0).any() and score > -np.inf:
                    conditions = self._fit_conditions(form[None], z, gains, 1)
                    yield rule_list.insert_rule(index, rule._replace(conditions=conditions))

    def _split_rules(self, rule_list: LinearList) -> Iterator[LinearList]:
        deciding = rule_list.find_deciding_rules(self.z)
        for index, rule in enumerate(rule_list.rules):
            states = deciding == index
            for form in self._find_splits(states) if len(rule.conditions) < MAX_RULE_LENGTH else ():
                is_inside = self.z @ form > 0
                first = self.fit_action(np.vstack([rule.conditions, form]), states & is_inside)
                second = self.fit_action(rule.conditions, states & ~is_inside)
                yield rule_list.replace_rule(index, second).insert_rule(index, first)

    def _find_splits(self, states: Array) -> list[Array]:
        """Return thresholds on single terms, by the error of a dense fit on each side."""
        z, targets = self.z[states], self.labels[states] / np.sqrt(self.variances)
        if len(z) < 8:
            return []
        deviations = z.std(axis=0)
        relevance = (((z - z.mean(axis=0)).T @ targets) ** 2).sum(axis=1) / (deviations**2 + 1e-30)
        is_usable = (deviations > 0) & (self.symbol_counts <= 3)
        terms = [term for term in np.argsort(-relevance).tolist() if is_usable[term]][
            :MAX_SPLIT_TERMS
        ]
        regressors = [term for term in terms if self.symbol_counts[term] <= 2]
        scaled = (z[:, regressors] - z[:, regressors].mean(axis=0)) / deviations[regressors]
        data, size = np.column_stack([z[:, 0], scaled, targets]), 1 + len(regressors)
        splits = []
        for term in terms:
            thresholds = np.quantile(z[:, term], SPLIT_QUANTILES, method="lower")
            bins = np.searchsorted(thresholds, z[:, term])
            grams = np.cumsum(
                [data[bins == b].T @ data[bins == b] for b in range(len(thresholds) + 1)], axis=0
            )
            sides = np.stack([grams[:-1], grams[-1] - grams[:-1]])
            cross = sides[..., :size, size:]
            solutions = np.linalg.solve(sides[..., :size, :size] + 1e-6 * np.eye(size), cross)
            explained = (cross * solutions).sum(axis=(0, 2, 3))
            best = int(explained.argmax())
            is_above = z[:, term] > thresholds[best]
            if is_above.any():
                form = np.zeros(z.shape[1])
                form[[0, term]] = -(thresholds[best] + z[is_above, term].min()) / 2, 1
                splits.append((explained[best], form if is_above.mean() < 0.5 else -form))
        return [form for _, form in sorted(splits, key=lambda split: -split[0])[:SPLIT_COUNT]]
