"""Selecting a process model, with its uncertainty and its error on later rows."""

from dataclasses import dataclass, replace

import numpy as np

from plantsense.errors import PlantsenseError
from plantsense.jobs.controller.identification.curve_fit import (
    REQUIRED_RATIO,
    fit_curve,
    with_second_lag,
)
from plantsense.jobs.controller.identification.loop import BOOTSTRAP_MARGIN, fit_loop, identify_loop
from plantsense.jobs.controller.identification.process_fit import ProcessFit
from plantsense.jobs.controller.identification.screening import (
    check_direction,
    check_uncertainty,
    unexplained,
)
from plantsense.jobs.controller.identification.step_test import JACKKNIFE_BLOCKS, StepTest
from plantsense.jobs.controller.process import ProcessModel
from plantsense.numerics.splits import consecutive_folds

_ONE_STEP_SHARE = 0.05  # the most that a single move may leave unexplained
_JACKKNIFE_MARGIN = 1.895 * (JACKKNIFE_BLOCKS - 1) ** 0.5  # with Student's t for 90%


@dataclass(frozen=True)
class Identification:
    process: ProcessModel
    resampled: list[ProcessModel]  # by the jackknife or the bootstrap
    margin_factor: float  # from their standard deviation to a margin
    free_run: np.ndarray  # over the held-out rows, by a model of the earlier rows alone
    linear_run: np.ndarray  # the same by a plain lag, dead time and gain
    ranking: list[tuple[float, str]]  # each method's error over those rows, if they were compared
    doubts: tuple[str, ...] = ()

    def margin(self, estimates: np.ndarray) -> np.ndarray:
        """Half the width of a 90% interval, from one estimate for each resampled model."""
        return self.margin_factor * np.std(estimates, axis=0)


def identify(test: StepTest, method: str = "auto") -> Identification:
    """`method` is "rbf" for a curve, "linear" for a straight line, or "auto" to choose.

    "compare" chooses by the held-out rows instead, if the test is long.
    """
    _check_split(test, test.first_held_out)
    found = _from_long_test(test, method) if test.is_long else _from_short_test(test, method)
    return replace(found, process=_significant_loads_only(found))


def _from_long_test(test: StepTest, method: str) -> Identification:
    cut = test.first_held_out
    start = ProcessFit.initial(test.before(cut), 1)
    linear = start.optimised().optimised()
    early = with_second_lag(linear) if method == "linear" else fit_curve(start)
    if method == "auto":
        plain = with_second_lag(replace(linear, drifts=early.drifts).optimised())
        if not early.mean_absolute_error < REQUIRED_RATIO * plain.mean_absolute_error:
            early = plain
    candidates = {"rbf": early, "linear": linear} if method == "compare" else {}
    ranking = sorted((_held_out_error(fit.process, test), name) for name, fit in candidates.items())
    early = candidates[ranking[0][1]] if ranking else early
    whole = early.on(test).optimised().reweighted().optimised()
    longest_run = np.diff(np.flatnonzero(test.starts), append=len(test)).max() * test.seconds
    if whole.process.lag > longest_run / 5:  # many moves, but short for this plant
        return _from_short_test(test, method)
    check_direction(test, whole.process.lag, whole.process.delay)
    blocks = consecutive_folds(len(whole.rows), JACKKNIFE_BLOCKS)
    resampled = [whole.without(blocks == n).optimised(10).process for n in range(JACKKNIFE_BLOCKS)]
    predicted, linear_run = (free_run(fit.process, test, cut) for fit in (early, linear))
    found = Identification(
        whole.process, resampled, _JACKKNIFE_MARGIN, predicted, linear_run, ranking
    )
    _check_response(whole, early.process, found)
    return found


