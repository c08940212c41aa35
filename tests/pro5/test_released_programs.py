"""Programs written by the first release keep their meaning."""

import pytest
from helpers import ROOT

from rulepress import pro5

FIXTURES = ROOT / "tests/fixtures/released"
BLOCKS = f"{ROOT / 'examples/pro5_blocks.py'}:Blocks"


@pytest.mark.parametrize("name", ["errands", "blocks", "gripper", "socrates_trained"])
def test_program_prints_as_it_was_saved(name):
    path = FIXTURES / f"{name}.pro5"
    assert str(pro5.load(path)) == path.read_text()


@pytest.mark.parametrize(("name", "env"), [("errands", "errands-large"), ("blocks", BLOCKS)])
def test_acquired_program_finds_shortest_plans(name, env):
    score = pro5.evaluate(FIXTURES / f"{name}.pro5", env, tasks=30)
    assert score.achieved == score.worst_path_ratio == 1


def test_trained_program_proves_its_goal():
    assert pro5.run(FIXTURES / "socrates_trained.pro5", "a(Socrates, Mortal)")


def test_repeated_failed_look_restarts(shared):
    env = f"{shared / 'worlds/relational.py'}:Gripper"
    proof = pro5.run(FIXTURES / "gripper.pro5", env=env, seed=7)
    assert proof.proved and proof.restarts >= 1 and proof.steps < 50


@pytest.mark.parametrize(
    ("extra_rule", "restarts"),
    [("", 5), ("rule(w(), w(), look(a(Has(PLS, Moon))));", 0)],
    ids=["deterministic", "tied rules"],
)
def test_failed_look_restarts_only_in_a_deterministic_loop(extra_rule, restarts):
    program = pro5.parse("rule(w(), w(), look(a(Has(PLS, Sun))));" + extra_rule)
    assert pro5.run(program, "a(Never)", env="errands", max_steps=10).restarts == restarts
