"""A controller's closed-loop trial beside a PID."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from plantsense.reports.chart import BLUE, GREY, ORANGE, Chart
from plantsense.reports.page import Bar, Content, Facts, Listing, Page, Section, Tile
from plantsense.reports.wording import time_unit
from plantsense.text import number, seconds_text

if TYPE_CHECKING:
    from plantsense.jobs.controller.loop_trial import LoopTrial


def trial_page(trial: LoopTrial) -> Page:
    return Page(
        "Closed-loop trial",
        f"{trial.controlled}, controlled by {trial.manipulated}",
        trial.verdict,
        tiles=[
            Tile("Error of the controller", number(trial.learned.error), "mean absolute"),
            Tile("Error of the PID", number(trial.pid.error), "tuned on this very trial"),
            *trial_tiles(trial),
        ],
        sections=[trial_section(trial)],
    )


def trial_tiles(trial: LoopTrial) -> list[Tile]:
    return [
        Tile("Control error", f"{trial.error_ratio:.2f} ×", "that of the best PID"),
        Tile("Valve travel", f"{trial.travel_ratio:.1f} ×", "that of the best PID"),
    ]


def trial_section(trial: LoopTrial) -> Section:
    text = f"Both went through the same changes of set point and load on {trial.plant}."
    gains = trial.gains
    pid = (
        f"gain {number(gains.gain)}, integral time {seconds_text(gains.integral_seconds)}, "
        f"derivative time {seconds_text(gains.derivative_seconds)}"
    )
    changes = (f"{what}, after {seconds_text(seconds)}" for seconds, what in trial.load_changes)
    facts = [("The PID", pid), ("Load changes", "\n".join(changes) or "none")]
    blocks: list[Content] = [_traces(trial), _scores(trial), Facts(facts)]
    return Section("Closed loop, beside a PID", text, blocks)


def _traces(trial: LoopTrial) -> Chart:
    unit, seconds = time_unit(trial.seconds * len(trial.setpoint))
    times = np.arange(1, len(trial.setpoint) + 1) * trial.seconds / seconds
    chart = Chart("Set-point and load changes", x_title=unit)
    measured, valve = chart.panel(trial.controlled, 280), chart.panel(trial.manipulated, 150)
    measured.line("Set point", times, trial.setpoint, GREY, dash="dot", shape="hv")
    for name, run, colour in (("PID", trial.pid, ORANGE), ("Controller", trial.learned, BLUE)):
        measured.line(name, times, run.value, colour)
        valve.line(name, times, run.valve, colour)
    if trial.load_changes:
        moments, texts = zip(*trial.load_changes, strict=True)
        at = np.array(moments) / seconds
        heights = np.interp(at, times, trial.setpoint)
        measured.dots("Load change", at, heights, GREY, texts, symbol="diamond", size=10)
    return chart


def _scores(trial: LoopTrial) -> Listing:
    runs = {"learned controller": trial.learned, "PID tuned on this trial": trial.pid}
    error = max(run.error for run in runs.values()) or 1
    travel = max(run.travel for run in runs.values()) or 1
    rows = [
        (
            name,
            Bar(number(run.error), run.error / error, run is trial.learned),
            Bar(number(run.travel), run.travel / travel, run is trial.learned),
        )
        for name, run in runs.items()
    ]
    return Listing(
        ("", f"Mean error of {trial.controlled}", f"Travel of {trial.manipulated}"), rows
    )
