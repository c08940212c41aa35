"""The interface that every file format implements, and the results that it may return."""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, format_list, quote_value, suggest_name
from rulepress._utils.files import open_text
from rulepress._utils.parameters import format_parameter
from rulepress.data.columns import RawTable
from rulepress.data.table import Table
from rulepress.io.options import ReadOptions, split_names

HEAD_ROWS = 1000  # in `RawTableStream.head`
_CONTAINER_TYPES = (Mapping, list, tuple, np.ndarray)


@dataclass(frozen=True)
class SourceFile:
    """An input file, ready for format detection."""

    path: Path  # a regular, decompressed file, or a directory
    original_path: Path  # as the user gave it; companion files are in its directory
    prefix: bytes  # the first bytes of `path`; empty for a directory

    @cached_property
    def text_prefix(self) -> str:
        if not self.prefix:
            return ""
        with open_text(self.path, errors="replace") as file:
            return file.read(len(self.prefix))


@dataclass(frozen=True)
class Document:
    """Nested mappings, sequences, arrays and raw tables, within the size limits."""

    content: Any
    name: str | None = None  # of the file's sole variable, which `content` is

    def __post_init__(self) -> None:
        count_entries(self.content)


@dataclass(frozen=True)
class RawTableStream:
    """A large table that the consumer reads either batch by batch, in file order, or at once."""

    head: RawTable  # the first rows
    iter_batches: Callable[[], Iterator[RawTable]]
    read_all: Callable[[], RawTable]


type FormatResult = RawTable | RawTableStream | Document | Table


class Specificity(IntEnum):
    """The order of detection: of the formats that match a file, the most specific one reads it."""

    BINARY_SIGNATURE = auto()
    TOOL_SYNTAX = auto()  # text that one tool writes, which may also be valid JSON or CSV
    RECORD_SYNTAX = auto()  # one record a line
    DOCUMENT_SYNTAX = auto()
    ANY_TEXT = auto()


@dataclass(frozen=True, kw_only=True)
class FormatReader:
    """A file format."""

    name: str
    specificity: Specificity
    detect_format: Callable[[SourceFile], bool]
    read_table: Callable[[SourceFile, ReadOptions], FormatResult]
    max_bytes: int = limits.MAX_DOCUMENT_BYTES  # after decompression
    # The paths next to a file from which the format may read additional data.
    list_companion_paths: Callable[[Path], list[Path]] = lambda _: []


def count_entries(content: Any, depth: int = 0, cache: dict[int, int] | None = None) -> int:
    """Count the values in `content`, a shared container once for each reference to it.

    Raises InputError beyond the limits on size and nesting.
    """
    if isinstance(content, np.ndarray) and content.dtype != object:
        return content.size
    if not isinstance(content, _CONTAINER_TYPES):
        return len(content) if isinstance(content, RawTable) else 1
    limits.require_at_most(depth, limits.MAX_NESTING, "levels of nesting")
    children: Any = content.ravel() if isinstance(content, np.ndarray) else content
    children = content.values() if isinstance(content, Mapping) else children
    if {float, int}.issuperset(map(type, children)):
        return len(children)
    cache = {} if cache is None else cache
    if id(content) not in cache:
        count = sum(max(1, count_entries(child, depth + 1, cache)) for child in children)
        if len(children) > 8 or not all(isinstance(child, np.ndarray) for child in children):
            limit = limits.MAX_CELLS if depth == 0 else limits.MAX_ENTRIES
            limits.require_at_most(count, limit, "entries")
        cache[id(content)] = count
    return cache[id(content)]


@contextmanager
def translate_library_errors(format_name: str) -> Iterator[None]:
    """Report any failure of a third-party parser as an InputError, and discard its warnings."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # on damaged input, parsers raise arbitrary exception types
        cause = quote_value(str(error) or type(error).__name__)
        raise InputError(
            f"this {format_name} file is truncated, damaged or uses an unsupported feature "
            f"({cause}); copy or save it again"
        ) from None


def select_table_name(
    names: Collection[str], candidates: Collection[str], key: str | None, noun: str
) -> str:
    """Return `key`, which must be in `names`, or else the only one of `candidates`."""
    if key is not None:
        if key not in names:
            raise InputError(f"there is no {noun} {quote_value(key)}; {suggest_name(key, names)}")
        return key
    if len(candidates) > 1:
        raise InputError(
            f"the data could be in any of the {noun}s {format_list(candidates)}; "
            f"choose one with {format_parameter('key')}"
        )
    if not names:
        raise InputError(f"the file contains no {noun}")
    return next(iter(candidates or names))


def list_action_columns(options: ReadOptions) -> list[str]:
    """Return the names of the columns that are read as text because they contain actions."""
    names = options.action_column or "action"
    return [*split_names(names), *([names] if isinstance(names, str) else [])]


def quote_identifier(name: str) -> str:
    """Quote a table or column name for SQL."""
    return '"' + name.replace('"', '""') + '"'


def create_document(variables: Mapping[str, Any], options: ReadOptions) -> Document:
    """Wrap a file's named variables. The name of a sole variable is not a state, so it is kept apart."""
    if not variables:
        raise InputError("the file contains no numeric arrays")
    if len(variables) == 1 and options.key is None:
        [(name, content)] = variables.items()
        return Document(content, name)
    return Document(variables)
