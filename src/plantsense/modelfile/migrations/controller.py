"""Migrations of a controller's stored forms."""

from plantsense.modelfile.codec import FORM
from plantsense.modelfile.migrations.steps import Fields, migrates, renamed, renames

renames("hold-up", 1, by_level="by_response")

renames("controller state", 1, doubted_rows="rejected_rows")
renames("internal model", 1, drives="forcings", levels="responses", paces="rate_factors")
renames("observer", 1, level="response", drive="forcing")
renames("steepness", 1, evidence="information", probing="excited_rows")
renames(
    "valve follower",
    1,
    output="command",
    applied="position",
    trim="bias",
    late_rows="delay_rows",
    shortfalls="mean_square_error",
    moves="mean_square_move",
)

renames("free run", 1, straight_error="linear_error", tally="losses")


@migrates("loop trial", 1)
def _trial(old: Fields) -> Fields:
    new = renamed(old, only_the_model="is_on_model", gains="pid_settings")
    pid = renamed(old["gains"], integral_seconds="integral_s", derivative_seconds="derivative_s")
    pid |= {"filter_s": max(old["seconds"], pid["derivative_s"] / 10 - old["seconds"])}
    return new | {"pid_settings": pid | {"setpoint_weight": 1.0}, "peak_sensitivity": None}


def copy_calm(model: Fields) -> None:
    """In a model of the first release, only the options said how calm the loop was meant to be."""
    if model["engine"][FORM] == "controller engine":
        model["evaluation"]["trial"]["calm"] = model["options"].get("calm", 1.0)


@migrates("loop state", 1)
def _loop_state(old: Fields) -> Fields:
    new = renamed(old, steepness="gain", surprise="innovation", valve="actuator", eased="transfer")
    return new | {"compensator": None}


@migrates("controller evaluation", 1)
def _evaluation(old: Fields) -> Fields:
    return old | {"doubts": []}


@migrates("process", 1)
def _process(old: Fields) -> Fields:
    return old | {"extrapolation_slope": 0.7, "setpoint_margin": 0.5, "second_lag": 0.0}


@migrates("control law", 1)
def _law(old: Fields) -> Fields:
    seconds, valve = old["process"]["seconds"], old["process"]["paths"][0]
    lag, delay = valve["lag"] / seconds, valve["delay"] / seconds
    transfer_rows = max(delay, lag / 4) + 4
    tuning = renamed(old["tuning"], push="valve_overshoot") | {
        "response_rows": max(delay + 2, old["tuning"]["fast"] / seconds / 2),
        "transfer_rows": transfer_rows,
        "excitation_rows": 2 * transfer_rows + lag / 2,
        "short_lag_rows": 1.0,
        "second_lead": 1.0,
        "actuator_rows": 2 * (lag + transfer_rows),
    }
    constants = {
        "observer_angle": 0.8,
        "noise_bandwidth": 0.4,
        "innovation_smoothing": 0.5,
        "transfer_decay": 0.5,
        "min_gain": 0.5,
        "max_gain": 4.0,
        "gain_prior": 0.01,
        "gain_memory": 0.5,
        "gain_fall_share": 1.0,
        "band_fast": 0.3,
        "band_slow": 2.0,
        "dead_zone": 0.03,
        "dead_zone_sigmas": 10.0,
        "exciting_step": 0.05,
        "max_actuator_bias": 0.05,
        "actuator_delay_growth": 2.0,
        "actuator_delay_smoothing": 0.5,
        "actuator_delay_factor": 1.8,
    }
    return old | {"tuning": tuning, "constants": constants}


@migrates("controller engine", 1)
def _engine(old: Fields) -> Fields:
    checks = {
        "spike_rows": 2,
        "spike_factor": 2.0,
        "frozen_change": 0.05,
        "noise_sigmas": 10.0,
        "range_margin": 0.02,
    }
    return renamed(old, quiet="is_noise_free") | {"checks": checks}
