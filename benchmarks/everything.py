"""Time every feature through the command and the API, at 1/30, 1 and 10 times the usual size."""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from measure import Targets, run_cli
from workloads import JOBS, Inputs

SIZES = {"small": 1 / 30, "usual": 1, "10 x": 10}
MIN_SECONDS = 0.05  # seconds; below this, a ratio is noise
COLD_AND_WARM_SCRIPT = """
import pathlib, sys, time
for _ in range(2):
    pathlib.Path("new.db").unlink(missing_ok=True)
    start = time.perf_counter()
    import rulepress
    exec(sys.argv[1])
    print(time.perf_counter() - start)
"""


def time_command(arguments, **environment):
    Path("new.db").unlink(missing_ok=True)
    return run_cli(*arguments, allowed=(0, 1, 3), **environment)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", help="run only features whose name contains one")
    parser.add_argument("--seed", type=int, default=int.from_bytes(os.urandom(2)))
    parser.add_argument(
        "--compiling", action="store_true", help="also time each run with an empty kernel cache"
    )
    options, growth_ratios = parser.parse_args(), {}
    print(
        f"Seed {options.seed}. Seconds at each size ({', '.join(SIZES)}); the command's peak memory."
    )
    print(
        "| feature | first run | command | API, cold | API, warm | MB |\n|---|--:|--:|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as root:
        inputs = [Inputs(tempfile.mkdtemp(dir=root), size, options.seed) for size in SIZES.values()]
        for name, create_job in JOBS.items():
            if options.features and not any(word in name for word in options.features):
                continue
            rows, first_run = [], "-"
            for sized_inputs in inputs:
                with chdir(sized_inputs.directory):
                    arguments, call = create_job(sized_inputs)
                    if not rows and options.compiling:
                        empty_cache = tempfile.mkdtemp(dir=root)
                        first_run = f"{time_command(arguments, NUMBA_CACHE_DIR=empty_cache)[0]:.1f}"
                    if not rows:
                        time_command(arguments)  # fills the default kernel cache
                    seconds, megabytes = time_command(arguments)
                    output = subprocess.check_output(
                        [sys.executable, "-c", COLD_AND_WARM_SCRIPT, call]
                    )
                rows.append((seconds, *map(float, output.split()), megabytes))
            *times, memory = zip(*rows, strict=True)
            cells = [
                " / ".join(f"{s:.2f}" if s < 10 else f"{s:.0f}" for s in column) for column in times
            ]
            print(
                f"| {name} | {first_run} | {' | '.join(cells)} | "
                f"{' / '.join(f'{m:.0f}' for m in memory)} |",
                flush=True,
            )
            growth_ratios[name] = times[2][2] / max(times[2][1], MIN_SECONDS), memory[2] / memory[1]
    targets = Targets()
    for index, resource in enumerate(("time", "memory")):
        worst = max(growth_ratios, key=lambda name, index=index: growth_ratios[name][index])
        targets.check_maximum(
            f"largest growth in {resource} at ten times the size ({worst})",
            growth_ratios[worst][index],
            15,
        )
    targets.exit()


if __name__ == "__main__":
    main()
