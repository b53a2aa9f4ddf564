from dataclasses import replace

import control
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantsense import Controller
from plantsense.jobs.controller.control.law import ControlLaw
from plantsense.jobs.controller.control.tuning import robustness, tune
from plantsense.jobs.controller.curve import MonotoneCurve
from plantsense.jobs.controller.pid.settings import PidSettings
from plantsense.jobs.controller.process import HoldUp, InputPath, ProcessModel
from plantsense.jobs.controller.simulation.learned_plant import LearnedPlant
from plantsense.jobs.controller.simulation.reference_pid import LinearisedPlant, best_pid
from plantsense.plants.cooler import Cooler
from plantsense.plants.ph_tank import PhTank
from plantsense.plants.two_lags import TwoLags

LINE = MonotoneCurve(np.array([-1.0, 1]), np.array([-1.0, 1]))


def linear(lag, delay, *loads, noise=1e-4):
    return ProcessModel(1.0, LINE, (InputPath(1.0, lag, delay), *loads), HoldUp(), LINE, noise)


def close_loop(process, setpoints, loads, gain=1.0, delay=None, adapt=False, calm=1.0, **law):
    """The law on a first-order plant written out here. Returns the levels and the last state."""
    delay = round(process.delay) if delay is None else delay
    law = ControlLaw(process, tune(process, (-9, 9), calm), (-9, 9), **law)
    state, kept = law.start(0.0, [0.0]), np.exp(-1 / process.lag)
    levels, valve = [0.0] * (delay + 1), 0.0
    for setpoint, load in zip(*np.broadcast_arrays(setpoints, loads), strict=True):
        law.observe(state, levels[-1 - delay], [valve], adapt)
        valve = law.control(state, setpoint, valve).output
        levels.append(kept * levels[-1] + (1 - kept) * (gain * valve + load))
    return np.array(levels[delay + 1 :]), state


