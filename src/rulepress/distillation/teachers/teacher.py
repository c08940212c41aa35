"""Load the policy to distil, and check that it fits the environment."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.files import PathLike
from rulepress._utils.importing import import_object
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.distillation.teachers import sb3_files
from rulepress.distillation.teachers.mlp import MlpNetwork, UnsupportedPolicyError
from rulepress.distillation.teachers.onnx_network import OnnxNetwork
from rulepress.distillation.teachers.sb3_library import (
    LibraryNetwork,
    is_library_model,
    load_library_model,
)
from rulepress.envs.environment import Environment
from rulepress.envs.policy import ObservationBatch
from rulepress.envs.spaces import Observations
from rulepress.evaluation.policies import CallablePolicy

_OTHER_MODEL_SUFFIXES = {
    ".pt": "PyTorch",
    ".pth": "PyTorch",
    ".ckpt": "PyTorch",
    ".cleanrl_model": "PyTorch",
    ".safetensors": "safetensors",
    ".h5": "Keras",
    ".keras": "Keras",
    ".pb": "TensorFlow",
    ".pkl": "pickle",
}


class Teacher(CallablePolicy):
    """`policy` is a callable, `MODULE:FUNCTION`, a Stable-Baselines3 model, or a model's path."""

    def __init__(self, policy: Any, env: Environment, normalizer: PathLike | None = None) -> None:
        self.env, self.lacks_normalizer = env, False
        self.network: Callable[[Observations], Array] | None = None
        statistics = None if normalizer is None else sb3_files.read_normalizer(Path(normalizer))
        if isinstance(policy, str | os.PathLike) and _is_path(policy):
            self.network = self._load_network(Path(policy), statistics)
            return
        policy = import_object(str(policy)) if isinstance(policy, str | os.PathLike) else policy
        if is_library_model(policy):
            _validate_spaces(policy, env)
            self.network = LibraryNetwork(policy, statistics)
            return
        if normalizer is not None:
            raise InputError(f"{format_parameter('normalizer')} is for a model, not for a callable")
        function: Any = policy if callable(policy) else getattr(policy, "predict", policy)
        if not callable(function):
            raise InputError(f"the policy is a {type(policy).__name__}, which cannot be called")
        super().__init__(function, env)

    def _load_network(
        self, path: Path, normalizer: sb3_files.Normalizer | None
    ) -> Callable[[Observations], Array]:
        path = _find_file(path)
        if path.suffix.lower() == ".onnx":
            return OnnxNetwork(path, self.env, normalizer)
        model = sb3_files.read_model(path)
        if normalizer is None and (found := sb3_files.find_normalizer_file(path, model)):
            progress.log_info(f"Observations are normalised with {found}.")
            normalizer = sb3_files.read_normalizer(found)
        self.lacks_normalizer = normalizer is None and bool(model.used_normalizer)
        with sb3_files.translate_model_errors(path, "a Stable-Baselines3 model"):
            _validate_spaces(model, self.env)
            try:
                return MlpNetwork(model, normalizer)
            except UnsupportedPolicyError as error:
                reason = str(error)
        return LibraryNetwork(load_library_model(path, model, reason), normalizer)

    def describe_likely_cause(self) -> str:
        """Return why the teacher's return may be lower than it was in training."""
        option = format_parameter("normalizer")
        if self.lacks_normalizer:
            return (
                "The model was trained inside VecNormalize, but its vecnormalize.pkl is not beside "
                f"it, so its observations are not normalised; name that file with {option}."
            )
        remedy = "give a callable that applies them"
        remedy = remedy if self.network is None else f"add {option}, or {remedy}"
        return (
            "If it was trained on normalised observations or with other wrappers, "
            f"{remedy}; also check the environment's arguments."
        )

    def compute_outputs(self, observations: Observations) -> Any:
        if self.network is None:
            return super().compute_outputs(observations)
        return self.network(observations)

    def compute_action_values(self, batch: ObservationBatch) -> Array:
        """Return values of shape [observation, action], for discrete actions."""
        outputs = self.compute_outputs(batch.observations)
        return self.env.discrete_actions.to_action_values(outputs, batch)


def _is_path(policy: PathLike) -> bool:
    text = str(policy)
    return ":" not in text or text.lower().endswith((".zip", ".onnx")) or Path(text).exists()


def _find_file(path: Path) -> Path:
    archive = path.parent / f"{path.name}.zip"  # the library accepts a name without the suffix
    if archive.is_file() and not path.is_file():
        return archive
    if path.is_dir():
        return sb3_files.find_model_file(path)
    if not path.exists():
        raise InputError(
            f"{path}: there is no such model; {format_parameter('policy')} takes MODEL.zip, "
            "its Zoo directory, MODEL.onnx or MODULE:FUNCTION"
        )
    if kind := _OTHER_MODEL_SUFFIXES.get(path.suffix.lower()):
        raise InputError(
            f"{path}: a {kind} file is not supported; export the model to ONNX, or load it in a "
            "file agent.py, define act(observation) to return its action, and give "
            f"{format_parameter('policy', 'agent.py:act')}"
        )
    return path


def _describe_space(space: Any, has_bounds: bool) -> str:
    """Return the properties on which a network depends."""
    if isinstance(space, spaces.Dict):
        parts = (
            f"{quote_value(key)}: {_describe_space(space[key], False)}" for key in sorted(space)
        )
        return f"Dict({', '.join(parts)})"
    if not isinstance(space, spaces.Box):
        return str(space)
    if space.dtype == np.uint8 and len(space.shape) == 3:  # the library moves the channels first
        return f"Box(an image of sizes {tuple(sorted(space.shape))})"
    low, high = (np.float32(bound).astype(str).tolist() for bound in (space.low, space.high))
    bounds = f", from {np.ravel(low)} to {np.ravel(high)}".replace("'", "")
    return f"Box(shape {space.shape}{bounds * has_bounds})"


def _validate_spaces(model: Any, env: Environment) -> None:
    """Observation bounds are not compared, since they change between an environment's versions."""
    for kind in ("observation", "action"):
        actual, expected = (
            _describe_space(getattr(owner, f"{kind}_space"), kind == "action")
            for owner in (model, env.prototype)
        )
        if actual != expected:
            raise InputError(
                f"the model's {kind} space is {actual}, but that of {env.name} is {expected}; "
                "name the environment that it was trained in, with the same wrappers"
            )
