import asyncio
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from plantsense.errors import PlantsenseError
from plantsense.live import labs, service
from plantsense.live.database import FORMAT, JournalError
from plantsense.live.exporting import export
from plantsense.live.journal import Journal
from plantsense.live.page import status
from plantsense.live.site import load_site
from tests.live import models
from tests.live.journals.make import CYCLES, START, TABLES
from tests.live.rig import (
    MINUTE,
    assert_outputs_equal_predict,
    assert_same_state,
    make_site,
    query,
    state_of,
    unlinked,
    until,
)

JOURNALS = Path(__file__).parent / "journals"


def run_rows(rig, rows):
    for row in rows:
        rig.step(models.readings(row))
        if row % 50 == 49:
            result = labs.LabResult("fineness", rig.time - 20 * MINUTE, models.fineness(row - 20))
            labs.accept(rig.journal, rig["mill"], [result], labs.FORM, rig.time)


def three_jobs(folder, **settings):
    jobs = {"mill": models.sensor(), "unit": models.monitor(), "states": models.classifier()}
    return make_site(folder, jobs, **settings)


@pytest.mark.parametrize("rows", [70, 660])
async def test_it_resumes_with_the_same_state_without_having_stopped_properly(tmp_path, rows):
    site = three_jobs(tmp_path)
    async with unlinked(site) as rig:
        run_rows(rig, range(rows))
        states = {name: state_of(rig[name]) for name in site.settings.models}
    async with unlinked(site) as rig:
        for name, state in states.items():
            assert_same_state(rig[name], state)
        assert rig["mill"].instance.unsaved_steps < 600
        run_rows(rig, range(rows, rows + 40))
    assert_outputs_equal_predict(site)


async def test_a_full_disk_pauses_the_models_and_loses_nothing_that_was_accepted(tmp_path):
    site = three_jobs(tmp_path)
    async with unlinked(site) as rig:
        run_rows(rig, range(30))
        rig.fill_the_disk()
        while not rig.journal.fault:
            rig.step(models.readings(rig.runner.cycles))
        stepped = rig.runner.cycles
        for _ in range(3):
            await rig.cycle()
        assert rig.runner.cycles == stepped and rig["mill"].output["status"] == "bad"
        assert "disk is full" in status.problems(rig.runner)[0]
        with pytest.raises(JournalError, match="disk is full"):
            labs.accept(rig.journal, rig["mill"], [("fineness", rig.time, 9.0)], "form", rig.time)
        rig.fill_the_disk(False)
        run_rows(rig, range(40, 60))
        assert rig["mill"].output["estimate"] and not rig.runner.stall
    assert query(site, "SELECT value FROM lab") == [(models.fineness(29),)]
    assert assert_outputs_equal_predict(site)["mill"].height == stepped + 20


async def test_old_entries_go_but_lab_results_and_the_state_stay(tmp_path, monkeypatch):
    monkeypatch.setattr("plantsense.live.runner.CHECKPOINT_STEPS", 100)
    site = make_site(tmp_path, {"mill": models.sensor()}, journal={"keep": "1h"})
    async with unlinked(site) as rig:
        run_rows(rig, range(390))
        state = state_of(rig["mill"])
    for table in ("cycles", "outputs"):
        assert 90 <= query(site, f"SELECT count(*) FROM {table}")[0][0] <= 93
    assert query(site, "SELECT count(*) FROM lab") == [(7,)]
    async with unlinked(site) as rig:
        assert_same_state(rig["mill"], state)


async def test_an_alarm_episode_outlasts_bad_rows_and_a_restart(tmp_path):
    site = make_site(tmp_path, {"unit": models.monitor()})
    async with unlinked(site) as rig:
        for row in range(60):
            rig.step(models.readings(row) | ({"AI206": 9.0 + row / 99} if row >= 50 else {}))
        rig.step({})
        assert rig["unit"].alarm is None
    async with unlinked(site) as rig:
        assert query(site, "SELECT ended, detail LIKE 'AI206%' FROM episodes") == [(None, 1)]
        for row in range(60, 400):
            rig.step(models.readings(row))
    assert query(site, "SELECT ended > began FROM episodes ORDER BY began")[0] == (1,)


