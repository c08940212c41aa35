"""The behaviour that all public functions share."""

import inspect
from annotationlib import Format, ForwardRef
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import cache, wraps
from typing import Any

from rulepress._utils.exceptions import quote_value, suggest_name
from rulepress._utils.output_guard import guard_output
from rulepress._utils.parameters import ParameterTypeError, format_parameter
from rulepress._utils.progress import show_status_line
from rulepress._utils.type_checking import describe_annotation, matches_annotation


def public_function[**Parameters, Result](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Check argument types, guard the parameter `output`, and show progress.

    None selects the default of a parameter whose annotation does not allow None.
    """

    @wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        bound = _bind_arguments(function, args, kwargs)
        with guard_output(function, bound.arguments), show_status_line():
            return function(*bound.args, **bound.kwargs)

    return call


def select_fields(arguments: Mapping[str, Any], dataclass_type: Any) -> dict[str, Any]:
    """Return the `arguments` (usually `locals()`) that are fields of the dataclass and not None."""
    names = (field.name for field in fields(dataclass_type))
    return {name: arguments[name] for name in names if arguments.get(name) is not None}


def _bind_arguments(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> inspect.BoundArguments:
    signature = _get_signature(function)
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        unknown_names = [name for name in kwargs if name not in signature.parameters]
        hint = f"; {suggest_name(unknown_names[0], signature.parameters)}" if unknown_names else ""
        raise TypeError(f"{function.__qualname__}() {error}{hint}") from None
    for name, value in bound.arguments.items():
        parameter = signature.parameters[name]
        if value is parameter.default or parameter.kind is parameter.VAR_KEYWORD:
            continue
        annotation = _resolve_annotation(function, name)
        values = value if parameter.kind is parameter.VAR_POSITIONAL else [value]
        if all(matches_annotation(item, annotation) for item in values):
            continue
        if value is not None or parameter.default is parameter.empty:
            raise ParameterTypeError(
                f"{format_parameter(name)} is the {type(value).__name__} {quote_value(value)}, "
                f"but must be {describe_annotation(annotation)}"
            )
        bound.arguments[name] = parameter.default
    return bound


@cache
def _get_signature(function: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(function, annotation_format=Format.STRING)


@cache
def _resolve_annotation(function: Callable[..., Any], name: str) -> Any:
    """Evaluate one annotation, so that the lazy imports of the others stay unloaded."""
    source = _get_signature(function).parameters[name].annotation
    if source is inspect.Parameter.empty:
        return Any
    return ForwardRef(source, owner=function).evaluate(globals=function.__globals__)
