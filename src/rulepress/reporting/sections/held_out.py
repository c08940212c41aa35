"""The value that a list keeps in held-out states, and its regret there at each size."""

from typing import Any

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError
from rulepress.induction.problem import InductionProblem
from rulepress.induction.registry import create_learner
from rulepress.reporting.charts import ChartPoint, create_chart
from rulepress.reporting.formatting import format_share
from rulepress.reporting.inputs import ReportInputs
from rulepress.rules.generalization import Generalization
lazy from rulepress.induction.validated_list import MIN_VALIDATED_STATES


def create_section(inputs: ReportInputs) -> dict[str, Any] | None:
    generalization = inputs.rules.generalization or _refit_list(inputs)
    if generalization is None:
        return None
    curve = generalization.curve
    selected = next((p for p in curve if p.value_share == generalization.value_share), None)
    points = [ChartPoint(p.symbols, 1 - p.value_share, is_highlighted=p is selected) for p in curve]
    reference = 1 - generalization.constant_value_share, "the best constant action"
    return {
        "generalization": generalization,
        "is_refitted": inputs.rules.generalization is None,
        "selected": selected,
        "chart": create_chart(
            "Held-out regret", "symbols", points, format_share, reference, includes_zero=True
        ),
    }


def _refit_list(inputs: ReportInputs) -> Generalization | None:
    """Run the default list learner, if it would validate on this table.

    The rules' definitions are not passed on, since they were constructed from all states.
    """
    rules, table = inputs.rules, inputs.table
    if table is None or rules.select != "first" or inputs.permissive or rules.outputs:
        return None
    # Allowed actions are validated only if they are noisy, and noise gives exceptions.
    if (table.q is None and not rules.exceptions) or len(table) < MIN_VALIDATED_STATES:
        return None
    progress.set_status("Measuring the value in held-out states")
    try:
        problem = InductionProblem.from_table(table, tolerance=inputs.tolerance)
    except InputError:  # the legality condition needs a definition
        return None
    return create_learner("lists", exceptions=False, seed=inputs.seed).fit(problem).generalization
