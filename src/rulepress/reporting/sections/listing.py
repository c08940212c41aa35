"""The rules, each with its coverage and example states."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from itertools import groupby
from typing import Any

import numpy as np

from rulepress._utils.exceptions import InputError
from rulepress._utils.types import Array
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.expressions.nodes import Expression
from rulepress.expressions.printer import find_ranges, join_conjuncts
from rulepress.reporting.inputs import ReportInputs
from rulepress.rules.display import get_consequent_color
from rulepress.rules.matcher import group_rows_by_choice
from rulepress.rules.program import EXCEPTION
from rulepress.rules.ruleset import RuleSet
from rulepress.rules.selectors.first import FirstMatchSelector
from rulepress.rules.selectors.specific import MostSpecificSelector
from rulepress.rules.writer import format_knowledge_lines

EXAMPLE_COUNT = 2  # for each rule
MAX_UNFILTERED_FEATURES = 6  # with more, an example shows only those that the rules use


def create_section(inputs: ReportInputs) -> dict[str, Any]:
    rules, sample = inputs.rules, inputs.sample
    counts = defaultdict[int, int](int)
    examples = defaultdict[int, list[tuple[int, int | None]]](list)
    # Rules may be undefined in synthetic states.
    with suppress(InputError) if sample.source is None else nullcontext():
        for rule_index, rows, action in _iter_rule_rows(rules, sample.context):
            counts[rule_index] += len(rows)
            if (missing_count := EXAMPLE_COUNT - len(examples[rule_index])) > 0:
                positions = np.linspace(0, len(rows), missing_count + 2)[1:-1].astype(int)
                examples[rule_index] += [(row, action) for row in np.unique(rows[positions])]

    def list_examples(rule_index: int) -> list[dict[str, Any]]:
        return [{"state": sample.get_state(r), "action": a} for r, a in examples[rule_index]]

    format_node = rules.symbol_table.format
    entries = [
        {
            "conditions": _format_conditions(rules, rule.conditions),
            "consequent": rules.selector.format_consequent(rule.conclusion, format_node),
            "color": get_consequent_color(rules, index),
            "note": rule.note,
            "count": counts[index],
        }
        for index, rule in enumerate(rules)
    ]
    most_used = max(range(len(rules)), key=counts.__getitem__, default=0)
    has_items = rules.select == "specific" and bool(rules.actions)
    legality = [] if rules.legal is None else [f"legal {format_node(rules.legal)}"]
    return {
        "entries": entries,
        "exception_count": counts[EXCEPTION],
        "max_count": max(counts.values(), default=0) or 1,
        "item_count": sample.context.size * len(rules.actions) if has_items else None,
        "source": sample.source,
        "knowledge": [*format_knowledge_lines(rules.symbol_table), *legality],
        "data": {
            "examples": list(map(list_examples, range(len(rules)))),
            "exceptionExamples": list_examples(EXCEPTION),
            "exampleFeatures": _select_example_features(rules, sample.context),
            "initialState": sample.get_state(next(iter(examples[most_used]), (0, None))[0]),
        },
    }


def _format_conditions(rules: RuleSet, conditions: Sequence[Expression]) -> list[str]:
    """Return the conjuncts as the rules file prints them, in which a range is one."""
    texts = [rules.symbol_table.format(node, conjunct=len(conditions) > 1) for node in conditions]
    for index in sorted(find_ranges(conditions), reverse=True):
        pair = slice(index - 1, index + 1)
        texts[pair] = [join_conjuncts(conditions[pair], texts[pair])]
    return texts


def _iter_rule_rows(
    rules: RuleSet, context: EvaluationContext
) -> Iterator[tuple[int, Array, int | None]]:
    """Yield a rule's index, rows that it covers, and for a pattern the action that it values."""
    selector = rules.selector
    if isinstance(selector, FirstMatchSelector):
        deciding = selector.find_deciding_rules(context)
        if len(rows := np.flatnonzero(deciding == EXCEPTION)):
            yield EXCEPTION, rows, None
        yield from ((index, rows, None) for index, rows in group_rows_by_choice(deciding))
    elif isinstance(selector, MostSpecificSelector) and rules.actions:
        selected = selector.select_outcomes(context)[1]
        for is_selected in (True, False):  # the best example is one that the pattern decides
            for action in range(len(rules.actions)):
                if len(subset := np.flatnonzero((selected == action) == is_selected)):
                    items = context.take(subset).with_action(action)
                    for index, rows in selector.iter_deciding_rules(items):
                        yield index, subset[rows], action
    else:  # a preference can fire for several actions in one state
        for index, group in groupby(selector.iter_rule_rows(context), lambda pair: pair[0]):
            yield index, np.unique(np.concatenate([rows for _, rows in group])), None


def _select_example_features(rules: RuleSet, context: EvaluationContext) -> list[int]:
    known = [index for index, f in enumerate(rules.features) if f.name in context.sources]
    used = [index for index in known if rules.features[index].name in rules.used_names]
    return (used if len(known) > MAX_UNFILTERED_FEATURES else known) or [0]
