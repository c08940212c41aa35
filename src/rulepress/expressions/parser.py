"""Parse lines of rules or knowledge, and single expressions, into trees."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from rulepress._utils import limits
from rulepress._utils.exceptions import (
    InputError,
    format_count,
    format_list,
    prefix_errors,
    quote_value,
    suggest_name,
)
from rulepress.expressions.nodes import (
    Constant,
    Expression,
    Literal,
    Lookup,
    Name,
    Operation,
    Word,
    compute_depth,
    make_conjunction,
    make_operation,
)
from rulepress.expressions.operators import OPERATORS, is_function
from rulepress.expressions.quoting import unquote_text

_CODE = re.compile(
    r"""(?:[^#"'`]+|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`(?:\\.|[^`\\])*`|["'`])*+"""
)
_EXPECTED = {
    "WORD": "a name",
    "QUOTED_NAME": "a name",
    "TEXT": "a value",
    "NUMBER": "a value",
    "COMPARE": "a comparison such as ==",
    "PLUS": "an operator",
    "MINUS": "an operator",
    "TIMES": "an operator",
}


class Statement(NamedTuple):
    """One line. The kinds are the aliases of `line` in the grammar."""

    kind: str
    parts: tuple[Any, ...]
    line: int = 0
    comment: str = ""


def get_constant(node: Word | Literal) -> Constant:
    return node.text if isinstance(node, Word) else node.value


def _check_depth(node: Expression) -> Expression:
    limits.require_at_most(compute_depth(node), limits.MAX_NESTING, "levels in one expression")
    return node


@v_args(inline=True)
class _TreeBuilder(Transformer[Token, Any]):
    """Lark calls each method by the name of its rule or alias in the grammar."""

    def word(self, token: Token) -> Word:
        return Word(str(token))

    def quoted_name(self, token: Token) -> Name:
        return Name(unquote_text(token))

    def text(self, token: Token) -> Literal:
        return Literal(unquote_text(token))

    def number(self, token: Token) -> Literal:
        if not math.isfinite(float(token)):
            raise InputError(f"the number {quote_value(token)} is too large")
        return Literal(int(token) if token.isdigit() and len(token) < 400 else float(token))

    def negative_number(self, sign: Token, token: Token) -> Expression:
        return self.minus(sign, self.number(token))

    def minus(self, sign: Token, operand: Expression) -> Expression:
        if isinstance(operand, Literal) and not isinstance(operand.value, str):
            return Literal(-operand.value)
        return make_operation("negate", operand)

    def binary(self, left: Expression, operator: Token, right: Expression) -> Operation:
        return make_operation(str(operator), left, right)

    def chained_comparison(self, *parts: Any) -> Operation:
        return make_operation("and", self.binary(*parts[:3]), self.binary(*parts[2:]))

    def membership(self, value: Expression, members: tuple[Expression, ...]) -> Operation:
        return make_operation("in", value, *members)

    def non_membership(self, value: Expression, members: tuple[Expression, ...]) -> Operation:
        return make_operation("not in", value, *members)

    def negated(self, operand: Expression) -> Operation:
        return make_operation("not", operand)

    def conjunction(self, *operands: Expression) -> Operation:
        return make_operation("and", *operands)

    def expression(self, *operands: Expression) -> Operation:
        return make_operation("or", *operands)

    def call(self, function: Token, *operands: Expression) -> Operation:
        if not is_function(function):
            suggestion = suggest_name(function, [name for name in OPERATORS if is_function(name)])
            raise InputError(
                f"column {function.column}: unknown function {quote_value(function)}; {suggestion}"
            )
        min_arity, max_arity = OPERATORS[function].arity
        if not min_arity <= len(operands) <= max_arity:
            minimum = f"{min_arity} to " * (min_arity < max_arity)
            raise InputError(f"{function} takes {minimum}{format_count(max_arity, 'value')}")
        return make_operation(str(function), *operands)

    def lookup(self, family: Token, index: Expression) -> Lookup:
        return Lookup(str(family), index)

    def member_lookup(self, members: tuple[str, ...], index: Expression) -> Lookup:
        return Lookup("", index, members)

    def name(self, token: Token) -> str:
        return str(token) if token.type == "WORD" else unquote_text(token)

    def names(self, *items: Any) -> tuple[Any, ...]:
        return items

    set = names

    def pair(self, name: Token, value: Word | Literal) -> tuple[str, Constant]:
        return str(name), get_constant(value)

    def consequent(self, *parts: Any) -> tuple[Any, ...]:
        """A tuple of words and literals, or of one tuple for a set."""
        return parts

    def assignments(self, *pairs: tuple[str, Expression]) -> list[tuple[str, Expression]]:
        """A list, which distinguishes this consequent from the others."""
        return list(pairs)

    def assignment(self, name: str, expression: Expression) -> tuple[str, Expression]:
        return name, _check_depth(expression)

    def output(
        self, names: tuple[str, ...], kind: Token, low: float | None, high: float | None
    ) -> Statement:
        bounds = -math.inf if low is None else low, math.inf if high is None else high
        return Statement("output", (names, str(kind), *bounds))

    def version(self, number: Token) -> Statement:
        return Statement("version", (str(number),))

    def bound(self, sign: Token | None, token: Token) -> float:
        self.number(token)  # rejects an infinite one
        return -float(token) if sign else float(token)

    def feature(
        self, names: tuple[str, ...], kind: Token, low: float | None, high: float | None
    ) -> Statement:
        bounds = -math.inf if low is None else low, math.inf if high is None else high
        return Statement("feature", (names, str(kind), bounds))

    def categorical_feature(self, names: tuple[str, ...], *parts: Any) -> Statement:
        *categories, ellipsis = parts
        return Statement("feature", (names, tuple(map(get_constant, categories)), bool(ellipsis)))

    def actions(self, *actions: Word | Literal) -> Statement:
        return Statement("actions", tuple(map(get_constant, actions)))

    def attributes(self, action: Word | Literal, *pairs: tuple[str, Constant]) -> Statement:
        return Statement("attributes", (get_constant(action), pairs))

    def define(self, name: str, expression: Expression) -> Statement:
        return Statement("define", (name, _check_depth(expression)))

    def legal(self, expression: Expression) -> Statement:
        return Statement("legal", (_check_depth(expression),))

    def key(self, names: tuple[str, ...]) -> Statement:
        return Statement("key", names)

    def select(self, selector: Token) -> Statement:
        return Statement("select", (str(selector),))

    def rule(self, condition: Expression, consequent: tuple[Any, ...]) -> Statement:
        return Statement("rule", (_check_depth(condition), consequent))

    def default_rule(self, consequent: tuple[Any, ...]) -> Statement:
        return Statement("rule", (None, consequent))


@cache
def _get_parser() -> Lark:
    return Lark.open_from_package(
        __package__,
        "grammar.lark",
        start=["line", "expression"],
        parser="lalr",
        transformer=_TreeBuilder(),
    )


def _parse(text: str, start: str) -> Any:
    limits.require_at_most(len(text), limits.MAX_LINE_BYTES, "characters in one line")
    try:
        parsed: Any = _get_parser().parse(text, start)
        return _check_depth(parsed) if start == "expression" else parsed
    except UnexpectedCharacters as error:
        hint = ": a quote is not closed" if error.char in "\"'`" else ""
        raise InputError(
            f"column {error.column}: unexpected {quote_value(error.char)}{hint}"
        ) from None
    except UnexpectedToken as error:
        names = sorted(error.accepts or error.expected)
        expected = format_list(dict.fromkeys(_describe_terminal(name) for name in names))
        if error.token.type == "$END":
            location = f"at column {len(text) + 1}"
            raise InputError(f"it ends too early, {location}; expected {expected}") from None
        found = quote_value(error.token)
        raise InputError(f"column {error.column}: found {found}, but expected {expected}") from None


def _describe_terminal(terminal: str) -> str:
    if terminal == "$END":
        return "the end of the line"
    return _EXPECTED.get(terminal) or repr(_get_parser().get_terminal(terminal).pattern.value)


def parse_expression(text: str) -> Expression:
    return _parse(text, "expression")


def parse_consequent_parts(text: str) -> tuple[Any, ...]:
    """Parse the rest of a line after `then`."""
    return _parse(f"else {text[: _find_comment(text)]}", "line").parts[1]


def parse_statements(text: str) -> Iterator[Statement]:
    return parse_lines(split_lines(text))


def split_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line with its number. Only CR and LF end a line."""
    return enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1)


def _find_comment(line: str) -> int:
    return code.end() if (code := _CODE.match(line)) else 0


def parse_lines(lines: Iterable[tuple[int, str]]) -> Iterator[Statement]:
    parse_cached = cache(_parse)
    for number, line in lines:
        end = _find_comment(line)
        if line[:end].strip():
            with prefix_errors(f"line {number}"):
                kind, parts, _, _ = _parse_conjunctive_rule(
                    line[:end].rstrip(), parse_cached
                ) or _parse(line[:end], "line")
            yield Statement(kind, parts, number, line[end + 1 :].strip())


def _parse_conjunctive_rule(line: str, parse: Callable[[str, str], Any]) -> Statement | None:
    """Parse a conjunction one condition at a time, so that `parse` can cache repeated ones."""
    body, then, consequent = line.removeprefix("if ").rpartition(" then ")
    if not then or not line.startswith("if ") or len(line) > 1000 or re.search(r"\bor\b", body):
        return None
    try:  # a split inside quotes or brackets leaves a fragment that does not parse
        conditions = tuple(parse(part, "expression") for part in body.split(" and "))
        consequent_parts = parse(f"else {consequent}", "line").parts[1]
    except InputError:
        return None
    return Statement("rule", (make_conjunction(conditions), consequent_parts))
