"""Held-out regret on real Q-tables, beside scikit-learn's trees and STreeD's optimal trees.

Each figure is a ratio to the best of 20 scikit-learn trees, chosen on the test folds.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np
from measure import Targets

import rulepress

FOLD_COUNT = 3
STREED_DEPTH = 5


def fit_rules(x, q, test_states, **options):
    columns = {f"x{index}": column for index, column in enumerate(x.T)}
    columns |= {f"q_{index}": column for index, column in enumerate(q.T)}
    rules = rulepress.extract(columns, zeros="learned", **options)
    return rules.predict(test_states).astype(int), rules.symbols


def fit_optimal_tree(x, costs, test_states, python):
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, x=x, costs=costs, test_states=test_states)
        command = [python, Path(__file__).with_name("streed_fit.py"), file.name, str(STREED_DEPTH)]
        actions, symbols = json.loads(subprocess.check_output(command).splitlines()[-1])
    return np.array(actions), symbols


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="holds score.py, which loads the tables")
    parser.add_argument("--streed", metavar="PYTHON", help="an interpreter that has pystreed")
    parser.add_argument("--skip-rules", action="store_true", help="fit only STreeD")
    parser.add_argument(
        "--unconstructed", action="store_true", help="also fit without construction"
    )
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.directory))
    score = import_module("score")
    methods = {} if arguments.skip_rules else {"rulepress": fit_rules}
    if arguments.unconstructed:
        methods["no construction"] = lambda *data: fit_rules(*data, constructed_features=False)
    if arguments.streed:
        methods["STreeD"] = lambda x, q, test_states: fit_optimal_tree(
            x,
            np.nanmax(q, 1, keepdims=True) - score.fill_missing(q),
            test_states,
            arguments.streed,
        )

    results = {method: [] for method in methods}
    print(
        "| table | method | regret | constant action | symbols | CPU seconds |\n|---|---|--:|--:|--:|--:|"
    )
    for name, x, q in score.load_real_tables():
        visited = (np.nan_to_num(q) != 0).any(axis=1)
        x, q = x[visited], q[visited]
        folds = np.random.default_rng(0).permutation(len(x)) % FOLD_COUNT
        masks = [folds != fold for fold in range(FOLD_COUNT)]
        tree_regret = np.sum(
            [score.compute_tree_regrets(x, q, mask) for mask in masks], axis=0
        ).min()
        constant_regret = min(
            score.compute_regret(q, np.full(len(q), a)) for a in range(q.shape[1])
        )
        for method, fit in methods.items():
            start = sum(os.times()[:4])
            fits = [fit(x[mask], q[mask], x[~mask]) for mask in masks]
            seconds = (sum(os.times()[:4]) - start) / FOLD_COUNT
            regret = sum(
                score.compute_regret(q[~mask], actions)
                for mask, (actions, _) in zip(masks, fits, strict=True)
            )
            results[method].append(
                (regret / tree_regret, np.mean([symbols for _, symbols in fits]))
            )
            ratio, symbols = results[method][-1]
            print(
                f"| {name} | {method} | {ratio:.2f} | {constant_regret / tree_regret:.2f} "
                f"| {symbols:.0f} | {seconds:.1f} |",
                flush=True,
            )
    targets = Targets()
    for method, rows in results.items():
        ratio, symbols = np.exp(np.log(rows).mean(axis=0))
        print(f"{method}: {ratio:.2f} of the best tree's regret in {symbols:.0f} symbols")
        if method == "rulepress":
            targets.check_maximum("regret", ratio, 0.5)
            targets.check_maximum("symbols", symbols, 100)
    targets.exit()


if __name__ == "__main__":
    main()
