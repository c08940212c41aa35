"""Infer a time limit from the lengths of a log's episodes, across all of its batches."""

from collections import Counter
from dataclasses import replace

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.columns import Column

TIME_LIMIT_NOTE = "the longest episodes hit a time limit"
MIN_TIME_LIMIT = 3


def compute_step_numbers(is_end: Array, step_counts: Array) -> Array:
    """Number the rows of each episode from 1. A row stands for `step_counts` steps."""
    totals = np.cumsum(step_counts)
    return totals - np.maximum.accumulate(np.append(0, np.where(is_end, totals, 0)[:-1]))


def copy_rows(columns: list[Column], rows: Array) -> list[Column]:
    """Return `rows` without references to their batch, so that it can be freed."""
    return [replace(column.take(rows), locate=_locate_final_step) for column in columns]


def _locate_final_step(_: int) -> str:
    return "the last row of an episode or batch"


class EpisodeLengths:
    """Counts episodes by length. The final steps that may be timeouts wait here for the result."""

    def __init__(self) -> None:
        self.counts = Counter[int]()
        self.deferred_columns: list[Column] = []
        self.deferred_lengths = np.zeros(0, np.int64)

    def add_episodes(self, lengths: Array) -> None:
        levels, counts = np.unique(lengths, return_counts=True)
        self.counts.update(dict(zip(levels.tolist(), counts.tolist(), strict=True)))

    def defer_longest(self, columns: list[Column], rows: Array, lengths: Array) -> Array:
        """Keep those of the final `rows` whose episodes are the longest so far. Return them."""
        is_longest = lengths >= max([MIN_TIME_LIMIT, *self.counts])
        if is_longest.any():
            added = copy_rows(columns, rows[is_longest])
            if self.deferred_columns:
                merged = map(Column.concatenate, self.deferred_columns, added, strict=True)
                added = [replace(column, locate=_locate_final_step) for column in merged]
            self.deferred_columns = added
            self.deferred_lengths = np.append(self.deferred_lengths, lengths[is_longest])
        return rows[is_longest]

    def infer_time_limit(self) -> int:
        """Return the maximum length if too many episodes share it to be chance; else 0."""
        maximum, episode_count = max(self.counts), self.counts.total()
        step_count = sum(length * count for length, count in self.counts.items())
        count, next_count = self.counts[maximum], max(self.counts[maximum - i] for i in (1, 2))
        # The probability of such a tie, if episodes ended at a constant rate.
        tie_probability = (episode_count / step_count) ** (count - 1)
        is_limit = (
            maximum >= MIN_TIME_LIMIT
            and count > max(2 * next_count, episode_count / 50)
            and tie_probability < 1e-5
        )
        return maximum if is_limit else 0
