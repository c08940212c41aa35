"""The interface of every induction method."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import ClassVar

from rulepress._utils.parameters import validate_integer
from rulepress.induction.parameters import ParameterInfo, declare_parameter
lazy from rulepress.induction.problem import InductionProblem
lazy from rulepress.rules.ruleset import RuleSet


@dataclass(frozen=True, kw_only=True)
class RuleLearner(ABC):
    """A method's parameters, as a frozen dataclass that validates them, and its `fit`."""

    method: ClassVar[str]

    seed: int = declare_parameter(
        0, int, "N", "The same seed gives the same result.", validate_integer
    )

    def __post_init__(self) -> None:
        for name, info in self.get_parameters().items():
            value = getattr(self, name)
            if value is not None or info.default is not None:
                object.__setattr__(self, name, info.validate(name, value))

    @classmethod
    def get_parameters(cls) -> dict[str, ParameterInfo]:
        return {field.name: field.metadata["info"] for field in fields(cls) if field.metadata}

    @abstractmethod
    def fit(self, problem: InductionProblem) -> RuleSet: ...
