"""The Store: lines of knowledge and learned rule sets."""

import re
import sqlite3
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NamedTuple

from rulepress._utils.exceptions import (
    InputError,
    format_list,
    prefix_errors,
    quote_value,
    suggest_name,
)
from rulepress._utils.files import PathLike, read_text, translate_file_errors
from rulepress._utils.parameters import format_parameter
from rulepress._utils.public import public_function
from rulepress._utils.types import Names
from rulepress.expressions.nodes import find_mentioned_names
from rulepress.io.options import split_names
from rulepress.rules.knowledge import Knowledge, format_entries, read_knowledge
from rulepress.rules.loader import parse_rules
from rulepress.rules.ruleset import RuleSet
from rulepress.rules.writer import format_rules
from rulepress.store.database import open_transaction
lazy from rulepress.productions.interpreter import require_loadable

_RULES_HEADER = re.compile(r"^[ \t]*rulepress[ \t]+\d", re.MULTILINE)


class KnowledgeEntry(NamedTuple):
    """A stored line of knowledge, with its name, its source and its UTC timestamp."""

    name: str
    line: str
    origin: str
    added: str


class RuleSetEntry(NamedTuple):
    """A stored rule set's id, source, UTC timestamp, rule count and total use count."""

    id: int
    origin: str
    added: str
    rules: int
    uses: int


class Store:
    """An SQLite file of knowledge and rules. Each method is one transaction.

    Several processes may use the same file at once.

    Parameters
    ----------
    path : path
        The file. The first write creates it.
    """

    @public_function
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)

    def __fspath__(self) -> str:
        return str(self.path)

    @public_function
    def add(
        self, knowledge: PathLike, *, names: Names | None = None, replace: bool = False
    ) -> list[str]:
        """Add definitions, action attributes and productions.

        Parameters
        ----------
        knowledge : path or str
            A knowledge file, or its text; or a rules file, for its definitions and attributes.
        names : str, sequence of str or None
            Add only these definitions, and the entries that they use. Default: all.
        replace : bool
            Whether an entry may replace a different one with the same name.

        Returns
        -------
        list of str
            The names of the new or changed entries.
        """
        parsed, origin = _read_source(knowledge)
        if names is not None:
            with prefix_errors(origin):
                parsed = parsed.select_definitions(split_names(names))
        lines = format_entries(parsed)
        if not lines:
            raise InputError(
                f"{origin}: there is no 'define' or 'action' line, nor a production, to add"
            )
        if parsed.productions:
            require_loadable(parsed.productions.values())
        with open_transaction(self.path, write=True) as database:
            stored_lines = select_knowledge_lines(database)
            changed = [name for name, line in lines.items() if stored_lines.get(name) != line]
            if not replace and (conflicts := [name for name in changed if name in stored_lines]):
                raise InputError(
                    f"the store already has another {format_list(conflicts)}; "
                    f"add {format_parameter('replace', True)} to change it"
                )
            try:
                TopologicalSorter(_find_dependencies(stored_lines | lines)).prepare()
            except CycleError as error:
                raise InputError(
                    f"the definitions would form a cycle: {' -> '.join(error.args[1])}"
                ) from None
            rows = [(name, lines[name], origin) for name in changed]
            database.executemany(
                "REPLACE INTO knowledge (name, line, origin) VALUES (?, ?, ?)", rows
            )
        return changed

    def knowledge(self) -> list[KnowledgeEntry]:
        """Return the stored knowledge, in insertion order."""
        with open_transaction(self.path, write=False) as database:
            query = "SELECT name, line, origin, added FROM knowledge ORDER BY rowid"
            return [KnowledgeEntry(*row) for row in database.execute(query)]

    @public_function
    def remove(self, *names: str) -> None:
        """Remove entries that no remaining definition uses.

        Parameters
        ----------
        *names : str
            Names of definitions or productions, or `action NAME` for an action's attributes.
        """
        self.knowledge()  # a missing store is an error, not something to create
        with open_transaction(self.path, write=True) as database:
            stored_lines = select_knowledge_lines(database)
            dependencies = _find_dependencies(stored_lines)
            names = tuple(
                f"sp {n}" if n not in stored_lines and f"sp {n}" in stored_lines else n
                for n in names
            )
            for name in names:
                if name not in stored_lines:
                    raise InputError(
                        f"the store has no {quote_value(name)}; {suggest_name(name, stored_lines)}"
                    )
                if dependents := [
                    dependent
                    for dependent in stored_lines
                    if name in dependencies[dependent] and dependent not in names
                ]:
                    raise InputError(
                        f"{quote_value(name)} is used by {format_list(dependents)}; remove that too"
                    )
            database.executemany(
                "DELETE FROM knowledge WHERE name = ?", [(name,) for name in names]
            )

    @public_function
    def add_rules(self, rules: RuleSet, uses: Sequence[int], origin: str) -> int:
        """Add a rule set.

        Parameters
        ----------
        rules : RuleSet
            The rules to store.
        uses : sequence of int
            The use count of each rule.
        origin : str
            A description of their source.

        Returns
        -------
        int
            The id of the new rule set.
        """
        with open_transaction(self.path, write=True) as database:
            return insert_rules(database, rules, uses, origin)

    def rulesets(self) -> list[RuleSetEntry]:
        """Return a summary of each stored rule set, in order of id."""
        query = """SELECT id, origin, added, count(position), coalesce(sum(uses), 0)
            FROM rulesets LEFT JOIN rules ON ruleset = id GROUP BY id ORDER BY id"""
        with open_transaction(self.path, write=False) as database:
            return [RuleSetEntry(*row) for row in database.execute(query)]

    @public_function
    def rules(self, number: int) -> tuple[RuleSet, list[int]]:
        """Load a stored rule set.

        Parameters
        ----------
        number : int
            The id of the rule set.

        Returns
        -------
        tuple of RuleSet and list of int
            The rules, and the use count of each.
        """
        with open_transaction(self.path, write=False) as database, prefix_errors(self.path):
            return select_rules(database, number)


