"""The HTML form of a rule set in a notebook, and the colours of its actions."""

from html import escape

from rulepress.rules.base import BaseRuleSet
from rulepress.rules.consequents import format_consequent
from rulepress.rules.writer import create_rule_formatter, format_knowledge_lines

MAX_DISPLAYED_RULES = 50
# Light enough for dark text, and distinct under the common kinds of colour blindness.
_COLORS = ("#9ecbf0", "#f6c177", "#93d8bb", "#e7a9cb", "#f3e98b", "#b9b0ec", "#f0a08c", "#c3d98c")
_CELL_STYLE = "text-align: left; font-family: monospace"


def get_action_color(index: int | None) -> str:
    if index is None:
        return "#e4e7eb"
    return _COLORS[index] if index < len(_COLORS) else f"hsl({index * 137 % 360} 55% 76%)"


def get_consequent_color(rules: BaseRuleSet, rule_index: int) -> str:
    """Return the colour of a rule's action, or grey if it has no single action."""
    if rules.outputs:
        return get_action_color(rule_index)
    subject = rules.rules[rule_index].subject
    is_action = rules.select != "specific" and subject in rules.actions
    return get_action_color(rules.actions.index(subject) if is_action else None)


def format_rules_html(rules: BaseRuleSet) -> str:
    rows = [_format_row(rules, index) for index in range(min(len(rules), MAX_DISPLAYED_RULES))]
    caption = f"{rules.format_size()}, select {rules.select}"
    caption += f"; the first {MAX_DISPLAYED_RULES} are shown" * (len(rules) > MAX_DISPLAYED_RULES)
    legal = [] if rules.legal is None else [f"legal {rules.symbol_table.format(rules.legal)}"]
    knowledge = "\n".join([*format_knowledge_lines(rules.symbol_table), *legal])
    # The classes stop a notebook from rendering $...$ in a name as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{caption}</b></p>'
        + (f"<pre>{escape(knowledge)}</pre>" if knowledge else "")
        + f"<table>{''.join(rows)}</table></div>"
    )


def _format_row(rules: BaseRuleSet, index: int) -> str:
    rule = rules.rules[index]
    consequent = format_consequent(rule.conclusion, rules.symbol_table.format)
    conditions = create_rule_formatter(rules.symbol_table)(rule).removesuffix(consequent)
    style = f"background: {get_consequent_color(rules, index)}; color: #000; padding: 1px 6px"
    return (
        f'<tr><td>{index + 1}</td><td style="{_CELL_STYLE}">{escape(conditions)}'
        f'<b style="{style}; border-radius: 4px">{escape(consequent)}</b></td>'
        f'<td style="{_CELL_STYLE}; opacity: 0.7">{escape(rule.note)}</td></tr>'
    )
