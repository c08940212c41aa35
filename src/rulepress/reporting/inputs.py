"""The inputs of a report, and the measurements that several sections share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from rulepress.data.table import Table
from rulepress.evaluation.results import VerificationResult
from rulepress.reporting.embedding import embed_table
from rulepress.reporting.states import StateSample, create_state_sample
from rulepress.rules.exceptions.table import ExceptionTable
from rulepress.rules.ruleset import RuleSet
lazy from rulepress.evaluation.policies import can_act


@dataclass(frozen=True, kw_only=True, eq=False)
class ReportInputs:
    title: str
    rules: RuleSet
    table: Table | None
    env: Any  # an Environment, or None
    teacher: Any  # a Policy, or None
    episodes: int | None
    tolerance: float
    permissive: bool
    sizes: list[int] | None  # None selects them by the table's size
    seed: int
    read_fit_table: Callable[[], Table]  # has an environment only if reading it needs one
    # The API's own functions with the options bound, so that the page gives their figures.
    extract: Callable[..., RuleSet]
    verify: Callable[[RuleSet], VerificationResult]
    evaluate: Callable[..., Any]

    @cached_property
    def sample(self) -> StateSample:
        return create_state_sample(self.rules, self.table, self.env, self.seed)

    @cached_property
    def embedded_table(self) -> dict[str, Any]:
        assert self.table is not None
        return embed_table(self.rules, self.table, self.tolerance, self.permissive)

    @cached_property
    def rules_without_exceptions(self) -> RuleSet:
        rules = self.rules
        return replace(rules, exceptions=ExceptionTable()) if rules.exceptions else rules

    @cached_property
    def verification(self) -> VerificationResult | None:
        return self.measure_agreement(self.rules)

    @cached_property
    def rules_return(self) -> Any:
        return self.measure_return(self.rules)

    @cached_property
    def table_return(self) -> Any:
        if self.table is None or self.env is None or not can_act(self.table):
            return None
        return self.evaluate(self.table)

    def measure_agreement(self, rules: RuleSet) -> VerificationResult | None:
        return None if self.table is None else self.verify(rules)

    def measure_return(self, rules: RuleSet) -> Any:
        """Return an Evaluation, or None without an environment or actions."""
        has_actions = rules.actions or rules.outputs
        return self.evaluate(rules, self.env) if self.env is not None and has_actions else None
