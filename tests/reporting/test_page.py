"""The report, in headless Chromium."""

import itertools
import json
from dataclasses import replace

import numpy as np
from helpers import generate_tables, list_states
from hypothesis import given, settings
from hypothesis import strategies as st

import rulepress
from rulepress.data.columns import Column, RawTable
from rulepress.rules.loader import parse_rules

MARKUP = [
    "</script><script>window.executed=1</script>",
    "<img src=x onerror=window.executed=1>",
    "'\"><b id=injected>&amp;",
    "{{ 7 * 7 }}<!--",
]


def predict_in_page(page, rules, states):
    rows = json.dumps([[state[f.name] for f in rules.features] for state in states])
    decisions = page.evaluate("rows => JSON.parse(rows).map((row) => rulepress.decide(row))", rows)
    if not rules.actions:
        return [decision["value"] for decision in decisions]
    outcomes = [
        tuple(rules.actions[index] for index in decision["actions"]) for decision in decisions
    ]
    is_permissive = isinstance(rules.rules[0].conclusion, tuple)
    return [o if is_permissive else o[0] if o else None for o in outcomes]


def test_a_click_shows_the_deciding_rule(cli, open_page, taxi, tmp_path):
    taxi_rules = tmp_path / "taxi.rules"
    rulepress.extract(taxi, exact=True, constructed_features=False, output=taxi_rules)
    options = ["--env", "Taxi-v4", "--sizes", "2", "-o", tmp_path / "r.html"]
    assert cli("report", taxi_rules, taxi, *options).code == 0
    page, rules = open_page((tmp_path / "r.html").read_text()), rulepress.load(taxi_rules)
    assert (page.inner_text("#agreement"), page.inner_text("#return")) == ("100%", "7.93")
    assert page.locator("#sizes figure").count() == 2
    coverage = page.locator(".coverage").all_inner_texts()
    assert [f"{count.strip()} states" for count in coverage] == [rule.note for rule in rules.rules]

    page.get_by_label("passenger").last.select_option("taxi")
    page.get_by_label("destination").last.select_option("B")
    for index in (0, 8, 23):
        page.locator(".cell").nth(index).click()
        state = {"row": index // 5, "col": index % 5, "passenger": "taxi", "destination": "B"}
        number = rules.explain(state).splitlines()[-2].split()[1]
        assert page.inner_text("#outcome") == f"Rule {number} decides: {rules.predict(state)}"
        assert page.inner_text(".deciding .number") == number

    page.locator("select").first.select_option("destination")
    assert page.locator(".cell").count() == 4 * 5
    page.locator("#rules li").last.locator(".state").first.click()
    assert page.inner_text("#outcome").startswith(f"Rule {len(rules)} decides")


def test_disagreements_lead_to_their_cell(open_page, taxi):
    rules = rulepress.extract(taxi, max_rules=4, effort=0)
    verification = rulepress.verify(rules, taxi, counterexamples=400)
    page = open_page(rulepress.report(rules, taxi, sizes="none"))
    assert f"differs in {verification.wrong} of 400 states" in page.inner_text("#disagreements")
    page.locator("#disagreements .state").nth(3).click()
    assert page.locator(".cell.selected.wrong").count() == 1
    expected = {
        " ".join(f"{name}={value}" for name, value in example.state.items()): example.acceptable
        for example in verification.counterexamples
    }
    accepted = ", ".join(expected[page.inner_text("#selected-state")])
    assert page.inner_text("#detail .disagreement").startswith(f"The table accepts {accepted}. ")


def test_markup_in_names_stays_text(open_page, tmp_path):
    rows = [
        (word, index, MARKUP[(MARKUP.index(word) + index) % 4])
        for word in MARKUP
        for index in range(3)
    ]
    columns = map(
        Column.from_values, [*MARKUP[:2], "action"], zip(*rows, strict=True), strict=False
    )
    table = rulepress.read(RawTable([replace(c, categorical=bool(c.labels)) for c in columns]))
    rules, path = rulepress.extract(table, max_rules=3), tmp_path / "<i id=injected>.rules"
    rules.save(path)
    page = open_page(rulepress.report(path, table))
    for button in [*page.locator(".cell").all()[:4], *page.locator("#rules .state").all()[:4]]:
        button.click()
    assert page.evaluate(
        "[window.executed, document.querySelectorAll('#injected, img').length]"
    ) == [
        None,
        0,
    ]
    assert page.inner_text("h1") == path.name
    assert page.locator("select").first.locator("option").all_inner_texts() == MARKUP[:2]
    assert all(word in page.inner_text("body") for word in MARKUP)

    page.set_content(rules._repr_html_())
    assert page.evaluate(
        "[window.executed, document.querySelectorAll('#injected, img').length]"
    ) == [
        None,
        0,
    ]
    assert page.locator("td:nth-child(2)").all_inner_texts() == list(
        map(rules.selector.format_rule, rules.rules)
    )


@settings(max_examples=15)
@given(
    generate_tables(),
    st.sampled_from([{}, {"permissive": True}, {"method": "associations"}]),
    st.booleans(),
)
def test_the_page_decides_as_predict_does(open_page, table, options, with_table):
    rules, states = rulepress.extract(table, **options), list_states(table)
    page = open_page(rulepress.report(rules, table if with_table else None, sizes="none"))
    assert not len(rules) or predict_in_page(page, rules, states) == rules.predict(states).tolist()
    assert page.locator(".cell.selected").count() == 1


def test_patterns_over_values_and_actions(open_page):
    q = np.random.default_rng(0).integers(1, 4, (4, 4, 3)) / 3
    cells = np.array(list(np.ndindex(q.shape)))
    for table in (rulepress.Table.from_q(q), rulepress.Table.from_values(cells, q.ravel())):
        rules = rulepress.extract(table, "clusters", k=9)
        states = [dict(zip(table.states.names, row, strict=False)) for row in (cells + 1).tolist()]
        page = open_page(rulepress.report(rules, table))
        assert predict_in_page(page, rules, states) == rules.predict(states).tolist()


def test_definitions_legality_and_a_state_where_rules_are_undefined(open_page):
    rules = parse_rules("""rulepress 1
feature x, cell0, cell1: int
actions left, right
action left: dx = -1
action right: dx = 1
define near = abs(x + action.dx) // 2 % 3 == 1
legal cell[action] == 0 or x > 2
if near then action
if 6 / x > 1 then right
else left
""")
    rows = itertools.product([-5, -3, -2, 1, 2, 4, 7], range(2), range(2))
    states = [dict(zip(["x", "cell0", "cell1"], row, strict=True)) for row in rows]
    page = open_page(rulepress.report(rules))
    assert predict_in_page(page, rules, states) == rules.predict(states).tolist()
    assert "divides by zero" in page.evaluate("rulepress.decide([0, 0, 0]).error")


def test_rules_are_printed_as_in_the_file(open_page):
    lines = ["if 1 < x <= 4 and y != 2 and 0 <= y < 9 then a", "if x > 7 then b", "else a"]
    rules = parse_rules("\n".join(["rulepress 2", "feature x, y: int", *lines]))
    assert open_page(rulepress.report(rules)).locator("#rules code").all_text_contents() == lines


def test_an_environment_alone_supplies_the_states(open_page):
    rules = parse_rules(
        "rulepress 1\nfeature position, velocity: float\nif velocity < 0 then left\nelse right\n"
    )
    page = open_page(rulepress.report(rules, env="MountainCar-v0", episodes=20))
    assert (
        page.inner_text("#return")
        == rulepress.evaluate(rules, "MountainCar-v0", episodes=20).format_value()
    )
    assert page.locator(".cell").count() > 400
