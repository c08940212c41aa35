"""The Level type, and the parser of the standard Sokoban text format."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, format_count, prefix_errors, quote_value
from rulepress._utils.files import PathLike, read_text, translate_file_errors

type Cell = tuple[int, int]  # row and column

MAX_SIDE = 128  # rows, and columns
MAX_LEVELS = 100_000
_ALIASES = str.maketrans("-_\u00a0pPbB", "   @+$*")
_SQUARE_CHARACTERS = r"-#@+$*._ \u00a0pPbB"


@dataclass(frozen=True)
class Level:
    """A Sokoban level. `floor` is the set of cells that the player can reach, ignoring boxes."""

    floor: frozenset[Cell]
    goals: frozenset[Cell]
    boxes: frozenset[Cell]
    player: Cell
    name: str = field(default="", compare=False)

    @property
    def height(self) -> int:
        return 2 + max(row for row, _ in self.floor)

    @property
    def width(self) -> int:
        return 2 + max(column for _, column in self.floor)

    def __str__(self) -> str:
        return "\n".join(
            "".join(self._format_square((row, column)) for column in range(self.width))
            for row in range(self.height)
        )

    def _format_square(self, cell: Cell) -> str:
        if cell not in self.floor:
            return "#"
        off_goal, on_goal = "@+" if cell == self.player else "$*" if cell in self.boxes else " ."
        return on_goal if cell in self.goals else off_goal


type LevelSource = PathLike | Level | Iterable[PathLike | Level]


def read_levels(source: LevelSource) -> list[Level]:
    """Read Sokoban levels.

    Parameters
    ----------
    source : path, str, Level, or an iterable of these
        A level file, the text of one, or levels to validate.

    Returns
    -------
    list of Level

    Examples
    --------
    >>> read_levels("5#|#@$.#|5#")[0].player
    (1, 1)
    """
    if isinstance(source, Level):
        # The compiled step relies on the parser's validation, so reparse a Level built in code.
        return [
            replace(level, name=source.name or level.name) for level in parse_levels(str(source))
        ]
    if isinstance(source, str) and "#" in source and re.search("[\n|]", source):
        return parse_levels(source)
    if isinstance(source, Iterable) and not isinstance(source, str):
        return [level for part in source for level in read_levels(part)]
    with translate_file_errors(source):
        return parse_levels(read_text(source))


def parse_levels(text: str) -> list[Level]:
    levels: list[Level] = []
    for line, rows in _split_boards(text):
        limits.require_at_most(len(levels) + 1, MAX_LEVELS, "levels")
        name = f"level {len(levels) + 1} (line {line})"
        with prefix_errors(name):
            levels.append(_build_level(rows, name))
    if not levels:
        raise InputError(
            "there is no level; draw one with # for a wall, @ the player, $ a box and . a goal"
        )
    return levels


def _split_boards(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line number and the rows of each board. Other lines are titles or
    comments.
    """
    rows: list[str] = []
    first_line = 0
    for number, line in enumerate([*re.split(r"\r\n?|\n", text), ""], 1):
        limits.require_at_most(len(line), limits.MAX_LINE_BYTES, f"characters in line {number}")
        line = line.partition(";")[0].rstrip()
        if _is_row(line):
            first_line = first_line if rows else number
            with prefix_errors(f"line {number}"):
                rows += _expand_run_lengths(line)
                limits.require_at_most(len(rows), MAX_SIDE, "rows in a level")
        elif _is_malformed_row(line):
            invalid = re.search(rf"[^{_SQUARE_CHARACTERS}]", line)
            raise InputError(
                f"line {number}: {quote_value(invalid[0] if invalid else line)} is not a valid square; "
                "use # @ + $ * . and spaces, or start a comment with ;"
            )
        elif rows:
            yield first_line, rows
            rows = []


def _is_row(line: str) -> bool:
    if "#" not in line or re.search(rf"[^{_SQUARE_CHARACTERS}\d|]", line):
        return False
    return not re.fullmatch(r"\s*#+\s*\d+", line)  # "# 12" is a title


def _is_malformed_row(line: str) -> bool:
    """Detect a row with an invalid character, which must not be skipped as a title."""
    stripped = line.strip()
    squares = sum(map(stripped.count, "#@+$*. "))
    is_title = re.search(r"[^\W\d]{2}|^#+\s*\d+$", stripped)
    return stripped.startswith("#") and not is_title and 2 * squares > len(stripped)


def _expand_run_lengths(line: str) -> list[str]:
    """Decode run-length encoding: `4#` is four walls, and `|` ends a row."""

    def expand_run(match: re.Match[str]) -> str:
        limits.require_at_most(int(match[1][:9]), MAX_SIDE, "columns in a level")
        return match[2] * int(match[1])

    rows = []
    for part in line.strip("|").split("|"):
        limits.require_at_most(len(part), 2 * MAX_SIDE, "columns in a level")
        rows.append(re.sub(r"(\d+)(\D)", expand_run, part).translate(_ALIASES))
        limits.require_at_most(len(rows[-1].strip()), MAX_SIDE, "columns in a level")
        if rows[-1][-1:].isdigit():
            raise InputError("a count must precede a square, as in 4#")
    return rows


def _build_level(rows: list[str], name: str) -> Level:
    squares = {(r, c): square for r, row in enumerate(rows) for c, square in enumerate(row)}
    players, boxes, goals = (
        {cell for cell, square in squares.items() if square in kinds}
        for kinds in ("@+", "$*", ".*+")
    )
    if len(players) != 1:
        raise InputError(
            f"it has {format_count(len(players), 'player')}, but needs one @ (or + on a goal); "
            "leave a blank line between levels, and none inside one"
        )
    if not boxes or len(boxes) != len(goals):
        raise InputError(
            f"its boxes ($ or *) number {len(boxes)} and its goals (. * or +) {len(goals)}; "
            "it needs as many of each, and at least one"
        )
    (player,) = players
    floor = _flood_fill(squares, player)
    if unreachable := (boxes ^ goals) - floor:
        row, column = min(unreachable)
        raise InputError(
            f"it is unsolvable: the {'box' if (row, column) in boxes else 'goal'} "
            f"in row {row + 1}, column {column + 1} is unreachable for the player"
        )
    if not boxes & floor:
        raise InputError("the player can reach none of its boxes")
    columns = [column for _, column in floor]
    limits.require_at_most(max(columns) - min(columns) + 3, MAX_SIDE, "columns in a level")
    top, left = (min(cell[axis] for cell in floor) - 1 for axis in (0, 1))

    def translate_cells(cells: set[Cell]) -> frozenset[Cell]:
        return frozenset((row - top, column - left) for row, column in cells & floor)

    start = player[0] - top, player[1] - left
    return Level(
        translate_cells(floor), translate_cells(goals), translate_cells(boxes), start, name
    )


def _flood_fill(squares: dict[Cell, str], start: Cell) -> set[Cell]:
    floor, pending = {start}, [start]
    while pending:
        row, column = pending.pop()
        for cell in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)):
            if cell not in squares:
                raise InputError(
                    f"its wall is open beside row {row + 1}, column {column + 1}; close it with #"
                )
            if squares[cell] != "#" and cell not in floor:
                floor.add(cell)
                pending.append(cell)
    return floor
