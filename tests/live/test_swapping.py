import asyncio

import pytest

from plantsense.errors import PlantsenseError
from plantsense.live import labs, swapping
from plantsense.live.page import status
from plantsense.live.service import in_background
from plantsense.live.swapping import swap, watch_models
from tests.live import models
from tests.live.rig import MINUTE, TIMEOUT, assert_same_state, make_site, query, state_of, unlinked


async def step_until(rig, condition):
    """Returns the mill's outputs meanwhile."""
    outputs = []
    async with asyncio.timeout(TIMEOUT):
        while not condition():
            rig.step(models.readings(rig.runner.cycles))
            outputs.append(rig["mill"].output)
            await asyncio.sleep(0.02)
    return outputs


async def warm(rig):
    for row in range(120):
        rig.step(models.readings(row))


async def test_a_new_file_is_swapped_in_warm_and_without_a_gap(tmp_path):
    site, new = make_site(tmp_path, {"mill": models.sensor()}), models.sensor(method="pls")
    async with unlinked(site) as rig:
        await warm(rig)
        result = labs.LabResult("fineness", rig.time - 30 * MINUTE, models.fineness(89))
        labs.accept(rig.journal, rig["mill"], [result], labs.FORM, rig.time)
        async with in_background(asyncio.Event(), lambda: watch_models(rig.runner)):
            new.save(tmp_path / "mill.psm")
            hashed = new.fitted_.fingerprint
            outputs = await step_until(rig, lambda: rig["mill"].config.fingerprint == hashed)
        rig.step(models.readings(rig.runner.cycles))
        assert all(output["estimate"] for output in outputs)
        answer, state = rig["mill"].output, state_of(rig["mill"])

    # It is as if the new model had been running all along.
    stream, first = new.start(), rig.time - (rig.runner.cycles - 1) * MINUTE
    moment = rig["mill"].instance._moment
    stream.add_lab(moment(result.sampled), result.value, moment(first + 119 * MINUTE + 1))
    for row in range(rig.runner.cycles):
        expected = stream.step(moment(first + row * MINUTE), models.readings(row))
    assert answer["estimate"] == pytest.approx(expected.estimate)
    async with unlinked(site) as rig:
        assert_same_state(rig["mill"], state)


@pytest.mark.parametrize("damage", ["cut short", "empty", "gone", "another job"])
async def test_a_broken_file_leaves_the_old_model_running_even_after_a_restart(tmp_path, damage):
    site, file = make_site(tmp_path, {"mill": models.sensor()}), tmp_path / "mill.psm"
    whole, hashed = file.read_bytes(), models.sensor().fitted_.fingerprint
    async with unlinked(site) as rig:
        file.write_bytes(whole[:1000] if damage == "cut short" else b"")
        if damage == "gone":
            file.unlink()
        if damage == "another job":
            models.monitor().save(file)
        await swap(rig.runner, rig["mill"])
        rig.step(models.readings(0))
        assert rig["mill"].output["estimate"] and rig["mill"].config.fingerprint == hashed
        assert rig["mill"].notices["file"].endswith("The earlier model goes on.")
    async with unlinked(site) as rig:
        assert rig["mill"].config.fingerprint == hashed and rig["mill"].notices["file"]
        file.write_bytes(whole)
        await swap(rig.runner, rig["mill"])
        assert not rig["mill"].notices["file"]


@pytest.mark.parametrize(
    ("units", "difference"),
    [(("°F", "%"), "TI102 in °F and in °C"), (("°C", "‰", 10), "fineness in ‰ and in %")],
)
async def test_a_model_in_other_units_does_not_take_over(tmp_path, units, difference):
    old = models.sensor_with_units()
    async with unlinked(make_site(tmp_path, {"mill": old})) as rig:
        models.sensor_with_units(*units).save(tmp_path / "mill.psm")
        await swap(rig.runner, rig["mill"])
        assert rig["mill"].config.fingerprint == old.fitted_.fingerprint
        assert difference in rig["mill"].notices["file"]


