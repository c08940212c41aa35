"""Choose k centroids; then assign each item to the nearest, and replace each by its items' join."""

import numpy as np

from rulepress._utils import progress
from rulepress._utils.parallel import Mapper, open_thread_pool
from rulepress._utils.types import Array
from rulepress.induction.clustering import kernels
from rulepress.induction.clustering.kernels import (
    BLOCK_SIZE,
    MEMBER_SAMPLE_SIZE,
    Centroids,
    ClusterTotals,
    PackedItems,
)
from rulepress.induction.clustering.noise import estimate_value_tolerance
from rulepress.induction.items import CONSTANT, Items, ValuedPattern, find_equal_indices

CHUNK_SIZE = 1 << 17  # fixed, so that sums are added in the same order on any number of cores


def learn_clusters(
    items: Items,
    *,
    k: int,
    farthest_first: bool,
    value_first: bool,
    iterations: int,
    early_stop: bool,
    value_tolerance: float | None,
    seed: int,
) -> list[ValuedPattern]:
    rng = np.random.default_rng(seed)
    tolerance = (
        estimate_value_tolerance(items.values) if value_tolerance is None else value_tolerance
    )
    with open_thread_pool() as mapper:
        clustering = Clustering(items, tolerance, value_first, mapper)
        chosen = (
            clustering.select_farthest_first(k, rng)
            if farthest_first
            else rng.choice(len(items), k, replace=False)
        )
        centroids = [clustering.create_singleton(item) for item in chosen]
        for iteration in range(iterations):
            progress.set_status(f"Clustering: iteration {iteration + 1}")
            joins, moved_count = clustering.run_iteration(centroids)
            centroids = [
                join or clustering.create_singleton(int(rng.integers(len(items)))) for join in joins
            ]
            if early_stop and not moved_count:
                break
    return centroids


