"""Checks JSON data against a TypedDict, where it comes in from a node or a file.

It evaluates annotations such as `list[str] | None`, so it runs on the controller. The types
themselves import on any node.
"""

from __future__ import annotations

import functools
import typing
from typing import Any, Literal, TypeVar

from .refusal import Refusal
from .text import nearest

Shape = TypeVar("Shape")
_KINDS = {
    dict: "a mapping",
    list: "a list",
    str: "text, in quotes",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    type(None): "null",
}


class _Mismatch(Exception):
    def __init__(self, fault: str, remedy: str, *path: object) -> None:
        """`fault` has `{path}` where the path goes, which is known only on the way out."""
        self.fault, self.remedy, self.path = fault, remedy, list(path)


@functools.lru_cache(maxsize=None)
def _fields(shape: Any) -> dict[str, Any] | None:
    return typing.get_type_hints(shape) if hasattr(shape, "__required_keys__") else None


@functools.lru_cache(maxsize=None)
def _choices(shape: Any) -> list[tuple[Any, Any]]:
    """Each member of a union, with the JSON type that carries it."""
    origin = typing.get_origin(shape)
    if origin is Literal:
        return [(shape, type(typing.get_args(shape)[0]))]
    if origin in (None, list, dict):
        return [(shape, dict if _fields(shape) is not None else origin or shape)]
    return [choice for member in typing.get_args(shape) for choice in _choices(member)]


def _check(shape: Any, value: Any, closed: bool) -> None:
    if shape is type(value) or shape in (object, Any):
        return
    kinds = (int, float) if type(value) is int else (type(value),)
    mismatch = None
    for member in (member for member, kind in _choices(shape) if kind in kinds):
        try:
            _check_inside(member, value, closed)
            return
        except _Mismatch as found:
            mismatch = mismatch or found
    wanted = " or ".join(dict.fromkeys(_KINDS[kind] for _, kind in _choices(shape)))
    raise mismatch or _Mismatch(f"has {value!r:.200} for {{path}}", f"Make it {wanted}")


def _check_inside(shape: Any, value: Any, closed: bool) -> None:
    fields, arguments = _fields(shape), typing.get_args(shape)
    if typing.get_origin(shape) is Literal and value not in arguments:
        raise _Mismatch(f"has {value!r:.200} for {{path}}", f"Use {' or '.join(arguments)}")
    if fields is not None:
        for key in (key for key in value if closed and key not in fields):
            raise _Mismatch("has {path}, which is unknown", f"Use {nearest(key, fields)}", key)
        if lacking := [
            key for key in fields if key not in value and key in shape.__required_keys__
        ]:
            raise _Mismatch(f"has {{path}} without {', '.join(lacking)}", "Add what is missing")
    if isinstance(value, (dict, list)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            try:
                _check(arguments[-1] if fields is None else fields.get(str(key), Any), item, closed)
            except _Mismatch as mismatch:
                mismatch.path.insert(0, key)
                raise


def checked(
    shape: type[Shape], value: object, subject: str, remedy: str = "", closed: bool = False
) -> Shape:
    """`value` itself, or a refusal that names `subject` and the path of the wrong field.

    With `closed`, a key that the type does not have is wrong too.
    """
    try:
        _check(shape, value, closed)
    except _Mismatch as mismatch:
        path = ".".join(map(str, mismatch.path)) or "its value"
        cause = f"{subject} {mismatch.fault.replace('{path}', path)}"
        raise Refusal(cause, remedy or mismatch.remedy) from None
    return typing.cast(Shape, value)
