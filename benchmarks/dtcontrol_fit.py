"""Time one dtControl fit and print it as JSON. Runs in dtControl's own environment.

Usage: python dtcontrol_fit.py TABLE.csv.gz PRESET [OUTPUT.c]
"""

# dtControl needs an older Python, which has no `lazy` keyword and ignores this list.
__lazy_modules__ = [
    "dtcontrol.dataset.single_output_dataset",
    "dtcontrol.decision_tree.decision_tree",
    "dtcontrol.decision_tree.determinization.max_freq_determinizer",
    "dtcontrol.decision_tree.impurity.entropy",
    "dtcontrol.decision_tree.impurity.multi_label_entropy",
    "dtcontrol.decision_tree.splitting.axis_aligned",
]

import json
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from dtcontrol.dataset.single_output_dataset import SingleOutputDataset
from dtcontrol.decision_tree.decision_tree import DecisionTree
from dtcontrol.decision_tree.determinization.max_freq_determinizer import MaxFreqDeterminizer
from dtcontrol.decision_tree.impurity.entropy import Entropy
from dtcontrol.decision_tree.impurity.multi_label_entropy import MultiLabelEntropy
from dtcontrol.decision_tree.splitting.axis_aligned import AxisAlignedSplittingStrategy


def create_tree(preset):
    """Every column is loaded as a number, so the categorical presets are the default one."""
    splits = [AxisAlignedSplittingStrategy()]
    if preset == "mlentropy":
        return DecisionTree(splits, MultiLabelEntropy(), preset, early_stopping=True)
    if preset == "maxfreq":
        return DecisionTree(splits, Entropy(MaxFreqDeterminizer()), preset, early_stopping=True)
    return DecisionTree(splits, Entropy(), preset)


def main(table, preset, c_file=None):
    frame = pd.read_csv(table)
    frame["action"] = pd.factorize(frame["action"])[0]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "table.csv"
        path.write_text(f"#PERMISSIVE\n#BEGIN {frame.shape[1] - 1} 1\n")
        frame.to_csv(path, mode="a", header=False, index=False)
        dataset = SingleOutputDataset(str(path))
        dataset.load_if_necessary()
    tree = create_tree(preset)
    start, cpu_start = time.perf_counter(), time.process_time()
    tree.fit(dataset)
    times = {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu_start}
    if c_file:
        Path(c_file).write_text(tree.print_c())
    print(json.dumps({**times, "leaves": tree.get_stats()["paths"]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
