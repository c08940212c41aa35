"""Read text files, and write files atomically."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError
from rulepress._utils.output_guard import register_input, validate_overwrite

type PathLike = str | os.PathLike[str]


@contextmanager
def translate_file_errors(path: PathLike) -> Iterator[None]:
    """Declare `path` as an input, and convert errors to InputErrors that start with it."""
    register_input(path)
    with _convert_errors(path):
        yield


@contextmanager
def _convert_errors(path: PathLike) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it as UTF-8") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def open_text(path: PathLike, *, newline: str | None = "", errors: str = "strict") -> TextIO:
    """Open a UTF-8 file for reading, without its byte-order mark."""
    return Path(path).open(encoding="utf-8-sig", newline=newline, errors=errors)


def read_text(path: PathLike) -> str:
    with open_text(path) as file:
        limits.require_at_most(os.fstat(file.fileno()).st_size, limits.MAX_DOCUMENT_BYTES, "bytes")
        text = file.read(limits.MAX_DOCUMENT_BYTES + 1)  # a pipe has no size
    limits.require_at_most(len(text), limits.MAX_DOCUMENT_BYTES, "bytes")
    return text


@contextmanager
def open_atomic_writer(path: PathLike) -> Iterator[TextIO]:
    """Open a temporary text file that replaces `path` when the block succeeds."""
    if Path(path).exists() and not Path(path).is_file():  # a device or a pipe is written to
        with (
            _convert_errors(path),
            Path(path).open("w", encoding="utf-8", newline="") as file,
        ):
            yield file
        return
    if Path(path).is_file():
        validate_overwrite(Path(path))
    target = Path(path).resolve()
    temporary_path = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with _convert_errors(path), temporary_path.open("x", encoding="utf-8", newline="") as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        with _convert_errors(path):
            temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with open_atomic_writer(path) as file:
        file.write(text)
