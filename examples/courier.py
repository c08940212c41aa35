"""Collect a parcel, cross a river by its bridge, and deliver the parcel. Each seed gives a layout."""

import gymnasium
import numpy as np

MOVES = {"north": (-1, 0), "east": (0, 1), "south": (1, 0), "west": (0, -1)}
PLACES = ("", "parcel_", "bridge_", "house_")
FEATURE_NAMES = [*(place + axis for place in PLACES for axis in ("row", "col")), "loaded"]


class Courier(gymnasium.Env):
    """The river fills the bridge's row, and entering it ends the episode. The house is north of it."""

    action_names = tuple(MOVES)

    def __init__(self, size=7):
        self.size = size
        self.action_space = gymnasium.spaces.Discrete(len(MOVES))
        self.observation_space = gymnasium.spaces.MultiDiscrete([size] * 8 + [2])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bridge = self._draw_square(2, self.size - 2)
        self.position = self._draw_square(self.bridge[0] + 1, self.size)
        self.parcel = self.position
        while self.parcel == self.position:
            self.parcel = self._draw_square(self.bridge[0] + 1, self.size)
        self.house, self.is_loaded = self._draw_square(0, self.bridge[0]), False
        return self._get_observation(), {}

    def step(self, action):
        offsets = zip(self.position, MOVES[self.action_names[action]], strict=True)
        self.position = tuple(min(max(a + b, 0), self.size - 1) for a, b in offsets)
        self.is_loaded |= self.position == self.parcel
        is_in_river = self.position[0] == self.bridge[0] and self.position != self.bridge
        is_delivered = self.is_loaded and self.position == self.house
        reward = 20.0 if is_delivered else -20.0 if is_in_river else -0.2
        return self._get_observation(), reward, is_delivered or is_in_river, False, {}

    def features(self, observation):
        return dict(zip(FEATURE_NAMES, observation.tolist(), strict=True))

    def _draw_square(self, first_row, end_row):
        return int(self.np_random.integers(first_row, end_row)), int(
            self.np_random.integers(self.size)
        )

    def _get_observation(self):
        return np.array([*self.position, *self.parcel, *self.bridge, *self.house, self.is_loaded])
