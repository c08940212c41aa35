"""The outcome of checking rules against a table."""

from dataclasses import dataclass, field
from typing import Any

from rulepress.data.table import Action

DEFAULT_COUNTEREXAMPLE_COUNT = 10


@dataclass(frozen=True)
class Counterexample:
    state: dict[str, Any]
    chosen: Action | tuple[Action, ...] | None
    acceptable: tuple[Action, ...]


@dataclass(frozen=True)
class RedundantCondition:
    """A `condition` that can be deleted from a `rule`, numbered from 1, and changes no decision."""

    rule: int
    condition: str


@dataclass(frozen=True)
class Redundancy:
    """The parts of a rule set that are proved to have no effect in any state.

    Attributes
    ----------
    dead_rules : tuple of int
        The rules, numbered from 1, that never decide or contribute.
    redundant_conditions : tuple of RedundantCondition
        All of them can be deleted together.
    is_complete : bool
        False if Z3 was needed and is not installed, or if a time or size limit was reached.
    """

    dead_rules: tuple[int, ...] = ()
    redundant_conditions: tuple[RedundantCondition, ...] = ()
    is_complete: bool = False

    def format_lines(self) -> list[str]:
        lines = [f"Rule {number} is dead: it applies in no state." for number in self.dead_rules]
        return lines + [
            f"Rule {entry.rule} has a redundant condition: {entry.condition}"
            for entry in self.redundant_conditions
        ]


@dataclass(frozen=True)
class VerificationResult:
    """True if the rules are correct in every state that the table constrains."""

    subject: str  # what was checked in each state: its "action" or its "value"
    checked: int
    wrong: int
    undecided: int = 0
    missing: int = 0  # wrong states in which the table has no entry for the action
    worst_loss: float | None = None  # the largest regret in one state
    # These three are for rules that give values.
    mean_squared_error: float | None = None
    max_error: float | None = None
    action_agreement: float | None = None
    counterexamples: tuple[Counterexample, ...] = ()
    redundancy: Redundancy | None = field(default=None, compare=False)  # if it was analysed

    @property
    def exact(self) -> bool:
        return not self.wrong and not self.undecided

    @property
    def agreement(self) -> float:
        return 1 - (self.wrong + self.undecided) / max(self.checked, 1)

    def __bool__(self) -> bool:
        return self.exact
