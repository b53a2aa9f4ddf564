import json
import pickle
import re
from concurrent.futures import Future
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

from plantsense.fleet import running
from plantsense.fleet.table_cache import load_cached

START = datetime(2024, 1, 1)
ALL_JOBS = """
[defaults]
files = "plant.csv"
tags = ["a", "b", "c"]

[defaults.sensor]
lab = "lab.csv"
lab_delay = "5min"

[models.quality]
job = "sensor"
target = "quality"

[models.watch]
job = "monitor"

[models.grade]
job = "classifier"
label = "grade"

[models.loop]
job = "controller"
files = "steps.csv"
tags = []
controlled = "level"
manipulated = "valve"
limits = [0, 100]
method = "linear"
"""


class Site:
    """A folder of exports whose truth is known. Longer ones begin with the shorter ones' rows."""

    all_jobs = ALL_JOBS

    def __init__(self, folder, cli):
        self.folder, self.out, self._cli = folder, folder / "models", cli

    @staticmethod
    def noise(rows, seed, lag=0):
        white = np.random.default_rng(seed).normal(size=rows)
        kept = np.exp(-1 / lag) if lag else 0
        return lfilter([np.sqrt(1 - kept**2)], [1, -kept], white)

    @staticmethod
    def time(row):
        return START + timedelta(minutes=row)

    def write(self, name, **columns):
        rows = len(next(iter(columns.values())))
        frame = pl.DataFrame({"time": [self.time(row) for row in range(rows)], **columns})
        frame.filter(~pl.all_horizontal(pl.exclude("time").is_null())).write_csv(self.folder / name)

    def plant(self, rows=1200, flipped=slice(0), fault=slice(0)):
        """The quality is 2a + b, but -2a + b where `flipped`. `c` follows a, but for a `fault`."""
        a, b = self.noise(rows, 1, lag=10), self.noise(rows, 2, lag=10)
        c, gain = a + 0.3 * self.noise(rows, 3), np.full(rows, 2.0)
        gain[flipped] = -2
        c[fault] += 4
        grade = np.where(gain * a > 0, "high", "low")
        self.write("plant.csv", a=a, b=b, c=c, idle=self.noise(rows, 4, lag=10), grade=grade)
        quality = gain * a + b + 0.1 * self.noise(rows, 5)
        self.write("lab.csv", quality=[q if k % 15 == 0 else None for k, q in enumerate(quality)])

    def steps(self, rows=900, doubled=slice(0)):
        valve = np.random.default_rng(6).uniform(30, 70, 100).repeat(45)[:rows]
        drive = valve - 50
        drive[doubled] *= 2
        level = 50 + lfilter([0.15], [1, -0.85], drive) + 0.1 * self.noise(rows, 7)
        self.write("steps.csv", level=level, valve=valve)

    def describe(self, text="", **models):
        for name, options in models.items():
            lines = [f"{key} = {json.dumps(value)}" for key, value in options.items()]
            text += "\n".join([f"\n[models.{name}]", *lines, ""])
        (self.folder / "fleet.toml").write_text(text, encoding="utf-8")

    def run(self, *options):
        done = self._cli("fleet", self.folder / "fleet.toml", *options)
        rows = re.findall(
            r"^(\S+) +[a-z]+ +(fitted|replaced|kept|up to date|failed)", done.out, re.M
        )
        done.outcomes = dict(rows)
        done.worked_on = re.findall(r"^\[\d+/\d+\] (\S+):", done.err, re.M)
        return done

    def models(self, folder=""):
        return {path.name: path.read_bytes() for path in (self.out / folder).glob("*.psm")}


class ThisProcess:
    """A pool that spares most tests the start of a worker."""

    lost = ()

    def capacity(self):
        return 1

    def submit(self, work, tables):
        future = Future()
        try:
            future.set_result(pickle.loads(pickle.dumps(work))(*map(load_cached, tables)))
        except Exception as fault:
            future.set_exception(fault)
        return future

    def close(self):
        pass


@pytest.fixture
def real_site(tmp_path, cli):
    site = Site(tmp_path, cli)
    site.plant()
    site.steps()
    return site


@pytest.fixture
def site(real_site, monkeypatch):
    monkeypatch.setattr(running, "LocalPool", lambda workers: ThisProcess())
    return real_site


@pytest.fixture
def sensor():
    return {"job": "sensor", "files": "plant.csv", "lab": "lab.csv", "target": "quality"} | {
        "tags": ["a", "b"],
        "method": "pls",
    }
