"""Record an environment in a rules file, and reopen it from that record.

The record comes from a file, so it never selects code to import: user code must be named again.
"""

from collections.abc import Mapping
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError, format_list, quote_value
from rulepress._utils.parameters import format_parameter
from rulepress.envs.environment import Environment
from rulepress.envs.factory import find_spec, resolve_source

_FIELD_TYPES: dict[str, Any] = {
    "env": str,
    "constructor": str,
    "env_args": Mapping,
    "unrecorded_args": list,
    "decoder": str,
    "bins": str,
    "max_steps": int,
    "discount": int | float,
}


def describe_environment(env: Environment) -> dict[str, Any]:
    """Return JSON values. Of paths, objects and user code, only the names are recorded."""
    arguments = {
        name: value.tolist() if isinstance(value, np.generic) else value
        for name, value in env.arguments.items()
        if name != "render_mode"
    }
    unrecorded = [name for name, value in arguments.items() if not _is_recordable(value)]
    record = {
        "env": env.id,
        "constructor": env.constructor_name,
        "env_args": {name: value for name, value in arguments.items() if name not in unrecorded},
        "unrecorded_args": unrecorded,
        "decoder": env.decoder_name,
        "bins": ",".join(map(str, env.bins.values())),
        "max_steps": env.max_steps,
    }
    discount = {} if env.discount == 1 else {"discount": env.discount}
    return {name: value for name, value in record.items() if value} | discount


def merge_recorded_options(
    env: Any, options: Mapping[str, Any], recorded: Any
) -> tuple[Any, dict[str, Any]]:
    """Fill in `env` and the options of `open_environment` that are None.

    The record applies only if `env` is None or names the recorded environment.
    """
    record = _validate_record(recorded or {})
    if env is None:
        env = _find_recorded_id(record)
    source = resolve_source(env, quiet=True)
    if hasattr(source, "entry_point"):
        applies = source is find_spec(record.get("env", ""))
    else:
        applies = getattr(source, "__name__", "") == record.get("constructor")
    if not applies:
        return env, dict(options)
    given = dict(options.get("env_args") or {})
    if missing := [name for name in record.get("unrecorded_args", ()) if name not in list(given)]:
        raise InputError(
            f"the rules do not record the environment's argument {format_list(missing)}; "
            f"give it with {format_parameter('env_args')}"
        )
    if "decoder" in record and options.get("decoder") is None:
        raise InputError(
            f"the rules were made with the decoder {quote_value(record['decoder'])}, and a rules "
            f"file never imports code; name it with {format_parameter('decoder')}"
        )
    arguments = {
        name: value
        for name, value in record.get("env_args", {}).items()
        if name not in given and name != "render_mode"
    }
    names = ["bins", "discount"] + ["max_steps"] * ("max_episode_steps" not in given)
    others = {name: record[name] for name in names if name in record and options.get(name) is None}
    log_applied_options("the rules file", arguments, others)
    return env, {**options, **others, "env_args": arguments | given}


def log_applied_options(origin: str, arguments: dict[str, Any], others: dict[str, Any]) -> None:
    parts = [format_parameter("env_args", {name: value}) for name, value in arguments.items()]
    parts += [format_parameter(name, value) for name, value in others.items()]
    if parts:
        progress.log_info(f"From {origin}: {format_list(parts)}.")


def _validate_record(recorded: Any) -> Mapping[str, Any]:
    if not isinstance(recorded, Mapping):
        raise InputError("the environment recorded in the rules file must be a mapping")
    for name, expected_type in _FIELD_TYPES.items():
        if name in recorded and not isinstance(recorded[name], expected_type):
            raise InputError(
                f"the environment recorded in the rules file has an invalid {name}, "
                f"{quote_value(recorded[name])}; correct or delete it"
            )
    return recorded


def _find_recorded_id(record: Mapping[str, Any]) -> str:
    spec = find_spec(record.get("env", ""))
    # The GymV* ids import the module that one of their arguments names.
    if spec is not None and not spec.id.startswith("GymV"):
        return spec.id
    if name := record.get("env") or record.get("constructor"):
        raise InputError(
            f"the rules were made for {quote_value(name)}, and a rules file never imports code; "
            f"name it with {format_parameter('env')}, as MODULE:NAME or file.py:NAME"
        )
    return require_environment(None)


def require_environment(env: Any) -> Any:
    if env is None:
        raise InputError(f"name the environment, as in {format_parameter('env', 'Taxi-v4')}")
    return env


def _is_recordable(value: Any) -> bool:
    if type(value) is str:
        return not (PurePosixPath(value).is_absolute() or PureWindowsPath(value).is_absolute())
    if type(value) in (list, tuple):
        return all(map(_is_recordable, value))
    if type(value) is dict:
        return all(isinstance(key, str) and _is_recordable(item) for key, item in value.items())
    return (
        value is None or type(value) in (bool, int) or (type(value) is float and np.isfinite(value))
    )
