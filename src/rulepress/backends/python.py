"""A rule set as one Python file with no imports. Users' text appears only inside `repr`."""

import builtins
import keyword
from collections.abc import Iterable, Iterator

from rulepress._utils import limits
from rulepress.backends.templates import TemplateExpander
from rulepress.data.features import Feature
from rulepress.expressions.nodes import Expression, Literal, Lookup, Name, Operation
from rulepress.expressions.operators import OPERATORS, Precedence
from rulepress.expressions.printer import render_expression
from rulepress.rules.base import BaseRuleSet
from rulepress.rules.categories import build_spelling_maps
from rulepress.rules.lowering import lower_rules
from rulepress.rules.program import UNDEFINED, get_input_bound
from rulepress.rules.rule import Assignments, Outcome

_RESERVED = frozenset({*keyword.kwlist, *dir(builtins), "state", "ACTIONS"})
_BINARY_ARITHMETIC = (Precedence.SUM, Precedence.PRODUCT)
_STATE = "`state` maps feature names to values"
_HELPERS = {
    "_read_text": """def _read_text(value, spellings):
    text = str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
    if value is None or value != value or not text:
        raise ValueError("blank")
    text = text.strip() or text[:1]
    return spellings.get(text, text)""",
    "_lookup": """def _lookup(index, *members):
    return members[int(index) if 0 <= index < len(members) else 0]""",
}
_VALUE_FUNCTIONS = f'''def act(state):
    """Return the action of maximum value, or None; {_STATE}."""
    return _decide(state)[0]


def value(state, action):
    """Return the value of `action`, or None if the state is invalid."""
    values = _decide(state)[1]
    return values and values[ACTIONS.index(action)]'''
_STATE_VALUE_FUNCTIONS = f'''def value(state):
    """Return the state's value, or None if the state is invalid; {_STATE}."""
    values = _decide(state)[1]
    return values and values[0]


act = value  # these rules have no actions'''


def generate_python_source(rules: BaseRuleSet) -> str:
    generator = _PythonGenerator(rules)
    body = [f"    {line}" for line in generator.generate_body()]
    if generator.program.values:
        wrappers = _VALUE_FUNCTIONS if rules.actions else _STATE_VALUE_FUNCTIONS
        functions = ["\n".join(["def _decide(state):", *body]), wrappers]
    else:
        docstring = (
            f'    """Return the action, or None for none or for an invalid state; {_STATE}."""'
        )
        functions = ["\n".join(["def act(state):", docstring, *body])]
    header = [f'"""Written by rulepress: {rules.format_size()}."""']
    header += [f"\nACTIONS = {rules.actions!r}"] * bool(rules.actions)
    header += [f"\nOUTPUTS = {tuple(o.name for o in rules.outputs)!r}"] * bool(rules.outputs)
    blocks = ["\n".join(header), *functions, *generator.templates.get_used_helpers()]
    blocks += ["\n".join(generator.constants)] * bool(generator.constants)
    return "\n\n\n".join(blocks) + "\n"


