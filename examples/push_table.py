"""A Q-table for walking up to a box and pushing it, on an open board.

Usage: python examples/push_table.py push.csv
"""

import csv
import sys
from itertools import product
from pathlib import Path

MOVES = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
SIZE = 6

with Path(sys.argv[1]).open("w", newline="") as file:
    writer = csv.writer(file)
    writer.writerow(["x", "y", "box_x", "box_y", *MOVES])
    for x, y, box_x, box_y in product(range(SIZE), repeat=4):
        if (x, y) != (box_x, box_y):
            steps = [1 + abs(x + dx - box_x) + abs(y + dy - box_y) for dx, dy in MOVES.values()]
            writer.writerow([x, y, box_x, box_y, *(-count for count in steps)])
