"""`select first`: an exception decides, or else the first rule that matches.

`then action` takes the first action for which the rule matches. With a `legal` line, a rule whose
action is illegal is skipped, and the first legal action follows the last rule.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from rulepress._utils.types import Array
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.expressions.nodes import make_conjunction
from rulepress.rules.consequents import parse_outcome_or_candidate
from rulepress.rules.exceptions.text import format_exception_lines
from rulepress.rules.execution import ProgramExecutor
from rulepress.rules.lowering import lower_rules
from rulepress.rules.matcher import group_rows_by_choice
from rulepress.rules.program import EXCEPTION, NO_RULE, UNDEFINED, DecisionProgram
from rulepress.rules.rule import Outcome
from rulepress.rules.selectors.base import Selector


class FirstMatchSelector(Selector):
    parse_consequent = staticmethod(parse_outcome_or_candidate)

    def find_invalid_rule(self) -> tuple[int, str] | None:
        rules, mentions_action = self.rules.rules, self.rules.symbol_table.mentions_action
        for index, rule in enumerate(rules):
            if isinstance(rule.conclusion, tuple) and any(map(mentions_action, rule.conditions)):
                return index, "a rule that gives a set of actions cannot refer to 'action'"
            if not rule.conditions and index < len(rules) - 1 and self.rules.legal is None:
                return index + 1, "this rule comes after the 'else', so it never fires; move it up"
        if rules[-1].conditions:
            return len(rules) - 1, "the list must end with an 'else' line"
        return None

    @cached_property
    def program(self) -> DecisionProgram:
        return lower_rules(self.rules)

    @cached_property
    def _executor(self) -> ProgramExecutor:
        return ProgramExecutor(self.program)

    @cached_property
    def _outcome_indices(self) -> Array:
        """The outcome of each branch, and then -1 for no branch."""
        return np.array([*(branch.outcome for branch in self.program.branches), -1], np.int32)

    @cached_property
    def _rule_indices(self) -> Array:
        return np.array([*(branch.rule_index for branch in self.program.branches), NO_RULE])

    def find_branches(self, context: EvaluationContext) -> Array:
        """Return each state's index into `program.branches`, or -1."""
        return self._map_branches(context, np.append(np.arange(len(self.program.branches)), -1))

    def find_deciding_rules(self, context: EvaluationContext) -> Array:
        """Return each state's deciding rule: an index, NO_RULE or EXCEPTION."""
        return self._map_branches(context, self._rule_indices)

    def select_outcomes(self, context: EvaluationContext) -> tuple[Sequence[Outcome], Array]:
        return self.program.outcomes, self._map_branches(context, self._outcome_indices)

    def predict(self, context: EvaluationContext) -> Array:
        branches = self.program.branches
        outcomes = [self.program.outcomes[max(branch.outcome, 0)] for branch in branches]
        # Labelling the branches with their outcomes saves one pass.
        if set(map(type, outcomes)) not in ({int}, {float}):
            return self._map_branches(context, np.fromiter((*outcomes, None), object))
        if not branches[-1].conditions:
            return self._map_branches(context, np.array([*outcomes, 0]))
        return super().predict(context)

    def _map_branches(self, context: EvaluationContext, labels: Array) -> Array:
        is_undefined = self._outcome_indices == UNDEFINED
        if not is_undefined.any():
            return self._executor.map_branches(context, labels)
        indices = self._executor.map_branches(context, np.arange(len(labels)))
        if (flags := is_undefined.take(indices)).any():
            row = int(flags.argmax())
            self._raise_undefined(context.take(slice(row, row + 1)), indices[row])
        return labels.take(indices)

    def _raise_undefined(self, context: EvaluationContext, branch_index: int) -> None:
        """Evaluate the source of a branch strictly, so that the error names the expression."""
        branch = self.program.branches[branch_index]
        if branch.rule_index >= 0 and (nodes := self.rules.rules[branch.rule_index].conditions):
            context.with_action(branch.action_index).evaluate(make_conjunction(nodes))
        assert self.rules.legal is not None
        for action in (branch.action_index, *range(len(self.rules.actions))):
            context.with_action(action).evaluate(self.rules.legal)

    def iter_rule_rows(self, context: EvaluationContext) -> Iterator[tuple[int, Array]]:
        return iter(group_rows_by_choice(self.find_deciding_rules(context)))

    def explain(self, context: EvaluationContext) -> Iterator[str]:
        deciding = int(self.find_deciding_rules(context)[0])
        if (row := int(self.rules.exceptions.find_indices(context)[0])) >= 0:
            (line,) = format_exception_lines(self.rules.exceptions, slice(row, row + 1))
            status = (
                "applies" if deciding == EXCEPTION else "is skipped, as its action is not legal"
            )
            yield f"an exception {status}: {line}"
        if deciding != EXCEPTION:
            yield from self._explain_rules(context, deciding)
        yield self.format_decision(context)

    def _explain_rules(self, context: EvaluationContext, deciding: int) -> Iterator[str]:
        for index, rule in enumerate(self.rules):
            if index == deciding:
                yield f"rule {index + 1} fires: {self.format_rule(rule)}"
                return
            reasons = dict.fromkeys(
                self.describe_failure(rule, context.with_action(action))
                or "the action is not legal"
                for action in self.get_subject_indices(rule)
            )
            yield f"rule {index + 1} does not fire: {'; '.join(reasons)}"
        yield "no rule fires, so the first legal action is taken"
