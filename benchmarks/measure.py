"""Benchmark utilities: timing, peak memory, and the report on targets."""

import os
import subprocess
import sys
import time


def measure_time(function, repeats=1):
    """Return the result of `function`, and the minimum seconds over `repeats` calls."""
    minimum_seconds = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        minimum_seconds = min(minimum_seconds, time.perf_counter() - start)
    return result, minimum_seconds


# A child's peak memory starts from its parent's, so the command gets a small parent of its own.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
print(done.returncode, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run_cli(*arguments, allowed=(0,), **environment):
    """Return the seconds and peak megabytes of one command in a new process."""
    command = [sys.executable, "-m", "rulepress", *map(str, arguments)]
    launcher = [sys.executable, "-c", _LAUNCHER, *command]
    process = subprocess.run(launcher, env=os.environ | environment, capture_output=True, text=True)
    exit_code, seconds, kilobytes = map(float, process.stdout.split())
    if exit_code not in allowed or "Traceback" in process.stderr:
        raise RuntimeError(f"{command} failed: {process.stderr[-1000:]}")
    return seconds, kilobytes / 1024


class Targets:
    def __init__(self):
        self.miss_count = 0

    def check_minimum(self, name, value, target):
        self._report(name, value, f"at least {target}", value >= target)

    def check_maximum(self, name, value, target):
        self._report(name, value, f"at most {target}", value <= target)

    def _report(self, name, value, target, is_met):
        self.miss_count += not is_met
        print(
            f"{'met   ' if is_met else 'MISSED'} {name}: {value:.4g} (target: {target})", flush=True
        )

    def exit(self):
        sys.exit(1 if self.miss_count else 0)
