"""Arguments and options that several commands share."""

import ast
import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from pathlib import Path
from typing import Annotated, Any

import typer

from rulepress._utils.exceptions import InputError, quote_value
from rulepress.api.docstrings import SHARED_DESCRIPTIONS
from rulepress.io.options import ReadOptions

_LITERAL_SPELLINGS = {
    "true": "True",
    "yes": "True",
    "false": "False",
    "no": "False",
    "none": "None",
}

TableFile = Annotated[
    Path,
    typer.Argument(metavar="TABLE", help="A Q-table, allowed actions, or values.", readable=False),
]
RulesFile = Annotated[Path, typer.Argument(metavar="RULES", help="A .rules file.", readable=False)]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", metavar="FILE", help="Save the result in this file.", readable=False
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the metrics as one JSON object.")]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same result.")]


Jobs = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Use this many cores of this machine.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Use the workers of this Dask scheduler.")
]


Knowledge = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Definitions that rules may use.", readable=False),
]
Store = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Use this store's knowledge, and keep the rules in it.", readable=False
    ),
]


def create_option(value_type: type, metavar: str, help: str) -> Any:
    """Create an option that is None unless given, so that the API's default applies."""
    return Annotated[value_type | None, typer.Option(metavar=metavar, help=help)]


def create_switch(names: str, help: str) -> Any:
    return Annotated[bool | None, typer.Option(names, help=help, show_default=False)]


def create_shared_option(name: str, value_type: type, metavar: str) -> Any:
    return create_option(value_type, metavar, SHARED_DESCRIPTIONS[name])


def format_flag(name: str, value: object = None) -> str:
    """Return the command-line form of a Python parameter, and of its value unless that is None."""
    if name == "env_args":
        pairs = value.items() if isinstance(value, dict) else ()
        return " ".join(f"--env-arg {key}={item}" for key, item in pairs) or "--env-arg"
    flag = ("--no-" if value is False else "--") + name.replace("_", "-")
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else value
    return flag if value is None or isinstance(value, bool) else f"{flag} {text}"


def _create_read_option(field: Field[Any]) -> Any:
    metavar, description = field.metadata["metavar"], field.metadata["help"]
    if metavar is None:
        return create_switch(
            f"{format_flag(field.name)}/{format_flag(field.name, False)}", description
        )
    return create_option(float if field.type == float | None else str, metavar, description)


Env = Annotated[
    str, typer.Option("--env", metavar="ID", help="A Gymnasium id, or MODULE:NAME of your own.")
]
EFFORT = create_option(str, "LEVEL", "low, default, high, or a multiple of the default work.")
WORKERS = {"jobs": Jobs, "scheduler": Scheduler}
ENVIRONMENT = {
    "env_args": Annotated[
        list[str] | None,
        typer.Option("--env-arg", metavar="KEY=VALUE", help="An argument of the environment."),
    ],
    "decoder": create_option(
        str, "MODULE:FUNCTION", "From an observation to a mapping of features."
    ),
    "bins": create_shared_option("bins", str, "N,N"),
    "max_steps": create_shared_option("max_steps", int, "N"),
}
TOLERANCE = {"tolerance": create_shared_option("tolerance", float, "FRACTION")}
OPTIONAL_ENVIRONMENT = {
    "env": create_option(
        str, "ID", "Decode states with this Gymnasium environment, and use its names."
    )
} | ENVIRONMENT
SCORING = {
    "discount": create_option(float, "G", "Of the return [default: 1]."),
    "episodes": create_shared_option("episodes", int, "N"),
}
READING = {field.name: _create_read_option(field) for field in fields(ReadOptions)}


def parse_env_args(options: dict[str, Any]) -> dict[str, Any]:
    """Convert the `KEY=VALUE` strings to a mapping. A value is a Python literal, or else a string."""
    arguments = {}
    for pair in options.get("env_args") or ():
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not equals or not key.isidentifier():
            raise InputError(f"--env-arg is {quote_value(pair)}, but must be KEY=VALUE")
        try:
            arguments[key] = ast.literal_eval(_LITERAL_SPELLINGS.get(text.lower(), text))
        except ValueError, SyntaxError, TypeError, RecursionError:
            arguments[key] = text
    return options | {"env_args": arguments or None}


def add_options[Command: Callable[..., None]](
    options: dict[str, Any],
) -> Callable[[Command], Command]:
    """Add options to a command, which arrive in its `**` parameter."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        declared = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        added = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
            for name, annotation in options.items()
        ]
        command.__signature__ = signature.replace(parameters=declared + added)  # type: ignore[attr-defined]
        command.__annotations__.update(options)
        return command

    return decorate
