"""An in-process Soar agent with no socket, start-up file or callback.

An exception in a callback would terminate the process, and a stale handle would crash it. So the
kernel never calls Python, and handles stay private to this module.
"""

import atexit
import os
import threading
import warnings
import weakref
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, contextmanager
from functools import cache
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from rulepress._utils.exceptions import InputError
from rulepress._utils.extras import import_extra
from rulepress._utils.types import Constant
from rulepress.productions.nodes import is_soar_integer, validate_text

type Output = dict[str, list["Constant | Output"]]
type _Elements = dict[str, tuple[Constant, Any]]  # by attribute: the value and its handle

_lock = threading.RLock()  # agents share the library's memory pools
_agent_ids = count()
_unclosed_agents: list[Any] = []  # garbage-collected, possibly during another kernel call


def require_soar() -> Any:
    # The import emits a warning, and crashes when warnings are errors.
    with warnings.catch_warnings(action="ignore"):
        return import_extra("soar_sml", "soar", "the Soar kernel")


@cache
def _get_shared_kernel() -> Any:
    sml = require_soar()
    kernel = sml.Kernel.CreateKernelInCurrentThread(True, sml.Kernel.kSuppressListener)
    if kernel.HadError():
        raise InputError(f"the Soar kernel did not start: {kernel.GetLastErrorDescription()}")
    atexit.register(kernel.Shutdown)
    return kernel


@contextmanager
def _hide_settings_file() -> Iterator[None]:
    """Prevent a new agent from sourcing `settings.soar` in the working directory or SOAR_HOME."""
    with ExitStack() as stack:
        if (home := os.environ.pop("SOAR_HOME", None)) is not None:
            stack.callback(os.environ.__setitem__, "SOAR_HOME", home)
        if Path("settings.soar").exists():
            stack.enter_context(chdir(stack.enter_context(TemporaryDirectory())))
        yield


class Soar:
    """One agent. Execute only text that rulepress generated: commands have the user's
    privileges.
    """

    def __init__(self) -> None:
        with _lock:
            kernel = _get_shared_kernel()
            while _unclosed_agents:
                kernel.DestroyAgent(_unclosed_agents.pop())
            with _hide_settings_file():
                self._handle = kernel.CreateAgent(f"rulepress{next(_agent_ids)}")
            self._finalizer = weakref.finalize(self, _unclosed_agents.append, self._handle)
            self._handle.SetOutputLinkChangeTracking(False)
        self._inputs: _Elements = {}
        self._input_objects: list[tuple[Any, _Elements]] = []
        self.execute("soar stop-phase input")
        self.execute("trace 0")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with _lock:
            if self._finalizer.detach():
                self._inputs.clear()
                self._input_objects.clear()
                _get_shared_kernel().DestroyAgent(self._handle)

    @property
    def _agent(self) -> Any:
        if not self._finalizer.alive:
            raise InputError("this Soar agent is closed")
        return self._handle

    def execute(self, text: str) -> str:
        """Execute commands or load productions, and return Soar's output."""
        message, has_succeeded = self.try_execute(text)
        if not has_succeeded:
            raise InputError(f"Soar rejected the command: {' '.join(message.split())[:400]}")
        return message

    def try_execute(self, text: str) -> tuple[str, bool]:
        """Return Soar's output, and whether the command succeeded."""
        with _lock:
            return self._agent.ExecuteCommandLine(text), self._agent.GetLastCommandLineResult()

    @property
    def has_halted(self) -> bool:
        with _lock:
            return bool(self._agent.GetRunState() == require_soar().sml_RUNSTATE_HALTED)

    @property
    def decision_count(self) -> int:
        with _lock:
            return int(self._agent.GetDecisionCycleCounter())

    def iter_elaborations(self) -> Iterator[None]:
        """Run from one decision phase to the next, and yield after each elaboration cycle."""
        sml = require_soar()
        while True:
            with _lock:
                self._agent.RunSelf(1, sml.sml_ELABORATION)
                is_last = self._agent.GetCurrentPhase() == sml.sml_DECIDE_PHASE
            yield
            if is_last or self.has_halted:
                return

    def set_inputs(self, inputs: Mapping[str, Constant]) -> None:
        """Replace the constants on the input link with `inputs`."""
        with _lock:
            _update_elements(self._agent, self._agent.GetInputLink(), self._inputs, inputs)

    def set_input_objects(self, attribute: str, rows: Sequence[Mapping[str, Constant]]) -> None:
        """Replace the objects on the input link with one `^attribute` for each of `rows`."""
        with _lock:
            agent, objects = self._agent, self._input_objects
            while len(objects) > len(rows):
                agent.DestroyWME(objects.pop()[0])
            while len(objects) < len(rows):
                objects.append((agent.GetInputLink().CreateIdWME(attribute), {}))
            for (identifier, elements), row in zip(objects, rows, strict=True):
                _update_elements(agent, identifier, elements, row)

    def run_decision(self, attributes: Container[str] | None = None, depth: int = 1) -> Output:
        """Run one decision cycle and return the output link, optionally only `attributes`.

        The link rounds floats to six decimals.
        """
        with _lock:
            self._agent.RunSelf(1)
            link = self._agent.GetOutputLink()
            return {} if link is None else _copy_elements(link, attributes, depth)


def _update_elements(
    agent: Any, parent: Any, elements: _Elements, values: Mapping[str, Constant]
) -> None:
    for name in [name for name in elements if name not in values]:
        agent.DestroyWME(elements.pop(name)[1])
    for name, value in values.items():
        if isinstance(value, int) and not is_soar_integer(value):
            value = float(value)
        previous, element = elements.get(name, (None, None))
        if type(previous) is type(value) and previous == value:
            continue
        value = validate_text(value) if isinstance(value, str) else value
        if type(previous) is type(value):
            agent.Update(element, value)
        else:
            if elements.pop(name, None):
                agent.DestroyWME(element)
            kind = {int: "Int", float: "Float", str: "String"}[type(value)]
            element = getattr(parent, f"Create{kind}WME")(validate_text(name), value)
        elements[name] = value, element


def _copy_elements(parent: Any, attributes: Container[str] | None, depth: int) -> Output:
    copy: Output = {}
    for child in map(parent.GetChild, range(parent.GetNumberChildren() if depth else 0)):
        name = child.GetAttribute()
        if attributes is None or name in attributes:
            kind, text = child.GetValueType(), child.GetValueAsString()
            copy.setdefault(name, []).append(
                _copy_elements(child.ConvertToIdentifier(), attributes, depth - 1)
                if kind == "id"
                else {"int": int, "double": float}.get(kind, str)(text)
            )
    return copy
