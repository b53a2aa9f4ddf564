"""What a benchmark module yields, and the stopwatch they share.

A module has `accuracy(data)`, yielding `Scores`, or `speed(data)`, yielding `Race`, or both.
"""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from subprocess import DEVNULL

import psutil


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


def process(*words: object) -> tuple[float, float]:
    """The seconds and the peak gigabytes of a new Python process given these arguments."""
    began, peak = time.perf_counter(), 0
    child = psutil.Popen([sys.executable, *map(str, words)], stdout=DEVNULL, stderr=DEVNULL)
    while child.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, child.memory_info().rss)
        time.sleep(0.005)
    if child.returncode:
        raise RuntimeError(f"{words} failed")
    return time.perf_counter() - began, peak / 1e9


def command(*words: object) -> tuple[float, float]:
    """`process` for a plantsense command."""
    return process("-m", "plantsense", *words)
