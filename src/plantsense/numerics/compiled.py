"""The decorator for loops that must run row after row."""

from collections.abc import Callable
from typing import TypeVar, cast

from numba import njit

Loop = TypeVar("Loop", bound=Callable[..., object])


def compiled(loop: Loop) -> Loop:
    """Compile on first use and cache on disk. Bounds are checked: model files give the shapes."""
    return cast(Loop, njit(cache=True, boundscheck=True, error_model="numpy", nogil=True)(loop))


def vectorised(loop: Loop) -> Loop:
    """For long sums: terms may be reordered, and the loop itself must check its shapes."""
    loose = {"reassoc", "contract", "nsz"}
    return cast(Loop, njit(cache=True, fastmath=loose, error_model="numpy", nogil=True)(loop))
