"""Apply the knowledge of a file and of a store to a table, and store the learned rules."""

from dataclasses import replace
from pathlib import Path

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError, format_list
from rulepress._utils.files import PathLike
from rulepress.data.table import Table
from rulepress.expressions.nodes import find_mentioned_names
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.rules.derived_features import add_derived_features, add_operator_features
from rulepress.rules.knowledge import Knowledge, read_knowledge
from rulepress.rules.ruleset import RuleSet
lazy from rulepress.productions.interpreter import Interpreter
lazy from rulepress.store.store import Store, parse_knowledge


def apply_productions(table: Table, knowledge: PathLike | None, store: PathLike | None) -> Table:
    """Return `table` with one more feature for each attribute that the productions derive."""
    explicit, stored = _load_knowledge(knowledge, store)
    productions = list((stored.productions | explicit.productions).values())
    if not productions:
        return table
    with Interpreter(productions, table.states.names, table.actions) as interpreter:
        return replace(table, states=add_derived_features(table.states, interpreter))


def extend_symbol_table(
    symbol_table: SymbolTable, knowledge: PathLike | None, store: PathLike | None
) -> SymbolTable:
    if store is not None and not Path(store).exists():
        progress.log_info(f"There is no store {store} yet; a new one is started.")
    return apply_knowledge(symbol_table, *_load_knowledge(knowledge, store))


def apply_knowledge(
    symbol_table: SymbolTable, explicit: Knowledge, stored: Knowledge
) -> SymbolTable:
    """Add all of `explicit`. A store serves many tables, so skip what is invalid in `stored`."""
    productions = (stored.productions | explicit.productions).values()
    symbol_table = add_operator_features(symbol_table, productions)
    return explicit.extend(_add_applicable_knowledge(symbol_table, stored, explicit))


def _load_knowledge(
    knowledge: PathLike | None, store: PathLike | None
) -> tuple[Knowledge, Knowledge]:
    explicit = Knowledge() if knowledge is None else read_knowledge(knowledge)[0]
    entries = Store(store).knowledge() if store is not None and Path(store).exists() else []
    lines = {entry.name: entry.line for entry in entries}
    return explicit, parse_knowledge(lines, store) if lines else Knowledge()


def _add_applicable_knowledge(
    symbol_table: SymbolTable, stored: Knowledge, explicit: Knowledge
) -> SymbolTable:
    actions = [str(action) for action in symbol_table.actions]
    common_names = list(stored.attributes.get(actions[0], ())) if actions else []
    common_names = [
        name for name in common_names if all(name in stored.attributes.get(a, ()) for a in actions)
    ]
    attributes = {
        action: {name: stored.attributes[action][name] for name in common_names}
        for action in actions
        if common_names
    }
    symbol_table = Knowledge({}, attributes, stored.locations).extend(symbol_table)

    pending = {
        name: body for name, body in stored.definitions.items() if name not in explicit.definitions
    }
    skipped = []
    while pending:
        ready = [
            name for name, body in pending.items() if find_mentioned_names(body).isdisjoint(pending)
        ]
        for name in ready or list(pending):
            try:
                symbol_table = Knowledge({name: pending.pop(name)}, {}, stored.locations).extend(
                    symbol_table
                )
            except InputError as error:
                skipped.append((name, error))
    if len(skipped) == len(stored.definitions) > 1:
        progress.warn("The store's definitions are about other features, so none is used here.")
    elif skipped:
        names = format_list(name for name, _ in skipped)
        progress.warn(
            f"Left out of the store's knowledge, as not fitting this table: {names} ({skipped[0][1]})."
        )
    return symbol_table


def store_rules(store: PathLike, rules: RuleSet, table: Table, command: str) -> None:
    use_counts = rules.selector.count_uses(rules.bind_states(table.states.take(table.visited)))
    ruleset_id = Store(store).add_rules(
        rules, use_counts, f"{command}, from {table.source}".encode(errors="replace").decode()
    )
    progress.log_info(f"Kept as rule set {ruleset_id} in {store}.")
