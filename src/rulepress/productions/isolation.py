"""Child processes for users' productions, which can match indefinitely or abort the kernel."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

MAX_MEMORY_BYTES = 2 << 30


def start_child(module: str, directory: str, stdout: int) -> subprocess.Popen[bytes]:
    """Run `module` in `directory`, where an aborting kernel writes its log file."""
    package_root = str(Path(__file__).parents[2])
    python_path = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    variables = {
        "PYTHONPATH": os.pathsep.join(str(Path(p).resolve()) for p in [package_root, *python_path]),
        "PYTHONHASHSEED": "0",  # results are reproducible
        "OPENBLAS_NUM_THREADS": "1",  # each thread reserves address space
    }
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=stdout,
        stderr=subprocess.DEVNULL,
        cwd=directory,
        env=os.environ | variables,
    )


def limit_memory() -> None:
    """Limit the calling process to MAX_MEMORY_BYTES, on platforms that have RLIMIT_AS."""
    with suppress(ImportError, ValueError):
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
