"""Constructed terms in the learners other than lists, and in the store."""

import numpy as np
import pytest

import rulepress
from rulepress.rules.loader import parse_rules

A, B = np.indices((20, 20))
IS_HIGH = A * B > 60
Q = np.stack([1.5 + IS_HIGH, 2.5 - IS_HIGH], axis=-1)


@pytest.mark.parametrize("method", ["associations", "patterns"])
def test_a_term_that_shrinks_the_result_is_kept(method):
    rules = parse_rules(str(rulepress.extract(Q, method)))
    assert rules.symbols < 30
    assert "not " not in str(rules)
    assert rules.predict([[40, 2], [40, 1]]).tolist() == [0, 1]
    plain = rulepress.extract(Q, method, constructed_features=False)
    assert "*" not in str(plain)
    assert plain.symbols > rules.symbols


def test_a_value_table_gets_a_term_for_each_level():
    states = np.indices((9, 9, 3)).reshape(3, -1).T
    table = rulepress.Table.from_values(states, (states[:, 0] + states[:, 1]) ** 2 / 7)
    rules = rulepress.extract(table, max_error=0.001)
    assert (len(rules), len(rules.definitions)) == (17, 1)


@pytest.mark.parametrize(
    "options", [{"method": "clusters"}, {"method": "associations", "keep": "general"}]
)
def test_published_methods_construct_only_on_request(options):
    assert "*" not in str(rulepress.extract(Q, **options))
    assert "*" in str(rulepress.extract(Q, constructed_features=True, **options))


def test_noise_gets_no_term():
    q = np.random.default_rng(0).normal(size=(12, 12, 2))
    plain = rulepress.extract(q, "patterns", constructed_features=False)
    assert rulepress.extract(q, "patterns") == plain


def test_store_keeps_the_definitions_of_a_rules_file(cli, write, tmp_path):
    lines = ["rulepress 2", "feature x0, x1: int", "actions 0, 1", "define product = x0 * x1"]
    lines += ["define high = product > 60", "define total = x0 + x1"]
    path = write("\n".join([*lines, "if high and total > 0 then 0", "else 1"]), "first.rules")
    store = rulepress.Store(tmp_path / "agent.db")
    result = cli("knowledge", "add", path, "--names", "hihg", "--store", store.path)
    assert (result.code, "no definition 'hihg'" in result.err) == (2, True)
    assert cli("knowledge", "add", path, "--names", "high", "--store", store.path).code == 0
    assert [entry.name for entry in store.knowledge()] == ["product", "high"]
    assert store.add(path) == ["total"]
    rules = rulepress.extract(Q, store=store, constructed_features=False)
    assert "high" in rules.definitions
