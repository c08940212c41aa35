"""Distribute independent tasks over local cores or a Dask cluster, through joblib."""

import operator
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

lazy from joblib import Parallel, delayed, parallel_config

from rulepress._utils import limits, parallel
from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.extras import import_extra
from rulepress._utils.parameters import format_parameter, validate_integer

SCHEDULER_TIMEOUT_SECONDS = 10  # for the connection, and again for the first worker
_cluster: ContextVar[Any] = ContextVar("cluster", default=None)


@contextmanager
def configure_workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Set where `distribute_tasks` runs. A parameter that is None keeps its current setting."""
    with ExitStack() as stack:
        if jobs is not None:
            core_count = validate_integer("jobs", jobs, 1, limits.MAX_JOBS)
            stack.enter_context(parallel.requested_core_count.set(core_count))
        if scheduler is not None:
            client = stack.enter_context(_connect_client(scheduler))
            stack.enter_context(_cluster.set(client))
        yield


@contextmanager
def _connect_client(address: str) -> Iterator[Any]:
    distributed = import_extra("distributed", "dask", format_parameter("scheduler"))
    try:
        client = distributed.Client(
            address, timeout=SCHEDULER_TIMEOUT_SECONDS, set_as_default=False
        )
    except OSError, ValueError, KeyError:
        raise InputError(
            f"no Dask scheduler answers at {quote_value(address)}; give its address, as in tcp://HOST:8786"
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=SCHEDULER_TIMEOUT_SECONDS)
        except TimeoutError:
            raise InputError(
                f"the scheduler at {quote_value(address)} has no workers; start one"
            ) from None
        try:
            yield client
        except distributed.KilledWorker:
            raise InputError("one task killed several workers; give them more memory") from None


def count_cluster_threads() -> int:
    """Return the total thread count of the cluster's workers, or 0 without a cluster."""
    return 0 if (client := _cluster.get()) is None else max(1, sum(client.nthreads().values()))


def distribute_tasks[Task, Result](
    function: Callable[[Task], Result], tasks: Iterable[Task], *, compiled: bool = False
) -> list[Result]:
    """Map `function` over `tasks`, in order. A task may be retried, so it must be pure.

    `compiled` tasks release the GIL, so on this machine they share one process, and by default
    all its cores. Others need processes, which start only if `jobs` is above 1.
    """
    calls, client = [partial(function, task) for task in tasks], _cluster.get()
    if client is None and compiled:
        with parallel.open_thread_pool() as map_tasks:
            return map_tasks(operator.call, calls)
    if client is None and (len(calls) < 2 or (parallel.requested_core_count.get() or 1) == 1):
        return [call() for call in calls]
    # The data stays inside each call: what joblib scatters is lost with a worker that dies.
    backend = {"backend": "dask", "client": client} if client else {"max_nbytes": None}
    with (
        parallel_config(n_jobs=-1 if client else parallel.get_core_count(), **backend),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Sending large graph")
        return Parallel(batch_size=1)(delayed(call)() for call in calls)