def insert_rules(
    database: sqlite3.Connection,
    rules: RuleSet,
    uses: Sequence[int],
    origin: str,
    number: int | None = None,
) -> int:
    """Insert a new rule set, or replace the one with id `number`. Return its id."""
    declarations, _, body = str(rules).partition("\n\n")
    lines = body.split("\n")[:-1]
    header = "\n".join([declarations, *lines[len(rules) :]])  # with any exceptions
    database.execute("DELETE FROM rules WHERE ruleset = ?", (number,))
    number = database.execute(
        "REPLACE INTO rulesets (id, header, origin) VALUES (?, ?, ?)", (number, header, origin)
    ).lastrowid
    assert number is not None
    rows = zip([number] * len(uses), range(len(uses)), lines[: len(rules)], uses, strict=True)
    database.executemany("INSERT INTO rules VALUES (?, ?, ?, ?)", rows)
    return number


def select_rules(database: sqlite3.Connection, number: int) -> tuple[RuleSet, list[int]]:
    headers = dict(database.execute("SELECT id, header FROM rulesets"))
    if number not in headers:
        raise InputError(
            f"the store has no rule set {number}; it has {format_list(headers) or 'none'}"
        )
    query = "SELECT line, uses FROM rules WHERE ruleset = ? ORDER BY position"
    rows = database.execute(query, (number,)).fetchall()
    with prefix_errors(f"rule set {number}"):
        rules = parse_rules("\n".join([headers[number], *(line for line, _ in rows)]))
    return rules, [uses for _, uses in rows]


def select_knowledge_lines(database: sqlite3.Connection) -> dict[str, str]:
    return dict(database.execute("SELECT name, line FROM knowledge ORDER BY rowid"))


def parse_knowledge(lines: Mapping[str, str], source: object) -> Knowledge:
    """Parse and validate stored lines, since another program may have written the file."""
    knowledge = Knowledge()
    for name, line in lines.items():
        with prefix_errors(f"{source}: {name}"):
            knowledge.add_text(line, f"{source}: {name}, ")
    return knowledge


def _find_dependencies(lines: dict[str, str]) -> dict[str, set[str]]:
    definitions = parse_knowledge(lines, "the store").definitions
    return {
        name: find_mentioned_names(definitions[name]) if name in definitions else set()
        for name in lines
    }


def _read_source(source: PathLike) -> tuple[Knowledge, str]:
    """As `read_knowledge`, but a rules file gives its definitions and attributes."""
    if not Path(source).is_file():
        return read_knowledge(source)
    with translate_file_errors(source):
        rules = parse_rules(text) if _RULES_HEADER.search(text := read_text(source)) else None
    if rules is None:
        return read_knowledge(source)
    knowledge, lines = Knowledge(), format_rules(rules, include_exceptions=False).split("\n")
    knowledge.add_text("\n".join(line for line in lines if line.startswith(("define ", "action "))))
    return knowledge, str(source)
