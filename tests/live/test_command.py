"""`plantsense run` and the live demo as processes of their own, on the real clock."""

import asyncio
import os
import random
import re
import shutil
import signal
import sys
import time
from itertools import count
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import polars as pl
import pytest

import plantsense as ps
from plantsense.io.writing import write_table
from plantsense.live.database import file_uri, for_reading
from plantsense.live.journal import Journal
from plantsense.live.journal_reader import JournalReader
from plantsense.times import NEVER, from_micros
from tests.live import launching, models
from tests.live.rig import TIMEOUT, make_site, opcua, query, wait_for

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM")


@pytest.fixture(scope="module")
def http():
    with httpx.Client(timeout=TIMEOUT, trust_env=False) as client:
        yield client


@pytest.fixture
def quick_site(server, call, tmp_path):
    """A sensor that takes 20 rows a second, on a mill that moves as fast."""

    async def move():
        for row in count():
            await server.set(models.readings(row))
            await asyncio.sleep(0.05)

    async def start():
        await server.add({"estimate": 0.0, "status": ""})
        return asyncio.create_task(move())

    moving = call(start())
    sensor = models.sensor(0.05), {"write": {"estimate": "s=estimate", "status": "s=status"}}
    settings = {"cycle": "50ms", "page": {"port": 0}, "read_only": False}
    yield make_site(tmp_path, {"mill": sensor}, opcua(server.url), **settings)
    moving.get_loop().call_soon_threadsafe(moving.cancel)


def page_of(process):
    def address():
        log = process.log.read_text("utf-8")
        assert process.is_alive(), log
        return re.search(r"page is at (\S+)\n", log)

    return wait_for(address)[1]


def test_fifty_kills_lose_nothing(quick_site, launch, http):
    chance, accepted = random.Random(0), {}
    for kill in range(50):
        process = launch("run", quick_site.path)
        if kill % 5:  # The others die while they start, the first before it has a journal.
            page = page_of(process)
            wait_for(lambda page=page: http.get(f"{page}api/status").json()["cycles"])
            for _ in range(chance.randint(1, 3)):
                time.sleep(chance.uniform(0, 0.08))
                sampled, value = round(time.time() - 0.05, 3), round(chance.uniform(10, 14), 2)
                entry = {"sampled": sampled, "value": value}
                http.post(f"{page}api/models/mill/lab", json=entry).raise_for_status()
                accepted[round(sampled * 1e6)] = value
        time.sleep(chance.uniform(0, 0.05 if kill % 5 else 0.3))
        process.kill()
        process.join()
        assert not re.search("Traceback|Error|afresh", process.log.read_text("utf-8"))

    assert query(quick_site, "PRAGMA integrity_check") == [("ok",)]
    assert dict(query(quick_site, "SELECT sampled, value FROM lab")) == accepted
    assert len(query(quick_site, "SELECT * FROM events WHERE kind = 'installed'")) == 1
    with for_reading(quick_site.journal_path) as db:
        assert_as_if_never_killed(JournalReader(db), models.sensor(0.05))


def assert_as_if_never_killed(history, sensor):
    stream, live, unbroken = sensor.start(), [], []
    for result in history.lab_results("mill"):
        stream.add_lab(
            from_micros(result.sampled, "UTC"), result.value, from_micros(result.reported, "UTC")
        )
    for when, values in history.cycles(sensor.tags_, NEVER, 1):
        unbroken.append(stream.step(from_micros(when, "UTC"), values).estimate)
        live.append(history.output_at("mill", when)["estimate"])
    assert len(live) > 20 and live == pytest.approx(unbroken, rel=1e-6)


@needs_signals
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_second_runner_is_refused_and_a_signal_stops_the_first(
    quick_site, server, launch, finish, http, stop
):
    first = launch("run", quick_site.path)
    page = page_of(first)
    wait_for(lambda: http.get(f"{page}health").is_success and server.get("estimate"))
    refusal = f"Error: Another runner is using the journal {quick_site.journal_path}.\n"
    assert finish("run", quick_site.path) == (1, refusal)
    code, said = finish("run", quick_site.path, "--check")
    assert code == 0 and "writes estimate, status" in said and "is ready to run" in said
    os.kill(first.pid, stop)
    first.join(TIMEOUT)
    assert first.exitcode == 0 and server.get("status") == "bad"
    assert re.search(r"Stopped after \d+ cycles?\.\n$", first.log.read_text("utf-8"))


