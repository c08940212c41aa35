"""Run a rule set through each of its executors."""

import json
import shutil
import subprocess
from unittest import mock

import pytest

import rulepress
from rulepress.rules import states as states_module
from rulepress.rules.execution import ProgramExecutor


def predict_or_none(rules, state):
    try:
        return rules.predict(state)
    except rulepress.InputError:
        return None


def predict_compiled(rules, states):
    """Return what `predict` gives through the kernels; the NumPy executor is disabled."""
    with (
        mock.patch.object(states_module, "MIN_COMPILED_STATES", 1),
        mock.patch("rulepress.rules.execution.MIN_WORK_TO_LOAD_NUMBA", 0),
        mock.patch.object(ProgramExecutor, "_find_branches", None),
    ):
        return rules.predict(states).tolist()


def predict_in_javascript(rules, states):
    if shutil.which("node") is None:
        pytest.skip("Node.js is not installed")
    script = rulepress.export(rules, "javascript")
    script += f"console.log(JSON.stringify({json.dumps(states)}.map(rulepress.act)));"
    process = subprocess.run(["node", "-"], input=script, capture_output=True, text=True)
    assert not process.returncode, process.stderr
    return [tuple(item) if isinstance(item, list) else item for item in json.loads(process.stdout)]
