"""Acquire a program for each domain of the IPC 2023 learning track, and solve its test problems.

Takes the path of a checkout of github.com/ipc2023-learning/benchmarks. Times are CPU seconds of this
process, without its start. Programs and results are kept in the cache directory, so a run can be
resumed; use a new directory after changing the code. Exits 1 if a target is missed.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from rulepress import pro5

GENERAL_DOMAINS = [
    "blocksworld",
    "childsnack",
    "ferry",
    "miconic",
    "rovers",
    "satellite",
    "spanner",
    "transport",
]
DOMAINS = [*GENERAL_DOMAINS, "floortile", "sokoban"]
LEVELS = ("easy", "medium", "hard")
MAX_SECONDS, MAX_MEGABYTES, MAX_ACQUISITION_SECONDS = 60, 8_000, 600
PLANNER_SAMPLE = ("medium/p20",)


def load_or_compute(path, compute):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def acquire_program(directory, without, seed, time_limit):
    start = time.process_time()
    if without == "program":
        return {"text": "", "seconds": 0}
    result = pro5.acquire(
        directory / "domain.pddl",
        problems=directory / "training/easy",
        without=without or (),
        seed=seed,
        time_limit=time_limit,
    )
    return {"text": str(result.program), "seconds": time.process_time() - start}


def solve_problem(program, directory, name, time_limit):
    start, problem = time.process_time(), directory / f"testing/{name}.pddl"
    solution = pro5.solve(program, directory / "domain.pddl", problem, time_limit=time_limit)
    seconds = time.process_time() - start
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # peak of the whole run
    is_solved = solution.solved and seconds <= MAX_SECONDS and megabytes <= MAX_MEGABYTES
    return {"solved": is_solved, "cost": solution.cost, "seconds": seconds, "megabytes": megabytes}


def run_planner(command, directory, name):
    limits = [
        "--overall-time-limit",
        f"{MAX_SECONDS}s",
        "--overall-memory-limit",
        f"{MAX_MEGABYTES}M",
    ]
    files = [directory / "domain.pddl", directory / f"testing/{name}.pddl"]
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with tempfile.TemporaryDirectory() as working_directory:
        arguments = [*command, *limits, "--alias", "lama-first", *files]
        completed = subprocess.run(arguments, cwd=working_directory, capture_output=True, text=True)
        is_solved = Path(working_directory, "sas_plan").exists()
    if completed.returncode not in (0, 20, 21, 22, 23, 24, 232, 247):  # solved, or at a limit
        sys.exit(f"lama-first failed with code {completed.returncode}:\n{completed.stderr}")
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start
    return {"solved": is_solved, "seconds": seconds}


def report_domain(domain, options, names, bounds):
    """Print one row, and return the results by problem name and the acquisition time."""
    directory = options.benchmarks / domain
    cache = options.cache / f"{options.without or 'full'}-{options.seed}" / domain
    acquire = partial(
        acquire_program, directory, options.without, options.seed, options.acquisition_limit
    )
    acquisition = load_or_compute(cache / "program.json", acquire)
    program, results = pro5.parse(acquisition["text"]), {}
    for name in names:
        solve = partial(solve_problem, program, directory, name, options.time_limit)
        result = results[name] = load_or_compute(cache / f"{name}.json", solve)
        bound = bounds.get(f"{domain}/testing/{name}.pddl")
        result["ratio"] = result["cost"] / bound if result["solved"] and bound else None
    solved = [name for name in names if results[name]["solved"]]
    cells = [
        domain,
        len(program),
        f"{acquisition['seconds']:.0f}",
        f"{len(solved)} of {len(names)}",
        sum(int(name[-1]) % 2 for name in solved),
        format_ratio(results.values()),
        f"{max(result['seconds'] for result in results.values()):.1f}",
    ]
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return results, acquisition["seconds"]


def format_ratio(results):
    ratios = [result["ratio"] for result in results if result["ratio"]]
    return f"{geometric_mean(ratios):.2f}" if ratios else "none"


def report_planner(options, results):
    print("\n| problem | lama-first seconds | rulepress seconds |\n|---|--:|--:|")
    for domain in (domain for domain in options.domains if domain in GENERAL_DOMAINS):
        for name in PLANNER_SAMPLE:
            run = partial(run_planner, options.planner, options.benchmarks / domain, name)
            planner = load_or_compute(options.cache / "lama-first" / domain / f"{name}.json", run)
            pair = planner, results[domain][name]
            cells = [f"{r['seconds']:.2f}" if r["solved"] else "unsolved" for r in pair]
            print(f"| {domain} {name} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmarks", type=lambda text: Path(text).resolve())
    parser.add_argument("--cache", type=Path, default=Path("build/ipc_learning"))
    parser.add_argument("--domains", nargs="+", choices=DOMAINS, default=DOMAINS)
    parser.add_argument("--every", type=int, default=1, help="solve only every Nth problem")
    parser.add_argument("--without", help="a part of acquisition; 'program' runs an empty program")
    parser.add_argument("--time-limit", type=float, default=MAX_SECONDS, help="of wall-clock time")
    parser.add_argument(
        "--acquisition-limit", type=float, default=MAX_ACQUISITION_SECONDS, help="likewise"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--planner", nargs="+", help="the command that runs fast-downward.py")
    options = parser.parse_args()
    bounds = json.loads((options.benchmarks / "solutions/upper_bounds.json").read_text())
    names = [
        f"{level}/p{n:02}" for level in LEVELS for n in range(options.every, 31, options.every)
    ]
    print(
        "| domain | rules | acquisition seconds | solved | odd-numbered | cost ratio | most seconds |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    rows = {domain: report_domain(domain, options, names, bounds) for domain in options.domains}
    results = [result for by_name, _ in rows.values() for result in by_name.values()]
    solved_count, ratio = sum(result["solved"] for result in results), format_ratio(results)
    print(
        f"\nSolved {solved_count} of {len(results)}, at {ratio} times the best known cost, "
        f"in at most {max(result['megabytes'] for result in results):.0f} MB."
    )
    if options.planner:
        report_planner(options, {domain: by_name for domain, (by_name, _) in rows.items()})
    is_in_time = all(seconds <= MAX_ACQUISITION_SECONDS for _, seconds in rows.values())
    meets_targets = solved_count >= len(results) * 640 / 900 and float(ratio) <= 1.5 and is_in_time
    sys.exit(0 if meets_targets else 1)


if __name__ == "__main__":
    main()
