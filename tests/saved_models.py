"""Write model files as Stable-Baselines3 and PyTorch do, without either library."""

import base64
import io
import json
import pickle
import zipfile
from collections import OrderedDict

import numpy as np


class Global:
    """Pickles as a reference to `module.name`, which need not exist."""

    def __init__(self, module, name):
        self.module, self.name = module, name

    def __call__(self, *arguments, **state):
        return Instance(self, arguments, state)


class Instance:
    def __init__(self, constructor, arguments, state):
        self.parts = constructor, arguments, state or None

    def __reduce__(self):
        return self.parts


class Storage(tuple):
    pass


class _Pickler(pickle._Pickler):
    def persistent_id(self, value):
        return tuple(value) if isinstance(value, Storage) else None

    def save(self, value, save_persistent_id=True):
        if isinstance(value, Global):
            self.write(pickle.GLOBAL + f"{value.module}\n{value.name}\n".encode())
        else:
            super().save(value, save_persistent_id)


def dump_pickle(value):
    _Pickler(file := io.BytesIO(), 2).dump(value)
    return file.getvalue()


def dump_state_dict(weights, *, is_zip=True):
    """Each tensor is a column-major view that starts at offset 1 of its storage."""
    tensors, storages = OrderedDict(), {}
    for key, (name, array) in enumerate(weights.items()):
        storages[str(key)] = np.append(9, array.ravel("F")).astype("<f4").tobytes()
        storage = Storage(
            ("storage", Global("torch", "FloatStorage"), str(key), "cpu", array.size + 1)
        )
        strides = (1, len(array))[: array.ndim]
        rebuild = Global("torch._utils", "_rebuild_tensor_v2")
        tensors[name] = rebuild(storage, 1, array.shape, strides, False, OrderedDict())
    tensors._metadata = {"": {"version": 1}}
    if not is_zip:
        keys = sorted(storages)
        header = b"".join(map(dump_pickle, (0x1950A86A20F9469CFC6C, 1001, {}, tensors, keys)))
        return header + b"".join(
            (len(storages[k]) // 4).to_bytes(8, "little") + storages[k] for k in keys
        )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("archive/data.pkl", dump_pickle(tensors))
        for key, content in storages.items():
            archive.writestr(f"archive/data/{key}", content)
    return file.getvalue()


def write_model(path, policy_class, env, weights, *, is_zip=True, **attributes):
    objects = {
        "policy_class": dump_pickle(Global(*policy_class.rsplit(".", 1))),
        "observation_space": pickle.dumps(env.observation_space),
        "action_space": pickle.dumps(env.action_space),
    }
    attributes |= {k: {":serialized:": base64.b64encode(v).decode()} for k, v in objects.items()}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data", json.dumps(attributes))
        archive.writestr("policy.pth", dump_state_dict(weights, is_zip=is_zip))
    return path


def write_normalizer(path, mean, variance, clip=10.0):
    module = "stable_baselines3.common"
    moments = Global(f"{module}.running_mean_std", "RunningMeanStd")(mean=mean, var=variance)
    wrapper = Global(f"{module}.vec_env.vec_normalize", "VecNormalize")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(
        dump_pickle(wrapper(obs_rms=moments, norm_obs=True, epsilon=1e-8, clip_obs=clip))
    )
    return path
