"""Fit on the earlier results, replay the later rows as they happened, then fit on everything."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from plantsense.data.lab import LabResults
from plantsense.errors import PlantsenseError
from plantsense.jobs.sensor.evaluation import ReplayedRows
from plantsense.jobs.sensor.fitting import FITTERS, SensorFit, fit_engine
from plantsense.jobs.sensor.lab_buffer import LabBuffer
from plantsense.jobs.sensor.lab_samples import LabSamples
from plantsense.jobs.sensor.screening import promising_tags
from plantsense.runtime.frames import replay
from plantsense.runtime.outputs import Columns

log = logging.getLogger(__name__)

_FEWEST_TO_LEARN_FROM = 10
_SHARE_HELD_OUT = 0.3
_MOST_HELD_OUT = 1000


@dataclass
class SensorHoldout:
    """One split of the samples in time, on which any method can be tried."""

    samples: LabSamples
    results: LabResults
    columns: Columns

    def __post_init__(self) -> None:
        samples, training = self.samples, self.samples.training
        held_out = min(round(_SHARE_HELD_OUT * len(samples)), _MOST_HELD_OUT)
        last_row = np.searchsorted(training.times, samples.sampled[-held_out - 1])
        self.cut = int(training.times[last_row]) + 1
        self.later = samples[samples.sampled >= self.cut]
        end = int(np.searchsorted(training.times, self.cut))
        known = self.results[self.results.reported < self.cut]
        early = LabSamples.of(training.rows(slice(end)), known)
        if len(early) < _FEWEST_TO_LEARN_FROM or not len(self.later):
            raise PlantsenseError(
                f"Only {len(early)} results were reported before the last {held_out} were "
                "sampled, too few to test on; check --lab-delay and the reported times."
            )
        self.early = _screened(early)
        self._fitters = {name: make() for name, make in FITTERS.items()}
        self._fits: dict[str, SensorFit] = {}
        self._labs: dict[str, LabBuffer] = {}

    def replay(self, method: str) -> ReplayedRows:
        """How the method does on the later rows, having learned from the earlier ones."""
        log.info("Testing %s on the last %d results, unseen", method, len(self.later))
        self._fits[method] = fit_engine(self.early, self._fitters[method])
        rows, self._labs[method] = self._replay(method, self.results)
        return rows

    def replay_again(self, method: str, results: LabResults) -> ReplayedRows:
        """The same fit, given the same results at other report times."""
        return self._replay(method, results)[0]

    def _replay(self, method: str, results: LabResults) -> tuple[ReplayedRows, LabBuffer]:
        fit, training = self._fits[method], self.samples.training
        waiting = results[
            (results.reported >= self.cut) | ~np.isin(results.sampled, self.early.sampled)
        ]
        needed_from = min(self.cut, waiting.sampled.min())
        warm_up = 3 * int(fit.engine.features.delays.longest) + 1
        first = max(int(np.searchsorted(training.times, needed_from)) - warm_up, 0)
        rows = training.rows(slice(first, None))
        driver = fit.training.driver(fit.engine, self.columns)
        driver.expect(waiting)
        outputs = replay(driver, rows.table)
        unseen = rows.times >= self.cut
        return ReplayedRows(rows.times[unseen], outputs[unseen]), driver.state.engine.lab

    def final_fit(self, method: str) -> SensorFit:
        """Learn from every result. The errors of the replay set the first intervals."""
        log.info("Learning from all %d results", len(self.samples))
        fit = fit_engine(_screened(self.samples), self._fitters[method])
        lab, tried = fit.engine.lab, self._labs[method]
        _, here, there = np.intersect1d(lab.sampled, tried.sampled, return_indices=True)
        errors = lab.errors.copy()
        errors[here] = tried.errors[there]
        fit.engine = replace(fit.engine, lab=replace(lab, errors=errors))
        return fit


def _screened(samples: LabSamples) -> LabSamples:
    tags = promising_tags(samples)
    if not len(tags):
        raise PlantsenseError("No input tag varies while there are lab results to learn from.")
    return replace(samples, training=samples.training.keep(tags))
