"""Table 1 of Ichisugi et al. (2022), beside the published figures, with both scorings."""

import argparse
import sys

import numpy as np
from generators import PAPER, WILDCARD

import rulepress
from rulepress.induction.clustering.learner import learn_clusters
from rulepress.induction.item_encoding import ItemEncoding
from rulepress.induction.problem import InductionProblem

# init, distance: the paper's train and test; the authors' program's train, test, and test s.d.
PUBLISHED = {
    ("random", "pattern-first"): (0.12, 0.15, 0.121, 0.148, 0.11),
    ("farthest", "pattern-first"): (0.39, 0.51, 0.375, 0.497, 0.23),
    ("random", "value-first"): (0.20, 0.24, 0.177, 0.212, 0.35),
    ("farthest", "value-first"): (0.01, 0.01, 0.006, 0.014, 0.03),
}
AS_PUBLISHED = {
    "k": 16,
    "iterations": 10,
    "early_stop": False,
    "value_tolerance": 0,
}


def compute_authors_error(rules, states, values):
    """Ties between patterns go to the one nearest the true value, which no predictor knows."""
    lines = [line[1:].split("):") for line in rulepress.export(rules, "patterns").splitlines()]
    patterns = np.array(
        [[WILDCARD if c == "*" else int(c) for c in cells.split(",")] for cells, _ in lines]
    )
    mismatches = ((patterns != states[:, None]) & (patterns != WILDCARD)).sum(axis=2)
    distances = mismatches * 100 + (patterns == WILDCARD).sum(axis=1)
    errors = (np.array([float(value) for _, value in lines]) - values[:, None]) ** 2
    return (
        np.where(distances == distances.min(axis=1, keepdims=True), errors, np.inf)
        .min(axis=1)
        .mean()
    )


def run_trial(init, distance, seed):
    random = np.random.default_rng(seed)
    train, test = PAPER.draw_items(80, random), PAPER.draw_items(800, random)
    problem = InductionProblem.from_table(rulepress.Table.from_values(*train))
    encoding = ItemEncoding(problem, variables=False)
    centroids = learn_clusters(
        encoding.items,
        farthest_first=init == "farthest",
        value_first=distance == "value-first",
        seed=seed,
        **AS_PUBLISHED,
    )
    rules = problem.create_rule_set(encoding.create_rules(centroids), "specific")
    # The authors' scoring chooses among equal patterns, so it gets the centroids unmerged.
    unmerged = problem.create_rule_set(
        [encoding.create_rules([centroid])[0] for centroid in centroids], "specific"
    )
    errors = [np.mean((rules.predict(states) - values) ** 2) for states, values in (train, test)]
    return compute_authors_error(unmerged, *train), compute_authors_error(unmerged, *test), *errors


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    print(
        "| init, distance | paper | authors' program | ours, their scoring "
        "| standard errors apart | ours, `predict` |"
    )
    print("|---|---|---|---|---|---|")
    max_z_score = 0
    for variant, published in PUBLISHED.items():
        errors = np.array([run_trial(*variant, seed) for seed in range(trials)])
        means = errors.mean(axis=0)
        z_scores = (means[:2] - published[2:4]) / (
            errors[:, :2].std(axis=0, ddof=1) / np.sqrt(trials)
        )
        max_z_score = max(max_z_score, *np.abs(z_scores))
        cells = [
            f"{a:.{d}f}, {b:.{d}f}"
            for (a, b), d in zip(
                [published[:2], published[2:4], means[:2], z_scores, means[2:]],
                (2, 3, 3, 1, 3),
                strict=True,
            )
        ]
        print(f"| {', '.join(variant)} | {' | '.join(cells)} |", flush=True)
    sys.exit(int(max_z_score > 4))


if __name__ == "__main__":
    main()