class Clustering:
    def __init__(self, items: Items, tolerance: float, value_first: bool, mapper: Mapper) -> None:
        self.items, self.mapper = items, mapper
        self.lane_width = max(2, (items.code_count - 1).bit_length())
        self.lane_count = 64 // self.lane_width
        self.chunks = [
            (start, min(start + CHUNK_SIZE, len(items)))
            for start in range(0, len(items), CHUNK_SIZE)
        ]
        words = np.zeros((-(-len(items.codes) // self.lane_count), len(items)), np.int64)
        mapper(
            lambda chunk: kernels.pack_words(
                items.codes, self.lane_width, chunk[0], chunk[1], words
            ),
            self.chunks,
        )
        high_bit = 1 << (self.lane_width - 1)
        low, high = (
            int(self._pack_lanes(np.full((1, self.lane_count), bits))[0, 0])
            for bits in (high_bit - 1, high_bit)
        )
        self.packed = PackedItems(
            words,
            items.codes,
            items.values,
            items.weights,
            low,
            high,
            float(tolerance),
            value_first,
        )
        self.nearest = np.full(len(items), -1, np.int32)

    def create_singleton(self, item: int) -> ValuedPattern:
        return ValuedPattern(self.items.get_full_pattern(item), float(self.items.values[item]), 0)

    def select_farthest_first(self, k: int, rng: np.random.Generator) -> list[int]:
        """Select one random item, then repeatedly the item farthest from its nearest centroid."""
        chosen = [int(rng.integers(len(self.items)))]
        errors, ranks = np.full(len(self.items), np.inf), np.full(len(self.items), 1 << 62)
        while len(chosen) < k:
            newest, tie_seed = (
                self._pack_centroids([self.create_singleton(chosen[-1])]),
                int(rng.integers(1 << 30)),
            )

            def search_chunk(
                chunk: tuple[int, int], newest: Centroids = newest, tie_seed: int = tie_seed
            ) -> tuple[float, float, int, int]:
                return kernels.find_farthest_item(
                    self.packed,
                    newest,
                    0,
                    *chunk,
                    tie_seed,
                    errors,
                    ranks,
                    np.empty(BLOCK_SIZE, np.int64),
                )

            chosen.append(max(self.mapper(search_chunk, self.chunks))[-1])
        return chosen

    def run_iteration(
        self, centroids: list[ValuedPattern]
    ) -> tuple[list[ValuedPattern | None], int]:
        """Return each cluster's join, or None if it is empty, and the number of reassigned items."""
        packed, k = self._pack_centroids(centroids), len(centroids)
        shape = (len(self.chunks), k)
        words = (*shape, len(self.packed.words))
        totals = ClusterTotals(
            np.full(words, -1),
            np.zeros(words, np.int64),
            np.zeros((*shape, 2)),
            np.zeros(shape, np.int64),
            np.full((*shape, MEMBER_SAMPLE_SIZE), -1),
        )

        def assign_items(index: int) -> int:
            chunk_totals = ClusterTotals(*(field[index] for field in totals))
            scratch = (
                np.empty(BLOCK_SIZE),
                np.empty(BLOCK_SIZE, np.int64),
                np.empty(BLOCK_SIZE, np.int64),
            )
            return kernels.assign_items(
                self.packed, packed, *self.chunks[index], self.nearest, chunk_totals, *scratch
            )

        moved_count = sum(self.mapper(assign_items, range(len(self.chunks))))
        all_ones = np.bitwise_and.reduce(totals.all_ones)
        constants, varying = (
            self._unpack_lanes(all_ones),
            self._unpack_lanes(all_ones ^ np.bitwise_or.reduce(totals.any_ones)),
        )
        sums, joins = totals.sums.sum(axis=0).tolist(), list[ValuedPattern | None]()
        for index, count in enumerate(totals.counts.sum(axis=0).tolist()):
            pattern = [
                (p, CONSTANT, code)
                for p, code in enumerate(constants[index])
                if not varying[index][p]
            ]
            if self.items.use_variables and count:
                varying_positions = [
                    position for position, bits in enumerate(varying[index]) if bits
                ]
                pattern += self._find_variables(
                    index, totals.members[:, index], varying_positions, k
                )
            joins.append(
                ValuedPattern(tuple(sorted(pattern)), sums[index][0] / sums[index][1], count)
                if count
                else None
            )
        return joins, moved_count

    def _find_variables(
        self, centroid: int, sample: Array, varying: list[int], k: int
    ) -> list[tuple[int, int, int]]:
        if not find_equal_indices(self.items.codes[:, sample[sample >= 0]], varying):
            return []
        return self.items.find_variables(self.items.codes[:, self.nearest == centroid], varying, k)

    def _pack_centroids(self, centroids: list[ValuedPattern]) -> Centroids:
        constants, masks = np.zeros(
            (2, len(centroids), len(self.packed.words) * self.lane_count), np.int64
        )
        equal_positions = np.full((len(centroids), len(self.items.codes)), -1)
        for index, centroid in enumerate(centroids):
            for position, other, code in centroid.pattern:
                equal_positions[index, position], constants[index, position] = other, code
                masks[index, position] = (other == CONSTANT) * ((1 << self.lane_width) - 1)
        wildcards = np.array(
            [len(self.items.codes) - len(centroid.pattern) for centroid in centroids]
        )
        values = np.array([centroid.value for centroid in centroids])
        return Centroids(
            self._pack_lanes(constants), self._pack_lanes(masks), equal_positions, wildcards, values
        )

    def _pack_lanes(self, lanes: Array) -> Array:
        shifted = lanes.reshape(len(lanes), -1, self.lane_count) << (
            self.lane_width * np.arange(self.lane_count)
        )
        return np.bitwise_or.reduce(shifted, axis=2)

    def _unpack_lanes(self, words: Array) -> list[list[int]]:
        lanes = (words[:, :, None] >> (self.lane_width * np.arange(self.lane_count))) & (
            (1 << self.lane_width) - 1
        )
        return lanes.reshape(len(words), -1)[:, : len(self.items.codes)].tolist()
