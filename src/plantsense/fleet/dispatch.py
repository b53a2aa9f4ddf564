"""Keeping a pool of workers busy, and trying again what is lost with a worker."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from datetime import timedelta
from pathlib import Path
from time import monotonic
from typing import Any, Protocol

from plantsense.durations import format_duration
from plantsense.errors import PlantsenseError

log = logging.getLogger(__name__)
_POLL_SECONDS = 5  # seconds between looks at a pool whose size may have changed

# Gives the work for a name, and the cached tables to call it with.
Prepare = Callable[[str], tuple[Callable[..., Any], Sequence[Path]]]


class Pool(Protocol):
    lost: tuple[type[BaseException], ...]  # what a future raises if its worker died

    def capacity(self) -> int:
        """How many pieces of work it can do at once."""

    def submit(self, work: Callable[..., Any], tables: Sequence[Path]) -> Future[Any]:
        """Call `work` on a worker, with each of the tables."""

    def stop(self, future: Future[Any]) -> None:
        """End a piece of work that has hung, and free its worker."""

    def close(self) -> None: ...


def dispatch(
    pool: Pool, names: Sequence[str], prepare: Prepare, timeout: timedelta
) -> Iterator[tuple[str, Any]]:
    """Each name with its result or its exception, as they finish.

    The last try is made alone, so that no model fails for a neighbour's crash or use of memory.
    """
    for capacity in (pool.capacity, pool.capacity, lambda: min(pool.capacity(), 1)):
        names = yield from _round(pool, deque(names), prepare, capacity, timeout)
    cause = "Its worker died each time, at last with no other model running; memory may be short."
    yield from ((name, PlantsenseError(cause)) for name in names)


def _round(
    pool: Pool,
    waiting: deque[str],
    prepare: Prepare,
    capacity: Callable[[], int],
    timeout: timedelta,
) -> Generator[tuple[str, Any], None, list[str]]:
    running: dict[Future[Any], str] = {}
    deadlines: dict[str, float] = {}
    lost, poll = [], min(_POLL_SECONDS, timeout.total_seconds())
    while waiting or running:
        has_room = capacity() > len(running) and bool(waiting)
        if has_room:
            name = waiting.popleft()
            try:
                work, tables = prepare(name)
            except Exception as fault:
                yield name, fault
            else:
                running[pool.submit(work, tables)] = name
                deadlines[name] = monotonic() + timeout.total_seconds()
        for future in wait(running, 0 if has_room else poll, FIRST_COMPLETED).done:
            name = running.pop(future)
            try:
                result = future.result()
            except pool.lost:
                log.warning("%s was lost with its worker", name)
                lost.append(name)
                continue
            except Exception as fault:
                result = fault
            yield name, result
        for future, name in list(running.items()):
            if monotonic() > deadlines[name] and not future.done():
                del running[future]
                pool.stop(future)
                yield name, _too_long(timeout)
    return lost


def _too_long(timeout: timedelta) -> PlantsenseError:
    return PlantsenseError(
        f"It was stopped after {format_duration(timeout)}; if it needs longer, raise timeout in "
        "the fleet file."
    )
