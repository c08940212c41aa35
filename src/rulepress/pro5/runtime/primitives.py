"""The two primitive actions, `look` and `do`. Each returns what it reports in register `a`."""

from random import Random

from rulepress.pro5 import limits
from rulepress.pro5.language.terms import (
    ANYTIME,
    ANYWHERE,
    CAN,
    DONE,
    EMPTY_CLAUSE,
    FAILED,
    NOT,
    SIMPLE,
    Terms,
    Wildcard,
    convert_clause_to_fact,
    make_clause,
    make_simple_proposition,
    replace_register,
)
from rulepress.pro5.runtime.matching import get_constraints, satisfies_constraints
from rulepress.pro5.runtime.world import FactSet, World
from rulepress.relations.literals import Fact, Literal

ANYTHING = "Anything"  # fills the wildcards of a negated literal that holds


def convert_fact_to_clause(fact: Fact) -> Terms:
    return make_clause(fact[0], fact[1:])


def make_goal_pattern(fact: Fact) -> Terms:
    return replace_register("a", make_simple_proposition(convert_fact_to_clause(fact)))


def convert_goal_to_literal(goal: Terms) -> Literal | None:
    """Return the goal as a literal, if it is one clause of constants in register `a`."""
    time, clause = goal[1], goal[1:7]
    if time not in (ANYTIME, NOT) or Wildcard in map(type, clause):
        return None
    fact = convert_clause_to_fact(clause)
    if (goal[0], ANYTIME, *goal[2:]) != make_goal_pattern(fact):
        return None
    return Literal.from_fact(fact, time != NOT)


def execute_look(world: World, query: Terms, random: Random) -> Terms:
    """Test the first clause against the world, and fill its wildcards. If it does not hold, the
    connective becomes Failed, and a negated literal is filled from a fact that contradicts it."""
    clause, is_negated = query[1:7], query[1] == NOT
    time = clause[0] if clause[0] in (NOT, CAN) else ANYTIME
    observation = world.actions if time == CAN else world.observation
    if found := _find_clauses(observation, clause if time == ANYTIME else (ANYTIME, *clause[1:])):
        clause = (time, *random.choice(found)[1:])
    elif is_negated:
        clause = tuple(ANYTHING if type(term) is Wildcard else term for term in clause)
    holds = bool(found) != is_negated and (not is_negated or clause[1] == ANYWHERE)
    return (query[0] if holds else FAILED, *clause, *query[7:])


def count_answers(world: World, query: Terms) -> int:
    """Return the number of facts or actions among which `execute_look` draws."""
    observation = world.actions if query[1] == CAN else world.observation
    return len(_find_clauses(observation, (ANYTIME, *query[2:7])))


def observe_goal(world: World, goal: Terms, random: Random) -> Terms | None:
    """The goal for register `a`, if it is a lone clause that the world shows to be true."""
    if goal[0] != SIMPLE or goal[7:13] != EMPTY_CLAUSE:
        return None
    report = execute_look(world, goal[:13], random)
    return report if report[0] == SIMPLE else None


def execute_do(world: World, action: Terms, goal: Terms, random: Random) -> Terms:
    """Act. Report the goal if it is now true; otherwise whether the action changed anything."""
    before = world.observation
    world.step(convert_clause_to_fact(action))
    outcome = FAILED if world.observation is before else DONE
    return observe_goal(world, goal, random) or (outcome, *action, *EMPTY_CLAUSE)


def _find_clauses(observation: FactSet, clause: Terms) -> list[Terms]:
    if Wildcard not in map(type, clause):
        is_present = clause[:2] == (ANYTIME, ANYWHERE)
        return (
            [clause] if is_present and convert_clause_to_fact(clause) in observation.facts else []
        )
    facts = (
        observation.by_predicate.get(clause[3], [])
        if isinstance(clause[3], str)
        else observation.ordered
    )
    for index, slot in ((1, 2), (2, 4)):  # narrow by subject and object before building clauses
        if (term := clause[slot]) != 0 and type(term) is not Wildcard:
            facts = [fact for fact in facts if len(fact) > index and fact[index] == term]
    facts = [fact for fact in facts if len(fact) <= 1 + limits.MAX_CLAUSE_ARGUMENTS]
    constraints = get_constraints(clause)
    return [
        found
        for found in map(convert_fact_to_clause, facts)
        if satisfies_constraints(found, constraints)
    ]
