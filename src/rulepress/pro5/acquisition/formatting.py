"""Make acquired methods readable: remove implied literals, name variables, and add comments."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any

from rulepress.pro5.language.methods import Method, MethodStep, describe_method
from rulepress.relations.literals import (
    EQUALS,
    SORT_MODALITIES,
    WILDCARD,
    Literal,
    Variable,
    collect_variables,
)
from rulepress.relations.routes import Link
from rulepress.rl.rgoal.grounding import GroundTask

type _Column = tuple[str, str, int, int]  # modality, predicate, arity and position


class SortInference:
    """Finds the `Is` and `Can` literals that other literals imply in all reachable states."""

    def __init__(self, tasks: Sequence[GroundTask]) -> None:
        self._objects: dict[_Column, set[tuple[int, Any]]] = defaultdict(set)
        for number, task in enumerate(tasks):
            state = task.task.create_state()
            for literal in task.literals:
                state.add(literal.fact)
            for key, relation in state.relations.items():
                for fact in relation.rows:
                    for position, value in enumerate(fact[1:]):
                        self._objects[*key, position].add((number, value))

    def remove_implied(
        self, conditions: Sequence[Literal], known: Sequence[Literal], bound: Collection[Variable]
    ) -> tuple[Literal, ...]:
        """`known` are literals about reachable facts, and `bound` the variables that have values."""
        facts = [c for c in conditions if c.positive and c.modality not in SORT_MODALITIES]
        bound = {*bound, *collect_variables(c for c in facts if c.predicate != EQUALS)}
        return tuple(
            condition
            for condition in conditions
            if condition.modality not in SORT_MODALITIES
            or not set(condition.variables) <= bound
            or not self._is_implied(condition, [*known, *facts])
        )

    def _is_implied(self, sort: Literal, literals: Sequence[Literal]) -> bool:
        for position, term in enumerate(sort.terms):
            allowed = self._objects[sort.modality, sort.predicate, len(sort.terms), position]
            columns = [
                self._objects["", literal.predicate, len(literal.terms), index]
                for literal in literals
                for index, other in enumerate(literal.terms)
                if other == term and not literal.modality and literal.predicate != EQUALS
            ]
            if type(term) is Variable and not any(
                column and column <= allowed for column in columns
            ):
                return False
        return True


def simplify_method(
    method: Method, sorts: SortInference, retained_subgoals: Collection[Literal]
) -> Method:
    """Remove implied sorts, and the subgoals that are conditions, except `retained_subgoals`."""
    known = [method.goal] if method.goal else []
    conditions = sorts.remove_implied(method.conditions, known, collect_variables(known))
    conditions = tuple(c for c in conditions if not _is_subsumed(c, conditions))
    known += [literal for literal in conditions if literal.positive]
    steps = []
    for verb, literals in method.steps:
        if verb == "find":
            literals = sorts.remove_implied(literals, known, collect_variables(known))
        if verb != "get" or literals[0] not in conditions or literals[0] in retained_subgoals:
            steps.append(MethodStep(verb, literals))
    bound = method.goal.variables if method.goal else []
    return replace(method, conditions=_order_conditions(conditions, bound), steps=tuple(steps))


def annotate_method(method: Method) -> Method:
    """Name the variables, and add the method's description to its comment."""
    literals = [*method.steps[-1].literals, *filter(None, [method.goal]), *method.literals]
    occurrences = [variable for literal in literals for variable in literal.variables]
    unused = [variable for variable in occurrences if occurrences.count(variable) == 1]
    named = [variable for variable in collect_variables(literals) if variable not in unused]
    method = method.substitute(_name_variables(named) | dict.fromkeys(unused, WILDCARD))
    return replace(method, comment=f"{method.comment}\n{describe_method(method)}".strip())


def simplify_link(link: Link, sorts: SortInference) -> Link:
    conditions = sorts.remove_implied(link.conditions, [link.source], link.source.variables)
    names = _name_variables(collect_variables([link.source, link.target, *conditions]))
    return Link(
        link.source.substitute(names),
        link.target.substitute(names),
        tuple(condition.substitute(names) for condition in conditions),
        names.get(link.cost, link.cost),
    )


def _is_subsumed(literal: Literal, conditions: Sequence[Literal]) -> bool:
    """Return whether another condition equals `literal` except where that has wildcards."""
    return literal.positive and any(
        other != literal
        and (other.signature, other.modality) == (literal.signature, literal.modality)
        and all(
            own in (term, WILDCARD) for own, term in zip(literal.terms, other.terms, strict=True)
        )
        for other in conditions
    )


def _order_conditions(
    conditions: Sequence[Literal], bound: Iterable[Variable]
) -> tuple[Literal, ...]:
    """Order for reading: each literal continues from the variables that are already known."""
    known, remaining, ordered = set(bound), list(conditions), []
    while remaining:
        literal = min(
            remaining,
            key=lambda c: (not c.positive, bool(known and c.terms) and known.isdisjoint(c.terms)),
        )
        remaining.remove(literal)
        ordered.append(literal)
        known.update(literal.variables)
    return tuple(ordered)


def _name_variables(variables: Sequence[Variable]) -> dict[Any, Any]:
    """Keep the names of PDDL parameters, and give the other variables single letters."""
    names: dict[Any, Any] = {}
    for variable in variables:
        name = re.sub(r"\W", "_", variable.name[1:]) if variable.name != "?" else "cost"
        if variable.name[0] == "?" and name[0].islower() and Variable(name) not in names.values():
            names[variable] = Variable(name)
    letters: Iterator[str] = chain("xyzuvwpqrt", (f"x{number}" for number in count(1)))
    free = (variable for variable in map(Variable, letters) if variable not in names.values())
    for variable in variables:
        if variable not in names:
            names[variable] = next(free)
    return names
