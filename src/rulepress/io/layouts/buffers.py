"""Convert replay buffers to a raw table: arrays by role, lists of episodes, or of tuples."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.types import Array
from rulepress.data.actions import join_action_columns
from rulepress.data.columns import Column, RawTable
from rulepress.data.number_keys import NumberKeys
from rulepress.io import column_names as names
from rulepress.io.layouts.continuous import MIN_DISTINCT_ACTIONS
from rulepress.io.layouts.roles import SAMPLE_SIZE
from rulepress.io.layouts.steps import is_sequence, split_steps

MAX_NAMED_PARTS = 200  # a larger dict is keyed by state
_SIZE_KEYS = ("size", "crt_size", "pos", "ptr")
_STORAGE_SUFFIX = re.compile(r"_(buf(fer)?|mem(ory)?|batch|list|history|array)$")


def convert_buffer(content: Any) -> RawTable | None:
    """Return one row for each step, or None if `content` is not a replay buffer."""
    if isinstance(content, Mapping) and len(content) <= MAX_NAMED_PARTS:
        content = {
            _STORAGE_SUFFIX.sub("", key) if isinstance(key, str) else key: part
            for key, part in content.items()
        }
    if _is_buffer(content):
        arrays = _flatten_buffer(content)
    elif (fields := split_steps(content)) is not None:
        arrays = {name: _to_array(name, cells) for name, cells in fields.items()}
    else:
        parts = list(content.values()) if isinstance(content, Mapping) else content
        if not isinstance(parts, list):
            return None
        episodes = [part for part in parts if _is_buffer(part)]
        if not episodes or (isinstance(content, list) and len(episodes) < len(parts)):
            return None
        arrays = _concatenate_episodes(list(map(_flatten_buffer, episodes)))
    return RawTable([_create_column(name, array) for name, array in arrays.items()])


def _find_action_key(content: Mapping[Any, Any]) -> str | None:
    keys = [key for key in content if isinstance(key, str) and is_sequence(content[key])]
    found = (k for p in (names.ACTION, names.WEAK_ACTION) for k in keys if names.matches_name(k, p))
    return next(found, None)


def _is_buffer(content: Any) -> bool:
    if not isinstance(content, Mapping) or len(content) > MAX_NAMED_PARTS:
        return False
    action_key = _find_action_key(content)
    keys = [key for key in content if isinstance(key, str)]
    return (
        action_key is not None
        and not any(
            names.matches_name(key, names.VALUE) and np.ndim(content[key]) > 1
            for key in keys
            if isinstance(content[key], np.ndarray)
        )
        and not any(
            names.matches_name(key, names.Q_TABLE)
            and not names.matches_name(key, names.LOGGED_VALUE)
            for key in keys
        )
        and any(
            names.matches_name(key, names.FULL_STATE)
            and (
                isinstance(content[key], Mapping)
                or (
                    is_sequence(content[key])
                    and 0 <= len(content[key]) - len(content[action_key]) <= 1
                )
            )
            for key in keys
        )
    )


def _flatten_buffer(content: Mapping[str, Any]) -> dict[str, Array]:
    """Return the per-step arrays, each with one leading axis, without unfilled rows."""
    action_key = _find_action_key(content) or ""
    row_count = len(content[action_key])
    arrays: dict[str, Array] = {}
    for key, value in content.items():
        is_state = names.matches_name(
            names.normalize_name(str(key)).replace("next", ""), names.FULL_STATE
        )
        if isinstance(value, Mapping) and is_state:
            prefix = "next_" * ("next" in key.lower())
            arrays |= {f"{prefix}{name}": _to_array(name, part) for name, part in value.items()}
        elif is_sequence(value) and (len(value) == row_count or is_state):
            arrays[str(key)] = _to_array(key, value)
    for key, array in list(arrays.items()):
        if len(array) == row_count + 1:  # the final observation of an episode
            arrays[key], arrays[f"next_{key}"] = array[:-1], array[1:]
        elif len(array) != row_count:
            raise InputError(
                f"{quote_value(key)} has {len(array):,} rows, but there are {row_count:,} actions"
            )
    if not row_count:
        raise InputError("the buffer has no steps")
    filled_count = _count_filled_rows(content, arrays, row_count)
    arrays = {key: array[:filled_count] for key, array in arrays.items()}
    # Stable-Baselines3 stores [step, environment, ...].
    rewards = next((a for key, a in arrays.items() if names.matches_name(key, names.REWARD)), None)
    if rewards is not None and rewards.ndim == 2 and rewards.shape[1] > 1:
        arrays = {
            key: array.swapaxes(0, 1).reshape(rewards.size, -1)
            for key, array in arrays.items()
            if array.shape[:2] == rewards.shape
        }
        arrays["env"] = np.arange(rewards.size) // filled_count
    return arrays


def _count_filled_rows(content: Mapping[str, Any], arrays: dict[str, Array], row_count: int) -> int:
    """A buffer is allocated in advance, so its trailing rows may be all zero."""
    is_filled = np.logical_or.reduce(
        [(a != 0).reshape(row_count, -1).any(axis=1) for a in arrays.values()]
    )
    filled_count = row_count - int(is_filled[::-1].argmax())
    for key in _SIZE_KEYS:
        size = np.ravel(content.get(key, ()))
        if size.size == 1 and size.dtype.kind in "iu" and filled_count <= size[0] < row_count:
            return int(size[0])
    return filled_count if row_count - filled_count > 2 else row_count


def _to_array(name: str, values: Any) -> Array:
    if isinstance(values, np.ndarray):
        return values
    try:
        array = np.array(values)
    except ValueError:
        cells = (np.ravel(v).tolist() if isinstance(v, np.ndarray) else v for v in values)
        array = np.array([None if cell is None else str(cell) for cell in cells], object)
    if not array.ndim:
        raise InputError(f"{quote_value(name)} does not have one entry for each step")
    return array


def _concatenate_episodes(episodes: list[dict[str, Array]]) -> dict[str, Array]:
    keys = [key for key in episodes[0] if all(key in episode for episode in episodes)]
    try:
        arrays = {key: np.concatenate([episode[key] for episode in episodes]) for key in keys}
    except ValueError:
        raise InputError("the episodes' arrays differ in shape") from None
    lengths = [len(next(iter(episode.values()))) for episode in episodes]
    return arrays | {"episode": np.repeat(np.arange(len(episodes)), lengths)}


def _create_column(name: str, array: Array) -> Column:
    rows = array.reshape(len(array), -1)
    if rows.shape[1] == 1:
        return Column.from_values(name, rows[:, 0])
    if rows.dtype.kind not in "biuf" or names.matches_name(name, names.ACTION, names.WEAK_ACTION):
        is_one_hot = rows.dtype.kind in "biuf" and ((rows == 1).sum(axis=1) == 1).all()
        if is_one_hot and np.count_nonzero(rows) == len(rows):
            return Column(name, rows.argmax(axis=1))
        if rows.dtype.kind == "f" and len(np.unique(rows[:SAMPLE_SIZE])) >= MIN_DISTINCT_ACTIONS:
            return Column(name, np.arange(len(rows)), NumberKeys(list(rows.T), "()"))
        if names.matches_name(name, names.ACTION, names.WEAK_ACTION):
            return join_action_columns([Column.from_values(name, part) for part in rows.T])
        return Column.from_texts(name, [str(tuple(row)) for row in rows.tolist()])
    return Column(name, np.arange(len(rows)), NumberKeys(list(rows.T), "()"))
