"""Cheapest routes along links, as relations that queries can read.

A `Link` is an edge between two facts of one predicate, such as At(v, x) and At(v, y). A route
starts at a fact that holds, and follows links.

- `Reachable(fact)`: the fact holds, or a route leads to it.
- `Nearest(fact)`: the same, but a query returns the answers with the cheapest routes first.
- `Via(fact, previous)`: the last link of the cheapest route to `fact` starts at `previous`.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from operator import itemgetter
from typing import Any, NamedTuple

from rulepress.relations.literals import (
    NEAREST,
    REACHABLE,
    VIA,
    Fact,
    Literal,
    Variable,
    collect_variables,
    match_terms,
)
from rulepress.relations.query import Query
from rulepress.relations.state import Positions, State


class Link(NamedTuple):
    source: Literal
    target: Literal
    conditions: tuple[Literal, ...]
    cost: float | Variable = 1.0


def attach_routes(state: State, links: Iterable[Link]) -> None:
    """Define the relations `Reachable`, `Nearest` and `Via` in `state`."""
    groups = defaultdict(list)
    for link in links:
        groups[link.source.predicate, len(link.source.terms)].append(link)
    for (predicate, arity), group in groups.items():
        graph = _Graph(state, group)
        state.virtual_relations[REACHABLE, predicate, arity] = _Reachable(graph, False)
        state.virtual_relations[NEAREST, predicate, arity] = _Reachable(graph, True)
        state.virtual_relations[VIA, predicate, 2 * arity] = _Via(graph)


def get_route_cost(state: State, fact: Fact) -> float:
    """Return the cost of the cheapest route to `fact`, whose predicate must have links."""
    relation = state.virtual_relations[REACHABLE, fact[0], len(fact) - 1]
    assert isinstance(relation, _Reachable)
    return relation.graph.get_tree(fact).get_distance(fact)


class _Graph:
    def __init__(self, state: State, links: Sequence[Link]) -> None:
        fact = links[0].source.fact
        self.arity, self._relation = len(fact) - 1, state.get_relation("", fact)
        self._state = state
        # The positions that no link changes identify the moving object.
        self.fixed_positions = tuple(
            position
            for position in range(1, len(fact))
            if all(link.source.fact[position] == link.target.fact[position] for link in links)
        )
        self.min_cost = min(0 if isinstance(link.cost, Variable) else link.cost for link in links)
        self._queries = [(link, _create_link_query(link)) for link in links]
        conditions = (condition for link in links for condition in link.conditions)
        self._inputs = list({state.get_relation(c.modality, c.fact) for c in conditions})
        self._version = 0  # of the inputs, when the successors and trees were cached
        self._successors: dict[Fact, list[tuple[Fact, float]]] = {}
        self._trees: dict[Any, _RouteTree] = {}

    def get_successors(self, fact: Fact) -> list[tuple[Fact, float]]:
        if (successors := self._successors.get(fact)) is None:
            successors = self._successors[fact] = []
            for link, query in self._queries:
                if (binding := match_terms(link.source.terms, fact[1:])) is None:
                    continue
                for answer in query.find(self._state, tuple(binding.values()), math.inf):
                    binding.update(zip(query.outputs, answer, strict=True))
                    successors.append(
                        (link.target.ground(binding), binding.get(link.cost, link.cost))
                    )
        return successors

    def get_tree(self, fact: Fact) -> _RouteTree:
        """Return the routes from the current position of the object that `fact` is about."""
        if (version := sum([relation.version for relation in self._inputs])) != self._version:
            self._version, self._successors, self._trees = version, {}, {}
        key = itemgetter(*self.fixed_positions)(fact) if self.fixed_positions else None
        sources = tuple(self._relation.select(self.fixed_positions, key))
        if (tree := self._trees.get(key)) is None or tree.sources != sources:
            tree = self._trees[key] = _RouteTree(self, sources)
        return tree

    def get_trees(self, bound: dict[int, Any]) -> list[_RouteTree]:
        """Return the trees of all objects that agree with the `bound` positions."""
        positions = tuple(position for position in self.fixed_positions if position in bound)
        key = itemgetter(*positions)(bound) if positions else None
        return list(dict.fromkeys(map(self.get_tree, self._relation.select(positions, key))))


class _RouteTree:
    """Dijkstra's algorithm, run only as far as the questions asked so far require."""

    def __init__(self, graph: _Graph, sources: tuple[Fact, ...]) -> None:
        self.sources, self._graph, self._counter = sources, graph, count()
        self.predecessors: dict[Fact, Fact] = {}
        self._distances = dict.fromkeys(sources, 0.0)
        self._heap = [(0.0, next(self._counter), source) for source in sources]
        self._expanded: list[tuple[float, Fact]] = []

    def get_distance(self, fact: Fact) -> float:
        heap, distances = self._heap, self._distances
        while heap and distances.get(fact, math.inf) > heap[0][0] + self._graph.min_cost:
            self._expand_next()
        return distances.get(fact, math.inf)

    def iter_nearest(self) -> Iterator[tuple[float, Fact]]:
        for index in count():
            while index == len(self._expanded):
                if not self._heap:
                    return
                self._expand_next()
            yield self._expanded[index]

    def _expand_next(self) -> None:
        distance, _, fact = heapq.heappop(self._heap)
        distances = self._distances
        if distance > distances[fact]:
            return
        self._expanded.append((distance, fact))
        for successor, cost in self._graph.get_successors(fact):
            if distance + cost < distances.get(successor, math.inf):
                distances[successor], self.predecessors[successor] = distance + cost, fact
                heapq.heappush(self._heap, (distance + cost, next(self._counter), successor))


