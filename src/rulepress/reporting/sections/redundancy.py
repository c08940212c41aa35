"""The dead rules and redundant conditions, if any are proved."""

from typing import Any

from rulepress.evaluation.redundancy import find_redundancy
from rulepress.reporting.inputs import ReportInputs


def create_section(inputs: ReportInputs) -> dict[str, Any] | None:
    table = inputs.table
    states = None if table is None else table.states.take(table.visited)
    lines = find_redundancy(inputs.rules, states).format_lines()
    return {"lines": lines} if lines else None
