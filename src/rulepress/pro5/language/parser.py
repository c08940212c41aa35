"""Convert syntax trees to facts, rules and goals."""

import re
from collections.abc import Iterator

from rulepress._utils.exceptions import InputError, format_count, quote_value, suggest_name
from rulepress.expressions.quoting import unquote_text
from rulepress.pro5 import limits
from rulepress.pro5.language.method_parser import MethodParser
from rulepress.pro5.language.methods import Method
from rulepress.pro5.language.reader import Node, Reader
from rulepress.pro5.language.terms import (
    ANY,
    ANY_PATTERN,
    ANYTIME,
    CAN,
    KEYWORDS,
    NOT,
    PLS,
    REGISTERS,
    Action,
    Rule,
    SemanticFact,
    Term,
    Terms,
    Variable,
    convert_clause_to_fact,
    make_clause,
    make_simple_proposition,
    replace_register,
)
from rulepress.relations.literals import Fact
from rulepress.relations.routes import Link

# The registers that each verb may name.
VERBS = {"call": REGISTERS, "set": REGISTERS, "exit": REGISTERS, "recall": ("e",), "look": ("a",)}
_INTEGER = re.compile(r"[-+]?[0-9]+")


class Parser:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self._terms: dict[str, Term] = {"__": ANY, "PLS": PLS, "+": PLS}
        self._method_parser = MethodParser(reader, self._parse_term, self._parse_value)

    def parse_statements(self) -> Iterator[SemanticFact | Rule | Method | Link]:
        for node, comment in self.reader.read_statements():
            match node.text, node.children:
                case "k", (register,):
                    yield SemanticFact(self._parse_register(register, ("e",))[1], comment)
                case "rule", (_, _, body) | (_, _, body, _) if body.text == "steps":
                    yield self._method_parser.parse_method(node, comment)
                case "link", _:
                    yield self._method_parser.parse_link(node)
                case "rule", (_, _, _) | (_, _, _, _):
                    yield self._parse_rule(node, comment)
                case "k", _:
                    raise self._create_error(node, "a fact is written k(e(...))")
                case "rule", _:
                    raise self._create_error(node, "a rule is written rule(w(...), w(...), action)")
                case _:
                    raise self._create_expectation_error(node, "rule(...), k(...) or name = ...")

    def parse_goal(self) -> Terms:
        nodes = self.reader.read_expressions()
        if len(nodes) == 1 and nodes[0].text == "w":
            nodes = nodes[0].children or ()
        if (pattern := self._parse_registers(nodes)) == ANY_PATTERN:
            raise InputError("it asks for nothing; name a register, as in a(Socrates, Mortal)")
        for node in self._iter_variables(nodes):
            raise self._create_error(
                node,
                f"{quote_value(node.text)} is a variable, which a goal cannot hold; "
                "write PLS for any value, or a symbol with a capital or in double quotes",
            )
        return pattern

    def parse_demonstration(self) -> Iterator[tuple[int, int | Fact]]:
        """Yield text offsets with the seed of a `world(3)` or the action of a `do(...)`."""
        for node, _ in self.reader.read_statements():
            match node.text, node.children:
                case "world", (child,) if (
                    isinstance(seed := self._parse_term(child), int) and seed >= 0
                ):
                    yield node.offset, seed
                case "do", (child,) if child.children and child.text != "c":
                    yield node.offset, self._method_parser.parse_literal(child).fact
                case "do", (_, *_):
                    yield node.offset, convert_clause_to_fact(self._parse_clause(node))
                case _:
                    raise self._create_expectation_error(node, "world(SEED) or do(Action(...))")

    def _create_error(self, node: Node, message: str) -> InputError:
        return self.reader.create_error(node.offset, message)

    def _create_expectation_error(self, node: Node, expected: str) -> InputError:
        found = node.text + ("" if node.children is None else "(...)")
        return self._create_error(node, f"found {quote_value(found)}, but expected {expected}")

    def _parse_rule(self, node: Node, comment: str) -> Rule:
        first, second, third, *value = node.children or ()
        state, goal, action = (
            self._parse_pattern(first),
            self._parse_pattern(second),
            self._parse_action(third),
        )
        unbound = {t for t in action.terms if type(t) is Variable}.difference(state, goal)
        for used in self._iter_variables(third.children or ()) if unbound else ():
            if Variable(used.text) in unbound:
                raise self._create_error(
                    used,
                    f"the variable {quote_value(used.text)} is in neither pattern, so it has no value; "
                    "symbols start with a capital, and PLS stands for any value",
                )
        number = self._parse_value(value[0]) if value else 0.0
        return Rule(state, goal, action, number, comment, self.reader.get_line(node.offset))

    def _iter_variables(self, nodes: tuple[Node, ...]) -> Iterator[Node]:
        for node in nodes:
            if node.children is not None:
                yield from self._iter_variables(node.children)
            elif type(self._parse_term(node)) is Variable:
                yield node

    def _parse_value(self, node: Node) -> float:
        try:
            if node.children is None and abs(value := float(node.text)) < 1e100:
                return value
        except ValueError:
            pass
        raise self._create_expectation_error(node, "the rule's value, a number of size under 1e100")

    def _parse_action(self, node: Node) -> Action:
        match node.text, node.children:
            case "fail", None | ():
                return Action("fail")
            case "do", (_, *_):
                return Action("do", "a", self._parse_clause(node))
            case verb, (argument,) if verb in VERBS:
                return Action(verb, *self._parse_register(argument, VERBS[verb]))
            case verb, _ if verb in VERBS:
                raise self._create_error(
                    node, f"{verb} takes one register: {verb}({VERBS[verb][0]}(...))"
                )
            case "do" | "fail", _:
                raise self._create_error(node, "write do(Action(...)), or fail alone")
            case "return", _:
                raise self._create_error(
                    node, "a met goal returns by itself; to leave sooner, use exit"
                )
        suggestion = suggest_name(node.text, [*VERBS, "do", "fail", "steps"])
        raise self._create_error(node, f"unknown action {quote_value(node.text)}; {suggestion}")

    def _parse_pattern(self, node: Node) -> Terms:
        if node.text != "w" or node.children is None:
            raise self._create_expectation_error(node, "a pattern, w(...)")
        return self._parse_registers(node.children)

    def _parse_registers(self, nodes: tuple[Node, ...]) -> Terms:
        pattern, seen = ANY_PATTERN, set()
        for node in nodes:
            if node.text in seen:
                raise self._create_error(node, f"the register {node.text} is named twice")
            seen.add(node.text)
            pattern = replace_register(*self._parse_register(node, REGISTERS), pattern)
        return pattern

    def _parse_register(self, node: Node, allowed: tuple[str, ...]) -> tuple[str, Terms]:
        if node.text not in allowed or node.children is None:
            raise self._create_expectation_error(
                node, " or ".join(f"{name}(...)" for name in allowed)
            )
        match node.children:
            case (connective, first, second) if first.children or second.children:
                clauses = self._parse_compound_clause(first) + self._parse_compound_clause(second)
                return node.text, (self._parse_term(connective), *clauses)
        return node.text, make_simple_proposition(self._parse_clause(node))

    def _parse_compound_clause(self, node: Node, depth: int = 0) -> Terms:
        """`c(clause)`, `Not(clause)`, `Can(clause)`, or `Predicate(subject, object1, object2)`."""
        if depth > limits.MAX_NESTING:
            raise self._create_error(
                node, f"too many levels of brackets: the limit is {limits.MAX_NESTING}"
            )
        if node.children is None:
            raise self._create_expectation_error(node, "a clause, c(...)")
        if node.text == "c":
            return self._parse_clause(node, depth + 1)
        if node.text in (NOT, CAN):
            time, *rest = self._parse_clause(node, depth + 1)
            if time != ANYTIME:
                raise self._create_error(
                    node, f"{node.text} occupies the time slot, so its clause cannot have a time"
                )
            return (node.text, *rest)
        predicate = self._parse_term(node._replace(children=None))
        if type(predicate) is Variable and len(node.text) > 1 and node.text not in KEYWORDS:
            predicate = node.text  # before a parenthesis, a lower-case name is a symbol
        if type(predicate) is not str:
            raise self._create_expectation_error(node, "c(...) or Predicate(...)")
        if len(node.children) > limits.MAX_CLAUSE_ARGUMENTS:
            raise self._create_error(
                node, f"a predicate takes at most {limits.MAX_CLAUSE_ARGUMENTS} terms"
            )
        return make_clause(predicate, [self._parse_term(child) for child in node.children])

    def _parse_clause(self, parent: Node, depth: int = 0) -> Terms:
        """Parse the clause formed by the children of `parent`."""
        nodes = parent.children or ()
        if len(nodes) == 1 and nodes[0].children is not None:
            return self._parse_compound_clause(nodes[0], depth)
        terms = tuple([self._parse_term(node) for node in nodes])
        if len(terms) == 6:
            return terms
        if len(terms) in (1, 2):
            return make_clause(terms[-1], terms[:-1])
        raise self._create_error(
            parent,
            f"this clause has {format_count(len(terms), 'term')}; write six (time, place, subject, "
            "predicate, object, object), two (subject, predicate), one, or Predicate(subject, ...)",
        )

    def _parse_term(self, node: Node) -> Term:
        if node.children is not None:
            raise self._create_expectation_error(
                node, "a single term; two clauses need a connective before them"
            )
        if (term := self._terms.get(node.text)) is None:
            term = self._terms[node.text] = self._create_term(node)
        return term

    def _create_term(self, node: Node) -> Term:
        text = node.text
        if text[0] == '"':
            return unquote_text(text)
        if text[0].isalpha():
            return Variable(text) if text[0].islower() else text
        if not _INTEGER.fullmatch(text):
            raise self._create_expectation_error(
                node, "a Symbol, a variable, an integer, PLS or __"
            )
        if len(text.lstrip("+-")) > limits.MAX_DIGITS:
            raise self._create_error(node, f"too many digits: the limit is {limits.MAX_DIGITS}")
        return int(text)
