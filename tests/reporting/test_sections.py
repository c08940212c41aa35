"""The size table, pattern examples, disagreements and feature importance."""

import numpy as np
import pandas as pd
import pytest

import rulepress
from rulepress.reporting.formatting import format_share
from rulepress.reporting.sections.sizes import choose_sizes
from rulepress.rules.loader import parse_rules


def read_rows(page, section):
    script = "rows => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
    return page.locator(f"#{section} tbody tr").evaluate_all(script)


def test_small_tables_get_every_size_and_large_ones_few():
    assert sorted(choose_sizes(9, 500)) == list(range(1, 9))
    assert sorted(choose_sizes(1000, 1_000_000)) == [4, 16, 64]
    assert choose_sizes(1, 500) == []


def test_extract_reproduces_the_size_table(open_page, taxi, taxi_rules):
    page = open_page(rulepress.report(taxi_rules, taxi, env="Taxi-v4", sizes=[7]))
    expected = rulepress.extract(taxi, max_rules=7)
    row = ["7", str(len(expected)), str(expected.symbols), format_share(expected.result.agreement)]
    assert read_rows(page, "sizes")[0] == [
        *row,
        rulepress.evaluate(expected, "Taxi-v4").format_value(),
    ]


def test_sampled_returns_have_standard_errors_and_equal_episode_counts(open_page):
    q = np.ones((6, 6, 3))
    q[:, :3, 0] = q[:, 3:, 2] = 2
    options = {"env": "MountainCar-v0", "bins": 6, "episodes": 30}
    rules, limited = (rulepress.extract(q, max_rules=size, **options) for size in (None, 2))
    page = open_page(
        rulepress.report(rules, q, episodes=30, sizes=[2])
    )  # env and bins are recorded
    evaluations = [rulepress.evaluate(rule_set, episodes=30) for rule_set in (limited, rules)]
    assert [row[-1] for row in read_rows(page, "sizes")] == [e.format_value() for e in evaluations]
    assert "±" in evaluations[0].format_value()
    assert "30 episodes" in page.inner_text("#sizes")
    page = open_page(rulepress.report(rules, episodes=30, sizes="none"))
    assert page.inner_text("#return") == evaluations[1].format_value()


def test_permissive_rules_use_the_error_measure_of_extract(open_page):
    sets = ["ab", "a", "abc", "bc", "ab", "c"]
    rows = [(x, action) for x in range(30) for action in sets[x // 5]]
    table = rulepress.read(pd.DataFrame(rows, columns=["x", "action"]), layout="allowed")
    fits = [rulepress.extract(table, permissive=True, max_rules=size) for size in (1, 2, 3)]
    assert rulepress.verify(fits[-1], table).agreement > fits[-1].result.agreement
    page = open_page(rulepress.report(fits[-1], table))
    assert [row[3] for row in read_rows(page, "sizes")] == [
        format_share(rules.result.agreement) for rules in fits
    ]
    assert len(read_rows(page, "disagreements")) == fits[-1].result.verification.wrong


def test_pattern_examples_show_the_role_of_their_rule(open_page):
    rules = parse_rules("""rulepress 2
feature x0, x1: int
actions a, b
select specific
if x0 == 1 and action == b then -5
if action == b then 2
else 1
""")
    table = rulepress.Table.from_q(np.ones((3, 3, 2)), action_names="a,b")
    page = open_page(rulepress.report(rules, table, sizes="none"))
    assert page.locator(".coverage").all_text_contents() == ["3", "6", "9"]
    assert "items that a pattern values, out of 18" in page.inner_text("#listing")
    for number, entry in enumerate(page.locator("#rules li").all(), 1):
        for button in entry.locator(".state").all():
            button.click()
            if number == 1:
                assert page.inner_text("#role") == "Rule 1 values b, which is not selected:"
            else:
                assert page.inner_text("#outcome").startswith(f"Rule {number} decides")


def test_all_disagreements_are_distinct_and_sorted_by_regret(open_page):
    regrets = np.random.default_rng(0).permutation(256) + 1
    q = np.column_stack([np.ones(256), 1 + regrets]).reshape((2,) * 9)
    rules = parse_rules("rulepress 2\nfeature x0: int\nactions 0, 1\nelse 0\n")
    page = open_page(rulepress.report(rules, rulepress.Table.from_q(q)))
    rows = read_rows(page, "disagreements")
    while page.is_enabled("#next-page"):
        page.click("#next-page")
        rows += read_rows(page, "disagreements")
    assert [int(row[3]) for row in rows] == list(range(256, 0, -1))
    assert [regrets[int("".join(row[4:]), 2)] for row in rows] == list(range(256, 0, -1))


def test_importance_is_the_regret_added_by_a_permutation(open_page):
    # Actions 0 and 1 tie if x1 == 0, else x0 selects one. An error costs 4, so x0 adds 4 / 4.
    q = np.ones((2, 2, 5, 2))
    q[0, 1, :, 0] = q[1, 1, :, 1] = 5
    lines = ["feature x0, x1, x2: int", "actions 0, 1", "if x0 == 1 and x1 >= 0 then 1", "else 0"]
    rules = parse_rules("\n".join(["rulepress 2", *lines]))
    page = open_page(rulepress.report(rules, rulepress.Table.from_q(q), sizes="none"))
    ranking = [(name, float(score)) for name, score, _ in read_rows(page, "importance")]
    assert ranking == [("x0", pytest.approx(1, abs=0.05)), ("x1", 0)]
    assert "No rule uses x2." in page.inner_text("#importance")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": "3-7"}, "sizes is '3-7'"),
        ({"sizes": [0]}, "sizes is 0"),
        ({"zeros": "untried"}, "zeros needs a table"),
        ({"max_steps": 5}, "max_steps needs env"),
        ({"episodes": 5}, "episodes needs env"),
    ],
)
def test_invalid_options_are_named(options, message):
    with pytest.raises(rulepress.InputError, match=message):
        rulepress.report(parse_rules("rulepress 2\nfeature x: int\nelse a\n"), **options)


@pytest.mark.parametrize("has_structure", [True, False])
def test_held_out_figures_are_those_of_extract(open_page, has_structure):
    q = np.random.default_rng(0).random((20, 20, 2))
    q[:10, :, 0] += 0.5 * has_structure
    q[10:, :, 1] += 0.5 * has_structure
    table = rulepress.Table.from_q(q)
    rules = rulepress.extract(table)
    expected = rules.generalization
    page = open_page(rulepress.report(parse_rules(str(rules)), table, sizes="none"))
    assert page.inner_text("#symbols") == str(rules.symbols)
    assert page.inner_text("#exception-count") == str(len(rules.exceptions))
    assert page.inner_text("#value-share") == format_share(expected.value_share)
    assert page.inner_text("#constant-value-share") == format_share(expected.constant_value_share)
    assert "default learner fits to this table without 100 states" in page.inner_text("header")
    assert page.locator("#no-structure").count() == (not has_structure)
    assert page.locator("#held-out circle").count() == len(expected.curve)
    assert [row[:2] for row in read_rows(page, "held-out")] == [
        [str(point.symbols), format_share(1 - point.value_share)] for point in expected.curve
    ]
