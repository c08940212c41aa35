"""The map: digits, ticks, binning, exceptions, the keyboard and small windows."""

import numpy as np
import pandas as pd
import pytest

import rulepress
from rulepress.reporting import embedding
from rulepress.rules.exception_keys import add_exceptions
from rulepress.rules.loader import parse_rules


def create_rules(features, *lines):
    return parse_rules("\n".join(["rulepress 2", f"feature {features}", "actions a, b", *lines]))


def read_labels(columns, is_a):
    return rulepress.read(
        pd.DataFrame(columns | {"action": np.where(is_a, "a", "b")}), layout="allowed"
    )


def parse_state(text):
    return {name: float(value) for name, value in (pair.split("=") for pair in text.split())}


def is_in_viewport(page, selector):
    """Return whether the element's centre is on screen and not covered."""
    return page.locator(selector).evaluate("""(element) => {
        const { x, y, width, height } = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    }""")


@pytest.mark.parametrize(
    ("levels", "threshold"),
    [
        (1013 + np.arange(20) * 0.05, 1013.42),
        (1e9 + np.arange(20) * 0.001, 1e9 + 0.0085),
        (np.arange(20) * 0.1, 0.3),  # 3 * 0.1 is above 0.3
    ],
)
def test_printed_states_select_the_rule_shown(open_page, levels, threshold):
    rules = create_rules("pressure: float", f"if pressure <= {threshold} then a", "else b")
    table = read_labels({"pressure": levels}, levels <= threshold)
    page = open_page(rulepress.report(rules, table, sizes="none"))
    labels = page.locator(".cell").evaluate_all("cells => cells.map((cell) => cell.ariaLabel)")
    assert len(set(labels)) == 20
    for state, action in (label.split(": ") for label in labels):
        assert rules.predict(parse_state(state)) == action
    for entry, action in zip(page.locator("#rules li").all(), "ab", strict=True):
        examples = entry.locator(".state").all_inner_texts()
        assert [rules.predict(parse_state(text)) for text in examples] == [action] * 2
    ticks = list(filter(None, page.locator(".tick.x").all_inner_texts()))
    assert len(set(ticks)) == len(ticks) > 1


@pytest.mark.parametrize("has_table", [True, False])
def test_ticks_include_the_constants_of_rules(open_page, has_table):
    rules = create_rules("stock: int", "if stock == 51 then a", "if stock > 197 then a", "else b")
    stock = np.arange(200)
    table = read_labels({"stock": stock}, (stock == 51) | (stock > 197)) if has_table else None
    page = open_page(rulepress.report(rules, table, sizes="none"))
    for label in ("stock=50: b", "stock=51: a", "stock=52: b", "stock=197: b", "stock=198: a"):
        assert page.get_by_label(label, exact=True).count() == 1


@pytest.mark.parametrize("names", ["xy", "xyzw"])
def test_scattered_states_are_binned_into_cells(open_page, names):
    columns = dict(zip(names, np.random.default_rng(0).random((len(names), 2000)), strict=True))
    is_wrong = (columns["x"] > 0.8) & (columns["y"] > 0.8)
    rules = create_rules(f"{', '.join(names)}: float", "if x < 0.37 then a", "else b")
    table = read_labels(columns, (columns["x"] < 0.37) | is_wrong)
    page = open_page(rulepress.report(rules, table, sizes="none"))
    labels = page.locator(".cell.wrong").evaluate_all("cells => cells.map((c) => c.ariaLabel)")
    assert len(labels) >= 12
    assert all(min(parse_state(label.split(":")[0]).values()) > 0.77 for label in labels)
    assert page.evaluate("view.cells.flatMap((cell) => cell.wrongRows).length") == is_wrong.sum()
    page.locator(".cell.wrong").first.click()
    page.locator("#detail .state").first.click()
    assert page.inner_text("#detail .disagreement") == "The table accepts a."


