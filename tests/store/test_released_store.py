"""A store that release 0.1.0 wrote keeps its contents and their meaning."""

import shutil
from pathlib import Path

import pytest

import rulepress

FIXTURES = Path(__file__).parents[1] / "fixtures/released/store"


@pytest.fixture
def store(tmp_path):
    return rulepress.Store(shutil.copy(FIXTURES / "store.db", tmp_path))


def test_all_entries_load_and_the_file_is_unchanged(store):
    assert [entry.name for entry in store.knowledge()] == [
        "action left", "action right", "gap", "is_ahead", "sp far",
    ]  # fmt: skip
    assert [(entry.id, entry.rules, entry.uses) for entry in store.rulesets()] == [
        (1, 2, 32),
        (2, 3, 42),
    ]
    assert store.rules(1) == (rulepress.load(FIXTURES / "lists.rules"), [6, 26])
    assert store.rules(2) == (rulepress.load(FIXTURES / "associations.rules"), [20, 16, 6])
    for ruleset_id in (1, 2):
        verification = rulepress.verify(store.rules(ruleset_id)[0], FIXTURES / "table.csv")
        assert (verification.exact, verification.checked) == (True, 32)
    assert store.path.read_bytes() == (FIXTURES / "store.db").read_bytes()


def test_its_knowledge_serves_a_new_extraction(store):
    rules = rulepress.extract(FIXTURES / "table.csv", store=store)
    assert "gap" in rules.definitions
    assert store.rules(3)[0] == rules
    assert store.rules(1)[1] == [6, 26]
