"""Both pattern methods, and the selector that they share."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import list_states, load_python_export
from hypothesis import given
from hypothesis import strategies as st

import rulepress
from rulepress import Table
from rulepress._utils import parallel
from rulepress.induction.clustering import learner
from rulepress.induction.item_encoding import ItemEncoding
from rulepress.induction.items import CONSTANT, ValuedPattern
from rulepress.induction.patterns.kernels import hill_climb
from rulepress.induction.patterns.model import PatternModel
from rulepress.induction.problem import InductionProblem
from rulepress.rules.loader import parse_rules

sys.path.append(str(Path(__file__).parents[2] / "experiments"))
from generators import PAPER

GRID = np.argwhere(np.ones((5, 5)))
GRID_VALUES = [4 if (x, y) == (3, 3) else 3 if y == 3 else 2 if x == y else 1 for x, y in GRID]


def create_items(table, variables):
    return ItemEncoding(InductionProblem.from_table(table), variables=variables).items


def format_patterns(rules):
    return rulepress.export(rules, "patterns").split()


@st.composite
def value_tables(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    count, width = draw(st.integers(1, 60)), draw(st.integers(1, 5))
    states = random.integers(draw(st.integers(1, 6)), size=(count, width))
    values = draw(
        st.sampled_from(
            [random.integers(-2, 3, count), random.normal(size=count), 1e9 + states[:, 0] / 10]
        )
    )
    return Table.from_values(states, values)


def compute_test_error(noise, trials, **options):
    errors, sizes = [], []
    for seed in range(trials):
        random = np.random.default_rng(seed)
        (seen, values), (states, true) = PAPER.draw_items(80, random), PAPER.draw_items(800, random)
        rules = rulepress.extract(
            Table.from_values(seen, values + random.normal(0, noise, 80)), **options
        )
        errors.append(np.mean((rules.predict(states) - true) ** 2))
        sizes.append(len(rules))
    return np.mean(errors), np.mean(sizes)


def evaluate_condition(codes, condition):
    position, other, code = condition
    return codes[position] == (code if other == CONSTANT else codes[other])


@pytest.mark.parametrize("value_first", [False, True])
@pytest.mark.parametrize(("width", "alphabet"), [(2, 2), (7, 4), (30, 300)])
def test_an_iteration_matches_the_reference(monkeypatch, value_first, width, alphabet):
    monkeypatch.setattr(learner, "CHUNK_SIZE", 700)
    random = np.random.default_rng(width)
    table = Table.from_values(
        random.integers(alphabet, size=(1500, width)), random.integers(4, size=1500) / 4
    )
    items = create_items(table, variables=False)
    references = [
        ValuedPattern(items.get_full_pattern(i)[i % 3 :: 1 + i % 2], float(items.values[i]), 0)
        for i in range(4)
    ]
    references.append(ValuedPattern(((1, 0, 0),), 0.3, 0))

    def distance(reference, item):
        mismatches = sum(not evaluate_condition(items.codes[:, item], c) for c in reference.pattern)
        error, wildcards = abs(reference.value - items.values[item]), width - len(reference.pattern)
        error = error if error > 0.1 else 0
        return (error, mismatches, wildcards) if value_first else (mismatches, wildcards, error)

    nearest = np.array(
        [min(range(5), key=lambda r: distance(references[r], i)) for i in range(len(items))]
    )
    with parallel.open_thread_pool() as run:
        clustering = learner.Clustering(items, 0.1, value_first, run)
        joins, _ = clustering.run_iteration(references)
        chosen = clustering.select_farthest_first(4, random)
    assert np.array_equal(clustering.nearest, nearest)
    for index, join_items in enumerate(joins):
        rows = np.flatnonzero(nearest == index)
        mean = len(rows) and pytest.approx(
            np.average(items.values[rows], weights=items.weights[rows])
        )
        assert join_items == ((items.join_items(rows, 1), mean, len(rows)) if len(rows) else None)
    for count in range(1, 4):
        distances = [
            min(distance(clustering.create_singleton(c), i) for c in chosen[:count])
            for i in range(len(items))
        ]
        assert distances[chosen[count]] == max(distances)


@pytest.mark.parametrize("seed", range(5))
def test_hill_climbing_ends_in_a_local_optimum(seed):
    random = np.random.default_rng(seed)
    states = random.integers(3, size=(150, 4))
    values = 2 * (states[:, 0] == states[:, 1]) + (states[:, 2] == 1) + random.normal(0, 0.1, 150)
    items = create_items(Table.from_values(states, values), variables=True)
    model = PatternModel(
        items, {((2, CONSTANT, 1),): 1.5, ((0, CONSTANT, 0), (3, CONSTANT, 2)): 0.5}
    )
    conditions, chosen = [*items.get_full_pattern(seed * 7), (1, 0, 0)], np.zeros(5, bool)
    scratch = np.empty(len(items), np.int16), np.empty((6, 3))
    gain, _ = hill_climb(model.predictions, np.array(conditions), np.zeros(5), chosen, *scratch)

    def compute_gain_reference(flags):
        """The error is quadratic in the new pattern's value, so three points give its least."""
        errors = []
        for value in (-1, 0, 1):
            valued = [
                *model.get_values().items(),
                ([c for c, f in zip(conditions, flags, strict=True) if f], value),
            ]
            levels = np.array(
                [
                    [len(p) if all(evaluate_condition(i, c) for c in p) else -1 for p, _ in valued]
                    for i in items.codes.T
                ]
            )
            top = levels == levels.max(axis=1, keepdims=True)
            errors.append(
                items.weights @ (items.values - top @ [v for _, v in valued] / top.sum(axis=1)) ** 2
            )
        a, b, c = np.polyfit([-1, 0, 1], errors, 2)
        return model.compute_error() - (c - b * b / (4 * a) if a > 1e-9 else c)

    assert gain == pytest.approx(compute_gain_reference(chosen))
    assert all(
        compute_gain_reference(chosen ^ flip) <= gain + 1e-6 for flip in np.eye(5, dtype=bool)
    )


