"""Pickles of arbitrary objects, read as inert records. Nothing that they name is imported."""

import io
import pickle
from typing import Any, ClassVar

from rulepress._utils.exceptions import InputError
from rulepress.io.formats.pickles import CONSTRUCTORS, CORRUPTION_ERRORS, PickledName, SafeUnpickler


class Record:
    """An object that was not created: its constructor's name and arguments, and its state."""

    def __init__(self, name: str, arguments: tuple[Any, ...]) -> None:
        self.name, self.arguments = name, arguments
        self.state: Any = {}

    def __setitem__(self, key: object, value: object) -> None:
        """Discard an item of a mapping subclass."""

    def append(self, value: object) -> None:
        """Discard an item of a sequence subclass."""


class _RecordUnpickler(SafeUnpickler):
    dispatch: ClassVar[dict[int, Any]] = dict(SafeUnpickler.dispatch)

    def persistent_load(self, identifier: Any) -> Record:
        return Record("persistent_id", tuple(identifier))

    def call_constructor(self) -> None:
        function, arguments = self.stack[-2:]
        if function.name in CONSTRUCTORS:
            super().call_constructor()
        else:
            self.stack[-2:] = [Record(function.name, tuple(arguments))]

    def set_state(self) -> None:
        target = self.stack[-2]
        if isinstance(target, Record):
            target.state = self.stack.pop()
        elif isinstance(target, dict):  # attributes of an OrderedDict
            self.stack.pop()
        else:
            super().set_state()


_RecordUnpickler.dispatch |= {
    **dict.fromkeys(pickle.REDUCE + pickle.NEWOBJ, _RecordUnpickler.call_constructor),
    pickle.BUILD[0]: _RecordUnpickler.set_state,
}


def load_records(file: io.BytesIO) -> Any:
    """Read the next pickle: plain data and arrays, a Record for an object, a PickledName for a class."""
    names: list[PickledName] = []
    try:
        return _RecordUnpickler(file, len(file.getvalue()), names).load()
    except InputError:
        raise
    except CORRUPTION_ERRORS:
        raise InputError("this pickle is truncated or damaged; copy or save it again") from None
