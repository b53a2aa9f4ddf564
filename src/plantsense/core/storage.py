"""Dataclasses as plain JSON plus arrays, and back. Only registered classes can be rebuilt."""

import dataclasses
import math
import types
from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

T = TypeVar("T", bound=type)

_CLASSES: dict[str, type] = {}
_NAMES: dict[type, str] = {}


def stored(name: str) -> Callable[[T], T]:
    """Let a dataclass into model files under `name`, which must never change.

    A field added later needs a default, so that earlier files still open.
    """

    def register(cls: T) -> T:
        _CLASSES[name], _NAMES[cls] = cls, name
        return cls

    return register


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """The JSON form of `value`. Its arrays are appended to `arrays` and named by position."""
    match value:
        case np.generic():
            return encode(value.item(), arrays)
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case timedelta():
            return {"seconds": value.total_seconds()}
        case np.ndarray() if value.dtype == object:
            return {"texts": value.tolist()}
        case np.ndarray():
            arrays.append(value)
            return {"array": len(arrays) - 1}
        case list():
            return [encode(item, arrays) for item in value]
        case tuple():
            return {"tuple": [encode(item, arrays) for item in value]}
        case dict():
            return {"dict": {key: encode(item, arrays) for key, item in value.items()}}
    fields = {f.name: encode(getattr(value, f.name), arrays) for f in dataclasses.fields(value)}
    return {"type": _NAMES[type(value)], "fields": fields}


def decode(node: Any, array: Callable[[int], np.ndarray]) -> Any:
    """The inverse of `encode`. Raises ValueError, TypeError or KeyError on anything else."""
    match node:
        case None | bool() | int() | float() | str():
            return node
        case list():
            return [decode(item, array) for item in node]
        case {"float": str(text)}:
            return float(text)
        case {"seconds": seconds}:
            return timedelta(seconds=seconds)
        case {"texts": list(texts)}:
            return np.array(texts, dtype=object)
        case {"array": int(number)}:
            return array(number)
        case {"tuple": list(items)}:
            return tuple(decode(item, array) for item in items)
        case {"dict": dict(items)}:
            return {key: decode(item, array) for key, item in items.items()}
        case {"type": str(name), "fields": dict(fields)}:
            return _build(_CLASSES[name], {key: decode(v, array) for key, v in fields.items()})
    raise ValueError("unknown kind of value")


def _build(cls: type, fields: Mapping[str, Any]) -> Any:
    for key, value in fields.items():
        if not _fits(value, _hints(cls)[key]):
            raise TypeError(f"{key} of {_NAMES[cls]} has the wrong type")
    return cls(**fields)


@cache
def _hints(cls: type) -> dict[str, Any]:
    return get_type_hints(cls)


def _fits(value: Any, hint: Any) -> bool:
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, types.UnionType):
        return any(_fits(value, part) for part in parts)
    if kind in (list, tuple, dict) and parts and isinstance(value, kind):
        if kind is tuple and parts[-1] is not ...:
            return len(value) == len(parts) and all(map(_fits, value, parts))
        items = value.values() if isinstance(value, dict) else value
        return all(_fits(item, parts[-1 if kind is dict else 0]) for item in items)
    if getattr(kind, "_is_protocol", False):
        return type(value) in _NAMES
    if kind is Any or not isinstance(kind, type):
        return True
    return isinstance(value, (int, float) if kind is float else kind)
