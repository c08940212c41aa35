"""Static controllers that SCOTS writes."""

import math
import re
from dataclasses import replace

import numpy as np

from rulepress._utils.exceptions import InputError
from rulepress._utils.files import read_text
from rulepress._utils.types import Array
from rulepress.data.columns import Column
from rulepress.data.table import Table
from rulepress.io.formats._controllers import build_controller_table, join_action_columns
from rulepress.io.formats.base import FormatReader, SourceFile, Specificity
from rulepress.io.options import ReadOptions

_GRID_VECTOR = re.compile(r"#VECTOR:(ETA|LOWER_LEFT|UPPER_RIGHT)\s+#BEGIN:\d+([^#]*)#END")


def _read_scots(source: SourceFile, _: ReadOptions) -> Table:
    header, _marker, matrix = read_text(source.path).partition("#MATRIX:DATA")
    vectors = _GRID_VECTOR.findall(header)
    body = re.match(r"\s*#BEGIN:[^\n]*\n([^#]*)#END", matrix)
    if body is None or len(vectors) != 6:
        raise InputError(
            "this SCOTS file is truncated, or is not a static controller with two grids"
        )
    try:
        state_grid, input_grid = (
            {name: np.array(values.split(), float) for name, values in grid}
            for grid in (vectors[:3], vectors[3:])
        )
        rows = [np.array(line.split(), np.int64) for line in body[1].splitlines() if line.strip()]
        cell_ids = np.repeat([row[0] for row in rows], [len(row) - 1 for row in rows])
        state_columns = _decode_cell_centers(state_grid, cell_ids)
        input_columns = _decode_cell_centers(input_grid, np.concatenate([row[1:] for row in rows]))
    except ValueError, KeyError, OverflowError:
        raise InputError(
            "this SCOTS file is damaged: it has an id outside its grid, or text among its numbers"
        ) from None
    inputs = [
        text.relabel([repr(float(label)) for label in text.labels or ()])
        for text in map(Column.to_text, input_columns)
    ]
    table = build_controller_table("SCOTS", state_columns, join_action_columns(inputs))
    # A state is a cell of a continuous space, even where the centres are integers.
    features = tuple(
        replace(feature, kind="float", cell_width=width)
        for feature, width in zip(table.features, state_grid["ETA"].tolist(), strict=True)
    )
    return replace(table, states=replace(table.states, features=features))


def _decode_cell_centers(grid: dict[str, Array], cell_ids: Array) -> list[Column]:
    """Ids are mixed radix, first dimension fastest."""
    widths, first_centers = grid["ETA"], grid["LOWER_LEFT"]
    if not np.all(widths > 0):
        raise ValueError
    shape = [round(size) + 1 for size in ((grid["UPPER_RIGHT"] - first_centers) / widths).tolist()]
    indices = np.unravel_index(cell_ids, shape, order="F")
    return [
        Column("", np.round(first + width * index, 8 - math.floor(math.log10(width))) + 0.0)
        for first, width, index in zip(first_centers, widths, indices, strict=True)
    ]


READER = FormatReader(
    name="SCOTS",
    specificity=Specificity.TOOL_SYNTAX,
    detect_format=lambda source: source.text_prefix.lstrip().startswith("#SCOTS"),
    read_table=_read_scots,
)
