"""The truth is a stream that was given every row, as if nothing had ever been missed."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from plantsense.live import backfill, labs, timestamps
from plantsense.live.page import acceptances
from plantsense.live.service import in_background
from plantsense.times import from_micros
from tests.history.servers import stored
from tests.live import models
from tests.live.rig import (
    MINUTE,
    TIMEOUT,
    assert_same_state,
    make_site,
    opcua,
    query,
    state_of,
    unlinked,
    until,
)

FIRST = (timestamps.now() // MINUTE - 2000) * MINUTE  # the time of row 0


def time_of(row):
    return FIRST + row * MINUTE


def archive(historian, rows):
    for tag in models.readings(0):
        values = [stored(from_micros(time_of(r), "UTC"), models.readings(r)[tag]) for r in rows]
        historian.call(historian.record(tag, values))


@asynccontextmanager
async def running(site, after_row):
    async with (
        unlinked(site, time_of(after_row)) as rig,
        in_background(asyncio.Event(), rig.link.run),
    ):
        await until(lambda: rig.link.is_up)
        yield rig


def step(rig, count=1):
    for _ in range(count):
        rig.step(models.readings((rig.time - FIRST) // MINUTE + 1))


async def fill(rig, name="mill"):
    await backfill.fill_gap(rig.runner, rig[name])
    step(rig)


def report(rig, row):
    result = labs.LabResult("fineness", time_of(row), models.fineness(row) + 0.3)
    labs.accept(rig.journal, rig["mill"], [result], labs.FORM, rig.time)
    return result.sampled, result.value, rig.time + 1


def truth(model, rows, results=()):
    stream = model.start()
    for sampled, value, reported in results:
        stream.add_lab(from_micros(sampled), value, from_micros(reported))
    return [stream.step(from_micros(time_of(row)), models.readings(row)) for row in rows][-1]


def events(site):
    return query(site, "SELECT model, kind, detail FROM events WHERE kind LIKE '%history%'")


def test_a_new_sensor_can_use_a_sample_from_before_its_start(historian, tmp_path):
    archive(historian, range(300))
    site = make_site(tmp_path, {"mill": models.sensor()}, opcua(historian.url))

    async def run():
        async with running(site, 299) as rig:
            step(rig, 2)
            result = report(rig, 250)
            step(rig)
            cold = rig["mill"].output["estimate"]
            await fill(rig)
            assert rig["mill"].output["estimate"] == pytest.approx(
                truth(models.sensor(), range(304), [result]).estimate
            )
            assert cold != pytest.approx(truth(models.sensor(), range(303), [result]).estimate)
            state = state_of(rig["mill"])
        async with unlinked(site) as rig:  # as after a kill
            assert_same_state(rig["mill"], state)

    historian.call(run())
    assert [(kind, detail[:9]) for _, kind, detail in events(site)] == [
        ("history used", "300 rows ")
    ]


def test_filling_a_gap_loses_no_acceptance(historian, tmp_path):
    archive(historian, range(300))
    site = make_site(tmp_path, {"furnace": models.monitor()}, opcua(historian.url))

    async def run():
        async with running(site, 299) as rig:
            step(rig, 3)
            acceptances.accept(rig.runner, rig["furnace"], {"tags": ["AI206"]})
            await fill(rig, "furnace")
            return acceptances.listing(rig["furnace"])["accepted"]

    assert len(historian.call(run())) == 1


@pytest.mark.parametrize("cause", ["a restart", "a lost link"])
def test_a_gap_is_filled_and_what_was_learned_stays(historian, tmp_path, cause, monkeypatch):
    monkeypatch.setattr("plantsense.live.runner.CHECKPOINT_STEPS", 25)
    archive(historian, range(400))
    fitted = {"mill": models.sensor(), "furnace": models.monitor()}
    site = make_site(tmp_path, fitted, opcua(historian.url))

    async def run():
        async with running(site, -1) as rig:
            step(rig, 90)
            for name in fitted:
                await backfill.fill_gap(rig.runner, rig[name])
            results = [report(rig, 60)]
            step(rig, 10)
            if cause == "a lost link":
                for _ in range(100):
                    rig.step({})
                return await go_on(rig, results)
        async with running(site, 199) as rig:
            return await go_on(rig, results)

    async def go_on(rig, results):
        step(rig, 3)
        results.append(report(rig, 170))
        await fill(rig, "furnace")
        await fill(rig, "mill")
        for name, column in ("mill", "estimate"), ("furnace", "score"):
            expected = truth(fitted[name], range(205), results if name == "mill" else ())
            assert rig[name].output[column] == pytest.approx(getattr(expected, column))
        return {name: state_of(rig[name]) for name in fitted}

    async def resume(states):
        async with unlinked(site) as rig:
            for name, state in states.items():
                assert_same_state(rig[name], state)

    historian.call(resume(historian.call(run())))
    assert [detail[:8] for *_, detail in events(site)] == ["100 rows"] * 2
    late = "SELECT cells FROM outputs WHERE time BETWEEN ? AND ? AND cells NOT LIKE '%\"bad\"%'"
    assert not query(site, late, time_of(100), time_of(199))


def test_cycles_go_on_while_the_archive_is_slow_and_nothing_is_written_late(historian, tmp_path):
    archive(historian, range(300))
    historian.call(historian.add({"estimate": 0.0, "status": ""}))
    own = {"write": {"estimate": "s=estimate", "status": "s=status"}}
    site = make_site(
        tmp_path, {"mill": (models.sensor(), own)}, opcua(historian.url), read_only=False
    )

    async def run():
        answer = asyncio.Event()
        historian.archive.before_answer = lambda start: answer.wait()
        async with (
            running(site, 299) as rig,
            in_background(asyncio.Event(), lambda: backfill.fill_gaps(rig.runner)),
            asyncio.timeout(TIMEOUT),
        ):
            while not events(site):
                await historian.set(models.readings((rig.time - FIRST) // MINUTE + 1))
                await rig.cycle()
                assert historian.get("estimate") == rig["mill"].output["estimate"]
                if historian.archive.requests and rig.runner.cycles > 5:
                    answer.set()
                await asyncio.sleep(0.05)
            step(rig)
            expected = truth(models.sensor(), range(300 + rig.runner.cycles))
            assert rig["mill"].output["estimate"] == pytest.approx(expected.estimate)
            return rig.runner.cycles - 1

    cycles = historian.call(run())
    written = query(site, "SELECT time FROM writes WHERE address = 's=estimate' ORDER BY time")
    assert written == [(time_of(300 + n),) for n in range(cycles)]


def test_no_reading_holds_through_an_outage_of_the_historian(historian, tmp_path):
    archive(historian, [*range(120), *range(180, 400)])
    site = make_site(tmp_path, {"furnace": models.monitor()}, opcua(historian.url))

    async def run():
        async with running(site, -1) as rig:
            step(rig, 100)
            await backfill.fill_gap(rig.runner, rig["furnace"])
        async with running(site, 199) as rig:
            step(rig)
            await fill(rig, "furnace")
            return rig["furnace"].output["score"]

    expected = truth(models.monitor(), [*range(120), *range(180, 202)])
    assert historian.call(run()) == pytest.approx(expected.score)
    assert events(site)[0][2].startswith("40 rows")


@pytest.mark.parametrize("case", ["no history", "turned off", "a controller"])
def test_where_history_is_not_used(historian, tmp_path, case):
    if case == "no history":
        historian.call(historian.add(models.readings(0)))
    else:
        archive(historian, range(50))
    values = models.readings(0) | {"pH": 7.0, "base": 15.0}
    for tag in ("pH", "base"):
        historian.call(historian.record(tag, [stored(from_micros(FIRST, "UTC"), values[tag])]))
    model = models.controller() if case == "a controller" else models.sensor()
    link = opcua(historian.url, history=case != "turned off")
    site = make_site(tmp_path, {"mill": model}, link, cycle="1s")

    async def run():
        async with running(site, 50) as rig:
            rig.step(values)
            instance = rig["mill"].instance
            await backfill.fill_gap(rig.runner, rig["mill"])
            assert rig["mill"].instance is instance and not rig.runner.gaps.by_model["mill"].gap

    historian.call(run())
    assert not historian.archive.requests


def test_a_server_with_a_wrong_clock_is_tried_again_and_then_given_up(
    historian, tmp_path, monkeypatch
):
    archive(historian, range(50))
    site, now = make_site(tmp_path, {"mill": models.sensor()}, opcua(historian.url)), timestamps.now
    monkeypatch.setattr(timestamps, "now", lambda: now() + 60 * MINUTE)
    monkeypatch.setattr(backfill, "_RETRY_SECONDS", [0])

    async def run():
        async with (
            running(site, 50) as rig,
            in_background(asyncio.Event(), lambda: backfill.fill_gaps(rig.runner)),
        ):
            step(rig)
            await until(lambda: not rig.runner.gaps.by_model["mill"].gap)
            step(rig)
            assert rig["mill"].output["estimate"]

    historian.call(run())
    assert events(site) == [
        ("mill", "no history", "the server's clock differs from this one by 1 h")
    ]
