"""Report warnings through `warnings`, information through `logging`, and progress on a display."""

import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
lazy import logging
lazy import shutil

from rulepress._utils.exceptions import RulepressWarning

LOGGER_NAME = "rulepress"
STATUS_DELAY_SECONDS = 1.0  # shorter calls show no progress
STATUS_INTERVAL_SECONDS = 0.1

type StatusDisplay = Callable[[str], None]

_PACKAGE_DIRECTORY = str(Path(__file__).parents[1])
# Not a context variable: worker threads report to their caller's display.
_displays: list[StatusDisplay] = []
_suppression = threading.local()


def set_status(text: str) -> None:
    """Replace the displayed description of the current work. An empty text clears it."""
    for display in _displays[-1:]:
        display(text)


def warn(text: str) -> None:
    """Issue a `RulepressWarning`, attributed to the first caller outside the package."""
    if not getattr(_suppression, "is_active", False):
        set_status("")
        warnings.warn(text, RulepressWarning, skip_file_prefixes=(_PACKAGE_DIRECTORY,))


def log_info(text: str) -> None:
    if not getattr(_suppression, "is_active", False):
        logging.getLogger(LOGGER_NAME).info(text)


@contextmanager
def suppress_messages() -> Iterator[None]:
    """Discard this thread's warnings and information, for work that would repeat them."""
    was_active, _suppression.is_active = getattr(_suppression, "is_active", False), True
    try:
        yield
    finally:
        _suppression.is_active = was_active


@contextmanager
def use_status_display(display: StatusDisplay) -> Iterator[None]:
    _displays.append(display)
    try:
        yield
    finally:
        _displays.remove(display)
        display("")


@contextmanager
def show_status_line() -> Iterator[None]:
    """Show progress in a terminal or notebook, unless a display is already active."""
    is_interactive = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if _displays or not is_interactive:
        yield
        return
    with use_status_display(_StatusLine()):
        yield


class _StatusLine:
    """One line of standard error, redrawn with a carriage return, which notebooks support too."""

    def __init__(self) -> None:
        self._next_update_time = time.monotonic() + STATUS_DELAY_SECONDS
        self._width = 0

    def __call__(self, text: str) -> None:
        is_due = time.monotonic() >= self._next_update_time if text else self._width > 0
        if not is_due:
            return
        text = text[: shutil.get_terminal_size().columns - 1]
        print(f"\r{text:{self._width}}", end="" if text else "\r", file=sys.stderr, flush=True)
        self._next_update_time = time.monotonic() + STATUS_INTERVAL_SECONDS
        self._width = len(text)
