"""`select first` with `output` lines: the first rule that matches computes a numeric action."""

from collections.abc import Iterator

import numpy as np

from rulepress._utils.types import Array
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.expressions.nodes import make_conjunction
from rulepress.expressions.quoting import format_name
from rulepress.rules.rule import Assignments
from rulepress.rules.selectors.first import FirstMatchSelector


class NumericSelector(FirstMatchSelector):
    def compute_outputs(self, context: EvaluationContext) -> Array:
        """Return float64 of shape [state, output]."""
        outcomes, indices = self.select_outcomes(context)
        context = EvaluationContext(
            self.program.symbol_table, context.columns, context.texts, context.size, is_strict=False
        )
        results = np.empty((context.size, len(self.rules.outputs)))
        for index in np.unique(indices).tolist():
            outcome, rows = outcomes[index], np.flatnonzero(indices == index)
            assert isinstance(outcome, Assignments)
            subset = context.take(rows)
            results[rows] = np.transpose([subset.evaluate(node) for node in outcome.expressions])
        return results

    def predict(self, context: EvaluationContext) -> Array:
        results, outputs = self.compute_outputs(context), self.rules.outputs
        results = results.astype(np.int64) if all(o.is_integer for o in outputs) else results
        return results[:, 0] if len(outputs) == 1 else results

    def _raise_undefined(self, context: EvaluationContext, branch_index: int) -> None:
        rule = self.rules.rules[self.program.branches[branch_index].rule_index]
        assert isinstance(rule.conclusion, Assignments)
        conditions = [make_conjunction(rule.conditions)] if rule.conditions else []
        for node in (*conditions, *rule.conclusion.expressions):
            context.evaluate(node)

    def _explain_rules(self, context: EvaluationContext, deciding: int) -> Iterator[str]:
        for index, rule in enumerate(self.rules.rules[:deciding]):
            yield f"rule {index + 1} does not fire: {self.describe_failure(rule, context)}"
        yield f"rule {deciding + 1} fires: {self.format_rule(self.rules.rules[deciding])}"

    def format_decision(self, context: EvaluationContext) -> str:
        consequent = self.rules.rules[int(self.find_deciding_rules(context)[0])].conclusion
        assert isinstance(consequent, Assignments)
        parts = []
        for output, node, value in zip(
            self.rules.outputs,
            consequent.expressions,
            self.compute_outputs(context)[0],
            strict=True,
        ):
            raw = float(context.evaluate(node)[0])
            change = "rounded" if output.low <= raw <= output.high else "clipped"
            suffix = f" ({change} from {raw:.6g})" * bool(raw != value)
            parts.append(f"{format_name(output.name)} = {value:.6g}{suffix}")
        return f"action: {', '.join(parts)}"
