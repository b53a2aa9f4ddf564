"""Fit on the earlier results, replay the later rows as they happened, then fit on everything."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from plantsense.data.lab import LabResults
from plantsense.errors import PlantsenseError
from plantsense.jobs.sensor.constraints import Constraints
from plantsense.jobs.sensor.evaluation import (
    UNCONSTRAINED,
    ReplayedRows,
    SensorEvaluation,
    evaluate_sensor,
)
from plantsense.jobs.sensor.fitting import FITTERS, SensorFit, fit_engine
from plantsense.jobs.sensor.lab_buffer import LabBuffer
from plantsense.jobs.sensor.lab_samples import LabSamples
from plantsense.jobs.sensor.options import METHODS, SIGNED_METHODS
from plantsense.jobs.sensor.preparation import SensorTraining
from plantsense.jobs.sensor.screening import promising_tags
from plantsense.runtime.frames import replay
from plantsense.runtime.outputs import Columns

log = logging.getLogger(__name__)

_FEWEST_TO_LEARN_FROM = 10
_SHARE_HELD_OUT = 0.3
_TAGS_FOR_FEW = 64
_MOST_HELD_OUT = 1000
_MOST_HELD_OUT_OF_ANALYSER = 10_000


@dataclass
class SensorHoldout:
    """One split of the samples in time, on which any method can be tried."""

    data: SensorTraining
    columns: Columns

    def __post_init__(self) -> None:
        samples, results, training = (
            self.data.samples,
            self.data.results,
            self.data.samples.training,
        )
        most = _MOST_HELD_OUT_OF_ANALYSER if samples.is_from_analyser else _MOST_HELD_OUT
        held_out = min(round(_SHARE_HELD_OUT * len(samples)), most)
        last_row = np.searchsorted(training.times, samples.sampled[-held_out - 1])
        self.cut = int(training.times[last_row]) + 1
        end = int(np.searchsorted(training.times, self.cut))
        known = results[results.reported < self.cut]
        early = LabSamples.of(training.rows(slice(end)), known)
        if len(early) < _FEWEST_TO_LEARN_FROM or samples.sampled[-1] < self.cut:
            raise PlantsenseError(
                f"Only {len(early)} results were reported before the last {held_out} were "
                "sampled, too few to test on; check --lab-delay and the reported times."
            )
        self.early = replace(
            early, constraints=samples.constraints, next_row_share=samples.next_row_share
        )
        self._fitters = {name: make() for name, make in FITTERS.items()}
        self._labs: dict[str, LabBuffer] = {}

    def evaluate(self, method: str) -> SensorEvaluation:
        """How a method does on the later rows, having learned from the earlier ones."""
        data, constraints = self.data, self.early.constraints
        able = SIGNED_METHODS if constraints.signs else METHODS
        every = [name for name in able if self.early.period or name != "equation"]
        fits, replays = {}, {}
        beside = ["pls", "auto"] if method == "equation" else ["pls"]
        for name in every if method == "compare" else dict.fromkeys([method, *beside]):
            log.info("Testing %s on the later results, unseen", name)
            fits[name] = fit_engine(_screened(self.early, name), self._fitters[name])
            replays[name], self._labs[name] = self._replay(fits[name], data.results)
        chosen, period = None if method == "compare" else method, self.early.period
        evaluation = evaluate_sensor(data.target, data.unit, replays, chosen, data.results, period)
        method = evaluation.method
        if constraints.flags:
            log.info("Testing %s without %s", method, ", ".join(constraints.flags))
            free = fit_engine(
                _screened(replace(self.early, constraints=Constraints()), method), FITTERS[method]()
            )
            # Scored together, so that both have the same results.
            replays[UNCONSTRAINED], _ = self._replay(free, data.results)
            both = evaluate_sensor(data.target, data.unit, replays, method, data.results, period)
            evaluation = both.with_cost_of(constraints.flags)
        if data.assumed_delay:
            replays = {method: self._replay(fits[method], data.undelayed)[0]}
            fast = evaluate_sensor(data.target, data.unit, replays, method, data.undelayed, period)
            evaluation = replace(
                evaluation, assumed_delay=data.assumed_delay, without_delay=fast.baseline_test
            )
        return evaluation

    def _replay(self, fit: SensorFit, results: LabResults) -> tuple[ReplayedRows, LabBuffer]:
        training = self.data.samples.training
        is_learned = (results.reported < self.cut) & np.isin(results.sampled, self.early.sampled)
        waiting = results[~is_learned]
        driver = fit.training.driver(fit.engine, self.columns)
        if training.period_micros:
            needed_from = waiting.sampled.min(initial=self.cut)
            warm_up = 3 * int(fit.engine.features.delays.longest) + 1
            first = max(int(np.searchsorted(training.times, needed_from)) - warm_up, 0)
            rows = training.rows(slice(first, None))
            driver.expect(waiting)
            outputs = replay(driver, rows.table)
        else:
            rows, outputs = training, replay(driver, training.table)
            # Only now, and only for their errors: in use, a table of samples brings no results.
            last = waiting[-fit.engine.interval_rule.window :]
            for sampled, value in zip(last.sampled.tolist(), last.values.tolist(), strict=True):
                fit.engine.learn(driver.state.engine, sampled, value)
        unseen = rows.times >= self.cut
        return ReplayedRows(
            rows.times[unseen], outputs[unseen], fit.engine.next_row_share
        ), driver.state.engine.lab

    def final_fit(self, method: str) -> SensorFit:
        """Learn from every result. The errors of the replay set the first intervals."""
        log.info("Learning from all %d results", len(self.data.samples))
        fit = fit_engine(_screened(self.data.samples, method), self._fitters[method])
        lab, tried = fit.engine.lab, self._labs[method]
        # The two need not store the same results, so the latest errors go to the latest results.
        known = tried.errors[tried.newest(len(tried))]
        known = known[np.isfinite(known)][-len(lab) :]
        errors = lab.errors.copy()
        errors[lab.newest(len(lab))[len(lab) - len(known) :]] = known
        fit.engine = replace(fit.engine, lab=replace(lab, errors=errors))
        return fit


def _screened(samples: LabSamples, method: str) -> LabSamples:
    """Ready for a fit: on the model's scale, and with only the promising tags."""
    samples = samples.on_model_scale()
    # With few results the screening often drops a useful tag. These methods judge tags better.
    keeps_more = samples.are_few and method in ("auto", "equation")
    tags = promising_tags(samples, _TAGS_FOR_FEW if keeps_more else 0)
    if not len(tags):
        raise PlantsenseError("No input tag varies while there are lab results to learn from.")
    is_all = len(tags) == len(samples.training.tags)  # Then the rows need no second pass.
    return samples if is_all else replace(samples, training=samples.training.keep(tags))
