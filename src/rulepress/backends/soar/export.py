"""Translate a DecisionProgram to productions. Users' text appears only as quoted symbols.

Each matching branch adds a `^match` to the state, and the one of minimum rank is proposed as the
operator. A match without an outcome, which stands for invalid input, proposes nothing.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

from rulepress._utils.exceptions import format_count
from rulepress.backends.soar.replacement import (
    generate_replacement_source,
    make_exception_productions,
)
from rulepress.backends.soar.syntax import (
    OUTPUT,
    TOP,
    WAIT,
    format_membership_test,
    make_production,
)
from rulepress.backends.soar.terms import Location, TermCompiler
from rulepress.productions.nodes import format_symbol
from rulepress.rules.categories import build_spelling_maps
from rulepress.rules.lowering import lower_rules
from rulepress.rules.program import UNDEFINED, DecisionProgram, get_input_bound
from rulepress.rules.rule import get_outcome_actions
from rulepress.rules.ruleset import RuleSet

_HEADER = """\
# Written by rulepress: {size}.
# Put each feature on the input link under its name: numbers as numbers, categories as strings.
# After one decision cycle the output link has {result},
# unless an input is missing or invalid, or the rules leave the state undecided."""
_SELECTION = (
    make_production(
        "propose",
        [
            "(state <s> ^superstate nil ^match <m>)",
            "(<m> ^rank <rank> ^outcome <outcome>)",
            "(<s> -^match.rank < <rank>)",
        ],
        ["(<s> ^operator <o>) (<o> ^outcome <outcome>)"],
    ),
    make_production(
        "name",
        ["(state <s> ^operator <o> +)", "(<o> ^outcome.action <name>)"],
        ["(<o> ^name <name>)"],
    ),
    make_production(
        "act",
        ["(state <s> ^superstate nil ^operator.outcome.action <name>)", OUTPUT],
        ["(<out> ^action <name>)"],
        ":i-support",
    ),
)


def generate_soar_source(rules: RuleSet) -> str:
    if record := rules.metadata.get("soar"):
        return generate_replacement_source(rules, record)
    program = lower_rules(rules)
    values = () if rules.actions else program.values
    definitions = program.get_assignments()
    inputs = dict(_iter_input_locations(program))
    terms = TermCompiler(replace(program.symbol_table, definitions=definitions), inputs)
    body = [*_make_input_checks(program, rules), *make_exception_productions(program, inputs, TOP)]
    body += _make_branches(program, terms, rules)
    for value in values:
        conditions = [TOP, "(<s> -^match)", OUTPUT]
        action = f"(<out> ^value {terms.compile_value(value, conditions)})"
        body.append(make_production("value", conditions, [action]))
    size = f"{format_count(len(rules), 'rule')}, {format_count(rules.conditions, 'condition')}"
    blocks = [_HEADER.format(size=size, result="^action" if rules.actions else "^value")]
    blocks += terms.format_commands()
    blocks += [*terms.productions, *body, *(_SELECTION if rules.actions else ()), WAIT]
    return "\n\n".join(blocks) + "\n"


def _iter_input_locations(program: DecisionProgram) -> Iterator[tuple[str, Location]]:
    """A category is read from the state, where its spelling is normalized."""
    for feature in program.inputs:
        if feature.kind == "category":
            yield feature.name, Location("<s>", f"input*{feature.name}")
    if program.exceptions:
        yield program.exception_name, Location("<s>", "exception")


def _make_input_checks(program: DecisionProgram, rules: RuleSet) -> Iterator[str]:
    """Reject a missing input, a number out of bounds, and a blank or non-string category."""
    maximum = format_symbol(sys.float_info.max)
    spellings = build_spelling_maps(rules.known_categories)
    for index, feature in enumerate(program.inputs):
        attribute = format_symbol(feature.name)
        if feature.kind == "category":
            tests = ["{ <=> text <> || }"]
            yield from _make_spelling_productions(
                index, feature.name, spellings.get(feature.name, {})
            )
        elif (bound := get_input_bound(feature)) < sys.float_info.max:
            tests = [f"{{ > {format_symbol(-bound)} < {format_symbol(bound)} }}"]
        else:  # NaN passes >= and <=, but not > and <
            tests = [f"{{ > -{maximum} < {maximum} }}", f"<< -{maximum} {maximum} >>"]
        conditions = [TOP, *(f"(<i> -^{attribute} {test})" for test in tests)]
        action = f"(<s> ^match <m>) (<m> ^rank -1 ^invalid-input {attribute})"
        yield make_production(f"check*{index}", conditions, [action])


def _make_spelling_productions(index: int, name: str, spellings: dict[str, str]) -> Iterator[str]:
    raw, alias, normalized = (format_symbol(prefix + name) for prefix in ("", "alias*", "input*"))
    by_category: dict[str, list[str]] = {}
    for spelling, category in spellings.items():
        by_category.setdefault(category, []).append(spelling)
    for number, (category, aliases) in enumerate(by_category.items()):
        yield make_production(
            f"alias*{index}*{number}",
            [TOP, f"(<i> ^{raw} {format_membership_test(aliases)})"],
            [f"(<s> ^{alias} {format_symbol(category)})"],
        )
    sources = {"alias": f"(<s> ^{alias} <v>)", "raw": f"(<i> ^{raw} <v>) (<s> -^{alias})"}
    for kind, source in sources.items():
        yield make_production(f"input*{index}*{kind}", [TOP, source], [f"(<s> ^{normalized} <v>)"])


def _make_branches(program: DecisionProgram, terms: TermCompiler, rules: RuleSet) -> Iterator[str]:
    for rank, branch in enumerate(program.branches):
        actions = [f"(<s> ^match <m>) (<m> ^rank {rank})"]
        comment = "# a zero divisor or an index out of range: no action\n"
        if branch.outcome != UNDEFINED:
            outcome = program.outcomes[branch.outcome]
            names = map(format_symbol, get_outcome_actions(outcome))
            actions.append(f"(<m> ^outcome <outcome>) (<outcome> ^action {' '.join(names)})")
            comment = ""
            if branch.rule_index >= 0:
                comment = f"# {rules.selector.format_rule(rules.rules[branch.rule_index])}\n"
        conditions = [TOP, *terms.compile_conditions(branch.conditions)]
        yield comment + make_production(f"branch*{rank + 1}", conditions, actions)
