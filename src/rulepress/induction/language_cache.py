"""Construct features once for several fits of one table, such as those of a report."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_languages: ContextVar[dict[Hashable, Any] | None] = ContextVar("languages", default=None)


@contextmanager
def reuse_languages() -> Iterator[None]:
    with _languages.set({}):
        yield


def get_or_construct[Language](
    compute_key: Callable[[], Hashable], construct: Callable[[], Language]
) -> Language:
    if (languages := _languages.get()) is None:
        return construct()
    if (key := compute_key()) not in languages:
        languages[key] = construct()
    return languages[key]
