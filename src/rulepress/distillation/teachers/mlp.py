"""The deterministic forward pass of Stable-Baselines3's MLP policies, in NumPy."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.types import Array
from rulepress.distillation.teachers.sb3_files import Normalizer, SavedModel
from rulepress.envs.spaces import Observations, flatten_observations

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "Tanh": np.tanh,
    "ReLU": lambda x: np.maximum(x, 0),
    "ReLU6": lambda x: np.clip(x, 0, 6),
    "LeakyReLU": lambda x: np.maximum(x, 0.01 * x),
    "ELU": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "SELU": lambda x: _SELU_SCALE * np.where(x > 0, x, _SELU_ALPHA * np.expm1(np.minimum(x, 0))),
    "GELU": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    "Sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "SiLU": lambda x: x * (1 + np.tanh(x / 2)) / 2,
    "Softplus": lambda x: np.logaddexp(0, x),
    "Mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "Identity": lambda x: x,
}


class _Architecture(NamedTuple):
    modules: tuple[str, ...]  # the prefixes of the linear layers' names, from input to output
    activation: str  # the default
    is_squashed: bool = False  # the default; tanh, then scaled to the action space
    gives_values: bool = False  # of discrete actions; otherwise logits


_ACTOR_CRITIC = _Architecture(
    ("mlp_extractor.shared_net", "mlp_extractor.policy_net", "action_net"), "Tanh"
)
_SOFT_ACTOR = _Architecture(("actor.latent_pi", "actor.mu"), "ReLU", is_squashed=True)
# By the module of the policy class. PPO, A2C and TRPO share a class, as do TD3 and DDPG.
_ARCHITECTURES = {
    "stable_baselines3.common.policies": _ACTOR_CRITIC,
    "sb3_contrib.common.maskable.policies": _ACTOR_CRITIC,
    "stable_baselines3.sac.policies": _SOFT_ACTOR,
    "sb3_contrib.tqc.policies": _SOFT_ACTOR,
    "stable_baselines3.td3.policies": _Architecture(("actor.mu",), "ReLU", is_squashed=True),
    "sb3_contrib.ars.policies": _Architecture(("action_net",), "ReLU", is_squashed=True),
    "stable_baselines3.dqn.policies": _Architecture(("q_net.q_net",), "ReLU", gives_values=True),
    "sb3_contrib.qrdqn.policies": _Architecture(
        ("quantile_net.quantile_net",), "ReLU", gives_values=True
    ),
}


class UnsupportedPolicyError(InputError):
    """The message names the part of the model that needs the library."""


class MlpNetwork:
    """Maps observations to a value for each discrete action, or else to actions."""

    def __init__(self, model: SavedModel, normalizer: Normalizer | None) -> None:
        module, _, class_name = model.policy_class.rpartition(".")
        if module not in _ARCHITECTURES or "Cnn" in class_name:
            raise UnsupportedPolicyError(f"the policy class {quote_value(model.policy_class)}")
        self.model, self.normalizer = model, normalizer or Normalizer({}, math.inf)
        self.architecture = architecture = _ARCHITECTURES[module]
        options = model.attributes.get("policy_kwargs") or {}
        extractor = _get_class_name(options.get("features_extractor_class", "FlattenExtractor"))
        has_weights = any(
            "features_extractor." in name and "sde_" not in name for name in model.weights
        )
        if extractor not in ("FlattenExtractor", "CombinedExtractor") or has_weights:
            name = "with weights" if "features_extractor_class" not in options else extractor
            raise UnsupportedPolicyError(f"a feature extractor ({name})")
        inputs = self._get_input_spaces().values()
        if any(space.dtype == np.uint8 and len(space.shape) == 3 for space in inputs):
            raise UnsupportedPolicyError("an image observation")
        activation = _get_class_name(options.get("activation_fn", architecture.activation))
        if activation not in ACTIVATIONS:
            raise UnsupportedPolicyError(f"the activation {quote_value(activation)}")
        self.activation = ACTIVATIONS[activation]
        is_squashed = architecture.is_squashed and class_name != "ARSLinearPolicy"
        self.is_squashed = bool(options.get("squash_output", is_squashed))
        # With state-dependent noise, SAC and TQC follow the mean layer by a Hardtanh.
        has_clip = architecture is _SOFT_ACTOR and "actor.mu.0.weight" in model.weights
        self.mean_clip = float(options.get("clip_mean", 2.0)) if has_clip else math.inf
        self.layers = [
            layer
            for prefix in architecture.modules
            for layer in _find_layers(model.weights, prefix)
        ]
        self._validate_shapes()

    def _get_input_spaces(self) -> dict[str, Any]:
        space = self.model.observation_space
        return dict(space.spaces) if isinstance(space, spaces.Dict) else {"": space}

    def _validate_shapes(self) -> None:
        sizes = {key: spaces.flatdim(space) for key, space in self._get_input_spaces().items()}
        for key, (mean, _) in self.normalizer.statistics.items():
            if len(mean) != sizes.get(key):
                raise InputError(
                    f"the normaliser is for observations of {len(mean)} numbers, "
                    f"but the model takes {sizes.get(key, 0)}"
                )
        width = sum(sizes.values())
        for weights, bias in self.layers:
            if len(weights) != width or not np.isfinite(weights).all() & np.isfinite(bias).all():
                raise InputError("the model's weights are not finite, or do not fit its spaces")
            width = weights.shape[1]
        if not self.layers or width % spaces.flatdim(self.model.action_space):
            raise InputError("the model's output layer does not fit its action space")

    def __call__(self, observations: Observations) -> Array:
        parts = []
        for key, space in self._get_input_spaces().items():
            values = [observation[key] for observation in observations] if key else observations
            if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):  # one-hot
                parts.append(np.array([spaces.flatten(space, value) for value in values], float))
                continue
            parts.append(self.normalizer.normalize(key, flatten_observations(space, values)))
        outputs = np.hstack(parts)
        for index, (weights, bias) in enumerate(self.layers):
            outputs = (self.activation(outputs) if index else outputs) @ weights + bias
        return self._decode_outputs(outputs)

    def _decode_outputs(self, outputs: Array) -> Array:
        space = self.model.action_space
        if isinstance(space, spaces.Discrete):
            # QR-DQN has [quantile, action]; DQN has one quantile.
            if self.architecture.gives_values:
                return outputs.reshape(len(outputs), -1, int(space.n)).mean(axis=1)
            exponentials = np.exp(outputs - outputs.max(axis=1, keepdims=True))
            return exponentials / exponentials.sum(axis=1, keepdims=True)
        if isinstance(space, spaces.MultiDiscrete):
            groups = np.split(outputs, np.cumsum(space.nvec)[:-1], axis=1)
            return np.stack([group.argmax(axis=1) for group in groups], axis=1)
        if isinstance(space, spaces.MultiBinary):
            return 1.0 * (outputs > 0)
        low, high = space.low.ravel(), space.high.ravel()
        if not self.is_squashed:
            return np.clip(outputs, low, high)
        return low + (np.tanh(outputs.clip(-self.mean_clip, self.mean_clip)) + 1) / 2 * (high - low)


def _get_class_name(text: object) -> str:
    """Return `ReLU` for `<class 'torch.nn.modules.activation.ReLU'>`. Other classes keep their module."""
    name = str(text).removeprefix("<class '").removesuffix("'>")
    return name.rpartition(".")[2] if name.startswith(("torch.nn.", "stable_baselines3.")) else name


def _find_layers(weights: dict[str, Array], prefix: str) -> list[tuple[Array, Array]]:
    """Return the [input, output] matrix and the bias of each linear layer of a module, in order."""
    layers = []
    for name, matrix in weights.items():  # a state dict lists the layers in order
        if name.startswith(f"{prefix}.") and not name.endswith(".bias"):
            if matrix.ndim != 2 or not name.endswith(".weight"):
                raise UnsupportedPolicyError(f"the non-linear layer {quote_value(name)}")
            bias = weights.get(name.removesuffix("weight") + "bias", np.zeros(len(matrix)))
            layers.append((matrix.T.copy(), bias.reshape(len(matrix))))
    return layers
