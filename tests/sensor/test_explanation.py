"""Gains, what-if and contributions, against plants whose equations are known."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

import plantsense as ps
from plantsense.jobs.sensor.explanation.uncertainty import collinear_tags, regression_gains


def fitted(unit, truth, **options):
    noise = np.random.default_rng(1).normal(0, 0.05, len(truth))
    lab = pl.DataFrame({"time": unit.times, "y": truth + noise})[19::20]
    return ps.SoftSensor("y", lab_delay="10min", **options).fit(unit.plant, lab)


def by_tag(table):
    return {row["tag"]: row for row in table.to_dicts()}


def test_gains_have_intervals_that_hold_the_truth(sensor):
    gains = by_tag(sensor.gains())
    for tag, true in {"x0": 2, "x1": -1, "x2": 0}.items():
        assert gains[tag]["lower"] < true < gains[tag]["upper"] < gains[tag]["lower"] + 0.5
        assert gains[tag]["moves_with"] == ""
    assert gains["x0"]["dead_time_s"] + gains["x0"]["lag_s"] == pytest.approx(1200, rel=0.2)


def test_the_gain_is_the_settled_one_and_not_the_peak(make_unit):
    unit = make_unit()
    x = unit.plant["x0"].to_numpy()
    sensor = fitted(unit, 1.4 * x - 0.4 * lfilter([0.1], [1, -0.9], x))
    assert by_tag(sensor.gains())["x0"]["gain"] == pytest.approx(1, abs=0.08)


def test_a_curve_shows_a_minimum(make_unit):
    unit = make_unit()
    sensor = fitted(unit, unit.plant["x0"].to_numpy() ** 2)
    curve = sensor.response_curves().filter(tag="x0")
    assert curve["estimate"].to_numpy() == pytest.approx(curve["value"].to_numpy() ** 2, abs=0.4)
    assert not by_tag(sensor.gains())["x0"]["monotonic"]


def test_a_tag_and_its_reciprocal_are_named_together(make_unit):
    unit = make_unit()
    unit.plant = unit.plant.with_columns(x2=1 / (pl.col("x1") + 30))
    sensor = fitted(unit, unit.truth, keep=["x1", "x2"])
    gains = by_tag(sensor.gains())
    assert [gains[tag]["moves_with"] for tag in ("x0", "x1", "x2")] == ["", "x2", "x1"]
    assert "separate gains mean little: x" in sensor.summary()
    assert "x1 moved together with x2" in str(sensor.what_if({"x1": 1}))


def test_gain_errors_match_the_scatter_of_repeated_experiments():
    random = np.random.default_rng(0)
    x = lfilter([1], [1, -0.7], random.normal(size=(200, 2)), axis=0)
    x[:, 1] += x[:, 0]
    noises = lfilter([1], [1, -0.6], random.normal(size=(300, 200)))
    whitened, noise = x[1:] - 0.6 * x[:-1], noises[:, 1:] - 0.6 * noises[:, :-1]
    scatter = np.linalg.lstsq(whitened, noise.T)[0].std(axis=1)
    errors = [regression_gains(x[:, :, None], x[:, 0] + each)[1] for each in noises[:20]]
    assert np.mean(errors, axis=0) == pytest.approx(scatter, rel=0.12)


def related_tags(unit, seed, gains):
    """Give the unit's tags three common causes. Returns a drifting quality with these gains."""
    random, own = np.random.default_rng([seed, 1]), unit.plant.drop("time")
    causes = lfilter([0.18], [1, -0.95], random.normal(size=(own.height, 3)), axis=0)
    x = causes @ random.normal(size=(3, own.width)) + 0.4 * own.to_numpy()
    unit.plant = unit.plant.with_columns(pl.DataFrame(x, own.columns))
    drift, noise = random.normal(size=(2, own.height))
    return lfilter([0, 0, 0.1], [1, -0.9], x @ gains) + 0.02 * drift.cumsum() + 0.3 * noise


@pytest.mark.parametrize("method", ["auto", "pls"])
def test_intervals_hold_nine_in_ten_gains_of_many_related_tags(make_unit, method):
    covered, widths = [], []
    for seed in range(6):
        unit, random = make_unit(rows=1600, tags=30, seed=seed), np.random.default_rng(seed)
        true = random.normal(0, 0.3, 30) if seed % 2 else np.r_[1, -1, 0.7, -0.7, np.zeros(26)]
        gains = by_tag(fitted(unit, related_tags(unit, seed, true), method=method).gains())
        for tag, row in gains.items():
            if row["share"] > 0.05 or abs(true[int(tag[1:])]) > 0.3:
                covered.append(row["lower"] <= true[int(tag[1:])] <= row["upper"])
                widths.append(row["upper"] - row["lower"])
    assert np.mean(covered) >= 0.85
    assert np.median(widths) < 1.6


