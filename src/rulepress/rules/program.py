"""The DecisionProgram: what a rule set computes, with no selector, legality or `action` left."""

from dataclasses import dataclass
from typing import NamedTuple

from rulepress._utils import limits
from rulepress.data.features import Feature
from rulepress.data.outputs import Output
from rulepress.expressions.nodes import Expression
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.rules.exceptions.table import ExceptionTable
from rulepress.rules.rule import Assignments, Outcome

UNDEFINED = -2  # as an outcome: a divisor is 0, or an index is out of range
NO_RULE, EXCEPTION = -1, -2  # as a rule index


class Branch(NamedTuple):
    conditions: tuple[Expression, ...]
    outcome: int  # an index into `DecisionProgram.outcomes`, or UNDEFINED
    rule_index: int = NO_RULE  # the rule that it comes from
    action_index: int = 0  # the action that was substituted in that rule


class Contribution(NamedTuple):
    """A rule contributes where `condition` holds and the outcome, if one is given, is selected."""

    rule_index: int
    condition: Expression
    outcome: int | None = None


@dataclass(frozen=True)
class DecisionProgram:
    """A backend runs these steps. All operators are total, so evaluation order is free.

    1. Read `inputs`. If one is missing, blank, or not below `get_input_bound` in magnitude, the
       state is invalid.
    2. If there are `exceptions`, set the variable `exception_name` to the index in
       `exceptions.outcomes` of the state's outcome, or to -1.
    3. Assign `symbol_table.definitions`, in order.
    4. Take the first branch whose conditions all hold. If its outcome is UNDEFINED, the state is
       invalid. If there is none, no action is selected.
    5. With `outputs`, the outcome is an Assignments. Evaluate its expressions, which include the
       clipping and rounding.

    `predict` raises an error for an invalid state, and an export gives no action and no value.
    """

    inputs: tuple[Feature, ...]
    symbol_table: SymbolTable
    exceptions: ExceptionTable
    exception_name: str
    branches: tuple[Branch, ...]
    outcomes: tuple[Outcome, ...]  # the actions in order, then any sets of actions
    values: tuple[Expression, ...] = ()  # for patterns: of each action, or of the state
    contributions: tuple[Contribution, ...] = ()  # of rules that have no branch of their own
    outputs: tuple[Output, ...] = ()

    def get_assignments(self, *, with_contributions: bool = False) -> dict[str, Expression]:
        """Return the definitions that the branches and values need, in order."""
        nodes = [*self.values, *(node for branch in self.branches for node in branch.conditions)]
        for outcome in self.outcomes:
            nodes += outcome.expressions if isinstance(outcome, Assignments) else ()
        nodes += [entry.condition for entry in self.contributions if with_contributions]
        needed = self.symbol_table.find_dependencies(nodes)
        return {n: body for n, body in self.symbol_table.definitions.items() if n in needed}


def get_input_bound(feature: Feature) -> float:
    """Return the exclusive bound on a valid magnitude. Larger integers are inexact in float64."""
    return limits.MAX_EXACT_INTEGER if feature.kind == "int" else float("inf")
