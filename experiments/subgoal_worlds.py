"""Grid environments with subgoals, for gymnasium_transfer.py. Each seed gives another layout.

They differ in their feature names, action order, rewards and the way in which they report success.
"""

from typing import ClassVar

import gymnasium
import numpy as np


class GridWorld(gymnasium.Env):
    """Subclasses define `create_layout`, `apply_action` and `get_features`."""

    def __init__(self, size=7):
        self.size = size
        self.action_space = gymnasium.spaces.Discrete(len(self.action_names))
        self.reset(seed=0)
        self.feature_names = list(self.get_features())
        self.observation_space = gymnasium.spaces.MultiDiscrete([size] * len(self.feature_names))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.step_count = 0
        self.create_layout()
        return np.array(list(self.get_features().values()), np.int64), {}

    def step(self, action):
        reward, terminated, info = self.apply_action(self.action_names[action])
        self.step_count += 1
        observation = np.array(list(self.get_features().values()), np.int64)
        return observation, reward, terminated, self.step_count >= 30 * self.size, info

    def features(self, observation):
        return dict(zip(self.feature_names, map(int, observation), strict=True))

    def draw_cells(self, count, first=None, second=None):
        """Return distinct cells whose coordinates are in the ranges `first` and `second`."""
        cells = [(a, b) for a in first or range(self.size) for b in second or range(self.size)]
        return [cells[index] for index in self.np_random.choice(len(cells), count, replace=False)]

    def get_neighbor(self, move):
        return tuple(a + b for a, b in zip(self.position, self.moves[move], strict=True))

    def is_blocked(self, cell):
        return min(cell) < 0 or max(cell) >= self.size

    def move_agent(self, move):
        if not self.is_blocked(self.get_neighbor(move)):
            self.position = self.get_neighbor(move)


def name_coordinates(axes, **cells):
    return {
        template.format(name): cell[index]
        for name, cell in cells.items()
        for index, template in enumerate(axes)
    }


class SwitchBridge(GridWorld):
    """Step on a switch, cross the bridge that it lowers, and reach the exit on the other side."""

    moves: ClassVar = {"north": (-1, 0), "east": (0, 1), "south": (1, 0), "west": (0, -1)}
    action_names = tuple(moves)

    def create_layout(self):
        (self.bridge,) = self.draw_cells(1, range(2, self.size - 2))
        sides = [range(self.bridge[0]), range(self.bridge[0] + 1, self.size)]
        near, far = sides if self.np_random.random() < 0.5 else sides[::-1]
        self.position, self.switch = self.draw_cells(2, near)
        (self.exit,), self.is_lowered = self.draw_cells(1, far), False

    def is_blocked(self, cell):
        is_bridge = self.is_lowered and cell == self.bridge
        return super().is_blocked(cell) or (cell[0] == self.bridge[0] and not is_bridge)

    def apply_action(self, name):
        self.move_agent(name)
        self.is_lowered |= self.position == self.switch
        return float(self.position == self.exit), self.position == self.exit, {}

    def get_features(self):
        cells = {"robot": self.position, "switch": self.switch, "bridge": self.bridge}
        sensors = {f"free_{m}": not self.is_blocked(self.get_neighbor(m)) for m in self.moves}
        coordinates = name_coordinates(("{}_row", "{}_col"), **cells, exit=self.exit)
        return coordinates | {"lowered": self.is_lowered} | sensors


class FetchDeliver(GridWorld):
    """Pick up a crate and drop it at the depot. Both take an action of their own."""

    moves: ClassVar = {"left": (-1, 0), "right": (1, 0), "up": (0, 1), "down": (0, -1)}
    action_names = (*moves, "pick", "drop")

    def create_layout(self):
        self.position, self.crate, self.depot = self.draw_cells(3)
        self.is_holding = False

    def apply_action(self, name):
        if name in self.moves:
            self.move_agent(name)
        self.is_holding |= name == "pick" and self.position == self.crate
        is_delivered = name == "drop" and self.is_holding and self.position == self.depot
        return -1.0, is_delivered, {}

    def get_features(self):
        coordinates = name_coordinates(("{}x", "{}y"), a=self.position, c=self.crate, d=self.depot)
        return coordinates | {"holding": self.is_holding}


