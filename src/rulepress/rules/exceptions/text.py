"""Format and parse `except` lines. Each distinct value is converted once, not once a line."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, format_list, prefix_errors, quote_value
from rulepress._utils.types import Array
from rulepress.data.features import Feature
from rulepress.data.numbers import PLAIN_NUMBER
from rulepress.expressions.parser import parse_consequent_parts
from rulepress.expressions.quoting import format_constant, unquote_text
from rulepress.rules.consequents import ActionResolver, format_consequent, parse_outcome
from rulepress.rules.exceptions.table import ExceptionTable

EXCEPTION_START = re.compile(r"\s*except\b")
_VALUE = r"""\s*+([^\s,()"'#]++|"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+')\s*+"""


def format_exception_lines(table: ExceptionTable, rows: slice = slice(None)) -> list[str]:
    cells = [
        np.array(list(map(format_constant, c.get_constants())), object)[c.codes[rows]].tolist()
        for c in table.columns
    ]
    consequents = list(map(format_consequent, table.outcomes))
    keys = map(", ".join, zip(*cells, strict=True))
    return [
        f"except ({key}) then {consequents[index]}"
        for key, index in zip(keys, table.outcome_indices[rows].tolist(), strict=True)
    ]


def parse_exception_lines(
    lines: dict[int, str], key: Sequence[Feature], actions: ActionResolver
) -> ExceptionTable:
    """Parse `lines`, which are indexed by line number, as exceptions on the features in `key`."""
    line_numbers = list(lines)
    pattern = re.compile(rf"\s*except\s*\({','.join([_VALUE] * len(key))}\)\s*then\b(.*)")
    rows = [match.groups() for match in map(pattern.match, lines.values()) if match]
    if len(rows) < len(lines) or not key:
        number = next(n for n, line in lines.items() if not key or not pattern.match(line))
        raise InputError(
            f"line {number}: an exception has the form "
            f"'except ({format_list(feature.name for feature in key)}) then ACTION'"
        )

    def parse_column[Value](index: int, parse: Callable[[str], Value]) -> tuple[list[Value], Array]:
        """Return the distinct values of one column, and each line's index among them."""
        cells = [row[index] for row in rows]
        codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
        values: list[Value] = []
        for cell in codes:
            try:
                values.append(parse(cell))
            except InputError:
                with prefix_errors(f"line {line_numbers[cells.index(cell)]}"):
                    raise
        return values, np.fromiter(map(codes.__getitem__, cells), np.int64, len(cells))

    features, columns = [], []
    for index, feature in enumerate(key):
        if feature.kind == "category":
            labels, codes = parse_column(index, _parse_category)
            feature, column = replace(feature, categories=tuple(labels)), codes
        else:
            numbers, codes = parse_column(index, _parse_number)
            column = np.array(numbers)[codes]
        features.append(feature)
        columns.append(column)
    parsed, codes = parse_column(-1, lambda t: parse_outcome(parse_consequent_parts(t), actions))
    outcome_codes = {outcome: code for code, outcome in enumerate(dict.fromkeys(parsed))}
    codes = np.array([outcome_codes[outcome] for outcome in parsed])[codes]
    table, groups = ExceptionTable.from_arrays(features, columns, list(outcome_codes), codes)
    first_rows = np.unique(groups, return_index=True)[1][groups]
    if len(conflicts := np.flatnonzero(codes != codes[first_rows])):
        raise InputError(
            f"line {line_numbers[conflicts[0]]}: line {line_numbers[first_rows[conflicts[0]]]} "
            "gives this state another action; remove one of the two"
        )
    return table


def _parse_category(text: str) -> str:
    return unquote_text(text) if text[0] in "\"'" else text


def _parse_number(text: str) -> float:
    if not PLAIN_NUMBER.fullmatch(text):
        raise InputError(f"{quote_value(text)} is not a number, but its feature is numeric")
    if abs(number := float(text)) >= limits.MAX_EXACT_INTEGER and (
        (text.lstrip("+-").isdigit() and number != int(text[:400])) or np.isinf(number)
    ):
        raise InputError(f"the number {quote_value(text)} is too large")
    return number
