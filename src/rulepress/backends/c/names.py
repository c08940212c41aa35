"""Users' names and numbers in C: as sanitised identifiers, or escaped in string literals."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.parameters import format_parameter

MAX_NAME_LENGTH = 40  # leaves room for a prefix and an index in C99's 63 significant characters
MAX_INTEGER_LITERAL = 2**24  # a larger one would be rounded in a comparison with a float
_SAFE_BYTE = re.compile(rb"[A-Za-z0-9 _.,+()-]")
_GLOBAL_NAME = re.compile(r'"[^"]*"|\b(rulepress_|RULEPRESS_(?!NUMBER\b)|rp_|RP_|[FVA]_)')


def create_identifiers(prefix: str, names: Iterable[object]) -> list[str]:
    """Return a distinct identifier for each name."""
    identifiers: dict[str, None] = {}
    for index, name in enumerate(names):
        text = unicodedata.normalize("NFKD", re.sub(r"^-(?=\d)", "minus_", str(name)))
        word = re.sub(r"[^A-Za-z0-9]+", "_", text.encode("ascii", "ignore").decode()).strip("_")
        identifier = prefix + (word[:MAX_NAME_LENGTH] or str(index))
        while identifier in identifiers:
            identifier += f"_{index}"
        identifiers[identifier] = None
    return list(identifiers)


def apply_prefix(source: str, prefix: str) -> str:
    """Rename every file-scope name in `source`, so that two exports fit in one program."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise InputError(
            f"{format_parameter('prefix')} is {quote_value(prefix)}, but must be ASCII letters, "
            "digits and underscores, and start with a letter"
        )
    stem = prefix.removesuffix("_") + "_"

    def rename(match: re.Match[str]) -> str:
        if match[1] is None:  # a string literal
            return match[0]
        suffix = "" if match[1].lower() == "rulepress_" else match[1]
        return (stem.upper() if match[1].isupper() else stem) + suffix

    return _GLOBAL_NAME.sub(rename, source)


def format_string(text: object) -> str:
    """Return a string literal. Octal escapes leave no quote, trigraph or comment delimiter."""
    cells = (bytes([byte]) for byte in str(text).encode("utf-8", "replace"))
    escaped = (c.decode() if _SAFE_BYTE.match(c) else f"\\{c[0]:03o}" for c in cells)
    return f'"{"".join(escaped)}"'


def is_small_integer(value: float) -> bool:
    return abs(value) <= MAX_INTEGER_LITERAL and value == int(value)


def format_number(value: float) -> str:
    """Keep a small integer integral, so that integer states need no floating point."""
    return str(int(value)) if is_small_integer(value) else repr(float(value))


def get_unsigned_type(maximum: int) -> str:
    return "unsigned " + ("char" if maximum < 2**8 else "short" if maximum < 2**16 else "long")


def format_array(declaration: str, cells: Iterable[object]) -> str:
    lines = re.findall(r".{1,120},|.+", "".join(f"{cell}," for cell in cells))
    return "\n    ".join([f"static const {declaration} = {{", *lines]) + "\n};"


def format_enum(members: Iterable[str]) -> str:
    return textwrap.fill(f"enum {{ {', '.join(members)} }};", 100, subsequent_indent="    ")
