"""Assemble the commands, and turn errors into messages and exit codes."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Callable, Collection
from functools import cache, wraps
from importlib import import_module
from typing import Annotated, Any

import typer

import rulepress
from rulepress._utils.exceptions import CheckError, InputError
lazy from rulepress._utils.output_guard import guard_output
lazy from rulepress._utils.parameters import use_parameter_formatter
lazy from rulepress.cli.console import print_library_messages
lazy from rulepress.cli.options import format_flag

CLOSED_PIPE_EXIT_CODE = 141  # 128 + SIGPIPE, as a shell reports other programs

# The module `cli.NAME` defines the function NAME, or a Typer `app` of subcommands.
COMMAND_SUMMARIES = {
    "extract": "Turn a table into a few rules, and verify them.",
    "inspect": "Show how a table is read.",
    "verify": "Check rules against a table.",
    "prove": "Prove that rules never do something, in any state.",
    "diff": "Prove two rule sets equivalent, or show where they differ.",
    "predict": "Add the rules' action to each state of a file.",
    "explain": "Show which rule decides one state, and why.",
    "export": "Write the rules as a program that needs no library.",
    "report": "Write an HTML page about the rules.",
    "rewrite": "Restate rules in the terms of new knowledge.",
    "learn": "Learn a Q-table in an environment.",
    "evaluate": "Measure the return of rules in an environment.",
    "distill": "Distill any policy into a few rules.",
    "knowledge": "Keep definitions and productions in a store.",
    "soar": "Train and run the Soar agent.",
    "pro5": "Run, train and acquire Pro5Lang programs.",
}


def create_app(selected_names: Collection[str]) -> typer.Typer:
    """Import only the selected commands. The others are placeholders for the top-level help."""
    app = typer.Typer(
        callback=_parse_global_options,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, summary in COMMAND_SUMMARIES.items():
        if name not in selected_names:
            app.command(name, short_help=summary)(lambda: None)
        elif hasattr(module := import_module(f"rulepress.cli.{name}"), "app"):
            app.add_typer(_wrap_group(module.app), name=name, short_help=summary)
        else:
            app.command(name, short_help=summary)(_wrap_command(getattr(module, name)))
    return app


def _wrap_command(command: Callable[..., None]) -> Callable[..., None]:
    """Add the output guard, and print the library's messages while the command runs."""

    @wraps(command)
    def call(**arguments: Any) -> None:
        try:
            with (
                use_parameter_formatter(format_flag),
                print_library_messages(),
                guard_output(command, arguments),
            ):
                try:
                    command(**arguments)
                finally:
                    sys.stdout.flush()
        except BrokenPipeError:  # Typer would exit with 1, which means a failed check
            sys.exit(CLOSED_PIPE_EXIT_CODE)

    return call


@cache  # the group is modified, so it is wrapped once
def _wrap_group(group: typer.Typer) -> typer.Typer:
    for registered in group.registered_commands:
        assert registered.callback is not None
        registered.callback = _wrap_command(registered.callback)
    return group


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"rulepress {rulepress.__version__}")
        raise typer.Exit


def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Press Q-tables and controllers into a few rules that people can read, verify and run."""


def main() -> None:
    if sys.stdout is None:  # the descriptor is closed
        sys.stdout = io.StringIO()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # what is printed may be saved as a rules file
    # Unwind as Ctrl-C does, so that temporary files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Only the command owns the process. Idle BLAS threads would spin on the kernels' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing Numba makes a million long-lived objects; collecting among them takes 0.3 s.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    try:
        run(sys.argv[1:])
    finally:
        _discard_unwritten_output()


def _discard_unwritten_output() -> None:
    """After a write error, the interpreter's final flush would fail again, with exit code 120."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def run(arguments: list[str]) -> None:
    try:
        create_app(arguments)(arguments, prog_name="rulepress")
    except InputError as error:
        print(f"rulepress: {error}", file=sys.stderr)
        sys.exit(2)
    except CheckError as error:
        print(f"rulepress: {error}", file=sys.stderr)
        sys.exit(1)
    except OSError as error:  # errors in named files are InputErrors already
        location = error.filename or "cannot write the output"
        print(f"rulepress: {location}: {error.strerror or error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("rulepress: the input is too large for the memory available", file=sys.stderr)
        sys.exit(2)
