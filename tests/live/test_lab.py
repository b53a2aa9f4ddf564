import asyncio
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from plantsense.errors import PlantsenseError
from plantsense.live import labs
from plantsense.live.exporting import export
from plantsense.live.service import in_background
from plantsense.live.timestamps import parse_timestamp
from plantsense.times import from_micros
from tests.live import models
from tests.live.rig import MINUTE, make_site, query, unlinked, until

BERLIN = "Europe/Berlin"


def lab_site(folder, **lab):
    return make_site(folder, {"mill": (models.sensor(), {"lab": lab})}, timezone=BERLIN)


def results(site):
    return query(site, "SELECT sampled, value FROM lab ORDER BY id")


async def test_a_held_tag_is_one_result_even_across_a_restart(tmp_path):
    site = lab_site(tmp_path, tag="LAB", delay="30min")
    async with unlinked(site) as rig:
        first = rig.time
        for held in [11.0] * 3 + [12.0] * 3 + ["Bad Input"] * 2 + [12.0] * 2 + [-9999.0] * 2:
            rig.step(models.readings(0) | {"LAB": held})
    async with unlinked(site) as rig:
        for held in [12.0] * 3:
            rig.step(models.readings(0) | {"LAB": held})
    # The first value was there before the runner, so nobody knows its age.
    assert results(site) == [(first + (5 - 30) * MINUTE, 12.0)]


async def test_a_value_and_its_sample_time_may_change_a_cycle_apart(tmp_path):
    site = lab_site(tmp_path, tag="LAB", sampled_tag="WHEN")
    async with unlinked(site) as rig:
        one, two = rig.time - 90 * MINUTE, rig.time - 10 * MINUTE
        for value, when in [(11.0, one)] * 2 + [(12.0, one)] + [(12.0, two)] * 3:
            rig.step({"LAB": value, "WHEN": from_micros(when, "UTC").isoformat()})
    assert results(site) == [(one, 11.0), (two, 12.0)]


async def test_a_sample_time_that_comes_seconds_late_spoils_no_earlier_result(tmp_path):
    sensor = models.sensor(), {"lab": {"tag": "LAB", "sampled_tag": "WHEN"}}
    site = make_site(tmp_path, {"mill": sensor}, cycle="1s")
    async with unlinked(site) as rig:
        one, two = rig.time - 90 * MINUTE, rig.time - 10 * MINUTE
        for value, when, seconds in (11.0, one, 2), (12.0, one, 9), (12.0, two, 2), (12.5, two, 61):
            for _ in range(seconds):
                rig.step({"LAB": value, "WHEN": from_micros(when, "UTC").isoformat()})
    assert results(site) == [(one, 11.0), (two, 12.0), (two, 12.5)]


async def test_a_watched_sheet_gives_each_result_once_and_takes_corrections(tmp_path):
    site, sheet = lab_site(tmp_path, file="lab.csv"), tmp_path / "lab.csv"
    start = parse_timestamp("2026-07-20 12:00", BERLIN)
    one, two = start - 120 * MINUTE, start - 60 * MINUTE

    async def save(rows):
        sheet.write_text("Sampled;Fineness (%)\r\n" + rows, "utf-8-sig")
        await until(lambda: watcher._waiting)
        rig.step({})

    async with unlinked(site, start) as rig:
        (watcher,) = rig.runner.sheets
        assert not await watcher.load() and "lab.csv" in rig["mill"].notices["lab file"]
        async with in_background(asyncio.Event(), watcher.run):
            await save("20.07.2026 10:00;11,5\r\n")
            labs.accept(rig.journal, rig["mill"], [("fineness", one, 11.9)], labs.FORM, rig.time)
            await save("20.07.2026 10:00;11,5\r\n20.07.2026 11:00;1,25\r\n")
            await save("20.07.2026 10:00;11,50\r\n20.07.2026 11:00;12,5\r\n")
        assert not rig["mill"].notices["lab file"]
    assert results(site) == [(one, 11.5), (one, 11.9), (two, 1.25), (two, 12.5)]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"value": "12"}, "finite number"),
        ({"value": True}, "finite number"),
        ({"value": float("nan")}, "finite number"),
        ({"value": 10**400}, "finite number"),
        ({"value": -9999}, "no result"),
        ({"sampled": "2026-07-20 12:30"}, "in the future"),
        ({"sampled": "2025-07-20 11:00"}, "further back"),
        ({"sampled": "07/08/2026"}, "not a time"),
        ({"sampled": 12}, "epoch"),
        ({"analysis": "moisture"}, "moisture"),
    ],
)
async def test_a_wrong_result_is_refused_with_its_cause(tmp_path, entry, cause):
    async with unlinked(lab_site(tmp_path), parse_timestamp("2026-07-20 12:00", BERLIN)) as rig:
        with pytest.raises(PlantsenseError, match=cause):
            usual = {"sampled": "2026-07-20 11:00", "value": 12}
            labs.parse_result(usual | entry, rig["mill"], rig.time)


def test_times_are_local_unless_they_say_otherwise():
    noon = datetime(2026, 7, 20, 12, tzinfo=ZoneInfo(BERLIN)).timestamp()
    for given in "2026-07-20T12:00", "2026-07-20T10:00Z", noon, noon * 1000:
        assert parse_timestamp(given, BERLIN) == noon * 1e6


@pytest.mark.parametrize(
    ("scatter", "blunder", "state"), [(0, 0, "holds"), (0, 50, "maybe worse"), (3, 0, "worse")]
)
async def test_decay_means_what_it_means_in_a_review(tmp_path, scatter, blunder, state):
    site, folder = make_site(tmp_path, {"mill": models.sensor()}), tmp_path / "export"
    async with unlinked(site) as rig:
        # A review scores a result only if an earlier one gives it a plain alternative.
        earlier = "fineness", rig.time - MINUTE, models.fineness(0)
        labs.accept(rig.journal, rig["mill"], [earlier], "tag", rig.time)
        for row in range(485):
            rig.step(models.readings(row))
            if row % 40 == 39:
                value = (
                    models.fineness(row) + scatter * (-1) ** (row // 40) + blunder * (row == 199)
                )
                labs.accept(rig.journal, rig["mill"], [("fineness", rig.time, value)], "tag", 0)
        live = rig["mill"].instance.accuracy.score(rig.journal)
    export(site, folder)
    review = models.sensor().review(folder / "mill-inputs.csv", folder / "mill-lab.csv")
    reviewed = review.accuracy.deciding
    assert (live.count, live.state) == (reviewed.count, reviewed.state) == (12, state)
    assert (live.figure, live.limit) == pytest.approx((reviewed.figure, reviewed.limit))
