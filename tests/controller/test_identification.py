import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantsense import Controller, PlantsenseError
from plantsense.jobs.controller.identification.network import MonotoneRBF
from plantsense.jobs.controller.identification.selection import identify
from plantsense.jobs.controller.identification.step_test import StepTest
from plantsense.plants.ph_tank import PhTank


def process_of(valve, measured, *loads, starts=(0,)):
    tags = "y", "u", tuple("abc"[: len(loads)])
    begins = np.isin(np.arange(len(valve)), starts)
    log = StepTest(*tags, 1.0, measured, np.array([valve, *loads]), begins)
    return identify(log.without_spikes()).process


def refusal(data, limits=(0, 100), **options):
    with pytest.raises(PlantsenseError) as refused:
        Controller("y", "u", limits, **options).fit(data)
    return str(refused.value)


@pytest.mark.parametrize(("gain", "lag", "delay"), [(2, 20, 4), (-0.5, 3, 30), (1e4, 60, 0)])
def test_a_linear_plant_is_recovered_as_a_straight_line(logs, gain, lag, delay):
    u = logs.steps()
    process = process_of(u, gain * (logs.lagged(u, lag, delay) + logs.noise(u)))
    assert process.mean_gain == pytest.approx(gain, rel=0.01)
    assert process.lag == pytest.approx(lag, rel=0.02)
    assert process.delay == pytest.approx(delay, abs=0.2)
    assert process.noise == pytest.approx(0.1 * abs(gain), rel=0.25)
    assert len(process.curve.xs) == 2


def test_the_tank_gives_its_published_steady_states(ph_model):
    found = ph_model.evaluation_
    ph = np.interp([12, 15.6, 20], found.curve.valve, found.curve.measurement)
    assert ph == pytest.approx([5.737, 7.026, 10.011], abs=0.03)
    (valve,) = found.responses
    assert valve.delay.value == pytest.approx(10, abs=0.5)
    assert valve.lag.value == pytest.approx(207 * 13.96 / 32.75, abs=valve.lag.margin + 1)
    assert found.free_run.error < 0.03 < 0.2 < found.free_run.linear_error


@pytest.mark.parametrize("curve", [lambda x: x, lambda x: 20 * np.exp(x / 20 - 2.5)])
def test_long_dwells_at_few_levels_do_not_bend_the_curve(logs, curve):
    u = np.repeat([40.0, 50, 60, 70, 60, 50, 40], 150)
    process = process_of(u, curve(logs.lagged(u, 20, 4)) + logs.noise(u, 0.2))
    assert process.lag == pytest.approx(20, rel=0.06)
    x = np.array([43.0, 50, 55, 60, 67])
    assert process.steady_valve(curve(x)) == pytest.approx(x, abs=0.4)


def test_an_equal_percentage_valve_is_told_from_a_curve(logs):
    u = logs.steps(30)
    process = process_of(u, logs.lagged(30 ** (u / 100), 20, 3) + logs.noise(u, 0.01))
    assert process.valve.slope(65) / process.valve.slope(35) == pytest.approx(30**0.3, rel=0.1)


def test_drift_spikes_holes_and_breaks_do_little_harm(logs):
    runs = [logs.steps(10) for _ in range(4)]
    u = np.concatenate(runs)
    y = np.concatenate([logs.lagged(run, 20, 4) for run in runs]) + logs.noise(u)
    y += np.linspace(0, 6, len(u))
    y[logs.random.integers(0, len(u), 100)] = np.nan
    y[logs.random.integers(0, len(u), 15)] = y[500:508] = 0
    process = process_of(u, y, starts=(0, 600, 1200, 1800))
    assert (process.mean_gain, process.lag, process.delay) == pytest.approx((1, 20, 4), rel=0.05)
    assert process.covered[0] > 30


