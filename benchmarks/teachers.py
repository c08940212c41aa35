"""Compare the teachers' actions with Stable-Baselines3's own. Needs the sb3 extra and sb3-contrib.

Each model has random weights and a VecNormalize. It is read from its file, and as an object.
"""

import tempfile
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces
from measure import Targets
lazy import torch
lazy from sb3_contrib import ARS, QRDQN, TQC, TRPO
lazy from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3
lazy from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
lazy from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from rulepress.distillation.teachers.mlp import ACTIVATIONS, MlpNetwork
from rulepress.distillation.teachers.teacher import Teacher
from rulepress.envs.factory import open_environment
from rulepress.envs.policy import ObservationBatch

OBSERVATION_COUNT = 500
VECTOR, DISCRETE = spaces.Box(-3, 3, (5,)), spaces.Discrete(4)
CONTINUOUS = spaces.Box(np.float32([-2, 0]), np.float32([1, 0.5]))
OBSERVATION_SPACES = (
    VECTOR,
    spaces.Box(-3, 3, (2, 3), np.float64),
    spaces.Discrete(30),
    spaces.MultiDiscrete([3, 4, 5]),
    spaces.MultiBinary(6),
    spaces.Dict([("speed", VECTOR), ("gear", DISCRETE), ("angle", spaces.Box(-1, 1, (2,)))]),
)


class SpacesEnv(gymnasium.Env):
    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}


def list_algorithms():
    """Return each action space with the algorithms that support it."""
    return (
        (DISCRETE, (PPO, A2C, TRPO, ARS, DQN, QRDQN)),
        (CONTINUOUS, (PPO, A2C, TRPO, ARS, SAC, TQC, TD3, DDPG)),
        (spaces.MultiDiscrete([2, 4, 3]), (PPO, A2C, TRPO)),
        (spaces.MultiBinary(3), (PPO, A2C, TRPO)),
    )


def iter_numpy_cases():
    """Yield an algorithm, its observation and action spaces, and its arguments."""
    for action_space, algorithms in list_algorithms():
        for algorithm, observation_space in product(algorithms, OBSERVATION_SPACES):
            if algorithm is not ARS or isinstance(observation_space, spaces.Box):
                yield algorithm, observation_space, action_space, {}
    for name, algorithm in product(ACTIVATIONS, (PPO, SAC, TD3, ARS)):
        policy_options = {"activation_fn": getattr(torch.nn, name)}
        yield algorithm, VECTOR, CONTINUOUS, {"policy_kwargs": policy_options}
    for algorithm in (PPO, A2C, TRPO, SAC, TQC):
        yield algorithm, VECTOR, CONTINUOUS, {"use_sde": True}
    for algorithm, policy_options in (
        (PPO, {"squash_output": True}),
        (SAC, {"clip_mean": 0.5}),
        (SAC, {"clip_mean": 0.0}),
    ):
        yield algorithm, VECTOR, CONTINUOUS, {"use_sde": True, "policy_kwargs": policy_options}
    for algorithm, policy_options in (
        (PPO, {"net_arch": []}),
        (PPO, {"net_arch": {"pi": [8, 8, 8], "vf": [4]}, "share_features_extractor": False}),
        (SAC, {"net_arch": []}),
        (TD3, {"net_arch": {"pi": [8], "qf": [4]}}),
        (ARS, {"squash_output": False, "with_bias": False}),
    ):
        yield algorithm, VECTOR, CONTINUOUS, {"policy_kwargs": policy_options}
    for action_space in (DISCRETE, CONTINUOUS):
        yield ARS, VECTOR, action_space, {"policy": "LinearPolicy"}


def iter_library_cases():
    """Yield the cases that NumPy cannot run, for every algorithm that the library loads."""

    class LinearExtractor(BaseFeaturesExtractor):
        def __init__(self, observation_space):
            super().__init__(observation_space, 8)
            self.layer = torch.nn.Linear(5, 8)

        def forward(self, observations):
            return self.layer(observations)

    options = {"features_extractor_class": LinearExtractor}, {"activation_fn": torch.nn.Softsign}
    for action_space, algorithms in list_algorithms():
        for algorithm, policy_options in product(algorithms, options):
            if algorithm.__module__.startswith("stable_baselines3"):
                yield algorithm, VECTOR, action_space, {"policy_kwargs": dict(policy_options)}
    image = spaces.Box(0, 255, (36, 36, 1), np.uint8)
    for algorithm in (PPO, DQN):
        yield algorithm, image, DISCRETE, {"policy": "CnnPolicy"}


def create_model(algorithm, create_env, arguments):
    wrapper = DummyVecEnv([create_env])
    space = wrapper.observation_space
    is_dict = isinstance(space, spaces.Dict)
    if is_dict or (isinstance(space, spaces.Box) and space.dtype != np.uint8):
        wrapper = VecNormalize(wrapper, clip_obs=2, norm_obs_keys=["speed"] if is_dict else None)
        for _ in range(5):
            wrapper.reset()  # which updates the statistics
    defaults = {"policy": "MultiInputPolicy" if is_dict else "MlpPolicy"}
    if algorithm in (DQN, QRDQN, SAC, TQC, TD3, DDPG):
        defaults["buffer_size"] = 10
    model = algorithm(env=wrapper, seed=0, device="cpu", **(defaults | arguments))
    for parameter in model.policy.parameters():  # the initial output weights are close to 0
        std = 1.5 / parameter[0].numel() ** 0.5 if parameter.ndim > 1 else 0.05
        torch.nn.init.normal_(parameter, std=std)
    return model


def compare_actions(algorithm, observation_space, action_space, arguments):
    """Return the file's teacher, and the larger fraction of actions that differ from the library's."""
    create_env = partial(SpacesEnv, observation_space, action_space)
    model, env = create_model(algorithm, create_env, arguments), open_environment(create_env)
    observations = [observation_space.sample() for _ in range(OBSERVATION_COUNT)]
    wrapper = model.get_vec_normalize_env()
    inputs = observations if wrapper is None else map(wrapper.normalize_obs, observations)
    expected = np.array([model.predict(value, deterministic=True)[0] for value in inputs])
    if len(np.unique(expected, axis=0)) == 1:
        print(f"       {algorithm.__name__} {arguments} selects one action only")
    with tempfile.TemporaryDirectory() as directory:
        model.save(path := Path(directory) / "model.zip")
        normalizer = wrapper and path.with_name("statistics.pkl")
        if wrapper is not None:
            wrapper.save(normalizer)
        teachers = Teacher(path, env, normalizer), Teacher(model, env)
    batch = ObservationBatch(observations)
    return teachers[0], max(np.mean(abs(teacher(batch) - expected) > 1e-3) for teacher in teachers)


def main():
    targets = Targets()
    warnings.filterwarnings("ignore", "Because of")
    for uses_numpy, cases in ((True, iter_numpy_cases()), (False, iter_library_cases())):
        for algorithm, observation_space, action_space, arguments in cases:
            kinds = (type(space).__name__ for space in (observation_space, action_space))
            name = f"{algorithm.__name__}, {' to '.join(kinds)}, {arguments}"
            teacher, fraction = compare_actions(
                algorithm, observation_space, action_space, arguments
            )
            assert isinstance(teacher.network, MlpNetwork) == uses_numpy, name
            targets.check_maximum(f"{name}, fraction of different actions", fraction, 0)
    targets.exit()


if __name__ == "__main__":
    main()
