"""Measure how trained rules transfer to new levels, beside the best untrained rule.

Usage: python experiments/sokoban_transfer.py TRAIN TEST [--boxoban TRAIN TEST] [--jobs 2]
"""

import argparse
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sokoban_levels import generate_levels

from rulepress import soar
from rulepress.envs.sokoban.board import ACTIONS, build_board, get_start_position
from rulepress.envs.sokoban.pushes import BOX_FEATURE_NAMES, compute_box_features
from rulepress.rules.loader import parse_rules
from rulepress.soar.experience import concatenate_states
from rulepress.soar.policy import PreferencePolicy
from rulepress.soar.push_task import SOKOBAN_PUSHES

HEADER = (
    f"rulepress 2\nfeature {', '.join(BOX_FEATURE_NAMES)}: int\nactions {', '.join(ACTIONS)}\n"
    f"legal {SOKOBAN_PUSHES.legality}\nselect preference\n{SOKOBAN_PUSHES.knowledge.read_text()}\n"
)
MAX_PUSHES = 200
GENERATOR_SEED = 5


def iter_single_conditions():
    symbol_table = parse_rules(HEADER + "if pushes then best action").symbol_table
    for name in symbol_table.definitions:
        if symbol_table.types[name].kind == "truth":
            yield from (name, f"not {name}")
        else:
            yield from (f"{name} {relation} {n}" for relation in ("<=", ">=") for n in range(-1, 4))


def count_solved_levels(rules, levels):
    """Play the rules outside the kernel, all levels at once. They must have equal box counts."""
    policy, boards = PreferencePolicy(rules), list(map(build_board, levels))
    games = [
        (board, get_start_position(level), set())
        for board, level in zip(boards, levels, strict=True)
    ]
    solved_count = 0
    while games:
        rows = np.concatenate(
            [compute_box_features(board, position[None]) for board, position, _ in games]
        )
        columns = zip(BOX_FEATURE_NAMES, np.concatenate(rows).T, strict=True)
        states = concatenate_states(
            [{name: cells for name, cells in columns if name in rules.used_names}]
        )
        actions = policy.select_actions(states, np.arange(len(states)) // rows.shape[1])
        unfinished = []
        for (board, position, visited), directions in zip(
            games, actions.reshape(len(games), -1), strict=True
        ):
            if directions.max() < 0 or position.tobytes() in visited or len(visited) == MAX_PUSHES:
                continue
            visited.add(position.tobytes())
            position[0] = position[box := 1 + directions.argmax()]
            position[box] += board.offsets[directions.max()]
            position[1:].sort()
            if board.goals[position[1:]].all():
                solved_count += 1
            else:
                unfinished.append((board, position, visited))
        games = unfinished
    return solved_count


def find_best_untrained_rule(levels):
    """The rule is chosen on the test levels themselves, which favors the baseline."""
    candidates = [parse_rules(f"{HEADER}if {c} then best action") for c in iter_single_conditions()]
    return max(candidates, key=lambda rules: count_solved_levels(rules, levels))


def print_report(label, report):
    counts = f"{report.solved} of {len(report.levels)} solved, median {report.median_steps:,} steps"
    print(f"  {label:34}{counts}, total {report.steps:,}", flush=True)


def compare_with_untrained(path, store, options):
    solve = partial(soar.solve, path, frozen=True, seed=options.seed, jobs=options.jobs)
    print(path.name)
    print_report("trained rules alone", solve(store, learning=False))
    print_report("trained rules, with learning", solve(store))
    untrained = find_best_untrained_rule(soar.read_levels(path))
    print("  the best untrained rule:", untrained.selector.format_rule(untrained.rules[0]))
    print_report("untrained rule alone", solve(rules=untrained, learning=False))
    if options.untrained_learning:
        print_report("no rules, with learning", solve())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--boxoban", type=Path, nargs=2, metavar=("TRAIN", "TEST"))
    parser.add_argument(
        "--count", type=int, default=135, help="Boxoban training levels, smallest first"
    )
    parser.add_argument("--generated", type=int, default=300, help="further one-box test levels")
    parser.add_argument("--untrained-learning", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    with TemporaryDirectory() as directory:
        store = Path(directory, "agent.db")
        print(
            soar.train(options.train, store, seed=options.seed), soar.learned_rules(store), sep="\n"
        )
        compare_with_untrained(options.test, store, options)
        generated = list(islice(generate_levels(GENERATOR_SEED), options.generated))
        print_report("generated levels, rules alone", soar.solve(generated, store, learning=False))
        untrained_count = count_solved_levels(find_best_untrained_rule(generated), generated)
        print(f"  the best untrained rule solves {untrained_count} of them")
        if options.boxoban:
            levels = sorted(
                soar.read_levels(options.boxoban[0]), key=lambda level: len(level.floor)
            )
            print(soar.train(levels[: options.count], store, seed=options.seed))
            compare_with_untrained(options.boxoban[1], store, options)


if __name__ == "__main__":
    main()
