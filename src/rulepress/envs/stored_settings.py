"""The settings that were saved beside a table, as options of `open_environment`.

They come from a file, so they never select code to run: only scalars and maps are accepted.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.parameters import format_parameter
from rulepress.data.table import get_stored_env_id
from rulepress.envs.factory import find_spec, get_parameter_names, resolve_source
from rulepress.envs.metadata import log_applied_options

_SYNONYMS = {"slippery": "is_slippery", "map": "map_name"}
_BINS_KEY = re.compile(r"((n|num|state|obs)_?)?bins|(bin_?)?edges", re.IGNORECASE)
_STEP_LIMIT_KEYS = ("max_steps", "max_episode_steps", "max_steps_per_episode")


def merge_stored_settings(
    env: Any, options: dict[str, Any], stored: Mapping[str, Any]
) -> dict[str, Any]:
    """Fill in `options` from the stored settings. Options that the user gave take precedence."""
    source: Any = resolve_source(env, quiet=True) if stored and isinstance(env, str) else None
    if not hasattr(source, "entry_point"):
        return options
    settings = {str(name).lower(): _to_literal(value) for name, value in stored.items()}
    for nested in ("env_kwargs", "env_args"):
        if isinstance(stored.get(nested), Mapping):
            settings |= {str(name): _to_literal(value) for name, value in stored[nested].items()}
    name, variant = _split_id(get_stored_env_id(stored) or "")
    stored_spec, settings = find_spec(name), variant | settings
    if stored_spec is not None and stored_spec.entry_point != source.entry_point:
        raise InputError(f"the table says that it is for {stored_spec.id}, not {source.id}")
    settings = (
        stored_spec.kwargs if stored_spec is not None and stored_spec is not source else {}
    ) | settings
    accepted = set(get_parameter_names(source)) - {"render_mode", "kwargs", *_STEP_LIMIT_KEYS}
    given = dict(options.get("env_args") or {})
    arguments = {
        key: value
        for name, value in settings.items()
        if (key := _SYNONYMS.get(name, name)) in accepted and key not in given and value is not None
    }
    limit = next(
        (settings[key] for key in _STEP_LIMIT_KEYS if type(settings.get(key)) is int), None
    )
    others = {
        "max_steps": None if "max_episode_steps" in given else limit,
        "bins": None if options.get("bins") or options.get("decoder") else _read_bins(stored),
    }
    others = {k: value for k, value in others.items() if value and options.get(k) is None}
    log_applied_options("the table's settings", arguments, others)
    return options | others | {"env_args": arguments | given}


def _split_id(text: str) -> tuple[str, dict[str, Any]]:
    """Parse an id with a variant, such as FrozenLake-v1-4x4-no_slippery."""
    parts = re.fullmatch(r"(.*?-v\d+)[-_](.*)", text)
    name, variant = (parts[1], parts[2].lower()) if parts else (text, "")
    size, slippery_match = (
        re.search(r"4x4|8x8", variant),
        re.search(r"(no[nt]?[-_]?)?slipp", variant),
    )
    return name, ({"map_name": size[0]} if size else {}) | (
        {"is_slippery": not slippery_match[1]} if slippery_match else {}
    )


def _read_bins(stored: Mapping[str, Any]) -> str | None:
    key = next((key for key in stored if _BINS_KEY.fullmatch(str(key))), None)
    given = None if key is None else stored[key]
    given = given.tolist() if isinstance(given, np.ndarray | np.generic) else given
    if given is None or isinstance(given, str | int):
        return None if given is None else str(given)
    if isinstance(given, list | tuple) and all(isinstance(n, int | np.integer) for n in given):
        return ",".join(map(str, given))
    raise InputError(
        f"the table is stored with {quote_value(key)}, but programs number the bins between such edges "
        f"in different ways; give {format_parameter('bins')} as COUNT:LOW:HIGH for each feature, "
        f"or your own function as {format_parameter('decoder')}"
    )


def _to_literal(value: Any) -> Any:
    """Return a number, a string or a list of strings (a map); otherwise None."""
    if isinstance(value, np.ndarray | np.generic) and value.size <= 10_000:
        value = value.tolist()
    if isinstance(value, list | tuple):
        return list(value) if value and all(isinstance(part, str) for part in value) else None
    if isinstance(value, str) and value.lower() in ("true", "false"):  # as text, both would be true
        return value.lower() == "true"
    return value if isinstance(value, bool | int | float | str) else None
