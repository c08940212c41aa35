"""Run compiled work on several cores, with results that do not depend on their number."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

type Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]

requested_core_count: ContextVar[int | None] = ContextVar("requested_core_count", default=None)
_thread = threading.local()


def get_core_count() -> int:
    return requested_core_count.get() or os.process_cpu_count() or 1


@contextmanager
def open_thread_pool() -> Iterator[Mapper]:
    """Yield a threaded `map` that returns a list. Ctrl-C waits for running tasks, so long ones
    call `raise_if_cancelled`."""
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(
        get_core_count(), initializer=setattr, initargs=(_thread, "cancelled", cancelled)
    )

    def map_tasks(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        tasks = list(items)
        return list((pool.map if len(tasks) > 1 else map)(function, tasks))

    try:
        yield map_tasks
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def raise_if_cancelled() -> None:
    if hasattr(_thread, "cancelled") and _thread.cancelled.is_set():
        raise CancelledError


def parallel_map(
    function: Callable[[Any], Any], columns: Iterable[Any], row_count: int
) -> list[Any]:
    """Map NumPy work over columns, in threads if `row_count` outweighs their overhead."""
    if row_count < 200_000:
        return list(map(function, columns))
    with open_thread_pool() as map_tasks:
        return map_tasks(function, columns)
