"""Fit a short list of linear rules to logged continuous actions."""

import math

import numpy as np

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError
from rulepress._utils.parameters import format_parameter
from rulepress.data.table import Table
from rulepress.induction.linear.basis import Basis, construct_terms, encode_inputs, list_inputs
from rulepress.induction.linear.conversion import round_form, to_rule_set
from rulepress.induction.linear.fitting import ListFitter
from rulepress.induction.linear.model import LinearList
from rulepress.rules.ruleset import RuleSet

DEFAULT_MAX_RULES = 8
MAX_FITTED_STATES = 8000
MAX_CONSTRUCTED_TERMS = 27  # all those of six features
MIN_GAIN_PER_SYMBOL = 0.01  # of the remaining squared error
NEGLIGIBLE_ERROR = 1e-9  # of the actions' variance
MAX_SIZES_WITHOUT_GAIN = 2
REFINED_COUNT = 3


def fit_numeric_rules(
    table: Table,
    *,
    seed: int = 0,
    max_rules: int | None = None,
    max_symbols: int | None = None,
    constructed_features: bool = True,
) -> RuleSet:
    """Minimise the logarithm of the squared error, plus a penalty for each symbol."""
    assert table.targets is not None
    assert table.weights is not None
    states = np.repeat(np.arange(len(table)), table.weights.astype(np.int64))
    states = np.random.default_rng(seed).permutation(states)[:MAX_FITTED_STATES]
    basis, targets = Basis(list_inputs(table.features)), table.targets[states]
    x = encode_inputs(table.features, table.states.take(states).to_columns())
    bases = [basis]
    if constructed_features:
        scaled = (targets - targets.mean(axis=0)) / np.maximum(targets.std(axis=0), 1e-30)
        bases.insert(0, construct_terms(basis, x, scaled, MAX_CONSTRUCTED_TERMS))
    best_score, best, max_rules = math.inf, None, max_rules or DEFAULT_MAX_RULES
    # Constructed terms can approximate a boundary and hide it, so the inputs alone are tried too.
    for term_basis in dict.fromkeys(bases):
        learner = _Learner(
            ListFitter(term_basis.expand(x), targets, table.outputs, term_basis.symbol_counts),
            term_basis,
        )
        for rule_list in learner.fit_sizes(max_rules, max_symbols):
            if (score := learner.compute_score(rule_list)) < best_score:
                best_score, best = score, (learner, rule_list)
        max_rules = min(max_rules, len(best[1]) + 1) if best else max_rules
    if best is None:
        raise InputError(
            f"{format_parameter('max_symbols')} must be at least {2 * len(table.outputs)}, "
            "for a name and a number for each output"
        )
    learner, rule_list = best
    return to_rule_set(
        learner.round_list(rule_list), learner.basis, table.features, (), table.outputs
    )


class _Learner:
    def __init__(self, fitter: ListFitter, basis: Basis) -> None:
        self.fitter, self.basis, count = fitter, basis, fitter.labels.size
        # In a small table, the rate is that of the Bayesian information criterion.
        self.rate = max(MIN_GAIN_PER_SYMBOL / len(fitter.outputs), math.log(count + 1) / count)

    def compute_error(self, rule_list: LinearList) -> float:
        error = self.fitter.compute_state_costs(rule_list).sum()
        return float(error + NEGLIGIBLE_ERROR * self.fitter.base_cost)

    def compute_score(self, rule_list: LinearList) -> float:
        return math.log(self.compute_error(rule_list)) + self.rate * rule_list.count_symbols(
            self.basis
        )

    def _refine_list(self, rule_list: LinearList) -> LinearList:
        """The penalty is proportional to the error, so it is set again as the error falls."""
        for _ in range(4):
            self.fitter.penalty = self.rate * self.compute_error(rule_list)
            rule_list, previous = self.fitter.refine_list(rule_list), rule_list
            if self.compute_score(rule_list) > self.compute_score(previous) - 0.05:
                break
        return rule_list

    def fit_sizes(self, max_rules: int, max_symbols: int | None) -> list[LinearList]:
        """Return a list of each size, up to the limits or until more rules do not help."""
        fitter, limit = self.fitter, max_symbols or math.inf
        fitter.penalty = self.rate * fitter.base_cost
        rule_list = self._refine_list(fitter.fit_single_rule())
        while rule_list.count_symbols(self.basis) > limit and rule_list.weights.any():
            fitter.penalty *= 1.5
            rule_list = fitter.fit_single_rule()
        lists, failure_count = [rule_list], 0
        while len(lists) < max_rules and failure_count < MAX_SIZES_WITHOUT_GAIN:
            progress.set_status(f"Fitting {len(lists) + 1} rules")
            fitter.penalty = self.rate * self.compute_error(lists[-1])
            grown = [
                self._refine_list(rule_list)
                for rule_list in fitter.grow_list(lists[-1])[:REFINED_COUNT]
            ]
            if not grown:
                break
            rule_list = min(grown, key=self.compute_score)
            has_gain = self.compute_score(rule_list) < min(map(self.compute_score, lists))
            lists, failure_count = [*lists, rule_list], 0 if has_gain else failure_count + 1
        best = min(lists, key=self.compute_score)
        while len(best) > 1:  # an early split may be redundant by now
            removals = sorted(map(best.remove_rule, range(len(best))), key=self.compute_score)
            lists.append(smaller := self._refine_list(removals[0]))
            if self.compute_score(smaller) > self.compute_score(best):
                break
            best = smaller
        return [rule_list for rule_list in lists if rule_list.count_symbols(self.basis) <= limit]

    def round_list(self, rule_list: LinearList) -> LinearList:
        """Round each form as coarsely as a 1% rise in the error allows."""
        max_error, z = 1.01 * self.compute_error(rule_list), self.fitter.z
        for index, is_condition in enumerate(rule_list.is_condition):
            for tolerance in 10 ** -np.arange(1, 12, 0.5):
                weights = rule_list.weights.copy()
                weights[index] = round_form(weights[index], z, tolerance, is_condition=is_condition)
                if self.compute_error(rounded := rule_list.replace_weights(weights)) <= max_error:
                    rule_list = rounded
                    break
        return rule_list