class TwoKeys(GridWorld):
    """Collect two keys in either order, pass the gate in a wall, and reach the chest."""

    moves: ClassVar = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
    action_names = tuple(moves)

    def create_layout(self):
        (self.gate,) = self.draw_cells(1, second=range(2, self.size - 2))
        self.position, self.red, self.blue = self.draw_cells(3, second=range(self.gate[1]))
        (self.chest,) = self.draw_cells(1, second=range(self.gate[1] + 1, self.size))
        self.has_red = self.has_blue = False

    def is_blocked(self, cell):
        is_open = self.has_red and self.has_blue and cell == self.gate
        return super().is_blocked(cell) or (cell[1] == self.gate[1] and not is_open)

    def apply_action(self, name):
        self.move_agent(name)
        self.has_red |= self.position == self.red
        self.has_blue |= self.position == self.blue
        is_success = self.position == self.chest
        return 5.0 if is_success else -0.05, is_success, {"is_success": is_success}

    def get_features(self):
        cells = {"hero": self.position, "red": self.red, "blue": self.blue, "gate": self.gate}
        sensors = {
            f"blocked_{index}": self.is_blocked(self.get_neighbor(move))
            for index, move in enumerate(self.moves)
        }
        coordinates = name_coordinates(("{}_x", "{}_y"), **cells, chest=self.chest)
        return coordinates | {"has_red": self.has_red, "has_blue": self.has_blue} | sensors


class RoundTrip(GridWorld):
    """Fetch a gem through the gap in a wall, and return home. The reward decreases with time."""

    moves: ClassVar = {"right": (1, 0), "down": (0, 1), "left": (-1, 0), "up": (0, -1)}
    action_names = tuple(moves)

    def create_layout(self):
        (self.gap,) = self.draw_cells(1, range(2, self.size - 2))
        self.position, self.home = self.draw_cells(2, range(self.gap[0]))
        (self.gem,), self.has_gem = self.draw_cells(1, range(self.gap[0] + 1, self.size)), False

    def is_blocked(self, cell):
        return super().is_blocked(cell) or (cell[0] == self.gap[0] and cell != self.gap)

    def apply_action(self, name):
        self.move_agent(name)
        self.has_gem |= self.position == self.gem
        is_home = self.has_gem and self.position == self.home
        return is_home * (1 - 0.9 * self.step_count / (30 * self.size)), is_home, {}

    def get_features(self):
        cells = {"agent": self.position, "gap": self.gap, "gem": self.gem, "home": self.home}
        sensors = {f"wall_{m}": self.is_blocked(self.get_neighbor(m)) for m in self.moves}
        return name_coordinates(("{}_x", "{}_y"), **cells) | {"has_gem": self.has_gem} | sensors


class TwoDoors(GridWorld):
    """Three rooms in a row. Each of the first two has the key to the next, and the last the goal."""

    moves: ClassVar = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
    action_names = tuple(moves)

    def create_layout(self):
        (first,) = self.draw_cells(1, range(1, self.size - 4))
        (second,) = self.draw_cells(1, range(first[0] + 2, self.size - 1))
        self.doors, self.key_count = (first, second), 0
        self.position, key = self.draw_cells(2, range(first[0]))
        self.keys = key, *self.draw_cells(1, range(first[0] + 1, second[0]))
        (self.goal,) = self.draw_cells(1, range(second[0] + 1, self.size))

    def is_blocked(self, cell):
        is_wall = any(cell[0] == door[0] for door in self.doors)
        return super().is_blocked(cell) or (is_wall and cell not in self.doors[: self.key_count])

    def apply_action(self, name):
        self.move_agent(name)
        self.key_count += self.position in self.keys[self.key_count :]
        is_success = self.position == self.goal
        return 10.0 if is_success else -0.1, is_success, {"is_success": is_success}

    def get_features(self):
        cells = {"p": self.position, "key1": self.keys[0], "key2": self.keys[1], "goal": self.goal}
        cells |= {"door1": self.doors[0], "door2": self.doors[1]}
        sensors = {f"wall_{m}": self.is_blocked(self.get_neighbor(m)) for m in self.moves}
        return name_coordinates(("{}_x", "{}_y"), **cells) | {"keys": self.key_count} | sensors


class SlipperyBridge(SwitchBridge):
    """One move in ten goes in a random direction."""

    def apply_action(self, name):
        if self.np_random.random() < 0.1:
            name = self.action_names[self.np_random.integers(len(self.action_names))]
        return super().apply_action(name)
