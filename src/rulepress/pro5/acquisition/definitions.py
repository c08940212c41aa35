"""Goals that stand for a conjunction, such as Delivered for "At(c, p) wherever Destination(c, p)"."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import permutations, product
from typing import NamedTuple

from rulepress.pro5.acquisition.strategy import create_goal_literal
from rulepress.pro5.language.methods import Method
from rulepress.pro5.runtime.world import FactSet
from rulepress.relations.literals import ALL_GOALS, PENDING, Fact, Literal, match_terms

MAX_ARITY = 3


class Definition(NamedTuple):
    """`goal` holds exactly if `consequent` holds for every fact that matches `antecedent`."""

    goal: Fact
    antecedent: Literal
    consequent: Literal

    def expand_goals(self, state: FactSet) -> tuple[Literal, ...]:
        facts = state.by_predicate.get(self.antecedent.predicate, ())
        bindings = (match_terms(self.antecedent.terms, fact[1:]) for fact in facts)
        return tuple(self.consequent.substitute(b) for b in bindings if b is not None)

    def is_consistent(self, state: FactSet) -> bool:
        holds = all((g.fact in state.facts) == g.positive for g in self.expand_goals(state))
        return holds == (self.goal in state.facts)

    def convert_methods(self, methods: Iterable[Method]) -> Iterator[Method]:
        """Turn methods for `AllGoals` into methods for the defined goal."""
        for method in methods:
            if (
                method.goal != ALL_GOALS
                or method.subgoals[0].signature != self.consequent.signature
            ):
                continue
            binding = match_terms(self.consequent.terms, method.subgoals[0].terms) or {}
            unmet = self.antecedent.substitute(binding), method.subgoals[0].negate()
            others = [c for c in method.conditions if not c.modality.startswith(PENDING)]
            conditions = tuple(dict.fromkeys([*unmet, *others]))
            yield replace(method, goal=Literal.from_fact(self.goal), conditions=conditions)


def find_definitions(
    goal: Fact, states: Sequence[FactSet], fluent_predicates: Collection[str]
) -> list[Definition]:
    """Return the definitions of the nullary `goal` that no state in `states` contradicts."""
    signatures = sorted({(f[0], len(f) - 1) for state in states for f in state.facts})
    atoms = [create_goal_literal((*key, True)) for key in signatures if 0 < key[1] <= MAX_ARITY]
    fluents = [atom for atom in atoms if atom.predicate in fluent_predicates]
    candidates = [Definition(goal, atom, atom.negate()) for atom in fluents]
    for static, fluent in product(atoms, fluents):
        if static not in fluents and len(static.terms) == len(fluent.terms):
            for terms, positive in product(permutations(fluent.terms), (True, False)):
                antecedent = static._replace(terms=terms)
                candidates.append(Definition(goal, antecedent, fluent._replace(positive=positive)))
    return [candidate for candidate in candidates if all(map(candidate.is_consistent, states))]
