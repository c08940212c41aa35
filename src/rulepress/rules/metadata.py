"""The `table`, `environment` and `soar` lines, which record where the rules came from, as literals."""

import ast
import keyword
from collections.abc import Iterator, Mapping
from typing import Any

from rulepress._utils.exceptions import InputError

type Metadata = Mapping[str, Mapping[str, Any]]

SECTIONS = ("table", "environment", "soar")


def format_metadata_lines(metadata: Metadata) -> Iterator[str]:
    for section, entries in metadata.items():
        text = ", ".join(
            f"{name}={value!r}"
            if name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
            else f"**{{{name!r}: {value!r}}}"
            for name, value in entries.items()
        )
        if section not in SECTIONS or parse_metadata_entries(text) != entries:
            raise InputError(f"metadata[{section!r}] cannot be written to a rules file")
        if entries:
            yield f"{section} {text}"


def parse_metadata_entries(text: str) -> dict[str, Any]:
    """Parse `name=literal, ...`. Nothing is imported or executed."""
    try:
        match ast.parse(f"f({text}\n)", mode="eval").body:
            case ast.Call(ast.Name(), [], keywords):
                entries: dict[str, Any] = {}
                for entry in keywords:
                    value = ast.literal_eval(entry.value)
                    entries.update(**(value if entry.arg is None else {entry.arg: value}))
                return entries
    except SyntaxError, ValueError, TypeError, RecursionError, MemoryError:
        pass
    raise InputError("expected name=value pairs whose values are numbers, quoted text or lists")
