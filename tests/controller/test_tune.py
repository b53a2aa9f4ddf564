import json
import re

import numpy as np
import polars as pl
import pytest
from scipy.signal import lsim

from plantsense import PidTuner, PlantsenseError
from plantsense.plants.ph_tank import PhTank

S = 1j * np.geomspace(1e-4, 3, 3000)


def response(u, numerator, denominator, delay):
    """From rest. A row's valve position is the one applied up to that row."""
    moves = np.r_[np.zeros(delay), u[1:] - u[0], 0][: len(u)]
    return 50 + lsim((numerator, denominator), moves, np.arange(len(u)), interp=False)[1]


def true_sensitivity(pid, numerator, denominator, delay):
    plant = np.polyval(numerator, S) / np.polyval(denominator, S) * np.exp(-delay * S)
    action = pid.gain * (1 + 1 / (pid.integral_s * S) + pid.derivative_s * S)
    return 1 / abs(1 + plant * action / (pid.filter_s * S + 1)).min()


def tuned(logs, u, y, **options):
    return PidTuner("y", "u", **options).fit(logs.frame(u=u, y=y + logs.noise(y, 0.05)))


@pytest.fixture
def bump(logs):
    u = np.repeat([40.0, 50, 40], [100, 300, 300])
    return logs.frame(u=u, y=response(u, [-0.8], [500, 60, 1], 8) + logs.noise(u, 0.05))


@pytest.mark.parametrize(
    ("levels", "plant", "lags"),
    [
        ([40, 50], ([0.8], [500, 60, 1], 12), (50, 10)),
        ([40, 45, 40], ([-2], [8, 1], 40), (8, 0)),
        ([40, 45, 35, 40], ([-0.004], [15, 1, 0], 10), (np.inf, 15)),
        ([40, 45, 40], ([-20, 1], [400, 50, 1], 5), (40, 10)),
    ],
    ids=["one bump", "mostly dead time", "level", "inverse response"],
)
def test_the_plant_is_recovered_and_the_tuning_is_safe_on_it(logs, levels, plant, lags):
    u = np.repeat(np.array(levels, float), 250)[150:]
    tuner = tuned(logs, u, response(u, *plant))
    (found,) = tuner.result_.responses
    assert found.gain.value == pytest.approx(plant[0][-1], rel=0.02)
    assert (found.lag_s.value if found.lag_s else np.inf) == pytest.approx(lags[0], rel=0.1)
    assert found.second_lag_s.value + found.dead_time_s.value == pytest.approx(
        lags[1] + plant[2], rel=0.15
    )
    assert tuner.verdict_.level == "good"
    assert tuner.settings_.gain * plant[0][-1] > 0
    for tuning, limit in zip(tuner.result_.tunings, [1.4, 1.7, 2.0] * 2, strict=True):
        assert 1.15 < true_sensitivity(tuning.settings, *plant) < limit + 0.03


@pytest.mark.parametrize("baseline", [lambda t: t / 100, lambda t: 6 * np.exp(-t / 50)])
def test_a_drifting_start_does_not_bias_the_gain(logs, baseline):
    u = np.repeat([40.0, 50], [100, 300])
    tuner = tuned(logs, u, response(u, [0.8], [50, 1], 8) + baseline(np.arange(400)))
    assert tuner.result_.responses[0].gain.value == pytest.approx(0.8, rel=0.03)


def test_a_test_that_has_not_settled_still_gives_a_safe_tuning(logs):
    u, plant = np.repeat([40.0, 50], [60, 120]), ([2], [900, 1], 10)
    assert 1.3 < true_sensitivity(tuned(logs, u, response(u, *plant)).settings_, *plant) < 1.75


def test_a_valve_that_is_stored_only_when_it_changes(bump):
    sparse = bump.with_columns(pl.when(pl.col("u").diff().fill_null(1) != 0).then("u"))
    (found,) = PidTuner("y", "u").fit(sparse).result_.responses
    assert (found.gain.value, found.dead_time_s.value) == pytest.approx((-0.8, 8), rel=0.05)


def test_a_step_that_is_logged_as_two_rows_at_the_first_time(logs):
    u = np.repeat([0.0, 50], [1, 600])
    log = logs.frame(u=u, y=response(u, [0.7], [140, 1], 5) + logs.noise(u, 0.05))
    stepped = log.head(1).with_columns(u=50.0)
    (found,) = PidTuner("y", "u").fit(pl.concat([log[:1], stepped, log[1:]])).result_.responses
    assert found.gain.value == pytest.approx(0.7, rel=0.02)


def test_a_measured_load_is_told_from_the_valve(logs):
    u, load = np.repeat([40.0, 45, 40], 200), np.repeat([7.0, 9, 6], [260, 190, 150])
    y = response(u, [1], [30, 1], 6) + response(load, [-3], [15, 1], 20) + logs.noise(u, 0.05)
    tuner = PidTuner("y", "u", disturbances=["w"]).fit(logs.frame(u=u, y=y, w=load))
    found = [(r.gain.value, r.lag_s.value) for r in tuner.result_.responses]
    assert np.ravel(found) == pytest.approx([1, 30, -3, 15], rel=0.03)


def test_set_point_changes_in_auto_under_a_wandering_load(logs):
    data = logs.in_auto()
    tuner = PidTuner("y", "u", setpoint="sp").fit(data)
    assert tuner.result_.responses[0].gain.value == pytest.approx(1.5, rel=0.08)
    assert 1.4 < true_sensitivity(tuner.settings_, [1.5], [30, 1], 5) < 1.75


