import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import list_states, load_python_export

import rulepress
from rulepress import Store
from rulepress.rules.loader import parse_rules

EXAMPLES = Path(__file__).parents[2] / "examples"
KNOWLEDGE = EXAMPLES / "push.knowledge"


@pytest.fixture(scope="module")
def push(tmp_path_factory):
    path = tmp_path_factory.mktemp("push") / "push.csv"
    subprocess.run([sys.executable, EXAMPLES / "push_table.py", path], check=True)
    return path


def format_rule_lines(rules):
    return [rules.selector.format_rule(rule) for rule in rules.rules]


@pytest.mark.parametrize("method", ["lists", "associations", "patterns", "clusters"])
def test_every_method_uses_knowledge_and_still_takes_raw_states(push, method):
    table = rulepress.read(push)
    rules = rulepress.extract(table, method, knowledge=KNOWLEDGE)
    assert "nears" in rules.definitions
    assert parse_rules(str(rules)) == rules
    states = [*list_states(table)[::9], {"x": 40, "y": 7, "box_x": 41, "box_y": 7}]
    assert list(map(load_python_export(rules)["act"], states)) == rules.predict(states).tolist()
    assert rules.explain(states[0])


def test_one_rule_covers_all_directions(push):
    rules = rulepress.extract(push, knowledge=KNOWLEDGE)
    assert format_rule_lines(rules) == ["if nears then action", "else up"]
    assert list(rules.definitions) == ["dx", "dy", "nears"]
    assert rules.predict({"x": 90, "y": 5, "box_x": 3, "box_y": 5}) == "left"
    assert "if nears then best action" in format_rule_lines(
        rulepress.extract(push, "associations", knowledge=KNOWLEDGE)
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("legal", [None, "(x0 + x1 + action) % 3 != 0"])
def test_lists_stay_exact_where_rules_can_be_skipped(seed, legal):
    q = np.random.default_rng(seed).random((7, 7, 3, 4))
    text = (
        "define odd = (x0 + action) % 4 == x2\ndefine gap = abs(x1 - action)\ndefine both = x0 * x1"
    )
    table = rulepress.read(q, legal=legal)
    rules = parse_rules(str(rulepress.extract(table, knowledge=text, effort=0.05)))
    assert (
        list(map(load_python_export(rules)["act"], list_states(table)))
        == np.nanargmax(table.q, axis=1).tolist()
    )
    assert rulepress.verify(rules, q)
    assert (
        len(
            parse_rules(
                str(rulepress.extract(table, knowledge=text, effort=0.05, max_rules=1 + seed))
            )
        )
        <= 1 + seed
    )


def test_rewriting_names_conjunctions_and_merges_rules(push):
    options = {"keep": "general", "min_support": 1, "min_confidence": 1, "max_conditions": 4}
    before = rulepress.extract(push, "associations", preferences="best", **options)
    assert format_rule_lines(rulepress.rewrite(before, push, knowledge=KNOWLEDGE)) == [
        "if nears then best action"
    ]


def test_a_generalized_rule_with_counterexamples_is_rejected():
    q = {
        (x, y): [2, 1] if (x, y) in ((0, 1), (1, 2)) else [1, 2] for x in range(4) for y in range(4)
    }
    declarations = "rulepress 1\nfeature x0, x1: int\nactions 0, 1\n"
    rules = parse_rules(
        declarations + "if x0 == 0 and x1 == 1 then 0\nif x0 == 1 and x1 == 2 then 0\nelse 1"
    )
    assert rulepress.rewrite(rules, q, knowledge="define next = x1 == x0 + 1") == rules
    q[2, 3] = [2, 2]
    assert format_rule_lines(
        rulepress.rewrite(rules, q, knowledge="define next = x1 == x0 + 1")
    ) == [
        "if next then 0",
        "else 1",
    ]


@pytest.mark.parametrize("method", ["lists", "associations", "patterns"])
def test_rewriting_worsens_no_metric(cli, push, method, tmp_path):
    path = tmp_path / "p.rules"
    before = json.loads(cli("extract", push, "--method", method, "-o", path, "--json").out)
    after = json.loads(
        cli("rewrite", path, push, "--knowledge", KNOWLEDGE, "-o", path, "--json").out
    )
    assert all(
        (after[key] or 0) <= (before[key] or 0) + 1e-9
        for key in ("rules", "wrong", "undecided", "mean_squared_error")
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("define d = box_z - x", "line 1: unknown feature 'box_z'"),
        ("define a = b\ndefine b = a + 1", "cycle: a -> b -> a"),
        ("define r = x / y", "'x / y' divides by zero where x = 0, y = 0"),
        ("define x = y", "'x' is already a feature"),
        ("define d = action.dz", "actions have no attribute 'dz'"),
        ("action up: dx = 0", "give 'dx' to every action, also to down, left, right"),
        ("action upp: dx = 0", "did you mean 'up'?"),
        ("define d = __import__('os')", "unknown function '__import__'"),
        ("define d = 1\nelse up", "line 2: knowledge has only"),
        (
            "".join(f"define d{n} = d{n + 1} + 1\n" for n in range(500)) + "define d500 = x",
            "too many definitions in one chain",
        ),
    ],
    ids=lambda text: text[:20],
)
def test_invalid_knowledge(push, write, text, message):
    with pytest.raises(rulepress.InputError, match=re.escape(message)):
        rulepress.extract(push, knowledge=write(text, "k.txt"))


def test_definitions_of_the_rules_may_be_given_again():
    q, text = {"R": [2, 1], "G": [1, 2], "B": [1, 2]}, 'define red = x0 == "R"'
    rules = rulepress.extract(q, "clusters", knowledge=text)
    assert "red" in rules.definitions
    assert rulepress.verify(rulepress.rewrite(rules, q, knowledge=text), q).exact


def test_a_store_serves_every_later_extraction(cli, push, taxi, tmp_path):
    store = tmp_path / "s.db"
    assert cli("knowledge", "list", "--store", store).code == 2
    assert cli("knowledge", "add", KNOWLEDGE, "--store", store).code == 0
    assert (
        cli("knowledge", "add", "define corner = row == 0 and col == 0", "--store", store).code == 0
    )
    first = cli("extract", push, "--store", store)
    assert "if nears then action" in first.out
    assert "not fitting this table: corner" in first.err
    assert cli("extract", taxi, "--store", store).code == 0
    assert cli("knowledge", "list", "--store", store, "--rules", 1).out == first.out
    assert Store(store).rules(1)[1] == [1260, 0]
    assert str(push) in Store(store).rulesets()[0].origin

    assert "used by pushes, nears" in cli("knowledge", "remove", "dx", "--store", store).err
    assert "--replace" in cli("knowledge", "add", "define dx = 1", "--store", store).err
    assert (
        "cycle" in cli("knowledge", "add", "define dx = nears", "--replace", "--store", store).err
    )
    assert cli("knowledge", "remove", "nears", "--store", store).code == 0
    assert "define nears" not in cli("knowledge", "list", "--store", store).out
