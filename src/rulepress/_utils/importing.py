"""Import user code by reference, and convert its exceptions to InputError."""

import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from rulepress._utils.exceptions import InputError, quote_value, suggest_name


@contextmanager
def guard_user_code(description: str) -> Iterator[None]:
    """Convert an exception in user code to an InputError with its type and source location."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, SystemExit) and error.code == 128 + signal.SIGTERM:
            raise
        frame = traceback.extract_tb(error.__traceback__)[-1]
        is_internal = frame.filename.startswith(("<", str(Path(__file__).parents[1])))
        location = "" if is_internal else f" at {Path(frame.filename).name}, line {frame.lineno}"
        text = " ".join(str(error).split())[:300]
        raise InputError(
            f"{description} raised {type(error).__name__}{location}: {text}"
        ) from error


def import_object(reference: str) -> Any:
    """Resolve `MODULE:NAME` or `file.py:NAME`. Importing executes the module."""
    module_reference, _, name = reference.rpartition(":")
    if not module_reference or not name:
        raise InputError(f"{quote_value(reference)} is not of the form MODULE:NAME or file.py:NAME")
    module = import_user_module(module_reference)
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        suggestion = suggest_name(
            name, (other for other in vars(module) if not other.startswith("_"))
        )
        raise InputError(f"{module_reference} has no {quote_value(name)}; {suggestion}") from None


def import_user_module(module_reference: str) -> ModuleType:
    """Import a module by file path, or by name with the working directory on `sys.path`."""
    file = Path(module_reference) if module_reference.endswith(".py") else None
    if file is not None and not file.is_file():
        raise InputError(f"{module_reference}: there is no such file")
    directory, name = (
        (Path.cwd(), module_reference) if file is None else (file.resolve().parent, file.stem)
    )
    if str(directory) not in sys.path:
        sys.path.insert(0, str(directory))
    with guard_user_code(f"importing {module_reference}"):
        module = import_module(name)
    if file is not None and not file.samefile(getattr(module, "__file__", None) or directory):
        raise InputError(
            f"{module_reference}: another module is already named {quote_value(name)}; rename the file"
        )
    return module
