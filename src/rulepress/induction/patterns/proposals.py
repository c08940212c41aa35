"""Propose patterns by hill climbing from patterns that match a badly predicted item."""

import numpy as np

from rulepress._utils.parallel import Mapper
from rulepress._utils.types import Array
from rulepress.induction.items import CONSTANT, Pattern
from rulepress.induction.patterns.kernels import Predictions, hill_climb
from rulepress.induction.patterns.model import PatternModel

MAX_EQUALITIES = 32  # between positions, for one seed
NEIGHBOR_SAMPLE_SIZE = 2048  # items that are searched for a similar one


class Proposer:
    def __init__(self, model: PatternModel, rng: np.random.Generator, mapper: Mapper) -> None:
        self.model, self.items, self.rng = model, model.items, rng
        self.pairs = self.items.find_comparable_pairs()
        self.mapper = (
            mapper if len(self.items) > 2000 else lambda function, jobs: list(map(function, jobs))
        )

    def propose_patterns(
        self, seeds: list[int], penalty: float, start: Pattern | None = None, bound: float = -1.0
    ) -> list[Pattern]:
        """Return patterns that match the items `seeds`, by descending gain.

        `penalty` is the gain that a condition must add. With a `bound`, each pattern has its seed's
        value.
        """
        jobs = []
        for seed in seeds:
            conditions = self._list_conditions(seed, start or ())
            starts = (
                [set(start)] if start is not None else self._create_start_patterns(seed, conditions)
            )
            predictions = self.model.predictions._replace(
                bound=bound, target_value=float(self.model.predictions.values[seed])
            )
            jobs += [
                (conditions, np.array([c in chosen for c in conditions]), predictions)
                for chosen in starts
            ]

        def run_job(
            job: tuple[list[tuple[int, int, int]], Array, Predictions],
        ) -> tuple[float, int]:
            conditions = np.array(job[0], np.int64)
            penalties = penalty * np.where(conditions[:, 1] == CONSTANT, 1.0, 2.0)
            scratch = np.empty(len(self.items), np.int16), np.empty((len(conditions) + 1, 3))
            return hill_climb(job[2], conditions, penalties, job[1], *scratch)

        gains: dict[Pattern, float] = {}
        for (conditions, chosen, _), (gain, work) in zip(
            jobs, self.mapper(run_job, jobs), strict=True
        ):
            gains[canonicalize_pattern([conditions[index] for index in np.flatnonzero(chosen)])] = (
                gain
            )
            self.model.work += work + 20_000
        return sorted(gains, key=lambda pattern: -gains[pattern])

    def specialize_pattern(self, pattern: Pattern) -> tuple[float, Pattern, float]:
        """Return the gain, conditions and value of the best variant of `pattern`.

        That is usually the join of its items: being more specific, it takes precedence over more
        general patterns that are added later.
        """
        gain, value, rows = self.model.evaluate_pattern(pattern)
        if not len(rows):
            return 0.0, pattern, value
        join = self.model.join_items(rows)
        fixed = {position for position, other, _ in join if other == CONSTANT}
        equalities = [c for c in pattern if c[1] != CONSTANT and c[0] not in fixed]
        if equalities and len(rows) < 3:  # too few items for a significant variable
            gain, equalities = 0.0, []
        join = canonicalize_pattern([*join, *equalities])
        if join != pattern and (result := self.model.evaluate_pattern(join))[0] >= gain * (
            1 - 1e-9
        ):
            return result[0], join, result[1]
        return gain, pattern, value

    def _list_conditions(self, seed: int, start: Pattern) -> list[tuple[int, int, int]]:
        codes = self.items.codes[:, seed]
        equal = self.pairs[codes[self.pairs[:, 0]] == codes[self.pairs[:, 1]]]
        if len(equal) > MAX_EQUALITIES:
            equal = self.rng.permutation(equal)[:MAX_EQUALITIES]
        equalities = [(position, other, 0) for position, other in equal.tolist()]
        return list(dict.fromkeys([*self.items.get_full_pattern(seed), *start, *equalities]))

    def _create_start_patterns(
        self, seed: int, conditions: list[tuple[int, int, int]]
    ) -> list[set[tuple[int, int, int]]]:
        """Return the pattern that decides the seed, and the seed's join with a similar item."""
        known, specificity = set(conditions), self.model.predictions.specificities[seed]
        deciding = next(
            (p for p in self.model.entries if len(p) == specificity and known.issuperset(p)), ()
        )
        count, codes = len(self.items), self.items.codes
        others = (
            np.arange(count)
            if count <= NEIGHBOR_SAMPLE_SIZE
            else self.rng.integers(count, size=NEIGHBOR_SAMPLE_SIZE)
        )
        holds = np.array(
            [
                codes[p, others] == (c if o == CONSTANT else codes[o, others])
                for p, o, c in conditions
            ]
        )
        information = np.array(
            [
                -np.log(self.items.estimate_probability(*c) + 1 / count) * (c[1] == CONSTANT)
                for c in conditions
            ]
        )
        # The seed's value must predict the other item better than its current prediction.
        values = self.model.predictions.values
        is_improved = np.abs(values[others] - values[seed]) < np.abs(
            self.model.compute_residuals(others)
        )
        similarity = (information @ holds + 2 * self.rng.random(len(others))) * (
            is_improved & (others != seed)
        )
        if similarity.max() <= 0:
            return [set(deciding), set(self.items.get_full_pattern(seed))]
        shared = holds[:, similarity.argmax()]
        return [
            set(deciding),
            set(canonicalize_pattern([conditions[index] for index in np.flatnonzero(shared)])),
        ]


def canonicalize_pattern(conditions: list[tuple[int, int, int]]) -> Pattern:
    """Return the pattern with one condition a position: a constant, or the first equal position."""
    parents: dict[int, int] = {}

    def find_root(position: int) -> int:
        return find_root(parents[position]) if position in parents else position

    for position, other, _ in conditions:
        if other != CONSTANT and find_root(position) != find_root(other):
            low, high = sorted((find_root(position), find_root(other)))
            parents[high] = low
    codes = {find_root(position): code for position, other, code in conditions if other == CONSTANT}
    return tuple(
        (position, CONSTANT, codes[find_root(position)])
        if find_root(position) in codes
        else (position, find_root(position), 0)
        for position in sorted({*parents, *codes})
    )
