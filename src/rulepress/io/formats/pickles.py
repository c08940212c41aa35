"""Pickles and joblib files, read without executing them.

Nothing that a file names is imported or called. A few known names map to functions in this module
that build plain containers, numbers and NumPy arrays from validated arguments. The unpickler is
the standard library's Python implementation, because the C one has no hooks for what it builds.
"""

import io
import math
import pickle
import re
import struct
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, quote_value
from rulepress.io.formats.base import Document, FormatReader, Specificity

_PICKLE_START = re.compile(
    rb"\x80[\x02-\x05]|\([dl]p[01]\n|[}\]]q[\x00\x01]|c[\w.]+\n\w+\n(p[01]\n|q[\x00\x01]|\()"
)
CORRUPTION_ERRORS = (
    pickle.UnpicklingError, EOFError, struct.error, ArithmeticError,
    LookupError, TypeError, ValueError, AttributeError, RecursionError,
)  # fmt: skip
_SEQUENCE_TYPES = {"tuple": tuple, "list": list, "set": list, "frozenset": tuple}
_JOBLIB_WRAPPER = "joblib.numpy_pickle.NumpyArrayWrapper"


class PickledName:
    """A name in the file. It must be consumed: called as a constructor, or discarded."""

    def __init__(self, name: str) -> None:
        self.name, self.is_consumed = name, False

    def create_error(self) -> InputError:
        return InputError(
            f"this pickle needs {quote_value(self.name)}, and rulepress runs no code from a file; "
            "save the table as a plain dict, a NumPy array or CSV"
        )


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        if not re.fullmatch(r"[biufUSO][0-9]{1,4}", code):
            raise InputError(
                f"this pickle contains an array of dtype {quote_value(code)}, not of plain numbers"
            )
        self.dtype = np.dtype(object if code[0] == "O" else code)


class _JoblibArray:
    """The placeholder for an array whose bytes follow in the stream."""


def _consume_globals(*values: object) -> None:
    for value in values:
        if isinstance(value, PickledName):
            value.is_consumed = True


def _create_defaultdict(factory: object = None) -> dict[Any, Any]:
    _consume_globals(factory)
    return {}


def _create_partial(function: object) -> PickledName:
    _consume_globals(function)
    return PickledName("functools.partial")


def _create_empty_array(array_type: object, *_: object) -> Any:
    if not isinstance(array_type, PickledName):
        raise TypeError
    if array_type.name not in ("numpy.ndarray", "numpy.matrix"):
        raise array_type.create_error()
    _consume_globals(array_type)
    return np.empty(0)


def _create_array(
    data: bytes, dtype: _Dtype, shape: Any = (), order: str = "C", axis_order: Any = None
) -> Any:
    array = np.frombuffer(data, dtype.dtype).reshape(shape, order="F" if order == "F" else "C")
    # Protocol 5 stores a transposed array in memory order, with the permutation of its axes.
    return (array if axis_order is None else array.transpose(axis_order)).copy()


CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    "numpy.dtype": _Dtype,
    "numpy.core.multiarray._reconstruct": _create_empty_array,
    "numpy.core.multiarray.scalar": lambda dtype, data: _create_array(data, dtype).item(),
    "numpy.core.numeric._frombuffer": _create_array,
    "collections.defaultdict": _create_defaultdict,
    "collections.OrderedDict": lambda: {},
    "collections.deque": lambda items=(), _=None: list.copy(items or []),
    "collections.Counter": dict.copy,
    "builtins.frozendict": dict.copy,
    "frozendict.frozendict": dict.copy,
    "functools.partial": _create_partial,
    "_codecs.encode": lambda text, _: str.encode(text, "latin-1"),
    "builtins.bytes": lambda: b"",
    _JOBLIB_WRAPPER: _JoblibArray,
    **{
        f"builtins.{name}": lambda items=(), create=create: create(list.copy(items))
        for name, create in _SEQUENCE_TYPES.items()
    },
}