@pytest.mark.parametrize("adapt", [False, True])
@pytest.mark.parametrize(("lag", "delay"), [(0.3, 0), (1, 12), (18, 0), (18, 3), (9, 9), (90, 6)])
def test_it_settles_with_the_gain_doubled_or_halved_and_the_delay_off_by_half(lag, delay, adapt):
    rows = np.arange(60 * (delay + 2) + 300)
    for gain in (0.5, 2):
        for true_delay in {delay // 2, (3 * delay + 1) // 2}:
            setpoints, loads = 0.3 * (rows > 40), -0.2 * (rows > 100)
            levels, _ = close_loop(linear(lag, delay), setpoints, loads, gain, true_delay, adapt)
            assert levels[-30:] == pytest.approx(0.3, abs=0.003), (gain, true_delay)


def test_calm_is_slower_and_bears_a_higher_gain():
    loads = np.full(1500, 0.2)
    errors = [abs(close_loop(linear(18, 3), 0, loads, calm=calm)[0]).sum() for calm in (1, 3)]
    assert errors[1] > 2 * errors[0]
    assert abs(close_loop(linear(18, 3), 0, loads, gain=6, calm=3)[0][-50:]).max() < 1e-3
    assert abs(close_loop(linear(18, 3), 0, loads, gain=6)[0][-50:]).max() > 0.1


@pytest.mark.parametrize(("gain", "learned"), [(0.6, 0.6), (3, 3), (0.1, 0.5), (6, 4)])
def test_it_learns_a_changed_gain_within_bounds(gain, learned):
    setpoints = np.repeat([0, 0.4, -0.2, 0.3, -0.4, 0.2], 100)
    state = close_loop(linear(18, 3), setpoints, 0, gain, adapt=True)[1]
    assert state.gain.value == pytest.approx(learned, rel=0.05)


def test_rejecting_loads_never_raises_the_loop_gain():
    loads = np.random.default_rng(0).normal(0, 0.05, 3000).cumsum()
    assert 1 <= close_loop(linear(18, 3), 0, loads, adapt=True)[1].gain.value < 1.3


def test_a_slow_valve_does_not_cause_overshoot():
    levels, _ = close_loop(linear(18, 3), np.repeat([0, 0.8], [30, 300]), 0, rate_limit=0.02)
    assert 0.799 < levels[-1] <= levels.max() < 0.82


@pytest.mark.parametrize(
    "tank", [{}, {"area": 450, "delay": 50}, {"buffer": 0.2, "noise": 0.03, "delay": 20}]
)
def test_it_beats_a_pid_tuned_on_the_trial(tank):
    model = Controller("pH", "base", (0, 30)).fit(PhTank(**tank, seed=1).step_test(steps=50))
    trial = model.simulate(PhTank(**tank))
    assert trial.error_ratio < 0.8
    assert trial.travel_ratio < 2


def test_feedforward_meets_a_measured_load_on_a_plant_of_negative_gain(loop_of):
    test, errors = Cooler(seed=1).step_test(30, 60, inlet=(74, 88)), []
    for disturbances in ([], ["inlet"]):
        clean = test if disturbances else Cooler(seed=1).step_test(30, 60)
        model = Controller("outlet", "valve", (0, 100), disturbances=disturbances).fit(clean)
        loop = loop_of(model, Cooler())
        assert loop.run(150, 55)[0][-20:].mean() == pytest.approx(55, abs=0.05)
        errors.append(abs(loop.run(150, 55, inlet=86.0)[0] - 55).sum())
    assert errors[1] < 0.4 * errors[0]


@pytest.mark.parametrize("load_delay", [6, 20])
def test_feedforward_cancels_a_load_that_is_no_quicker_than_the_valve(load_delay):
    process = linear(18, 4, InputPath(-2.0, 7, load_delay))
    law = ControlLaw(process, tune(process, (-9, 9), 1), (-9, 9))
    plant, state = LearnedPlant(process, ["y", "u", "w"], (-9, 9), [0]), law.start(0, [0, 0])
    for row in range(150):
        y, u, w = (float(plant.readings[tag]) for tag in "yuw")
        law.observe(state, y, [u, w], adapt=True)
        plant.step(law.control(state, 0, u).output, w=0.3 * (row > 30))
        assert abs(plant.value) < 0.002


def test_the_tuned_pid_finds_the_known_best_for_a_plant_without_dead_time():
    process = replace(linear(5, 0), noise=0.0)
    plant = LinearisedPlant.of(LearnedPlant(process, ["y", "u"], (-99, 99), [0, 0.5, -0.5]), 90)
    _, run = best_pid(plant, 30, PidSettings(1, 20, 1, 1, 1), 10, np.inf, np.inf)
    assert run.error < 0.005  # One move of the right size reaches any set point in a single step.


def test_the_pid_has_the_true_curve_and_keeps_its_limit_on_the_peak_sensitivity():
    # Henson and Seborg's steady states.
    tank = LinearisedPlant.of(PhTank(), 400)
    assert tank.characterised([5.737, 7.957, 10.011]) == pytest.approx([12, 16.5, 20], abs=0.02)

    plant = LinearisedPlant.of(TwoLags(20, 5, 4, seconds=1), 300)
    pid, _ = best_pid(plant, 120, PidSettings(1, 20, 2, 1, 1), 1.5, np.inf, np.inf)
    z, poles = control.tf("z"), np.exp([-1 / 20, -1 / 5])
    lags = z * np.prod(1 - poles) / (z - poles[0]) / (z - poles[1]) / z**4
    action = 1 + z / (z - 1) / pid.integral_s + pid.derivative_s * (z - 1) / z
    loop = lags * pid.gain * action / (1 + pid.filter_s * (z - 1) / z)
    assert 1.4 < abs(1 / (1 + loop(np.exp(1j * np.linspace(1e-3, np.pi, 3000))))).max() < 1.51


@pytest.mark.parametrize(
    "plant", [{"second_lag": 60, "delay": 10}, {"lag": 3, "second_lag": 0, "delay": 0}]
)
def test_it_beats_the_pid_on_a_linear_loop(plant):
    model = Controller("output", "valve", (0, 100)).fit(TwoLags(**plant, seed=1).step_test(20, 60))
    assert model.engine_.law.process.second_lag == pytest.approx(plant["second_lag"], rel=0.1)
    assert model.simulate(TwoLags(**plant)).error_ratio < 1


@pytest.mark.parametrize(("gain", "delay"), [(1, 4), (2, 6), (0.5, 2)])
def test_the_frequency_response_is_that_of_the_law_with_a_second_lag(gain, delay):
    process = replace(linear(18, 4, noise=1e-9), second_lag=9.0)
    law = ControlLaw(process, tune(process, (-99, 99), 1), (-99, 99))
    plant, state = TwoLags(18, 9, delay, noise=0, seconds=1), law.start(0.0, [0.0])
    readings, valve = [], 0.0
    for row in range(1500):
        readings.append(plant.readings["output"] - 50 + (row == 30))
        law.observe(state, readings[-1], [valve], adapt=False)
        valve = law.control(state, 0, valve).output
        plant.step(50 + gain * valve)
    assert abs(readings[-1]) < 1e-6
    true = LinearisedPlant.of(TwoLags(18, 9, delay, seconds=1), 400)
    predicted, _ = robustness(process, law.tuning, gain * true.response, true.frequencies)
    assert abs(np.fft.rfft(readings)).max() == pytest.approx(predicted, rel=0.03)


def test_a_loop_with_a_second_lag_survives_lost_readings_and_a_restart(loop_of):
    model = Controller("output", "valve", (0, 100)).fit(TwoLags(seed=1).step_test(20, 60))
    loop = loop_of(model, TwoLags())
    loop.run(20, 55)
    loop.run(30, 55, read={"output": None}, load=4.0)
    loop.stream = model.start(loop.stream.snapshot())
    assert loop.run(150, 55, load=4.0)[0][-30:] == pytest.approx(55, abs=0.15)


def test_there_is_no_steady_offset_even_if_the_valve_reads_off_its_command(loop):
    values, _ = loop.run(500, 8, acid=17.5, actuator=lambda output: output + 0.8)
    assert values[-100:].mean() == pytest.approx(8, abs=0.005)


def test_it_follows_a_loss_of_buffering_unless_frozen(ph_model, loop_of):
    learned = {}
    for adapting in (True, False):
        loop = loop_of(ph_model, PhTank(buffer=0.2))
        loop.stream.state.adapting = adapting
        for setpoint in (7, 6, 7.2, 6):
            loop.run(80, setpoint)
        learned[adapting] = loop.stream.state.steepness
    assert learned == {True: pytest.approx(0.55 / 0.2, rel=0.15), False: 1}


def test_the_first_move_and_a_take_over_are_bumpless(ph_model, loop_of):
    loop = loop_of(ph_model, PhTank())
    assert loop.step(9).output == 15.6
    _, shadow = loop.run(300, 9, actuator=lambda _: 14.0)
    # For a valve that does not follow, the output tends to the position that would hold pH 9.
    resting = PhTank()
    for _ in range(400):
        resting.step(shadow[-1])
    assert resting.value == pytest.approx(9, abs=0.05)
    loop.stream.state.take_over()
    values, outputs = loop.run(80, 9)
    assert outputs[0] == 14
    assert outputs[1] < 17
    assert values.max() < 9.15
    assert values[-1] == pytest.approx(9, abs=0.02)


def test_nothing_winds_up_while_the_set_point_is_out_of_the_valves_reach(loop):
    loop.run(400, 9, acid=32.0)
    assert "base is at its limit" in loop.step(9, acid=32.0).reason
    assert loop.run(25, 5, acid=32.0)[1][0] < 25


@settings(max_examples=20)
@given(st.lists(st.tuples(st.floats(), st.floats(0, 30), st.floats(2, 12)), min_size=30))
def test_any_output_is_within_the_range_and_the_rate_limit(ph_model, rows):
    law = replace(ph_model.engine_.law, rate_limit=0.1)
    fitted = replace(ph_model.fitted_, engine=replace(ph_model.engine_, law=law))
    stream = Controller.restore(fitted).start()
    for row, (ph, base, setpoint) in enumerate(rows):
        time = np.datetime64("2025-01-01") + np.timedelta64(5 * row, "s")
        result = stream.step(time, {"pH": ph, "base": base}, setpoint=setpoint)
        assert "finite" not in result.reason
        if result.output is not None:
            assert 0 <= result.output <= 30
            assert abs(result.output - base) <= 0.5 + 0.05 * 30


@pytest.mark.parametrize("rows_late", [1, 2, 3])
def test_a_valve_that_follows_late_does_not_hunt(loop, rows_late):
    commands = [loop.valve] * rows_late

    def late(output):
        commands.append(output)
        return commands.pop(0)

    values, outputs = loop.run(250, 9, actuator=late)
    assert values[-100:] == pytest.approx(9, abs=0.02)
    assert np.ptp(outputs[-100:]) < 1