@pytest.mark.parametrize("setpoint", [None, "sp"])
def test_a_loop_in_auto_without_any_change_is_refused(logs, setpoint):
    with pytest.raises(PlantsenseError, match="change the set point"):
        PidTuner("y", "u", setpoint=setpoint).fit(logs.in_auto([0, 0], wander=0.2))


@pytest.mark.parametrize("wander", [0, 0.05])
def test_a_valve_without_effect_is_refused_with_the_test_to_run(logs, wander):
    u = np.repeat([40.0, 45, 40], 150)
    with pytest.raises(PlantsenseError, match="step u up and down"):
        tuned(logs, u, 50 + logs.noise(u, wander).cumsum())


@pytest.mark.parametrize(
    ("positions", "words", "dead_band"),
    [
        ([40, 45, 45, 39, 39, 44], "sticks", (1.5, 5)),
        ([40, 45, 45, 41, 41, 44], "has backlash", (1.8, 2.2)),
    ],
)
def test_a_faulty_valve_is_named(logs, positions, words, dead_band):
    u = np.repeat([40.0, 45, 43.5, 39, 40.5, 44], 120)
    tuner = tuned(logs, u, response(np.repeat(np.array(positions, float), 120), [1], [15, 1], 4))
    assert tuner.verdict_.level == "doubtful"
    assert tuner.verdict_.startswith(f"The valve {words}")
    assert "Tuning will not cure that" in tuner.verdict_
    assert dead_band[0] <= tuner.result_.loop.fit.friction.dead_band <= dead_band[1]
    assert tuner.result_.responses[0].gain.value == pytest.approx(1, rel=0.03)


def test_one_step_through_a_curve_is_doubtful(logs):
    u = np.repeat([40.0, 50], [100, 300])
    tuner = tuned(logs, u, 8 * np.tanh(response(u, [1], [40, 1], 5) - 55))
    assert tuner.verdict_.level == "doubtful"
    assert "One step is not enough" in tuner.verdict_.in_full()


def test_a_curved_gain_gets_a_table_and_settings_that_are_safe_without_it(tmp_path):
    tuner = PidTuner("pH", "base").fit(PhTank().step_test(steps=30))
    tuner.save(tmp_path / "t.json")
    table = json.loads((tmp_path / "t.json").read_text("utf-8"))["characteriser"]
    # Henson and Seborg's steady states, at base flows of 12, 15.6, 16.5 and 20.
    output = np.interp([5.737, 7.026, 7.957, 10.011], table["measurement"], table["output"])
    assert np.diff(output) / np.ptp(output) == pytest.approx([3.6 / 8, 0.9 / 8, 3.5 / 8], abs=0.02)

    tank = PhTank(noise=0)
    for _ in range(400):
        tank.step(np.array([16.5, 16.51]))
    steepest = np.diff(tank.value).item() / 0.01
    assert 1.3 < true_sensitivity(tuner.settings_, [steepest], [88, 1], 10) < 1.8
    assert "gain schedule" in tuner.summary()
    assert tuner.plot("characteriser").data


def test_the_command_gives_settings_to_type_beside_the_present_ones(cli, bump, tmp_path):
    bump.write_csv(path := tmp_path / "bump.csv")
    options = (
        "--controlled y --manipulated u --form series --band --time-unit repeats --speed calm "
        "--no-derivative --controlled-span 0 200 --manipulated-span 0 100 --present-gain 10 "
        "--present-integral 6"
    )
    files = ["-o", tmp_path / "t.json", "--report", tmp_path / "t.html"]
    done = cli("tune", path, *options.split(), *files)
    found = json.loads((tmp_path / "t.json").read_text("utf-8"))
    assert (found["name"], found["action"], found["derivative_s"]) == ("calm PI", "direct", 0)
    assert found["process_gain"] == pytest.approx(-0.8, rel=0.01)
    band, repeats = re.search(r"calm PI \* +(\S+) +(\S+)", done.out).groups()
    assert float(band) == pytest.approx(100 / (2 * -found["gain"]), rel=0.01)
    assert float(repeats) == pytest.approx(60 / found["integral_s"], rel=0.01)
    present = found["tunings"][-1]
    assert (present["gain"], present["integral_s"], present["peak_sensitivity"]) == (-5, 10, None)
    assert "The present settings are unstable" in done.out
    assert "Speed and robustness" in (tmp_path / "t.html").read_text("utf-8")


def test_a_slow_scan_lowers_the_gain_and_a_present_p_controller_is_assessed(bump):
    fast, slow = (PidTuner("y", "u", scan=s, present_gain=1).fit(bump) for s in ("1s", "30s"))
    assert abs(slow.settings_.gain) < 0.7 * abs(fast.settings_.gain)
    assert fast.result_.present.margins.is_stable
    assert fast.plot("set-point").data[-1].y[-1] == pytest.approx(0.8 / 1.8, abs=0.01)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--band", "--controlled-span: a band"),
        ("--present-integral 5", "--present-gain: give it"),
        ("--form ideal", "no form"),
        ("--setpoint absent", "absent"),
        ("--setpoint y", "another role"),
        ("-o other.csv", "name a .json file"),
    ],
)
def test_the_command_refuses_what_makes_no_sense(cli, bump, tmp_path, options, words):
    bump.write_csv(path := tmp_path / "bump.csv")
    done = cli("tune", path, "--controlled", "y", "--manipulated", "u", *options.split())
    assert done.code == 1
    assert words in done.err