async def test_a_locked_file_is_tried_again(tmp_path, monkeypatch):
    site, new = make_site(tmp_path, {"mill": models.sensor()}), models.sensor(method="pls")
    read, tries = swapping.read_bytes, []

    def locked_at_first(path):
        tries.append(path)
        if len(tries) == 1:
            raise PlantsenseError("Permission denied.")
        return read(path)

    monkeypatch.setattr(swapping, "read_bytes", locked_at_first)
    monkeypatch.setattr(swapping, "POLL_SECONDS", 0.01)
    async with unlinked(site) as rig:
        new.save(tmp_path / "mill.psm")
        async with in_background(asyncio.Event(), lambda: watch_models(rig.runner)):
            await step_until(rig, lambda: rig["mill"].config.fingerprint == new.fitted_.fingerprint)
    assert len(tries) == 2


async def test_a_model_that_failed_its_test_runs_only_under_another_file_name(tmp_path):
    site, useless = make_site(tmp_path, {"mill": models.sensor()}), models.useless_sensor()
    async with unlinked(site) as rig:
        useless.save(tmp_path / "mill.psm")
        await swap(rig.runner, rig["mill"])
        assert rig["mill"].config.fingerprint == models.sensor().fitted_.fingerprint
        assert "mill.psm failed its own test. Do not use" in rig["mill"].notices["file"]
    for _ in range(2):
        async with unlinked(site) as rig:
            assert rig["mill"].config.fingerprint == models.sensor().fitted_.fingerprint
            assert "failed its own test" in rig["mill"].notices["file"]
    useless.save(tmp_path / "other.psm")
    site = make_site(tmp_path, {"mill": (useless, {"file": "other.psm"})})
    async with unlinked(site) as rig:
        assert rig["mill"].config.fingerprint == useless.fitted_.fingerprint
        assert "Do not use" in status.overview(rig.runner)["models"][0]["notices"][0]


async def test_a_new_model_waits_for_the_tags_that_only_it_needs(tmp_path, monkeypatch):
    site = make_site(tmp_path, {"mill": models.sensor(method="pls", tags=("SI101", "TI102"))})
    async with unlinked(site) as rig:
        await warm(rig)
        models.sensor().save(tmp_path / "mill.psm")
        with monkeypatch.context() as patch:
            patch.setattr(swapping, "TAG_TIMEOUT", -1e9)
            await swap(rig.runner, rig["mill"])
        assert "gives no good reading" in rig["mill"].notices["file"]
    async with unlinked(site) as rig:
        assert rig["mill"].config.model.tags_ == ("SI101", "TI102")
        swapped = asyncio.create_task(swap(rig.runner, rig["mill"]))
        await step_until(rig, swapped.done)
        assert rig["mill"].config.fingerprint == models.sensor().fitted_.fingerprint
        assert rig["mill"].instance.output["estimate"]
    assert len(query(site, "SELECT * FROM events WHERE kind = 'installed'")) == 2


async def test_one_failing_model_does_not_stop_the_others(tmp_path):
    site = make_site(tmp_path, {"mill": models.sensor(), "other": models.sensor()})
    async with unlinked(site) as rig:
        rig["mill"].instance.stream.state.features = None
        rig.step(models.readings(0))
        rig["mill"].instance.stream.state.features = None
        rig.step(models.readings(1))
        assert rig["mill"].output["status"] == "bad" and rig["mill"].output["estimate"] is None
        assert "mill: the model fails" in status.problems(rig.runner)
        assert rig["other"].output["estimate"]
        await step_until(rig, lambda: rig["mill"].output["estimate"])
        rig["mill"].instance.stream.state.features = object()
        await rig.runner.stop()
    assert query(site, "SELECT time FROM checkpoints") == [(rig.time,)] * 2


async def test_a_new_model_must_take_a_tag_in_the_unit_of_the_other_models(tmp_path):
    old = models.sensor(method="pls", tags=("SI101", "TI102"))  # It has no units.
    site = make_site(tmp_path, {"mill": old, "other": models.sensor_with_units()})
    async with unlinked(site) as rig:
        models.sensor_with_units("°F").save(tmp_path / "mill.psm")
        await swap(rig.runner, rig["mill"])
        assert rig["mill"].config.fingerprint == old.fitted_.fingerprint
        assert "TI102 in °F and in °C" in rig["mill"].notices["file"]
    async with unlinked(site) as rig:
        assert rig["mill"].config.fingerprint == old.fitted_.fingerprint
        assert "TI102 in °F and in °C" in rig["mill"].notices["file"]
