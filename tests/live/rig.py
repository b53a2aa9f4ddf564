"""Site files from dictionaries, and a runner whose cycles and clock a test drives."""

import asyncio
import io
import json
import socket
import sqlite3
import time
import zipfile
from contextlib import asynccontextmanager, closing

import numpy as np
import polars as pl

import plantsense as ps
from plantsense.connections.values import Reading
from plantsense.demo.live.server import NAMESPACE
from plantsense.jobs.model import Model
from plantsense.live import timestamps
from plantsense.live.exporting import export
from plantsense.live.journal import Journal
from plantsense.live.page.server import serving
from plantsense.live.runner import Runner
from plantsense.live.service import in_background
from plantsense.live.site import load_site

TIMEOUT = 90  # seconds; only a failing test waits this long
MINUTE = 60 * timestamps.SECOND
# For tests that hand readings to `Runner.step`, and never connect.
UNUSED_LINK = {"kind": "mqtt", "url": "mqtt://127.0.0.1", "other_tags": "{tag}"}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def write_toml(path, settings):
    lines = (f"{json.dumps(key)} = {toml(value)}\n" for key, value in settings.items())
    path.write_text("".join(lines), "utf-8")
    return path


def make_site(folder, models, link=UNUSED_LINK, **settings):
    """Each of `models` is a fitted model, or one together with its settings."""
    sections = {}
    for name, given in models.items():
        model, own = (given, {}) if isinstance(given, Model) else given
        model.save(folder / f"{name}.psm")
        sections[name] = {"file": f"{name}.psm", **own}
    usual = {"timezone": "UTC", "page": {"enabled": False}, "links": {"plant": link}}
    usual |= {"cycle": "1min", "deadline": "20s", "models": sections}
    return load_site(write_toml(folder / "site.toml", usual | settings))


def opcua(url, **settings):
    return {"kind": "opcua", "url": url, "namespace": NAMESPACE, "other_tags": "s={tag}"} | settings


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


async def until(condition):
    async with asyncio.timeout(TIMEOUT):
        while not (found := condition()):
            await asyncio.sleep(0.005)
    return found


def wait_for(condition):
    end = time.monotonic() + TIMEOUT
    while not (found := condition()):
        assert time.monotonic() < end, "it never came about"
        time.sleep(0.01)
    return found


def query(site, statement, *parameters):
    with closing(sqlite3.connect(site.journal_path, timeout=TIMEOUT)) as db:
        return db.execute(statement, parameters).fetchall()


class Rig:
    def __init__(self, site, journal, start=None):
        self.site, self.journal = site, journal
        self.time = max(start or timestamps.now() // MINUTE * MINUTE, journal.last_cycle())
        self.runner = Runner(site, journal, clock=lambda: self.time)
        self.link = next(iter(self.runner.links.values()))

    def __getitem__(self, name):
        return self.runner.deployments[name]

    async def cycle(self):
        self.time += self.site.cycle
        await self.runner.cycle(self.time)

    def step(self, values):
        """A cycle with these readings, past the links."""
        self.time += self.site.cycle
        self.runner.step(self.time, {tag: Reading(x, self.time) for tag, x in values.items()})
        self.journal.commit()

    async def cycle_until(self, condition):
        async with asyncio.timeout(TIMEOUT):
            await self.cycle()
            while not condition():
                await asyncio.sleep(0.02)
                await self.cycle()

    def fill_the_disk(self, full=True):
        """SQLite then fails just as it does when the system has no space left."""
        self.journal.db.execute(f"PRAGMA max_page_count = {1 if full else 1 << 30}")


@asynccontextmanager
async def unlinked(site, start=None):
    with Journal.open(site.journal_path) as journal:
        rig = Rig(site, journal, start)
        async with serving(rig.runner):
            yield rig


@asynccontextmanager
async def linked(site, wait=True):
    async with unlinked(site) as rig:
        links = rig.runner.links.values()
        async with in_background(asyncio.Event(), *(link.run for link in links)):
            await until(lambda: not wait or all(link.is_up for link in links))
            yield rig


def state_of(deployment):
    """All in a stream's saved state. Its numbers compare to rounding."""
    with zipfile.ZipFile(io.BytesIO(deployment.instance.stream.snapshot())) as saved:
        arrays = [np.load(saved.open(name)) for name in saved.namelist() if name.endswith(".npy")]
        numbers = np.concatenate([array.ravel() for array in arrays if array.dtype.kind == "f"])
        others = [array.tolist() for array in arrays if array.dtype.kind != "f"]
        return saved.read("index.json"), others, numbers


def assert_same_state(deployment, earlier):
    *exact, numbers = state_of(deployment)
    assert exact == list(earlier[:2])
    np.testing.assert_allclose(numbers, earlier[2], rtol=1e-6, atol=1e-9)


def assert_outputs_equal_predict(site):
    """As a user would check it: export the journal, and run `predict` on the inputs."""
    folder, found = site.path.parent / "export", {}
    export(site, folder)
    for name, settings in site.settings.models.items():
        model, lab = ps.load(settings.file), folder / f"{name}-lab.csv"
        has_lab = lab.exists() and len(lab.read_text().splitlines()) > 1
        inputs = ps.read(folder / f"{name}-inputs.csv")
        expected = model.predict(inputs, ps.read(lab) if has_lab else None)
        live = found[name] = pl.read_csv(folder / f"{name}-outputs.csv", infer_schema=False)
        assert live.height == expected.height
        for column, kind in {**model.columns, "status": str, "reason": str}.items():
            if kind is str:
                assert live[column].fill_null("").equals(expected[column].fill_null("")), column
            else:
                ours, theirs = (t[column].cast(float).to_numpy() for t in (live, expected))
                np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-9)
    return found
