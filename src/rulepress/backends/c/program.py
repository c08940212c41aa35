"""The whole C file: names, input validation, the decision, and the public functions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from rulepress.backends.c.exceptions import generate_exception_search
from rulepress.backends.c.expressions import ExpressionGenerator
from rulepress.backends.c.names import (
    apply_prefix,
    create_identifiers,
    format_array,
    format_enum,
    format_number,
    format_string,
)
from rulepress.backends.c.packed import pack_branches
from rulepress.rules.base import BaseRuleSet
from rulepress.rules.lowering import lower_rules
from rulepress.rules.program import EXCEPTION, UNDEFINED, Branch, get_input_bound
from rulepress.rules.rule import Assignments, get_outcome_actions

MIN_PACKED_CONDITIONS = 100  # a shorter list stays readable code
_STATE = "const RULEPRESS_NUMBER x[]"
_HEADER = """/* Written by rulepress: {size}. A state is x[], indexed by the features' enum. */
#ifndef RULEPRESS_NUMBER
#define RULEPRESS_NUMBER double
#endif
#define RP_IS_INTEGER ((RULEPRESS_NUMBER)0.5 == 0)"""
_VALIDATION = """/* Each used feature must be finite (f), or an integer that a double holds exactly (i). */
static int rp_is_valid(const RULEPRESS_NUMBER x[]) {{
    /* A compile error here means that RULEPRESS_NUMBER is unsigned; use a signed type. */
    static const int is_signed = 1 / ((RULEPRESS_NUMBER)-1 < 1 || sizeof *x < sizeof(int));
    int i;
    for (i = 0; i < RULEPRESS_FEATURES && (!RP_IS_INTEGER || sizeof *x > 4); i++) {{
        double value = x[i];
        char kind = "{kinds}"[i];
        if (kind != '-' && !(value * 0 == 0)) return 0;
        if (kind != '-' && (kind == 'i' || RP_IS_INTEGER) && (value >= 0x1p53 || value <= -0x1p53)) return 0;
    }}
    return is_signed;
}}"""
_SET_FUNCTIONS = """/* Whether the state's set has the action a. */
int rulepress_allows(const RULEPRESS_NUMBER x[], int a) {
    int set = rp_decide(x);
    long i;
    if (set < 0) return 0;
    for (i = rp_set_starts[set]; i < rp_set_starts[set + 1]; i++) if (rp_set_members[i] == a) return 1;
    return 0;
}

/* The first action of the state's set, or -1. */
int rulepress_act(const RULEPRESS_NUMBER x[]) {
    int set = rp_decide(x);
    return set < 0 ? -1 : rp_set_members[rp_set_starts[set]];
}"""
_VALUE_FUNCTION = """/* The value, or NaN if the state is invalid. */
double rulepress_value(const RULEPRESS_NUMBER x[]{parameter}) {{
    double values[{count}];
    volatile double zero = 0;
    return {guard}rp_decide(x, values) == -2 ? zero / zero : values[{index}];
}}"""
_VALUE_ACT_FUNCTION = """/* The action of maximum value, or -1. */
int rulepress_act(const RULEPRESS_NUMBER x[]) {
    double values[RULEPRESS_ACTIONS];
    int action = rp_decide(x, values);
    return action < 0 ? -1 : action;
}"""


def generate_c_source(rules: BaseRuleSet, prefix: str | None = None) -> str:
    """Return C99 source. With `prefix`, it replaces `rulepress` and precedes every other name."""
    generator = _ProgramGenerator(rules)
    functions = list(generator.generate_functions())
    blocks = [
        _HEADER.format(size=rules.format_size()),
        "\n".join(generator.generate_names()),
        *generator.expressions.templates.get_used_helpers(),
        *functions,
    ]
    source = "\n\n".join(blocks) + "\n"
    return source if prefix is None else apply_prefix(source, prefix)


