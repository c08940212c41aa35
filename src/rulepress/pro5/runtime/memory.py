"""Episodic and semantic memory: propositions, found by a query."""

from collections import defaultdict
from collections.abc import Iterable

from rulepress.pro5.language.terms import ANY, PLS, Term, Terms, Variable, Wildcard


class Memory:
    def __init__(self, propositions: Iterable[Terms] = ()) -> None:
        self._members: set[Terms] = set()
        self._propositions: list[Terms] = []
        # By slot and constant; under ANY are those with a variable or a wildcard in the slot.
        self._index: dict[tuple[int, Term], list[Terms]] = defaultdict(list)
        self._indexed_count = 0
        for proposition in propositions:
            self.add(proposition)

    def add(self, proposition: Terms) -> None:
        if proposition not in self._members:
            self._members.add(proposition)
            self._propositions.append(proposition)

    def find_answers(self, query: Terms) -> list[Terms]:
        """Return the matching propositions, with their variables bound from `query`."""
        index = self._index
        for proposition in self._propositions[self._indexed_count :]:
            for slot, term in enumerate(proposition):
                index[slot, ANY if _is_unbound(term) else term].append(proposition)
        self._indexed_count = len(self._propositions)
        constant_matches, unbound_matches = self._propositions, list[Terms]()
        for slot, term in enumerate(query):
            if term != 0 and not _is_unbound(term):
                equal, unbound = index.get((slot, term), []), index.get((slot, ANY), [])
                if len(equal) + len(unbound) < len(constant_matches) + len(unbound_matches):
                    constant_matches, unbound_matches = equal, unbound
        return [
            result
            for stored in constant_matches + unbound_matches
            if (result := unify_query(query, stored))
        ]


def unify_query(query: Terms, stored: Terms) -> Terms | None:
    """In a query, 0 and __ accept anything. A slot unbound on both sides becomes 0."""
    bindings: dict[Term, Term] = {}
    for query_term, term in zip(query, stored, strict=True):
        if query_term != 0 and not _is_unbound(query_term):
            if type(term) is Variable:
                term = bindings.setdefault(term, query_term)
            if term != query_term and not _is_unbound(term):
                return None
    result = []
    for query_term, term in zip(query, stored, strict=True):
        if _is_unbound(term):
            term = bindings.get(term, 0 if _is_unbound(query_term) else query_term)
        if query_term is PLS and term == 0:
            return None
        result.append(term)
    return tuple(result)


def _is_unbound(term: Term) -> bool:
    return type(term) is Wildcard or type(term) is Variable
