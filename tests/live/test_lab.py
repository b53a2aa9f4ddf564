import asyncio
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest

import plantsense as ps
from plantsense.errors import PlantsenseError
from plantsense.live import labs
from plantsense.live.exporting import export
from plantsense.live.service import in_background
from plantsense.live.timestamps import parse_timestamp
from plantsense.times import from_micros
from tests.live import models
from tests.live.rig import MINUTE, assert_same_state, make_site, query, state_of, unlinked, until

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
        ({"value": "1,234.5"}, "finite number"),
        ({"value": "<0.5"}, "finite number"),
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
                result = labs.LabResult("fineness", rig.time, value)
                labs.confirm(rig.journal, rig["mill"], result, rig.time)
        live = rig["mill"].instance.accuracy.score(rig.journal)
    export(site, folder)
    review = models.sensor().review(folder / "mill-inputs.csv", folder / "mill-lab.csv")
    reviewed = review.accuracy.deciding
    assert (live.count, live.state) == (reviewed.count, reviewed.state) == (12, state)
    assert (live.figure, live.limit) == pytest.approx((reviewed.figure, reviewed.limit))


@pytest.mark.parametrize("text", ["15,6", " 15.6 ", "15,60 %", "1,56e1", "+15.6%"])
def test_a_typed_value_may_have_a_decimal_comma(text):
    assert labs.parse_value(text) == 15.6


def give(rig, value, source="topic"):
    """A result for a sample of ten minutes ago."""
    for _ in range(20):
        rig.step(models.readings(rig.runner.cycles))
    result = labs.LabResult("fineness", rig.time - 10 * MINUTE, value)
    labs.accept(rig.journal, rig["mill"], [result], source, rig.time)
    rig.step(models.readings(rig.runner.cycles))
    return result


@pytest.mark.parametrize("values", [[156, 158, 157], [-5, -5, -5], [25, 40, 70, 130, 130, 130]])
async def test_implausible_results_do_not_move_the_estimate_far(tmp_path, values):
    async with unlinked(lab_site(tmp_path)) as rig:
        for value in values:
            give(rig, value)
        output = rig["mill"].output
        assert 5 < output["estimate"] < 25 and output["status"] == "uncertain"
        assert "waits for a person" in output["reason"]


async def test_confirmed_results_count_until_they_are_withdrawn(tmp_path):
    site = lab_site(tmp_path)
    async with unlinked(site) as rig:
        mill, given = rig["mill"], [give(rig, 156)]
        labs.confirm(rig.journal, mill, given[0], rig.time)
        given += [give(rig, 158), give(rig, 157)]
        assert mill.output["estimate"] > 100 and not mill.held_results
        for result in given:
            labs.withdraw(rig.journal, mill, result, rig.time)
        labs.accept(rig.journal, mill, given, "topic", rig.time)  # The broker repeats them.
        rig.step(models.readings(rig.runner.cycles))
        rows = [models.readings(row) for row in range(rig.runner.cycles)]
        table = models.table(
            pl.DataFrame(rows).to_dict(),
            start=from_micros(rig.time - (len(rows) - 1) * MINUTE + 60 * MINUTE),
        )
        expected = models.sensor().predict(table)["estimate"][-1]
        assert mill.output["estimate"] == pytest.approx(expected, abs=0.01)
        assert not rig.journal.samples("mill", "fineness", 0, 9)
        give(rig, 156)
        assert mill.held_results == 1
        state = state_of(mill)
    async with unlinked(site) as rig:
        assert_same_state(rig["mill"], state)
        assert rig["mill"].held_results == 1


async def test_the_export_has_each_sample_once_and_its_changes_apart(tmp_path):
    site = lab_site(tmp_path)
    async with unlinked(site) as rig:
        wrong, gone, _ = give(rig, 11.0), give(rig, 12.0), give(rig, 156.0)
        labs.accept(rig.journal, rig["mill"], [wrong._replace(value=13.0)], labs.FORM, rig.time)
        labs.withdraw(rig.journal, rig["mill"], gone, rig.time)
    export(site, tmp_path)
    assert pl.read_csv(tmp_path / "mill-lab.csv")["fineness"].to_list() == [13]
    assert pl.read_csv(tmp_path / "mill-lab-changes.csv")["fineness", "state"].rows() == [
        (11, "replaced"), (12, "replaced"), (156, "held"), (13, "used"), (12, "withdrawn"),
    ]  # fmt: skip


@pytest.mark.parametrize("night", ["2026-03-29", "2026-10-25"])
async def test_lab_times_stay_right_after_the_clocks_change(tmp_path, night):
    site = lab_site(tmp_path)
    async with unlinked(site, parse_timestamp(f"{night} 01:00", BERLIN)) as rig:
        sampled, at_sample = parse_timestamp(f"{night} 04:00", BERLIN), {}
        while rig.time < sampled + 70 * MINUTE:
            rig.step(models.readings(rig.runner.cycles))
            at_sample[rig.time] = rig["mill"].output["estimate"]
        entry = {"sampled": f"{night} 04:00", "value": at_sample[sampled]}
        result = labs.parse_result(entry, rig["mill"], rig.time)
        labs.accept(rig.journal, rig["mill"], [result], labs.FORM, rig.time)
        rig.step(models.readings(rig.runner.cycles))
        assert rig["mill"].instance.stream.state.lab.errors[-1] == pytest.approx(0, abs=1e-9)
    export(site, tmp_path)
    exported = ps.read(tmp_path / "mill-lab.csv", timezone=BERLIN)
    assert exported["time"].dt.epoch("us").to_list() == [sampled]


async def test_a_training_result_from_before_the_clocks_changed_counts_once(tmp_path):
    """The fit ends at 01:00 in summer time, and the model is installed that winter morning."""
    start, site = datetime(2026, 10, 22, 23), lab_site(tmp_path)
    plant = models.table({t: models.MILL[t][:3000] for t in models.MILL_TAGS}, start=start)
    lab = models.table({"fineness": models.FINENESS[:3000]}, start=start)[30::40]
    new = ps.SoftSensor("fineness", method="pls").fit(plant, lab)
    async with unlinked(site, parse_timestamp("2026-10-25 00:00", BERLIN)) as rig:
        for row in range(300):
            rig.step(models.readings(row))
        sampled, value = lab.row(-1)
        result = "fineness", parse_timestamp(sampled, BERLIN), value
        labs.accept(rig.journal, rig["mill"], [result], "file", rig.time)
    new.save(tmp_path / "mill.psm")
    async with unlinked(site) as rig:
        rig.step(models.readings(300))
        assert len(rig["mill"].instance.stream.state.lab) == len(new.engine_.lab)
