"""No output replaces an input or a store."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

import rulepress
from rulepress._utils.files import PathLike, open_atomic_writer, write_text
from rulepress._utils.public import public_function

FILES = {
    "q.csv": "x,left,right\n0,1,2\n1,3,1\n",
    "visits.csv": "x,left,right\n0,5,5\n1,5,5\n",
    "mask.csv": "x,left,right\n0,1,1\n1,1,1\n",
    "q.rules": "rulepress 1\nfeature x: int\nactions left, right\nif x < 1 then right\nelse left\n",
    "q.knowledge": "define y = x + 1\n",
    "states.csv": "x\n1\n",
    "model.sta": "(x)\n0:(0)\n1:(1)\n",
    "model.txt": "0:right\n1:left\n",
    "guarded_code.py": """
import gymnasium
def decode(observation):
    return {"cell": observation}
def create_environment():
    return gymnasium.make("FrozenLake-v1")
""",
}


@pytest.fixture(autouse=True)
def input_files(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, text in FILES.items():
        write(text, name)
    np.save("lake.npy", np.random.default_rng(0).random((16, 4)))
    rulepress.Store("s.db").add("define z = 1")
    yield
    sys.modules.pop("guarded_code", None)


@pytest.mark.parametrize("create_link", [None, os.link, os.symlink])
@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("extract q.csv", "q.csv"),
        ("extract q.csv --visits visits.csv", "visits.csv"),
        ("extract q.csv --mask mask.csv", "mask.csv"),
        ("extract q.csv --knowledge q.knowledge", "q.knowledge"),
        ("extract q.csv --store s.db", "s.db"),
        ("extract model.txt --states-file model.sta", "model.sta"),
        ("extract model.txt", "model.sta"),
        (
            "extract lake.npy --env FrozenLake-v1 --decoder guarded_code.py:decode",
            "guarded_code.py",
        ),
        ("extract lake.npy --env guarded_code:create_environment", "guarded_code.py"),
        ("export q.rules", "q.rules"),
        ("export q.rules", "s.db"),
        ("predict q.rules states.csv", "states.csv"),
        ("report q.rules q.csv", "q.csv"),
        ("rewrite q.rules q.csv --knowledge q.knowledge", "q.csv"),
    ],
)
def test_commands_refuse_an_input_as_output(cli, command, victim, create_link):
    content = Path(victim).read_bytes()
    if create_link is not None:
        create_link(victim, "link")
    result = cli(*command.split(), "-o", victim if create_link is None else "link")
    assert result.code == 2
    assert "would be lost" in result.err
    assert Path(victim).read_bytes() == content


@pytest.mark.parametrize(
    "call",
    [
        lambda: rulepress.report("q.rules", "q.csv", "q.csv"),
        lambda: rulepress.report("q.rules", rulepress.read("q.csv"), "q.csv"),
        lambda: rulepress.export("q.rules", "python", "q.rules"),
        lambda: rulepress.extract("q.csv", visits="visits.csv", output="visits.csv"),
        lambda: rulepress.extract(rulepress.read("q.csv", mask="mask.csv"), output="mask.csv"),
        lambda: rulepress.extract("q.csv", store="new.db", output="new.db"),
        lambda: rulepress.load("q.rules").save("s.db"),
    ],
)
def test_functions_refuse_an_input_as_output(tmp_path, call):
    contents = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(rulepress.InputError, match="would be lost"):
        call()
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == contents


def test_an_undeclared_input_is_protected_even_if_its_reader_hides_errors():
    @public_function
    def convert(output: PathLike) -> None:
        try:
            text = Path("states.csv").read_text()
        except ValueError:
            text = ""
        write_text(output, text.upper())

    with pytest.raises(rulepress.InputError, match="also an input"):
        convert("states.csv")
    assert Path("states.csv").read_text() == FILES["states.csv"]


def test_other_files_are_replaced(cli):
    for _ in range(2):
        assert cli("export", "q.rules", "--to", "c", "-o", "c").code == 0
    assert (
        cli("rewrite", "q.rules", "q.csv", "--knowledge", "q.knowledge", "-o", "q.rules").code == 0
    )


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    paths = set(tmp_path.iterdir())
    with pytest.raises(KeyboardInterrupt), open_atomic_writer("q.csv") as file:
        file.write("partial")
        raise KeyboardInterrupt
    assert Path("q.csv").read_text() == FILES["q.csv"]
    assert set(tmp_path.iterdir()) == paths
