"""Save a Q-table that was learned in an environment."""

import csv
from pathlib import Path
from typing import Any

import numpy as np

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.files import PathLike, open_atomic_writer
from rulepress._utils.spreadsheets import escape_formula
from rulepress._utils.types import Array
from rulepress.data.features import States
from rulepress.data.table import Table


def is_array_format(path: PathLike) -> bool:
    """Return whether `path` names a NumPy file and not a CSV file. Other suffixes raise."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".npy", ".npz", ""):
        raise InputError(
            f"{path}: a table is saved as .csv, .npy or .npz, not {quote_value(suffix)}"
        )
    return suffix.startswith(".np")


def save_arrays(arrays: dict[str, Any], path: PathLike) -> None:
    """Save all arrays in an .npz file, or only `q` in an .npy file."""
    with open_atomic_writer(path) as file:
        if Path(path).suffix.lower() == ".npy":
            np.save(file.buffer, arrays["q"])
        else:
            np.savez(file.buffer, **arrays)


def save_csv(table: Table, path: PathLike) -> None:
    """Write a column for each action or, with visit counts, a row for each state and action."""
    q = table.q
    assert q is not None
    feature_names = [escape_formula(name) for name in table.states.names]
    action_names = [escape_formula(str(action)) for action in table.actions]
    columns = (_format_feature(table.states, index) for index in range(len(feature_names)))
    states = zip(*columns, strict=True)
    with open_atomic_writer(path) as file:
        writer = csv.writer(file, lineterminator="\n")
        if table.visits is None and set(feature_names).isdisjoint(action_names):
            action_columns = [
                name if isinstance(action, str) else f"q_{name}"
                for name, action in zip(action_names, table.actions, strict=True)
            ]
            writer.writerow([*feature_names, *action_columns])
            writer.writerows([*state, *row] for state, row in zip(states, q.tolist(), strict=True))
            return
        visits = table.visited[:, None].astype(int) if table.visits is None else table.visits
        rows = zip(
            states,
            np.nan_to_num(q).tolist(),
            np.broadcast_to(visits, q.shape).tolist(),
            strict=True,
        )
        writer.writerow([*feature_names, "action", "value", "visits"])
        writer.writerows(
            [*state, *entry]
            for state, values, counts in rows
            for entry in zip(action_names, values, counts, strict=True)
        )


def _format_feature(states: States, index: int) -> Array:
    """Return the CSV cell of feature `index` in each state."""
    values = (states.get_value(index, code) for code in range(len(states.levels[index])))
    return np.array([escape_formula(str(value)) for value in values], object)[states.codes[index]]
