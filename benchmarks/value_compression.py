"""Speed of `clusters` and `patterns` on the paper's generator, beside a reference loop and kmodes."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from measure import Targets, measure_time
from reference_clustering import cluster_items
lazy from kmodes.kmodes import KModes

import rulepress
from rulepress.induction.problem import InductionProblem
from rulepress.induction.registry import create_learner

sys.path.append(str(Path(__file__).parents[1] / "experiments"))
from generators import PAPER


def fit_table(table, method, **parameters):
    return create_learner(method, **parameters).fit(InductionProblem.from_table(table))


def measure_clusters(table, k=16):
    return measure_time(partial(fit_table, table, "clusters", k=k, early_stop=False), 4)[1]


def main():
    random, targets = np.random.default_rng(0), Targets()
    items, values = PAPER.draw_items(1_000_000, random)
    table, seconds = measure_time(lambda: rulepress.Table.from_values(items, values))
    print(f"       building the table of {len(table):,} distinct items: {seconds:.2f} s")
    reference_seconds = measure_time(
        partial(cluster_items, items.astype(np.int32), values, 16, 10), 3
    )[1]
    cluster_seconds = measure_clusters(table)
    targets.check_minimum(
        f"clusters {cluster_seconds:.3f} s, reference loop {reference_seconds:.2f} s, ratio",
        reference_seconds / cluster_seconds,
        6,
    )
    targets.check_maximum(
        "time for 10 times k, ratio", measure_clusters(table, 160) / cluster_seconds, 12
    )
    large = rulepress.Table.from_values(*PAPER.draw_items(10_000_000, random))
    targets.check_maximum(
        "time for 10 times the items, ratio", measure_clusters(large) / cluster_seconds, 14
    )

    rulepress.extract(rulepress.Table.from_values(items[:80], values[:80]))
    for noise in (0, 0.2):
        noisy = rulepress.Table.from_values(items, values + random.normal(0, noise, len(values)))
        rules, seconds = measure_time(partial(fit_table, noisy, "patterns"))
        targets.check_maximum(f"patterns, noise {noise}, {len(rules)} rules, seconds", seconds, 10)

    sample = np.column_stack([items, values.astype(int)])[:20_000]
    kmodes_seconds = measure_time(
        lambda: KModes(16, max_iter=10, init="Huang", n_init=1, random_state=0).fit(sample)
    )[1]
    cluster_seconds = measure_clusters(rulepress.Table.from_values(items[:20_000], values[:20_000]))
    print(f"       20,000 items: clusters {cluster_seconds:.4f} s, kmodes {kmodes_seconds:.2f} s")
    targets.exit()


if __name__ == "__main__":
    main()
