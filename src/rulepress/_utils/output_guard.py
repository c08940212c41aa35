"""Refuse an output file that is also an input, or that is a store.

Inputs need no declaration. While a guard is active, an audit hook sees every file that Python opens
for reading, and imported modules are compared before the write. Files that only native code opens
are covered as path arguments, by `files.translate_file_errors`, or by their format's signature.
"""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from rulepress._utils.exceptions import InputError

# Formats that are read by native code, and never written as an output.
_PROTECTED_SIGNATURES = {b"SQLite format 3\0": "a store or database", b"PAR1": "a Parquet file"}


@dataclass
class _Guard:
    output: Path
    status: os.stat_result
    was_read: bool = False

    def is_same_file(self, path: Any) -> bool:
        try:
            return os.path.samestat(self.status, os.stat(path))  # noqa: PTH116
        except OSError, TypeError, ValueError:
            return False


_active_guards: ContextVar[tuple[_Guard, ...]] = ContextVar("active_guards", default=())


def allow_in_place[Function: Callable[..., Any]](parameter: str) -> Callable[[Function], Function]:
    """Mark a function whose output is a new version of the file that `parameter` names."""

    def decorate(function: Function) -> Function:
        function.__dict__["in_place_parameter"] = parameter
        return function

    return decorate


@contextmanager
def guard_output(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Iterator[None]:
    """Validate `arguments["output"]` now, and refuse any read of that file inside the block."""
    if not isinstance(arguments.get("output"), str | os.PathLike):
        yield
        return
    output = Path(arguments["output"])
    _validate_location(output)
    updated = arguments.get(getattr(function, "in_place_parameter", ""))
    if isinstance(updated, str | os.PathLike) and _is_same_path(updated, output):
        yield
        return
    input_paths = list(_find_input_paths(arguments))
    if any(_is_same_path(path, output) for path in input_paths):
        _refuse_unless_device(output)
    if not output.is_file():
        yield
        return
    validate_overwrite(output)
    _install_audit_hook()
    guard = _Guard(output, output.stat())
    with _active_guards.set((*_active_guards.get(), guard)):
        for path in input_paths:
            register_input(path)
        try:
            yield
        except InputError:
            if guard.was_read:  # a reader may have replaced or prefixed the message
                _refuse_unless_device(output)
            raise


def register_input(path: Any) -> None:
    """Raise InputError if `path` is the output of an active guard."""
    for guard in _active_guards.get():
        if guard.is_same_file(path):
            guard.was_read = True
            _refuse_unless_device(guard.output)


def validate_overwrite(output: Path) -> None:
    """Raise InputError if the existing regular file `output` must not be replaced."""
    for guard in _active_guards.get():
        if guard.is_same_file(output) and (guard.was_read or _is_imported(guard)):
            _refuse_unless_device(output)
    try:
        with _active_guards.set(()), output.open("rb") as file:
            prefix = file.read(16)
    except OSError as error:
        raise InputError(f"{output}: {error.strerror}") from None
    for signature, description in _PROTECTED_SIGNATURES.items():
        if prefix.startswith(signature):
            raise InputError(
                f"{output}: this is {description}, and would be lost; choose another name"
            )


def _is_same_path(first: str | os.PathLike[str], second: Path) -> bool:
    return os.path.realpath(first) == os.path.realpath(second)


def _validate_location(output: Path) -> None:
    if output.is_dir():
        raise InputError(f"{output}: this is a directory; name a file")
    if not output.exists() and not output.resolve().parent.is_dir():
        raise InputError(f"{output}: the directory {output.parent} does not exist")


def _find_input_paths(arguments: Mapping[str, Any]) -> Iterator[str | os.PathLike[str]]:
    """Yield the arguments that are certainly paths, and the source files of loaded objects."""
    for name, value in arguments.items():
        if name == "output":
            continue
        if isinstance(value, os.PathLike) or (name == "store" and isinstance(value, str)):
            yield value
        elif type(value).__module__ == "rulepress.data.table" and value.source != "memory":
            yield value.source
            side_files = map(value.read_options.get, ("visits", "mask", "states_file"))
            yield from (path for path in side_files if isinstance(path, str | os.PathLike))


def _is_imported(guard: _Guard) -> bool:
    """A module with cached bytecode, or one imported earlier, causes no `open` event."""
    # `object.__getattribute__` does not trigger modules that load on attribute access.
    namespaces = (
        object.__getattribute__(module, "__dict__")
        for module in list(sys.modules.values())
        if isinstance(module, type(sys))
    )
    return any(guard.is_same_file(namespace.get("__file__")) for namespace in namespaces)


def _refuse_unless_device(output: Path) -> None:
    if output.is_file() or not output.exists():
        raise InputError(
            f"{output}: this is also an input, and would be lost; choose another name"
        ) from None


@cache  # an audit hook cannot be removed, so it is installed once, and only when needed
def _install_audit_hook() -> None:
    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not arguments[2] & os.O_WRONLY:
            register_input(arguments[0])

    sys.addaudithook(audit)