@pytest.mark.parametrize(("noise", "max_error"), [(0, 0.012), (0.2, 0.025)])
def test_patterns_recover_the_papers_rules(noise, max_error):
    error, size = compute_test_error(noise, 25)
    assert error <= max_error
    assert size <= 9


def test_clusters_tolerate_noise_unless_value_tolerance_is_zero():
    assert compute_test_error(0.05, 20, method="clusters")[0] < 0.15
    assert compute_test_error(0.05, 20, method="clusters", value_tolerance=0)[0] > 1


@pytest.mark.parametrize("options", [{"method": "clusters", "k": 1}, {"method": "patterns"}])
def test_equal_positions_join_to_a_variable(options):
    table = Table.from_values([[1, 1, 1], [1, 2, 2], [1, 3, 3]], [5, 5, 5])
    assert format_patterns(rulepress.extract(table, **options)) == ["(1,X,X):5"]
    assert format_patterns(rulepress.extract(table, variables=False, **options)) == ["(1,*,*):5"]


@pytest.mark.parametrize("options", [{"method": "clusters", "k": 4}, {"method": "patterns"}])
@pytest.mark.parametrize("seed", range(4))
def test_the_five_by_five_table(options, seed):
    rules = rulepress.extract(Table.from_values(GRID, GRID_VALUES), seed=seed, **options)
    assert set(format_patterns(rules)) == {"(3,3):4", "(*,3):3", "(X,X):2", "(*,*):1"}
    assert rules.predict([[9, 9], [9, 3], [3, 9], [8, 9]]).tolist() == [2, 3, 1, 1]


@pytest.mark.parametrize("method", ["clusters", "patterns"])
def test_chance_equalities_do_not_become_variables(method):
    spurious_count = 0
    for seed in range(30):
        random = np.random.default_rng(seed)
        states = random.integers(3, size=(40, 8))
        rules = rulepress.extract(Table.from_values(states, states[:, 0]), method)
        spurious_count += "X" in "".join(format_patterns(rules))
    assert spurious_count <= 1


