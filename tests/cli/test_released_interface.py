"""Every flag and `--json` key of release 0.1.0 still exists."""

import json
import shlex

import typer.main
from helpers import ROOT

from rulepress.cli.main import create_app

FIXTURES = ROOT / "tests/fixtures/released"


def iter_key_paths(value, prefix=""):
    if isinstance(value, list):
        for item in value:
            yield from iter_key_paths(item, prefix)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield prefix + key
            yield from iter_key_paths(item, f"{prefix}{key}.")


def test_flags():
    for path, flags in json.loads((FIXTURES / "flags.json").read_text()).items():
        command = typer.main.get_command(create_app(path.split()))
        for name in path.split():
            command = command.commands[name]
        current = {
            flag for option in command.params for flag in (*option.opts, *option.secondary_opts)
        }
        assert set(flags.split()) <= current, path


def test_json_keys(cli, write, tmp_path, monkeypatch):
    """The commands run in order, since later ones read the files of earlier ones."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    write("#####\n#@$.#\n#####\n", "level.txt")
    write("def act(observation):\n    return int(observation[3] > 0)\n", "released_teacher.py")
    missing_keys = {}
    for command, keys in json.loads((FIXTURES / "json_keys.json").read_text()).items():
        result = cli(*shlex.split(command), "--json")
        assert result.code in (0, 1), (command, result.err)
        missing_keys[command] = set(keys.split()) - set(iter_key_paths(json.loads(result.out)))
    assert {command: keys for command, keys in missing_keys.items() if keys} == {}