class _PythonGenerator:
    def __init__(self, rules: BaseRuleSet) -> None:
        self.rules, self.program = rules, lower_rules(rules)
        self.templates, self.constants = TemplateExpander("python", _HELPERS), list[str]()
        symbol_table = self.program.symbol_table
        self.variables = {
            name: name if _is_safe_identifier(name) else f"_{index}"
            for index, name in enumerate([*symbol_table.features, *symbol_table.definitions])
        }
        self._float_names = {feature.name for feature in self.program.inputs}
        for name, body in symbol_table.definitions.items():
            if self._is_float(body):
                self._float_names.add(name)

    def generate_body(self) -> Iterator[str]:
        program = self.program
        invalid = "return None, None" if program.values else "return None"
        yield from self._generate_inputs(invalid)
        if program.exceptions:
            yield f"{self.variables[program.exception_name]} = {self._generate_exception_lookup()}"
        for name, body in program.get_assignments().items():
            yield f"{self.variables[name]} = {self._format(body)}"
        values = f", [{', '.join(map(self._format, program.values))}]" * bool(program.values)
        for conditions, outcome, rule_index, _ in program.branches:
            if outcome == UNDEFINED:
                statement = f"{invalid}  # a divisor is 0, or an index is out of range"
            else:
                statement = f"return {self._format_outcome(program.outcomes[outcome])}{values}"
                comment = self.rules.rules[rule_index].note if rule_index >= 0 else ""
                statement += f"  # {comment}" * (bool(comment) and comment.isprintable())
            if not conditions:
                yield statement
                return
            yield f"if {' and '.join(self._format(c, Precedence.NOT) for c in conditions)}:"
            yield f"    {statement}"
        yield f"return None{values}"

    def _format_outcome(self, outcome: Outcome) -> str:
        if not isinstance(outcome, Assignments):
            return repr(outcome)
        parts = [
            f"{'int' if output.is_integer else 'float'}({self._format(node)})"
            for output, node in zip(self.program.outputs, outcome.expressions, strict=True)
        ]
        return parts[0] if len(parts) == 1 else f"[{', '.join(parts)}]"

    def _generate_inputs(self, invalid: str) -> Iterator[str]:
        inputs, spellings = self.program.inputs, build_spelling_maps(self.rules.known_categories)
        if not inputs:
            return
        yield "try:"
        for feature in inputs:
            code = f"state[{feature.name!r}]"
            if feature.kind == "category":
                spelling_map = self._add_constant(
                    "SPELLINGS", repr(spellings.get(feature.name, {}))
                )
                code = self.templates.expand("_read_text({0}, {1})", [code, spelling_map])
            else:
                code = f"float({code})"
            yield f"    {self.variables[feature.name]} = {code}"
        yield "except (LookupError, TypeError, ValueError, OverflowError):"
        yield f"    {invalid}"
        if checks := [self._format_bound(f) for f in inputs if f.kind != "category"]:
            yield f"if not ({' and '.join(checks)}):"
            yield f"    {invalid}"

    def _format_bound(self, feature: Feature) -> str:
        is_integer = get_input_bound(feature) == limits.MAX_EXACT_INTEGER
        return f"abs({self.variables[feature.name]}) < {'2.0**53' if is_integer else '1e999'}"

    def _generate_exception_lookup(self) -> str:
        table, key = self.program.exceptions, []
        for column in table.columns:
            variable = self.variables[column.feature.name]
            if aliases := column.get_alias_map():
                variable = (
                    f"{self._add_constant('FLOAT32', repr(aliases))}.get({variable}, {variable})"
                )
            key.append(variable)
        entries = map(
            "    {!r}: {},".format, table.iter_keys(), table.outcome_indices.tolist(), strict=True
        )
        name = self._add_constant("EXCEPTIONS", "\n".join(["{", *entries, "}"]))
        return f"{name}.get({_format_tuple(key)}, -1)"

    def _add_constant(self, stem: str, code: str) -> str:
        name = f"_{stem}_{len(self.constants)}"
        self.constants.append(f"{name} = {code}")
        return name

    def _format(self, node: Expression, min_precedence: int = 0) -> str:
        return render_expression(node, self._format_node, min_precedence)

    def _format_node(self, node: Expression) -> str | None:
        """Return the code for a node that Python does not spell as the rules file does."""
        match node:
            case Literal(value):
                # Rules compare in float64, while Python compares a large integer exactly.
                is_large = isinstance(value, int) and abs(value) > limits.MAX_EXACT_INTEGER
                return repr(float(value) if is_large else value)
            case Name(name):
                return self.variables[name]
            case Lookup(_, index, members):
                operands = [self._format(index), *(self.variables[name] for name in members)]
                return self.templates.expand("_lookup({all})", operands)
        assert isinstance(node, Operation)
        operator, last = OPERATORS[node.operator], node.operands[-1]
        if operator.python:
            # A call delimits its arguments. Any other template needs its operands in parentheses.
            is_call = operator.python.endswith(("({0})", "({all})", "([{all}])"))
            operands = [self._format(n, 0 if is_call else Precedence.CALL) for n in node.operands]
            return self.templates.expand(operator.python, operands)
        if operator.precedence not in _BINARY_ARITHMETIC:
            return None
        needs_cast = not any(map(self._is_float, node.operands))
        needs_guard = operator.needs_divisor and not (isinstance(last, Literal) and last.value)
        if not needs_cast and not needs_guard:
            return None
        left = self._format(node.operands[0], 0 if needs_cast else operator.precedence)
        right = self._format(last, 0 if needs_guard else operator.precedence + 1)
        left = f"float({left})" if needs_cast else left
        return f"({left} {node.operator} {f'({right} or 1)' if needs_guard else right})"

    def _is_float(self, node: Expression) -> bool:
        """Whether the code for `node` gives a float. Python's integers would not round at 2**53."""
        match node:
            case Literal(value):
                return isinstance(value, float)
            case Name(name):
                return name in self._float_names
            case Operation("abs" | "negate", (operand,)):
                return self._is_float(operand)
        return (
            isinstance(node, Operation)
            and OPERATORS[node.operator].precedence in _BINARY_ARITHMETIC
        )


def _format_tuple(items: Iterable[str]) -> str:
    return f"({', '.join(items)},)"


def _is_safe_identifier(name: str) -> bool:
    return name.isascii() and name.isidentifier() and name[0] != "_" and name not in _RESERVED
