"""Compile expressions to Soar conditions.

Soar compares on a production's left side and computes on its right side. So each value that a
condition needs becomes a *term*: an elaboration that stores the value on the state, or on each
candidate action.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from itertools import batched, count
from typing import NamedTuple

from rulepress._utils.exceptions import InputError, quote_value
from rulepress.backends.soar.aggregation import make_mean_productions
from rulepress.backends.soar.division import expand_divmod
from rulepress.backends.soar.syntax import (
    TOP,
    format_equal_symbols,
    format_membership_test,
    make_absence_test,
    make_production,
)
from rulepress.expressions.nodes import (
    CandidateAction,
    Expression,
    Literal,
    Lookup,
    Name,
    Operation,
    get_children,
    iter_nodes,
    make_operation,
    split_conjunction,
)
from rulepress.expressions.operators import OPERATORS
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.productions.nodes import format_symbol

# While a value changes, the matcher holds both the old and the new one. A production that joins n
# changing values then has 2^n partial matches, so wide ones are split.
MAX_JOINED_VALUES = 6
_NATIVE_OPERATORS = ("+", "-", "*", "abs", "min", "max", "negate", "int")
DEFAULT_MAX_ELABORATIONS = 100  # Soar's default
_CONTROL_CYCLES = 20  # elaboration cycles outside the terms
_VALUE_VARIABLE = re.compile(r"(\|(?:[^|\\]|\\.)*\|)|<value>", re.DOTALL)  # skips quoted symbols
_MEAN = "mean_at_minimum"
_ZERO = Literal(0)
_ACTION_INDEX = Name("\0index")  # of the candidate; Soar cannot hold a feature with this name


class Location(NamedTuple):
    owner: str  # "<i>", "<s>" or "<a>"
    attribute: str
    template: str = ""  # conditions that bind <value>, in place of one attribute of the owner

    def format_pattern(self, test: str) -> str:
        if self.template:
            return _VALUE_VARIABLE.sub(lambda match: match[1] or test, self.template)
        return f"({self.owner} ^{format_symbol(self.attribute)} {test})"


class TermCompiler:
    """Compiles conditions, and collects the elaborations that they need in `productions`."""

    def __init__(
        self,
        symbol_table: SymbolTable,
        inputs: Mapping[str, Location] | None = None,
        *,
        scope: str = TOP,
        owner: str = "<s>",
        has_candidates: bool = True,
    ) -> None:
        """`inputs` locates the features that are not attributes of <i>. `scope` binds <s> and <i>,
        and `owner` is the one of those that holds the terms and the candidates.
        """
        self.scope, self.owner = scope, owner
        self.candidate = f"({owner} ^candidate <a>)"
        self._max_chain_length = 0  # of a sequential sum
        self.symbol_table, self.productions = symbol_table, list[str]()
        self._locations: dict[Expression, Location] = {_ACTION_INDEX: Location("<a>", "index")}
        self._variables = count(1)
        for name in symbol_table.features:
            self._locations[Name(name)] = (inputs or {}).get(name, Location("<i>", name))
        for attribute in (None, *symbol_table.attributes):
            self._locations[CandidateAction(attribute)] = Location(
                "<a>", f"has*{attribute or ''}".rstrip("*")
            )
        if symbol_table.actions and has_candidates:
            self.productions.append(self._make_candidate_production())
        for name, body in symbol_table.definitions.items():
            self._define_term(
                Name(name), f"define*{name}", body, symbol_table.types[name].kind == "truth"
            )

    @property
    def cycle_count(self) -> int:
        """An upper bound on the elaboration cycles that the terms take."""
        return len(self._locations) - len(self.symbol_table.features) + self._max_chain_length

    def format_commands(self) -> list[str]:
        """Return the command that allows enough elaboration cycles, if the default does not."""
        cycle_count = self.cycle_count + _CONTROL_CYCLES
        return [f"soar max-elaborations {cycle_count}"] * (cycle_count > DEFAULT_MAX_ELABORATIONS)

    def compile_conditions(self, conditions: Iterable[Expression]) -> list[str]:
        parts = [part for condition in conditions for part in split_conjunction(condition)]
        if len(parts) > MAX_JOINED_VALUES:
            return [self._locate_value(part).format_pattern("1.0") for part in parts]
        return [pattern for part in parts for pattern in self._compile_condition(part)]

    def compile_value(self, node: Expression, conditions: list[str]) -> str:
        """Return a right-side value, and append the conditions that bind its variables."""
        match node:
            case Literal(value):
                return format_symbol(value if isinstance(value, str) else float(value))
            case Operation("min" | "max", (operand,)):
                return self.compile_value(operand, conditions)
            case Operation("min" | "max" as operator, operands) if len(operands) > 2:
                halves = (Operation(operator, operands[start::2]) for start in (0, 1))
                return self.compile_value(make_operation(operator, *halves), conditions)
            case Operation(operator, operands) if operator in _NATIVE_OPERATORS:
                parts = " ".join(
                    self.compile_value(part, conditions)
                    for part in self._limit_join_width(operands)
                )
                return f"({'-' if operator == 'negate' else operator} {parts})"
            case Operation("/", (dividend, divisor)):
                denominator = self._bind_value(divisor, conditions, "<> 0 <> 0.0")
                return f"(/ {self.compile_value(self._store_value(dividend), conditions)} {denominator})"
            case Operation("sign", (operand,)):
                is_positive, is_negative = (
                    make_operation(side, self._store_value(operand), _ZERO) for side in "><"
                )
                return self.compile_value(make_operation("-", is_positive, is_negative), conditions)
            case Operation("//" | "%" as operator, (dividend, divisor)):
                return self.compile_value(
                    expand_divmod(dividend, divisor, self._store_value)[operator == "%"], conditions
                )
            case Operation(operator) if operator != _MEAN and self._infer_kind(node) != "truth":
                raise InputError(f"the Soar export does not support {quote_value(operator)}")
        variable = self._bind_value(node, conditions)
        may_overflow = (
            self._locate_value(node).owner == "<i>" and self._infer_kind(node) == "number"
        )
        return f"(float {variable})" if may_overflow else variable

    def _limit_join_width(self, operands: tuple[Expression, ...]) -> Iterable[Expression]:
        leaves = (part for operand in operands for part in iter_nodes(operand))
        is_wide = (
            sum(not isinstance(part, Operation | Literal) for part in leaves) > MAX_JOINED_VALUES
        )
        return map(self._store_value, operands) if is_wide else operands

    def _make_candidate_production(self) -> str:
        symbol_table, actions = self.symbol_table, []
        for index, action in enumerate(symbol_table.actions):
            pairs = [f"^index {index}", f"^name {format_symbol(action)}"]
            for attribute in (None, *symbol_table.attributes):
                value = symbol_table.get_action_values(CandidateAction(attribute))[index]
                value = value if isinstance(value, str) else float(value)
                pairs.append(
                    f"^{format_symbol(self._locations[CandidateAction(attribute)].attribute)} "
                    f"{format_symbol(value)}"
                )
            actions.append(f"({self.owner} ^candidate <a{index}>) (<a{index}> {' '.join(pairs)})")
        return make_production(
            "candidates",
            [self.scope if self.owner == "<i>" else "(state <s> ^superstate nil)"],
            actions,
        )

    def _infer_kind(self, node: Expression) -> str:
        if isinstance(node, Operation):
            return OPERATORS[node.operator].result_kind if node.operator in OPERATORS else "number"
        if isinstance(node, Name) and node.name not in self.symbol_table.types:
            return "number"
        return self.symbol_table.infer_type(node).kind

    def _compile_condition(self, node: Expression) -> list[str]:
        if isinstance(node, Name):
            return [self._locations[node].format_pattern("true")]
        assert isinstance(node, Operation)
        operator, (first, *rest) = node.operator, node.operands
        if operator == "and":
            return self.compile_conditions(node.operands)
        if operator == "or":
            return [
                make_absence_test(
                    make_absence_test(self._compile_condition(part)) for part in node.operands
                )
            ]
        if operator == "not":
            return [make_absence_test(self._compile_condition(first))]
        if operator in ("!=", "not in"):
            return [
                make_absence_test(
                    self._compile_condition(
                        Operation("==" if operator == "!=" else "in", node.operands)
                    )
                )
            ]
        conditions: list[str] = []
        if operator in ("==", "in") and all(isinstance(part, Literal) for part in rest):
            test = format_membership_test(p.value for p in rest if isinstance(p, Literal))
        else:
            other = rest[0]
            right = (
                format_equal_symbols(other.value)[0]
                if isinstance(other, Literal)
                else self._bind_value(other, conditions)
            )
            # To Soar, 1 and 1.0 are not equal, but neither is less than the other.
            equal = right if self._infer_kind(first) == "text" else f"{{ >= {right} <= {right} }}"
            test = equal if operator == "==" else f"{operator} {right}"
        return [*conditions, self._locate_value(first).format_pattern(test)]

    def _bind_value(self, node: Expression, conditions: list[str], test: str = "") -> str:
        variable = f"<v{next(self._variables)}>"
        tests = f"{{ {variable} {test} }}" if test else variable
        conditions.append(self._locate_value(node).format_pattern(tests))
        return variable

    def _locate_value(self, node: Expression) -> Location:
        """Return where `node` is stored, defining a term if needed. A boolean is 1 or 0."""
        key = make_operation("float", node) if self._infer_kind(node) == "truth" else node
        if key not in self._locations:
            self._define_term(key, "", node, False)
        return self._locations[key]

    def _store_value(self, node: Expression) -> Expression:
        """Store a number as a term and return a name for it, so that it is computed once."""
        if not isinstance(node, Operation):
            return node
        location = self._locate_value(node)
        self._locations[Name(f"\0{location.attribute}")] = location
        return Name(f"\0{location.attribute}")

    def _define_term(
        self, key: Expression, attribute: str, body: Expression, as_flag: bool
    ) -> None:
        is_mean = isinstance(body, Operation) and body.operator == _MEAN
        entries, cases = [], []
        if is_mean:
            entries = list(map(self._compile_entry, batched(get_children(body), 2, strict=True)))
        elif as_flag:  # each alternative of a disjunction can set the flag by itself
            is_disjunction = isinstance(body, Operation) and body.operator == "or"
            alternatives = get_children(body) if is_disjunction else [body]
            cases = [(self._compile_condition(part), "true") for part in alternatives]
        else:
            cases = self._compile_cases(body)
        operand_locations = (self._locations.get(part) for part in iter_nodes(body))
        is_per_action = any(location and location.owner == "<a>" for location in operand_locations)
        term_index = len(self._locations)
        # Stored chunks test this attribute, so its name depends only on the expression.
        attribute = attribute or f"term*{blake2b(repr(key).encode(), digest_size=8).hexdigest()}"
        location = Location("<a>" if is_per_action else self.owner, attribute)
        self._locations[key] = location
        if is_mean:
            name = f"mean*{term_index}"
            self.productions += make_mean_productions(name, entries)
            self._max_chain_length = max(self._max_chain_length, len(entries) + 6)
            cases = [([f"(<s> ^{name} <mean>)"], "<mean>")]
        for index, (conditions, value) in enumerate(cases):
            self.productions.append(
                make_production(
                    f"term*{term_index}*{index}",
                    [self.scope, *[self.candidate] * is_per_action, *conditions],
                    [location.format_pattern(value)],
                )
            )

    def _compile_entry(self, pair: tuple[Expression, ...]) -> tuple[list[str], str, str]:
        conditions: list[str] = []
        key, value = (self.compile_value(operand, conditions) for operand in pair)
        return conditions, key, value

    def _compile_cases(self, node: Expression) -> list[tuple[list[str], str]]:
        """Return mutually exclusive condition lists, each with the value that it gives."""
        options: Sequence[tuple[Expression | None, Expression]] = [(None, node)]
        if self._infer_kind(node) == "truth":
            options = [(node, Literal(1)), (make_operation("not", node), _ZERO)]
        elif isinstance(node, Lookup):
            index = (
                _ACTION_INDEX
                if self.symbol_table.is_indexed_by_position(node)
                else self._store_value(node.index)
            )
            options = [
                (make_operation("==", index, Literal(position)), Name(n))
                for position, n in enumerate(node.members)
            ]
        cases = []
        for condition, value in options:
            conditions = [] if condition is None else self._compile_condition(condition)
            cases.append((conditions, self.compile_value(value, conditions)))
        return cases
