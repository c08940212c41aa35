"""A failure to write standard output ends without a traceback."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def run_command(write, tmp_path):
    write("rulepress 1\nfeature x: int\nactions left, right\nelse left\n", "q.rules")
    write("x,left,right\n0,2,1\n1,3,1\n", "q.csv")

    def run_command(command, stdout):
        arguments = [sys.executable, "-m", "rulepress", *command.split()]
        return subprocess.run(
            arguments, cwd=tmp_path, stdout=stdout, stderr=subprocess.PIPE, text=True
        )

    return run_command


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("command", ["export q.rules", "export q.rules -o /dev/full", "--help"])
def test_a_full_device_gives_one_message(run_command, command):
    with Path("/dev/full").open("w") as device:
        process = run_command(command, device)
    assert process.returncode == 2
    assert process.stderr.count("\n") == 1
    assert "No space left" in process.stderr


@pytest.mark.parametrize("command", ["export q.rules", "verify q.rules q.csv"])
def test_a_closed_pipe_ends_quietly(run_command, command):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    process = run_command(command, write_descriptor)
    os.close(write_descriptor)
    assert (process.returncode, process.stderr) == (141, "")
