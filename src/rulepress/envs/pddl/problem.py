"""Read a PDDL problem into a task."""

from rulepress._utils.exceptions import InputError, quote_value, suggest_name
from rulepress._utils.files import PathLike, read_text, translate_file_errors
from rulepress.envs.pddl.domain import TOTAL_COST, Domain
from rulepress.envs.pddl.syntax import (
    Expression,
    iter_conjuncts,
    parse_cost,
    parse_definition,
    split_negation,
)
from rulepress.relations.literals import EQUALS, Fact, Literal
from rulepress.relations.operators import Task

_SECTIONS = (":domain", ":requirements", ":objects", ":init", ":goal", ":metric")


def load_problem(path: PathLike, domain: Domain) -> Task:
    with translate_file_errors(path):
        return parse_problem(read_text(path), domain)


def parse_problem(text: str, domain: Domain) -> Task:
    sections: dict[str, Expression] = {}
    for section in parse_definition(text, "problem")[1]:
        if section.head not in _SECTIONS:
            raise section.create_error(
                f"the section {quote_value(section.head)} is not supported in a problem; "
                + suggest_name(section.head, _SECTIONS)
            )
        if sections.setdefault(section.head, section) is not section:
            raise section.create_error(f"the section {section.head} occurs twice")
    for required in (":domain", ":init", ":goal"):
        if required not in sections:
            raise InputError(f"line 1: the problem has no ({required} ...) section")
    if (name := sections[":domain"].get_name(1, "the name of the domain")) != domain.name:
        raise sections[":domain"].create_error(
            f"the problem is for the domain {quote_value(name)}, not {quote_value(domain.name)}"
        )
    if (metric := sections.get(":metric")) and metric[1:] != ["minimize", [TOTAL_COST]]:
        raise metric.create_error("the only supported metric is: minimize (total-cost)")
    objects = dict(domain.constants)
    if ":objects" in sections:
        domain.parse_objects(sections[":objects"], objects)
    return Task(
        _parse_initial_state(sections[":init"], domain, objects),
        _parse_goals(sections[":goal"], domain, objects),
        tuple((type_name, name) for name, types in objects.items() for type_name in types),
    )


def _parse_initial_state(
    section: Expression, domain: Domain, objects: dict[str, list[str]]
) -> tuple[Fact, ...]:
    facts, values = [], dict[Fact, float]()
    for index in range(1, len(section)):
        atom, positive = split_negation(section.get_expression(index, "a fact"))
        if atom.head != EQUALS:
            fact = domain.parse_atom(atom, objects)
            if positive:
                facts.append(fact)
        elif len(atom) != 3:
            raise atom.create_error("expected (= (FUNCTION OBJECT ...) NUMBER)")
        elif (term := atom.get_expression(1, "a function")) != [TOTAL_COST]:
            key, value = domain.parse_atom(term, objects, "function"), parse_cost(atom, atom[2])
            if values.setdefault(key, value) != value:
                raise atom.create_error(f"{quote_value(' '.join(key))} has two different values")
    return (*facts, *((*key, value) for key, value in values.items()))


def _parse_goals(
    section: Expression, domain: Domain, objects: dict[str, list[str]]
) -> tuple[Literal, ...]:
    if len(section) > 2:
        raise section.create_error("combine several goals with (and ...)")
    goals: dict[Literal, None] = {}
    for conjunct in iter_conjuncts(section.get_expression(1, "the goal")):
        atom, positive = split_negation(conjunct)
        goal = Literal.from_fact(domain.parse_atom(atom, objects), positive)
        if goal.predicate == EQUALS and (goal.terms[0] == goal.terms[1]) == positive:
            continue
        if goal.predicate == EQUALS or goal.negate() in goals:
            raise conjunct.create_error("this goal is contradictory")
        goals[goal] = None
    return tuple(goals)
