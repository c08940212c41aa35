"""Import optional dependencies."""

from importlib import import_module
from types import ModuleType

from rulepress._utils.exceptions import InputError


class MissingExtraError(InputError, ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, name: str, purpose: str) -> ModuleType:
    """Import `module`, which the extra `name` provides and `purpose` requires."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{purpose} needs the {name} extra (no module named {error.name or module!r}); "
            f"in rulepress's source directory, run: pip install '.[{name}]'"
        ) from None
