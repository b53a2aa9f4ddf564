from dataclasses import replace

import polars as pl
import pytest

from plantsense import Controller, PlantsenseError
from plantsense.data.table import Table
from plantsense.io.reading import as_table
from plantsense.plants.ph_tank import PhTank


@pytest.mark.parametrize("reading", [None, "Bad Input", -9999.0, float("inf")])
def test_a_bad_measurement_gives_no_output_and_control_returns_gently(loop, reading):
    for _ in range(40):
        result = loop.step(7, {"pH": reading}, acid=17.2)
        assert result[1:] == (None, "bad", "pH has no good reading")
    held = loop.valve
    values, outputs = loop.run(100, 7, acid=17.2)
    assert outputs[0] == pytest.approx(held, abs=0.05)
    assert values[-1] == pytest.approx(7, abs=0.02)


def test_a_frozen_measurement_gives_no_output(loop):
    results = [loop.step(7, {"pH": 6.99}) for _ in range(30)]
    assert results[-1][1:] == (None, "bad", "pH is frozen")
    assert loop.valve == pytest.approx(15.6, abs=0.5)


def test_a_noise_free_instrument_may_rest_but_not_ignore_the_valve(ph_model, loop_of):
    fitted = replace(ph_model.fitted_, engine=replace(ph_model.engine_, is_noise_free=True))
    loop = loop_of(Controller.restore(fitted), PhTank())
    assert {loop.step(7, {"pH": 7.0}).status for _ in range(100)} == {"good"}
    assert [loop.step(8, {"pH": 7.0}) for _ in range(15)][-1].reason == "pH is frozen"


def test_a_spike_does_not_move_the_valve_but_a_lasting_jump_is_accepted(loop):
    spike = loop.step(7, {"pH": 2.0})
    assert spike.status == "uncertain"
    assert loop.run(10, 7)[1] == pytest.approx(15.6, abs=0.4)
    assert [loop.step(7, {"pH": 2 + row / 99}) for row in range(4)][-1].output > 20


def test_a_lost_read_back_is_bridged_by_the_last_output(loop):
    values, _ = loop.run(100, 8.5, read={"base": None})
    assert values[-1] == pytest.approx(8.5, abs=0.03)
    assert loop.step(8.5, {"base": None})[2:] == ("uncertain", "base has no good reading")


def test_nothing_is_made_up_before_the_valve_has_been_read(ph_model, loop_of):
    assert loop_of(ph_model, PhTank()).step(7, {"base": None}).output is None


def test_a_set_point_just_outside_the_learned_range_is_followed_with_a_warning(loop):
    assert loop.run(250, 10.45)[0][-1] == pytest.approx(10.45, abs=0.01)
    result = loop.step(10.45)
    assert result.status == "uncertain"
    assert "the set point is outside the learned range" in result.reason


@pytest.mark.parametrize(("setpoint", "words"), [(70, "far outside"), (float("nan"), "no set")])
def test_an_absurd_set_point_gives_no_output(loop, setpoint, words):
    result = loop.step(setpoint)
    assert result.output is None
    assert words in result.reason
    assert loop.step(7).output == pytest.approx(15.6, abs=0.3)


def test_the_last_set_point_stays_in_force(ph_model, loop_of):
    loop = loop_of(ph_model, PhTank())
    assert loop.step(None).reason == "there is no set point"
    loop.step(8)
    assert loop.run(80, None)[0][-1] == pytest.approx(8, abs=0.03)


def test_predict_needs_a_set_point(ph_model):
    data = PhTank().step_test(steps=2)
    with pytest.raises(PlantsenseError, match="set point"):
        ph_model.predict(data)
    on_change = pl.Series("setpoint", [7.0] + [None] * 59)
    assert ph_model.predict(data.with_columns(on_change))["output"].null_count() == 0


def test_numbered_columns_are_named_as_text():
    model = Controller(0, 1, (0, 30), disturbances=[2])
    assert (model.controlled, model.manipulated, model.disturbances) == ("0", "1", ("2",))


def test_a_set_point_stored_on_change_holds_from_one_batch_to_the_next(ph_model):
    rows = PhTank(seed=3).step_test(steps=4).with_columns(pl.col("time").dt.offset_by("5y"))
    setpoints = pl.Series("setpoint", [7.0] + [None] * (rows.height - 1))
    table = as_table(rows.with_columns(setpoints))
    batches = [Table.of(batch, table.about) for batch in table.iter_slices(rows.height // 3)]
    outputs = pl.concat(ph_model.predict_batches(batches))
    assert outputs["output"].null_count() == 0 and outputs.equals(ph_model.predict(table))
