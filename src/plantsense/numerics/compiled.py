"""The decorator for loops that must run row after row."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import FunctionCache

Loop = TypeVar("Loop", bound=Callable[..., object])
_LOOSE = {"reassoc", "contract", "nsz"}


class _ForgivingCache(FunctionCache):
    """A cache only saves time, so a torn file or a full disk costs no more than compiling."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # whatever unpickling a damaged file raises
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # It reads the index first, which may be torn and read-only.
            super().save_overload(sig, data)


def cached_njit(**options: Any) -> Callable[[Loop], Loop]:
    """numba's `njit(cache=True)`, but it works without the cache where that cannot be used."""

    def decorate(loop: Loop) -> Loop:
        dispatcher = njit(**options)(loop)
        with suppress(RuntimeError):  # There is no folder that may be written.
            dispatcher._cache = _ForgivingCache(loop)
        return cast(Loop, dispatcher)

    return decorate


def compiled(loop: Loop) -> Loop:
    """Compile on first use and cache on disk. Bounds are checked: model files give the shapes."""
    return cached_njit(boundscheck=True, error_model="numpy", nogil=True, _nrt=True)(loop)


def in_place(loop: Loop) -> Loop:
    """Like `compiled`, for a loop that makes no array, and so need count no references to one.

    That counting is most of the cost of a call with named tuples of arrays. Some of NumPy's
    functions, such as `max`, compile in it only if another loop has compiled them before.
    """
    return cached_njit(boundscheck=True, error_model="numpy", nogil=True, _nrt=False)(loop)


def in_place_unchecked(loop: Loop) -> Loop:
    """Like `in_place`, but it can take several cells at once, as its caller checks the shapes."""
    return cached_njit(fastmath=_LOOSE, error_model="numpy", nogil=True, _nrt=False)(loop)


def vectorised(loop: Loop) -> Loop:
    """For long sums: terms may be reordered, and the loop itself must check its shapes."""
    return cached_njit(fastmath=_LOOSE, error_model="numpy", nogil=True)(loop)


def inlined(helper: Loop) -> Loop:
    """For a small helper of a compiled loop, where a call would cost more than its work."""
    return cast(Loop, njit(inline="always")(helper))
