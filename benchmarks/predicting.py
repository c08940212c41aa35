"""`predict` on a million states, beside scikit-learn's tree for the same policy, on one core each."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from measure import Targets, measure_time
from sklearn.tree import DecisionTreeClassifier

import rulepress
from rulepress._utils.parallel import requested_core_count
from rulepress.rules.loader import parse_rules

STATE_COUNT = 1_000_000
CONTROLLERS = ("dcdc", "10rooms", "csma2_4", "helicopter", "zeroconf", "ij10")
CONSTRUCTED_TERMS = """rulepress 2
feature a, b, c, r0, r1, r2: int
actions 0, 1, 2
define gap = abs(a - b)
if a * a >= 8 * gap + 900 then 0
if c % 7 == 3 and c // 10 < min(a, b) then 1
if r[action] == 0 and gap > 5 then action
else 2
"""


def iter_workloads(directory, names):
    """Yield a name, rules, and the states on which the tree is fitted."""
    for name in names:
        if name == "constructed":
            states = np.random.default_rng(0).integers([40, 40, 100, 2, 2, 2], size=(50_000, 6))
            yield name, parse_rules(CONSTRUCTED_TERMS), states.astype(np.float64)
        elif name == "exceptions":
            states = np.indices((40, 40, 30)).reshape(3, -1).T
            actions = (states[:, 0] > states[:, 1]) + (states[:, 2] > 20).astype(int)
            is_noisy = np.random.default_rng(0).random(len(states)) < 0.05
            q = np.eye(3)[(actions + is_noisy) % 3].reshape(40, 40, 30, 3) + 1
            yield name, rulepress.extract(q), states.astype(np.float64)
        else:
            table = rulepress.read(directory / f"{name}.csv.gz")
            states = np.stack([column.cells for column in table.states.to_columns()], axis=1)
            yield name, rulepress.extract(table), states


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="holds NAME.csv.gz")
    parser.add_argument("names", nargs="*", default=[*CONTROLLERS, "constructed", "exceptions"])
    arguments, ratios = parser.parse_args(), []
    print("| table | features | rules | exceptions | tree's leaves | float64 | float32 | frame |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, rules, states in list(iter_workloads(arguments.directory, arguments.names)):
        requested_core_count.set(1)
        tree = DecisionTreeClassifier(random_state=0).fit(states, rules.predict(states))
        sample = states[np.random.default_rng(0).integers(len(states), size=STATE_COUNT)]
        cells = [name, states.shape[1], len(rules), len(rules.exceptions), tree.get_n_leaves()]
        for batch in (sample, sample.astype(np.float32), pd.DataFrame(sample)):
            (actual, seconds), (expected, tree_seconds) = (
                measure_time(lambda m=model, b=batch: m.predict(b), 9) for model in (rules, tree)
            )
            assert (actual == expected).all()
            cells.append(f"{1e3 * seconds:.1f} / {1e3 * tree_seconds:.1f}")
            ratios.append(tree_seconds / seconds)
        print(f"| {' | '.join(map(str, cells))} |")
    targets = Targets()
    targets.check_minimum("minimum speedup", min(ratios), 2)
    targets.exit()


if __name__ == "__main__":
    main()