def test_each_load_has_its_own_dynamics_and_an_idle_one_is_dropped(logs):
    u, load = logs.steps(28), logs.steps(21, 80, -5, 5)
    y = logs.lagged(u, 20, 8) - 3 * logs.lagged(load, 40, 25) + logs.noise(u)
    process = process_of(u, y, load, logs.noise(u, 1))
    _, real, idle = process.paths
    gain = real.gain / process.curve.slope(50)
    assert (gain, real.lag, real.delay) == pytest.approx((-3, 40, 25), rel=0.03)
    assert idle.gain == 0


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(1, 30))
def test_the_network_rises_and_inverts_exactly_whatever_it_is_shown(seed, units):
    x, y = np.random.default_rng(seed).normal(size=(2, 80))
    curve = MonotoneRBF(x.min(), x.max(), units).fit(x, y, np.ones(80))
    probes = np.linspace(-9, 9, 50)
    assert (np.diff(curve.over(probes)) > 0).all()
    assert [curve.inverse.at(curve.at(p)) for p in probes] == pytest.approx(probes, abs=1e-6)


@pytest.mark.parametrize(
    ("valve", "words"),
    [
        (np.full(600, 40.0), "u never moved from 40"),
        (np.repeat([0.0, 100] * 5, 60), "u sat at a limit"),
        (np.repeat([30.0, 160] * 5, 60), "outside its limits"),
        (np.repeat([30.0, 60] * 5, 2), "Only 20 rows"),
    ],
)
def test_a_valve_that_was_not_tested_is_refused(logs, valve, words):
    assert words in refusal(logs.frame(u=valve, y=logs.lagged(valve, 20) + logs.noise(valve)))


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (lambda u, level: (u - 50).cumsum() / 100, "not self-regulating"),
        (lambda u, level: u.cumsum() / 100, "not self-regulating"),
        (lambda u, level: 0 * u, "y does not rise or fall with u"),
        (lambda u, level: (level - 50) ** 2, "y does not rise or fall with u"),
    ],
)
def test_a_plant_that_cannot_be_steered_this_way_is_refused(logs, response, words):
    u = logs.steps(30)
    assert words in refusal(logs.frame(u=u, y=response(u, logs.lagged(u, 10)) + logs.noise(u)))


@pytest.mark.parametrize("reset", [0.05, 0.0])
@pytest.mark.parametrize("logged", ["as applied", "as computed", "sparsely", "with noise"])
def test_a_closed_loop_is_refused_and_not_learned_with_the_wrong_sign(logs, reset, logged):
    load = logs.steps(30, 80, -5, 5)
    u, y, level, bias = np.full(2401, 50.0), logs.noise(load), 50.0, 50.0
    for row in range(2400):
        level += 0.05 * (u[max(row - 3, 0)] + load[row] - level)
        y[row] += level
        bias += reset * (50 - y[row])
        u[row + 1] = bias + 50 - y[row]
    valve = u[1:] if logged == "as computed" else u[:-1]
    data = logs.frame(u=valve + logs.noise(y, 0.3 * (logged == "with noise")), y=y)
    assert "under feedback from y" in refusal(data[:: 6 if logged == "sparsely" else 1])


def test_a_controller_that_often_rests_at_a_limit_is_still_named_as_the_cause(logs):
    setpoints = np.repeat([50.0, 25, 70, 40], 450)
    u, y, level = np.full(1801, 50.0), logs.noise(setpoints), 50.0
    for row, setpoint in enumerate(setpoints):
        level += (u[row] - level) / 400
        y[row] += level
        u[row + 1] = np.clip(setpoint + 60 * (setpoint - y[row]), 0, 100)
    assert "under feedback from y" in refusal(logs.frame(u=u[1:], y=y))


def test_a_test_between_two_positions_of_a_fast_plant_is_not_taken_for_feedback(logs):
    u = logs.random.choice([40.0, 60], 200).repeat(6)
    data = logs.frame(u=u, y=logs.lagged(u, 0.5) + logs.noise(u))
    (found,) = Controller("y", "u", (0, 100)).fit(data).evaluation_.responses
    assert found.gain.value == pytest.approx(1, rel=0.02)


