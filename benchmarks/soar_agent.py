"""Speed of the Soar agent and of what it is built on.

Usage: python benchmarks/soar_agent.py LEVEL_DIRECTORY
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import Targets, run_cli

import rulepress
from rulepress import soar
from rulepress.api.knowledge import apply_productions
from rulepress.productions.kernel import Soar

NEAR = """
sp {rows (state <s> ^io.input-link.x0 <y>) --> (<s> ^edge (- <y> 2))}
sp {near (state <s> ^edge <r> ^io.input-link.x1 <r>) --> (<s> ^near true)}
"""


def measure_rate(function, clock=time.process_time):
    """Return items per second, where `function` returns its item count."""
    start = clock()
    return function() / (clock() - start)


def benchmark_commands(targets, levels, directory):
    store, cache = directory / "agent.db", {"NUMBA_CACHE_DIR": str(directory / "cache")}
    train = ["soar", "train", levels / "one-box-train.txt", "--store"]
    test = ["soar", "solve", levels / "one-box-test.txt", "--store", store]
    targets.check_maximum(
        "first training, seconds", run_cli(*train, directory / "cold.db", **cache)[0], 25
    )
    targets.check_maximum("training on 20 levels, seconds", run_cli(*train, store, **cache)[0], 6)
    targets.check_maximum(
        "100 levels by rules, seconds", run_cli(*test, "--no-learning", **cache)[0], 3
    )
    targets.check_maximum("100 levels, frozen, seconds", run_cli(*test, "--frozen", **cache)[0], 6)
    seconds, megabytes = run_cli(
        "soar", "solve", levels / "boxoban-100.txt", "--store", store, "--frozen", **cache
    )
    targets.check_maximum("100 Boxoban levels, frozen, seconds", seconds, 30)
    targets.check_maximum("100 Boxoban levels, megabytes", megabytes, 512)
    return store


def measure_exported_decisions():
    table = rulepress.learn("Taxi-v4")
    states = [
        table.states.get_row(index)
        for index in np.random.default_rng(0).integers(len(table), size=5000)
    ]
    with Soar() as kernel:
        kernel.execute(rulepress.export(rulepress.extract(table), "soar"))
        return measure_rate(
            lambda: len([(kernel.set_inputs(state), kernel.run_decision()) for state in states])
        )


def measure_dump_reading(path):
    values = " ".join(map(str, range(70)))
    with Soar() as kernel:
        kernel.execute(
            f"gp {{walk (state <s> ^operator <o> + ^io.input-link <i>) (<i> ^x [{values}] ^y [{values}])"
            " (<o> ^name [a b c d]) --> (<s> ^operator <o> = 0.5)}"
        )
        path.write_text(kernel.execute("print --rl --full"))
    return measure_rate(lambda: rulepress.read(path).q.size)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("levels", type=Path, help="holds the one-box and Boxoban files")
    levels, targets = parser.parse_args().levels, Targets()
    with tempfile.TemporaryDirectory() as name:
        store = benchmark_commands(targets, levels, Path(name))
        boards = soar.read_levels(levels / "boxoban-100.txt")
        soar.solve(boards[:1], frozen=True)
        learning = measure_rate(lambda: soar.solve(boards[:10], frozen=True).steps)
        targets.check_minimum("steps of learning a second", learning, 2e6)
        training_levels = soar.read_levels(levels / "one-box-train.txt") * 20
        targets.check_minimum(
            "decisions a second",
            measure_rate(lambda: soar.solve(training_levels, store).steps),
            2000,
        )
        targets.check_minimum(
            "exported Taxi decisions a second", measure_exported_decisions(), 5000
        )
        targets.check_minimum(
            "dumped rules read a second", measure_dump_reading(Path(name, "dump")), 4000
        )
    table = rulepress.Table.from_q(np.ones((150, 150, 4)))
    derivation_rate = measure_rate(
        lambda: len(apply_productions(table, NEAR, None)), time.perf_counter
    )
    targets.check_minimum("states a second through two productions", derivation_rate, 4000)
    targets.exit()


if __name__ == "__main__":
    main()
