"""The results of `prove` and `diff`."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

from rulepress._utils.exceptions import format_count
from rulepress.evaluation.decisions import format_decision, format_state

REAL, FLOAT64 = "real", "float64"
DEFAULT_TIMEOUT = 60.0  # seconds
DEFAULT_MAX_REGIONS = 10

_REAL_ONLY = (
    "This is shown for real numbers only: float64 rounding or overflow may still matter. "
    "Bounds on the features help to exclude that."
)
_NEEDS_ROUNDING = (
    "This needs float64 rounding or overflow: for real numbers there is no such state. "
    "A margin, or bounds on the features, may exclude it."
)
_UNKNOWN = "Unknown: the solver timed out or could not decide. Nothing is proved."


@dataclass(frozen=True)
class TraceStep:
    """One `state` of an episode, and the `action` taken in it; None if the episode ends there."""

    state: dict[str, Any]
    action: Any


@dataclass(frozen=True)
class ProofResult:
    """The result of `prove`. It is true only if the property is proved.

    Attributes
    ----------
    status : str
        "proved", "refuted" or "unknown".
    arithmetic : str or None
        "float64", or "real" if only the real-number statement is proved. None if unknown.
    counterexample : dict or None
        A value for each feature, which `predict` and `explain` accept.
    action : object
        The decision in that state: an action, a tuple, a value, a dict of outputs, or None.
    holds_for_reals : bool
        Whether the counterexample is shown to depend on float64 rounding or overflow.
    undefined_state : dict or None
        A state in which the rules divide by zero or index out of range, if one was found.
    probability : float or None
        With an environment: the probability that an episode has a violation.
    trace : tuple of TraceStep
        With an environment: a shortest episode prefix that ends in the counterexample.
    reachable_states, max_steps : int or None
        With an environment: the number of states checked, and the step limit of an episode.
    """

    status: Literal["proved", "refuted", "unknown"]
    arithmetic: str | None = None
    counterexample: dict[str, Any] | None = None
    action: Any = None
    holds_for_reals: bool = False
    undefined_state: dict[str, Any] | None = None
    probability: float | None = None
    trace: tuple[TraceStep, ...] = ()
    reachable_states: int | None = None
    max_steps: int | None = None

    def __bool__(self) -> bool:
        return self.status == "proved"

    def to_dict(self) -> dict[str, Any]:
        return {"proved": bool(self), **asdict(self)}

    def __str__(self) -> str:
        is_closed_loop = self.reachable_states is not None
        return "\n".join(self._iter_episode_lines() if is_closed_loop else self._iter_lines())

    def _iter_lines(self) -> Iterator[str]:
        if self.counterexample is not None:
            yield f"Refuted. The rules give {format_decision(self.action)} in this state:"
            yield f"  {format_state(self.counterexample)}"
            yield from [_NEEDS_ROUNDING] * self.holds_for_reals
        elif self.arithmetic == FLOAT64:
            yield "Proved: no state satisfies the expression, in float64 arithmetic."
        elif self.arithmetic == REAL:
            yield "Proved in real arithmetic: no state satisfies the expression."
            yield _REAL_ONLY
        else:
            yield _UNKNOWN
        if self.undefined_state is not None:
            yield "The rules divide by zero or index out of range, and so give no action, in:"
            yield f"  {format_state(self.undefined_state)}"

    def _iter_episode_lines(self) -> Iterator[str]:
        scope = (
            f"{format_count(self.reachable_states or 0, 'state')} that the rules can reach "
            f"in {format_count(self.max_steps or 0, 'step')}"
        )
        if self:
            yield f"Proved: the expression is false in the {scope}."
            return
        yield f"Refuted: an episode has a violation with probability {self.probability:.6g} ({scope})."
        yield f"A shortest trace has {format_count(len(self.trace) - 1, 'step')}:"
        for state, action in ((step.state, step.action) for step in self.trace):
            suffix = "the episode ends" if action is None else format_decision(action)
            yield f"  {format_state(state)}: {suffix}"


@dataclass(frozen=True)
class DifferenceRegion:
    """States in which two rule sets decide differently. Regions may overlap.

    Attributes
    ----------
    condition : str
        Under the assumptions, the decisions differ wherever it holds. For numeric outputs, the two
        formulas are fixed there, and may still coincide in some states.
    excludes_exceptions : bool
        Whether the states of `except` lines must be left out of `condition`.
    rules : tuple of int, or None
        If set, the region is where these two rules decide, numbered from 1, and `condition` is only
        their own conditions: the states that earlier rules decide must be left out.
    state : dict
        An example.
    first, second : object
        The two decisions in the example.
    weight : float or None
        The region's fraction of the table's states or visits, or of the environment's steps.
    first_agreement, second_agreement : float or None
        The fraction of that weight in which the table accepts each decision.
    """

    condition: str
    excludes_exceptions: bool
    rules: tuple[int, ...] | None
    state: dict[str, Any]
    first: Any
    second: Any
    weight: float | None = None
    first_agreement: float | None = None
    second_agreement: float | None = None


@dataclass(frozen=True)
class DiffResult:
    """The result of `diff`. It is true only if the rule sets are proved equivalent.

    Attributes
    ----------
    status : str
        "equivalent", "different" or "unknown".
    arithmetic : str or None
        "float64", or "real" if only the real-number statement is proved. None if unknown.
    regions : tuple of DifferenceRegion
        In descending order of weight, if they have one.
    is_complete : bool
        Whether the regions are shown to cover every difference.
    holds_for_reals : bool
        Whether the differences are shown to depend on float64 rounding or overflow.
    weight : float or None
        The fraction of the table or of the steps in which the decisions differ, in any region.
    weight_unit : str or None
        What the weights are fractions of.
    first_return, second_return : float or None
        With an environment and no table: each rule set's return.
    """

    status: Literal["equivalent", "different", "unknown"]
    arithmetic: str | None = None
    regions: tuple[DifferenceRegion, ...] = ()
    is_complete: bool = False
    holds_for_reals: bool = False
    weight: float | None = None
    weight_unit: str | None = None
    first_return: float | None = None
    second_return: float | None = None

    def __bool__(self) -> bool:
        return self.status == "equivalent"

    @property
    def counterexample(self) -> dict[str, Any] | None:
        return self.regions[0].state if self.regions else None

    def to_dict(self) -> dict[str, Any]:
        return {"equivalent": bool(self), "counterexample": self.counterexample, **asdict(self)}

    def __str__(self) -> str:
        if self.status == "unknown":
            return _UNKNOWN
        if self.arithmetic == REAL:
            return f"Equivalent in real arithmetic.\n{_REAL_ONLY}"
        if self:
            return "Equivalent: the same decision in every state, in float64 arithmetic."
        return "\n".join(self._iter_difference_lines())

    def _iter_difference_lines(self) -> Iterator[str]:
        count = format_count(len(self.regions), "region")
        yield f"Different in {count}" + ("." if self.is_complete else ", and possibly in others.")
        yield from [_NEEDS_ROUNDING] * self.holds_for_reals
        if self.weight is not None:
            yield f"They differ in {100 * self.weight:.3g}% of {self.weight_unit}."
        if self.first_return is not None:
            yield f"The return is {self.first_return:.6g} against {self.second_return:.6g}."
        for region in self.regions:
            suffix = ", apart from the exceptions" * region.excludes_exceptions
            if region.rules is not None:
                suffix = ", and rule {} of the first and rule {} of the second decide".format(
                    *region.rules
                )
            yield f"\nWhere {region.condition}{suffix}:"
            decisions = f"{format_decision(region.first)} against {format_decision(region.second)}"
            yield f"  {decisions}, in {format_state(region.state)}"
            if region.weight is not None:
                line = f"  {100 * region.weight:.3g}% of {self.weight_unit}"
                if region.first_agreement is not None:
                    line += (
                        f"; the table accepts the first in {region.first_agreement:.0%} of them, "
                        f"and the second in {region.second_agreement:.0%}"
                    )
                yield line
