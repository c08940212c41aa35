"""Small environments, policies and decoders as users write them."""

import gymnasium
import numpy as np
from gymnasium import spaces


class RandomModelEnv(gymnasium.Env):
    """A random finite environment with a model, with many ties and cycles."""

    def __init__(self, seed=0, states=12, actions=3):
        random = np.random.default_rng(seed)
        self.observation_space, self.action_space = (
            spaces.Discrete(states),
            spaces.Discrete(actions),
        )
        self.initial_state_distrib = np.where(np.arange(states) < 3, 1 / 3, 0)
        cost = -float(seed % 2)

        def create_transitions():
            targets = random.integers(states, size=random.integers(1, 3)).tolist()
            return [
                (
                    1 / len(targets),
                    next_state,
                    1.0 if next_state == states - 1 else cost,
                    next_state >= states - 2,
                )
                for next_state in targets
            ]

        self.P = {s: {a: create_transitions() for a in range(actions)} for s in range(states)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s = int(self.np_random.integers(3))
        return self.s, {}

    def step(self, action):
        transitions = self.P[self.s][action]
        _, self.s, reward, terminated = transitions[self.np_random.integers(len(transitions))]
        return self.s, reward, terminated, False, {}


def compute_reference_return(env, policy, steps, discount=1.0):
    """Compute the expected return by backward induction over `P`."""
    values = dict.fromkeys(env.P, 0.0)
    actions = {state: policy(state) for state in env.P}
    for _ in range(steps):
        values = {
            state: sum(
                probability * (reward + (0 if terminated else discount * values[next_state]))
                for probability, next_state, reward, terminated in env.P[state][actions[state]]
            )
            for state in env.P
        }
    return sum(probability * values[s] for s, probability in enumerate(env.initial_state_distrib))


class Corridor(gymnasium.Env):
    """No model, a Dict observation, and actions numbered from 1. The last cell gives reward 1."""

    action_names = ("back", "on")
    observation_space = spaces.Dict(position=spaces.Discrete(8), lamp=spaces.Discrete(2))
    action_space = spaces.Discrete(2, start=1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = int(self.np_random.integers(4))
        return self._get_observation(), {}

    def _get_observation(self):
        return {"position": self.position, "lamp": int(self.np_random.integers(2))}

    def step(self, action):
        assert action in (1, 2)
        self.position = max(0, self.position + 2 * action - 3)
        return self._get_observation(), float(self.position == 7), self.position == 7, False, {}


class UnseededCorridor(Corridor):
    def reset(self, *, seed=None, options=None):
        return super().reset()


class PointClassificationEnv(gymnasium.Env):
    """One step: classify a point by its side of an oblique plane."""

    observation_space = spaces.Box(-1, 1, (3,), np.float64)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.point = self.np_random.uniform(-1, 1, 3)
        return self.point, {}

    def step(self, action):
        return self.point, float(action == classify_point(self.point)), True, False, {}


def classify_point(point):
    return int(point[0] + 0.5 * point[2] > 0.2)


def balance_pole(observation):
    return int(observation @ [0.05, 0.2, 3, 1] > 0)


def push_with_velocity(observation):
    return np.array([-observation[1], 0, observation[1]])


def push_right(observation):
    return 2


def raise_error(observation):
    return 1 // 0


def decode_lamp(observation):
    return {"position": observation["position"], "lamp": ["dark", "lit"][observation["lamp"]]}
