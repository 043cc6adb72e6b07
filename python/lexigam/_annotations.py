"""Checking that objects rebuilt from JSON have the types that their annotations state."""

from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, ClassVar, Literal, cast, get_args, get_origin, get_type_hints

from lexigam.errors import InputError


def check_fields(instance: object) -> None:
    """Refuse a dataclass or a named tuple with a field of another type, at any depth."""
    for name, annotation in _fields(cast(type, type(instance))).items():
        if not conforms(getattr(instance, name), annotation):
            raise InputError(f"its {name} has the wrong type")


def conforms(value: Any, annotation: Any) -> bool:
    if annotation in (int, float):
        return isinstance(value, int | annotation) and not isinstance(value, bool)
    if annotation is Any:
        return True
    origin, parts = get_origin(annotation), get_args(annotation)
    # What a `type` statement names, as `NDArray` is from NumPy 2.5 on.
    if meaning := getattr(origin or annotation, "__value__", None):
        return conforms(value, meaning)
    if origin is UnionType:
        return any(conforms(value, part) for part in parts)
    if origin is Literal:
        return value in parts
    if not isinstance(value, origin or annotation):
        return False
    if origin is list:
        return all(conforms(item, parts[0]) for item in value)
    if origin is dict:
        return all(conforms(item, parts[1]) for item in value.values())
    if origin is tuple:
        parts = parts[:1] * len(value) if parts[-1] is ... else parts
        return len(value) == len(parts) and all(map(conforms, value, parts))
    if is_dataclass(value) or hasattr(value, "_fields"):
        check_fields(value)
    return True


@cache
def _fields(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {name: it for name, it in hints.items() if get_origin(it) is not ClassVar}
