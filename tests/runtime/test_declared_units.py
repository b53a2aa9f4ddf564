"""Tags bind by name and unit."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plantsense as ps
from plantsense.plants.ph_tank import PhTank

rng = np.random.default_rng(0)
TIMES = np.datetime64("2024-01-01", "us") + np.arange(900) * np.timedelta64(1, "h")
FLOW, HEAT, ASH = rng.normal([40, 80, 5], [2, 3, 1], (900, 3)).T
PURITY = FLOW + HEAT / 3 + np.roll(ASH, 1) + rng.normal(0, 0.1, 900)
PLANT = {"flow [t/h]": FLOW, "heat [degC]": HEAT}
LAB = {"purity [%]": PURITY, "ash [g/kg]": ASH}
OTHER_PLANT = {"flow [kg/h]": 1000 * FLOW, "heat [degF]": 1.8 * HEAT + 32}
OTHER_LAB = {"Purity [ppm]": 1e4 * PURITY, "ash [mg/kg]": 1000 * ASH}


def with_units(frame):
    """As a file with headings like `flow [t/h]` is read."""
    names = {name: name.removesuffix("]").partition(" [") for name in frame.columns}
    read = ps.read(frame.rename({name: tag for name, (tag, _, _) in names.items()}))
    read.about.units = {tag: unit for tag, _, unit in names.values() if unit}
    return read


def table(columns, rows=slice(600, None)):
    return with_units(pl.DataFrame({"time": TIMES} | columns)[rows])


@pytest.fixture(scope="module")
def sensor():
    sensor = ps.SoftSensor("purity", lab_inputs=["ash"], lab_delay="30min", method="pls")
    return sensor.fit(table(PLANT, slice(600)), table(LAB, slice(600)))


def test_plant_data_and_lab_sheet_are_converted(sensor):
    usual, other = (table(PLANT), table(LAB)), (table(OTHER_PLANT), table(OTHER_LAB))
    assert_frame_equal(sensor.predict(*other), sensor.predict(*usual))
    rmse = sensor.evaluate(*usual).scores[0].rmse
    review = sensor.review(*other)
    assert sensor.evaluate(*other).scores[0].rmse == pytest.approx(rmse)
    assert review.evaluation.scores[0].rmse == pytest.approx(rmse)
    assert {each.state for each in review.inputs} == {"in range"}


def test_results_among_the_plant_data_are_converted(sensor):
    ash = table({"ash [g/kg]": ASH})
    usual = sensor.predict(table(PLANT | {"purity [%]": PURITY}), ash)
    assert_frame_equal(sensor.predict(table(PLANT | {"purity [ppm]": 1e4 * PURITY}), ash), usual)


def test_columns_that_are_not_used_may_have_any_unit(sensor):
    wider = table(PLANT | {"purity [bar]": PURITY})
    assert_frame_equal(sensor.predict(wider, table(LAB)), sensor.predict(table(PLANT), table(LAB)))


def test_a_sentinel_is_not_converted_into_a_reading(sensor):
    rows = table(OTHER_PLANT | {"flow [kg/h]": np.where(np.arange(900) == 700, -9999, 1000 * FLOW)})
    assert "flow has no good reading" in sensor.predict(rows, table(LAB))["reason"][100]


def test_the_command_says_what_it_converted_and_refuses_what_it_cannot(sensor, cli, tmp_path):
    sensor.save(model := tmp_path / "model.psm")
    rows = tmp_path / "rows.csv"
    pl.DataFrame({"time": TIMES} | OTHER_PLANT).write_csv(rows)
    assert cli("predict", model, rows).err.count("Converted flow from kg/h to the model's t/h") == 1
    pl.DataFrame({"time": TIMES, "flow [m3/h]": FLOW, "heat": HEAT}).write_csv(rows)
    done = cli("predict", model, rows)
    assert done.code == 1 and "'flow' is in m3/h" in done.err
    assert cli("predict", model, rows, "--ignore-units").code == 0


def test_a_set_point_takes_the_unit_of_the_controlled_tag():
    steps = PhTank().step_test(steps=40).rename({"pH": "level [m]"})
    controller = ps.Controller("level", "base", (0, 30), method="linear").fit(with_units(steps))
    usual = controller.predict(with_units(steps.with_columns(setpoint=7.0)))
    in_cm = with_units(steps.with_columns(**{"setpoint [cm]": 700.0}))
    assert_frame_equal(controller.predict(in_cm), usual)
