"""Compile kernels lazily, with a disk cache and without the GIL.

Kernels allocate nothing; their callers pass in scratch arrays. That lets Numba leave out
reference counting, which halves both compile time and the cost of a call between kernels.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.core import event

from rulepress._utils import progress

# Numba compiles a function again for each literal or narrower integer that it is called with.
int64 = cast(Callable[[Any], int], np.int64)

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no cache directory is writable
        return cast(Function, numba.njit(**_OPTIONS)(function))


def compile_subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call; it is cached as part of them."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inline_subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """For a subroutine that mostly calls large ones, which each level of calls would compile again."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


class _CompilationListener(event.Listener):  # type: ignore[misc]
    has_logged = False

    def on_start(self, compilation: Any) -> None:
        if not self.has_logged:
            self.has_logged = True
            progress.log_info("Compiling kernels for this machine. Later runs reuse them.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompilationListener())
