"""Indexed joins and routes against brute force."""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import dijkstra

from rulepress.relations.literals import (
    EQUALS,
    NEAREST,
    PENDING,
    VIA,
    WILDCARD,
    Literal,
    Variable,
    collect_variables,
    mark_goal,
    match_terms,
)
from rulepress.relations.query import Query
from rulepress.relations.routes import Link, attach_routes, get_route_cost
from rulepress.relations.state import State

X, Y, Z = VARIABLES = tuple(map(Variable, "xyz"))
OBJECTS = "ABC"


def create_facts(terms):
    return st.one_of(
        *(st.tuples(st.just(p), *[terms] * n) for p, n in zip("pqrs", range(4), strict=True))
    )


facts = create_facts(st.sampled_from(OBJECTS))
patterns = create_facts(st.sampled_from([*VARIABLES, *VARIABLES, "A", WILDCARD]))
literals = st.builds(Literal.from_fact, patterns, st.sampled_from([True, True, False]))


@given(
    st.lists(facts, max_size=20),
    st.lists(facts, max_size=6),
    st.lists(literals, max_size=4),
    st.data(),
)
def test_join_matches_enumeration_after_updates(initial, toggled, conditions, data):
    variables = collect_variables(c for c in conditions if c.positive)
    if len(variables) > 1 and data.draw(st.booleans()):
        conditions.append(Literal(EQUALS, tuple(variables[:2]), data.draw(st.booleans())))
    outputs = variables[: data.draw(st.integers(0, 3))]
    state, query = State(initial), Query(conditions, (), outputs)
    query.find(state)  # builds indexes, which the updates must maintain
    for fact in toggled:
        (state.discard if fact in state.facts else state.add)(fact)
    rows = [*state.facts, *((EQUALS, name, name) for name in OBJECTS)]
    expected = set()
    for values in product(OBJECTS, repeat=len(variables)):
        binding = dict(zip(variables, values, strict=True))
        if all(
            any(match_terms(c.ground(binding), row) is not None for row in rows) == c.positive
            for c in conditions
        ):
            expected.add(values[: len(outputs)])
    assert sorted(query.find(state, (), math.inf)) == sorted(expected)


def test_join_reads_a_constant_number_of_rows():
    class CountingName(str):
        hash_count = 0

        def __hash__(self):
            CountingName.hash_count += 1
            return super().__hash__()

    counts = []
    for size in (10, 1_000):
        names = [CountingName(number) for number in range(size + 1)]
        state = State((p, names[i], names[i + 1]) for i in range(size) for p in "pq")
        query = Query([Literal("q", (Y, Z)), Literal("p", (X, Y))], [X], [Z])
        query.find(state, [names[0]])
        CountingName.hash_count = 0
        assert query.find(state, [names[7]]) == [("9",)]
        counts.append(CountingName.hash_count)
    assert counts[0] == counts[1]


def test_goal_is_pending_until_confirmed_and_after_it_is_undone():
    goal = Literal("p", ("A",))
    state, query = State([goal.fact], [goal]), Query([mark_goal(goal, PENDING)])
    assert query.find(state) and state.unmet_count == 0
    state.confirm_goal(goal)
    assert not query.find(state)
    state.discard(goal.fact)
    assert query.find(state) and state.unmet_count == 1


@given(st.dictionaries(st.tuples(st.integers(0, 5), st.integers(0, 5)), st.integers(1, 9)))
def test_routes_match_scipy(lengths):
    matrix = np.zeros((6, 6))
    for edge, length in lengths.items():
        matrix[edge] = length
    expected = dijkstra(matrix, indices=0)
    state = State([("at", "van", 0), *(("road", *edge, n) for edge, n in lengths.items())])
    source, target = Literal("at", ("van", X)), Literal("at", ("van", Y))
    attach_routes(state, [Link(source, target, (Literal("road", (X, Y, Z)),), Z)])
    assert [get_route_cost(state, ("at", "van", n)) for n in range(6)] == expected.tolist()
    nearest = Query([target._replace(modality=NEAREST)], (), [Y]).find(state, (), 9)
    assert [expected[node] for (node,) in nearest] == sorted(expected[expected < math.inf])
    via = Query([Literal("at", target.terms + source.terms, modality=VIA)], [Y], [X])
    for (node,) in nearest[1:]:
        ((previous,),) = via.find(state, [node], 9)
        assert expected[previous] + lengths[previous, node] == expected[node]


def test_long_join_stops_at_the_deadline():
    state = State(("p", number) for number in range(30))
    state.deadline = 0
    with pytest.raises(TimeoutError):
        Query([Literal("p", (v,)) for v in (*VARIABLES, Variable("w"))], (), VARIABLES).find(
            state, (), math.inf
        )