def test_a_log_that_cannot_be_written_stops_nothing(quick_site, server, launch):
    process = launch("run", str(quick_site.path), work=launching.command_with_a_broken_log)
    wait_for(lambda: server.get("estimate") or not process.is_alive())
    assert process.is_alive()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no read-only folders of this kind")
@pytest.mark.parametrize("endings", [[""], ["", "-wal"]], ids=["stopped", "crashed"])
def test_a_journal_in_a_read_only_folder_can_be_read(launch, tmp_path, endings):
    with TemporaryDirectory() as folder:
        with Journal.open(tmp_path / "journal") as journal:
            with journal.transaction():
                journal.add_cycle(1, {"A": 1.0})
            if "-wal" not in endings:
                journal.db.execute("PRAGMA wal_checkpoint")
            for ending in endings:
                shutil.copy(tmp_path / f"journal{ending}", folder)
        Path(folder).chmod(0o555)
        process = launch(Path(folder, "journal"), work=launching.count_cycles_without_rights)
        process.join(TIMEOUT)
        assert process.log.read_text("utf-8") == "1\n"


def test_a_unc_path_has_no_host_in_its_uri():
    assert (
        file_uri(PureWindowsPath(r"\\pc\share\a b#.journal"))
        == "file:////pc/share/a%20b%23.journal"
    )
    assert file_uri(PureWindowsPath(r"C:\site.journal")) == "file:///C:/site.journal"


def test_check_fails_when_the_server_is_away(server, call, finish, tmp_path):
    site = make_site(tmp_path, {"mill": models.sensor()}, opcua(server.url))
    call(server.stop())
    code, said = finish("run", site.path, "--check")
    call(server.start())
    assert code == 1 and "PROBLEM link plant: cannot connect" in said


def test_a_replay_gives_what_predict_gives(finish, tmp_path):
    later = {tag: values[models.ROWS :][:400].copy() for tag, values in models.MILL.items()}
    later["TI104"][100:130] = np.nan
    start = pl.Series(["2026-02-01"]).str.to_datetime()[0]
    plant = models.table(later, start=start).with_row_index().filter(pl.col("index") // 40 != 6)
    lab = models.table({"fineness": models.FINENESS[models.ROWS :][:400]}, start=start)[20::45]
    lab = lab.with_columns(reported=pl.col("time") + pl.duration(minutes=25))
    write_table(plant.drop("index"), tmp_path / "plant.csv")
    write_table(lab, tmp_path / "lab.csv")
    link = {"kind": "replay", "files": ["plant.csv"], "speed": float("inf")}
    sensor = models.sensor(), {"lab": {"file": "lab.csv"}}
    site = make_site(tmp_path, {"mill": sensor}, link, timezone="Asia/Shanghai")

    assert finish("run", site.path)[0] == finish("run", site.path, "--export", tmp_path)[0] == 0
    live = pl.read_csv(tmp_path / "mill-outputs.csv", try_parse_dates=True)
    expected = models.sensor().predict(ps.read(tmp_path / "plant.csv"), lab)
    assert live["time"].equals(expected["time"]) and live["status"].equals(expected["status"])
    np.testing.assert_allclose(live["estimate"], expected["estimate"], rtol=1e-6)
    assert "already holds this replay" in finish("run", site.path)[1]


@needs_signals
def test_the_live_demo_closes_its_loop_and_stops_cleanly(launch, http, tmp_path):
    fitted = models.sensor(), models.monitor(), models.classifier(), models.controller()
    for name, model in zip(("mill", "furnace", "states", "ph"), fitted, strict=True):
        model.save(tmp_path / f"{name}.psm")
    demo = launch(tmp_path, work=launching.demo)
    page = page_of(demo)

    def is_at_work():
        site = http.get(f"{page}api/status").json()
        return not site["problems"] and site["models"][3]["loop"]["state"] == "engaged" and site

    site = wait_for(is_at_work)
    assert site["links"][0]["bad"] == 0 and site["alarms"]
    assert len(http.get(f"{page}api/models/mill/trend").json()["lab"]) > 10
    demo.terminate()
    demo.join(TIMEOUT)
    assert demo.exitcode == 0 and "Traceback" not in demo.log.read_text("utf-8")
