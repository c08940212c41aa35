"""Read a file or a Python object as a Table, or as the transition counts of a log."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from rulepress._utils.exceptions import InputError, prefix_errors, quote_value
from rulepress._utils.parameters import format_parameter, validate_choice
from rulepress._utils.types import Array
from rulepress.data.arrays import to_numeric_array
from rulepress.data.columns import Column, RawTable, is_frame
from rulepress.data.features import States
from rulepress.data.table import Table
from rulepress.data.transitions import TransitionCounts
from rulepress.data.untried import apply_initial_value, apply_visits_and_mask
from rulepress.io import column_names
from rulepress.io.formats.base import Document, RawTableStream
from rulepress.io.formats.registry import open_file
from rulepress.io.layouts.log_reader import LogReader
from rulepress.io.layouts.missing import drop_missing_rows, mask_missing_entries
from rulepress.io.layouts.registry import is_log, read_raw_table
from rulepress.io.options import ReadOptions, parse_shape
lazy from rulepress.io.layouts import containers, documents


def read_source(
    source: Any, options: ReadOptions, *, keep_sparse: bool = False
) -> Table | TransitionCounts:
    """With `keep_sparse`, a table with a row for each entry may have `sparse_q` in place of `q`."""
    if options.entries is not None:
        validate_choice("entries", options.entries, ("q", "values", "actions"))
    if isinstance(source, str | PathLike):
        with open_file(source, options) as result:
            return _read_content(result, options, keep_sparse)
    return _read_content(source, options, keep_sparse)


def _read_content(
    content: Any, options: ReadOptions, keep_sparse: bool
) -> Table | TransitionCounts:
    table_keys = list[str]()
    if isinstance(content, Document):
        content, table_keys = content.content, [content.name] if content.name else []
    if isinstance(content, RawTableStream):
        drop_rows, iter_batches = partial(drop_missing_rows, options=options), content.iter_batches
        if is_log(head := drop_rows(content.head), options):
            reader = read_raw_table(head, options)
            assert isinstance(reader, LogReader)
            return reader.count_transitions(lambda: filter(len, map(drop_rows, iter_batches())))
        content = content.read_all()
    if is_frame(content):
        content = RawTable.from_frame(content)
    elif hasattr(content, "iloc"):  # a pandas Series
        content = content.to_dict()
    siblings, notes = dict[str, Any](), list[str]()
    if not isinstance(content, RawTable | Table):
        keys = list(content) if isinstance(content, Mapping) else []
        content, siblings, notes = documents.select_table(content, options.key)
        table_keys = [str(key) for key in keys if key not in siblings] if notes else table_keys
        is_named = any(column_names.matches_name(key, column_names.ACTION) for key in table_keys)
        if (
            is_named
            and options.entries is None
            and isinstance(content, np.ndarray)
            and content.dtype.kind in "iuf"
            and containers.could_be_policy(content)
        ):
            options = replace(options, entries="actions")
        is_q = options.entries in (None, "q")
        if is_q and options.minimize is None and column_names.infer_minimize(table_keys):
            options, notes = replace(options, minimize=True), [*notes, "the values are costs"]
        if options.action_column is not None and getattr(content, "ndim", 0) == 2:
            content = RawTable.from_rows(content)
    # A layout reads the visits and masks that are columns; the others are read here.
    external = {
        option: source
        for option in ("visits", "mask")
        if (source := getattr(options, option)) is not None
        and not (isinstance(content, RawTable) and isinstance(source, str) and content.find(source))
    }
    options = replace(options, **dict.fromkeys(external))
    table = _read_table(content, options)
    if isinstance(table, TransitionCounts):
        return table
    for option, pattern in (("visits", column_names.COUNTS), ("mask", column_names.MASK)):
        matches = (key for key in siblings if column_names.matches_name(key, pattern))
        if (source := external.get(option, next(matches, None))) is not None:
            is_named = isinstance(source, str | PathLike)
            with prefix_errors(f"{option} {quote_value(source)}" if is_named else option):
                source = siblings.get(source, source) if isinstance(source, str) else source
                entries = _read_aligned(source, table, options)
                table = apply_visits_and_mask(
                    table.to_dense(), *((entries, None) if option == "visits" else (None, entries))
                )
    if options.initial_value is not None:
        table = apply_initial_value(table.to_dense(), options.initial_value)
    table = containers.attach_states(table, siblings)
    table = table if keep_sparse else table.to_dense()
    return replace(table.add_notes(*notes), settings=siblings) if notes else table


def _read_table(content: Any, options: ReadOptions) -> Table | TransitionCounts:
    shape, minimize = (
        None if options.shape is None else parse_shape(options.shape),
        bool(options.minimize),
    )
    if not isinstance(content, RawTable | Table):
        content = documents.convert_pairs(content)
        raw_table = documents.convert_columns(content)
        content = content if raw_table is None else raw_table
    if isinstance(content, RawTable):
        raw_table = drop_missing_rows(content, options)
        result = read_raw_table(raw_table, options)
        if isinstance(result, LogReader):
            if shape:
                raise InputError(f"{format_parameter('shape')} does not apply to a log")
            return result.count_transitions(lambda: [raw_table])
        table = result
    elif isinstance(content, Table):
        table = content
        if minimize and table.q is not None and not table.is_negated:
            table = replace(table, q=0.0 - table.q, is_negated=True)
    elif isinstance(content, Mapping):
        mapping, notes = documents.orient_by_state(content, options.transposed)
        table = containers.read_mapping(mapping, options.entries, minimize).add_notes(*notes)
    elif options.entries in ("actions", "values"):
        table = containers.read_entry_array(content, options.entries)
    else:
        array = to_numeric_array(content)
        if (
            not shape
            and options.entries is None
            and options.transposed is None
            and not containers.could_be_policy(array)
        ):
            containers.reject_transposed_shape(array.shape)
        array = np.moveaxis(array, 0, -1) if options.transposed and array.ndim > 1 else array
        if shape and math.prod(shape) == array.size:
            array, shape = array.reshape(shape), None
        elif shape and array.ndim < 2:
            raise InputError(
                f"the shape {shape} has {math.prod(shape):,} numbers, but there are {array.size:,}"
            )
        table = containers.read_q_array(array, options.entries, minimize)
    if minimize and not table.is_negated:
        raise InputError(f"{format_parameter('minimize')} needs action values or rewards")
    table = mask_missing_entries(table, options)
    if not shape:
        return table
    return replace(table, states=_unravel_states(table.states, shape, len(table.actions)))


def _unravel_states(states: States, shape: tuple[int, ...], action_count: int) -> States:
    """Convert state numbers to grid indices, last axis fastest. `shape` may end in the actions."""
    numbers = states.get_column(0)
    if len(states.features) != 1 or not numbers.is_integer or numbers.cells.min() < 0:
        raise InputError(
            f"{format_parameter('shape')} is for a flat list of values, or for states that are "
            "numbered from 0"
        )
    maximum = int(numbers.lenient_numbers.max())
    if len(shape) > 1 and shape[-1] == action_count and math.prod(shape[:-1]) > maximum:
        shape = shape[:-1]
    if not maximum < math.prod(shape) < 2**62:
        raise InputError(f"the shape {shape} does not fit state number {maximum}")
    axes = np.unravel_index(numbers.lenient_numbers.astype(np.int64), shape)
    return States.from_columns([Column(f"x{index}", axis) for index, axis in enumerate(axes)])[0]


def _read_aligned(source: Any, table: Table, options: ReadOptions) -> Array:
    """Return [state, action], or [state, 1], from a second table with the states of `table`."""
    if isinstance(source, np.ndarray) and source.size == len(table) and table.is_array:
        return to_numeric_array(source).reshape(-1, 1).astype(np.float64)
    options = replace(options, key=None, minimize=False, initial_value=None)
    layout = options.layout or ("wide" if table.layout.endswith("each action") else None)
    try:
        other, entries = _read_action_entries(source, table, replace(options, layout=layout))
    except InputError as error:
        try:
            other, entries = _read_state_entries(source, table, options)
        except InputError:
            cause = str(error).partition("; ")[0]  # its advice is about reading a Q-table
            raise InputError(
                f"it must be laid out as the table is, with a number for each of its "
                f"{len(table):,} states or for each state and action ({cause})"
            ) from None
    if table.is_array and other.values is not None and other.is_array:
        return entries
    padded = np.pad(entries, ((0, 1), (0, 0)))
    pairs = zip(table.states.to_columns(), other.states.to_columns(), strict=True)
    merged, rows = States.from_columns(
        [first.to_text().concatenate(second.to_text()) for first, second in pairs]
    )
    other_indices = np.full(len(merged), -1)
    other_indices[rows[len(table) :]] = np.arange(len(other))
    return padded[other_indices[rows[: len(table)]]]


def _read_action_entries(source: Any, table: Table, options: ReadOptions) -> tuple[Table, Array]:
    other = read_source(source, replace(options, entries="q"))
    if (
        not isinstance(other, Table)
        or other.q is None
        or len(other.features) != len(table.features)
    ):
        raise InputError("it has other features than the table")
    action_indices = {str(action): index for index, action in enumerate(other.actions)}
    if not action_indices.keys() <= set(map(str, table.actions)):
        raise InputError("it has actions that the table lacks")
    columns = [action_indices.get(str(action), -1) for action in table.actions]
    return other, np.pad(other.q, ((0, 0), (0, 1)))[:, columns]


def _read_state_entries(source: Any, table: Table, options: ReadOptions) -> tuple[Table, Array]:
    """An array has no states of its own, so it fits only an array with as many."""
    options = replace(options, entries="values", layout=None, shape=None, transposed=None)
    other = read_source(source, options)
    if not isinstance(other, Table) or other.values is None:
        raise InputError("it has no number for each state")
    if other.is_array:
        is_aligned = table.is_array and len(other) == len(table)
    else:
        is_aligned = len(other.features) == len(table.features)
    if not is_aligned:
        raise InputError("it has other states than the table")
    return other, other.values[:, None]