def test_a_value_table_marks_its_errors(open_page):
    states = np.array(list(np.ndindex(4, 4)))
    values = np.ones(16)
    values[[5, 10]] = 1.5, 4
    rules = parse_rules("rulepress 2\nfeature x0, x1: int\nselect specific\nelse 1\n")
    page = open_page(rulepress.report(rules, rulepress.Table.from_values(states, values)))
    assert page.locator(".cell.wrong").count() == 2
    page.locator("#disagreements .state").first.click()
    assert page.inner_text("#detail .disagreement") == "The table has 4. The error is 3."


@pytest.fixture(scope="module")
def noisy_policy():
    """Return rules with 100,000 exceptions, and their table. All are in the half y < 100."""
    rng, shape = np.random.default_rng(0), (200, 200, 10)
    x, y, _ = np.indices(shape).reshape(3, -1)
    actions, rows = (x >= 100).astype(int), rng.choice(np.flatnonzero(y < 100), 100_000, False)
    actions[rows] ^= 1
    q = 1 + np.eye(2)[actions].reshape(*shape, 2)
    table = rulepress.Table.from_q(q, feature_names="x,y,z", action_names="a,b")
    rules = create_rules("x, y, z: int", "if x < 100 then a", "else b")
    return add_exceptions(rules, table.states, rows, actions[rows]), table


@pytest.mark.parametrize("has_table", [True, False])
def test_many_exceptions_are_marked_in_a_small_page(open_page, noisy_policy, has_table):
    rules, table = noisy_policy
    html = rulepress.report(rules, table if has_table else None, sizes="none")
    assert len(html) < 1_000_000
    page = open_page(html)
    assert page.inner_text("#exception-count") == "100,000"
    states = page.evaluate("view.cells.filter((c) => c.exceptionRows.length).map((c) => c.state)")
    assert page.locator(".cell.exception").count() == len(states) > 500
    assert max(y for _, y, _ in states) <= 102
    page.locator("#exceptions .state").first.click()
    action = rules.predict(parse_state(page.inner_text("#selected-state")))
    assert page.inner_text("#outcome") == f"An exception decides: {action}"


@pytest.mark.parametrize("wrong_count", [0, 3])
def test_a_table_too_large_to_embed_keeps_its_disagreements(open_page, monkeypatch, wrong_count):
    monkeypatch.setattr(embedding, "MAX_EMBEDDED_CELLS", 10)
    table = read_labels({"x": np.arange(30)}, np.arange(30) < 10 + wrong_count)
    rules = create_rules("x: int", "if x < 10 then a", "else b")
    page = open_page(rulepress.report(rules, table, sizes="none"))
    assert page.locator(".cell.wrong").count() == wrong_count
    assert page.locator("#disagreements .state").count() == wrong_count
    assert page.locator(".cell.unvisited").count() == 0


def test_arrow_keys_move_through_one_tab_stop(open_page):
    rules = create_rules("x, y: int", "if x < 3 and y < 3 then a", "else b")
    page = open_page(rulepress.report(rules))
    page.get_by_label("x=2 y=2: a").click()
    for key, label in [("Right", "x=3 y=2: b"), ("Down", "x=3 y=1: b"), ("Left", "x=2 y=1: a")]:
        page.keyboard.press(f"Arrow{key}")
        assert page.evaluate("document.activeElement.ariaLabel") == label
        assert page.inner_text("#outcome").endswith(label[-3:])
    assert page.locator(".cell[tabindex='0']").count() == 1
    page.keyboard.press("Tab")
    assert page.locator(".cell:focus").count() == 0


@pytest.mark.parametrize("width", [390, 1280])
def test_the_decision_is_in_view_after_a_click(open_page, width):
    lines = [f"if x == {index} and y > {index} then {'ab'[index % 2]}" for index in range(18)]
    page = open_page(rulepress.report(create_rules("x, y, z: int", *lines, "else b")))
    page.set_viewport_size({"width": width, "height": 720})
    entry = page.locator("#rules li").nth(16)
    entry.locator("code").hover()
    entry.locator(".number").hover()
    assert page.locator(".faded").count() > 0
    for target in (entry.locator(".state").first, page.locator(".cell").first):
        target.click()
        assert page.locator(".faded").count() == 0
        assert all(is_in_viewport(page, s) for s in ("#outcome", "#detail code", ".cell.selected"))
    assert page.evaluate("document.documentElement.scrollWidth") <= width
