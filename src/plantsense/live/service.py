"""Running a site until it is told to stop."""

import asyncio
import gc
import logging
import signal
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from logging.handlers import QueueHandler, QueueListener
from queue import SimpleQueue
from typing import Any

from plantsense.live import timestamps
from plantsense.live.backfill import fill_gaps
from plantsense.live.database import JournalError
from plantsense.live.journal import Journal
from plantsense.live.page.server import serving
from plantsense.live.runner import Runner
from plantsense.live.site import Site
from plantsense.live.swapping import watch_models
from plantsense.text import counted, listed

log = logging.getLogger(__name__)
_FIRST_CONNECTION = 3.0  # seconds that the first cycle waits for the links
_CLOCK_BEHIND = "the clock is behind the journal's last cycle"
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGBREAK")


def run_until_signal(work: Callable[[asyncio.Event], Coroutine[Any, Any, None]]) -> None:
    """Run `work(stop)`, where Ctrl-C or a service manager sets `stop`."""

    async def main() -> None:
        with _setting_on_signal(stop := asyncio.Event()):
            await work(stop)

    with _logging_in_background():
        asyncio.run(main())


async def serve(site: Site, stop: asyncio.Event) -> None:
    with Journal.open(site.journal_path) as journal:
        await operate(Runner(site, journal), stop)


async def operate(runner: Runner, stop: asyncio.Event) -> None:
    """Cycle until `stop` is set or a replay ends."""
    for sheet in runner.sheets:
        await sheet.load()
    routines = [link.run for link in runner.links.values()] + [sheet.run for sheet in runner.sheets]
    async with (
        serving(runner),
        in_background(stop, *routines, lambda: watch_models(runner), lambda: fill_gaps(runner)),
    ):
        writing = "read-only" if runner.site.settings.read_only else "writing to the plant"
        log.info("Running %s, %s.", listed(list(runner.deployments)), writing)
        gc.freeze()  # Searching the loaded models for garbage would hold up a cycle now and then.
        try:
            await (_replay if runner.site.is_replay else _keep_time)(runner, stop)
        finally:
            await runner.stop()
    log.info("Stopped after %s.", counted(runner.cycles, "cycle"))


async def _keep_time(runner: Runner, stop: asyncio.Event) -> None:
    """Cycles fall on round times. One that is missed is never made up for."""
    cycle, timeout = runner.site.cycle, timestamps.now() + _FIRST_CONNECTION * timestamps.SECOND
    while not all(link.is_up for link in runner.links.values()) and timestamps.now() < timeout:
        await asyncio.sleep(0.01)
    last = timestamps.now() // cycle * cycle
    while not await _is_set_within(stop, min(last + cycle - timestamps.now(), cycle)):
        due = timestamps.now() // cycle * cycle
        if due < runner.time or (due == runner.time and due != last):
            if runner.stall != _CLOCK_BEHIND:
                log.warning("The models pause: %s.", _CLOCK_BEHIND)
            await runner.pause(_CLOCK_BEHIND)
        elif due > last:
            runner.missed += (due - last) // cycle - 1
            await runner.cycle(due)
        last = due


async def _replay(runner: Runner, stop: asyncio.Event) -> None:
    for time, seconds in runner.replay.ticks(runner.time):
        if await _is_set_within(stop, (seconds - runner.cycle_seconds) * timestamps.SECOND):
            return
        await runner.cycle(time)
        if runner.journal.fault:
            raise JournalError(runner.journal.fault)
    if not runner.cycles:
        log.warning("The journal already holds this replay; remove it to start over.")


async def _is_set_within(event: asyncio.Event, micros: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(max(micros, 0) / timestamps.SECOND):
            await event.wait()
    return event.is_set()


@asynccontextmanager
async def in_background(
    stop: asyncio.Event, *routines: Callable[[], Coroutine[Any, Any, None]]
) -> AsyncIterator[None]:
    """A routine that fails stops the site, which must not run on without it."""

    def stop_on_failure(task: asyncio.Task) -> None:
        if not task.cancelled() and task.exception():
            stop.set()

    tasks = [asyncio.create_task(routine()) for routine in routines]
    for task in tasks:
        task.add_done_callback(stop_on_failure)
    try:
        yield
    finally:
        # Again and again, since a library may swallow a cancellation.
        while running := [task for task in tasks if task.cancel()]:
            await asyncio.wait(running, timeout=2)
    for task in tasks:
        if not task.cancelled():
            task.result()


@contextmanager
def _logging_in_background() -> Iterator[None]:
    """A full pipe, or selected text in a Windows console, blocks whoever writes the log."""
    package, records = logging.getLogger("plantsense"), SimpleQueue[logging.LogRecord]()
    handlers, package.handlers = package.handlers, [QueueHandler(records)]
    (listener := QueueListener(records, *handlers)).start()
    try:
        yield
    finally:
        package.handlers = handlers
        listener.stop()


@contextmanager
def _setting_on_signal(stop: asyncio.Event) -> Iterator[None]:
    loop = asyncio.get_running_loop()
    numbers = [getattr(signal, name) for name in _STOP_SIGNALS if hasattr(signal, name)]
    earlier = [signal.signal(n, lambda *_: loop.call_soon_threadsafe(stop.set)) for n in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, earlier, strict=True):
            signal.signal(number, handler)
