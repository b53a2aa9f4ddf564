"""A large site over OPC UA, and memory over a million steps. Both use simulated plants only."""

import asyncio
import copy
import gc
import multiprocessing
import time
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import psutil

import plantsense as ps
from benchmarks.harness import Race, Scores
from plantsense.connections.values import Reading
from plantsense.demo.live.server import NAMESPACE, PlantServer
from plantsense.live import labs, timestamps
from plantsense.live.journal import Journal
from plantsense.live.runner import Runner
from plantsense.live.service import operate
from plantsense.live.site import load_site
from plantsense.plants.furnace import simulate_furnace
from plantsense.plants.mill import simulate_mill
from plantsense.plants.ph_tank import PhTank

ROWS = 6000
MIX = {"sensor": 100, "monitor": 72, "classifier": 18, "controller": 10}
WRITTEN = {"sensor": "estimate", "monitor": "score", "classifier": "margin", "controller": "advice"}
SITE = """timezone = "UTC"
read_only = false
journal.keep = "1h"
page.port = 0
links.dcs = {{ kind = "opcua", url = "{url}", namespace = "{namespace}", other_tags = "s={{tag}}" }}
"""


def signals(seed):
    """A row a second of a mill, three furnaces and a pH tank."""
    columns = simulate_mill(ROWS, seed)
    for unit in range(3):
        columns |= {f"{t}{unit or ''}": v for t, v in simulate_furnace(ROWS, seed + unit).items()}
    tank = PhTank(seconds=1, seed=seed).step_test(steps=ROWS // 150, hold=150)
    return columns | {tag: tank[tag].to_numpy() for tag in ("pH", "base")}


def fit_models():
    stamps = [datetime(2024, 1, 1) + timedelta(seconds=row) for row in range(ROWS)]
    table = pl.DataFrame({"time": stamps, **signals(seed=0)})
    furnaces = [tag for tag in table.columns if tag[2:3] == "2"]
    mill = table.select("time", "SI101", "TI102", "PDI103", "TI104")
    return {
        "sensor": ps.SoftSensor("fineness").fit(mill, table.select("time", "fineness")[::30]),
        "monitor": ps.Monitor().fit(table.select("time", *furnaces)),
        "classifier": ps.Classifier("state").fit(table.select("time", "state", *furnaces[:7])),
        "controller": ps.Controller("pH", "base", (0, 30), setpoint=7).fit(table),
    }


def with_own_tags(model, prefix):
    twin, preprocessor = copy.copy(model), model.fitted_.preprocessor
    binding = replace(
        preprocessor.binding, tags=tuple(f"{prefix}.{tag}" for tag in preprocessor.tags)
    )
    twin._fitted = replace(model.fitted_, preprocessor=replace(preprocessor, binding=binding))
    if model.job == "controller":
        twin.controlled, twin.manipulated = binding.tags
    return twin


def write_models(folder, mix):
    """Returns the site file's part for them, their input tags, and their output nodes."""
    text, inputs, outputs = "", [], []
    for job, model in fit_models().items():
        for name in (f"{job}{number}" for number in range(mix[job])):
            (twin := with_own_tags(model, name)).save(folder / f"{name}.psm")
            nodes = {what: f"{name}.{what}" for what in (WRITTEN[job], "status")}
            write = ", ".join(f'{what} = "s={node}"' for what, node in nodes.items())
            text += f'models.{name} = {{ file = "{name}.psm", write = {{ {write} }} }}\n'
            inputs += twin.tags_
            outputs += nodes.values()
    return text, inputs, outputs


def write_site(folder, url, models):
    (folder / "site.toml").write_text(SITE.format(url=url, namespace=NAMESPACE) + models, "utf-8")
    return load_site(folder / "site.toml")


def readings(columns, tags, row):
    return {tag: float(columns[tag.partition(".")[2]][row % ROWS]) for tag in tags}


def serve_plant(inputs, outputs, tell):
    async def serve():
        server, columns = PlantServer(), signals(seed=5)
        await server.prepare()
        await server.add(dict.fromkeys(outputs, 0.0) | readings(columns, inputs, 0))
        await server.start()
        gc.freeze()  # Else the server pauses for longer than a read may take.
        tell.put(server.url)
        for row in count():
            await asyncio.sleep(1.5 - time.time() % 1)
            await server.set(readings(columns, inputs, row))

    asyncio.run(serve())


async def time_cycles(runner, cycles):
    """The wall time and the CPU time of each cycle."""
    stop, cycle, spent = asyncio.Event(), runner.cycle, []

    async def timed(due):
        began = time.process_time()
        await cycle(due)
        spent.append((runner.cycle_seconds, time.process_time() - began))
        if len(spent) == cycles:
            stop.set()

    runner.cycle = timed
    await operate(runner, stop)
    return np.array(spent).T


def speed(data, cycles=120):
    """The server is a process of its own on the same machine, and moves every tag each second."""
    context = multiprocessing.get_context("spawn")
    with TemporaryDirectory() as folder:
        models, inputs, outputs = write_models(Path(folder), MIX)
        plant = context.Process(target=serve_plant, args=(inputs, outputs, told := context.Queue()))
        plant.start()
        try:
            site = write_site(Path(folder), told.get(timeout=120), models)
            with Journal.open(site.journal_path) as journal:
                runner = Runner(site, journal)
                wall, cpu = asyncio.run(time_cycles(runner, cycles))
                (blind,) = journal.db.execute(
                    "SELECT count(*) FROM outputs WHERE cells LIKE '%no good reading%'"
                ).fetchone()
        finally:
            plant.kill()
    yield Race(
        f"One live cycle: {sum(MIX.values())} models, {len(inputs):,} tags, OPC UA, 1 s",
        float(np.median(wall)),
        note=f"{runner.missed} of {cycles} cycles missed; slowest {wall.max():.2f} s; "
        f"{cpu.mean():.3f} s of CPU each; {runner.writer.done:,} writes read back, "
        f"{runner.writer.failed} not; {blind} rows without readings",
    )


def accuracy(data, steps=1_000_000):
    """One model of each job and the journal, with a lab result every half hour and no link."""
    with TemporaryDirectory() as folder:
        models, inputs, _ = write_models(Path(folder), dict.fromkeys(MIX, 1))
        site = write_site(Path(folder), "opc.tcp://127.0.0.1", models)
        with Journal.open(site.journal_path) as journal:
            journal.trade_safety_for_speed()
            rows = list(step_on(Runner(site, journal), inputs, steps // len(MIX)))
    yield Scores("Memory of a live site", ("steps", "memory, MB", "journal, MB"), rows)


def step_on(runner, tags, cycles):
    columns, now = signals(seed=5), timestamps.now()
    for row in range(1, cycles + 1):
        now += timestamps.SECOND
        runner.step(now, {t: Reading(x, now) for t, x in readings(columns, tags, row).items()})
        if row % 1800 == 0:
            result = labs.LabResult("fineness", now, columns["fineness"][row % ROWS])
            labs.accept(runner.journal, runner.deployments["sensor0"], [result], labs.FORM, now)
        runner.journal.commit()
        if row % (cycles // 5) == 0:
            sizes = psutil.Process().memory_info().rss, runner.journal.path.stat().st_size
            yield f"{row * len(MIX):,}", *(round(size / 1e6, 1) for size in sizes)
