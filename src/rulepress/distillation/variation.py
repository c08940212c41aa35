"""Propose changes to a list's structure: random rules, more terms, and fewer terms."""

from collections.abc import Iterator, Sequence

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.outputs import get_bounds
from rulepress.distillation.tuning import FormMetric
from rulepress.envs.environment import Environment
from rulepress.induction.linear.basis import Basis
from rulepress.induction.linear.model import MAX_RULE_LENGTH, LinearList, LinearRule

SALIENCY_NOISE = 0.8  # the standard deviation of its logarithm, in alternative removals


class RandomVariation:
    """`z` is a sample of states, which sets the scale of new forms."""

    def __init__(self, env: Environment, basis: Basis, z: Array, rng: np.random.Generator) -> None:
        self.env, self.z, self.rng, deviations = env, z[:256], rng, z.std(axis=0)
        weights = (deviations > 0) / basis.symbol_counts**4 + 1e-12 * np.sign(np.arange(len(basis)))
        self.probabilities = weights / weights.sum()
        self.deviations = np.where(deviations > 0, deviations, 1)

    def _sample_direction(self) -> Array:
        terms = self.rng.choice(len(self.deviations), self.rng.geometric(0.5), p=self.probabilities)
        form = np.zeros(len(self.deviations))
        form[terms] = self.rng.standard_normal(len(terms)) / self.deviations[terms]
        return form

    def sample_condition(self) -> Array:
        form = self._sample_direction()
        values = np.unique(self.z @ form)
        index = int(self.rng.beta(0.8, 0.8) * (len(values) - 1))
        form[0] = -values[index : index + 2].mean()
        return form

    def sample_rule(self, conditions: Array) -> LinearRule:
        if not self.env.outputs:
            return LinearRule(
                conditions, conditions[:0], int(self.rng.integers(len(self.env.actions)))
            )
        forms = np.array([self._sample_direction() for _ in self.env.outputs])
        low, high = np.nan_to_num(get_bounds(self.env.outputs), neginf=-1, posinf=1)
        forms *= ((high - low) * 10 ** self.rng.uniform(-1, 1))[:, None]
        forms[:, 0] = (low + high) / 2
        return LinearRule(conditions, forms)

    def mutate_list(self, rule_list: LinearList, size: int) -> LinearList:
        """Add random rules up to `size`, or else make one random change."""
        index, draw = int(self.rng.integers(len(rule_list))), self.rng.random()
        rule, condition = rule_list.rules[index], self.sample_condition()[None]
        if len(rule_list) < size:
            longer = rule_list.insert_rule(index, self.sample_rule(condition))
            return self.mutate_list(longer, size) if len(longer) < size or draw < 0.5 else longer
        if draw < 0.4 or not len(rule.conditions):
            return rule_list.replace_rule(index, self.sample_rule(rule.conditions))
        if draw < 0.7 and len(rule.conditions) < MAX_RULE_LENGTH:
            condition = np.vstack([rule.conditions, condition])
        return rule_list.replace_rule(index, rule._replace(conditions=condition))


def add_input_terms(rule_list: LinearList, basis: Basis, z: Array) -> LinearList:
    """Give each form the constant and every varying input, with a weight too small to matter."""
    is_added = (np.arange(len(basis)) <= len(basis.inputs)) & (z.std(axis=0) > 0)
    is_added[0] = True
    return rule_list.replace_weights(
        np.where(is_added & (rule_list.weights == 0), 1e-12, rule_list.weights)
    )


def iter_structure_removals(rule_list: LinearList) -> Iterator[LinearList]:
    """Yield the list without one of its rules, or one of its conditions."""
    for index, rule in enumerate(rule_list.rules if len(rule_list) > 1 else ()):
        yield rule_list.remove_rule(index)
        for position in range(len(rule.conditions)) if len(rule.conditions) > 1 else ():
            conditions = np.delete(rule.conditions, position, axis=0)
            yield rule_list.replace_rule(index, rule._replace(conditions=conditions))


def remove_terms(
    rule_list: LinearList, metrics: Sequence[FormMetric], costs: Array, count: int
) -> LinearList | None:
    """Remove the `count` terms of least saliency, and let each form's other terms compensate.

    This is Optimal Brain Surgeon. `costs`, of shape [form, term], multiply the saliencies.
    """
    weights = rule_list.weights.copy()
    inverses = [np.linalg.inv(metric.gram) for metric in metrics]

    def compute_saliencies(form: int) -> Array:
        terms, saliencies = metrics[form].terms, np.full(weights.shape[1], np.inf)
        is_used = weights[form, terms] != 0
        terms = terms[is_used]
        saliencies[terms] = weights[form, terms] ** 2 / np.abs(inverses[form].diagonal()[is_used])
        if rule_list.is_condition[form] and np.count_nonzero(terms) < 2:
            saliencies[:] = np.inf  # one term and its threshold are the smallest condition
        elif terms.tolist() == [0]:
            saliencies[:] = np.inf  # a constant is as short as 0
        return saliencies * costs[form]

    saliencies = np.reshape(
        [compute_saliencies(form) for form in range(len(weights))], weights.shape
    )
    if not np.isfinite(saliencies).any():
        return None
    for _ in range(count):
        form, term = map(int, np.unravel_index(saliencies.argmin(), saliencies.shape))
        if saliencies[form, term] == np.inf:
            break
        terms, inverse = metrics[form].terms, inverses[form]
        column = inverse[position := int(np.searchsorted(terms, term))].copy()
        weights[form, terms] -= weights[form, term] * column / column[position]
        inverse -= np.outer(column, column / column[position])
        weights[form, term] = inverse[position] = inverse[:, position] = 0
        saliencies[form] = compute_saliencies(form)
    return rule_list.replace_weights(weights)


def propose_reductions(
    rule_list: LinearList,
    metrics: Sequence[FormMetric],
    basis: Basis,
    term_count: int,
    proposal_count: int,
    rng: np.random.Generator,
) -> list[LinearList]:
    """Return lists with `term_count` fewer terms, the likeliest first, and then with fewer rules."""
    proposals: dict[object, LinearList] = {}
    for attempt in range(4 * proposal_count):
        noise = SALIENCY_NOISE * attempt**0.5 * rng.standard_normal(rule_list.weights.shape)
        smaller = remove_terms(rule_list, metrics, np.exp(noise) / basis.symbol_counts, term_count)
        if smaller is None or len(proposals) == proposal_count:
            break
        proposals.setdefault(smaller.structure, smaller)
    return [*proposals.values(), *iter_structure_removals(rule_list)]