def test_a_noisy_valve_reading_is_not_taken_for_feedback(logs):
    u = logs.steps()
    data = logs.frame(u=u + logs.noise(u, 0.5), y=logs.lagged(u, 3) + logs.noise(u))
    (found,) = Controller("y", "u", (0, 100)).fit(data).evaluation_.responses
    assert found.gain.value == pytest.approx(1, rel=0.02)


@pytest.mark.parametrize("levels", [[40.0, 50], [40.0, 50, 40]])
def test_one_or_two_bumps_are_enough_even_with_drift(logs, levels):
    u = np.repeat(levels, 200)
    y = -2 * logs.lagged(u, 20, 6) + logs.noise(u) + np.linspace(0, 3, len(u))
    model = Controller("y", "u", (0, 100)).fit(logs.frame(u=u, y=y))
    (found,) = model.evaluation_.responses
    figures = found.gain.value, found.lag.value, found.delay.value
    assert figures == pytest.approx((-2, 20, 6), rel=0.05)
    assert model.verdict_.level != "bad"


def test_the_titration_of_a_batch_is_not_taken_for_a_step_response(logs):
    u = np.repeat([0.0, 40], [40, 200])
    ph = 7 + np.arcsinh((u.cumsum() - 3600) / 3) / 2
    assert "One move of u cannot tell" in refusal(logs.frame(u=u, y=ph + logs.noise(u, 0.01)))


def test_two_bumps_give_a_controller_for_the_ph_tank(loop_of):
    tank = PhTank(seed=1)
    base = np.repeat([15.6, 17, 14, 15.6], 100)
    times = PhTank().step_test(4, 100)["time"]
    test = pl.DataFrame({"time": times, "base": base, "pH": [tank.step(x)["pH"] for x in base]})
    values, _ = loop_of(Controller("pH", "base", (0, 30)).fit(test), PhTank()).run(80, 8)
    assert values[-30:] == pytest.approx(8, abs=0.05)


def test_set_point_changes_in_auto_are_enough(logs):
    model = Controller("y", "u", (0, 100), setpoint="sp").fit(logs.in_auto())
    (found,) = model.evaluation_.responses
    figures = found.gain.value, found.lag.value, found.delay.value
    assert figures == pytest.approx((1.5, 30, 5), rel=0.08)


def test_a_load_that_was_not_tested_is_refused(logs):
    u = logs.steps()
    data = logs.frame(u=u, y=logs.lagged(u, 9) + logs.noise(u), still=0 * u + 3, ratio=2 * u)
    assert "still did not move" in refusal(data, disturbances=["still"])
    assert "ratio moved together with u" in refusal(data, disturbances=["ratio"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"limits": (5, 5)}, "limits"),
        ({"limits": (0, np.nan)}, "limits"),
        ({"calm": 0.5}, "calm"),
        ({"rate_limit": 0}, "rate_limit"),
        ({"method": "pid"}, "no method"),
        ({"disturbances": ["u"]}, "must all differ"),
        ({"disturbances": ["absent"]}, "absent"),
    ],
)
def test_bad_settings_are_refused(logs, options, words):
    u = logs.steps()
    assert words in refusal(logs.frame(u=u, y=u), **options)


def test_evaluating_scores_only_rows_that_were_not_learned_from(ph_model):
    test = PhTank(seed=5).step_test(steps=70)
    run = ph_model.evaluate(test).free_run
    assert run.rows == 10 * 30
    assert run.error < 0.03
    assert ph_model.evaluate(PhTank(buffer=0.2).step_test(steps=70)).free_run.error > 0.3
    with pytest.raises(PlantsenseError, match="new"):
        ph_model.evaluate(test[:500])


def test_compare_ranks_a_curve_above_a_line_on_the_ph_tank():
    model = Controller("pH", "base", (0, 30), method="compare").fit(PhTank().step_test(steps=40))
    run = model.evaluation_.free_run
    assert f"rbf {run.error:.3g}, linear {run.linear_error:.3g}" in model.summary()
