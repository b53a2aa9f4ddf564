"""Giving a model the readings that it missed, from the server's history.

The model goes on running. A copy of it starts from before the gap, runs through the history and
the journal, and takes over with a checkpoint once it has caught up. The copy's outputs go nowhere.
"""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing

import polars as pl

from plantsense.data.grid import on_grid
from plantsense.data.table import TIME, micros
from plantsense.durations import MICROSECOND
from plantsense.errors import PlantsenseError
from plantsense.history.readings import in_time_order
from plantsense.history.source import Window
from plantsense.io.reading import read
from plantsense.live.deployment import Deployment
from plantsense.live.gaps import Gap
from plantsense.live.instance import ModelInstance
from plantsense.live.journal_reader import JournalReader, Values
from plantsense.live.model_config import ModelConfig
from plantsense.live.runner import Runner
from plantsense.live.watching import POLL_SECONDS
from plantsense.text import counted
from plantsense.times import format_time

_PERIODS_BEFORE = 50  # show how often a tag is stored, and so how long a reading may hold
_MOST_READINGS = 5_000_000  # for one model, since they are all in memory at once
_RETRY_SECONDS = 10, 60  # A historian may take longer to start than its server.
Rows = dict[int, tuple[int, Values]]  # a time and its readings, by the number of the period


async def fill_gaps(runner: Runner) -> None:
    """One model at a time, so that the server and the cycles have little to bear."""
    failures: dict[str, int] = {}
    due: dict[str, float] = {}
    clock = asyncio.get_running_loop().time
    while True:
        for name, deployment in runner.deployments.items():
            watch = runner.gaps.by_model[name]
            if clock() < due.get(name, 0):
                continue
            try:
                await runner.between_cycles.wait()
                await fill_gap(runner, deployment)
                failures.pop(name, None)
            except Exception as fault:  # Whatever the history holds, the model goes on without.
                if (count := failures.pop(name, 0)) < len(_RETRY_SECONDS):
                    failures[name], due[name] = count + 1, clock() + _RETRY_SECONDS[count]
                else:
                    watch.gap = None
                    runner.journal.add_event(runner.time, name, "no history", str(fault)[:200])
        await asyncio.sleep(POLL_SECONDS)


async def fill_gap(runner: Runner, deployment: Deployment) -> None:
    """Fill the model's gap, if it has one that has ended."""
    watch, journal = runner.gaps.by_model[deployment.name], runner.journal
    config, gap = watch.config, watch.gap
    if gap is None or (end := gap.end) is None:
        return
    window = Window(max(gap.start, end - config.reach), end)
    rows: Rows = {}
    await runner.run_between_cycles(_collect(journal, config, window, rows))
    if filled := await _rows_from_history(runner, config, window, rows):
        installed = deployment.instance.installed
        copy = await asyncio.to_thread(ModelInstance, config, installed, gap.checkpoint)
        await runner.run_between_cycles(_run_through(copy, journal, gap, rows | filled, end))
        # The newest cycle is not in the journal until its writes are done.
        while deployment.config is config and copy.time < deployment.instance.time:
            await asyncio.sleep(POLL_SECONDS / 10)
            await runner.run_between_cycles(copy.follow(journal, end - 1))
        if deployment.config is not config or watch.gap is not gap or gap.end != end:
            return
        deployment.instance = copy
        deployment.take_lab()
        deployment.save()
        since = format_time(filled[min(filled)][0], runner.site.settings.timezone)
        detail = f"{counted(len(filled), 'row')} since {since}"
        journal.add_event(runner.time, config.name, "history used", detail)
    if watch.gap is gap and gap.end == end:
        watch.gap = None


def _collect(
    reader: JournalReader, config: ModelConfig, window: Window, rows: Rows
) -> Iterator[None]:
    for time, values in reader.cycles(config.inputs, window.start, config.period):
        if time >= window.end:
            return
        rows[time // config.period] = time, values
        yield


async def _rows_from_history(
    runner: Runner, config: ModelConfig, window: Window, journalled: Rows
) -> Rows:
    """The rows for which the history has more readings than the journal."""
    period, tags = config.period, config.inputs
    known = {number: _count(values) for number, (_, values) in journalled.items()}
    numbers = range(window.start // period + 1, -(-window.end // period))
    if not (lacking := [number for number in numbers if known.get(number, 0) < len(tags)]):
        return {}
    asked = Window((lacking[0] - _PERIODS_BEFORE) * period, window.end)
    if not (readings := await _fetch(runner, config, asked)):
        return {}
    rows = await asyncio.to_thread(_on_periods, readings, config)
    return {n: rows[n] for n in lacking if n in rows and _count(rows[n][1]) > known.get(n, 0)}


async def _fetch(runner: Runner, config: ModelConfig, window: Window) -> list[pl.DataFrame]:
    readings, count = [], 0
    for name, link in runner.links.items():
        if tags := [tag for tag in config.inputs if runner.site.link_of(tag) == name]:
            async with aclosing(link.history(tags, window, config.period)) as pages:
                async for page in pages:
                    readings.append(page)
                    if (count := count + page.height) > _MOST_READINGS:
                        raise PlantsenseError(f"the gap has over {_MOST_READINGS:,} readings")
                    await runner.between_cycles.wait()
    return readings


def _on_periods(readings: list[pl.DataFrame], config: ModelConfig) -> Rows:
    """As a fit would see them: no reading holds through an outage of the historian itself."""
    table = read(in_time_order(readings))
    if missing := [tag for tag in config.inputs if tag not in table.columns]:
        raise PlantsenseError(f"the server has no history of {missing[0]} for that time")
    grid = on_grid(table, config.period * MICROSECOND).fill_nan(None)
    rows = zip(micros(grid[TIME]).tolist(), grid[config.inputs].to_dicts(), strict=True)
    return {time // config.period: (time, values) for time, values in rows}


def _run_through(
    copy: ModelInstance, reader: JournalReader, gap: Gap, rows: Rows, end: int
) -> Iterator[None]:
    if gap.checkpoint is None:
        copy.take_lab(reader, since=end - 2 * copy.config.reach)
    else:
        yield from copy.follow(reader, until=gap.start)
    for _, (time, values) in sorted(rows.items()):
        if time > copy.time:
            copy.step(time, values)
            yield


def _count(values: Values) -> int:
    return sum(value is not None for value in values.values())
