"""Keeping linear algebra on one thread, where more would only slow it down.

NumPy and SciPy each bring a pool of threads. On matrices of our sizes they gain little, and when
the two libraries take turns, the idle pool spins and starves the busy one.
"""

from contextlib import AbstractContextManager, nullcontext
from functools import cache

from threadpoolctl import ThreadpoolController, threadpool_limits


def one_thread(worthwhile: bool = True) -> AbstractContextManager[object]:
    """Setting the limit takes a few milliseconds, which is not `worthwhile` for small work."""
    return threadpool_limits(1, "blas") if worthwhile else nullcontext()


def numpy_on_one_thread(worthwhile: bool) -> AbstractContextManager[object]:
    """Quick enough for each block of rows, as it looks for the libraries only once."""
    return _loaded_pools().limit(limits=1, user_api="blas") if worthwhile else nullcontext()


@cache
def _loaded_pools() -> ThreadpoolController:
    return ThreadpoolController()
