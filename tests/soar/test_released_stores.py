"""Stores written by `rulepress soar train` in release 0.1.0 open and solve as they did."""

import shutil
from pathlib import Path

import pytest

from rulepress import Store, soar

FIXTURES = Path(__file__).parents[1] / "fixtures" / "released"
LEVEL = "#######\n#     #\n# $ . #\n#    @#\n#######"
CASES = {
    "soar_sokoban.db": ({"levels": LEVEL}, 7, 2),
    "soar_cliff_walking.db": ({"env": "CliffWalking-v1", "episodes": 1}, 13, 4),
}


@pytest.fixture(params=CASES)
def store(request, tmp_path):
    return Path(shutil.copy(FIXTURES / request.param, tmp_path))


def test_stored_rules_and_chunks_solve_without_learning(store):
    task, step_count, rule_count = CASES[store.name]
    content = store.read_bytes()
    report = soar.solve(store=store, learning=False, **task)
    assert (report.solved, report.steps, report.rules) == (1, step_count, rule_count)
    assert (report.impasses, report.levels[0].substates) == (0, 0)
    assert store.read_bytes() == content


def test_stored_experience_is_mined_again_after_a_knowledge_change(store):
    task, step_count, _ = CASES[store.name]
    Store(store).add("define unused = 1 + 1")
    report = soar.train(store=store, **task)
    assert (report.solved, report.steps, report.impasses) == (1, step_count, 0)
    assert report.rules > 0
