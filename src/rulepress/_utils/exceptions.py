"""Public exceptions and warnings, and helpers that format their messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """An input or a parameter is invalid. The message gives the location and the remedy."""


class CheckError(Exception):
    """A result failed verification, and is neither returned nor saved."""


class RulepressWarning(UserWarning):
    """A result or an input needs the user's attention."""


@contextmanager
def prefix_errors(location: object) -> Iterator[None]:
    """Prefix the message of each InputError raised in the block with `location`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{location}: {error}") from None


def quote_value(value: object) -> str:
    """Quote `value` with control characters escaped, truncated to 60 characters."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def format_list(values: Iterable[object], max_count: int = 12) -> str:
    names = [text if (text := str(value)).isprintable() else repr(text) for value in values]
    text = ", ".join(name if len(name) <= 60 else name[:57] + "..." for name in names[:max_count])
    return text + (f" and {len(names) - max_count:,} more" if len(names) > max_count else "")


def suggest_name(name: object, known_names: Iterable[object]) -> str:
    """Return a message suffix with the closest match to `name`, or else all known names."""
    names = [str(candidate) for candidate in known_names]
    matches = [other for other in names if other.casefold() == str(name).casefold()]
    matches = matches or get_close_matches(str(name), names, 1)
    return (
        f"did you mean {quote_value(matches[0])}?"
        if matches
        else f"known are: {format_list(names) or 'none'}"
    )


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
