"""Size in symbols and fit time of exact lists on the controller tables, beside dtControl."""

import argparse
import csv
import json
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from measure import Targets

import rulepress
from rulepress.induction.learners.lists import ListLearner
from rulepress.induction.problem import InductionProblem

MIN_LEAVES = 11  # of the trees that count toward the size ratio
MIN_PEER_SECONDS = 0.1  # of the tables that must not be slower than dtControl


def measure_fit(learner, table, clock):
    """Return the size, the exception count and the time of an exact fit."""
    start = clock()
    rules = learner.fit(InductionProblem.from_table(table))
    seconds = clock() - start
    assert rulepress.verify(rules, table).exact
    exception_count = len(rules.exceptions)
    return rules.symbols + (len(table.features) + 1) * exception_count, exception_count, seconds


def measure_dtcontrol(python, table, preset, *c_file, clock="seconds"):
    script = Path(__file__).with_name("dtcontrol_fit.py").resolve()
    with tempfile.TemporaryDirectory() as directory:
        command = [python, "-W", "ignore", script, table.resolve(), preset, *c_file]
        result = subprocess.run(command, cwd=directory, check=True, capture_output=True, text=True)
    return json.loads(result.stdout.splitlines()[-1])[clock]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="holds NAME.csv.gz and peers.csv")
    parser.add_argument("--dtcontrol", metavar="PYTHON", help="a Python that has dtControl")
    parser.add_argument("--effort", default="default")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cpu", action="store_true", help="report CPU time, summed over threads")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter

    learner = ListLearner(effort=options.effort, seed=options.seed)
    plain_learner = replace(learner, constructed_features=False)
    warm_up = rulepress.read(np.random.default_rng(0).random((6, 6, 6, 3)))
    measure_fit(replace(learner, exact=True), warm_up, clock)  # loads the kernels
    print("| table | states | size | exceptions | plain size | tree's size ", end="")
    print("| seconds | plain seconds | dtControl |\n|---" + "|--:" * 8 + "|")
    ratios, times = [], []
    for peer in csv.DictReader((options.directory / "peers.csv").read_text().splitlines()):
        path = options.directory / f"{peer['table']}.csv.gz"
        table = rulepress.read(path)
        size, exception_count, seconds = measure_fit(learner, table, clock)
        plain_size, _, plain_seconds = measure_fit(plain_learner, table, clock)
        peer_seconds = np.nan
        if options.dtcontrol:
            key = "cpu_seconds" if options.cpu else "seconds"
            peer_seconds = measure_dtcontrol(
                options.dtcontrol, path, peer["dtcontrol_preset"], clock=key
            )
        leaf_count = int(peer["best_leaves"])
        tree_size = 3 * leaf_count - 2  # a feature and a number a split, and an action a leaf
        times.append((seconds, plain_seconds, peer_seconds))
        counts = (len(table), size, exception_count, plain_size, tree_size)
        cells = [peer["table"], *(f"{n:,}" for n in counts), *(f"{t:.2f}" for t in times[-1])]
        print(f"| {' | '.join(cells)} |", flush=True)
        if leaf_count >= MIN_LEAVES:
            ratios.append((tree_size / size, tree_size / plain_size))

    ratio, plain_ratio = map(geometric_mean, zip(*ratios, strict=True))
    total, plain_total, peer_total = np.sum(times, axis=0)
    targets = Targets()
    targets.check_minimum(f"times fewer symbols (plain: {plain_ratio:.2f})", ratio, 2)
    targets.check_maximum(
        f"{total:.1f} s over the plain {plain_total:.1f} s", total / plain_total, 2
    )
    if options.dtcontrol:
        targets.check_minimum(
            f"times faster than dtControl's {peer_total:.1f} s", peer_total / total, 10
        )
        slower_count = sum(own > peer > MIN_PEER_SECONDS for own, _, peer in times)
        targets.check_maximum("tables that are slower than with dtControl", slower_count, 0)
    targets.exit()


if __name__ == "__main__":
    main()
