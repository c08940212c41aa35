"""Lifting items to features, and compressing their values."""

import numpy as np

from rulepress.induction.relational.compression import ItemTable, Pattern, compress_values
from rulepress.induction.relational.features import create_lifting, iter_chains, merge_features
from rulepress.relations.literals import WILDCARD, Literal, Variable

X, Y, SHARED = Variable("x"), Variable("y"), Variable("_0")


def describe_item(facts, objects):
    literals = [Literal.from_fact(fact.split()) for fact in facts]
    return set(iter_chains(literals, create_lifting([X, Y], objects), 2))


def test_join_of_items_about_different_objects_has_variables():
    first = describe_item(["On A B", "In A Hall", "Here Hall", "Red A"], "AB")
    second = describe_item(["On C D", "In C Yard", "Here Yard", "Red D"], "CD")
    assert first & second == {
        (Literal("On", (X, Y)),),
        (Literal("In", (X, WILDCARD)),),
        (Literal("Here", (WILDCARD,)),),
        (Literal("Here", (SHARED,)), Literal("In", (X, SHARED))),
    }


def test_merged_features_share_no_existential_variable():
    features = [(Literal("p", (X, SHARED)),), (Literal("q", (SHARED,)),)]
    first, second = merge_features(features, [X])
    assert first.terms[0] == X and first.terms[1] != second.terms[0]


def create_table(compute_values, distances=()):
    features = np.random.default_rng(0).random((400, 8)) < 0.5
    features[::4, 2] = True  # every decision has an item with this feature
    return ItemTable(
        features, np.arange(400) // 4, compute_values(features), np.ones(8), (), distances
    )


def test_compression_recovers_the_features_that_determine_the_value():
    table = create_table(lambda f: np.where(f[:, 2], np.where(f[:, 5], -1.0, -4.0), -np.inf))
    assert compress_values([table]) == [Pattern(0, (2, 5), None, -1), Pattern(0, (2,), None, -4)]


def test_compression_omits_an_action_that_always_has_a_lower_value():
    tables = [create_table(lambda f, v=value: np.full(len(f), v)) for value in (-9.0, -3.0)]
    assert compress_values(tables) == [Pattern(1, (), None, -3)]


def test_compression_selects_by_distance_where_that_determines_the_value():
    distances = np.random.default_rng(1).integers(1, 9, 400).astype(float)
    (pattern,) = compress_values([create_table(lambda f: -distances, [distances])])
    assert pattern[:3] == (0, (), 0)
