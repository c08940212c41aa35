"""The result of distilling a policy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rulepress._utils.parameters import format_parameter
from rulepress.evaluation.returns import Evaluation
from rulepress.rules.ruleset import RuleSet


class CurvePoint(NamedTuple):
    """A list and its return."""

    rules: RuleSet
    earned: Evaluation


@dataclass(frozen=True)
class DistillationResult:
    """Distilled rules. Every return is exact, or from seeds that the search did not use.

    Attributes
    ----------
    rules : RuleSet
        The smallest list that matches the teacher, or else the one with the highest return.
    earned, teacher, random : Evaluation
        The returns of the rules, the teacher and a uniformly random policy.
    matches : bool
        Whether the teacher beats random play, and the rules are within `slack` of its return on
        the search's validation seeds.
    teacher_beats_random : bool
        Whether the teacher's return is higher by more than two standard errors.
    curve : sequence of CurvePoint
        Up to 12 lists by increasing size, from a constant action to the highest return found.
    """

    rules: RuleSet
    earned: Evaluation
    teacher: Evaluation
    random: Evaluation
    matches: bool
    teacher_beats_random: bool
    curve: Sequence[CurvePoint]

    def to_dict(self) -> dict[str, Any]:
        curve = [
            _get_sizes(rules) | {"return": result.value, "standard_error": result.standard_error}
            for rules, result in self.curve
        ]
        comparison = {
            "teacher_return": self.teacher.value,
            "teacher_standard_error": self.teacher.standard_error,
            "random_return": self.random.value,
            "teacher_beats_random": self.teacher_beats_random,
            "matches": self.matches,
            "curve": curve,
        }
        return _get_sizes(self.rules) | self.earned.to_dict() | comparison

    def __str__(self) -> str:
        lines = ["symbols  rules  conditions  return"]
        lines += [
            f"{rules.symbols:7}  {len(rules):5}  {rules.conditions:10}  {result.format_value()}"
            for rules, result in self.curve
        ]
        lines.append(
            f"The rules' return is {self.earned.format_value()}, the teacher's "
            f"{self.teacher.format_value()} ({self.earned.format_method()})."
        )
        if not self.teacher_beats_random:
            lines.append(
                f"The teacher does no better than random play ({self.random.format_value()}), "
                "so this is not a match."
            )
        elif not self.matches:
            lines.append(
                f"No list matched the teacher, so this is the best; "
                f"try a higher {format_parameter('effort')}."
            )
        return "\n".join(lines)


def _get_sizes(rules: RuleSet) -> dict[str, Any]:
    return {"symbols": rules.symbols, "rules": len(rules), "conditions": rules.conditions}
