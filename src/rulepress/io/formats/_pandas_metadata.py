"""Restore the index that pandas describes in the metadata of a Parquet or Arrow file."""

import re
lazy import json

import numpy as np

from rulepress._utils.exceptions import InputError
from rulepress.data.columns import Column


def restore_index(columns: list[Column], metadata: str | bytes | None) -> list[Column]:
    """Put the index levels first. pandas stores them last, and a RangeIndex only as metadata."""
    if metadata is None:
        return columns
    row_count, remaining = len(columns[0]), {column.name: column for column in columns}
    index_columns = []
    try:
        description = json.loads(metadata)
        for level in description.get("index_columns", ()):
            if isinstance(level, str) and level in remaining:
                is_unnamed = re.fullmatch(r"__index_level_\d+__", level)
                index_columns.append(remaining.pop(level).rename("" if is_unnamed else level))
            elif isinstance(level, dict):
                start, stop, step = level["start"], level["stop"], level["step"]
                is_default = not level["name"] and (start, step) == (0, 1)
                if not is_default and len(range(start, stop, step)) == row_count:
                    cells = start + step * np.arange(row_count)
                    index_columns.append(Column(str(level["name"] or ""), cells))
        has_column_levels = len(description.get("column_indexes", ())) > 1
    except ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError:
        raise InputError("the pandas metadata in this file is damaged; save it again") from None
    return index_columns + [
        column.rename(_join_levels(name)) if has_column_levels else column
        for name, column in remaining.items()
    ]


def _join_levels(name: str) -> str:
    """Convert the name of a MultiIndex column, such as `('q', 'up')`, to `q_up`."""
    return "_".join(filter(None, re.findall(r"'([^']*)'", name))) or name
