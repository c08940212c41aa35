"""Fit one optimal cost-sensitive tree. `regret.py` runs this in pystreed's own environment."""

import json
import sys
from importlib import import_module

import numpy as np


def main():
    data, pystreed = np.load(sys.argv[1]), import_module("pystreed")
    tree = pystreed.STreeDInstanceCostSensitiveClassifier(max_depth=int(sys.argv[2]), time_limit=20)
    tree.fit(data["x"].astype(float), data["costs"] / data["costs"].max())
    actions = np.asarray(tree.predict(data["test_states"].astype(float)), int)
    print(json.dumps([actions.tolist(), 3 * tree.get_n_leaves() - 2]))


if __name__ == "__main__":
    main()