@given(value_tables())
def test_no_pattern_is_redundant(table):
    rules = rulepress.extract(table, effort=0.2)
    error = rulepress.verify(rules, table).mean_squared_error
    for index in range(len(rules) if len(rules) > 1 else 0):
        if rules.rules[index].conditions and not rules.rules[-1].conditions:
            fewer = replace(rules, rules=rules.rules[:index] + rules.rules[index + 1 :])
            assert rulepress.verify(fewer, table).mean_squared_error > error


@given(value_tables(), st.sampled_from([0, 0.3, 1.5]), st.integers(1, 5))
def test_bounds_hold(table, max_error, max_rules):
    rules = parse_rules(str(rulepress.extract(table, max_error=max_error, effort=0.2)))
    assert np.all(
        np.abs(rules.predict(table) - table.values) <= max_error + 1e-12 * np.abs(table.values)
    )
    assert len(rulepress.extract(table, max_rules=max_rules, effort=0.2)) <= max_rules
    assert (
        len(rulepress.extract(table, max_rules=max_rules, max_error=max_error, effort=0.2))
        <= max_rules
    )


@given(value_tables(), st.sampled_from(["clusters", "patterns"]))
def test_text_and_export_agree_with_predict(table, method):
    rules = rulepress.extract(table, method)
    assert parse_rules(str(rules)) == rules
    states = list_states(table)
    states += [state | {"x0": 77} for state in states]
    assert list(map(load_python_export(rules)["value"], states)) == rules.predict(states).tolist()


def test_the_nearest_pattern_decides_and_ties_are_averaged():
    rules = parse_rules(
        "rulepress 1\nfeature a, b, c: int\nselect specific\n"
        "if a == 1 and b == 1 then 10\nif a == 1 then 1\n"
        "if c == 1 then 3\nif a == 2 and b == 2 and c == 2 then 7"
    )
    states = [[1, 1, 1], [1, 0, 0], [1, 0, 1], [0, 1, 0], [0, 2, 2], [0, 0, 0]]
    assert rules.predict(states).tolist() == [10, 1, 2, 10, 7, 2]
    assert "rule 1 is nearest, though a == 1 fails (a = 0)" in rules.explain(
        {"a": 0, "b": 1, "c": 0}
    )


def test_perturbation_respects_max_rules():
    assert (
        len(rulepress.extract(Table.from_values([[1, 0], [0, 2], [0, 0]], [1, 1, 10]), max_rules=1))
        == 1
    )


def test_a_guard_holds_for_the_nearest_pattern_and_in_the_export():
    rules = parse_rules(
        "rulepress 1\nfeature x, y: int\nselect specific\nif y != 0 and x / y > 1 then 2\nif x == 1 then 3"
    )
    states = [{"x": 1, "y": 0}, {"x": 5, "y": 0}, {"x": 0, "y": 1}]
    assert (
        rules.predict(states).tolist()
        == list(map(load_python_export(rules)["value"], states))
        == [3, 3, 2]
    )


def test_a_q_table_compresses_over_state_and_action():
    q = {
        (x, y): {a: float(a == "lr"[x]) - (y == 2) for a in "lr"}
        for x in range(2)
        for y in range(6)
    }
    table = Table.from_q(q)
    rules = rulepress.extract(table, "patterns", max_error=0)
    verification = rulepress.verify(rules, table)
    assert (verification.max_error, verification.action_agreement) == (0, 1)
    assert rules.values({"x0": 1, "x1": 2}).tolist() == [-1, 0]
    assert [load_python_export(rules)["act"]({"x0": x, "x1": 9}) for x in (0, 1)] == ["l", "r"]
    assert rules.explain({"x0": 1, "x1": 0}).endswith("action: r")


def test_cli_commands_on_a_value_table(cli, write, tmp_path):
    text = "x,y,Value\n" + "".join(
        f"{x},{y},{v - 1}\n" for (x, y), v in zip(GRID, GRID_VALUES, strict=True)
    )
    table, rules = write(text), tmp_path / "v.rules"
    assert cli("extract", table, "--notation", "paper", "-o", rules).out.split()[0] == "(3,3):3"
    assert json.loads(cli("verify", rules, table, "--json").out)["mean_squared_error"] == 0
    assert cli("predict", rules, write("x,y\n7,7\n", "s.csv")).out == "x,y,value\n7,7,1.0\n"
    changed = write(text.replace("3,3,3", "3,3,3.5"), "changed.csv")
    assert [cli("verify", rules, changed, *more).code for more in ([], ["--max-error", 0.5])] == [
        1,
        0,
    ]


