"""Reuse the options that a rule set's metadata records.

A rules file is untrusted. Its options never import code or name a file outside the table's
directory, and explicit arguments override them.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from rulepress._utils import progress
from rulepress._utils.exceptions import (
    InputError,
    format_list,
    quote_value,
)
from rulepress._utils.parameters import format_parameter
from rulepress._utils.type_checking import matches_annotation
from rulepress.api.metadata import FILE_OPTIONS, is_outside_directory
from rulepress.api.read import ENV_OPTIONS, apply_read_options, load_table, select_read_options
from rulepress.data.table import DEFAULT_TOLERANCE, Table
from rulepress.io.options import ReadOptions, split_names
from rulepress.rules.ruleset import RuleSet
lazy from rulepress.envs.metadata import merge_recorded_options

# These give the values their meaning. The others describe the structure of one file.
_SEMANTIC_OPTIONS = ("zeros", "initial_value", "minimize", "discount", "missing_values")
_NAME_OPTIONS = ("feature_names", "action_names")
_RECORDED_TYPES: dict[str, Any] = {field.name: field.type for field in fields(ReadOptions)} | {
    "visits": str,
    "mask": str,
    "tolerance": float,
}


def get_recorded_tolerance(rules: RuleSet, tolerance: float | None) -> float:
    """Return `tolerance` if it is given, else the recorded one, else the default."""
    if tolerance is not None:
        return tolerance
    recorded = _select_recorded_options(rules, ["tolerance"], {})
    _log_options(recorded)
    return recorded.get("tolerance", DEFAULT_TOLERANCE)


def read_table_for_rules(
    rules: RuleSet, source: Any, options: Mapping[str, Any], *, needs_environment: bool = True
) -> Table:
    """Read `source` with `options`, completed by those recorded in `rules`.

    A Table has been read already, so it takes only `options`. Unless `needs_environment`, the
    recorded environment is opened only if the table's states or actions need decoding.
    """
    options = {name: value for name, value in options.items() if value is not None}
    table, recorded = _load_with_recorded_options(rules, source, options)
    _log_options(recorded)
    options = recorded | options
    table_options = {n: v for n, v in options.items() if n not in ("env", *ENV_OPTIONS)}
    record = None if isinstance(source, Table) else rules.metadata.get("environment")
    if (
        record
        and not needs_environment
        and "bins" not in record
        and options.keys() == table_options.keys()
    ):
        result = apply_read_options(table, source, table_options | {"legal": None})
        record = None if _has_same_schema(rules, result) else record
    unavailable_error = None
    if record:
        try:
            env, options = merge_recorded_options(options.get("env"), options, record)
            options = select_read_options(options | {"env": env})
        except InputError as error:
            if "env" in options:
                raise
            unavailable_error = error  # the table may need no decoding
    result = apply_read_options(table, source, options)
    if "env" in options and not _has_any_feature(rules, result):
        result = apply_read_options(table, source, table_options)  # the rules use the table's names
    if unavailable_error is not None:
        if not _has_same_schema(rules, result) or "bins" in (record or ()):
            raise unavailable_error
        progress.log_info(f"The environment is not used: {unavailable_error}.")
    return result


def _load_with_recorded_options(
    rules: RuleSet, source: Any, options: Mapping[str, Any]
) -> tuple[Table, dict[str, Any]]:
    """Return the table and the recorded options that apply to it. It may be another file."""
    names = [] if isinstance(source, Table) else [field.name for field in fields(ReadOptions)]
    recorded = _select_recorded_options(rules, names, options)
    for name in set(FILE_OPTIONS) & set(recorded):
        recorded[name] = _resolve_file_option(name, recorded[name], source)
    try:
        table = load_table(source, {**recorded, **options})
    except InputError as error:
        retained = {n: v for n, v in recorded.items() if n in (*_SEMANTIC_OPTIONS, *_NAME_OPTIONS)}
        if retained.keys() == recorded.keys():
            raise
        try:
            table = load_table(source, {**retained, **options})
        except InputError:
            raise error from None
        ignored = format_list(format_parameter(name) for name in recorded if name not in retained)
        progress.warn(f"The table is read without the rules' recorded {ignored} ({error}).")
        recorded = retained
    for name, current in zip(_NAME_OPTIONS, (table.states.names, table.actions), strict=True):
        new_names = split_names(recorded.get(name, ()))
        if len(new_names) != len(current) or set(new_names) == set(map(str, current)):
            recorded.pop(name, None)  # these names are present already, possibly in another order
    return table, recorded


def _select_recorded_options(
    rules: RuleSet, names: Sequence[str], explicit: Mapping[str, Any]
) -> dict[str, Any]:
    recorded = {
        name: value
        for name, value in rules.metadata.get("table", {}).items()
        if name in names and name not in explicit and value is not None
    }
    for name, value in recorded.items():
        if not matches_annotation(value, _RECORDED_TYPES[name]):
            raise InputError(
                f"the rules record {name}={quote_value(value)}, which has the wrong type"
            )
    return recorded


def _has_same_schema(rules: RuleSet, table: Table) -> bool:
    kinds = {feature.name: feature.kind for feature in table.features}
    return table.actions == rules.actions and all(
        kinds.get(feature.name) == feature.kind for feature in rules.features
    )


def _has_any_feature(rules: RuleSet, table: Table) -> bool:
    names = {name.casefold() for name in table.states.names}
    return any(feature.name.casefold() in names for feature in rules.features)


def _resolve_file_option(name: str, value: str, source: Any) -> str:
    if is_outside_directory(value):
        raise InputError(
            f"the rules record {name}={quote_value(value)}, which is outside the table's "
            f"directory; give {format_parameter(name)}"
        )
    path = Path(source).parent / value if isinstance(source, str | os.PathLike) else Path(value)
    return str(path) if os.path.isfile(path) else value  # noqa: PTH113


def _log_options(options: Mapping[str, Any]) -> None:
    if arguments := [format_parameter(name, value) for name, value in options.items()]:
        progress.log_info(f"From the rules: {format_list(arguments)}.")
