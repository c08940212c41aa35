"""The options of `extract` that are not parameters of its learner."""

from dataclasses import dataclass

from rulepress._utils.exceptions import InputError
from rulepress._utils.parameters import format_parameter, validate_integer, validate_number
from rulepress.data.table import DEFAULT_TOLERANCE
from rulepress.induction.learner import RuleLearner
from rulepress.induction.learners.lists import ListLearner


@dataclass(frozen=True, kw_only=True)
class Settings:
    learner: RuleLearner
    tolerance: float = DEFAULT_TOLERANCE
    keep_return: bool = False
    slack: float = 0
    episodes: int | None = None

    def validate(self, in_environment: bool) -> None:
        validate_number("tolerance", self.tolerance, 0)
        validate_number("slack", self.slack, 0)
        if self.episodes is not None:
            validate_integer("episodes", self.episodes, 1)
        for name in ("keep_return", "slack", "episodes"):
            if getattr(self, name) and not in_environment:
                raise InputError(f"{format_parameter(name)} needs {format_parameter('env')}")
        keep_return = format_parameter("keep_return")
        if self.keep_return and not isinstance(self.learner, ListLearner):
            raise InputError(
                f"{keep_return} is for {format_parameter('method', 'lists')}, not {self.learner.method}"
            )
        if self.keep_return and self.permissive:
            raise InputError(
                f"{keep_return} leaves the table's sets of actions, so drop {format_parameter('permissive')}"
            )

    @property
    def seed(self) -> int:
        return self.learner.seed

    @property
    def max_rules(self) -> int | None:
        return getattr(self.learner, "max_rules", None)

    @property
    def permissive(self) -> bool:
        return getattr(self.learner, "permissive", False)

    @property
    def effort(self) -> float:
        return getattr(self.learner, "effort", 1.0)
