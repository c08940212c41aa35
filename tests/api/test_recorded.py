"""A rules file records how its table was read."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest

import rulepress
from rulepress.rules.loader import parse_rules

COSTS = "x,left,right\n0,1,2\n1,3,1\n2,5,4\n"
DECODER = """
from pathlib import Path
Path("imported").touch()
def decode(observation):
    return {"line": observation // 4, "offset": observation % 4}
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))


def test_later_commands_need_no_option(cli, write, tmp_path):
    np.save("q.npy", np.array([[0, -1.0], [-2.0, 0], [-3.0, -1.0], [-1.0, -4.0]]))
    np.save("visits.npy", np.array([[0, 1], [1, 0], [1, 1], [1, 1]]))
    options = ["--visits", tmp_path / "visits.npy", "--feature-names", "x", "--action-names", "a,b"]
    assert cli("extract", tmp_path / "q.npy", *options, "-o", "q.rules").code == 0
    assert str(tmp_path) not in (tmp_path / "q.rules").read_text()
    result = cli("verify", "q.rules", "q.npy")
    assert result.code == 0
    assert "--visits visits.npy" in result.err
    assert cli("report", "q.rules", "q.npy", "-o", "q.html").code == 0
    assert (
        cli(
            "rewrite", "q.rules", "q.npy", "--knowledge", write("define odd = x % 2 == 1", "k.txt")
        ).code
        == 0
    )
    assert cli("report", "q.rules", "q.npy", "-o", "visits.npy").code == 2


def test_explicit_options_override_recorded_ones(write):
    table = write(COSTS)
    rules = parse_rules(str(rulepress.extract(rulepress.read(table, minimize=True))))
    assert rulepress.verify(rules, table)
    assert rulepress.verify(rules, table, minimize=False).wrong == 3


def test_tolerance_is_recorded(write):
    table = write("x,left,right\n0,100,101\n1,101,100\n2,100,101\n")
    rules = parse_rules(str(rulepress.extract(table, tolerance=0.1)))
    assert len(rules) == 1
    assert rulepress.verify(rules, table)
    assert not rulepress.verify(rules, table, tolerance=0)


def test_another_file_keeps_only_the_meaning_of_the_values(write):
    long_table = write(
        "x,u,c\n0,left,1\n0,right,2\n1,left,3\n1,right,1\n2,left,5\n2,right,4\n", "long.csv"
    )
    rules = rulepress.extract(long_table, action_column="u", value_column="c", minimize=True)
    with pytest.warns(rulepress.RulepressWarning, match="without the rules' recorded"):
        assert rulepress.verify(rules, write(COSTS))


def test_recorded_names_do_not_swap_named_columns(write):
    q = np.array([[[1.0, 2.0]] * 2, [[2.0, 1.0]] * 2])
    rules = rulepress.extract(q, feature_names="row,col", action_names="up,down")
    assert rulepress.verify(rules, write("col,row,down,up\n0,0,2,1\n1,0,2,1\n0,1,1,2\n1,1,1,2\n"))


def test_environment_and_its_arguments_are_recorded(cli):
    rulepress.learn("FrozenLake-v1", "q.npy", env_args={"is_slippery": False})
    options = ["--env", "FrozenLake-v1", "--env-arg", "is_slippery=false"]
    assert cli("extract", "q.npy", *options, "-o", "q.rules").code == 0
    assert cli("verify", "q.rules", "q.npy").code == 0
    for arguments in ([], ["--env", "FrozenLake-v1"]):
        assert json.loads(cli("evaluate", "q.rules", "--json", *arguments).out)["return"] == 1
    assert rulepress.evaluate("q.rules", env_args={"is_slippery": True}).value < 0.5


def test_a_decoder_is_recorded_without_its_directory_and_must_be_named_again(cli, write, tmp_path):
    decoder = f"{write(DECODER, 'recorded_decoder.py')}:decode"
    rulepress.learn("FrozenLake-v1", "q.npy")
    rulepress.extract("q.npy", env="FrozenLake-v1", decoder=decoder, output="q.rules")
    assert str(tmp_path) not in (tmp_path / "q.rules").read_text()
    for arguments in (["verify", "q.rules", "q.npy"], ["evaluate", "q.rules"]):
        result = cli(*arguments)
        assert result.code == 2
        assert "name it with --decoder" in result.err
        assert cli(*arguments, "--decoder", decoder).code == 0


@pytest.mark.parametrize(
    "entries",
    [
        {"env": "unnamed.py:decode"},
        {"env": "unnamed:FrozenLake-v1"},
        {"env": "FrozenLake-v1", "decoder": "unnamed.py:decode"},
    ],
)
def test_recorded_user_code_is_never_imported(cli, write, tmp_path, entries):
    write(DECODER, "unnamed.py")
    replace(rulepress.extract(write(COSTS)), metadata={"environment": entries}).save("q.rules")
    assert cli("verify", "q.rules", "table.csv").code == 0
    assert cli("report", "q.rules", "table.csv", "-o", "q.html").code == 0
    assert cli("evaluate", "q.rules").code == 2
    assert not (tmp_path / "imported").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"visits": "../visits.csv"}, "outside the table's directory"),
        ({"shape": 1.5}, "wrong type"),
    ],
)
def test_invalid_recorded_options_are_refused(write, options, message):
    rules = replace(rulepress.extract(write(COSTS)), metadata={"table": options})
    with pytest.raises(rulepress.InputError, match=message):
        rulepress.verify(rules, "table.csv")
