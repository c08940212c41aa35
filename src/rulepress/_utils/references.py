"""Pass a NamedTuple of arrays between subroutines by address.

Numba passes a tuple by value, which is seven words for each array. With dozens of arrays, that
dominates both the compile time and the cost of a call.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_builtin, models, register_model, type_callable


def get_reference[Fields: tuple[Any, ...]](fields: Fields) -> Fields:
    """Return an object with the same attributes. It is valid until the calling kernel returns."""
    return fields


class _Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Reference({target})")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return f"Reference{self.target.instance_class.__name__}", ()

    def get_field_type(self, name: str) -> Any:
        field_type = self.target[self.target.fields.index(name)]
        return (
            _Reference(field_type) if isinstance(field_type, types.BaseNamedTuple) else field_type
        )


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: _Reference) -> None:
        pointer = manager.lookup(reference.target).get_value_type().as_pointer()
        super().__init__(manager, reference, pointer)


@infer_getattr
class _ReferenceAttributes(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:
        return reference.get_field_type(name)


@type_callable(get_reference)
def _type_get_reference(context: Any) -> Any:
    return lambda fields: _Reference(fields)


@lower_builtin(get_reference, types.BaseNamedTuple)
def _lower_get_reference(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return cgutils.alloca_once_value(builder, args[0])


@lower_getattr_generic(_Reference)
def _lower_field(context: Any, builder: Any, reference: _Reference, pointer: Any, name: str) -> Any:
    field = cgutils.gep_inbounds(builder, pointer, 0, reference.target.fields.index(name))
    return field if isinstance(reference.get_field_type(name), _Reference) else builder.load(field)
