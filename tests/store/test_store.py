import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import rulepress
from rulepress import Store
from rulepress.rules.loader import parse_rules


def test_other_files_are_rejected_as_stores(write, tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE mine (x)")
    Store(tmp_path / "new.db").add("define a = 1")
    with closing(sqlite3.connect(tmp_path / "new.db")) as newer:
        newer.execute("PRAGMA user_version = 2")
    for path, message in [
        (write("x,y\n" * 99), "not a database"),
        (tmp_path / "other.db", "not a rulepress store"),
        (tmp_path / "new.db", "schema 2"),
    ]:
        before = path.read_bytes()
        with pytest.raises(rulepress.InputError, match=message):
            Store(path).add("define b = 1")
        assert path.read_bytes() == before


def test_concurrent_writers_lose_no_entry(tmp_path):
    program = "import sys, rulepress\nfor n in range(40): "
    program += "rulepress.Store(sys.argv[1]).add(f'define {sys.argv[2]}{n} = {n}')"
    writers = [
        subprocess.Popen([sys.executable, "-c", program, tmp_path / "s.db", name]) for name in "ab"
    ]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert {entry.name for entry in Store(tmp_path / "s.db").knowledge()} == {
        f"{w}{n}" for w in "ab" for n in range(40)
    }


def test_sigkill_during_a_write_preserves_committed_data(tmp_path):
    store = Store(tmp_path / "s.db")
    store.add("define kept = 1")
    size = store.path.stat().st_size
    program = """
import os, signal, sys
from rulepress.store.database import open_transaction
with open_transaction(sys.argv[1], write=True) as database:
    database.execute("DELETE FROM knowledge")
    rows = [(f"d{n}", "x" * 1000, "") for n in range(20_000)]
    database.executemany("INSERT INTO knowledge (name, line, origin) VALUES (?, ?, ?)", rows)
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", program, store.path]).returncode == -signal.SIGKILL
    assert store.path.stat().st_size > size  # the unfinished write had reached the file
    store.add("define later = 2")
    assert [entry.name for entry in store.knowledge()] == ["kept", "later"]


def test_exceptions_are_stored_with_their_rules(tmp_path):
    rules = parse_rules(
        "rulepress 2\nfeature x, y: int\nif x < 1 then a\nelse b\nkey x\nexcept (5) then a"
    )
    store = Store(tmp_path / "s.db")
    loaded, use_counts = store.rules(store.add_rules(rules, [3, 4], "test"))
    assert (loaded, use_counts) == (rules, [3, 4])
    assert loaded.predict({"x": 5}) == "a"
