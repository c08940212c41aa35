"""The data types of programs.

A *clause* is (time, place, subject, predicate, object1, object2). A *proposition* is a connective
and two clauses, 13 consecutive terms. A *pattern* is four consecutive propositions, one for each register.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from rulepress.relations.literals import Fact
from rulepress.relations.literals import Variable as Variable


class Wildcard(Enum):
    ANY = "__"
    PLS = "PLS"  # anything but 0

    __hash__ = object.__hash__  # Enum's own is written in Python, and runs at every step


type Constant = str | int
type Term = Constant | Variable | Wildcard
type Terms = tuple[Term, ...]

ANY, PLS = Wildcard.ANY, Wildcard.PLS
REGISTERS = ("a", "b", "s", "e")
KEYWORDS = frozenset(
    {*REGISTERS, "c", "w", "k", "rule", "call", "set", "recall", "exit", "look", "do", "fail"}
)
SLOT_COUNT = 13
ANY_PATTERN: Terms = (ANY,) * (SLOT_COUNT * len(REGISTERS))
EMPTY_CLAUSE: Terms = (0,) * 6
SIMPLE, ANYTIME, ANYWHERE = "Simple", "Anytime", "Anywhere"
NOT, CAN = "Not", "Can"  # in the time slot: a fact is absent; an action is available
FAILED, DONE = "Failed", "Done"  # the connectives in which primitives report


def make_clause(predicate: Term, arguments: Sequence[Term] = (), time: Term = ANYTIME) -> Terms:
    """The clause `Predicate(subject, object1, object2)`."""
    subject, first, second = (*arguments, 0, 0, 0)[:3]
    return (time, ANYWHERE, subject, predicate, first, second)


def convert_clause_to_fact(clause: Terms) -> Fact:
    fact = (clause[3], clause[2], clause[4], clause[5])
    return fact[: 1 + max((index for index in (1, 2, 3) if fact[index] != 0), default=0)]


def make_simple_proposition(clause: Terms) -> Terms:
    return (SIMPLE, *clause, *EMPTY_CLAUSE)


def replace_register(register: str, proposition: Terms, pattern: Terms = ANY_PATTERN) -> Terms:
    """Return `pattern` with the proposition of `register` replaced."""
    start = REGISTERS.index(register) * SLOT_COUNT
    return pattern[:start] + proposition + pattern[start + SLOT_COUNT :]


class Action(NamedTuple):
    verb: str  # call, set, recall, exit, look, do or fail
    register: str = "a"
    terms: Terms = ()  # a proposition; for `do`, a clause; for `fail`, nothing


@dataclass(frozen=True)
class Rule:
    state: Terms
    goal: Terms
    action: Action
    value: float = 0.0
    comment: str = field(default="", compare=False)
    line: int = field(default=0, compare=False)

    @property
    def generality(self) -> int:
        """Distinct variables, plus wildcards. The lowest among the matching rules is chosen."""
        terms = self.state + self.goal
        return terms.count(ANY) + terms.count(PLS) + len({t for t in terms if type(t) is Variable})


@dataclass(frozen=True)
class SemanticFact:
    """A proposition in semantic memory."""

    terms: Terms
    comment: str = field(default="", compare=False)

    @property
    def is_ground(self) -> bool:
        """Whether it is one timeless clause of constants, which methods can match."""
        is_simple = self.terms[:3] == (SIMPLE, ANYTIME, ANYWHERE) and self.terms[7:] == EMPTY_CLAUSE
        return is_simple and all(isinstance(term, str | int) for term in self.terms)