def test_a_fixed_sign_ends_the_interval_at_zero(make_unit, tmp_path):
    unit = make_unit(rows=1000, tags=4)
    twin = pl.col("x0") + 0.001 * pl.col("x2")  # The data cannot tell which of them acts.
    unit.plant = unit.plant.with_columns(x2=twin, x3=-twin - 0.001 * pl.col("x3"))
    sensor = fitted(unit, unit.truth, sign=["x*=+", "X1=-", "x3=-"], keep=["x*"])
    sensor.save(tmp_path / "signed.psm")
    for each in (sensor, ps.load(tmp_path / "signed.psm")):
        gains = by_tag(each.gains())
        assert gains["x2"]["lower"] == gains["x3"]["upper"] == 0
        assert gains["x1"]["lower"] < -1 < gains["x1"]["upper"] < 0
        texts = f"0 to +{gains['x2']['upper']:.2g}", f"{gains['x3']['lower']:.2g} to 0"
        each.report(tmp_path / "signed.html")
        for shown in (each.summary(), (tmp_path / "signed.html").read_text(encoding="utf-8")):
            assert all(text in shown for text in texts)


def test_a_sum_of_two_tags_is_collinear_with_both():
    x = np.random.default_rng(0).normal(size=(500, 4))
    x[:, 3] = x[:, 0] + x[:, 1] + 0.1 * x[:, 3]
    assert [sorted(each) for each in collinear_tags(x)] == [[1, 3], [0, 3], [], [0, 1]]


def test_what_if_gives_the_plants_settled_values(sensor):
    answer = sensor.what_if({"x0": 0.5, "X1": "-0.5"}, at={"x0": 0, "x1": 0})
    assert (answer.before, answer.after) == pytest.approx((10, 11.5), abs=0.1)
    assert not answer.cautions
    assert "Outside the training range" in str(sensor.what_if({"x0": 40}))


def test_what_if_shows_the_move_and_is_not_misled_by_a_start_up(make_unit):
    unit = make_unit()
    rows = np.arange(3000)
    unit.plant = unit.plant.with_columns(pl.col("x0") - (40 - rows).clip(min=0) / 2)
    sensor = fitted(unit, unit.truth, method="pls")
    answer = sensor.what_if({"x0": -12}, at={"x0": 0.5})
    assert answer.moves == {"x0": (0.5, -12)} and "moves x0 from 0.5 to -12" in str(answer)
    assert "x0 was nearly always between" in answer.cautions[-1]
    assert "guessing" not in str(sensor.what_if({"x0": -2}))


def test_samples_without_times_have_no_move_to_explain(unit):
    table = unit.plant.join(unit.lab, "time").drop("time")
    with pytest.raises(ps.PlantsenseError, match="question it with what-if"):
        ps.SoftSensor("y", method="pls").fit(table).explain(table, start="1", end="2")


def test_what_if_recomputes_a_derived_tag(make_unit):
    unit = make_unit()
    truth = (unit.plant["x0"] * unit.plant["x1"]).to_numpy()
    sensor = fitted(unit, truth, derive=["p = x0 * x1"], tags=["p"], method="pls")
    assert sensor.what_if({"x0": 2}, at={"x0": 1, "x1": 0.5}).change == pytest.approx(0.5, abs=0.05)
    with pytest.raises(ps.PlantsenseError, match="Cannot compute p"):
        sensor.what_if({"x0": 2})


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({}, "at least one"), ({"x9": 1}, "uses no tag 'x9'"), ({"x0": "nan"}, "needs a number")],
)
def test_what_if_refuses_bad_input(sensor, changes, cause):
    with pytest.raises(ps.PlantsenseError, match=cause):
        sensor.what_if(changes)


def test_contributions_are_those_of_the_plant(sensor, unit):
    plant, lab, rows = unit.plant[3000:], unit.lab[150:], [3500, 3640]
    start, end = (unit.times[row] for row in rows)
    move = sensor.explain(plant, lab, start=start, end=end)
    estimates = sensor.predict(plant, lab)["estimate"].to_numpy()[np.array(rows) - 3000]
    assert (move.before, move.after) == pytest.approx(tuple(estimates))
    assert move.contributions["contribution"].sum() == pytest.approx(move.change)
    parts = dict(move.contributions.select("tag", "contribution").rows())
    (x1,), (total,) = -np.diff(unit.plant["x1"].to_numpy()[rows]), np.diff(unit.truth[rows])
    assert parts == pytest.approx(
        {"x0": total - x1, "x1": x1, "x2": 0, "(lab results)": 0}, abs=0.15
    )


def test_a_shift_in_the_lab_is_not_blamed_on_the_tags(sensor, unit):
    lab = unit.lab[150:].with_columns(pl.col("y") + 3 * (pl.col("time") > unit.times[3500]))
    move = sensor.explain(unit.plant[3000:], lab, start=unit.times[3500], end=unit.times[3800])
    assert by_tag(move.contributions)["(lab results)"]["contribution"] == pytest.approx(3, abs=0.3)


def test_explain_refuses_times_without_rows(sensor, unit):
    plant, time = unit.plant[3000:3100], unit.times[3050]
    with pytest.raises(ps.PlantsenseError, match="has no row at"):
        sensor.explain(plant, start=time, end=time + timedelta(days=1))
    with pytest.raises(ps.PlantsenseError, match="no row after"):
        sensor.explain(plant, start=time, end=time - timedelta(minutes=5))
