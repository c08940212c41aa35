"""Grow a model in rounds, and stop where further patterns would only fit noise."""

import math

import numpy as np

from rulepress._utils import progress
from rulepress._utils.parallel import Mapper
from rulepress.induction.items import CONSTANT, Pattern
from rulepress.induction.patterns.model import PatternModel
from rulepress.induction.patterns.proposals import Proposer, canonicalize_pattern

MIN_SEED_COUNT = 8
MAX_STALLED_ROUNDS = 2  # consecutive rounds without a lower cost
MAX_UNEXPLAINED_FRACTION = 0.5  # of the variance; above it, a relaxed descent is tried
MAX_EXCEPTION_ITEMS = 2  # a pattern that decides at most this many is an exception


class PatternSearch:
    """Minimizes the information criterion `items * log(error) + complexity_penalty * patterns`.

    So a pattern must remove `complexity_penalty` times the mean squared error of an item.
    """

    def __init__(
        self,
        model: PatternModel,
        max_rules: int,
        max_error: float | None,
        rng: np.random.Generator,
        mapper: Mapper,
    ) -> None:
        self.model, self.max_rules, self.max_error, self.rng = (
            model,
            max_rules,
            max_error,
            rng,
        )
        self.proposer = Proposer(model, rng, mapper)
        self.size, predictions = len(model.items), model.predictions
        # With `max_error`, that bound is the stopping criterion.
        self.complexity_penalty = (
            2 * math.log(self.size * len(predictions.codes)) + 2 if max_error is None else 2.0
        )
        deviations = predictions.values - np.average(
            predictions.values, weights=predictions.weights
        )
        self.total_squares = float((predictions.weights * deviations**2).sum())
        self.rounding_error = (
            1e-24 * float((predictions.weights * model.items.values**2).sum()) + 1e-300
        )

    def optimize_model(self, work: float, max_perturbations: int) -> None:
        """Set the model to the best one found. Stops after `max_perturbations` consecutive failures."""
        best_score, best = self._run_descent(work)
        failure_count = 0
        while failure_count < max_perturbations and self.model.work < work:
            self.model.reset(best)
            self.model.reset(self._perturb_model())
            cost, found = self._run_descent(work)
            failure_count = 0 if cost < best_score - 1 else failure_count + 1
            if cost < best_score:
                best_score, best = cost, found
        self.model.reset(best)
        if (
            max_perturbations
            and self.max_error is None
            and self.model.compute_error() > MAX_UNEXPLAINED_FRACTION * self.total_squares
        ):
            cost, found = self._run_relaxed_descent(work)
            self.model.reset(found if cost < best_score else best)

    def _run_relaxed_descent(self, work: float) -> tuple[float, dict[Pattern, float]]:
        """Descend with a lower penalty first: many small patterns may lower the cost only jointly."""
        complexity_penalty, self.complexity_penalty = (
            self.complexity_penalty,
            self.complexity_penalty / 3,
        )
        self.model.reset(self._run_descent(work)[1])
        self.complexity_penalty = complexity_penalty
        return self._run_descent(work)

    def _run_descent(self, work: float) -> tuple[float, dict[Pattern, float]]:
        model, stalled_rounds = self.model, 0
        model.refit()
        if len(model) > self.max_rules:
            self._revise_patterns()
        min_cost, best_score, best, revised_size = (
            self._compute_cost(),
            self._compute_score(),
            model.get_values(),
            len(model),
        )
        while (
            stalled_rounds < MAX_STALLED_ROUNDS and model.work < work and not self._is_converged()
        ):
            progress.set_status(f"Growing patterns: {len(model):,}")
            added = self._add_patterns()
            is_last_round = not added or self._is_converged() or len(model) > self.max_rules
            if is_last_round or len(model) >= 1.25 * revised_size:
                self._revise_patterns()
                revised_size = len(model)
            cost, score = self._compute_cost(), self._compute_score()
            stalled_rounds, min_cost = (
                0 if cost < min_cost - 1 else stalled_rounds + 1,
                min(cost, min_cost),
            )
            if score < best_score:
                best_score, best = score, model.get_values()
        return best_score, best

    def _perturb_model(self) -> dict[Pattern, float]:
        """Drop the exceptions, and specialize each pattern to the values that most of its items
        share.

        A pattern that a few outliers keep too general blocks the patterns that should be more
        general than it.
        """
        model, perturbed = self.model, {}
        for pattern, value in model.get_values().items():
            rows = model.find_decided_items(pattern)
            if len(rows) <= MAX_EXCEPTION_ITEMS or self.rng.random() * len(model) < 0.5:
                continue
            codes, min_fraction = (
                model.items.codes[:, self.rng.permutation(rows)[:64]],
                self.rng.uniform(0.5, 0.9),
            )
            medians = np.sort(codes, axis=1)[
                :, codes.shape[1] // 2
            ]  # a majority value is the median
            common = np.flatnonzero(
                (codes == medians[:, None]).mean(axis=1) > min_fraction
            ).tolist()
            perturbed[
                canonicalize_pattern(
                    [*pattern, *((index, CONSTANT, int(medians[index])) for index in common)]
                )
            ] = value
        return perturbed

    def _count_bound_violations(self) -> int:
        return int(
            np.count_nonzero(np.abs(self.model.compute_residuals()) > (self.max_error or 0) + 1e-12)
        )

    def _is_converged(self) -> bool:
        return self.model.compute_error() <= self.rounding_error or (
            self.max_error is not None and not self._count_bound_violations()
        )

    def _compute_score(self) -> float:
        """Return the cost; or with `max_error`, the size if each violating item gets a pattern."""
        model = self.model
        if (
            self.max_error is None
            or (size := self._count_bound_violations() + len(model)) > self.max_rules
        ):
            return self._compute_cost()
        return 2 * size + model.compute_error() / (self.total_squares + self.rounding_error) - 1e12

    def _compute_cost(self) -> float:
        model = self.model
        # One pattern for each item is always lossless, so that is no evidence of structure.
        min_error = self.rounding_error + (
            1e-4 * self.total_squares if len(model) > self.size / 3 else 0
        )
        return self.size * math.log(
            model.compute_error() + min_error
        ) + self.complexity_penalty * len(model)

    def _compute_min_gain(self) -> tuple[float, int]:
        """Return a new pattern's minimum decrease in error, and its minimum number of items."""
        model = self.model
        squared_errors = model.predictions.weights * model.compute_residuals() ** 2
        penalty = (
            float(squared_errors.sum()) * -math.expm1(-self.complexity_penalty / self.size)
            + self.rounding_error
        )
        outliers = squared_errors[
            squared_errors > max(penalty / 2, float(squared_errors.max()) / 16)
        ]
        exceptions = sum(len(entry.rows) <= MAX_EXCEPTION_ITEMS for entry in model.entries.values())
        if (
            self.max_error is not None
            or len(outliers) + exceptions <= 3 + (len(model) - exceptions) / 4
        ):
            return penalty, 1
        # Many outliers are noise too, so a pattern must then correct several.
        if outliers.sum() > squared_errors.sum() / 2:
            penalty = max(penalty, 5 * float(np.median(outliers)))
        return penalty, MAX_EXCEPTION_ITEMS + 1

    def _add_patterns(self) -> bool:
        model, (penalty, min_items) = self.model, self._compute_min_gain()
        squared_errors = (model.predictions.weights * model.compute_residuals() ** 2).cumsum()
        draws = self.rng.random(MIN_SEED_COUNT + len(model) // 8) * squared_errors[-1]
        seeds = np.unique(np.searchsorted(squared_errors, draws).clip(max=self.size - 1)).tolist()
        proposals = self.proposer.propose_patterns(seeds, penalty / 16)[: len(seeds)]
        candidates = sorted(
            map(self.proposer.specialize_pattern, proposals), key=lambda result: -result[0]
        )
        before = len(model)
        for _, pattern, _ in candidates:
            gain, value, rows = model.evaluate_pattern(pattern)
            # Half the gain suffices at first, because the other values are not yet refitted.
            if (
                gain > max(penalty / 2, candidates[0][0] / 3)
                and len(rows) >= min_items
                and len(model) <= self.max_rules
            ):
                model.add(pattern, value)
        model.refit()
        return len(model) > before

    def _revise_patterns(self) -> None:
        """Remove each pattern in turn, and add its best variant if that has enough gain."""
        model, (penalty, min_items), gains = self.model, self._compute_min_gain(), {}
        for pattern in sorted(filter(None, model.entries), key=len):
            entry, rows, loss = model.remove(pattern)
            options = [(loss, pattern, entry.value)]
            if len(rows):
                seed = int(rows[np.abs(model.predictions.values[rows] - entry.value).argmin()])
                options += map(
                    self.proposer.specialize_pattern,
                    self.proposer.propose_patterns([seed], penalty / 16, pattern),
                )
            gain, chosen, value = max(
                options, key=lambda option: option[0] * (1 + 1e-9 * len(option[1]))
            )
            if gain > penalty / 2 and len(rows) >= min_items and chosen not in model.entries:
                model.add(chosen, value, entry.rows if chosen == pattern else None)
                gains[chosen] = gain
        model.refit()
        for pattern in sorted(gains, key=gains.__getitem__):
            if len(model) > self.max_rules:
                model.remove(pattern)
                model.refit()
            elif gains[pattern] < 2 * penalty:
                cost = self._compute_cost()
                entry, _, _ = model.remove(pattern)
                if self._compute_cost() > cost:
                    model.add(pattern, entry.value, entry.rows)
