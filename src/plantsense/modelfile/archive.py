"""The file of a model or a saved stream: a zip of JSON and NumPy arrays."""

import hashlib
import io
import json
import math
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from plantsense.errors import PlantsenseError
from plantsense.files import PathLike, replacing
from plantsense.modelfile.codec import NewerFormError, decode, encode
from plantsense.modelfile.migrations import from_format_1, migrate
from plantsense.options import Option
from plantsense.options.kinds import Choice

FORMAT = 2
MAX_UNPACKED_BYTES = 1 << 30
MAX_INDEX_BYTES = 1 << 26
_INDEX = "index.json"
T = TypeVar("T")


def pack(kind: str, content: object) -> bytes:
    """The bytes of a file. The same content always gives the same bytes."""
    arrays: list[np.ndarray] = []
    index = {"format": FORMAT, "kind": kind, "content": _to_json(encode(content), arrays)}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(_member(_INDEX), json.dumps(index, allow_nan=False))
        for number, array in enumerate(arrays):
            with archive.open(_member(f"{number}.npy"), "w") as member:
                np.lib.format.write_array(member, np.asarray(array, order="C"), allow_pickle=False)
    return packed.getvalue()


def fingerprint(content: object) -> str:
    return hashlib.sha256(pack("", content)).hexdigest()


def unpack(packed: bytes, name: str, on_kind: Callable[[str], object], cls: type[T]) -> T:
    """The content of a file. `on_kind` sees its kind first, to refuse it or import its forms."""
    with refusing_damage(name), zipfile.ZipFile(io.BytesIO(packed)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_UNPACKED_BYTES or archive.getinfo(_INDEX).file_size > MAX_INDEX_BYTES:
            raise ValueError("too large")
        index = json.loads(archive.read(_INDEX))
        if index["format"] > FORMAT:
            raise NewerFormError(f"format {index['format']}")
        on_kind(index["kind"])
        unread = set(archive.namelist())

        def array(number: int) -> np.ndarray:
            # Once only: a small index could otherwise ask for one large array many times.
            unread.remove(f"{number}.npy")
            member = io.BytesIO(archive.read(f"{number}.npy"))
            numbers = np.lib.format.read_array(member, allow_pickle=False)
            if numbers.dtype.kind not in "biuf":
                raise TypeError("not an array of numbers")
            return numbers

        content = from_format_1(index) if index["format"] == 1 else index["content"]
        return decode(migrate(_from_json(content, array)), cls)


def require_known(options: Mapping[str, Any], known: Mapping[str, Option], name: str) -> None:
    """An intact file with an option or a method that this release lacks comes from a later one."""
    with refusing_damage(name):
        for option, value in options.items():
            if option not in known:
                raise NewerFormError(f"option {option:.40}")
            kind = known[option].kind
            if isinstance(kind, Choice) and isinstance(value, str) and value not in kind.names:
                raise NewerFormError(f"{kind.noun} {value:.40}")


def read_bytes(path: PathLike) -> bytes:
    try:
        if Path(path).stat().st_size > MAX_UNPACKED_BYTES:
            raise PlantsenseError(f"{path} is over 1 GB, too large to be a plantsense file.")
        return Path(path).read_bytes()
    except OSError as fault:
        raise PlantsenseError(f"Cannot read {path}: {fault.strerror}.") from fault


def write_bytes(path: PathLike, packed: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(packed)


@contextmanager
def refusing_damage(name: str) -> Iterator[None]:
    """Turn whatever a damaged or a newer file makes go wrong into one clear error."""
    try:
        yield
    except PlantsenseError:
        raise
    except NewerFormError as fault:
        raise PlantsenseError(
            f"{name} was written by a newer plantsense ({fault}); upgrade plantsense to open it."
        ) from None
    except Exception as fault:  # zipfile, json, NumPy, numba and the engines each have their own
        raise PlantsenseError(
            f"{name} is damaged or is not a plantsense file; restore it from a copy or fit again."
        ) from fault


def _to_json(data: Any, arrays: list[np.ndarray]) -> Any:
    """Arrays are appended to `arrays`, and named by their position there."""
    match data:
        case float() if not math.isfinite(data):
            return {"$float": str(data)}
        case np.ndarray() if data.dtype == object:
            return {"$texts": data.tolist()}
        case np.ndarray():
            arrays.append(data)
            return {"$array": len(arrays) - 1}
        case list():
            return [_to_json(item, arrays) for item in data]
        case dict():
            return {key: _to_json(item, arrays) for key, item in data.items()}
    return data


def _from_json(node: Any, array: Callable[[int], np.ndarray]) -> Any:
    match node:
        case {"$float": str(text)}:
            return float(text)
        case {"$texts": list(texts)}:
            return np.array(texts, dtype=object)
        case {"$array": int(number)}:
            return array(number)
        case list():
            return [_from_json(item, array) for item in node]
        case dict():
            return {key: _from_json(item, array) for key, item in node.items()}
    return node


def _member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)
    member.create_system = 3  # The default differs on Windows, and the bytes must not.
    return member
