"""Everything that practice can revise, and its translation into rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from rulepress.induction.relational.features import Feature
from rulepress.pro5.acquisition.induction import Policy
from rulepress.pro5.language.methods import Method, MethodStep
from rulepress.pro5.language.program import Program
from rulepress.relations.literals import (
    ALL_GOALS,
    PENDING,
    ROUTE_MODALITIES,
    Literal,
    Signature,
    Variable,
    mark_goal,
)
from rulepress.relations.routes import Link


class GoalCondition(NamedTuple):
    signature: Signature
    literals: Feature  # over the variables of `create_goal_literal(signature)`


@dataclass(frozen=True)
class Strategy:
    policy: Policy
    # For conjunctive goals: which pending goal is next.
    goal_order: tuple[GoalCondition, ...] = ()  # in descending priority
    precedences: tuple[GoalCondition, ...] = ()  # negated `Pending` literals that defer a goal
    reflexes: tuple[Method, ...] = ()

    def replace_methods(self, signature: Signature, methods: Sequence[Method]) -> Strategy:
        return replace(self, policy=self.policy | {signature: tuple(methods)})

    def create_program(self, links: Sequence[Link]) -> Program:
        """Goal order and reflexes get provisional values, which only express their order."""
        methods = [
            *(replace(m, value=-1.0 - rank) for rank, m in enumerate(self._iter_goal_methods())),
            *(replace(m, value=-1.0 - rank / 100) for rank, m in enumerate(self.reflexes)),
            *(method for methods in self.policy.values() for method in methods),
        ]
        routed = {
            literal.predicate
            for method in methods
            for literal in method.literals
            if literal.modality in ROUTE_MODALITIES
        }
        used_links = tuple(link for link in links if link.target.predicate in routed)
        return Program(tuple(methods), links=used_links)

    def _iter_goal_methods(self) -> Iterator[Method]:
        for signature, literals in self.goal_order:
            deferrals = [p.literals[0] for p in self.precedences if p.signature == signature]
            yield _create_goal_method(signature, (*literals, *deferrals))
        # The precedences may be cyclic in some task.
        for signature in dict.fromkeys(precedence.signature for precedence in self.precedences):
            yield _create_goal_method(signature, ())


def create_goal_literal(signature: Signature) -> Literal:
    predicate, arity, positive = signature
    return Literal(predicate, tuple(Variable(f"_g{index}") for index in range(arity)), positive)


def _create_goal_method(signature: Signature, conditions: Sequence[Literal]) -> Method:
    goal = create_goal_literal(signature)
    return Method(ALL_GOALS, (mark_goal(goal, PENDING), *conditions), (MethodStep("get", (goal,)),))
