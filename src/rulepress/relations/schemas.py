"""What the structure of a set of operators implies: static predicates, links and schemas."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rulepress.relations.literals import (
    ACTIVE,
    WILDCARD,
    Literal,
    Signature,
    Variable,
    collect_variables,
    mark_goal,
)
from rulepress.relations.operators import Operator
from rulepress.relations.routes import Link

CLOSED_GATE_FACTOR = 50  # of the cost of a link


class Schema(NamedTuple):
    """One option for a goal: bind `variables`, achieve `subgoals`, and apply the operator."""

    operator_index: int
    goal: Literal  # one of the operator's effects
    variables: tuple[Variable, ...]
    static_conditions: tuple[Literal, ...]
    subgoals: tuple[Literal, ...]
    # Looked up only after the subgoals, which may change them: counters such as a fuel level.
    late_conditions: tuple[Literal, ...]


class ActionModel:
    def __init__(self, operators: Sequence[Operator]) -> None:
        self.operators = tuple(operators)
        self.fluents = {(e.predicate, len(e.terms)) for op in operators for e in op.effects}
        self.constants = {
            term
            for operator in operators
            for literal in (operator.action, *operator.preconditions, *operator.effects)
            for term in literal.terms
            if type(term) is not Variable
        }
        self.moving_signatures = {t.signature for op in operators for _, t in iter_moves(op)}
        self.links = self._derive_links()
        self.linked_signatures = {link.target.signature for link in self.links}
        self.schemas = [s for index in range(len(operators)) for s in self._derive_schemas(index)]
        self.schemas_by_goal: dict[Signature, list[int]] = defaultdict(list)
        for index, schema in enumerate(self.schemas):
            self.schemas_by_goal[schema.goal.signature].append(index)

    def is_fluent(self, literal: Literal) -> bool:
        return not literal.modality and (literal.predicate, len(literal.terms)) in self.fluents

    def _derive_links(self) -> list[Link]:
        """Return the moves of each predicate for which some move depends on a static relation."""
        links, constrained = list[Link](), set()
        for operator in self.operators:
            static = tuple(p for p in operator.preconditions if not self.is_fluent(p))
            bound = set(collect_variables(p for p in static if p.positive))
            cost = operator.cost if isinstance(operator.cost, Variable) else max(operator.cost, 0)
            for source, target in iter_moves(operator):
                new_variables = set(target.variables) - set(source.variables)
                if new_variables <= bound:
                    links += self._iter_gated_links(operator, Link(source, target, static, cost))
                    if any(not p.modality and new_variables & set(p.variables) for p in static):
                        constrained.add(target.signature)
        return [link for link in dict.fromkeys(links) if link.target.signature in constrained]

    def _iter_gated_links(self, operator: Operator, link: Link) -> Iterator[Link]:
        """A *gate*, such as a lock, is a fluent precondition on the position that the move keeps.

        Routes avoid closed gates where they can, and always one that is being opened.
        """
        source, target = set(link.source.variables), set(link.target.variables)
        changed = {effect.predicate for effect in operator.effects}
        gates = tuple(
            precondition
            for precondition in operator.preconditions
            if self.is_fluent(precondition)
            and precondition.predicate not in changed
            and (source ^ target).intersection(precondition.terms)
            and WILDCARD not in precondition.terms
        )
        yield link._replace(conditions=link.conditions + gates)
        if gates:
            inactive = tuple(mark_goal(gate, ACTIVE).negate() for gate in gates)
            cost = link.cost if isinstance(link.cost, Variable) else link.cost * CLOSED_GATE_FACTOR
            yield link._replace(conditions=link.conditions + inactive, cost=cost)

    def _derive_schemas(self, index: int) -> Iterator[Schema]:
        operator = self.operators[index]
        for goal in operator.effects:
            late_variables = set[Variable]()
            for source, target in iter_moves(operator):
                others = [p for p in operator.preconditions if p != source and self.is_fluent(p)]
                changing = set(source.variables) ^ set(target.variables)
                if changing.isdisjoint(collect_variables([goal, *others])):
                    late_variables |= changing
            for deferred in (late_variables, set()) if late_variables else (late_variables,):
                late = tuple(p for p in operator.preconditions if deferred & set(p.variables))
                early = [p for p in operator.preconditions if p not in late]
                subgoals = tuple(filter(self.is_fluent, early))
                if goal not in subgoals and (subgoals or not late):
                    named = [
                        goal,
                        *(p for p in early if p.positive),
                        *[operator.action] * (not late),
                    ]
                    static = tuple(p for p in early if p not in subgoals)
                    yield Schema(
                        index, goal, tuple(collect_variables(named)), static, subgoals, late
                    )


def iter_moves(operator: Operator) -> Iterator[tuple[Literal, Literal]]:
    """Yield each precondition that the operator replaces by a fact of the same predicate."""
    for source in operator.deletions:
        for target in operator.additions if source in operator.preconditions else ():
            if source.signature == target.signature and source != target:
                yield source, target
