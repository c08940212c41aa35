import subprocess
import sys

from helpers import get_best_actions

import rulepress
from rulepress.io import formats
from rulepress.io.formats import registry

NEW_FORMAT = """
from rulepress.io.formats.base import Document, FormatReader, Specificity

READER = FormatReader(
    name="example",
    specificity=Specificity.BINARY_SIGNATURE,
    detect_format=lambda source: source.prefix.startswith(b"EXAMPLE"),
    read_table=lambda source, options: Document([list(source.prefix[7:])]),
)
"""


def test_a_new_format_is_one_module(write, monkeypatch):
    monkeypatch.setattr(
        formats, "__path__", [*formats.__path__, str(write(NEW_FORMAT, "example.py").parent)]
    )
    monkeypatch.setattr(registry, "list_readers", registry.list_readers.__wrapped__)
    assert get_best_actions(rulepress.read(write(b"EXAMPLE\1\5\2"))) == {(0,): {1}}


def test_reading_a_small_csv_imports_no_format_library(write):
    script = "import sys, rulepress; rulepress.read(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", script, write("x,action\n0,up\n")]
    modules = set(subprocess.check_output(command, text=True).split())
    assert "rulepress.io.formats.hdf5" in modules
    assert not modules & {"duckdb", "joblib", "openpyxl", "pyarrow", "pyfive", "rdata", "scipy"}


def test_companion_paths(write):
    paths = [write("", name) for name in ("model.sta", "model_config.json")]
    assert set(registry.list_companion_paths(write("", "model.txt"))) == set(paths)
