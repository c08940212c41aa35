"""Select the table among the members of a JSON file, a pickle or an archive."""

import re
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, format_list, quote_value, suggest_name
from rulepress._utils.parameters import format_parameter
from rulepress.data.columns import Column, RawTable
from rulepress.data.keys import split_key
from rulepress.io import column_names
from rulepress.io.formats.base import count_entries
from rulepress.io.layouts.buffers import MAX_NAMED_PARTS, convert_buffer
from rulepress.io.layouts.steps import flatten_record

_CONTAINERS = (Mapping, list, tuple, np.ndarray, RawTable)


def select_table(content: Any, key: str | None) -> tuple[Any, dict[str, Any], list[str]]:
    """Return the table, its sibling members by key, and notes on the selection."""
    if key is None and (raw_table := convert_buffer(content)) is not None:
        return raw_table, {}, []
    if isinstance(content, tuple | list) and 0 < len(content) <= 8 and _is_mixed(content):
        content = {str(index): part for index, part in enumerate(content)}
    if (
        not isinstance(content, Mapping)
        or len(content) > MAX_NAMED_PARTS
        or not all(isinstance(k, str) for k in content)
    ):
        if key is not None:
            raise InputError(
                f"{format_parameter('key')} is {quote_value(key)}, but this file has no named parts"
            )
        return content, {}, []
    if key is None:
        key = _find_table_key(content)
    elif key not in content:
        raise InputError(f"there is no part {quote_value(key)}; {suggest_name(key, content)}")
    if key is None:
        return content, {}, []
    inner, siblings, notes = select_table(content[key], None)
    others = {name: part for name, part in content.items() if name != key}
    return inner, others | siblings, [f"the table is under {quote_value(key)}", *notes]


def _is_mixed(parts: Any) -> bool:
    """Whether `parts` has both scalars and containers, unlike the rows of one table."""
    is_scalar = (
        not isinstance(part, _CONTAINERS) or getattr(part, "ndim", 1) == 0 for part in parts
    )
    return any(is_scalar) and any(
        isinstance(part, _CONTAINERS) and count_entries(part) >= 4 for part in parts
    )


def _find_table_key(content: Mapping[str, Any]) -> str | None:
    if {"schema", "data"} == content.keys():  # pandas' `table` form
        return "data"
    if {"columns", "data"} <= content.keys() or (convert_columns(content) is not None):
        return None
    sizes = {name: count_entries(part) for name, part in content.items() if _is_table_like(part)}
    named = [name for name in sizes if column_names.matches_name(name, column_names.Q_TABLE)]
    is_archive = all(re.fullmatch(r"arr_\d+", name) for name in content)
    is_stacked = all(isinstance(part, np.ndarray) and part.ndim > 1 for part in content.values())
    if not (named or _is_mixed(content.values()) or is_archive or is_stacked) or not sizes:
        return None
    candidates = named or [
        n
        for n in sizes
        if not (column_names.matches_name(n, column_names.COUNTS, column_names.MASK))
    ]
    if not named and any(map(_has_rows, (content[name] for name in candidates))):
        candidates = [name for name in candidates if _has_rows(content[name])]
    if len(candidates) != 1:
        raise InputError(
            f"the table could be any of {format_list(candidates or sizes)}; "
            f"choose one with {format_parameter('key')}"
        )
    return candidates[0]


def _is_table_like(part: Any) -> bool:
    return isinstance(part, _CONTAINERS) and count_entries(part) > 1


def _has_rows(part: Any) -> bool:
    """Whether `part` is two-dimensional, unlike a list of scores or a dict of settings."""
    if isinstance(part, np.ndarray):
        return part.ndim > 1
    if isinstance(part, Mapping):
        return not all(
            isinstance(key, str) and key.isidentifier() and not isinstance(value, _CONTAINERS)
            for key, value in part.items()
        )
    return isinstance(part, RawTable) or isinstance(part[0], _CONTAINERS)