class SafeUnpickler(pickle._Unpickler):
    dispatch: ClassVar[dict[int, Any]] = dict(pickle._Unpickler.dispatch)
    stack: list[Any]

    def __init__(self, file: io.BytesIO, byte_count: int, globals_: list[PickledName]) -> None:
        super().__init__(file, encoding="latin-1")
        self.file, self.byte_count, self.globals = file, byte_count, globals_
        # For each nested tuple, by id: the tuple itself, its depth and its total size.
        self.nested_tuples: dict[int, tuple[object, int, int]] = {}

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy._core", "numpy.core").replace("__builtin__", "builtins")
        self.globals.append(PickledName(f"{module}.{name}"))
        return self.globals[-1]

    def call_constructor(self) -> None:
        arguments, function = self.stack.pop(), self.stack[-1]
        if function.name.startswith("copy") and isinstance(arguments[0], PickledName):
            # Old protocols create an instance through a helper, whose first argument is the class.
            function.is_consumed, function, arguments = True, arguments[0], arguments[1:]
        if function.name not in CONSTRUCTORS:
            raise function.create_error()
        function.is_consumed, self.stack[-1] = True, CONSTRUCTORS[function.name](*arguments)
        self.validate_nesting()

    def create_instance(self) -> None:
        """Rebuild a named tuple, which is an unknown class with several arguments, as a tuple."""
        instance_type, arguments = self.stack[-2:]
        if instance_type.name in CONSTRUCTORS or type(arguments) is not tuple or len(arguments) < 2:
            self.call_constructor()
        else:
            instance_type.is_consumed, self.stack[-2:] = True, [arguments]

    def set_state(self) -> None:
        state, target = self.stack.pop(), self.stack[-1]
        if isinstance(target, _Dtype):
            target.dtype = target.dtype.newbyteorder(state[1] if state[1] in ("<", ">") else "=")
        elif isinstance(target, PickledName) and target.name == "functools.partial":
            _consume_globals(*state[1], *(state[2] or {}).values())
        elif isinstance(target, _JoblibArray):
            self.stack[-1] = self.read_joblib_array(state)
        else:
            shape, dtype, is_fortran, data = state[-4:]
            data = data.encode("latin-1") if isinstance(data, str) else data
            data_type, item_size = (
                (list, 1) if dtype.dtype.hasobject else (bytes, dtype.dtype.itemsize)
            )
            if (
                type(target) is not np.ndarray
                or target.size
                or type(data) is not data_type
                or len(data) != math.prod(map(int.__index__, shape)) * item_size
                or min(shape, default=0) < 0
            ):
                raise ValueError
            validated_state: Any = (1, shape, dtype.dtype, bool(is_fortran), data)
            target.__setstate__(validated_state)

    def read_joblib_array(self, state: dict[str, Any]) -> Any:
        """joblib writes an array's bytes, or a nested pickle of its objects, after its wrapper."""
        _consume_globals(state["subclass"])
        dtype = state["dtype"]
        if dtype.dtype.hasobject:
            return SafeUnpickler(self.file, self.byte_count, self.globals).load()
        if state.get("numpy_array_alignment_bytes") is not None:
            self.file.read(self.file.read(1)[0])
        byte_count = math.prod(map(int.__index__, state["shape"])) * dtype.dtype.itemsize
        return _create_array(self.file.read(byte_count), dtype, state["shape"], state["order"])

    def reject_instance(self) -> None:
        unconsumed = (name for name in reversed(self.globals) if not name.is_consumed)
        raise next(unconsumed, PickledName("a class")).create_error()

    def read_bytearray(self) -> None:
        (size,) = struct.unpack("<Q", self.read(8))  # type: ignore[attr-defined]
        self.stack.append(self.read(min(size, self.byte_count)))  # type: ignore[attr-defined]

    def validate_nesting(self) -> None:
        """Hashing a tuple traverses all of it, with no limit on depth or on shared elements."""
        value = self.stack[-1]
        if type(value) in (tuple, frozenset) and (
            children := [child for child in value if type(child) in (tuple, frozenset)]
        ):
            entries = [self.nested_tuples.get(id(c), (c, 1, len(c))) for c in children]
            depth = 1 + max(entry[1] for entry in entries)
            size = len(value) + sum(entry[2] for entry in entries)
            limits.require_at_most(depth, limits.MAX_NESTING, "levels of nesting")
            limits.require_at_most(size, 1000 + self.byte_count, "entries")
            self.nested_tuples[id(value)] = value, depth, size


def _add_nesting_validation(load: Callable[[SafeUnpickler], None]) -> Any:
    def load_and_validate(unpickler: SafeUnpickler) -> None:
        load(unpickler)
        unpickler.validate_nesting()

    return load_and_validate


SafeUnpickler.dispatch |= {
    **{
        opcode: _add_nesting_validation(SafeUnpickler.dispatch[opcode])
        for opcode in pickle.TUPLE
        + pickle.TUPLE1
        + pickle.TUPLE2
        + pickle.TUPLE3
        + pickle.FROZENSET
    },
    **dict.fromkeys(
        pickle.NEWOBJ_EX + pickle.OBJ + pickle.EXT1 + pickle.EXT2 + pickle.EXT4,
        SafeUnpickler.reject_instance,
    ),
    pickle.REDUCE[0]: SafeUnpickler.call_constructor,
    pickle.NEWOBJ[0]: SafeUnpickler.create_instance,
    pickle.BUILD[0]: SafeUnpickler.set_state,
    pickle.BYTEARRAY8[0]: SafeUnpickler.read_bytearray,
}


def load_pickle(content: bytes) -> Any:
    globals_: list[PickledName] = []
    try:
        result = SafeUnpickler(io.BytesIO(content), len(content), globals_).load()
    except InputError:
        raise
    except CORRUPTION_ERRORS:
        unknown = [g for g in globals_ if not g.is_consumed and not g.name.startswith("numpy")]
        if unknown and unknown[-1].name not in CONSTRUCTORS and content.endswith(pickle.STOP):
            raise unknown[-1].create_error() from None
        raise InputError("this pickle is truncated or damaged; copy or save it again") from None
    for name in globals_:
        if not name.is_consumed:
            raise name.create_error()
    return result


READER = FormatReader(
    name="pickle",
    specificity=Specificity.BINARY_SIGNATURE,
    detect_format=lambda source: _PICKLE_START.match(source.prefix) is not None,
    read_table=lambda source, _: Document(load_pickle(source.path.read_bytes())),
)
