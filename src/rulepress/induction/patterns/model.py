"""A set of valued patterns whose squared error on the items is updated incrementally."""

from dataclasses import dataclass

import numpy as np

from rulepress._utils.types import Array
from rulepress.induction.items import CONSTANT, Items, Pattern
from rulepress.induction.patterns.kernels import Predictions, update_predictions


@dataclass
class PatternEntry:
    value: float
    rows: Array  # the items that the pattern matches
    conditions: Array


class PatternModel:
    """The empty pattern is always among the entries, so every item has a prediction."""

    def __init__(
        self, items: Items, patterns: dict[Pattern, float], *, centered: bool = True
    ) -> None:
        self.items, size = items, len(items)
        # Squared errors are differences of sums of squares, which need values near zero.
        self.center = float(np.median(items.values[:: 1 + size // 1000])) * centered
        values = items.values - self.center
        self.predictions = Predictions(
            items.codes,
            values,
            items.weights,
            np.full(size, -1, np.int32),
            np.zeros(size),
            np.zeros(size, np.int32),
        )
        self.entries: dict[Pattern, PatternEntry] = {}
        self.work = 0
        self.reset(patterns)

    def reset(self, patterns: dict[Pattern, float]) -> None:
        if patterns and patterns == self.get_values():
            return
        previous, self.entries = self.entries, {}
        self.predictions.specificities[:] = -1
        for pattern, value in ({(): self.center} | patterns).items():
            self.add(
                pattern,
                value - self.center,
                previous[pattern].rows if pattern in previous else None,
            )

    def __len__(self) -> int:
        return len(self.entries)

    def get_values(self) -> dict[Pattern, float]:
        return {pattern: entry.value + self.center for pattern, entry in self.entries.items()}

    def compute_residuals(self, rows: Array | slice = slice(None)) -> Array:
        return (
            self.predictions.values[rows]
            - self.predictions.totals[rows] / self.predictions.counts[rows]
        )

    def compute_error(self, rows: Array | slice = slice(None)) -> float:
        return float((self.predictions.weights[rows] * self.compute_residuals(rows) ** 2).sum())

    def match_pattern(self, pattern: Pattern) -> Array:
        codes, rows = self.items.codes, None
        for position, other, code in sorted(
            pattern, key=lambda condition: self.items.estimate_probability(*condition)
        ):
            candidates = slice(None) if rows is None else rows
            holds = codes[position, candidates] == (
                code if other == CONSTANT else codes[other, candidates]
            )
            rows = np.flatnonzero(holds) if rows is None else rows[holds]
        self.work += len(self.items)
        return np.arange(len(self.items)) if rows is None else rows

    def join_items(self, rows: Array) -> Pattern:
        self.work += len(rows) * len(self.items.codes) * 4
        return self.items.join_items(rows, pattern_count=len(self))

    def find_decided_items(self, pattern: Pattern) -> Array:
        rows = self.entries[pattern].rows
        self.work += len(rows)
        return rows[self.predictions.specificities[rows] == len(pattern)]

    def evaluate_pattern(self, pattern: Pattern) -> tuple[float, float, Array]:
        """For a new pattern, return the decrease in error, its best value, and the items it would
        decide.
        """
        predictions, rows = self.predictions, self.match_pattern(pattern)
        rows = rows[predictions.specificities[rows] <= len(pattern)]
        if not len(rows) or pattern in self.entries:
            return 0.0, 0.0, rows
        self.work += 10 * len(rows)
        tied, weights, values = (
            predictions.specificities[rows] == len(pattern),
            predictions.weights[rows],
            predictions.values[rows],
        )
        coefficients = 1 / (1 + tied * predictions.counts[rows])
        targets = values - tied * predictions.totals[rows] * coefficients
        value = float(
            np.clip(
                (weights * coefficients * targets).sum() / (weights * coefficients**2).sum(),
                values.min(),
                values.max(),
            )
        )
        return (
            self.compute_error(rows)
            - float((weights * (targets - coefficients * value) ** 2).sum()),
            value,
            rows,
        )

    def add(self, pattern: Pattern, value: float, rows: Array | None = None) -> None:
        predictions, rows = self.predictions, self.match_pattern(pattern) if rows is None else rows
        self.entries[pattern] = PatternEntry(
            value, rows, np.array(pattern, np.int64).reshape(-1, 3)
        )
        overridden = rows[predictions.specificities[rows] < len(pattern)]
        (
            predictions.specificities[overridden],
            predictions.totals[overridden],
            predictions.counts[overridden],
        ) = len(pattern), 0, 0
        decided = self.find_decided_items(pattern)
        predictions.totals[decided] += value
        predictions.counts[decided] += 1

    def remove(self, pattern: Pattern) -> tuple[PatternEntry, Array, float]:
        """Return the pattern's entry, the items that it decided, and the increase in error."""
        rows = self.find_decided_items(pattern)
        before, entry = self.compute_error(rows), self.entries.pop(pattern)
        entries = sorted(self.entries.values(), key=lambda other: -len(other.conditions))
        lengths = np.array([len(other.conditions) for other in entries])
        bounds = np.column_stack([lengths.cumsum() - lengths, lengths.cumsum()])
        conditions = np.concatenate([other.conditions for other in entries])
        update_predictions(
            self.predictions, rows, conditions, bounds, np.array([other.value for other in entries])
        )
        self.work += len(entries) * (len(rows) + 200)
        return entry, rows, self.compute_error(rows) - before

    def refit(self, rounds: int = 1) -> None:
        """Set each value to its least-squares optimum, given the others."""
        predictions = self.predictions
        for pattern, entry in list(self.entries.items()) * rounds:
            if len(rows := self.find_decided_items(pattern)):
                coefficients, values = 1 / predictions.counts[rows], predictions.values[rows]
                weighted_coefficients = predictions.weights[rows] * coefficients
                optimum = (
                    entry.value
                    + (weighted_coefficients * self.compute_residuals(rows)).sum()
                    / (weighted_coefficients * coefficients).sum()
                )
                best = float(np.clip(optimum, values.min(), values.max()))
                predictions.totals[rows] += best - entry.value
                entry.value = best
                self.work += 10 * len(rows) + 5000
