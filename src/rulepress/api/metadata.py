"""Describe how a table was read, as the metadata of its rules. No absolute path is recorded."""

import os
from collections.abc import Mapping
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any

import numpy as np

from rulepress._utils.public import select_fields
from rulepress.data.table import DEFAULT_TOLERANCE, Table
from rulepress.io.options import ReadOptions
from rulepress.rules.metadata import Metadata
lazy from rulepress.envs.metadata import describe_environment

FILE_OPTIONS = ("visits", "mask", "states_file")


def create_metadata(table: Table, tolerance: float) -> Metadata:
    """Record the options that are plain values. Legality is already part of the rules."""
    options = select_fields(table.read_options, ReadOptions) | {
        "legal": None,
        "tolerance": None if tolerance == DEFAULT_TOLERANCE else tolerance,
    }
    for name in set(FILE_OPTIONS) & set(options):
        options[name] = _format_file_option(options[name], table)
    sections = {
        "table": _select_plain_values(options),
        "environment": table.environment and describe_environment(table.environment),
        "soar": dict(table.soar_bindings),
    }
    return {name: entries for name, entries in sections.items() if entries}


def _format_file_option(value: Any, table: Table) -> str | None:
    """Return a column's name unchanged, and a file's path relative to the table's directory."""
    if not isinstance(value, str | os.PathLike):
        return None
    if not os.path.exists(value):  # noqa: PTH110
        return os.fspath(value)
    path, directory = Path(value).absolute(), Path(table.source).absolute().parent
    relative = path.relative_to(directory) if path.is_relative_to(directory) else path
    return path.name if is_outside_directory(relative) else relative.as_posix()


def is_outside_directory(path: str | PurePath) -> bool:
    parsed = PureWindowsPath(path)  # recognizes both separators
    return bool(parsed.anchor) or ".." in parsed.parts


def _select_plain_values(options: Mapping[str, Any]) -> dict[str, Any]:
    """Keep the numbers, strings and lists of them, except absolute paths."""
    converted = {name: _to_plain_value(value) for name, value in options.items()}
    return {name: value for name, value in converted.items() if value is not None}


def _to_plain_value(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list | tuple):
        items = list(map(_to_plain_value, value))
        return None if None in items else items
    if isinstance(value, str | os.PathLike):
        return None if Path(value).is_absolute() else os.fspath(value)
    return (
        value
        if isinstance(value, int) or (isinstance(value, float) and np.isfinite(value))
        else None
    )
