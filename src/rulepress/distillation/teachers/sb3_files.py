"""Find and read the files of a Stable-Baselines3 model, without running their pickles."""

import base64
import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, format_list, quote_value
from rulepress._utils.files import translate_file_errors
from rulepress._utils.types import Array
from rulepress.distillation.teachers.torch_weights import read_member, read_state_dict
from rulepress.io.formats.object_pickles import load_records
from rulepress.io.formats.pickles import CORRUPTION_ERRORS

_NORMALIZER_NAMES = ("vecnormalize.pkl", "vec_normalize.pkl")


@dataclass(frozen=True)
class SavedModel:
    attributes: dict[str, Any]  # the archive's JSON, in which other objects are base64 pickles
    policy_class: str  # its qualified name
    observation_space: Any
    action_space: Any
    weights: dict[str, Array]

    @property
    def used_normalizer(self) -> bool | None:
        """Whether it was trained inside VecNormalize. An off-policy model does not record that."""
        if "buffer_size" in self.attributes:
            return None
        return self.attributes.get("_last_original_obs") is not None


@dataclass(frozen=True)
class Normalizer:
    """The observation statistics of a VecNormalize, by Dict key; "" is the whole observation."""

    statistics: dict[str, tuple[Array, Array]]  # the mean and the standard deviation
    clip: float

    def normalize(self, key: str, values: Array) -> Array:
        if key not in self.statistics:
            return values
        mean, std = self.statistics[key]
        return np.clip((values - mean) / std, -self.clip, self.clip)


@contextmanager
def translate_model_errors(path: Path, description: str) -> Iterator[None]:
    with translate_file_errors(path):
        try:
            yield
        except InputError:
            raise
        except (*CORRUPTION_ERRORS, zipfile.BadZipFile, zlib.error, RuntimeError):
            raise InputError(
                f"this file is truncated or damaged, or is not {description}; copy or save it again"
            ) from None


def find_model_file(directory: Path) -> Path:
    """Return the final model of a Zoo run, which is named after its environment, or the only one."""
    paths = sorted(directory.glob("*.zip"))
    paths = [path for path in paths if path.with_suffix("").is_dir()] or paths
    if len(paths) != 1:
        found = [str(path.relative_to(directory)) for path in paths or directory.glob("*/*.zip")]
        hint = f"; name one of {format_list(sorted(found))}" if found else ""
        raise InputError(f"{directory}: expected one MODEL.zip, but found {len(paths)}{hint}")
    return paths[0]


def find_normalizer_file(path: Path, model: SavedModel) -> Path | None:
    """Look where the Zoo, CheckpointCallback and the library's examples save it."""
    prefix, *suffix = path.stem.rsplit("_", 2)  # a checkpoint is PREFIX_N_steps.zip
    candidates = [
        path.with_suffix("") / _NORMALIZER_NAMES[0],
        path.with_name("_".join([prefix, "vecnormalize", *suffix]) + ".pkl"),
    ]
    if model.used_normalizer is not False:  # otherwise these belong to another model
        candidates += [path.with_name(name) for name in _NORMALIZER_NAMES]
        zoo_environment = path.resolve().parent.name.rpartition("_")[0]  # a run is ENV_N
        candidates.append(path.parent / zoo_environment / _NORMALIZER_NAMES[0])
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def read_model(path: Path) -> SavedModel:
    with (
        translate_model_errors(path, "a Stable-Baselines3 model"),
        zipfile.ZipFile(path) as archive,
    ):
        if "parameter_list" in archive.namelist():
            raise InputError(
                "this is a TensorFlow model of Stable Baselines 2; give a callable such as "
                "lambda observation: model.predict(observation, deterministic=True)[0]"
            )
        attributes = json.loads(read_member(archive, "data"))
        policy_class, observation_space, action_space = (
            load_records(io.BytesIO(base64.b64decode(attributes[name][":serialized:"])))
            for name in ("policy_class", "observation_space", "action_space")
        )
        is_by_value = policy_class.name.startswith("cloudpickle")  # a class from the user's script
        return SavedModel(
            attributes,
            str(policy_class.arguments[1]) if is_by_value else policy_class.name,
            _build_space(observation_space),
            _build_space(action_space),
            read_state_dict(read_member(archive, "policy.pth")),
        )


def read_normalizer(path: Path) -> Normalizer:
    with translate_model_errors(path, "a saved VecNormalize"):
        limits.require_at_most(path.stat().st_size, limits.MAX_DOCUMENT_BYTES, "bytes")
        state = load_records(io.BytesIO(path.read_bytes())).state
        moments = state["obs_rms"] if state["norm_obs"] else {}
        statistics = {
            key: (
                np.ravel(running.state["mean"]),
                np.sqrt(np.ravel(running.state["var"]) + state["epsilon"]),
            )
            for key, running in (moments if isinstance(moments, dict) else {"": moments}).items()
        }
        return Normalizer(statistics, float(state["clip_obs"]))


def _build_space(record: Any) -> Any:
    """Convert the record of a `gym` or `gymnasium` space."""
    state = record.state
    match record.name.rpartition(".")[2]:
        case "Box":
            return spaces.Box(state["low"], state["high"], dtype=state["low"].dtype)
        case "Discrete" if state["n"] > 0:
            return spaces.Discrete(int(state["n"]), start=int(state.get("start", 0)))
        case "MultiDiscrete" if np.all(state["nvec"] > 0):
            return spaces.MultiDiscrete(state["nvec"], start=state.get("start"))
        case "MultiBinary" if 0 < np.min(state["n"]) <= np.max(state["n"]) <= limits.MAX_ENTRIES:
            return spaces.MultiBinary(state["n"])
        case "Dict":  # a list of pairs keeps the order in which the network concatenates them
            return spaces.Dict([(key, _build_space(part)) for key, part in state["spaces"].items()])
    raise InputError(f"the model has a space of the unsupported type {quote_value(record.name)}")
