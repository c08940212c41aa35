"""The Sokoban experiment of Bochi, Ito, Ozono and Shintani: rule counts at each stage.

Usage: python experiments/sokoban_paper.py [--keep general] [--levels FILE] [--random 5]
"""

import argparse
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.tree import DecisionTreeClassifier
from sokoban_levels import generate_levels

import rulepress
from rulepress import soar
from rulepress.envs.sokoban.board import build_board
from rulepress.envs.sokoban.pushes import BOX_FEATURE_NAMES, compute_box_features

# The paper's board is not in its text. This one has 40 squares of floor, and so about as many states.
BOARD = """
#########
#       #
#   #   #
#  $  . #
#  #    #
#  @    #
#       #
#########
"""
COORDINATES = ["x", "y", "box_x", "box_y"]
THRESHOLDS = {"min_support": 5.3e-5, "min_confidence": 0.8, "min_interest": 3.0e-5}
EDGE_RULE = "if to_edge and not goal_in_row then worst action"


def iter_solvable_starts(level, table):
    """Yield each solvable state as a level, with the length of its shortest solution."""
    for index in np.flatnonzero(table.q.max(axis=1) > -len(table)):
        state = table.states.get_row(index)
        box = frozenset([(state["box_y"], state["box_x"])])
        yield replace(level, player=(state["y"], state["x"]), boxes=box), -table.q[index].max()


def count_tree_leaves(table):
    """Fit a tree to the first optimal action of each solvable state, and count its leaves."""
    rows = np.flatnonzero(table.q.max(axis=1) > -len(table))
    states = [list(table.states.get_row(index).values()) for index in rows]
    return (
        DecisionTreeClassifier(random_state=0)
        .fit(states, table.q[rows].argmax(axis=1))
        .get_n_leaves()
    )


def measure_stages(level, keep):
    coordinate_table, full_table = soar.q_table(level, COORDINATES), soar.q_table(level)
    mined = rulepress.extract(
        coordinate_table, "associations", keep=keep, max_conditions=4, **THRESHOLDS
    )
    rewritten = rulepress.rewrite(mined, full_table, knowledge=soar.KNOWLEDGE)
    starts, shortest = zip(*iter_solvable_starts(level, coordinate_table), strict=True)
    _, used = soar.replay(rewritten, starts)
    report, _ = soar.replay(used, starts)
    lengths = zip(report.levels, shortest, strict=True)
    figures = {
        "states": len(coordinate_table),
        "(a)": coordinate_table.q.size * 3,
        "(b)": len(mined),
        "(c)": len(rewritten),
        "(b)/(c)": round(len(mined) / len(rewritten), 1),
        "after chunking": len(used),
        "their conditions": used.conditions,
        "tree leaves": int(count_tree_leaves(coordinate_table)),
        "solvable starts": len(starts),
        "solved in the fewest moves": sum(o.solved and len(o.moves) == n for o, n in lengths),
    }
    return figures, used


def evaluate_edge_rule(seed):
    """Train on 20 boards, and count the rule's true and false positives on other board sizes."""
    with TemporaryDirectory() as directory:
        soar.train(islice(generate_levels(seed), 20), store := Path(directory, "agent.db"))
        learned, _ = rulepress.Store(store).rules(1)
    if EDGE_RULE not in (lines := list(map(learned.selector.format_rule, learned.rules))):
        return f"not learned: {lines}"
    rule, true_positives, false_positives = learned.rules[lines.index(EDGE_RULE)], 0, 0
    others = [generate_levels(seed, sides=sides, min_moves=1) for sides in ((5, 6), (10, 13))]
    for other in (level for source in others for level in islice(source, 25)):
        table, board = soar.q_table(other), build_board(other)
        rows = [table.states.get_row(index) for index in range(len(table))]
        positions = [
            [r["y"] * r["width"] + r["x"], r["box_y"] * r["width"] + r["box_x"]] for r in rows
        ]
        columns = dict(
            zip(BOX_FEATURE_NAMES, compute_box_features(board, positions)[:, 0].T, strict=True)
        )
        for action in range(4):
            context = learned.bind_states(columns).with_action(action)
            matches = np.logical_and.reduce(
                [columns[f"push_{action}"] == 1, *map(context.evaluate, rule.conditions)]
            )
            is_deadlock = table.q[:, action] < -len(table)
            true_positives, false_positives = (
                true_positives + np.sum(matches & is_deadlock),
                false_positives + np.sum(matches & ~is_deadlock),
            )
    counts = f"{true_positives:,} pushes into a deadlock, {false_positives:,} others"
    return f"{EDGE_RULE}\n  on 50 smaller and larger boards: {counts}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--levels", default=BOARD, help="a file of one-box boards")
    parser.add_argument("--keep", nargs="+", default=["all", "general", "cover"])
    parser.add_argument("--random", type=int, default=0, help="number of random boards to add")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", action="store_true", help="print the rules that remain")
    options = parser.parse_args()
    boards = generate_levels(options.seed, sides=(8, 10))
    similar_levels = (
        level for level in boards if 1470 <= len(soar.q_table(level, COORDINATES)) <= 1670
    )
    for level in [*soar.read_levels(options.levels), *islice(similar_levels, options.random)]:
        print(level)
        for keep in options.keep:
            figures, used = measure_stages(level, keep)
            print(
                f"--keep {keep}:",
                ", ".join(f"{name} {n:,}" for name, n in figures.items()),
                flush=True,
            )
            print(str(used) * options.show, end="")
    print(evaluate_edge_rule(options.seed))


if __name__ == "__main__":
    main()
