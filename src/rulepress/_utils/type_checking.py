"""Check an argument against its parameter's annotation at run time."""

import os
from collections.abc import Collection, Mapping, Sequence
from numbers import Integral, Real
from types import NoneType
from typing import Any, Literal, TypeAliasType, Union, get_args, get_origin

_TYPE_DESCRIPTIONS = {
    NoneType: "None",
    bool: "True or False",
    int: "an integer",
    float: "a number",
    str: "a string",
    os.PathLike: "a path",
    Sequence: "a sequence",
    Mapping: "a mapping",
}


def get_alternatives(annotation: Any) -> list[Any]:
    """Flatten aliases and unions. A `Literal` becomes the types of its values."""
    if isinstance(annotation, TypeAliasType):
        return get_alternatives(annotation.__value__)
    if get_origin(annotation) is Union:
        return [member for part in get_args(annotation) for member in get_alternatives(part)]
    if get_origin(annotation) is Literal:
        return list(dict.fromkeys(map(type, get_args(annotation))))
    return [NoneType if annotation is None else annotation]


def matches_annotation(value: Any, annotation: Any) -> bool:
    """NumPy scalars count as Python's, and arrays as sequences. A bool is not a number."""
    return any(_matches_type(value, member) for member in get_alternatives(annotation))


def describe_annotation(annotation: Any) -> str:
    classes = (get_origin(member) or member for member in get_alternatives(annotation))
    return " or ".join(
        dict.fromkeys(_TYPE_DESCRIPTIONS.get(cls, f"a {cls.__name__}") for cls in classes)
    )


def _matches_type(value: Any, annotation: Any) -> bool:
    cls = get_origin(annotation) or annotation
    if cls is bool:
        return type(value).__name__ == "bool"
    if cls in (int, float):
        return isinstance(value, Integral if cls is int else Real) and not isinstance(value, bool)
    if cls in (Sequence, list, tuple):
        return isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)
    try:
        return isinstance(value, cls)
    except TypeError:  # Any, a type variable, or a protocol that cannot be checked
        return True
