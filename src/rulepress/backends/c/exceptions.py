"""Exceptions as sorted constant tables, with a binary search."""

from itertools import accumulate

import numpy as np

from rulepress.backends.c.expressions import ExpressionGenerator
from rulepress.backends.c.names import (
    format_array,
    format_number,
    get_unsigned_type,
    is_small_integer,
)
from rulepress.rules.exceptions.table import ExceptionTable

_SEARCH = """/* Encodes the key's features, then searches rp_exceptions: rows of codes and an outcome. */
static int rp_find_exception(const RULEPRESS_NUMBER x[]) {{
    {cell_type} key[{width}];
    long low, high, middle;
    int i;
    for (i = 0; i < {width}; i++) {{
        RULEPRESS_NUMBER value = x[rp_key_features[i]];
        for (low = rp_level_starts[i], high = rp_level_starts[i + 1] - 1; low < high;) {{
            middle = low + (high - low) / 2;
            if (rp_levels[middle] < value) low = middle + 1; else high = middle;
        }}
        if (rp_levels[low] != value) return -1;
        key[i] = rp_level_codes[low];
    }}
    for (low = 0, high = {count}; low < high;) {{
        const {cell_type} *row = rp_exceptions + (middle = low + (high - low) / 2) * ({width} + 1);
        for (i = 0; i < {width} && row[i] == key[i]; i++) continue;
        if (i == {width}) return row[i];
        if (row[i] < key[i]) low = middle + 1; else high = middle;
    }}
    return -1;
}}"""


def generate_exception_search(generator: ExpressionGenerator, table: ExceptionTable) -> str:
    """Return the tables and `rp_find_exception`, which gives an index into `table.outcomes`."""
    inputs = [column.get_sorted_inputs(generator.text_codes) for column in table.columns]
    levels, codes = (np.concatenate(arrays).tolist() for arrays in zip(*inputs, strict=True))
    rows = np.column_stack([*(column.codes for column in table.columns), table.outcome_indices])
    cell_type = get_unsigned_type(int(rows.max()))
    level_type = "long" if all(map(is_small_integer, levels)) else "double"
    blocks = [
        format_array("short rp_key_features[]", map(generator.features.get, table.key_names)),
        format_array("long rp_level_starts[]", accumulate((len(v) for v, _ in inputs), initial=0)),
        format_array(f"{level_type} rp_levels[]", map(format_number, levels)),
        format_array(f"{cell_type} rp_level_codes[]", codes),
        format_array(f"{cell_type} rp_exceptions[]", rows.ravel().tolist()),
        _SEARCH.format(cell_type=cell_type, width=len(table.columns), count=len(table)),
    ]
    return "\n\n".join(blocks)
