"""The size table: the agreement and return that `extract` gives for smaller values of `max_rules`."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError
from rulepress._utils.parameters import format_parameter
from rulepress.data.table import DEFAULT_TOLERANCE, Table
from rulepress.evaluation.results import VerificationResult
from rulepress.reporting.charts import Chart, ChartPoint, create_chart
from rulepress.reporting.formatting import format_number, format_share
from rulepress.reporting.inputs import ReportInputs
from rulepress.rules.ruleset import RuleSet

METHODS = {"first": "lists", "specific": "patterns"}  # by selector
# The default number of sizes for a table with at most so many states.
SIZE_COUNTS = ((1000, 8), (20_000, 5), (math.inf, 3))
MAX_DEFAULT_SIZE = 256
MAX_RETURN_FITS = 4  # in an environment, `extract` fits each size several times
MAX_CPU_SECONDS = 40  # no default size is started after this


class SizeRow(NamedTuple):
    label: str
    rules: RuleSet
    verification: VerificationResult | None
    evaluation: Any


def create_section(inputs: ReportInputs) -> dict[str, Any] | None:
    rules = inputs.rules
    if inputs.sizes == [] or (inputs.table is None and inputs.rules_return is None):
        return None
    sizes, rows, arguments, error = list[int](), dict[int, SizeRow](), None, None
    if inputs.table is not None and rules.select in METHODS:
        table = inputs.read_fit_table()
        has_environment = table.environment is not None
        sizes = inputs.sizes or choose_sizes(len(rules), len(table), has_environment)
        options = _get_extract_options(inputs, table)
        try:
            rows = _measure_sizes(inputs, sizes, partial(_fit_size, inputs, table, options))
            arguments = _format_arguments(inputs, table, options)
        except InputError as refusal:
            error = str(refusal)
    if arguments is None:
        sizes = inputs.sizes or choose_sizes(len(rules), inputs.sample.context.size)
        sizes = [size for size in sizes if size < len(rules)]
        with suppress(InputError):  # a removed rule may have guarded a division
            rows = _measure_sizes(inputs, sizes, partial(_keep_most_used, inputs))
    ordered = [rows[size] for size in sorted(rows)]
    if rules.exceptions:
        with suppress(InputError):  # the list may be undefined in an excepted state
            label = "these, without exceptions"
            ordered.append(_measure_rules(inputs, label, inputs.rules_without_exceptions))
    if not ordered:
        return None
    ordered.append(SizeRow("these rules", rules, inputs.verification, inputs.rules_return))
    return {
        "rows": ordered,
        "arguments": arguments,
        "size_parameter": format_parameter("max_rules"),
        "sizes_parameter": format_parameter("sizes"),
        "skipped": sorted(set(sizes) - set(rows)),
        "error": error,
        "charts": _create_charts(inputs, ordered) if rows else [],
    }


def choose_sizes(rule_count: int, state_count: int, fits_return: bool = False) -> list[int]:
    """Return sizes below `rule_count`, in an order in which every prefix spans their range."""
    count = next(count for max_states, count in SIZE_COUNTS if state_count <= max_states)
    count = min(count, MAX_RETURN_FITS) if fits_return else count
    sizes = np.arange(1, rule_count)
    if len(sizes) > count:
        end = min(rule_count, MAX_DEFAULT_SIZE)
        sizes = np.unique(np.geomspace(1, end, count + 2)[1:-1].round().astype(int))
    order = sorted(range(len(sizes)), key=lambda index: f"{index:08b}"[::-1])  # bit reversal
    return sizes[order].tolist()


def _measure_sizes(
    inputs: ReportInputs, sizes: list[int], measure_size: Callable[[int], SizeRow]
) -> dict[int, SizeRow]:
    rows = dict[int, SizeRow]()
    deadline = time.process_time() + (math.inf if inputs.sizes else MAX_CPU_SECONDS)
    for size in sizes:
        if time.process_time() > deadline:
            break
        progress.set_status(f"Measuring size {len(rows) + 1} of {len(sizes)}")
        rows[size] = measure_size(size)
    return rows


def _fit_size(inputs: ReportInputs, table: Table, options: dict[str, Any], size: int) -> SizeRow:
    rules = inputs.extract(table, max_rules=size, **options)
    returns = rules.result.returns
    evaluation = returns.rules_return if returns else inputs.measure_return(rules)
    return SizeRow(f"{size:,}", rules, rules.result.verification, evaluation)


def _measure_rules(inputs: ReportInputs, label: str, rules: RuleSet) -> SizeRow:
    return SizeRow(label, rules, inputs.measure_agreement(rules), inputs.measure_return(rules))


def _keep_most_used(inputs: ReportInputs, size: int) -> SizeRow:
    rules = inputs.rules_without_exceptions
    use_counts = rules.selector.count_uses(inputs.sample.context)
    indices = sorted(np.argsort(np.negative(use_counts), kind="stable")[:size])
    kept = [rules.rules[index] for index in indices]
    if rules.select == "first":
        kept[-1] = replace(kept[-1], conditions=())
    return _measure_rules(inputs, f"{size:,}", replace(rules, rules=tuple(kept)))


def _get_extract_options(inputs: ReportInputs, table: Table) -> dict[str, Any]:
    is_list = inputs.rules.select == "first"
    return {
        "method": METHODS[inputs.rules.select],
        "permissive": True if inputs.permissive and is_list else None,
        "episodes": inputs.episodes
        if table.environment is not None and (table.actions or table.outputs)
        else None,
    }


def _format_arguments(inputs: ReportInputs, table: Table, options: dict[str, Any]) -> list[str]:
    """Return the arguments of `extract` that reproduce a row, other than the reading options."""
    arguments = options | {
        "env": table.environment and table.environment.name,
        "legal": table.legality,
        "tolerance": inputs.tolerance if inputs.tolerance != DEFAULT_TOLERANCE else None,
        "seed": inputs.seed or None,
    }
    return [format_parameter(name, value) for name, value in arguments.items() if value is not None]


def _create_charts(inputs: ReportInputs, rows: list[SizeRow]) -> list[Chart]:
    """The highlighted point is the given rules, without exceptions if they have any."""
    rows = rows[:-1] if inputs.rules.exceptions else rows

    def create_point(row: SizeRow, value: float, error: float | None = None) -> ChartPoint:
        is_given = row.rules is inputs.rules_without_exceptions
        return ChartPoint(row.rules.symbols, value, error or 0, is_given)

    charts, verified = [], [(r, r.verification) for r in rows if r.verification is not None]
    if verified and inputs.rules.actions:
        points = [create_point(row, result.agreement) for row, result in verified]
        charts.append(create_chart("Agreement with the table", "symbols", points, format_share))
    elif verified:
        points = [
            create_point(row, math.sqrt(result.mean_squared_error or 0)) for row, result in verified
        ]
        charts.append(create_chart("Root mean squared error", "symbols", points, format_number))
    if inputs.rules_return is not None:
        points = [create_point(r, r.evaluation.value, r.evaluation.standard_error) for r in rows]
        reference = inputs.table_return and (inputs.table_return.value, "the table")
        charts.append(create_chart("Return", "symbols", points, format_number, reference))
    return charts
