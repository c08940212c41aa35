"""Apply the `missing_values` option."""

from dataclasses import replace

import numpy as np

from rulepress._utils.exceptions import format_count
from rulepress._utils.types import Array
from rulepress.data.columns import Column, RawTable
from rulepress.data.numbers import parse_number
from rulepress.data.table import Table
from rulepress.data.untried import mask_entries
from rulepress.io.layouts.inference import infer_roles
from rulepress.io.layouts.roles import ColumnRoles
from rulepress.io.layouts.wide import find_action_value_columns
from rulepress.io.options import ReadOptions, split_names


def _parse_numeric_markers(markers: list[str]) -> list[float]:
    return [number for number in map(parse_number, markers) if number is not None]


def _find_marked_rows(column: Column, markers: list[str]) -> Array:
    is_marked = np.isin(column.lenient_numbers, _parse_numeric_markers(markers))
    if column.labels is None:
        return is_marked | (column.missing_rows & bool({"", "nan", "NaN", "NA"} & {*markers}))
    return is_marked | np.array([label.strip() in markers for label in column.labels])[column.cells]


def _clear_cells(column: Column, rows: Array) -> Column:
    if not rows.any():
        return column
    if column.labels is None:
        return replace(column, cells=np.where(rows, np.nan, column.cells))
    cleared = set(column.cells[rows].tolist())
    return column.relabel(["" if i in cleared else text for i, text in enumerate(column.labels)])


def drop_missing_rows(raw_table: RawTable, options: ReadOptions) -> RawTable:
    """Clear the marked action values, and drop the rows with a marker in any other column."""
    if options.missing_values is None or not len(raw_table):
        return raw_table
    markers = split_names(options.missing_values)
    marked_rows = [_find_marked_rows(column, markers) for column in raw_table.columns]
    columns = list(map(_clear_cells, raw_table.columns, marked_rows, strict=True))
    roles = ColumnRoles(replace(raw_table, columns=columns), options)
    infer_roles(roles)
    required = {*(roles.state or roles.unassigned), *roles.action_columns}
    required -= set(find_action_value_columns(roles))
    is_dropped = np.zeros(len(raw_table), np.bool_)
    for column, rows in zip(columns, marked_rows, strict=True):
        is_dropped |= rows & (column in required)
    if not is_dropped.any():
        return roles.raw_table
    note = f"dropped {format_count(int(is_dropped.sum()), 'row')} with a missing cell"
    columns = [column.take(np.flatnonzero(~is_dropped)) for column in columns]
    return replace(raw_table, columns=columns, notes=[*raw_table.notes, note])


def mask_missing_entries(table: Table, options: ReadOptions) -> Table:
    """Remove the marked entries of a Q-table from an array or a dict."""
    if options.missing_values is None or (dense := table.to_dense()).q is None:
        return table
    markers = _parse_numeric_markers(split_names(options.missing_values))
    is_marked = np.isin(-dense.q if table.is_negated else dense.q, markers)
    if not is_marked.any():
        return dense
    masked = mask_entries(dense, is_marked, "marked entries are missing")
    return replace(masked, zeros_known=table.zeros_known)
