"""Initial lists from DAgger: the teacher labels the states that the latest lists visit."""

import numpy as np

from rulepress._utils.types import Array
from rulepress.distillation.list_evaluator import ListEvaluator
from rulepress.distillation.teachers.teacher import Teacher
from rulepress.distillation.tuning import run_successive_halving
from rulepress.envs.policy import ObservationBatch
from rulepress.induction.linear.basis import Basis, construct_terms
from rulepress.induction.linear.fitting import ListFitter
from rulepress.induction.linear.model import LinearList

LABEL_BATCH_SIZE = 2000
MAX_FITTED_STATES = 3000
MAX_CONSTRUCTED_TERMS = 6
ROUNDS = 3
GAIN_FACTORS = (3, 0.3, 0.1, 0.03, 0.01)  # a fit to clipped actions does not determine the gain
SYMBOL_PENALTY = 0.001  # as a fraction of the cost of the best constant action
DENSE_PENALTY_FACTOR = 0.02
UNUSABLE = 10**9  # as the symbol count of a term


class Imitation:
    """Sets `evaluator.basis`, with the terms that explain the teacher's actions in `batch`."""

    def __init__(
        self,
        teacher: Teacher,
        evaluator: ListEvaluator,
        batch: ObservationBatch,
        *,
        constructed_features: bool,
        add_cubes: bool,
    ) -> None:
        self.teacher, self.evaluator, self.outputs = teacher, evaluator, evaluator.env.outputs
        x, labels = evaluator.encode_observations(batch), self._label_states(batch)
        basis = Basis(evaluator.encoder.inputs)
        if constructed_features:
            targets = labels - labels.mean(axis=0)
            basis = construct_terms(basis, x, targets, MAX_CONSTRUCTED_TERMS, add_cubes=add_cubes)
        evaluator.basis = self.basis = basis
        self.datasets = [(basis.expand(x), labels)]

    def _label_states(self, batch: ObservationBatch) -> Array:
        """Return the teacher's numeric actions, or the regret of each discrete action."""
        if self.outputs:
            return self.teacher(batch)
        values = self.teacher.compute_action_values(batch)
        legal = True if batch.action_masks is None else batch.action_masks
        costs = np.where(legal, values.max(axis=1, keepdims=True) - values, 0)
        if costs.any():  # a mask value of -1e9 must not dominate every other difference
            costs = np.minimum(costs, 20 * np.median(costs[costs > 0]) + np.quantile(costs, 0.75))
        return np.where(legal, costs, 2 * costs.max() or 1)

    def sample_states(self, rule_list: LinearList, budget: float) -> ObservationBatch:
        evaluator = self.evaluator
        count = int(np.clip(min(budget, 5 * LABEL_BATCH_SIZE) / evaluator.episode_cost, 2, 1000))
        policy = evaluator.create_population([rule_list])
        seeds = evaluator.draw_training_seeds(count)
        return evaluator.sample_observations(policy, seeds, LABEL_BATCH_SIZE)[0]

    def create_fitters(self) -> list[ListFitter]:
        """Return a fitter for the inputs alone and, if there are constructed terms, one for all terms."""
        z, labels = map(np.vstack, zip(self.datasets[0], *self.datasets[1:][-3:], strict=True))
        rows = self.evaluator.rng.permutation(len(z))[:MAX_FITTED_STATES]
        counts = self.basis.symbol_counts
        is_input = np.arange(len(counts)) <= len(self.basis.inputs)
        options = [np.where(is_input, counts, UNUSABLE), *[counts] * bool(self.basis.constructed)]
        fitters = [ListFitter(z[rows], labels[rows], self.outputs, option) for option in options]
        for fitter in fitters:
            fitter.penalty = (
                SYMBOL_PENALTY * fitter.base_cost / max(1, len(self.outputs)) ** 2 + 1e-12
            )
        return fitters

    def propose_lists(
        self, size: int, parent: LinearList | None, budget: float
    ) -> list[LinearList]:
        """Return lists of `size` rules with distinct structures, the best first."""
        winners: list[LinearList] = []
        parentless: list[LinearList] = []
        for iteration in range(ROUNDS):
            candidates = list(winners)
            for index, fitter in enumerate(self.create_fitters()):
                if parent is None:
                    candidates.append(fitter.fit_single_rule())
                    if not index:  # a term with a small share of the action can decide stability
                        fitter.penalty *= DENSE_PENALTY_FACTOR
                        candidates.append(fitter.fit_single_rule())
                elif iteration:
                    candidates.append(fitter.refine_list(winners[0], iteration))
                else:
                    candidates += _grow_list(fitter, parent, size)
                    # The parent may be a poor start.
                    if not index and size > 2 - bool(self.outputs):
                        parentless = _grow_list(fitter, fitter.fit_single_rule(), size)[-2:]
                        candidates += parentless
            if winners and self.outputs and iteration == ROUNDS - 1:
                candidates += [winners[0].scale_outputs(factor) for factor in GAIN_FACTORS]
            if not candidates:
                break
            ranked = run_successive_halving(self.evaluator, candidates, 0.7 * budget / ROUNDS, 3)
            winners = _remove_duplicates(ranked)
            batch = self.sample_states(winners[0], 0.3 * budget / ROUNDS)
            z = self.basis.expand(self.evaluator.encode_observations(batch))
            self.datasets.append((z, self._label_states(batch)))
        return _remove_duplicates([*winners[:2], *parentless, *winners[2:]])


def _grow_list(fitter: ListFitter, rule_list: LinearList, size: int) -> list[LinearList]:
    """Return the best three extensions to `size` rules, and then two of them refitted."""
    grown = [rule_list]
    while grown and len(grown[0]) < size:
        grown = fitter.grow_list(grown[0])[:3]
    return grown + [fitter.refine_list(extension, 1) for extension in grown[:2]]


def _remove_duplicates(rule_lists: list[LinearList]) -> list[LinearList]:
    by_structure: dict[object, LinearList] = {}
    for rule_list in rule_lists:
        by_structure.setdefault(rule_list.structure, rule_list)
    return list(by_structure.values())
