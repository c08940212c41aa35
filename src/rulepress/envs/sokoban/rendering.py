"""Render the text of a level as an RGB image."""

from functools import cache

import numpy as np

from rulepress._utils.types import Array

TILE_SIZE = 24  # pixels
_FLOOR, _WALL, _GOAL = (236, 231, 218), (84, 90, 104), (204, 72, 60)
_BOX, _BOX_ON_GOAL, _PLAYER = (200, 146, 66), (84, 158, 92), (52, 108, 196)


def render_rgb_array(text: str) -> Array:
    return np.vstack(
        [np.hstack([_render_tile(square) for square in row]) for row in text.split("\n")]
    )


@cache
def _render_tile(square: str) -> Array:
    dy, dx = np.abs(np.mgrid[:TILE_SIZE, :TILE_SIZE] - (TILE_SIZE - 1) / 2) / TILE_SIZE
    tile = np.full((TILE_SIZE, TILE_SIZE, 3), _WALL if square == "#" else _FLOOR, np.uint8)
    if square in "$*":
        tile[np.maximum(dy, dx) < 0.4] = _BOX if square == "$" else _BOX_ON_GOAL
    if square in "@+":
        tile[np.hypot(dy, dx) < 0.36] = _PLAYER
    if square in ".*+":
        tile[dy + dx < 0.2] = _GOAL
    return tile
