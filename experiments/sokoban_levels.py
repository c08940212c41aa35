"""Generate random solvable Sokoban levels, to check that a result is not specific to one file.

Usage: python experiments/sokoban_levels.py --count 100 --seed 1 > levels.txt
"""

import argparse
from collections.abc import Iterator
from itertools import islice

import numpy as np

from rulepress import InputError, soar


def generate_levels(seed=0, boxes=1, sides=(7, 9), walls=0.15, min_moves=8) -> Iterator[soar.Level]:
    random = np.random.default_rng(seed)
    while True:
        height, width = random.integers(sides[0], sides[1] + 1, 2)
        interior = np.where(random.random((height - 2, width - 2)) < walls, "#", " ")
        free = random.permutation(np.flatnonzero(interior == " "))[: 1 + 2 * boxes]
        interior.flat[free] = list("@" + "$." * boxes)
        try:
            (level,) = soar.read_levels(
                "\n".join(map("".join, np.pad(interior, 1, constant_values="#")))
            )
        except InputError:  # a box or a goal is unreachable
            continue
        table = soar.q_table(level, ["x", "y"])  # its first state is the start
        if min_moves <= -table.q[0].max() < len(table):
            yield level


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--boxes", type=int, default=1)
    parser.add_argument("--sides", type=int, nargs=2, default=(7, 9))
    parser.add_argument("--walls", type=float, default=0.15)
    options = vars(parser.parse_args())
    count = options.pop("count")
    for number, level in enumerate(islice(generate_levels(**options), count), 1):
        print(f"; {number}\n{level}\n")


if __name__ == "__main__":
    main()
