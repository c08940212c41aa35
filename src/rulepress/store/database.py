"""The store's SQLite schema and transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rulepress._utils.exceptions import InputError
from rulepress._utils.files import PathLike

SCHEMA_VERSION = 1
APPLICATION_ID = 0x52505253  # "RPRS", so that another program's database is never written to
LOCK_TIMEOUT_SECONDS = 120  # for another process's write lock
_SCHEMA = (
    """CREATE TABLE knowledge (
        name TEXT PRIMARY KEY,  -- a definition's name, or 'action NAME', or 'sp NAME'
        line TEXT NOT NULL,
        origin TEXT NOT NULL,
        added TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP)""",
    """CREATE TABLE rulesets (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        header TEXT NOT NULL,  -- the lines of the .rules file other than its rules
        origin TEXT NOT NULL,
        added TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP)""",
    """CREATE TABLE rules (
        ruleset INTEGER NOT NULL REFERENCES rulesets ON DELETE CASCADE,
        position INTEGER NOT NULL,
        line TEXT NOT NULL,
        uses INTEGER NOT NULL,
        PRIMARY KEY (ruleset, position)) WITHOUT ROWID""",
    """CREATE TABLE lessons (
        domain TEXT NOT NULL,  -- 'sokoban', or an environment's name
        task TEXT NOT NULL,
        arrays BLOB NOT NULL,  -- an .npz file
        PRIMARY KEY (domain, task))""",
    """CREATE TABLE agents (
        domain TEXT PRIMARY KEY,
        ruleset INTEGER REFERENCES rulesets,
        basis TEXT NOT NULL DEFAULT '',  -- a digest of what its rules were mined from
        chunks TEXT NOT NULL DEFAULT '')""",
    """CREATE TABLE faults (
        domain TEXT NOT NULL,
        rule TEXT NOT NULL,
        count INTEGER NOT NULL,
        PRIMARY KEY (domain, rule))""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)


@contextmanager
def open_transaction(path: PathLike, *, write: bool) -> Iterator[sqlite3.Connection]:
    """Open an atomic transaction. `write` creates a missing store and takes the write lock."""
    if not write and not Path(path).is_file():
        raise InputError(
            f"{path}: there is no such store; 'knowledge add' or 'soar train' creates one"
        )
    try:
        with closing(
            sqlite3.connect(
                Path(path).absolute(), timeout=LOCK_TIMEOUT_SECONDS, isolation_level=None
            )
        ) as database:
            database.execute("PRAGMA trusted_schema = OFF")
            database.execute("PRAGMA foreign_keys = ON")
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            is_new = _create_or_validate_schema(database, path)
            yield database
            database.execute("ROLLBACK" if is_new and not write else "COMMIT")
    except sqlite3.Error as error:
        raise InputError(f"{path}: cannot use this as a store: {error}") from None


def _create_or_validate_schema(database: sqlite3.Connection, path: PathLike) -> bool:
    application_id, version, table_count = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not application_id and not table_count:
        for statement in _SCHEMA:
            database.execute(statement)
        return True
    if application_id != APPLICATION_ID:
        raise InputError(f"{path}: this database is not a rulepress store; name another file")
    if version > SCHEMA_VERSION:
        raise InputError(
            f"{path}: this store has schema {version}, but this rulepress reads {SCHEMA_VERSION}; upgrade it"
        )
    return False
