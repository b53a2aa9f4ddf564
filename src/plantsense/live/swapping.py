"""Replacing a running model when its file changes."""

import asyncio
from time import monotonic

from plantsense.errors import PlantsenseError
from plantsense.live.plan import Plan
from plantsense.live.runner import Runner
from plantsense.live.station import Station
from plantsense.live.watching import POLL_SECONDS, FileWatch
from plantsense.live.worker import Worker
from plantsense.modelfile.archive import read_bytes

TAG_PATIENCE = 60.0  # seconds for a tag that only the new model needs to give a reading
_SLICE = 0.005  # seconds of warming, after which a cycle may have its turn


async def watch_models(runner: Runner) -> None:
    watches = [(s, FileWatch(s.plan.settings.file)) for s in runner.stations.values()]
    while True:
        for station, watch in watches:
            if watch.has_changed() and not await swap(runner, station):
                watch.forget()  # On Windows, whatever copies or scans a file may have it locked.
        await asyncio.sleep(POLL_SECONDS)


async def swap(runner: Runner, station: Station) -> bool:
    """The old model runs until the new one is warm, and goes on if anything is wrong.

    Returns whether the file could be read.
    """
    file = None
    try:
        file = await asyncio.to_thread(read_bytes, station.plan.settings.file)
        if file != station.plan.file:
            plan = await asyncio.to_thread(Plan.load, runner.site, station.name, file)
            if plan.fingerprint != station.plan.fingerprint:
                await _replace(runner, station, plan)
        station.notice("file")
    except Exception as fault:  # Whatever is in the file, the old model goes on.
        station.notice("file", f"{fault} The earlier model goes on.")
    return file is not None


async def _replace(runner: Runner, station: Station, plan: Plan) -> None:
    if plan.purpose != station.plan.purpose:
        raise PlantsenseError(
            f"{plan.settings.file} now has another job, target or loop, which takes a restart."
        )
    if plan.failed_test and not station.plan.failed_test:
        raise PlantsenseError(plan.failed_test)
    try:
        await _await_readings(runner, plan, set(plan.tags) - set(station.plan.tags))
        worker, rested = Worker.new(plan, runner.now()), monotonic()
        for _ in worker.warm(runner.journal):
            if monotonic() - rested > _SLICE:
                await asyncio.sleep(_SLICE)
                rested = monotonic()
        worker.time = max(worker.time, station.worker.time)
        station.install(worker)
        runner.journal.commit()
    finally:
        runner.watch()


async def _await_readings(runner: Runner, plan: Plan, tags: set[str]) -> None:
    runner.watch(plan.tags)
    end = monotonic() + TAG_PATIENCE + 2 * runner.site.settings.cycle.total_seconds()
    while unread := sorted(tag for tag in tags if runner.values.get(tag) is None):
        if monotonic() > end:
            raise PlantsenseError(f"The new model needs {unread[0]}, which gives no good reading.")
        await asyncio.sleep(POLL_SECONDS / 5)
    # Warming takes the first row of each period, and the last of those must have the new tags.
    every, since = plan.period or 1, runner.time
    while tags and runner.time // every == since // every:
        await asyncio.sleep(POLL_SECONDS / 5)
