"""A mutable set of facts with hash indexes, and the goals of its task."""

import math
from collections.abc import Iterable
from operator import itemgetter
from typing import Any, Protocol

from rulepress.relations.literals import (
    ACTIVE,
    ALL_GOALS,
    NEEDED,
    PENDING,
    WILDCARD,
    Fact,
    Literal,
    mark_goal,
)

type RelationKey = tuple[str, str, int]  # modality, predicate and arity
# The bound positions of a fact, counting the predicate as 0; None if all are bound.
type Positions = tuple[int, ...] | None


class RowSource(Protocol):
    def select(self, positions: Positions, key: Any) -> Iterable[Fact]:
        """Return the facts whose `itemgetter(*positions)` is `key`; for None, `key` is a fact."""

    def estimate_rows(self, positions: Positions) -> float:
        """Return the expected size of a selection, by which joins are ordered."""


class Relation:
    """Facts in insertion order. An index is built on first use and then maintained."""

    def __init__(self) -> None:
        self.rows: dict[Fact, None] = {}
        self.version = 0  # the number of updates
        self._indexes: dict[tuple[int, ...], tuple[Any, dict[Any, dict[Fact, None]]]] = {}

    def add(self, fact: Fact) -> None:
        self.rows[fact] = None
        self.version += 1
        for get_key, index in self._indexes.values():
            index.setdefault(get_key(fact), {})[fact] = None

    def discard(self, fact: Fact) -> None:
        if fact in self.rows:
            del self.rows[fact]
            self.version += 1
            for get_key, index in self._indexes.values():
                del index[get_key(fact)][fact]

    def select(self, positions: Positions, key: Any) -> Iterable[Fact]:
        if positions is None:
            return (key,) if key in self.rows else ()
        if not positions:
            return self.rows
        return (self._indexes.get(positions) or self._build_index(positions))[1].get(key, ())

    def estimate_rows(self, positions: Positions) -> float:
        if positions is None:
            return 0.1
        if not positions or not self.rows:
            return len(self.rows) + 0.2
        index = (self._indexes.get(positions) or self._build_index(positions))[1]
        return len(self.rows) / len(index)

    def _build_index(self, positions: tuple[int, ...]) -> tuple[Any, dict[Any, dict[Fact, None]]]:
        get_key, index = itemgetter(*positions), dict[Any, dict[Fact, None]]()
        for fact in self.rows:
            index.setdefault(get_key(fact), {})[fact] = None
        self._indexes[positions] = get_key, index
        return get_key, index


class State:
    """The relations that queries read.

    A goal is *pending* until `confirm_goal` is called for it, and again once it is undone.
    """

    def __init__(self, facts: Iterable[Fact] = (), goals: Iterable[Literal] = ()) -> None:
        self.relations: dict[RelationKey, Relation] = {}
        self.virtual_relations: dict[RelationKey, RowSource] = {}
        self.facts = dict.fromkeys(facts)
        self.fingerprint = 0  # the XOR of the hashes of all facts toggled so far
        self.deadline = math.inf  # the `time.monotonic` after which a long join raises TimeoutError
        self.load_relations("", self.facts)
        self.goals = dict.fromkeys(goals)
        self._goal_by_fact = {goal.fact: goal for goal in self.goals}
        self.unmet_count = sum(not self.holds(goal) for goal in self.goals)
        self.pending = dict(self.goals)
        self._needed: tuple[Fact, ...] = ()
        for goal in self.goals:
            self._get_goal_relation(mark_goal(goal)).add(goal.fact)
            self._get_goal_relation(mark_goal(goal, PENDING)).add(goal.fact)

    def get_relation(self, modality: str, fact: Fact) -> Relation:
        """Return the relation to which `fact` belongs, creating it if necessary."""
        key = modality, fact[0], len(fact) - 1
        return self.relations.get(key) or self.relations.setdefault(key, Relation())

    def get_source(self, key: RelationKey) -> RowSource:
        return self.relations.get(key) or self.virtual_relations.get(key) or _EMPTY_RELATION

    def load_relations(self, modality: str, facts: Iterable[Fact]) -> None:
        """Replace the rows of all relations of `modality`."""
        for key, relation in self.relations.items():
            for fact in list(relation.rows) if key[0] == modality else ():
                relation.discard(fact)
        for fact in facts:
            self.get_relation(modality, fact).add(fact)

    def set_needed(self, facts: tuple[Fact, ...]) -> None:
        if facts != self._needed:
            for fact in self._needed:
                self.get_relation(NEEDED, fact).discard(fact)
            for fact in facts:
                self.get_relation(NEEDED, fact).add(fact)
            self._needed = facts

    def set_active(self, goal: Literal, is_active: bool) -> None:
        relation = self._get_goal_relation(mark_goal(goal, ACTIVE))
        (relation.add if is_active else relation.discard)(goal.fact)

    def add(self, fact: Fact) -> None:
        if fact not in self.facts:
            self.facts[fact] = None
            self.get_relation("", fact).add(fact)
            self._record_change(fact, True)

    def discard(self, fact: Fact) -> None:
        if fact in self.facts:
            del self.facts[fact]
            self.get_relation("", fact).discard(fact)
            self._record_change(fact, False)

    def holds(self, literal: Literal) -> bool:
        """Test a literal whose only variables are wildcards."""
        if literal == ALL_GOALS:
            return not self.unmet_count
        if WILDCARD in literal.terms:
            return (self.find_fact(literal) is not None) == literal.positive
        return (literal.fact in self.facts) == literal.positive

    def find_fact(self, literal: Literal) -> Fact | None:
        """Return a fact that matches `literal`, which has wildcards, ignoring its sign."""
        fact = literal.fact
        positions = tuple(i for i, term in enumerate(fact) if i and term != WILDCARD)
        key = itemgetter(*positions)(fact) if positions else None
        return next(iter(self.get_relation("", fact).select(positions, key)), None)

    def confirm_goal(self, goal: Literal) -> None:
        if goal in self.pending:
            del self.pending[goal]
            self._get_goal_relation(mark_goal(goal, PENDING)).discard(goal.fact)

    def _get_goal_relation(self, marked: Literal) -> Relation:
        return self.get_relation(marked.modality, marked.fact)

    def _record_change(self, fact: Fact, is_added: bool) -> None:
        self.fingerprint ^= hash(fact)
        if (goal := self._goal_by_fact.get(fact)) is None:
            return
        if goal.positive == is_added:
            self.unmet_count -= 1
        else:
            self.unmet_count += 1
            self.pending[goal] = None
            self._get_goal_relation(mark_goal(goal, PENDING)).add(fact)


_EMPTY_RELATION = Relation()
