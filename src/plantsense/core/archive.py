"""The file format of models and stream states: a zip of versioned JSON and NumPy arrays."""

import io
import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from plantsense.core.storage import decode, encode
from plantsense.errors import PlantsenseError
from plantsense.files import PathLike, replacing

FORMAT = 1
MAX_UNPACKED_BYTES = 1 << 30
MAX_INDEX_BYTES = 1 << 26
_INDEX = "index.json"


def pack(kind: str, content: object) -> bytes:
    """The bytes of a file. The same content always gives the same bytes."""
    arrays: list[np.ndarray] = []
    index = {"format": FORMAT, "kind": kind, "content": encode(content, arrays)}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(_member(_INDEX), json.dumps(index, allow_nan=False))
        for number, array in enumerate(arrays):
            with archive.open(_member(f"{number}.npy"), "w") as member:
                np.lib.format.write_array(member, np.asarray(array, order="C"), allow_pickle=False)
    return packed.getvalue()


def unpack(packed: bytes, name: str, on_kind: Callable[[str], object]) -> Any:
    """The content of a file. `on_kind` sees its kind first, to refuse it or import its classes."""
    with refusing_damage(name), zipfile.ZipFile(io.BytesIO(packed)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_UNPACKED_BYTES or archive.getinfo(_INDEX).file_size > MAX_INDEX_BYTES:
            raise ValueError("too large")
        index = json.loads(archive.read(_INDEX))
        if index["format"] > FORMAT:
            raise PlantsenseError(
                f"{name} was written by a newer plantsense (format {index['format']}); "
                "upgrade plantsense to open it."
            )
        on_kind(index["kind"])
        unread = set(archive.namelist())

        def array(number: int) -> np.ndarray:
            # Once only: a small index could otherwise ask for one large array many times.
            unread.remove(f"{number}.npy")
            member = io.BytesIO(archive.read(f"{number}.npy"))
            return np.lib.format.read_array(member, allow_pickle=False)

        return decode(index["content"], array)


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
    """Turn whatever a damaged file makes go wrong into one clear error."""
    try:
        yield
    except PlantsenseError:
        raise
    except Exception as fault:  # zipfile, json, NumPy, numba and the engines each have their own
        raise PlantsenseError(
            f"{name} is damaged or is not a plantsense file; restore it from a copy or fit again."
        ) from fault


def _member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)
    member.create_system = 3  # The default differs on Windows, and the bytes must not.
    return member
