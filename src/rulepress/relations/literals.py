"""Facts, and literals: facts that may contain variables, be negated, or have a modality."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple


class Variable(NamedTuple):
    name: str


type Fact = tuple[Any, ...]  # a predicate, then its arguments; actions have this form too
type Binding = dict[Any, Any]  # from variables to objects
type Signature = tuple[str, int, bool]  # predicate, arity and sign

WILDCARD = Variable("__")  # matches any object, independently at each occurrence
EQUALS = "="

# A modality selects the relation that a literal is matched against; "" is the current state.
TYPE = "Is"  # the declared types of objects
AVAILABLE = "Can"  # the actions that the environment lists
GOAL = "Goal"  # the goals of the task
PENDING = "Pending"  # the goals not yet confirmed
ACTIVE = "Active"  # the goals on the stack
NEEDED = "Needed"  # the subgoals of the calling method
REACHABLE, NEAREST, VIA = "Reachable", "Nearest", "Via"  # see `routes`
SORT_MODALITIES = (TYPE, AVAILABLE)
ROUTE_MODALITIES = (REACHABLE, NEAREST, VIA)


class Literal(NamedTuple):
    """In a negated literal, a variable that no positive literal binds acts as a wildcard."""

    predicate: str
    terms: tuple[Any, ...] = ()
    positive: bool = True
    modality: str = ""

    @classmethod
    def from_fact(cls, fact: Fact, positive: bool = True, modality: str = "") -> Literal:
        return cls(fact[0], fact[1:], positive, modality)

    @property
    def fact(self) -> Fact:
        return (self.predicate, *self.terms)

    @property
    def signature(self) -> Signature:
        return self.predicate, len(self.terms), self.positive

    @property
    def variables(self) -> list[Variable]:
        return [term for term in self.terms if type(term) is Variable and term != WILDCARD]

    def substitute(self, binding: Mapping[Any, Any]) -> Literal:
        terms = tuple([binding.get(term, term) for term in self.terms])
        return Literal(self.predicate, terms, self.positive, self.modality)

    def ground(self, binding: Mapping[Any, Any]) -> Fact:
        return (self.predicate, *[binding.get(term, term) for term in self.terms])

    def negate(self) -> Literal:
        return self._replace(positive=not self.positive)


ALL_GOALS = Literal("AllGoals")  # holds when every goal of the task holds


def collect_variables(literals: Iterable[Literal]) -> list[Variable]:
    """Return the distinct variables in order of first occurrence."""
    return list(dict.fromkeys(variable for literal in literals for variable in literal.variables))


def match_terms(terms: Sequence[Any], objects: Sequence[Any]) -> Binding | None:
    """Return the binding that makes `terms` equal to `objects`, or None."""
    if len(terms) != len(objects):
        return None
    binding: Binding = {}
    for term, value in zip(terms, objects, strict=True):
        if type(term) is not Variable:
            if term != value:
                return None
        elif term != WILDCARD and binding.setdefault(term, value) != value:
            return None
    return binding


def mark_goal(goal: Literal, modality: str = GOAL) -> Literal:
    """Return the literal that matches `goal` in the `GOAL`, `PENDING` or `ACTIVE` relation."""
    return Literal(goal.predicate, goal.terms, True, modality + ("" if goal.positive else " Not"))


def sort_facts(facts: Iterable[Fact]) -> list[Fact]:
    """Return `facts` in an order that is independent of the hash seed."""
    facts = list(facts)
    try:
        return sorted(facts)
    except TypeError:  # integers and strings at one position
        return sorted(facts, key=repr)
