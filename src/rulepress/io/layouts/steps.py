"""Name the fields of steps that are stored as tuples or records, in one list or by episode."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rulepress._utils.exceptions import InputError
from rulepress.io import column_names as names
from rulepress.io.layouts.roles import SAMPLE_SIZE

type Fields = dict[str, Sequence[Any]]

_NUMBER_TYPES = (int, float, np.number)
_BOOLEAN_TYPES = (bool, np.bool_)


def is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple | deque) or getattr(value, "ndim", 0) > 0


def split_steps(content: Any) -> Fields | None:
    """Return the cells of each field by its role, or None if `content` does not hold steps."""
    if not isinstance(content, list | tuple | deque) or not content:
        return None
    parts = list(content)
    if 4 <= len(parts) <= 6 and all(isinstance(part, np.ndarray) and part.ndim for part in parts):
        is_aligned = len(set(map(len, parts))) == 1 and len({p.dtype.kind for p in parts}) > 1
        return _split_arrays(parts) if is_aligned else None
    if fields := _split_tuples(parts):
        return fields
    if not _get_episode_steps(parts[0]) or not all(
        episodes := list(map(_get_episode_steps, parts))
    ):
        return None
    steps, lengths = [step for steps in episodes for step in steps], list(map(len, episodes))
    if all(isinstance(step, Mapping) for step in steps):
        records = list(map(flatten_record, steps))
        fields = {str(key): [record.get(key) for record in records] for key in records[0]}
        if not any(names.matches_name(key, names.ACTION, names.WEAK_ACTION) for key in fields):
            return None
    else:
        # A grid of value lists is regular; episodes are not.
        fields = _split_tuples(steps, is_episodic=len(set(lengths)) > 1)
    return fields and {"episode": np.repeat(np.arange(len(lengths)), lengths).tolist()} | fields


def flatten_record(record: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Give each member of a nested state its own field: `x` for `state.x`, and `next_x`."""
    flat: dict[Any, Any] = {}
    for name, value in record.items():
        stem = names.normalize_name(str(name))
        if isinstance(value, Mapping) and names.matches_name(
            stem.replace("next", ""), names.FULL_STATE
        ):
            flat |= {"next_" * ("next" in stem) + str(key): part for key, part in value.items()}
        else:
            flat[name] = value
    return flat


def is_chained(states: Sequence[Any], successors: Sequence[Any]) -> bool:
    """Whether, where the state changes, the previous row's successor is mostly the new state."""
    steps = zip(states, successors, states[1:], strict=False)
    matches = [successor == following for own, successor, following in steps if own != following]
    return len(matches) >= 10 and 2 * sum(matches) > len(matches)


def _get_episode_steps(episode: Any) -> list[Any]:
    """Return the list of steps that `episode` is or contains; empty if there is none."""
    members = episode.values() if isinstance(episode, Mapping) else [episode]
    found = [
        member
        for member in members
        if isinstance(member, list) and member and isinstance(member[0], list | tuple | Mapping)
    ]
    is_step = isinstance(episode, Mapping) and any(
        names.matches_name(str(key), names.ACTION, names.WEAK_ACTION) for key in episode
    )
    return found[0] if len(found) == 1 and not is_step else []


def _split_tuples(rows: list[Any], *, is_episodic: bool = False) -> Fields | None:
    if not all(isinstance(row, list | tuple) and 2 <= len(row) <= 7 for row in rows):
        return None
    first = rows[0]
    is_typed = isinstance(first, tuple) or len(set(map(type, first))) > 1
    if len(first) < 4:
        has_action = all(isinstance(row[1], int | str | np.integer) for row in rows)
        # Distinct states with one integer each may be state values.
        has_repeats = len({str(row[0]) for row in rows[:SAMPLE_SIZE]}) < len(rows[:SAMPLE_SIZE])
        is_step = has_action and (
            is_episodic or (is_sequence(first[0]) and (has_repeats or isinstance(first[1], str)))
        )
        keys = ("state", "action", "reward" if is_episodic else "3")
        fields = dict(zip(keys, zip(*rows, strict=False), strict=False)) if is_step else None
    else:
        sample = list(zip(*rows[:SAMPLE_SIZE], strict=False))
        indices = _find_field_indices(sample) if is_typed else {}
        columns = list(zip(*rows, strict=False)) if indices else []
        is_complete = indices and len(columns) == len(sample)
        fields = {name: columns[index] for name, index in indices.items()} if is_complete else None
    if fields and len(set(map(len, rows))) > 1:
        raise InputError("the steps differ in length")
    return dict(fields) if fields else None


def _split_arrays(columns: Sequence[Any]) -> Fields | None:
    sample = [column[:SAMPLE_SIZE].tolist() for column in columns]
    indices = _find_field_indices(sample)
    return {name: columns[index] for name, index in indices.items()} or None


def _find_field_indices(columns: Sequence[Sequence[Any]]) -> dict[str, int]:
    """The state and action come first. The next state is the field most like the state, the
    reward is the first other number, and flags follow. Empty if there is no such evidence."""
    indices = [i for i in range(2, len(columns)) if not isinstance(columns[i][0], Mapping)]
    booleans = [i for i in indices if all(isinstance(c, _BOOLEAN_TYPES) for c in columns[i])]
    candidates = [index for index in indices if index not in booleans]
    states = columns[0]
    if len(candidates) < 2:
        return {}
    if not isinstance(states[0], _NUMBER_TYPES):
        found = [i for i in candidates if not isinstance(columns[i][0], _NUMBER_TYPES)]
        if len(found) != 1:
            return {}
    elif not all(
        isinstance(c, (*_NUMBER_TYPES, type(None))) for i in (0, *candidates) for c in columns[i]
    ):
        return {}
    else:
        is_discrete = isinstance(columns[1][0], int | str | np.integer)
        chained = [i for i in candidates if is_discrete and is_chained(states, columns[i])]
        found = chained or [max(candidates[1::-1], key=lambda i: len({*states} & {*columns[i]}))]
        successors = {*columns[found[0]]}
        has_flag = bool(booleans) and booleans[0] > candidates[0]
        has_overlap = 2 * len({*states} & successors) >= len(successors)
        if not chained and not (has_flag and has_overlap):
            return {}
    reward, *others = (index for index in candidates if index != found[0])
    if not all({*np.ravel(columns[index]).tolist()} <= {0, 1} for index in others):
        return {}
    flags = zip(("done", "truncated"), sorted(booleans + others), strict=False)
    return {"state": 0, "action": 1, "reward": reward, "next_state": found[0], **dict(flags)}
