"""The Soar agent's persistent state in a store, per domain."""

import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rulepress._utils.exceptions import prefix_errors
from rulepress._utils.files import PathLike
from rulepress.rules.ruleset import RuleSet
from rulepress.store.database import open_transaction
from rulepress.store.store import insert_rules, select_knowledge_lines, select_rules


@dataclass(frozen=True)
class AgentState:
    source: str
    knowledge: Mapping[str, str]  # lines, by name
    experiences: Mapping[str, bytes] = field(default_factory=dict)  # by task
    error_counts: Mapping[str, int] = field(default_factory=dict)  # by a rule's line
    rules: RuleSet | None = None
    uses: Sequence[int] = ()
    fingerprint: str = ""
    chunks: str = ""


def load_agent_state(
    path: PathLike, domain: str, default_knowledge: Mapping[str, str], *, write: bool
) -> AgentState:
    """Load a domain's state. A store without the domain gains `initial_knowledge`."""
    with open_transaction(path, write=write) as database:
        agent, knowledge = _select_agent(database, domain), select_knowledge_lines(database)
        if agent is None:
            missing_lines = {
                name: line for name, line in default_knowledge.items() if name not in knowledge
            }
            knowledge |= missing_lines
            if write:
                rows = [(name, line, domain) for name, line in missing_lines.items()]
                database.executemany(
                    "INSERT INTO knowledge (name, line, origin) VALUES (?, ?, ?)", rows
                )
                database.execute("INSERT INTO agents (domain) VALUES (?)", (domain,))
        ruleset_id, fingerprint, chunks = agent or (None, "", "")
        with prefix_errors(path):
            rules, uses = (None, []) if ruleset_id is None else select_rules(database, ruleset_id)
        experiences, error_counts = (
            dict(database.execute(f"SELECT {columns} WHERE domain = ?", (domain,)))
            for columns in ("task, arrays FROM lessons", "rule, count FROM faults")
        )
    return AgentState(
        str(path), knowledge, experiences, error_counts, rules, uses, fingerprint, chunks
    )


def save_agent_state(path: PathLike, domain: str, state: AgentState) -> None:
    """Merge experiences and error counts with those of other runs, and replace the rules."""
    with open_transaction(path, write=True) as database:
        database.executemany(
            "REPLACE INTO lessons VALUES (?, ?, ?)",
            [(domain, *row) for row in sorted(state.experiences.items())],
        )
        database.executemany(
            "INSERT INTO faults VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count",
            [(domain, *row) for row in state.error_counts.items()],
        )
        ruleset_id = (_select_agent(database, domain) or (None,))[0]
        if state.rules is not None:
            ruleset_id = insert_rules(
                database, state.rules, state.uses, f"soar, in {domain}", ruleset_id
            )
        database.execute(
            "REPLACE INTO agents VALUES (?, ?, ?, ?)",
            (domain, ruleset_id, state.fingerprint, state.chunks),
        )


def get_agent_ruleset_id(path: PathLike, domain: str) -> int | None:
    """Return the id of the agent's rule set, or None if it has none."""
    with open_transaction(path, write=False) as database:
        return (_select_agent(database, domain) or (None,))[0]


def _select_agent(database: sqlite3.Connection, domain: str) -> tuple[int | None, str, str] | None:
    query = "SELECT ruleset, basis, chunks FROM agents WHERE domain = ?"
    return database.execute(query, (domain,)).fetchone()
