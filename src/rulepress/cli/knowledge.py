"""The `knowledge` commands."""

from pathlib import Path
from typing import Annotated

import typer

import rulepress
from rulepress._utils.exceptions import format_count, format_list
from rulepress.cli.console import print_json, print_message
from rulepress.cli.options import Json

app = typer.Typer(
    help="Keep definitions and productions in a store, for every later extraction.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
StoreFile = Annotated[Path, typer.Option(metavar="FILE", help="The SQLite store.", readable=False)]


@app.command("add")
def add_knowledge(
    knowledge: Annotated[
        str,
        typer.Argument(
            metavar="FILE|TEXT",
            help="A knowledge or rules file, or a line such as 'define dx = box_x - x'.",
        ),
    ],
    store: StoreFile,
    names: Annotated[
        str | None,
        typer.Option(metavar="NAMES", help="Add only these definitions, and what they use."),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace entries that have the same name.")
    ] = False,
) -> None:
    """Add definitions, attributes of actions, and Soar productions. Creates a missing store."""
    added = rulepress.Store(store).add(knowledge, names=names, replace=replace)
    print_message(f"Added {format_list(added)}." if added else "The store already has all of it.")


@app.command("list")
def list_knowledge(
    store: StoreFile,
    rules: Annotated[
        int | None, typer.Option(metavar="ID", help="Print this stored rule set.")
    ] = None,
    json: Json = False,
) -> None:
    """Print the knowledge, and list the learned rule sets."""
    database = rulepress.Store(store)
    if rules is not None:
        ruleset, uses = database.rules(rules)
        if json:
            print_json(
                {"rules": list(map(ruleset.selector.format_rule, ruleset.rules)), "uses": uses}
            )
        else:
            print(ruleset, end="")
        return
    entries, rulesets = database.knowledge(), database.rulesets()
    if json:
        print_json(
            {
                "knowledge": [entry._asdict() for entry in entries],
                "rulesets": [stored._asdict() for stored in rulesets],
            }
        )
        return
    for entry in entries:
        print(entry.line)
    for stored in rulesets:
        size = f"{format_count(stored.rules, 'rule')}, {format_count(stored.uses, 'use')}"
        print(f"# rule set {stored.id}: {size}; {stored.added}; {stored.origin!r}")


@app.command("remove")
def remove_knowledge(
    names: Annotated[
        list[str],
        typer.Argument(metavar="NAME...", help="Definitions, productions, or 'action NAME'."),
    ],
    store: StoreFile,
) -> None:
    """Remove knowledge that nothing else in the store uses."""
    rulepress.Store(store).remove(*names)
    print_message(f"Removed {format_list(names)}.")
