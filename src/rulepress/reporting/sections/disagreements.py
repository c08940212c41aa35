"""The states in which the rules disagree with the table. The script renders them a page at a time."""

from typing import Any

from rulepress.reporting.inputs import ReportInputs


def create_section(inputs: ReportInputs) -> dict[str, Any] | None:
    if inputs.rules.outputs:  # a fit to continuous actions differs slightly in every state
        return None
    if (table := inputs.table) is None:
        return None
    error_name = "error" if table.values is not None else None if table.q is None else "regret"
    return {
        "listed_count": len(inputs.embedded_table["wrongRows"]),
        "error_name": error_name,
        "data": {"errorName": error_name},
    }