def _from_short_test(test: StepTest, method: str) -> Identification:
    may_curve, cut = method != "linear", test.first_held_out
    loop = identify_loop(test, may_curve=may_curve)
    if loop.fit.is_integrating:
        raise PlantsenseError(
            f"{test.controlled} does not settle after {test.manipulated} moves, so the response is "
            "not self-regulating or the test is too short; hold each step until it is steady, or "
            "use `plantsense tune` for a level and `plantsense dose` for a batch."
        )
    # A batch that is titrated looks like a dead time and a short lag, but for this error.
    if len(test.moves) == 1 and loop.unexplained_share > _ONE_STEP_SHARE:
        raise PlantsenseError(
            f"One move of {test.manipulated} cannot tell the lag from a curve or a load; "
            f"{test.advice}."
        )
    gains = [abs(paths[0].gain) for paths in loop.resampled]
    check_uncertainty(test, "settled gain", BOOTSTRAP_MARGIN * float(np.std(np.log(gains))))
    predicted, linear_run = (
        _continued(fit_loop(test.before(cut), False, curves).process(), test, cut)
        for curves in (may_curve, False)
    )
    resampled = [loop.process(paths) for paths in loop.resampled]
    return Identification(
        loop.process(), resampled, BOOTSTRAP_MARGIN, predicted, linear_run, [], tuple(loop.doubts)
    )


def free_run(process: ProcessModel, test: StepTest, first: int) -> np.ndarray:
    """The measurement from row `first` on, from the inputs alone.

    After a break in time, the run starts from its first reading.
    """
    rows = np.arange(len(test))
    response = test.response(
        process.valve, process.paths, process.hold_up, process.second_lag, rows
    )
    for run in np.split(rows, np.flatnonzero(test.starts)[1:]):
        if np.isfinite(seen := test.measured[run[0]]):
            age = np.maximum((run - run[0]) * test.seconds - process.delay, 0)
            offset = process.lineariser.at(seen) - response[run[0]]
            response[run] += offset * np.exp(-age / process.lag)
    return process.curve.inverse.over(response[first:])


def _continued(process: ProcessModel, test: StepTest, cut: int) -> np.ndarray:
    """A free run that begins at the level of the rows before it, as the plant may have drifted."""
    predicted = free_run(process, test, 0)
    last = test.scored_rows[test.scored_rows < cut][-10:]
    return predicted[cut:] + np.mean(test.measured[last] - predicted[last])


def _held_out_error(process: ProcessModel, test: StepTest) -> float:
    errors = free_run(process, test, test.first_held_out) - test.measured[test.first_held_out :]
    return float(np.sqrt(np.nanmean(errors**2)))


def _significant_loads_only(found: Identification) -> ProcessModel:
    """No feedforward from a load whose effect is not significant."""
    gains = [[path.gain for path in each.paths[1:]] for each in found.resampled]
    process, margins = found.process, found.margin(np.array(gains))
    loads = [
        path if abs(path.gain) > 1.5 * uncertainty else replace(process.paths[0], gain=0.0)
        for path, uncertainty in zip(process.paths[1:], margins, strict=True)
    ]
    return replace(process, paths=(process.paths[0], *loads))


def _check_split(test: StepTest, cut: int) -> None:
    for part, measured in (("earlier", test.measured[:cut]), ("later", test.measured[cut:])):
        good = measured[np.isfinite(measured)]
        if len(good) < (20 if part == "earlier" else 5) or not np.ptp(good):
            raise PlantsenseError(
                f"{test.controlled} has too few changing readings during the {part} moves of "
                f"{test.manipulated}; {test.advice}."
            )
    for name, load in zip(test.loads, test.inputs[1:], strict=True):
        if not np.ptp(load[:cut]):
            raise PlantsenseError(
                f"The disturbance {name} did not move in the first three quarters of the test; "
                "step it earlier, or leave it out."
            )


def _check_response(fit: ProcessFit, early: ProcessModel, found: Identification) -> None:
    test, process, resampled = fit.test, fit.process, found.resampled
    # Judged on the linearised measurement, since a steep curve magnifies small errors. A steady
    # offset does a controller no harm, so it does not count.
    seen = early.curve.over(test.measured)
    later = seen[test.first_held_out :]
    spread = max(np.nanstd(later), np.nanstd(seen) / 2)
    relative_error = np.nanstd(later - early.curve.over(found.free_run)) / spread
    signs = {each.sign for each in (process, early, *resampled)}
    if max(relative_error, fit.error) > 0.7 or len(signs) > 1:
        raise unexplained(test)
    covered = np.array(process.covered)
    settling = [each.lag + each.second_lag + each.delay + test.seconds for each in resampled]
    travel = [np.ptp(each.steady_valve(covered)) for each in resampled]
    for name, values in {"lag": settling, "gain": travel}.items():
        check_uncertainty(test, name, float(found.margin(np.log(values))))
