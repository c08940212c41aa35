"""Tables whose header holds states or a feature's values: charts, grids and transposed tables."""

import re
from dataclasses import replace

import numpy as np

from rulepress._utils.exceptions import InputError
from rulepress._utils.parameters import format_parameter
from rulepress.data import build
from rulepress.data.actions import parse_action_labels
from rulepress.data.columns import Column
from rulepress.data.keys import split_key, split_key_column
from rulepress.data.numbers import could_be_number
from rulepress.data.table import Table
from rulepress.io import column_names as names
from rulepress.io.layouts.base import Layout, TableReader
from rulepress.io.layouts.containers import reject_transposed_shape
from rulepress.io.layouts.inference import holds_fractions, holds_lists
from rulepress.io.layouts.roles import SAMPLE_SIZE, ColumnRoles, has_fractions

MAX_CHART_ACTIONS = 16  # in a small chart of numbers
_STATE_LABEL = re.compile(r"(s|state)[ _]?\d+|[-\d]+([_,|][-\d]+)+", re.IGNORECASE)


def _get_columns(roles: ColumnRoles) -> list[Column]:
    """Return the side column and the cell columns, in the file's order."""
    kept = [roles.index, *roles.action_columns, *roles.unassigned]
    return [column for column in roles.raw_table.columns if column in kept]


def _has_named_roles(roles: ColumnRoles) -> bool:
    options = roles.options
    return any(
        option is not None
        for option in (options.state_columns, options.action_column, options.value_column)
    )


def _get_texts(column: Column) -> list[str]:
    texts = column.to_text()
    return [(texts.labels or ())[code] for code in texts.cells]


