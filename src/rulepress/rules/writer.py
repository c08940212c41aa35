"""Format a rule set as the text of a `.rules` file."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from itertools import groupby

from rulepress.data.features import Feature
from rulepress.data.numbers import to_python_number
from rulepress.expressions.printer import join_conjuncts
from rulepress.expressions.quoting import format_constant, format_name
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.rules.base import BaseRuleSet
from rulepress.rules.consequents import format_consequent
from rulepress.rules.exceptions.text import format_exception_lines
from rulepress.rules.metadata import format_metadata_lines
from rulepress.rules.outputs import format_output_lines
from rulepress.rules.rule import Rule
lazy from rulepress.rules.knowledge import format_attribute_line

FORMAT_VERSION = 2
MAX_ALIGNED_WIDTH = 80  # comments are aligned after the rules that are no longer than this


def format_rules(rules: BaseRuleSet, *, include_exceptions: bool = True) -> str:
    lines = [f"rulepress {FORMAT_VERSION}", *format_metadata_lines(rules.metadata)]
    for type_text, features in groupby(rules.declared_features, _format_type):
        lines.append(f"feature {', '.join(format_name(f.name) for f in features)}: {type_text}")
    if rules.actions:
        lines.append(f"actions {', '.join(map(format_constant, rules.actions))}")
    lines += format_output_lines(rules.outputs)
    lines += format_knowledge_lines(rules.symbol_table)
    if rules.legal is not None:
        lines.append(f"legal {rules.symbol_table.format(rules.legal)}")
    if rules.select != "first":
        lines.append(f"select {rules.select}")
    lines.append("")
    texts = list(map(create_rule_formatter(rules.symbol_table), rules))
    width = max((len(text) for text in texts if len(text) <= MAX_ALIGNED_WIDTH), default=0)
    for text, rule in zip(texts, rules, strict=True):
        comment = " ".join(rule.note.split())
        lines.append(f"{text:{width}}  # {comment}" if comment else text)
    if rules.exceptions and include_exceptions:
        lines.append("")
        if (key_names := rules.exceptions.key_names) != list(rules.symbol_table.features):
            lines.append(f"key {', '.join(map(format_name, key_names))}")
        lines += format_exception_lines(rules.exceptions)
    return "\n".join(lines) + "\n"


def create_rule_formatter(symbol_table: SymbolTable) -> Callable[[Rule], str]:
    """Return a function that formats a rule's line, and caches the text of its conditions."""
    format_condition = cache(symbol_table.format)

    def format_rule(rule: Rule) -> str:
        consequent, conditions = (
            format_consequent(rule.conclusion, symbol_table.format),
            rule.conditions,
        )
        texts = [format_condition(node, conjunct=len(conditions) > 1) for node in conditions]
        if not texts:
            return f"else {consequent}"
        return f"if {join_conjuncts(conditions, texts)} then {consequent}"

    return format_rule


def format_knowledge_lines(symbol_table: SymbolTable) -> Iterator[str]:
    for index, action in enumerate(symbol_table.actions if symbol_table.attributes else ()):
        yield format_attribute_line(
            action, {name: values[index] for name, values in symbol_table.attributes.items()}
        )
    for name, body in symbol_table.definitions.items():
        yield f"define {format_name(name)} = {symbol_table.format(body)}"


def _format_type(feature: Feature) -> str:
    if feature.categories:
        texts = [*map(format_constant, feature.categories)] + ["..."] * feature.has_other_categories
        return f"{{{', '.join(texts)}}}"
    bounds = zip(("from", "to"), feature.bounds, strict=True)
    suffix = "".join(f" {word} {to_python_number(b)!r}" for word, b in bounds if math.isfinite(b))
    return "text" if feature.kind == "category" else feature.kind + suffix
