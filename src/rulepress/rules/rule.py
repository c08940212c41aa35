"""One rule: its conditions and its consequent."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from rulepress.data.table import Action
from rulepress.expressions.nodes import CandidateAction, Expression

_NUMBER = r"(-?\d+(?:\.\d+)?(?:e[-+]\d+)?)"
_EVIDENCE = re.compile(rf"support {_NUMBER} \((\d+)\), confidence {_NUMBER}, interest {_NUMBER}")


@dataclass(frozen=True, slots=True)
class Preference:
    kind: str  # "best", "worst" or "better"
    action: Action | CandidateAction
    than: Action | None = None


@dataclass(frozen=True, slots=True)
class Assignments:
    """A numeric action: one expression for each of the rule set's outputs, in their order."""

    names: tuple[str, ...]
    expressions: tuple[Expression, ...]


type Outcome = Action | tuple[Action, ...] | Assignments  # a tuple is a set of actions
type Consequent = Outcome | CandidateAction | Preference  # under `select specific`, a number


def get_outcome_actions(outcome: Outcome) -> tuple[Action, ...]:
    """Return the discrete actions in an outcome."""
    if isinstance(outcome, Assignments):
        return ()
    return outcome if isinstance(outcome, tuple) else (outcome,)


class Evidence(NamedTuple):
    """For a rule X -> Y: p(X, Y) and its count, p(Y | X), and p(X, Y) - p(X) p(Y)."""

    support: float
    cases: int
    confidence: float
    interest: float

    @classmethod
    def from_counts(cls, both: int, body: int, head: int, total: int) -> Evidence:
        return cls(both / total, both, both / max(body, 1), (both * total - body * head) / total**2)

    @classmethod
    def from_comment(cls, comment: str) -> Evidence | None:
        match = _EVIDENCE.match(comment)
        return (
            cls(float(match[1]), int(match[2]), float(match[3]), float(match[4])) if match else None
        )

    def __str__(self) -> str:
        return (
            f"support {self.support:.4g} ({self.cases}), "
            f"confidence {self.confidence:.4g}, interest {self.interest:.4g}"
        )


@dataclass(frozen=True, slots=True)
class Rule:
    """A rule with no conditions is an `else`. `note` is the comment on its line."""

    conditions: tuple[Expression, ...]
    conclusion: Consequent
    note: str = field(default="", compare=False)
    evidence: Evidence | None = field(default=None, compare=False)

    @property
    def subject(self) -> Outcome | CandidateAction:
        """The action that `action` denotes in the conditions; a CandidateAction is each in turn."""
        return (
            self.conclusion.action if isinstance(self.conclusion, Preference) else self.conclusion
        )

    @property
    def support(self) -> float | None:
        return self.evidence.support if self.evidence else None

    @property
    def confidence(self) -> float | None:
        return self.evidence.confidence if self.evidence else None

    @property
    def interest(self) -> float | None:
        return self.evidence.interest if self.evidence else None
