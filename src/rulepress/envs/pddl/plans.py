"""Replay and format plans. Replay uses plain sets, independently of the indexed simulator."""

from collections.abc import Sequence

from rulepress._utils.exceptions import CheckError
from rulepress.envs.pddl.domain import TOTAL_COST, Domain
from rulepress.relations.literals import EQUALS, TYPE, Fact, Literal, Variable
from rulepress.relations.operators import Task


def format_atom(fact: Fact) -> str:
    return f"({' '.join(map(str, fact))})"


def format_goal(goal: Literal) -> str:
    return format_atom(goal.fact) if goal.positive else f"(not {format_atom(goal.fact)})"


def format_plan(domain: Domain, plan: Sequence[Fact], cost: float) -> str:
    kind = "general" if TOTAL_COST in domain.functions else "unit"
    lines = [*map(format_atom, plan), f"; cost = {cost:.15g} ({kind} cost)"]
    return "\n".join(lines) + "\n"


def replay_plan(domain: Domain, task: Task, plan: Sequence[Fact]) -> float:
    """Return the cost of `plan`. Raise `CheckError` unless it is valid and achieves all goals."""
    facts, types, total_cost = set(task.facts), set(task.types), 0.0
    values = {fact[:-1]: fact[-1] for fact in task.facts if fact[0] in domain.functions}
    for number, action in enumerate(plan, 1):
        prefix = f"step {number} of the plan, {format_atom(action)},"
        operator = domain.operators.get(action[0])
        if operator is None or len(operator.action.terms) != len(action) - 1:
            raise CheckError(f"{prefix} is not an action of the domain")
        binding = dict(zip(operator.action.terms, action[1:], strict=True))
        for literal in operator.preconditions:
            fact = literal.ground(binding)
            if literal.modality == TYPE:
                is_true = fact in types
            elif literal.predicate in domain.functions:
                is_true = fact[:-1] in values
                total_cost += values.get(fact[:-1], 0)
            else:
                is_true = fact[1] == fact[2] if literal.predicate == EQUALS else fact in facts
            if is_true != literal.positive:
                raise CheckError(f"{prefix} requires {format_goal(literal.substitute(binding))}")
        facts.difference_update(literal.ground(binding) for literal in operator.deletions)
        facts.update(literal.ground(binding) for literal in operator.additions)
        if not isinstance(operator.cost, Variable):
            total_cost += operator.cost
    for goal in task.goals:
        if (goal.fact in facts) != goal.positive:
            raise CheckError(f"the plan does not achieve {format_goal(goal)}")
    return total_cost
