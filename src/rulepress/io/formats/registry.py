"""Discover the formats, and select one for a file by its content, since extensions mislead."""

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError
from rulepress._utils.files import PathLike, translate_file_errors
from rulepress.io import formats
from rulepress.io.formats.base import FormatReader, FormatResult, SourceFile
from rulepress.io.formats.source import open_decompressed, read_prefix
from rulepress.io.options import ReadOptions


@cache
def list_readers() -> tuple[FormatReader, ...]:
    """Return the `READER` of every public module in this package, most specific first."""
    modules = (
        import_module(f"{formats.__name__}.{module.name}")
        for module in pkgutil.iter_modules(formats.__path__)
        if not module.name.startswith("_")
    )
    readers = (module.READER for module in modules if hasattr(module, "READER"))
    return tuple(sorted(readers, key=lambda reader: reader.specificity))


def detect_format(source: SourceFile) -> FormatReader:
    for reader in list_readers():
        if reader.detect_format(source):
            return reader
    if source.path.is_dir():
        raise InputError("this is a directory that contains no Parquet files")
    raise InputError("this is neither UTF-8 text nor a file format that rulepress reads")


def list_companion_paths(path: PathLike) -> list[Path]:
    """Return the existing files next to `path` that a reader may use, such as PRISM's states."""
    paths = (reader.list_companion_paths(Path(path)) for reader in list_readers())
    return [companion for companions in paths for companion in companions]


@contextmanager
def open_file(path: PathLike, options: ReadOptions) -> Iterator[FormatResult]:
    """Read `path`. A stream is valid only inside the context, where input errors name `path`."""
    if Path(path).is_dir():
        with translate_file_errors(path):
            source = SourceFile(Path(path), Path(path), b"")
            yield detect_format(source).read_table(source, options)
        return
    with open_decompressed(path) as decompressed:
        source = SourceFile(decompressed, Path(path), read_prefix(decompressed))
        reader = detect_format(source)
        limits.require_at_most(
            decompressed.stat().st_size, reader.max_bytes, f"bytes of {reader.name}"
        )
        yield reader.read_table(source, options)
