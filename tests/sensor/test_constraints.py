"""What the engineer knows goes into the fit, and holds."""

import numpy as np
import polars as pl
import pytest

import plantsense as ps
from plantsense.jobs.loading import loads
from plantsense.jobs.sensor.delays import BoundedDelayChain, DelayChain

MINUTE = 60e6
BOTH = pytest.mark.parametrize("method", ["auto", "pls"])


def fit(plant, lab, **options):
    """On the first 3,000 rows, and through a file."""
    sensor = ps.SoftSensor("y", lab_delay="10min", **options).fit(plant[:3000], lab[:150])
    return loads(sensor.to_bytes(), "saved")


def effect_of_step(sensor, plant, lab, tag, row):
    """The change of the next 15 estimates, which no later lab result reaches."""
    stepped = plant.with_columns(pl.col(tag) + 0.5 * (pl.int_range(pl.len()) >= row))
    after, before = (sensor.predict(p[3000 : row + 15], lab)["estimate"] for p in (stepped, plant))
    return (after - before).to_numpy()[-15:]


@BOTH
def test_a_named_tag_survives_the_screening(make_unit, method):
    unit = make_unit(800, tags=80)
    plain = fit(unit.plant, unit.lab, method=method)
    dropped = sorted(set(unit.plant.columns[1:]) - set(plain.tags_))
    assert "Did not use" in plain.summary()
    assert dropped[0] in fit(unit.plant, unit.lab, method=method, keep=dropped[0]).tags_
    named = ["x0", "x1", *dropped[:10]]
    assert set(fit(unit.plant, unit.lab, method=method, tags=named).tags_) == set(named)


@BOTH
def test_a_sign_holds_against_the_data_and_after_learning(unit, method):
    sensor = fit(unit.plant, unit.lab, method=method, sign=["x1=+"])
    for row in (3011, 4011, 4911):
        assert effect_of_step(sensor, unit.plant, unit.lab, "x1", row).min() > -1e-9
    assert sensor.evaluation_.rmse > 2 * sensor.evaluation_.unconstrained_rmse
    assert "With --sign, the RMSE is" in sensor.verdict_.reasons[0]
    assert "higher than without" in sensor.verdict_.reasons[0]


# Slopes of one sign cannot make the dead time of x0 as sharp as free weights can.
@pytest.mark.parametrize(("signs", "most"), [(["x1=-"], 1.15), (["*=+", "x1=-"], 1.25)])
def test_true_signs_cost_little(unit, sensor, signs, most):
    signed = fit(unit.plant, unit.lab, sign=signs)
    assert signed.evaluation_.unconstrained_rmse == pytest.approx(sensor.evaluation_.rmse)
    assert signed.evaluation_.rmse < most * sensor.evaluation_.rmse
    gains = {each.tag: each.gain for each in signed.evaluation_.influences}
    assert (gains["x0"], gains["x1"]) == pytest.approx((2, -1), rel=0.15)


@BOTH
def test_a_tag_has_no_effect_before_its_shortest_dead_time(unit, method):
    sensor = fit(unit.plant, unit.lab, method=method, dead_time=["x1=5min..8min"])
    effect = effect_of_step(sensor, unit.plant, unit.lab, "x1", 4011)
    assert not effect[:5].any() and effect[8] < -0.1


def test_no_lag_is_longer_than_the_bound(unit):
    assert (
        fit(
            unit.plant, unit.lab, method="pls", dead_time="*=..6min"
        ).engine_.features.delays.longest
        == 6
    )


def test_a_true_dead_time_leaves_the_lag_free(unit, sensor):
    bounded = fit(unit.plant, unit.lab, dead_time=["*=..2min", "x0=10min..14min"])
    assert bounded.evaluation_.rmse < 1.15 * sensor.evaluation_.rmse
    found = bounded.evaluation_.influences[0]
    assert 10 <= found.dead_time / MINUTE <= 14 and found.lag / MINUTE == pytest.approx(8, abs=3)


def test_bounded_taps_keep_their_mean_delay_however_rows_are_cut():
    chain = DelayChain.reaching(30)
    bounded = BoundedDelayChain.of(chain, np.array([0, 7]), np.array([3, 9]))
    means = (1 - bounded.step_response(np.arange(1000), 2)).sum(axis=0).reshape(-1, 2)
    np.testing.assert_allclose(means, chain.mean_delays[:, None] + [0, 7], atol=1e-4)
    rows, state = np.random.default_rng(0).normal(size=(50, 2)), bounded.start(2)
    singly = [bounded.run(rows[k : k + 1], state, k) for k in range(50)]
    np.testing.assert_allclose(np.vstack(singly), bounded.run(rows, bounded.start(2), 0))


