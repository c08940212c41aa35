"""Translate rules from a Soar-RL dump to productions that replace the agent's RL rules.

They test the agent's own working memory. Each branch ranks the operators of its action, and the
proposed operators of minimum rank are best. The record of conditions comes from a file, so it is
parsed and printed again.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from rulepress._utils.exceptions import InputError, format_count, prefix_errors, quote_value
from rulepress.backends.soar.conditions import merge_conditions, parse_conditions
from rulepress.backends.soar.syntax import (
    EXCISE_RL_RULES,
    format_disjunction,
    format_membership_test,
    make_production,
)
from rulepress.backends.soar.terms import Location, TermCompiler
from rulepress.productions.nodes import Condition, Pattern, Slot, format_condition, format_symbol
from rulepress.rules.lowering import lower_rules
from rulepress.rules.program import UNDEFINED, DecisionProgram
from rulepress.rules.ruleset import RuleSet

_RANK = "^rulepress*rank"
_HEADER = "# Written by rulepress: {size}.\n# Source this file after the agent, whose RL rules it replaces."


def generate_replacement_source(rules: RuleSet, record: Mapping[str, Any]) -> str:
    with prefix_errors("the rules' `soar` line (delete it to export for the input link)"):
        try:
            return _generate_source(rules, record)
        except KeyError as error:
            raise InputError(f"it has no entry {quote_value(error.args[0])}") from None
        except TypeError:
            raise InputError("an entry has the wrong type") from None


def _generate_source(rules: RuleSet, record: Mapping[str, Any]) -> str:
    program = lower_rules(rules)
    scope = " ".join(merge_conditions(["(state <s>)", record["scope"] or "(<s> ^type state)"]))
    inputs, productions = {program.exception_name: Location("<s>", "rulepress*exception")}, []
    for index, feature in enumerate(program.inputs):
        cases = record["features"][feature.name]
        if isinstance(cases, str):
            inputs[feature.name] = Location(
                "<i>", feature.name, " ".join(merge_conditions([cases]))
            )
            continue
        inputs[feature.name] = location = Location("<s>", f"rulepress*{feature.name}")
        for number, case in enumerate(cases):
            conditions = [scope, *merge_conditions([case[0]])]
            action = location.format_pattern(format_symbol(case[-1]))
            productions.append(make_production(f"feature*{index}*{number}", conditions, [action]))
    symbol_table = replace(program.symbol_table, definitions=program.get_assignments())
    terms = TermCompiler(symbol_table, inputs, scope=scope, has_candidates=False)
    operators = {
        name: parse_conditions(record["operators"][name]) for name in map(str, rules.actions)
    }
    proposed = [scope, "(<s> ^operator <o> +)"]
    productions += make_exception_productions(program, inputs, scope)
    for rank, branch in enumerate(program.branches, 1):
        outcome = () if branch.outcome == UNDEFINED else program.outcomes[branch.outcome]
        conditions = terms.compile_conditions(branch.conditions)
        rule = rules.rules[branch.rule_index] if branch.rule_index >= 0 else None
        comment = f"# {rules.selector.format_rule(rule)}\n" if rule else ""
        for number, action_name in enumerate(outcome if isinstance(outcome, tuple) else [outcome]):
            name = f"branch*{rank}" + f"*{number}" * bool(number)
            operator = map(format_condition, operators[str(action_name)])
            tests = merge_conditions([*proposed, *operator, *conditions])
            productions.append(comment + make_production(name, tests, [f"(<o> {_RANK} {rank})"]))
    earlier = f"-{{ (<s> ^operator <other> +) (<other> {_RANK} < <rank>) }}"
    first = merge_conditions([*proposed, f"(<o> {_RANK} <rank>)", earlier])
    productions.append(make_production("best", first, ["(<s> ^operator <o> >)"]))
    tests = ["(state <s>)", record.get("template_scope", record["scope"]), "(<s> ^operator <o> +)"]
    tests = merge_conditions([*tests, _format_name_test(operators.values())])
    productions.append(make_production("indifferent", tests, ["(<s> ^operator <o> =)"]))
    size = f"{format_count(len(rules), 'rule')}, {format_count(rules.conditions, 'condition')}"
    blocks = [_HEADER.format(size=size), EXCISE_RL_RULES, *terms.format_commands()]
    return "\n\n".join([*blocks, *terms.productions, *productions]) + "\n"


def _format_name_test(operators: Iterable[Sequence[Condition]]) -> str:
    """Return a test for the ^name of any of `operators`, or "" if one has none."""
    names: set[str] = set()
    for conditions in operators:
        match conditions:
            case [
                Pattern(slots=[Slot([[("=", "name")]], [("=", str() | int() as name)], False)]),
                *_,
            ]:
                names.add(format_symbol(name))
            case _:
                return ""
    return f"(<o> ^name {format_disjunction(sorted(names))})"


def make_exception_productions(
    program: DecisionProgram, inputs: Mapping[str, Location], scope: str
) -> Iterator[str]:
    """One production per exception sets the variable that the first branches test."""
    columns = []
    for column in program.exceptions.columns:
        name, levels = column.feature.name, column.get_constants()
        aliases = levels if column.feature.kind == "category" else column.aliases.tolist()
        location = inputs.get(name, Location("<i>", name))
        patterns = [
            location.format_pattern(format_membership_test(values))
            for values in zip(levels, aliases, strict=True)
        ]
        columns.append([patterns[code] for code in column.codes.tolist()])
    outcomes = program.exceptions.outcome_indices.tolist()
    for index, (outcome, *conditions) in enumerate(zip(outcomes, *columns, strict=True)):
        action = inputs[program.exception_name].format_pattern(str(outcome))
        yield make_production(f"exception*{index + 1}", [scope, *conditions], [action])