def convert_columns(content: Any) -> RawTable | None:
    """Convert records, a dict of columns or pandas' `split` form; else return None."""
    if isinstance(content, list) and content and all(isinstance(row, Mapping) for row in content):
        content = list(map(flatten_record, content))
        fields = dict.fromkeys(name for row in content for name in row)
        limits.require_at_most(len(fields) * len(content), limits.MAX_CELLS, "cells")
        return RawTable(
            [Column.from_values(str(name), [row.get(name) for row in content]) for name in fields]
        )
    if not isinstance(content, Mapping) or not 1 < len(content) <= limits.MAX_FEATURES:
        return None
    if all(isinstance(content.get(name), list) for name in ("columns", "data")):
        rows = RawTable.from_rows(content["data"]).columns
        if len(rows) != len(content["columns"]):
            raise InputError("'columns' does not name every column of 'data'")
        index = [Column.from_values("", content["index"])] if "index" in content else []
        return RawTable(
            index
            + [
                column.rename(str(name))
                for column, name in zip(rows, content["columns"], strict=True)
            ]
        )
    column_keys = [
        name
        for name in content
        if isinstance(name, str) and not split_key(name) and name[:1].isalpha()
    ]
    role_count = sum(
        column_names.is_known(name, exactly=True)
        or column_names.is_move(name)
        or bool(column_names.parse_marked_action(name))
        for name in column_keys
    )
    is_flat = (
        isinstance(part, list | tuple | range | deque) or getattr(part, "ndim", 0) == 1
        for part in content.values()
    )
    lengths = set(map(len, content.values())) if all(is_flat) else set()
    # The rows of a dict of states have one type; columns of features and of values may not.
    dtype_kinds = {part.dtype.kind for part in content.values() if isinstance(part, np.ndarray)}
    if (
        len(column_keys) == len(content)
        and len(lengths) == 1
        and (min(lengths) > len(content) / 2 or len(dtype_kinds) > 1)
        and (
            role_count > 1
            or any(column_names.matches_name(name, column_names.ACTION) for name in column_keys)
        )
    ):
        return RawTable([Column.from_values(name, part) for name, part in content.items()])
    return None


def convert_pairs(content: Any) -> Any:
    """Convert `[[state, values], ...]` to a dict. Return any other content unchanged."""
    rows: list[Any] = content if isinstance(content, list) and content else [None]
    if not all(
        isinstance(row, list | tuple) and len(row) == 2 and isinstance(row[1], _CONTAINERS)
        for row in rows
    ):
        return content
    # An array of shape (n, 2, m) has this form too, but its two elements have one length and type.
    if all(
        isinstance(key, list | np.ndarray) and len(key) == len(values) for key, values in rows
    ) and not (
        {type(part) for key, _ in rows for part in key} <= {int, bool, str}
        and any(type(v) is float for _, values in rows for v in values)
    ):
        return content
    mapping = {
        key
        if isinstance(key, str)
        else str(key.tolist() if isinstance(key, np.ndarray) else key): values
        for key, values in rows
    }
    if len(mapping) < len(rows):
        raise InputError("a state occurs twice in this list of pairs; drop one")
    return mapping


def orient_by_state(
    content: Mapping[Any, Any], transposed: bool | None
) -> tuple[Mapping[Any, Any], list[str]]:
    """Convert pandas' `{action: {state: value}}` to `{state: {action: value}}`."""
    if not content or not all(isinstance(column, Mapping) for column in content.values()):
        return content, []
    first = next(iter(content.values()))
    if (
        transposed is None
        and len(first) > len(content)
        and not any(isinstance(v, _CONTAINERS) for v in first.values())
    ):
        outer, inner = ([str(key) for key in list(keys)[:50]] for keys in (content, first))
        if any(map(column_names.is_move, inner)) or any(map(split_key, outer)):
            return content, []
        transposed = any(map(column_names.is_move, outer)) or all(map(split_key, inner)) or None
        is_numbered = all(
            isinstance(key, str) and key.isdigit() for key in (*content, *first)
        )  # as pandas writes JSON
        if transposed is None and (is_numbered or len(first) > max(16, 2 * len(content))):
            raise InputError(
                f"there are {len(content):,} keys with {len(first):,} keys inside; add "
                f"{format_parameter('transposed', True)} if the outer ones are the actions, or "
                f"{format_parameter('transposed', False)} if they are the states"
            )
    if not transposed:
        return content, []
    rows: dict[Any, dict[Any, Any]] = {}
    for action, column in content.items():
        for state, value in column.items():
            rows.setdefault(state, {})[action] = value
    return rows, ["the outer keys are the actions"]
