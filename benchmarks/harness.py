"""What a benchmark module yields, and the stopwatch they share.

A module has `accuracy(data)`, which yields `Scores`, or `speed(data)`, which yields `Race`, or both.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass
class Scores:
    """One table of results."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass
class Race:
    """One row of the speed table: the same work done by plantsense and by a peer."""

    work: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    note: str = ""


def seconds(work: Callable[[], object], repeat: int = 1) -> float:
    """The shortest wall time of `repeat` runs."""
    times = []
    for _ in range(repeat):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)
