"""Dataclasses to plain data and back: mappings, lists, numbers, texts and arrays.

A stored form is a dataclass with a name and a version. Its fields, and those of the plain
dataclasses inside it, are all that a file holds of it; no class's own name is in a file.
"""

import dataclasses
import types
from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import cache
from typing import Any, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from plantsense.durations import duration_text, parse_duration

FORM, VERSION = "$form", "$version"
T = TypeVar("T", bound=type)


class Form(NamedTuple):
    name: str
    version: int


class NewerFormError(ValueError):
    """A format, form, version, option or method that only a later release knows."""


FORMS: dict[type, Form] = {}
_CLASSES: dict[str, type] = {}


def stored_form(name: str, version: int) -> Callable[[T], T]:
    """Mark an engine, a state, an evaluation or one of several alternatives as a stored form.

    A change to its fields, or to those of a dataclass in it, needs a new version and a migration.
    """

    def register(cls: T) -> T:
        FORMS[cls], _CLASSES[name] = Form(name, version), cls
        return cls

    return register


def encode(value: Any) -> Any:
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str() | np.ndarray():
            return value
        case timedelta():
            return duration_text(value)
        case tuple() if hasattr(value, "_fields"):
            return {name: encode(getattr(value, name)) for name in value._fields}
        case list() | tuple():
            return [encode(item) for item in value]
        case dict():
            return {escape(key): encode(item) for key, item in value.items()}
    form = FORMS.get(type(value))
    fields = {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return {FORM: form.name, VERSION: form.version} | fields if form else fields


def escape(key: str) -> str:
    """A tag's name as a key, which can then not be taken for one of the format's own."""
    return "$" + key if key.startswith("$") else key


def decode(data: Any, hint: Any = Any) -> Any:
    """The inverse of `encode`, checked against a type. Raises TypeError where it does not fit."""
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, types.UnionType):
        return decode(data, _alternative(data, parts))
    if is_record(kind) and kind not in FORMS:
        return _build(kind, data)
    if isinstance(data, dict) and FORM in data:
        return _expect(_build(_class_of(data), data), kind)
    if isinstance(data, dict):
        values = parts[-1] if parts else Any
        return _expect({k.removeprefix("$"): decode(v, values) for k, v in data.items()}, kind)
    if isinstance(data, list):
        is_fixed = kind is tuple and parts and parts[-1] is not ...
        hints = parts if is_fixed else [parts[0] if parts else Any] * len(data)
        items = [decode(item, each) for item, each in zip(data, hints, strict=True)]
        return _expect(tuple(items) if kind is tuple else items, kind)
    return parse_duration(data) if kind is timedelta else _expect(data, kind)


def is_record(kind: Any) -> bool:
    """A dataclass, or a named tuple, which compiled loops can take."""
    return dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")


@cache
def field_types(cls: Any) -> dict[str, Any]:
    hints = get_type_hints(cls)
    names = getattr(cls, "_fields", None) or [field.name for field in dataclasses.fields(cls)]
    return {name: hints[name] for name in names}


def _alternative(data: Any, alternatives: tuple[Any, ...]) -> Any:
    """A union is one type or None, or else several stored forms."""
    others = [each for each in alternatives if each is not types.NoneType]
    if data is None:
        return types.NoneType if len(others) < len(alternatives) else others[0]
    if len(others) > 1 and (cls := _class_of(data)) in others:
        return cls
    return others[0]


def _class_of(data: Mapping[str, Any]) -> type:
    cls = _CLASSES.get(data[FORM])
    if cls is None or data[VERSION] > FORMS[cls].version:
        raise NewerFormError(f"{data[FORM]!s:.40}, version {data[VERSION]:d}")
    if data[VERSION] < FORMS[cls].version:
        raise TypeError(f"no migration leads from {data[FORM]} {data[VERSION]}")
    return cls


def _build(cls: Any, data: Mapping[str, Any]) -> Any:
    """No default fills in a missing field: a later change of it would change an old model."""
    hints = field_types(cls)
    if odd := (data.keys() - {FORM, VERSION}) ^ hints.keys():
        raise TypeError(f"{cls.__name__} lacks or does not know {sorted(odd)}")
    return cls(**{name: decode(data[name], hint) for name, hint in hints.items()})


def _expect(value: Any, kind: Any) -> Any:
    if getattr(kind, "_is_protocol", False):
        fits = type(value) in FORMS
    elif kind is Any or not isinstance(kind, type):
        fits = True
    else:
        fits = isinstance(value, (int, float) if kind is float else kind)
    if not fits:
        raise TypeError(f"found {type(value).__name__} in place of {kind}")
    return value
