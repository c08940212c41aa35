"""Apply a legality expression to a table."""

from dataclasses import replace

import numpy as np

from rulepress._utils.exceptions import InputError, quote_value
from rulepress.data.table import Table
from rulepress.data.untried import mask_entries
from rulepress.expressions.nodes import Expression
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.rules.states import bind_states


def apply_legality(table: Table, symbol_table: SymbolTable, legal: Expression) -> Table:
    context = bind_states(symbol_table, symbol_table.find_dependencies([legal]), table)
    flags = np.array(
        [context.with_action(index).evaluate(legal) for index in range(len(table.actions))],
        np.bool_,
    ).T
    if table.actions and not flags.any():
        raise InputError(f"{quote_value(symbol_table.format(legal))} leaves no action in any state")
    return replace(
        mask_entries(table, ~flags, f"legal where {symbol_table.format(legal)}"),
        legal=flags,
        legality=symbol_table.format(legal),
    )