async def test_a_clock_behind_the_journal_pauses_the_site(tmp_path):
    site, stop = make_site(tmp_path, {"mill": models.sensor()}, cycle="20ms"), asyncio.Event()
    async with unlinked(site) as rig:
        rig.time += 60 * MINUTE
        rig.step(models.readings(0))
        rig.link.problem = ""
        keeping = asyncio.create_task(service._keep_time(rig.runner, stop))
        await until(lambda: "clock is behind" in rig.runner.stall)
        stop.set()
        await keeping
        assert rig.runner.cycles == 1 and rig["mill"].output["status"] == "bad"


def test_files_that_are_not_ours_are_refused_and_left_alone(tmp_path):
    (text := tmp_path / "text").write_text("time,FI101\n" * 100)
    with closing(sqlite3.connect(other := tmp_path / "other")) as db:
        db.execute("CREATE TABLE theirs (x)")
    with Journal.open(newer := tmp_path / "newer") as journal:
        journal.db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    for path, cause in (text, "not a database"), (other, "not a plantsense"), (newer, "upgrade"):
        before = path.read_bytes()
        with pytest.raises(PlantsenseError, match=cause), Journal.open(path):
            pass
        assert path.read_bytes() == before


async def test_a_slow_model_is_journalled_bad_during_an_outage(tmp_path):
    site = make_site(tmp_path, {"mill": models.sensor()}, cycle="5s")
    async with unlinked(site) as rig:
        shown = []
        for cycle in range(60):
            rig.step({} if 40 <= cycle < 46 else models.readings(cycle // 12))
            shown.append(rig["mill"].output["status"])
        await rig.runner.stop()
    export(site, tmp_path)
    assert shown[40:46] == ["bad"] * 6 and shown[39] != "bad"
    assert pl.read_csv(tmp_path / "mill-outputs.csv")["status"].to_list() == shown
    assert "has stopped" in query(site, "SELECT cells FROM outputs ORDER BY time")[-1][0]


@pytest.mark.parametrize("sample", sorted(JOURNALS.glob("*.journal")), ids=lambda path: path.stem)
async def test_a_journal_of_every_format_opens_whole(tmp_path, sample):
    for path in (sample, sample.with_suffix(".toml")):
        shutil.copy(path, tmp_path)
    site = load_site(tmp_path / f"{sample.stem}.toml")
    for name, file in query(site, "SELECT model, file FROM models"):
        site.settings.models[name].file.write_bytes(file)
    outputs = assert_outputs_equal_predict(site)
    assert [table.height for table in outputs.values()] == [CYCLES, CYCLES]
    assert "AI206" in outputs["unit"]["suspects"][-1]
    assert export(site, tmp_path)[2].read_text().splitlines()[1].endswith(",12.5")

    assert site.journal_path.read_bytes() == sample.read_bytes()  # Reading migrates nothing.

    kept = {table: query(site, f"SELECT * FROM {table}") for table in TABLES}
    assert all(kept.values())
    async with unlinked(site, START) as rig:
        assert rig.time == START + CYCLES * MINUTE and rig["unit"].episodes
        assert query(site, "PRAGMA user_version") == [(FORMAT,)]
        for table, rows in kept.items():
            now = {row[: len(rows[0])] for row in query(site, f"SELECT * FROM {table}")}
            assert now == set(rows) or (table == "marks" and now > set(rows))
        states = [entry.state for entry in rig.journal.lab_results("mill")]
        assert states in (["used"], ["used", "held", "used", "confirmed", "withdrawn"])
        assert rig["mill"].held_results == states.count("held")
        assert status.overview(rig.runner)["alarms"][0]["acknowledged"]
        rig.step(models.readings(CYCLES))
    assert_outputs_equal_predict(site)
