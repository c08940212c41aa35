import json
import os
import pty
import signal
import subprocess
import sys

import numpy as np
import pytest

import rulepress


def test_extract_prints_and_saves_the_same_rules(cli, taxi, tmp_path):
    result = cli("extract", taxi, "-o", tmp_path / "t.rules")
    assert (result.code, result.out) == (0, (tmp_path / "t.rules").read_text())
    assert "500 states (100 unvisited)" in result.err
    assert "right in all 400 states checked" in result.err


def test_json_metrics(cli, taxi, taxi_rules):
    metrics, rules = json.loads(cli("extract", taxi, "--json").out), rulepress.load(taxi_rules)
    assert (metrics["rules"], metrics["conditions"]) == (len(rules), rules.conditions)
    metrics = json.loads(cli("inspect", taxi, "--json").out)
    assert (metrics["states"], metrics["visited"]) == (500, 400)
    assert metrics["features"] == ["row", "col", "passenger", "destination"]


def test_max_rules_reports_the_disagreement(cli, taxi):
    result = cli("extract", taxi, "--max-rules", 1)
    assert result.code == 0
    assert "Wrong action in 268 of 400 states (33.0% agree)" in result.err
    assert "No structure" not in result.err


def test_verify_gives_counterexamples(cli, taxi, taxi_rules, write):
    assert cli("verify", taxi_rules, taxi).code == 0
    edited = write(
        taxi_rules.read_text()
        .replace("then dropoff", "then north")
        .replace("else dropoff", "else north")
    )
    result = cli("verify", edited, taxi)
    assert result.code == 1
    assert "Wrong action in 4 of 400" in result.out
    assert (
        "row=0 col=0 passenger=taxi destination=R: the rules give north; the table accepts dropoff"
        in result.out
    )


def test_explain(cli, taxi_rules):
    state = ["row=0", "col=0", "passenger=taxi"]
    assert cli("explain", taxi_rules, *state, "destination=R").out.endswith("action: dropoff\n")
    assert "also need destination=" in cli("explain", taxi_rules, *state).err
    assert "did you mean 'destination'" in cli("explain", taxi_rules, *state, "destinaton=R").err


def test_export_runs_without_the_library(cli, taxi_rules, tmp_path):
    assert cli("export", taxi_rules, "--to", "python", "-o", tmp_path / "policy.py").code == 0
    program = "import policy; print(policy.act(dict(row=0, col=0, passenger='R', destination='G')))"
    process = subprocess.run(
        [sys.executable, "-S", "-c", program], cwd=tmp_path, capture_output=True
    )
    assert process.stdout.strip() == b"pickup"


@pytest.mark.parametrize(
    "arguments",
    [
        ["extract", "no-such-file.csv"],
        ["extract", "{directory}"],
        ["extract", "{table}", "-o", "{table}"],
        ["extract", "{table}", "-o", "{directory}/absent/x.rules"],
        ["extract", "{table}", "--effort", "lots"],
        ["extract", "{table}", "--method", "trees"],
        ["extract", "{table}", "--tolerance", "-1"],
        ["verify", "{table}", "{table}"],
        ["export", "{rules}", "--to", "cobol"],
        ["explain", "{rules}", "row"],
    ],
)
def test_bad_input_exits_2_with_one_message(cli, taxi, taxi_rules, tmp_path, arguments):
    result = cli(*(a.format(directory=tmp_path, table=taxi, rules=taxi_rules) for a in arguments))
    assert (result.code, result.out) == (2, "")
    assert result.err.splitlines()[-1].startswith("rulepress: ")


def test_a_terminal_shows_progress_and_sigint_leaves_no_file(tmp_path):
    np.save(tmp_path / "q.npy", np.random.default_rng(0).random((20, 20, 4)))
    terminal, child_terminal = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "rulepress",
        "extract",
        "q.npy",
        "--exact",
        "--no-constructed-features",
        "--effort",
        "500",
        "-o",
        "q.rules",
    ]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, cwd=tmp_path, stderr=child_terminal, env=environment) as process:
        os.close(child_terminal)
        terminal_output = b""
        while b"Shortening the list" not in terminal_output:
            terminal_output += os.read(terminal, 4096)
        process.send_signal(signal.SIGINT)
    os.close(terminal)
    assert process.returncode == 130
    assert [entry.name for entry in tmp_path.iterdir()] == ["q.npy"]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "rulepress", "extract", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--max-rules" in process.stdout
    assert "numpy" not in process.stderr