@pytest.mark.parametrize("method", ["clusters", "patterns"])
def test_degenerate_tables(method):
    assert rulepress.extract(Table.from_values([[1, 2]], [0]), method).predict(
        [[5, 5]]
    ).tolist() == [0]
    assert set(rulepress.extract(Table.from_values(GRID, [0.1] * 25), method).predict(GRID)) == {
        0.1
    }
    table = Table.from_values([[1], [1], [2]], [1, 2, 7])
    assert table.notes == ("averaged the values of 1 repeated state",)
    assert rulepress.extract(table, method).predict([1, 2]).tolist() == [1.5, 7]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, np.nan], {}, "row 2, column 'value': the cell is blank or not finite"),
        ([np.inf, 1], {}, "row 1, column 'value': 'inf' is blank or not finite"),
        ([1, 2, 3], {}, "there are 2 states, but"),
        ([1, 1e200], {}, "too large to average"),
        (
            [1, 2],
            {"method": "clusters", "k": 3},
            "k is 3, but the table has only 2 distinct items",
        ),
        ([1, 2], {"method": "clusters", "init": "far"}, "must be one of farthest, random"),
        ([1, 2], {"k": 2}, "k is for method='clusters', not patterns"),
        ([1, 2], {"method": "lists"}, "values but no actions"),
    ],
)
def test_invalid_input_is_rejected(values, options, message):
    with pytest.raises(rulepress.InputError, match=re.escape(message)):
        rulepress.extract(Table.from_values([[1], [2]], values), **options)


def test_a_large_q_table_with_four_actions_gives_distinct_patterns(shared):
    table = rulepress.read(shared / "faults/patterns_crash.csv.gz", zeros="learned")
    rules = rulepress.extract(table, "patterns")
    assert len({rule.conditions for rule in rules.rules}) == len(rules)
    assert rulepress.verify(rules, table).mean_squared_error < table.q.var() / 5


def test_clusters_without_common_values_give_no_duplicate_rules(shared):
    table = rulepress.read(shared / "faults/patterns_crash.csv.gz", zeros="learned")
    with pytest.warns(UserWarning, match="merge into one rule. Use method='patterns'"):
        assert len(rulepress.extract(table, "clusters")) == 1


def test_frequency_sample_has_every_action():
    items = create_items(Table.from_q(np.ones((20_000, 4))), variables=False)
    assert items.frequencies[-1, :4] == pytest.approx([0.25] * 4, abs=0.01)


def test_clusters_with_equal_patterns_merge_into_their_mean():
    states = np.argwhere(np.ones((6, 6)))
    table = Table.from_values(states, 3.0 * (states.sum(axis=1) % 3 == 0))
    with pytest.warns(UserWarning, match="merge into one"):
        rules = rulepress.extract(table, "clusters", k=2)
    assert format_patterns(rules) == ["(*,*):1"]


def test_floats_get_intervals():
    table = Table.from_values([[-0.5], [-0.25], [0.25], [0.75], [1.25]], [1, 2, 3, 4, 5])
    rules = rulepress.extract(table, "clusters", k=5)
    assert format_patterns(rules) == ["(<=-0.4):1", "(~-0.2):2", "(~0.25):3", "(~0.75):4", "(>1):5"]


def test_a_continuous_feature_is_binned():
    x = np.random.default_rng(0).uniform(size=(300, 1))
    rules = rulepress.extract(Table.from_values(x, 3 * x[:, 0]))
    assert len(rules) <= 9
    assert np.mean((rules.predict(x) - 3 * x[:, 0]) ** 2) < 0.03


def test_many_small_patterns_are_found_but_not_in_noise():
    q = np.broadcast_to(np.sign(np.arange(20) - 9.5)[None, :, None] * [-1, 0, 1], (6, 20, 3))
    assert rulepress.verify(rulepress.extract(q, "patterns"), q).max_error == 0
    assert len(rulepress.extract(np.random.default_rng(0).normal(size=q.shape), "patterns")) == 1
