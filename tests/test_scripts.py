"""Every benchmark and experiment imports, also without the peers that it compares with."""

import subprocess
import sys

import pytest
from helpers import ROOT

# Lazy imports of the project's own names are resolved too, so that a renamed one fails here.
IMPORT_SCRIPT = """
import ast, importlib, pathlib, pkgutil, sys
paths = sorted(pathlib.Path().glob("*.py"))
assert paths
for path in paths:
    assert path.stem not in sys.stdlib_module_names, f"{path} shadows the standard library"
    importlib.import_module(path.stem)
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("rulepress"):
            for alias in node.names:
                pkgutil.resolve_name(f"{node.module}.{alias.name}")
"""


@pytest.mark.parametrize("directory", ["benchmarks", "experiments"])
def test_scripts_import(directory):
    command = [sys.executable, "-c", IMPORT_SCRIPT]
    process = subprocess.run(
        command, cwd=ROOT / directory, capture_output=True, text=True, timeout=300
    )
    assert process.returncode == 0, process.stderr
