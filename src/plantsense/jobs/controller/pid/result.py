"""What `tune` finds: the plant's model, and each tuning with what it achieves."""

import math
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from plantsense.durations import parse_duration
from plantsense.jobs.controller.evaluation import IntervalEstimate
from plantsense.jobs.controller.identification.loop import BOOTSTRAP_MARGIN, LoopModel
from plantsense.jobs.controller.pid.characteriser import Characteriser
from plantsense.jobs.controller.pid.design import LIMITS, PidDesigner
from plantsense.jobs.controller.pid.forms import PidForm, TypedSettings
from plantsense.jobs.controller.pid.margins import StabilityMargins
from plantsense.jobs.controller.pid.options import FORMS, TunerOptions
from plantsense.jobs.controller.pid.settings import PidSettings

PRESENT = "present"


@dataclass(frozen=True)
class AssessedPid:
    """Settings, and what they achieve on the model."""

    name: str
    settings: PidSettings
    margins: StabilityMargins
    worst_sensitivity: float  # the highest peak sensitivity within the model's uncertainty
    load_error: float  # the integral of the absolute error after a unit step at the valve
    valve_noise: float  # a standard deviation

    @classmethod
    def of(cls, name: str, pid: PidSettings, designer: PidDesigner) -> Self:
        margins, worst = designer.margins(pid), designer.worst_sensitivity(pid)
        error = designer.load_error(pid) if margins.is_stable else math.inf
        noise = designer.valve_noise(pid) if margins.is_stable else math.inf
        return cls(name, pid, margins, worst, error, noise)


@dataclass(frozen=True)
class PathEstimate:
    """How the measurement responds to one input. A curved gain is given as its mean."""

    tag: str
    gain: IntervalEstimate  # per second, if the plant is integrating
    lag_s: IntervalEstimate | None  # none if the plant is integrating
    second_lag_s: IntervalEstimate
    dead_time_s: IntervalEstimate
    lead_s: IntervalEstimate


@dataclass(frozen=True)
class TuningResult:
    """Where the gain is curved, the tunings are for its steepest part, to be safe anywhere."""

    loop: LoopModel
    characteriser: Characteriser | None
    designer: PidDesigner
    form: PidForm
    tunings: list[AssessedPid]  # PI and PID at each speed, then the present one if it was given
    recommended: AssessedPid

    @classmethod
    def of(cls, loop: LoopModel, options: TunerOptions) -> Self:
        characteriser = Characteriser.of(loop.curved) if loop.curved else None
        designer = _designer(loop, characteriser.steepest if characteriser else 1.0, options)
        form, tunings = _form(options), {}
        for kind in ("PI", "PID"):
            for speed, limits in LIMITS.items():
                tunings[f"{speed} {kind}"] = designer.design(limits, has_derivative=kind == "PID")
        if options.present_gain is not None:
            typed = TypedSettings(
                options.present_gain,
                options.present_integral or 0.0,
                options.present_derivative or 0.0,
                options.present_filter or 0.0,
            )
            tunings[PRESENT] = form.standard(typed, designer.plant.slope)
        assessed = {name: AssessedPid.of(name, pid, designer) for name, pid in tunings.items()}
        recommended = assessed[f"{options.speed} {'PID' if options.derivative else 'PI'}"]
        return cls(loop, characteriser, designer, form, list(assessed.values()), recommended)

    @property
    def present(self) -> AssessedPid | None:
        return next((each for each in self.tunings if each.name == PRESENT), None)

    @property
    def action(self) -> str:
        """A reverse-acting controller lowers its output when the measurement rises."""
        return "reverse" if self.designer.plant.slope > 0 else "direct"

    @property
    def forms(self) -> list[PidForm]:
        return [replace(self.form, name=name) for name in FORMS]

    @cached_property
    def responses(self) -> list[PathEstimate]:
        """The valve's, then each measured load's."""
        test = self.loop.test

        def estimate(number: int, name: str, least: float = 0.0) -> IntervalEstimate:
            values = [getattr(paths[number], name) for paths in self.loop.resampled]
            margin = max(BOOTSTRAP_MARGIN * float(np.std(values)), least)
            return IntervalEstimate(float(getattr(self.loop.fit.paths[number], name)), margin)

        half_row = test.seconds / 2  # The data does not show where within a row an input moved.
        return [
            PathEstimate(
                tag,
                gain=estimate(n, "gain"),
                lag_s=estimate(n, "lag", half_row) if self.loop.fit.paths[n].pole else None,
                second_lag_s=estimate(n, "second_lag"),
                dead_time_s=estimate(n, "delay", half_row),
                lead_s=estimate(n, "lead"),
            )
            for n, tag in enumerate((test.manipulated, *test.loads))
        ]

    def as_dict(self) -> dict[str, Any]:
        """The content of `tuning.json`, but for the verdict."""
        table, friction = self.characteriser, self.loop.fit.friction
        return {
            "controlled": self.loop.test.controlled,
            "manipulated": self.loop.test.manipulated,
            "process_gain": self.responses[0].gain.value,
            "integrating": self.loop.fit.is_integrating,
            "action": self.action,
            "form": "gain * (1 + 1/(integral_s s) + derivative_s s) / (filter_s s + 1)",
            **self._tuning_dict(self.recommended),
            "tunings": [self._tuning_dict(each) for each in self.tunings],
            "responses": [asdict(each) for each in self.responses],
            "valve_friction": friction
            and {"is_stiction": friction.is_stiction, "dead_band": friction.dead_band},
            "characteriser": table
            and {
                "measurement": table.measurement.tolist(),
                "output": table.output.tolist(),
                "gain_factor": table.steepest,
                "gain_schedule": table.gain_schedule.tolist(),
            },
        }

    def _tuning_dict(self, tuning: AssessedPid) -> dict[str, Any]:
        figures = asdict(tuning)
        settings, margins = figures.pop("settings"), figures.pop("margins")
        forms = self.forms if tuning.name != PRESENT else [self.form]
        typed = {
            form.name: dict(zip(form.headings, form.typed(tuning.settings), strict=True))
            for form in forms
        }
        return settings | margins | figures | {"typed": typed}


def _form(options: TunerOptions) -> PidForm:
    measured, valve = options.controlled_span, options.manipulated_span
    span_ratio = float(np.ptp(measured) / np.ptp(valve)) if measured and valve else None
    return PidForm(options.form, options.band, options.time_unit, span_ratio)


def _designer(loop: LoopModel, steepest: float, options: TunerOptions) -> PidDesigner:
    test = loop.test
    scan = parse_duration(options.scan).total_seconds() if options.scan else min(test.seconds, 1)
    # A controller that holds its output between scans adds half a scan of dead time.
    plant, *uncertain = (
        replace(paths[0].scaled(steepest), delay=paths[0].delay + max(scan, 1e-3) / 2)
        for paths in (loop.fit.paths, *loop.resampled)
    )
    uncertain.append(replace(plant, delay=plant.delay + test.seconds / 2))
    if loop.curved:
        for rate in np.exp(loop.curved.hold_up.log_range * np.array([-1, 1])).tolist():
            uncertain.append(replace(plant.scaled(rate), pole=rate * plant.pole))
    # Without its span, the valve is taken to have been at the middle of its travel.
    span = np.ptp(options.manipulated_span or [0, 2 * np.abs(test.valve).max()])
    return PidDesigner(plant, uncertain, steepest * loop.fit.noise, test.seconds, float(span))
