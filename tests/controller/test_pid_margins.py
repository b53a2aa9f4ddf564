"""Margins, responses and forms, against python-control and the textbook."""

import control
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantsense.jobs.controller.pid.design import LIMITS, PidDesigner, simc
from plantsense.jobs.controller.pid.forms import PidForm, TypedSettings
from plantsense.jobs.controller.pid.settings import PidSettings
from plantsense.jobs.controller.transfer import TransferFunction

s = control.tf("s")
PLANTS = [
    TransferFunction(0.8 / 160, 1 / 160, 25, 15),
    TransferFunction(-1.2 / 20, 1 / 20, 0, 90),
    TransferFunction(-0.004, 0, 15, 10),
    TransferFunction(2 / 50, 1 / 50, 10, 3, lead=-12),
]


def designer_of(plant, *uncertain, noise=0.01):
    return PidDesigner(plant, list(uncertain), noise, 1.0, 100.0)


def reference(plant, pid):
    """The plant, with a Padé approximation of its dead time, and the controller."""
    lags = (plant.lead * s + 1) / (s + plant.pole) / (plant.second_lag * s + 1)
    action = 1 + 1 / (pid.integral_s * s) + pid.derivative_s * s
    delay = control.tf(*control.pade(plant.delay, 8))
    return plant.slope * lags * delay, pid.gain * action / (pid.filter_s * s + 1)


@pytest.mark.parametrize("has_derivative", [False, True])
@pytest.mark.parametrize("plant", PLANTS)
def test_margins_and_responses_agree_with_python_control(plant, has_derivative):
    designer = designer_of(plant)
    pid = designer.design(LIMITS["normal"], has_derivative)
    process, controller = reference(plant, pid)
    frequencies = np.geomspace(1e-3, 12, 1500) / (plant.delay + plant.second_lag)
    loop = control.frd(process * controller, frequencies, smooth=True)
    gains, phases, distances, _, crossovers, _ = control.stability_margins(loop, returnall=True)
    found = designer.margins(pid)
    assert found.peak_sensitivity == pytest.approx(1 / distances.min(), rel=0.005)
    assert found.peak_sensitivity == pytest.approx(1.7, abs=0.02)
    assert found.gain_margin == pytest.approx(gains[gains > 1].min(), rel=0.005)
    assert found.phase_margin_deg == pytest.approx(phases.min(), abs=0.1)
    assert found.delay_margin_s == pytest.approx(np.radians(phases[0]) / crossovers[0], rel=0.005)

    duration = designer.duration(pid)
    load = designer.load_response(pid, duration)
    times = np.linspace(0, duration, len(load), endpoint=False)
    true = np.array(control.step_response(control.feedback(process, controller), times).outputs)
    later = times > 1.5 * plant.delay  # The Padé approximation rings before that.
    assert load[later] == pytest.approx(true[later], abs=0.02 * abs(true).max())
    assert designer.load_error(pid) == pytest.approx(np.trapezoid(abs(true), times), rel=0.02)


@pytest.mark.parametrize("plant", PLANTS)
def test_stability_agrees_with_the_closed_loop_poles(plant):
    random, base = np.random.default_rng(0), simc(plant)
    for gain, integral in np.exp(random.uniform([-2, -3], [2.5, 1], (25, 2))):
        pid = PidSettings(gain * base.gain, integral * base.integral_s)
        poles = control.feedback(control.series(*reference(plant, pid))).poles()
        assert designer_of(plant).margins(pid).is_stable == (poles.real.max() < 0)


def test_simc_has_its_published_margins():
    """Skogestad (2003), Table 2, for a first-order plant and for an integrator."""
    for pole, published in ((1 / 4, (1.59, 3.14, 61.4)), (0, (1.70, 2.96, 46.9))):
        plant = TransferFunction(1, pole, 0, 1)
        found = designer_of(plant).margins(simc(plant))
        figures = found.peak_sensitivity, found.gain_margin, found.phase_margin_deg
        assert figures == pytest.approx(published, rel=0.005)


def test_the_limits_hold_on_the_uncertain_plants_and_for_the_noise():
    plant = PLANTS[0]
    pid = designer_of(plant, plant.scaled(1.4)).design(LIMITS["calm"], True)
    assert designer_of(plant.scaled(1.4)).margins(pid).peak_sensitivity < 1.405

    noisy = designer_of(plant, noise=0.5)
    pid = noisy.design(LIMITS["normal"], True)
    to_valve = control.feedback(*reference(plant, pid)[::-1])
    frequencies = np.linspace(1e-4, np.pi, 20_000)
    assert 0.5 * np.sqrt(np.mean(abs(to_valve(1j * frequencies)) ** 2)) == pytest.approx(1, 0.02)


def test_the_forms_of_a_known_controller():
    # In series: gain 2, 300 s and 60 s. The measurement spans 200 and the valve 100.
    pid = PidSettings(-1.2, 360, 50, 6)
    assert PidForm("series", span_ratio=2).typed(pid) == pytest.approx((2, 300, 60, 6))
    assert PidForm("series", True, "repeats", 2).typed(pid) == pytest.approx((50, 0.2, 1, 0.1))
    assert PidForm("parallel", False, "minutes", 2).typed(pid) == pytest.approx((2.4, 0.4, 2, 0.1))
    assert PidForm().standard(TypedSettings(3, 0, 0, 0), -1) == PidSettings(-3, np.inf)


@given(
    st.sampled_from(["standard", "series", "parallel"]),
    st.booleans(),
    st.sampled_from(["seconds", "minutes", "repeats"]),
    st.floats(0.01, 100),
    st.floats(0, 0.25),
)
def test_typed_settings_convert_back(name, is_band, unit, gain, share):
    form, pid = PidForm(name, is_band, unit, 3.0), PidSettings(-gain, 80, 80 * share, 4)
    points = np.array([0.01j, 0.3j])
    assert form.standard(form.typed(pid), -1).at(points) == pytest.approx(pid.at(points))
