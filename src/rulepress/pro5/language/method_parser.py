"""Convert syntax trees to methods, links and literals."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from rulepress._utils.exceptions import quote_value
from rulepress.expressions.quoting import unquote_text
from rulepress.pro5 import limits
from rulepress.pro5.language.methods import Method, MethodStep
from rulepress.pro5.language.reader import Node, Reader
from rulepress.pro5.language.terms import ANY, PLS, Term
from rulepress.relations import literals as modalities
from rulepress.relations.literals import (
    EQUALS,
    WILDCARD,
    Literal,
    Variable,
    collect_variables,
    mark_goal,
)
from rulepress.relations.routes import Link

_GOAL_MODALITIES = (modalities.GOAL, modalities.PENDING, modalities.ACTIVE)
_MODALITIES = (
    *_GOAL_MODALITIES,
    *modalities.SORT_MODALITIES,
    *modalities.ROUTE_MODALITIES,
    modalities.NEEDED,
)


class MethodParser:
    def __init__(
        self,
        reader: Reader,
        parse_term: Callable[[Node], Term],
        parse_value: Callable[[Node], float],
    ) -> None:
        self._reader, self._parse_term, self._parse_value = reader, parse_term, parse_value

    def parse_method(self, node: Node, comment: str) -> Method:
        state, goal_pattern, body, *value = node.children or ()
        goal, conditions = None, tuple[Literal, ...]()
        if registers := self._get_children(goal_pattern, "w", "w(a(GOAL)) or w()", 0, 1):
            (goal_node,) = self._get_children(registers[0], "a", "a(GOAL)", 1, 1)
            goal = self._parse_fact_literal(goal_node)
        bound = set(goal.variables if goal else ())
        for child in self._get_children(state, "w", "w(find(...)) or w()", 0, 1):
            conditions = self._parse_conjunction(child, bound)
        children = self._get_children(body, "steps", "at least one step", 1)
        steps = tuple(self._parse_step(child, bound) for child in children)
        if goal is None and [step.verb for step in steps] != ["do"]:
            raise self._create_error(body, "a method without a goal has exactly one step, do(...)")
        number = self._parse_value(value[0]) if value else 0.0
        return Method(goal, conditions, steps, number, comment, self._reader.get_line(node.offset))

    def parse_link(self, node: Node) -> Link:
        usage = "link(FACT, FACT, find(...), COST)"
        first, second, condition, cost_node = self._get_children(node, "link", usage, 4, 4)
        source, target = self.parse_literal(first), self.parse_literal(second)
        is_positive_fact = source.positive and not source.modality and not target.modality
        if not is_positive_fact or source.signature != target.signature or source == target:
            raise self._create_error(node, "a link joins two different facts of one predicate")
        bound = set(source.variables)
        conditions = self._parse_conjunction(condition, bound)
        if any(c.modality in modalities.ROUTE_MODALITIES for c in conditions):
            raise self._create_error(condition, "the conditions of a link cannot refer to routes")
        self._require_bound(second, target, bound)
        if Variable(cost_node.text) in bound:
            return Link(source, target, conditions, Variable(cost_node.text))
        if (cost := self._parse_value(cost_node)) < 0:
            raise self._create_error(cost_node, "the cost of a link must not be negative")
        return Link(source, target, conditions, cost)

    def parse_literal(self, node: Node, depth: int = 0) -> Literal:
        children = node.children or ()
        if depth > 3:
            raise self._create_error(node, "too many nested modalities")
        if node.text == "Not":
            (child,) = self._get_children(node, "Not", "Not(FACT)", 1, 1)
            return self.parse_literal(child, depth + 1).negate()
        if node.text in _MODALITIES and children and children[0].children is not None:
            return self._parse_modal_literal(node, depth)
        if node.text[0] == '"':
            predicate = unquote_text(node.text)
        elif node.text[0].isalpha() and (node.children is not None or not node.text[0].islower()):
            predicate = node.text
        else:
            raise self._create_error(node, f"found {quote_value(node.text)}, but expected a fact")
        if predicate == EQUALS and len(children) != 2:
            raise self._create_error(node, "an equality takes two terms")
        return Literal(predicate, tuple(map(self._parse_argument, children)))

    def _parse_modal_literal(self, node: Node, depth: int) -> Literal:
        count = 2 if node.text == modalities.VIA else 1
        usage = f"{node.text}({', '.join(['FACT'] * count)})"
        children = self._get_children(node, node.text, usage, count, count)
        first, *others = inner = [self.parse_literal(child, depth + 1) for child in children]
        if node.text in _GOAL_MODALITIES and not first.modality:
            return mark_goal(first, node.text)
        if any(i.modality or not i.positive or i.signature != first.signature for i in inner):
            raise self._create_error(node, f"expected {usage}")
        terms = first.terms + (others[0].terms if others else ())
        return Literal(first.predicate, terms, modality=node.text)

    def _parse_argument(self, node: Node) -> Any:
        term = self._parse_term(node)
        return WILDCARD if term in (ANY, PLS) else term

    def _parse_fact_literal(self, node: Node) -> Literal:
        if (literal := self.parse_literal(node)).modality or literal.predicate == EQUALS:
            raise self._create_error(node, f"{quote_value(node.text)} is allowed only in find(...)")
        return literal

    def _parse_conjunction(self, node: Node, bound: set[Variable]) -> tuple[Literal, ...]:
        """Parse `find(...)`, and add the variables that it binds to `bound`."""
        children = self._get_children(node, "find", "find(FACT, ...)", 0)
        conditions = tuple(map(self.parse_literal, children))
        bound.update(
            collect_variables(c for c in conditions if c.positive and c.predicate != EQUALS)
        )
        for child, condition in zip(children, conditions, strict=True):
            if condition.predicate == EQUALS:
                self._require_bound(child, condition, bound)
        return conditions

    def _parse_step(self, node: Node, bound: set[Variable]) -> MethodStep:
        if node.text == "find":
            return MethodStep("find", self._parse_conjunction(node, bound))
        verb = "do" if node.text == "do" else "get"
        (child,) = self._get_children(node, verb, "get(FACT), find(FACT, ...) or do(ACTION)", 1, 1)
        literal = self._parse_fact_literal(child)
        if verb == "do" and not literal.positive:
            raise self._create_error(child, "an action cannot be negated")
        self._require_bound(child, literal, bound if literal.positive else bound | {WILDCARD})
        return MethodStep(verb, (literal,))

    def _require_bound(self, node: Node, literal: Literal, bound: Collection[Variable]) -> None:
        for term in literal.terms:
            if type(term) is Variable and term not in bound:
                raise self._create_error(
                    node,
                    f"{quote_value(term.name)} has no value here; bind it in the goal or in an "
                    "earlier find(...), or write a symbol with a capital or in double quotes",
                )

    def _get_children(
        self, node: Node, name: str, usage: str, minimum: int, maximum: int = limits.MAX_TERMS
    ) -> Sequence[Node]:
        children = node.children
        if node.text != name or children is None or not minimum <= len(children) <= maximum:
            raise self._create_error(node, f"found {quote_value(node.text)}, but expected {usage}")
        return children

    def _create_error(self, node: Node, message: str) -> Exception:
        return self._reader.create_error(node.offset, message)
