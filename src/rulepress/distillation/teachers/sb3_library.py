"""Run a model through Stable-Baselines3 itself: a model object, or a file that NumPy cannot run."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError
from rulepress._utils.extras import import_extra
from rulepress._utils.importing import guard_user_code
from rulepress._utils.types import Array
from rulepress.distillation.teachers.sb3_files import Normalizer, SavedModel
from rulepress.envs.spaces import Observations

_PURPOSE = "a Stable-Baselines3 model"
_CALLABLE = "lambda observation: model.predict(observation, deterministic=True)[0]"
# An attribute that only these algorithms save. A2C loads as PPO, and DDPG as TD3.
_ALGORITHMS = {
    "exploration_rate": "DQN",
    "gae_lambda": "PPO",
    "target_entropy": "SAC",
    "policy_delay": "TD3",
}


def is_library_model(policy: Any) -> bool:
    return hasattr(getattr(policy, "policy", None), "obs_to_tensor")


def load_library_model(path: Path, model: SavedModel, reason: str) -> Any:
    """`reason` names the part of the model that needs the library."""
    algorithm = next((name for key, name in _ALGORITHMS.items() if key in model.attributes), None)
    if algorithm is None or model.policy_class.startswith("sb3_contrib"):
        raise InputError(
            f"{path}: {reason} is not supported; load the model yourself, and give a callable "
            f"such as {_CALLABLE}"
        )
    if find_spec("stable_baselines3") is None:
        raise InputError(
            f"{path}: {reason} needs PyTorch; install the sb3 extra, or give a callable "
            f"such as {_CALLABLE}"
        )
    library = import_extra("stable_baselines3", "sb3", _PURPOSE)
    progress.warn(
        f"Because of {reason}, Stable-Baselines3 loads {path}, and runs the pickles in it."
    )
    with guard_user_code("loading the model"):
        return getattr(library, algorithm).load(path, device="cpu")


class LibraryNetwork:
    """Maps observations to a value for each discrete action, or else to actions."""

    def __init__(self, model: Any, normalizer: Normalizer | None) -> None:
        if hasattr(model.policy, "lstm_actor"):
            raise InputError("a recurrent policy has memory, which rules cannot reproduce")
        self.model, self.normalizer = model, normalizer

    def __call__(self, observations: Observations) -> Array:
        torch, first = import_extra("torch", "sb3", _PURPOSE), observations[0]
        batch: Any = (
            {key: np.array([observation[key] for observation in observations]) for key in first}
            if isinstance(first, dict)
            else np.asarray(observations)
        )
        with guard_user_code("the policy"), torch.no_grad():
            batch = self._normalize_batch(batch)
            policy, is_discrete = self.model.policy, not self.model.action_space.shape
            policy.set_training_mode(False)
            if is_discrete and hasattr(policy, "q_net"):
                return policy.q_net(policy.obs_to_tensor(batch)[0]).cpu().numpy()
            if is_discrete and hasattr(policy, "get_distribution"):
                distribution = policy.get_distribution(policy.obs_to_tensor(batch)[0])
                return distribution.distribution.probs.cpu().numpy()
            return policy.predict(batch, deterministic=True)[0]

    def _normalize_batch(self, batch: Any, key: str = "") -> Any:
        if self.normalizer is None:
            wrapper = self.model.get_vec_normalize_env()
            return batch if wrapper is None else wrapper.normalize_obs(batch)
        if isinstance(batch, dict):
            return {key: self._normalize_batch(values, key) for key, values in batch.items()}
        return self.normalizer.normalize(key, batch.reshape(len(batch), -1)).reshape(batch.shape)
