"""Provide an input as a regular, decompressed file of bounded size."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
lazy import bz2
lazy import gzip
lazy import lzma
lazy from compression import zstd

lazy from joblib.compressor import BinaryZlibFile

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError
from rulepress._utils.files import PathLike, translate_file_errors

PREFIX_BYTES = 1 << 14
_BLOCK_BYTES = 1 << 22
_DECOMPRESSED_BYTES = "bytes after decompression"
# Each codec's signature, and the function that wraps a binary file in a decompressing one.
_CODECS: dict[str, tuple[bytes, Callable[[Any], Any]]] = {
    "gzip": (rb"\x1f\x8b", lambda file: gzip.open(file)),  # noqa: SIM115
    "bzip2": (rb"BZh[1-9]1AY&SY", lambda file: bz2.open(file)),  # noqa: SIM115
    "xz": (rb"\xfd7zXZ\x00|\x5d\x00\x00", lambda file: lzma.open(file)),  # noqa: SIM115
    "Zstandard": (rb"\x28\xb5\x2f\xfd", lambda file: zstd.open(file)),
    # One of zlib's signatures is also the text `x^`, so a control character must follow it.
    "zlib": (
        rb"x[\x01\x9c\xda]|(?s:x\^.{0,256}[\x00-\x08\x0e-\x1f])",
        lambda file: BinaryZlibFile(file),
    ),
}


@contextmanager
def open_decompressed(original_path: PathLike) -> Iterator[Path]:
    """Yield a regular, decompressed file. Input errors in the context name `original_path`."""
    with (
        translate_file_errors(original_path),
        TemporaryDirectory(prefix="rulepress-") as directory,
    ):
        path = Path(original_path)
        if not path.is_file():
            with path.open("rb") as pipe:
                path = _copy_stream(pipe, Path(directory, "piped"))
        prefix = read_prefix(path)
        for codec, (signature, _) in _CODECS.items():
            if re.match(signature, prefix):
                path = _decompress_file(path, codec, Path(directory, "decompressed"))
        yield path


def read_prefix(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(PREFIX_BYTES)


def find_companion_paths(path: Path, endings: Iterable[str]) -> list[Path]:
    """Return the existing files named as `path` is, with one of `endings` for its extension."""
    name = path.name.removesuffix(".gz")
    stem = name.rpartition(".")[0] or name
    paths = (
        path.parent / f"{stem}{ending}{suffix}" for ending in endings for suffix in ("", ".gz")
    )
    return [companion for companion in paths if companion != path and companion.is_file()]


def validate_inflated_size(streams: Iterable[bytes]) -> None:
    """Limit the total size of zlib `streams` that a library would inflate unchecked."""
    byte_count = 0
    for stream in streams:
        decompressor = zlib.decompressobj()
        for start in range(0, len(stream), 1 << 14):  # each slice inflates to at most 17 MB
            byte_count += len(decompressor.decompress(stream[start : start + (1 << 14)]))
            limits.require_at_most(byte_count, limits.MAX_TABLE_BYTES, _DECOMPRESSED_BYTES)


def _decompress_file(path: Path, codec: str, target: Path) -> Path:
    open_stream = _CODECS[codec][1]
    with path.open("rb") as file:
        try:
            # While the ratio exceeds 100, only measure: a decompression bomb never reaches disk.
            with open_stream(file) as stream:
                while (
                    stream.read(_BLOCK_BYTES) and stream.tell() > 100 * file.tell() - _BLOCK_BYTES
                ):
                    limits.require_at_most(
                        stream.tell(), limits.MAX_TABLE_BYTES, _DECOMPRESSED_BYTES
                    )
            file.seek(0)
            with open_stream(file) as stream:
                return _copy_stream(stream, target)
        except (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
            if getattr(error, "errno", None):  # a system error, such as a full disk
                raise
            raise InputError(f"this {codec} file is truncated or damaged; copy it again") from None


def _copy_stream(stream: Any, target: Path) -> Path:
    with target.open("wb") as file:
        while block := stream.read(_BLOCK_BYTES):
            file.write(block)
            limits.require_at_most(file.tell(), limits.MAX_TABLE_BYTES, _DECOMPRESSED_BYTES)
    return target