def has_word_cells(roles: ColumnRoles) -> bool:
    """Whether the cells are a few action names, shared between the columns."""
    side, *cells = _get_columns(roles)
    cells = [column for column in cells if not column.is_blank]
    if len(cells) < 2 or any(
        column.labels is None or not np.isnan(column.lenient_numbers).all() for column in cells
    ):
        return False
    if all(map(holds_fractions, cells)):
        return False  # lists of values
    words = [{label.strip() for label in column.labels or ()} - {""} for column in cells]
    is_shared = all(
        own & set().union(*words[:index], *words[index + 1 :]) for index, own in enumerate(words)
    )
    is_numbered = 2 * sum(could_be_number(column.name) for column in cells) > len(cells)
    return (
        len(set().union(*words)) <= max(4, len(cells) * len(side) // 4)
        and (is_numbered or is_shared)
        and roles.count_distinct_rows([side]) == len(side)
    )


def has_numeric_action_cells(roles: ColumnRoles) -> bool:
    """Whether numbered columns hold a few distinct round numbers, as a policy matrix does."""
    side, *cells = _get_columns(roles)
    if len(cells) < 3 or names.matches_name(side.name, names.STATE) or holds_lists(side):
        return False
    if not all(re.fullmatch(r"(\w+[ _=])?-?[\d.]+", c.name) and c.is_numeric for c in cells):
        return False
    if any(names.parse_marked_action(column.name) for column in cells):
        return False
    numbers = np.array([column.lenient_numbers[:SAMPLE_SIZE] for column in cells])
    levels = np.unique(numbers[~np.isnan(numbers)])
    is_integer = not (levels % 1).any()
    if not len(levels) or not (levels[0] >= 0 or levels[0] == -levels[-1]):
        return False
    is_named = not names.matches_name(side.name, names.INDEX)
    if is_integer:
        return is_named or len(levels) <= max(MAX_CHART_ACTIONS, numbers.size / 3)
    return is_named and 6 * len(levels) <= numbers.size and not (levels * 20 % 1).round(6).any()


def _could_be_bare_chart(roles: ColumnRoles) -> bool:
    """Whether a roughly square table with no header holds a few words or indices in all columns."""
    columns, row_count = roles.raw_table.columns, len(roles.raw_table)
    if roles.raw_table.has_header or len(columns) < 4 or not 4 <= row_count <= 3 * len(columns):
        return False
    if not all(c.text_rows.all() for c in columns) and not all(c.is_integer for c in columns):
        return False
    labels = {label for column in columns for label in column.to_text().labels or ()}
    is_signed = any(re.match(r"-\d", label) for label in labels) and len(labels) > 3
    return not is_signed and len(labels) <= min(MAX_CHART_ACTIONS, row_count * len(columns) // 4)


def _detect_chart(roles: ColumnRoles) -> TableReader | None:
    if roles.layout and not roles.raw_table.has_header:
        cells = [c.rename(str(index)) for index, c in enumerate(roles.raw_table.columns)]
        return lambda: _read_chart([Column("", np.arange(len(roles.raw_table))), *cells])
    if not (
        roles.layout
        or roles.options.chart is False
        or roles.options.entries
        or _has_named_roles(roles)
    ) and _could_be_bare_chart(roles):
        raise InputError(
            f"each cell could be the action for its row and column; add "
            f"{format_parameter('layout', 'chart')} if it is, or else name the columns with "
            f"{format_parameter('action_column')} or " + format_parameter("state_columns")
        )
    if not roles.layout and (
        roles.options.chart is False
        or roles.options.entries == "q"
        or roles.action_columns
        or _has_named_roles(roles)
        or not roles.raw_table.has_header
        or not (has_word_cells(roles) or has_numeric_action_cells(roles))
    ):
        return None
    return lambda: _read_chart(_get_columns(roles))


def _read_chart(columns: list[Column]) -> Table:
    side, *cells = columns
    if not cells:
        raise InputError("a chart needs a column of row labels and columns of actions")
    texts = np.array([[text.strip() for text in _get_texts(c)] for c in cells], object).T
    row_indices, column_indices = np.nonzero(texts != "")
    # A corner cell such as `stock\demand` names both features.
    row_name, _, column_name = map(str.strip, re.sub(r" / ", r"\\", side.name).partition("\\"))
    row_name = "row" if names.matches_name(row_name, names.INDEX) else row_name
    headers = [re.sub(r"^\w+[ _=](?=-?[\d.]+$)", "", column.name) for column in cells]
    headers = headers if len(set(headers)) == len(cells) else [column.name for column in cells]
    top = Column(column_name or ("top" if row_name == "col" else "col"), column_indices, headers)
    table = build.build_allowed_table(
        [side.take(row_indices).rename(row_name), top],
        Column.from_texts("action", texts[row_indices, column_indices].tolist()),
    )
    return replace(table, layout="a strategy chart, with an action in each cell")


def has_list_cells(roles: ColumnRoles) -> bool:
    """Whether every cell but the row's label holds a list of values."""
    columns = _get_columns(roles)
    cells = columns[1:]
    return (
        len(cells) > 1
        and all(map(holds_lists, cells))
        and (not roles.raw_table.has_header or all(could_be_number(c.name) for c in cells))
    )


def _detect_grid(roles: ColumnRoles) -> TableReader | None:
    if not has_list_cells(roles) or (_has_named_roles(roles) and not roles.layout):
        return None
    return lambda: _read_grid(roles)


def _read_grid(roles: ColumnRoles) -> Table:
    cells = _get_columns(roles)
    row_count = len(roles.raw_table)
    side = Column("", np.arange(row_count)) if holds_lists(cells[0]) else cells.pop(0)
    headers = [c.name if roles.raw_table.has_header else str(i) for i, c in enumerate(cells)]
    stacked = replace(
        Column.from_texts("value", [text for column in cells for text in _get_texts(column)]),
        locate=lambda row: side.locate(row % row_count),
    )
    column_indices, row_indices = np.divmod(np.arange(len(stacked)), row_count)
    is_named = roles.raw_table.has_header and not names.matches_name(side.name, names.INDEX)
    state = [
        side.take(row_indices).rename(side.name if is_named else ""),
        Column("", column_indices, headers),
    ]
    values = split_key_column(stacked, is_only_column=False)
    table = build.build_wide_table(
        state, tuple(range(len(values))), values, bool(roles.options.minimize)
    )
    return replace(table, layout="Q-table, a grid with a list of values in each cell")


def has_state_headers(roles: ColumnRoles) -> bool:
    """Whether the header's names are keys or state numbers, above one row for each action."""
    return _has_action_rows(roles) and all(
        split_key(c.name) or could_be_number(c.name) or _STATE_LABEL.fullmatch(c.name)
        for c in _get_columns(roles)[1:]
    )


def _has_action_rows(roles: ColumnRoles) -> bool:
    side, *cells = _get_columns(roles)
    if (
        roles.options.transposed is False
        or _has_named_roles(roles)
        or not roles.raw_table.has_header
        or len(cells) < 2
        or len(side) < 2
    ):
        return False
    if roles.action_columns == [side]:
        is_action = not any(
            names.is_known(c.name) and not _STATE_LABEL.fullmatch(c.name) for c in cells
        )
        is_action = (is_action and any(map(has_fractions, cells))) or len(cells) > 2 * len(side)
    else:
        is_action = (
            names.matches_name(side.name, names.INDEX, names.WEAK_ACTION)
            and not any(names.is_move(column.name) for column in cells)
            and side.labels is not None
            and all(map(names.is_move, side.labels))
        )
    return (
        is_action
        and all(column.is_numeric for column in cells)
        and roles.count_distinct_rows([side]) == len(side)
    )


def is_transposed(roles: ColumnRoles) -> bool:
    """Whether the rows are certainly the actions."""
    return has_state_headers(roles) or (not roles.action_columns and _has_action_rows(roles))


def _detect_transposed(roles: ColumnRoles) -> TableReader | None:
    if roles.layout or _has_action_rows(roles):
        return lambda: _read_transposed(roles)
    side, *cells = _get_columns(roles)
    is_unspecified = roles.options.transposed is None and not _has_named_roles(roles)
    if (
        is_unspecified
        and not roles.raw_table.has_header
        and side.is_numeric
        and not side.is_integer
    ):
        reject_transposed_shape((len(side), len(cells) + 1))
    if (
        is_unspecified
        and names.matches_name(side.name, names.INDEX)
        and len(cells) > len(side)
        and not holds_lists(side)
        and (
            all(split_key(c.name) or _STATE_LABEL.fullmatch(c.name) for c in cells)
            or (len(cells) > max(10, 2 * len(side)) and all(c.name.isdigit() for c in cells))
        )
    ):
        raise InputError(
            f"the columns look like states; add {format_parameter('transposed', True)} if they "
            f"are, or else {format_parameter('transposed', False)}"
        )
    return None


def _read_transposed(roles: ColumnRoles) -> Table:
    columns = _get_columns(roles)
    has_labels = not columns[0].is_numeric or names.matches_name(
        columns[0].name, names.INDEX, names.ACTION, names.WEAK_ACTION
    )
    side = columns.pop(0) if has_labels else Column("", np.arange(len(roles.raw_table)))
    if not columns:
        raise InputError("a transposed table needs a column of values for each state")
    actions = parse_action_labels(_get_texts(side))
    keys = (
        Column.from_texts("", [column.name for column in columns])
        if roles.raw_table.has_header
        else Column("", np.arange(len(columns)))
    )
    rows = np.column_stack([column.to_numbers() for column in columns])
    values = [Column(str(action), row) for action, row in zip(actions, rows, strict=True)]
    table = build.build_wide_table([keys], actions, values, bool(roles.options.minimize))
    return table.add_notes("the rows are the actions")


CHART = Layout("chart", "each cell is the action for its row and column", _detect_chart)
GRID = Layout("grid", "each cell lists the action values for its row and column", _detect_grid)
TRANSPOSED = Layout(
    "transposed", "the rows are actions and the columns are states", _detect_transposed
)
