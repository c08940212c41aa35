"""Acquire a program from 20 problems with 1 to 8 objects of a kind, and solve five with 200.

The domains are those of `pddl_domains/`. Times are CPU seconds. Exits 1 unless 14 of 15 are solved.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from pddl_generators import BUILDERS, DOMAIN_DIRECTORY, write_problems

from rulepress import pro5

TRAINING_SIZES = [1 + index * 8 // 20 for index in range(20)]
TEST_SIZES = [200] * 5
MAX_STEPS = 300_000


def report_domain(name, directory, without, seed):
    """Print one row, and return the number of solved problems."""
    domain, start = DOMAIN_DIRECTORY / f"{name}.pddl", time.process_time()
    problems = write_problems(name, directory / "training", TRAINING_SIZES)
    program = pro5.acquire(domain, problems=problems, without=without, seed=seed).program
    acquired = time.process_time()
    solutions = [
        pro5.solve(program, domain, problem, max_steps=MAX_STEPS)
        for problem in write_problems(name, directory / "testing", TEST_SIZES)
    ]
    lengths = [len(solution.plan) for solution in solutions if solution]
    print(
        f"| {name} | {len(program)} | {acquired - start:.0f} | {len(lengths)} of {len(solutions)} "
        f"| {f'{fmean(lengths):,.0f}' if lengths else 'none'} "
        f"| {(time.process_time() - acquired) / len(solutions):.1f} |",
        flush=True,
    )
    return len(lengths)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--domains", nargs="+", choices=BUILDERS, default=list(BUILDERS))
    parser.add_argument("--without", nargs="+", default=[], help="parts of acquisition to disable")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| domain | rules | acquisition seconds | solved | mean actions | mean seconds |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as directory:
        solved_count = sum(
            report_domain(name, Path(directory, name), options.without, options.seed)
            for name in options.domains
        )
    problem_count = len(options.domains) * len(TEST_SIZES)
    print(f"\nSolved {solved_count} of {problem_count}.")
    sys.exit(0 if solved_count >= problem_count * 14 / 15 else 1)


if __name__ == "__main__":
    main()
