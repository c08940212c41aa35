"""Convert rules that were learned on bins to rules on raw observations."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.columns import Column
from rulepress.data.features import States
from rulepress.data.numbers import to_python_number
from rulepress.data.table import Table
from rulepress.envs.bins import Bins
from rulepress.expressions.nodes import (
    Expression,
    Literal,
    Name,
    iter_names,
    make_conjunction,
    make_operation,
)
from rulepress.rules.ruleset import RuleSet
from rulepress.rules.states import bind_states


def move_thresholds_to_edges(rules: RuleSet, bins: Mapping[str, Bins]) -> RuleSet:
    """Return the list with its thresholds moved from the bins' centers to their edges."""

    def convert_conditions(conditions: tuple[Expression, ...]) -> tuple[Expression, ...]:
        others, inside = [], dict[str, Array]()
        for condition in conditions:
            name, *other_names = {*iter_names(condition)} or {""}
            if other_names or name not in bins:
                others.append(condition)
                continue
            holds = bind_states(rules.symbol_table, [name], {name: bins[name].centers}).evaluate(
                condition
            )
            inside[name] = inside.get(name, True) & holds
        return (
            *(c for name in inside for c in _build_bounds(name, bins[name], inside[name])),
            *others,
        )

    features = tuple(replace(f, kind="float") if f.name in bins else f for f in rules.features)
    changed = tuple(
        replace(rule, conditions=convert_conditions(rule.conditions)) for rule in rules.rules
    )
    return replace(rules, features=features, rules=changed)


def _build_bounds(name: str, bins: Bins, inside: Array) -> tuple[Expression, ...]:
    """Return conditions that hold exactly in the bins marked in `inside`."""
    runs = np.flatnonzero(np.diff(inside, prepend=False, append=False)).reshape(-1, 2)
    ranges = [
        tuple(
            make_operation(operator, Name(name), Literal(to_python_number(bins.edges[index - 1])))
            for operator, index in ((">=", start), ("<", stop))
            if 0 < index < bins.size
        )
        for start, stop in runs.tolist()
    ]
    return (
        ranges[0] if len(ranges) == 1 else (make_operation("or", *map(make_conjunction, ranges)),)
    )


def fit_on_bin_indices(table: Table, induce: Callable[[Table], RuleSet]) -> RuleSet:
    """Fit rules on bin indices, and define those indices. For the methods that test equality."""
    bins, columns, definitions = table.environment.bins, table.states.to_columns(), {}
    for index, column in enumerate(columns):
        if (column_bins := bins.get(column.name)) is not None:
            columns[index] = Column(f"{column.name}_bin", column_bins.find_indices(column.cells))
            definitions[columns[index].name] = _build_index_expression(column.name, column_bins)
    states, rows = States.from_columns(columns)
    rules = induce(replace(table.take(np.argsort(rows)), states=states))
    features = tuple(replace(f, kind="float") if f.name in bins else f for f in table.features)
    rules = replace(rules, features=features, definitions=definitions | rules.definitions)
    return rules.attach_definitions(rules.symbol_table)


def _build_index_expression(name: str, bins: Bins) -> Expression:
    width = float(f"{(bins.high - bins.low) / bins.size:.12g}")
    start = float(f"{bins.low - 1e-8 * width:.12g}")  # so that rounding leaves an edge in its bin
    shifted = make_operation("+" if start < 0 else "-", Name(name), Literal(abs(start)))
    number = make_operation("//", shifted, Literal(to_python_number(width)))
    return make_operation("min", make_operation("max", number, Literal(0)), Literal(bins.size - 1))