@BOTH
def test_logarithms_go_in_and_lab_units_come_out(unit, method):
    lab = unit.lab.with_columns(y=(pl.col("y") - 10).exp())
    sensor = fit(unit.plant, lab, method=method, log=True)
    outputs = sensor.predict(unit.plant, lab)[3000:]
    errors = np.log(outputs["estimate"].to_numpy()) - (unit.truth[3000:] - 10)
    assert np.abs(errors).mean() < 0.07 * unit.truth.std()
    assert outputs["lower"].min() > 0
    np.testing.assert_array_equal(sensor.evaluation_.values[:5], lab["y"][105:110])
    assert "lower than without" in sensor.verdict_.reasons[0]
    assert ("ln(y) =" in sensor.summary()) == (method == "pls")


def test_outputs_stay_in_the_range_and_results_outside_it_are_not_used(unit, caplog):
    lab = unit.lab.with_columns(pl.col("y").clip(7, 13))
    wrong = lab.with_columns(y=lab["y"].clone().scatter([20, 200], 13.5))
    sensor = fit(unit.plant, wrong, method="pls", quality_range=(7, 13))
    assert "Left out 1 lab result outside --quality-range." in sensor.summary()
    outputs = sensor.predict(unit.plant, wrong)
    assert (outputs["lower"].min(), outputs["upper"].max()) == (7, 13)
    assert outputs.equals(sensor.predict(unit.plant, wrong.filter(pl.col("y") <= 13)))
    assert "13.5 is outside" in caplog.text


@pytest.mark.parametrize("on_sheet", [False, True])
def test_each_grade_is_scored_apart(unit, on_sheet, tmp_path):
    grade = np.where(np.arange(5000) < 500, "C", np.where(np.arange(5000) // 200 % 2, "A", "B"))
    plant, lab = unit.plant.with_columns(grade=grade), unit.lab
    if on_sheet:
        plant, lab = unit.plant, lab.with_columns(grade=grade[19::20])
    sensor = fit(plant, lab, method="pls", grade="grade")
    errors = sensor.evaluation_.errors[grade[19::20][105:150] == "A"]
    a, b, c = sensor.evaluation_.grades
    assert (a.count, b.count, c.count) == (20, 25, 0)
    assert (a.bias, a.rmse) == pytest.approx((errors.mean(), np.sqrt(np.mean(errors**2))))
    assert "too few results to judge grade C." in sensor.summary()
    assert [each.grade for each in sensor.evaluate(plant, lab).grades] == ["A", "B"]
    sensor.report(tmp_path / "report.html")
    assert "By grade" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sign": "x1"}, "like TI104=-"),
        ({"sign": "x9=+"}, "no tag 'x9'"),
        ({"sign": "x1=+", "method": "rbf"}, "rbf cannot hold a sign"),
        ({"keep": "y"}, "only inputs"),
        ({"dead_time": "x1=1h"}, "like TI104=10min..1h"),
        ({"dead_time": "x1=2h..1h"}, "shorter time comes first"),
        ({"dead_time": "x1=99d.."}, "at most 13.9 d"),
        ({"quality_range": (0, 1)}, "150 of 150 results lie outside"),
        ({"grade": "x1", "method": "pls"}, "too many for grades"),
    ],
)
def test_a_constraint_that_cannot_hold_is_refused(unit, options, message):
    with pytest.raises(ps.PlantsenseError, match=message):
        fit(unit.plant, unit.lab, **options)


def test_the_summary_says_where_a_derived_tag_escapes_a_sign(unit):
    options = {"derive": ["gap = x0 - x2"], "sign": ["x0=+", "x1=-"], "method": "pls"}
    summary = fit(unit.plant, unit.lab, **options).summary()
    assert "sign of x0 does not cover its effect through gap" in summary
    assert "sign of x1" not in summary


def test_with_few_results_a_signed_tag_gets_no_long_lag_by_chance(make_unit):
    for seed in range(3):
        unit = make_unit(2400, tags=12, every=40, seconds=3600, seed=seed)
        noise = np.random.default_rng(seed).normal(0, 0.7, len(unit.lab))
        lab = unit.lab.with_columns(y=unit.plant["x1"].to_numpy()[39::40] + noise)
        sensor = ps.SoftSensor("y", lab_delay="4h", sign=["x1=+"]).fit(unit.plant, lab)
        found = next(each for each in sensor.evaluation_.influences if each.tag == "x1")
        assert found.dead_time + found.lag <= 3 * 60 * MINUTE
        assert found.gain == pytest.approx(1, abs=0.3)
