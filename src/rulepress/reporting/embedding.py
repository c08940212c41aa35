"""Encode the states that the page holds, as JSON values.

The result has `size` states. Each of `columns` has a name, the index of its feature in the rules
or -1, distinct `values`, and a code for each state. `exceptionFlags` has 1 for an excepted state.
A table adds `wrongRows` and their `errors`, largest first, and either `values`, or
`acceptableSets` and each state's index in `setIndices`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.features import Feature, group_flag_rows
from rulepress.data.numbers import to_python_number
from rulepress.data.table import Table
from rulepress.evaluation.actions import compare_actions, get_action_indices
from rulepress.evaluation.values import compute_error_bounds
from rulepress.reporting.states import bind_table
from rulepress.reporting.ticks import count_digits
from rulepress.rules.program import EXCEPTION
from rulepress.rules.ruleset import RuleSet
from rulepress.rules.selectors.first import FirstMatchSelector

MAX_EMBEDDED_CELLS = 2_000_000  # states times features


def embed_table(rules: RuleSet, table: Table, tolerance: float, permissive: bool) -> dict[str, Any]:
    """Above `MAX_EMBEDDED_CELLS`, keep only disagreements and then exceptions, as far as they fit."""
    if table.values is None:
        comparison = compare_actions(rules, table, tolerance, permissive)
        rows, is_wrong = comparison.rows, ~comparison.is_correct
        errors = np.where(comparison.outcome_indices < 0, np.nan, comparison.regrets)
    else:
        rows, errors = np.arange(len(table)), np.abs(rules.values(table.states) - table.values)
        is_wrong = errors > compute_error_bounds(table.values, tolerance)
    is_exception = np.zeros(len(rows), np.bool_)
    if rules.exceptions and isinstance(rules.selector, FirstMatchSelector):
        context = rules.bind_states(table.states.take(rows))
        is_exception = rules.selector.find_deciding_rules(context) == EXCEPTION
    wrong = np.flatnonzero(is_wrong)
    wrong = wrong[np.argsort(-np.nan_to_num(errors[wrong], nan=np.inf), kind="stable")]
    kept, max_size = np.arange(len(rows)), MAX_EMBEDDED_CELLS // len(table.features)
    if len(rows) > max_size:
        wrong = wrong[:max_size]
        kept = np.sort(np.append(wrong, np.flatnonzero(is_exception & ~is_wrong))[:max_size])
    states = {
        "size": len(kept),
        "isComplete": len(kept) == len(rows),
        "columns": _encode_table_columns(rules, table, rows[kept]),
        "exceptionFlags": is_exception[kept].view(np.uint8).tolist() if rules.exceptions else [],
        "wrongRows": np.searchsorted(kept, wrong).tolist(),
        # A missing entry or an undecided state has no regret.
        "errors": [float(f"{e:.4g}") if np.isfinite(e) else None for e in errors[wrong].tolist()],
    }
    if table.values is not None:
        return states | {"values": table.values[kept].tolist()}
    return states | _encode_action_sets(rules, table, comparison.acceptable[kept])


def embed_exceptions(rules: RuleSet) -> dict[str, Any]:
    """Without a table, the exceptions are the only states. They may lack some features."""
    names = [feature.name for feature in rules.features]
    columns = [
        _encode_column(feature, names.index(feature.name), levels[codes], feature.categories)
        for feature, levels, codes in rules.exceptions.columns
    ]
    size = len(rules.exceptions)
    return {"size": size, "columns": columns, "exceptionFlags": [1] * size, "wrongRows": []}


def _encode_table_columns(rules: RuleSet, table: Table, rows: Array) -> list[dict[str, Any]]:
    """Include the features that the rules do not declare, since they tell states apart."""
    context = bind_table(rules, table, rows)
    texts, states = list(context.texts), table.states
    columns = [
        _encode_column(feature, index, context.columns[feature.name], texts)
        for index, feature in enumerate(rules.features)
        if feature.name in context.columns
    ]
    declared = {column["name"].casefold() for column in columns}
    return columns + [
        _encode_column(feature, -1, levels[codes[rows]], feature.categories)
        for feature, levels, codes in zip(states.features, states.levels, states.codes, strict=True)
        if feature.name.casefold() not in declared
    ]


def _encode_column(
    feature: Feature, feature_index: int, cells: Array, texts: Sequence[str]
) -> dict[str, Any]:
    levels, codes = np.unique(cells.astype(np.float64), return_inverse=True)
    is_text = feature.kind == "category"
    return {
        "name": feature.name,
        "feature": feature_index,
        "digits": count_digits(levels),
        "values": [texts[int(v)] if is_text else to_python_number(v) for v in levels.tolist()],
        "codes": codes.tolist(),
    }


def _encode_action_sets(rules: RuleSet, table: Table, acceptable: Array) -> dict[str, Any]:
    """Spell each action as the rules do."""
    names = dict(enumerate(table.actions))
    names |= {i: action for action, i in get_action_indices(rules.actions, table.actions).items()}
    if not len(acceptable):
        return {"acceptableSets": [], "setIndices": []}
    sets, indices = group_flag_rows(acceptable)
    return {
        "acceptableSets": [[str(names[i]) for i in np.flatnonzero(s).tolist()] for s in sets],
        "setIndices": indices.tolist(),
    }