class _ProgramGenerator:
    def __init__(self, rules: BaseRuleSet) -> None:
        self.rules, self.program = rules, lower_rules(rules)
        self.expressions = ExpressionGenerator(rules, self.program)
        self.actions = create_identifiers("A_", rules.actions)
        self.invalid = -2 if self.program.values else -1

    def generate_names(self) -> Iterator[str]:
        texts, actions = self.expressions.texts, self.rules.actions
        yield format_enum([*self.expressions.features.values(), "RULEPRESS_FEATURES"])
        if texts:
            yield format_enum(texts.values())
            yield f"#define RULEPRESS_VALUE_NAMES {{{', '.join(map(format_string, texts))}}}"
        if outputs := [output.name for output in self.rules.outputs]:
            yield format_enum([*create_identifiers("A_", outputs), "RULEPRESS_OUTPUTS"])
        if actions:
            yield format_enum([*self.actions, "RULEPRESS_ACTIONS"])
            numbers = [format_number(action) for action in actions if not isinstance(action, str)]
            if len(numbers) == len(actions):
                yield f"#define RULEPRESS_ACTION_VALUES {{{', '.join(numbers)}}}"
            else:
                yield f"#define RULEPRESS_ACTION_NAMES {{{', '.join(map(format_string, actions))}}}"

    def generate_functions(self) -> Iterator[str]:
        rules, program = self.rules, self.program
        kinds = {f.name: "f" if get_input_bound(f) == float("inf") else "i" for f in program.inputs}
        yield _VALIDATION.format(kinds="".join(kinds.get(f.name, "-") for f in rules.features))
        if self._uses_exceptions():
            yield generate_exception_search(self.expressions, program.exceptions)
        branches: Sequence[Branch] = program.branches
        listed, packed = [b for b in branches if b.rule_index != EXCEPTION], None
        if (
            listed
            and rules.conditions >= MIN_PACKED_CONDITIONS
            and not (program.values or program.outputs)
        ):
            packed = pack_branches(self.expressions, listed, program.symbol_table.definitions)
        if packed is not None:
            yield packed
            branches = branches[: -len(listed)]
        body = self._generate_body(branches, "-1" if packed is None else "rp_run_rules(x)")

        def format_function(*header: str) -> str:
            return "\n".join([*header[:-1], f"{header[-1]} {{", *(f"    {s}" for s in body), "}"])

        if program.values:
            comment = (
                "/* Stores the values. Returns the action, -1 for none, or -2 if x is invalid. */"
            )
            yield format_function(comment, f"static int rp_decide({_STATE}, double values[])")
            if not rules.actions:
                yield _VALUE_FUNCTION.format(parameter="", count=1, guard="", index=0)
                return
            count, guard = "RULEPRESS_ACTIONS", "a < 0 || a >= RULEPRESS_ACTIONS || "
            yield _VALUE_FUNCTION.format(parameter=", int a", count=count, guard=guard, index="a")
            yield _VALUE_ACT_FUNCTION
        elif program.outputs:
            comment = (
                "/* Stores the action and returns 0, or returns -1 if the state is invalid. */"
            )
            yield format_function(comment, f"int rulepress_act({_STATE}, double action[])")
        elif len(program.outcomes) > len(rules.actions):
            yield format_function(
                "/* The index of a set of actions. */", f"static int rp_decide({_STATE})"
            )
            yield from self._generate_set_tables()
            yield _SET_FUNCTIONS
        else:
            comment = "/* The state's action, or -1 if there is none or the state is invalid. */"
            yield format_function(comment, f"int rulepress_act({_STATE})")

    def _uses_exceptions(self) -> bool:
        return any(branch.rule_index == EXCEPTION for branch in self.program.branches)

    def _generate_body(self, branches: Sequence[Branch], default: str) -> Iterator[str]:
        expressions = self.expressions
        yield f"if (!rp_is_valid(x)) return {self.invalid};"
        if self._uses_exceptions():
            yield "const int exception = rp_find_exception(x);"
        # Packed rules evaluate their own conjunctions.
        for name, body in replace(self.program, branches=tuple(branches)).get_assignments().items():
            yield f"const double {expressions.variables[name]} = {expressions.format_double(body)};"
        for index, node in enumerate(self.program.values):
            yield f"values[{index}] = {expressions.format_double(node)};"
        for conditions, outcome, _, _ in branches:
            code = str(self.invalid if outcome == UNDEFINED else outcome)
            statement = (
                f"return {self.actions[outcome] if 0 <= outcome < len(self.actions) else code};"
            )
            if outcome >= 0 and isinstance(result := self.program.outcomes[outcome], Assignments):
                statement = self._format_assignments(result)
            if not conditions:
                yield statement
                return
            yield f"if ({' && '.join(map(expressions.format_condition, conditions))}) {statement}"
        yield f"return {default};"

    def _format_assignments(self, assignments: Assignments) -> str:
        targets = create_identifiers("A_", assignments.names)
        lines = [
            f"action[{target}] = {self.expressions.format_double(node)};"
            for target, node in zip(targets, assignments.expressions, strict=True)
        ]
        return "\n        ".join(["{", *lines, "return 0;"]) + "\n    }"

    def _generate_set_tables(self) -> Iterator[str]:
        indices = {action: index for index, action in enumerate(self.rules.actions)}
        sets = [
            sorted(indices[action] for action in get_outcome_actions(o))
            for o in self.program.outcomes
        ]
        yield format_array("long rp_set_starts[]", accumulate(map(len, sets), initial=0))
        yield format_array("short rp_set_members[]", (a for members in sets for a in members))
