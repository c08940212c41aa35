"""Results go to standard output; progress, warnings and information to standard error."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
lazy import json
lazy import logging

lazy from rich.console import Console

from rulepress._utils.exceptions import RulepressWarning
from rulepress._utils.progress import LOGGER_NAME, use_status_display


def print_message(text: str) -> None:
    print(text, file=sys.stderr)


def print_json(metrics: dict[str, Any]) -> None:
    print(json.dumps(metrics, indent=2))


@contextmanager
def print_library_messages() -> Iterator[None]:
    """Print the library's warnings and log records as plain lines."""
    show_other_warning = warnings.showwarning

    def show_warning(message: Warning | str, category: type[Warning], *location: Any) -> None:
        if issubclass(category, RulepressWarning):
            print_message(str(message))
        else:
            show_other_warning(message, category, *location)

    def print_record(record: logging.LogRecord) -> bool:
        print_message(record.getMessage())
        return False  # no handler prints it again

    logger = logging.getLogger(LOGGER_NAME)
    previous_level = logger.level
    logger.setLevel(logging.INFO)
    logger.addFilter(print_record)
    try:
        with warnings.catch_warnings(action="always", category=RulepressWarning):
            warnings.showwarning = show_warning  # type: ignore[assignment]
            yield
    finally:
        logger.removeFilter(print_record)
        logger.setLevel(previous_level)


@contextmanager
def show_progress(initial_status: str | None = None) -> Iterator[None]:
    """On a terminal, show a spinner. Without `initial_status`, show no progress."""
    if initial_status is None or not sys.stderr.isatty():
        with use_status_display(lambda text: None):
            yield
        return
    with (
        Console(stderr=True, markup=False).status(initial_status) as spinner,
        use_status_display(spinner.update),
    ):
        yield
