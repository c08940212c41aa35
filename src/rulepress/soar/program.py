"""Generate the agent's productions.

Every legal action is proposed, so the operators tie. In the tie's substate the first applicable
`best` rule creates a preference, and chunking compiles it. Applicability is computed on the top
state, because a chunk omits negations local to the substate and would overgeneralize.

Stored chunks test the attributes ^fits, ^doubt, ^open and ^by, so those names are part of the
store's format: ^fits N marks a candidate that `best` rule N matches, ^doubt N one that rule N
excludes, ^open N a rule with a remaining candidate, and ^by N the deciding rule.

Where a state has several objects, such as boxes, <i> ranges over them. Each has its own features,
terms and candidates, so one production serves any number of objects.
"""

from collections.abc import Iterator
from dataclasses import replace

from rulepress.backends.soar.syntax import (
    OUTPUT,
    TOP,
    WAIT,
    make_absence_test,
    make_production,
)
from rulepress.backends.soar.terms import TermCompiler
from rulepress.rules.rule import Preference, Rule
from rulepress.rules.ruleset import RuleSet
from rulepress.soar.policy import get_preference_kind

# Input-link attributes in addition to the features.
STEP_ATTRIBUTE, IMPASSE_ATTRIBUTE = "rulepress*step", "rulepress*impasse"
EXCEPTION_ATTRIBUTE = "rulepress*exception"  # the memorized action of this state
OFFSET_ATTRIBUTE = "rulepress*offset"  # of an object: the number of its first action
_PROPOSED = ["(<s> ^operator <o> +)", "(<o> ^candidate <a>)"]
_SUBSTATE = "(state <sub> ^impasse tie ^superstate <s>)"


class _ConditionCompiler:
    """Compiles conditions about the candidate <a>, which stays a variable so that chunks generalize."""

    def __init__(self, rules: RuleSet, object_name: str | None) -> None:
        used = {name: body for name, body in rules.definitions.items() if name in rules.used_names}
        symbol_table = replace(rules.symbol_table, definitions=used)
        self.rules, self.object_name = rules, object_name
        if object_name is None:
            self.terms, self.order = TermCompiler(symbol_table), "^index"
        else:
            scope = f"(state <s> ^superstate nil ^io.input-link.{object_name} <i>)"
            self.terms, self.order = TermCompiler(symbol_table, scope=scope, owner="<i>"), "^order"
        self.candidate = [self.terms.scope, self.terms.candidate]

    def compile_legality(self) -> list[str]:
        return self.terms.compile_conditions([] if self.rules.legal is None else [self.rules.legal])

    def compile_rule(self, rule: Rule) -> list[str]:
        action, *others = self.rules.selector.get_subject_indices(rule)
        action_test = [] if others else [f"(<a> ^index {action})"]
        return action_test + self.terms.compile_conditions(rule.conditions)


def build_program(rules: RuleSet, object_name: str | None = None) -> tuple[str, int]:
    """Return the productions and an upper bound on the elaboration cycles of one decision."""
    compiler = _ConditionCompiler(rules, object_name)
    body = [*_make_control_productions(compiler), *_make_rule_productions(compiler)]
    return "\n".join([*compiler.terms.productions, *body]), compiler.terms.cycle_count + 100


def _make_control_productions(compiler: _ConditionCompiler) -> Iterator[str]:
    order, argument = compiler.order, ""
    if compiler.object_name is not None:
        argument = f" ^{compiler.object_name} <i>"
        yield make_production(
            "order",
            [*compiler.candidate, f"(<i> ^{OFFSET_ATTRIBUTE} <offset>) (<a> ^index <index>)"],
            ["(<a> ^order (+ <offset> <index>))"],
        )
    yield make_production(
        "propose",
        [
            *compiler.candidate,
            f"(<s> ^io.input-link.{STEP_ATTRIBUTE} <step>)",
            "(<a> ^name <name>)",
            *compiler.compile_legality(),
        ],
        [f"(<s> ^operator <o>) (<o> ^name <name>{argument} ^candidate <a> ^step <step>)"],
    )
    yield make_production(
        "exception",
        [TOP, f"(<i> ^{EXCEPTION_ATTRIBUTE} <index>)", *_PROPOSED, f"(<a> {order} <> <index>)"],
        ["(<s> ^operator <o> -)"],
    )
    yield make_production(
        "force-impasse",
        [TOP, f"(<i> ^{IMPASSE_ATTRIBUTE})", "(<s> ^operator <o> +)"],
        ["(<s> ^operator <o> -)"],
    )
    selected = ["(state <s> ^superstate nil ^operator <o>)", OUTPUT]
    yield make_production(
        "act",
        [*selected, f"(<o> ^step <step> ^candidate <a>) (<a> {order} <index>)"],
        ["(<out> ^move <index> ^step <step>)"],
        ":i-support",
    )
    yield make_production(
        "report-best", [*selected, "(<o> ^by <rule>)"], ["(<out> ^by <rule>)"], ":i-support"
    )
    yield make_production(
        "open",
        [TOP, *_PROPOSED, "(<a> ^fits <rule> -^doubt < <rule>)"],
        ["(<s> ^open <rule>)"],
    )
    yield make_production(
        "report-worst",
        [
            *selected,
            "(<o> ^by <chosen>) (<s> ^operator <p> +) (<p> ^candidate <a>)",
            "(<a> ^fits { <rule> <= <chosen> } ^doubt { <worst> < <rule> } -^doubt < <worst>)",
        ],
        ["(<out> ^applied-worst <worst>)"],
        ":i-support",
    )
    yield WAIT


def _make_rule_productions(compiler: _ConditionCompiler) -> Iterator[str]:
    """A `worst` or `better` rule excludes an action from all later `best` rules."""
    for index, rule in enumerate(compiler.rules.rules):
        assert isinstance(rule.conclusion, Preference)
        conditions, than = [*compiler.candidate, *compiler.compile_rule(rule)], rule.conclusion.than
        if than is not None:
            inferior_index = compiler.rules.selector.action_indices[than]
            conditions += [
                *compiler.compile_legality(),
                f"({compiler.terms.owner} ^candidate <b>) (<b> ^index {inferior_index})",
            ]
        attribute = "fits" if get_preference_kind(rule) == "best" else "doubt"
        yield make_production(
            f"{attribute}*{index}",
            conditions,
            [f"({'<a>' if than is None else '<b>'} ^{attribute} {index})"],
        )
        if get_preference_kind(rule) == "best":
            earlier = f"(<b> ^fits {index} {compiler.order} < <index> -^doubt < {index})"
            conditions = [
                _SUBSTATE,
                compiler.terms.scope.replace("(state ", "("),
                *[compiler.terms.candidate] * (compiler.object_name is not None),
                *_PROPOSED,
                *compiler.compile_rule(rule),
                f"(<a> {compiler.order} <index> -^doubt < {index}) (<s> -^open < {index})",
                make_absence_test(["(<s> ^operator <p> +) (<p> ^candidate <b>)", earlier]),
            ]
            yield make_production(
                f"best*{index}", conditions, [f"(<s> ^operator <o> >) (<o> ^by {index})"]
            )
