"""Keeping linear algebra on one thread, where more would only slow it down.

NumPy and SciPy each bring a pool of threads. On matrices of our sizes they gain little, and when
the two libraries take turns, the idle pool spins and starves the busy one.
"""

from contextlib import AbstractContextManager, nullcontext

from threadpoolctl import threadpool_limits


def one_thread(worthwhile: bool = True) -> AbstractContextManager[object]:
    """Setting the limit takes a few milliseconds, which is not `worthwhile` for small work."""
    return threadpool_limits(1, "blas") if worthwhile else nullcontext()
