"""Test error of both pattern methods and of a regression tree of equal size, on known generators."""

import argparse
from functools import partial

import numpy as np
from generators import PAPER, WILDCARD, create_chain_generator
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import rulepress


def get_paper_generator(random):
    return PAPER


def configure_generator(**changes):
    return partial(
        create_chain_generator,
        **{"count": 2, "depth": 4, "positions": 7, "alphabet_size": 100} | changes,
    )


# The generator, the noise on training values, and the number of items to a true pattern.
CASES = {
    "the paper's": (get_paper_generator, 0, 10),
    "noise 0.05": (get_paper_generator, 0.05, 10),
    "noise 0.2": (get_paper_generator, 0.2, 10),
    "50 rules": (configure_generator(count=10, depth=5), 0, 10),
    "50 rules, noise 0.2": (configure_generator(count=10, depth=5), 0.2, 10),
    "30 positions": (configure_generator(positions=30), 0, 10),
    "fractional values": (configure_generator(integer_values=False), 0, 10),
    "alphabet of 10": (configure_generator(alphabet_size=10), 0, 25),
    "alphabet of 3": (configure_generator(alphabet_size=3), 0, 25),
}


def predict_true_values(generator, states):
    matches = ((generator.patterns == states[:, None]) | (generator.patterns == WILDCARD)).all(
        axis=2
    )
    return generator.values[(matches * (generator.patterns != WILDCARD).sum(axis=1)).argmax(axis=1)]


def compute_tree_error(leaves, train, states, values):
    """Return the lower test error of trees on raw and on one-hot input."""
    encoder = OneHotEncoder(handle_unknown="ignore").fit(train[0])
    errors = []
    for encode in (np.asarray, encoder.transform):
        tree = DecisionTreeRegressor(max_leaf_nodes=max(leaves, 2), random_state=0)
        errors.append(
            np.mean((tree.fit(encode(train[0]), train[1]).predict(encode(states)) - values) ** 2)
        )
    return min(errors)


def run_trial(create_generator, noise, items_per_rule, seed):
    random = np.random.default_rng(seed)
    generator = create_generator(random=random)
    count = items_per_rule * len(generator.values)
    (train_states, train_values), (states, values) = (
        generator.draw_items(count, random),
        generator.draw_items(10 * count, random),
    )
    train_values = train_values + random.normal(0, noise, count)
    table, k = rulepress.Table.from_values(train_states, train_values), 2 * len(generator.values)
    patterns = rulepress.extract(table, seed=seed)
    clusters = [
        rulepress.extract(table, "clusters", k=k, value_tolerance=t, seed=seed) for t in (None, 0)
    ]
    predictions = [
        predict_true_values(generator, states),
        *(r.predict(states) for r in (patterns, *clusters)),
    ]
    errors = [np.mean((predicted - values) ** 2) for predicted in predictions]
    return (
        len(patterns),
        *errors,
        compute_tree_error(len(patterns), (train_states, train_values), states, values),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--trials", type=int, default=300, help="a fifth as many for our own generators"
    )
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    print(
        "| generator | rules | true patterns | `patterns` | `clusters` | `clusters` as published | tree |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, case in CASES.items():
        trials = options.trials if case[0] is get_paper_generator else max(1, options.trials // 5)
        rules, *errors = np.mean(
            [run_trial(*case, options.first_seed + n) for n in range(trials)], axis=0
        )
        print(
            f"| {name} | {rules:.1f} | {' | '.join(f'{error:.4f}' for error in errors)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
