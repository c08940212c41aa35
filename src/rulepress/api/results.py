"""The last stage of `extract` and `rewrite`: verify the rules, then save and store them."""

from dataclasses import dataclass, field, replace

from rulepress._utils import progress
from rulepress._utils.exceptions import (
    CheckError,
    format_count,
)
from rulepress._utils.files import PathLike, write_text
from rulepress.api.formatting import format_verification_lines
from rulepress.api.inspect import TableSummary
from rulepress.api.verify import verify_table
from rulepress.data.table import Table
from rulepress.evaluation.results import VerificationResult
from rulepress.rules.loader import parse_rules
from rulepress.rules.ruleset import RuleSet
lazy from rulepress.api.knowledge import store_rules
lazy from rulepress.distillation.return_search.extraction import ReturnComparison

MAX_VERIFIED_RULES = 50_000  # a larger rule set is verified only if it must be exact

# An alias is evaluated lazily, so that `dataclass` does not import Gymnasium.
type _OptionalReturns = ReturnComparison | None


@dataclass(frozen=True)
class ExtractionResult:
    """The measurements of new rules, as `RuleSet.result`.

    `verification` is None only for over 50,000 rules that need not be exact. `returns` is None
    without an environment.
    """

    table: TableSummary
    verification: VerificationResult | None
    returns: _OptionalReturns = None
    text: str | None = field(default=None, repr=False)  # of the rules file, if it was formatted

    @property
    def agreement(self) -> float | None:
        """The fraction of the table's states in which the rules are correct."""
        return None if self.verification is None else self.verification.agreement

    @property
    def mean_return(self) -> float | None:
        """The return of the rules in the environment."""
        return None if self.returns is None else self.returns.rules_return.value

    @property
    def table_return(self) -> float | None:
        """The return of the table's greedy policy in the environment."""
        evaluation = self.returns and self.returns.table_return
        return evaluation.value if evaluation else None


def finalize_rules(
    rules: RuleSet,
    table: Table,
    summary: TableSummary,
    *,
    tolerance: float,
    output: PathLike | None,
    store: PathLike | None,
    origin: str,
    must_be_exact: bool = False,
    permissive: bool = False,
    max_error: float | None = None,
    returns: ReturnComparison | None = None,
) -> RuleSet:
    """Return `rules` with their `result`. Nothing is written if a required check fails."""
    is_verified = must_be_exact or len(rules) <= MAX_VERIFIED_RULES
    text, verification = str(rules) if is_verified or output is not None else None, None
    if is_verified and text is not None:
        progress.set_status("Verifying the rules")
        # The text is verified, since that is what later readers get.
        verification = verify_table(
            parse_rules(text), table, tolerance, permissive=permissive, max_error=max_error
        )
        if must_be_exact and verification.wrong:
            lines = format_verification_lines(verification)
            raise CheckError(
                "\n".join(["the rules failed their check, and were not saved:", *lines])
            )
    if output is not None and text is not None:
        write_text(output, text)
    if store is not None:
        store_rules(store, rules, table, origin)
    # No `__init__` parameter, so that `replace` gives changed rules no stale result.
    object.__setattr__(rules, "result", ExtractionResult(summary, verification, returns, text))
    return rules


def annotate_use_counts(rules: RuleSet, table: Table) -> RuleSet:
    """Set each rule's note to the number of states or items that it decides."""
    use_counts = rules.selector.count_uses(rules.bind_states(table.states.take(table.visited)))
    noun = "state" if rules.select == "first" else "item"
    annotated = (
        replace(rule, note=format_count(count, noun))
        for rule, count in zip(rules.rules, use_counts, strict=True)
    )
    return replace(rules, rules=tuple(annotated))
