"""The examples in the Soar and Sokoban pages run and give the documented results."""

import shlex

import pytest
from documentation import get_code_blocks
from helpers import ROOT

from rulepress import soar
from rulepress.api.knowledge import apply_productions


@pytest.mark.parametrize("page", ["docs/soar.md", "docs/sokoban.md"])
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block in get_code_blocks(page, "python"):
        exec(block, {})


def test_the_commands_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for line in "".join(get_code_blocks("docs/soar.md", "sh")).splitlines():
        result = cli(*shlex.split(line)[1:])
        assert (result.code, "not solved" in result.out) == (0, False), line


def test_the_productions_derive_features():
    table = soar.q_table(soar.read_levels(ROOT / "examples/sokoban.txt")[0])
    states = apply_productions(table, *get_code_blocks("docs/learners.md", "soar"), None).states
    for row in map(states.get_row, range(0, len(states), 7)):
        assert row["box-at-bottom"] == (row["box_y"] == 6)
        assert (row["op_pushes_down_0"], row["op_pushes_down_1"]) == (0, row["push_1"])