class _Reachable(NamedTuple):
    graph: _Graph
    is_ordering: bool

    def select(self, positions: Positions, key: Any) -> Iterable[Fact]:
        if positions is None:
            return (key,) if self.graph.get_tree(key).get_distance(key) < math.inf else ()
        bound = _get_bound_values(positions, key)
        trees = self.graph.get_trees(bound)
        if len(bound.keys() | self.graph.fixed_positions) < self.graph.arity:
            entries = heapq.merge(*(tree.iter_nearest() for tree in trees), key=itemgetter(0))
            return (fact for _, fact in entries if all(fact[p] == bound[p] for p in bound))
        distances = {}
        for tree in trees:
            fact = tuple(bound.get(p, value) for p, value in enumerate(tree.sources[0]))
            distances[fact] = tree.get_distance(fact)
        return sorted((f for f in distances if distances[f] < math.inf), key=distances.__getitem__)

    def estimate_rows(self, positions: Positions) -> float:
        # `Nearest` precedes every literal that is expected to have more than one row.
        return 0.9 if positions is None else 1.01 if self.is_ordering else 1e9


class _Via(NamedTuple):
    graph: _Graph

    def select(self, positions: Positions, key: Any) -> Iterable[Fact]:
        bound = dict(enumerate(key)) if positions is None else _get_bound_values(positions, key)
        targets = _Reachable(self.graph, False).select(*self._restrict_to_target(bound))
        for target in targets:
            if previous := self.graph.get_tree(target).predecessors.get(target):
                row = target + previous[1:]
                if all(row[position] == value for position, value in bound.items()):
                    yield row

    def estimate_rows(self, positions: Positions) -> float:
        arity = self.graph.arity
        return 0.8 if positions is None or set(range(1, arity + 1)) <= set(positions) else 1e9

    def _restrict_to_target(self, bound: dict[int, Any]) -> tuple[Positions, Any]:
        positions = tuple(position for position in bound if 0 < position <= self.graph.arity)
        return positions, itemgetter(*positions)(bound) if positions else None


def _get_bound_values(positions: tuple[int, ...], key: Any) -> dict[int, Any]:
    return dict(zip(positions, (key,) if len(positions) == 1 else key or (), strict=False))


def _create_link_query(link: Link) -> Query:
    inputs = collect_variables([link.source])
    outputs = [v for v in collect_variables([link.target]) if v not in inputs]
    if isinstance(link.cost, Variable):
        outputs.append(link.cost)
    return Query(link.conditions, inputs, outputs)
