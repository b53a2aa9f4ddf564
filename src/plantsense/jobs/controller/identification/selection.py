"""Selecting a process model, with its uncertainty and its error on later rows."""

from dataclasses import dataclass, replace

import numpy as np

from plantsense.errors import PlantsenseError
from plantsense.jobs.controller.identification.process_fit import (
    BY_FILLING,
    BY_RESPONSE,
    CURVATURE,
    FILLING_LAG,
    LAG,
    ProcessFit,
)
from plantsense.jobs.controller.identification.screening import check_direction, refusal
from plantsense.jobs.controller.identification.step_test import StepTest
from plantsense.jobs.controller.process import ProcessModel
from plantsense.numerics.splits import consecutive_folds

FIRST_UNITS = 16
JACKKNIFE_BLOCKS = 8
MAX_UNCERTAINTY = 0.35  # of the lag or the gain
_MOVES_PER_PARAMETER = 3
# A larger model is taken only if it cuts the error to these ratios. The second is for one that
# could fit almost anything: a drift, or many parameters on few moves.
_REQUIRED_RATIO, _STRICT_RATIO = 0.9, 0.65


@dataclass(frozen=True)
class Identification:
    process: ProcessModel
    resampled: list[ProcessModel]  # each fitted without one block of time
    free_run: np.ndarray  # over the held-out rows, by a model of the earlier rows alone
    linear_run: np.ndarray  # the same by a plain lag, dead time and gain
    ranking: list[tuple[float, str]]  # each method's error over those rows, if they were compared


def identify(test: StepTest, method: str = "auto") -> Identification:
    """`method` is "rbf" for a curve, "linear" for a straight line, or "auto" to choose.

    "compare" chooses by the held-out rows instead.
    """
    cut = test.first_held_out
    _check_split(test, cut)
    start = ProcessFit.initial(test.before(cut), 1)
    linear = start.optimised().optimised()
    early = linear if method == "linear" else _fit_curve(start)
    if method == "auto":
        plain = replace(linear, drifts=early.drifts).optimised()
        if not early.mean_absolute_error < _REQUIRED_RATIO * plain.mean_absolute_error:
            early = plain
    candidates = {"rbf": early, "linear": linear} if method == "compare" else {}
    ranking = sorted((_held_out_error(fit.process, test), name) for name, fit in candidates.items())
    early = candidates[ranking[0][1]] if ranking else early
    whole = early.on(test).optimised().reweighted().optimised()
    _check_settling(whole)
    check_direction(test, whole.process)
    blocks = consecutive_folds(len(whole.rows), JACKKNIFE_BLOCKS)
    resampled = [whole.without(blocks == n).optimised(10).process for n in range(JACKKNIFE_BLOCKS)]
    predicted, linear_run = (free_run(fit.process, test, cut) for fit in (early, linear))
    _check_response(whole, early.process, predicted, resampled)
    process = _significant_loads_only(whole.process, resampled)
    return Identification(process, resampled, predicted, linear_run, ranking)


def free_run(process: ProcessModel, test: StepTest, first: int) -> np.ndarray:
    """The measurement from row `first` on, from the inputs alone.

    After a break in time, the run starts from its first reading.
    """
    rows = np.arange(len(test))
    response = test.response(process.valve, process.paths, process.hold_up, rows)
    for run in np.split(rows, np.flatnonzero(test.starts)[1:]):
        if np.isfinite(seen := test.measured[run[0]]):
            age = np.maximum((run - run[0]) * test.seconds - process.delay, 0)
            offset = process.lineariser.at(seen) - response[run[0]]
            response[run] += offset * np.exp(-age / process.lag)
    return process.curve.inverse.over(response[first:])


def margin(estimates: np.ndarray) -> np.ndarray:
    """Half the width of a 90% interval, from one estimate per jackknife block."""
    student_t = 1.895
    return student_t * np.sqrt(JACKKNIFE_BLOCKS - 1) * np.std(estimates, axis=0)


def _held_out_error(process: ProcessModel, test: StepTest) -> float:
    errors = free_run(process, test, test.first_held_out) - test.measured[test.first_held_out :]
    return float(np.sqrt(np.nanmean(errors**2)))


def _fit_curve(start: ProcessFit) -> ProcessFit:
    best = replace(start, network=replace(start.network, units=FIRST_UNITS)).optimised()
    best = best.reweighted().optimised()
    drifting = replace(best, drifts=True).optimised()
    if drifting.error < _STRICT_RATIO * best.error:
        best = drifting.reweighted().optimised()
    best = _with_extra_terms(best)
    for _ in range(2):
        best = best.reweighted().with_validated_radius().optimised()
    return best


def _with_extra_terms(best: ProcessFit) -> ProcessFit:
    """Add a valve characteristic and a changing hold-up, each only if it cuts the error enough."""
    filling = {FILLING_LAG: best.parameters[LAG] + 1}
    hold_ups = [{BY_RESPONSE: 0.1 * sign, BY_FILLING: -0.3 * sign} | filling for sign in (1, -1)]
    for _ in range(2):
        extras = [x for x in ({CURVATURE: 0.01}, *hold_ups) if x.keys().isdisjoint(best.free)]
        richer = [best.with_free(extra).optimised() for extra in extras]
        better = [each for each in richer if each.error < _required_ratio(each) * best.error]
        if not better:
            break
        best = min(better, key=lambda each: each.error)
    return best


def _required_ratio(fit: ProcessFit) -> float:
    ample = len(fit.test.moves) >= _MOVES_PER_PARAMETER * len(fit.free)
    return _REQUIRED_RATIO if ample else _STRICT_RATIO


def _significant_loads_only(process: ProcessModel, resampled: list[ProcessModel]) -> ProcessModel:
    """No feedforward from a load whose effect is not significant."""
    margins = margin(np.array([[path.gain for path in each.paths[1:]] for each in resampled]))
    loads = [
        path if abs(path.gain) > 1.5 * uncertainty else replace(process.paths[0], gain=0.0)
        for path, uncertainty in zip(process.paths[1:], margins, strict=True)
    ]
    return replace(process, paths=(process.paths[0], *loads))


def _check_split(test: StepTest, cut: int) -> None:
    for part, measured in (("earlier", test.measured[:cut]), ("later", test.measured[cut:])):
        good = measured[np.isfinite(measured)]
        if len(good) < (30 if part == "earlier" else 5) or not np.ptp(good):
            raise PlantsenseError(
                f"{test.controlled} has too few changing readings during the {part} moves of "
                f"{test.manipulated}; {test.advice}."
            )


def _check_settling(fit: ProcessFit) -> None:
    test = fit.test
    longest = np.diff(np.flatnonzero(test.starts), append=len(test)).max() * test.seconds
    if fit.process.lag <= longest / 5:
        return
    if fit.error > 0.3:
        raise _unexplained(test)
    raise refusal(
        test,
        f"{test.controlled} does not settle after {test.manipulated} moves, so the response is not "
        "self-regulating (like a level or a batch) or the test is too short; hold each step "
        "until it is steady, or for a batch use `plantsense dose`.",
    )


def _check_response(
    fit: ProcessFit, early: ProcessModel, predicted: np.ndarray, resampled: list[ProcessModel]
) -> None:
    test, process = fit.test, fit.process
    # Judged on the linearised measurement, since a steep curve magnifies small errors. A steady
    # offset does a controller no harm, so it does not count.
    seen = early.curve.over(test.measured)
    later = seen[test.first_held_out :]
    spread = max(np.nanstd(later), np.nanstd(seen) / 2)
    relative_error = np.nanstd(later - early.curve.over(predicted)) / spread
    signs = {each.sign for each in (process, early, *resampled)}
    if max(relative_error, fit.error) > 0.7 or len(signs) > 1:
        raise _unexplained(test)
    covered = np.array(process.covered)
    settling = [each.lag + each.delay + test.seconds for each in resampled]
    travel = [np.ptp(each.steady_valve(covered)) for each in resampled]
    for name, values in {"lag": settling, "gain": travel}.items():
        if (uncertainty := margin(np.log(values))) > MAX_UNCERTAINTY:
            subject = f"The {name} from {test.manipulated} to {test.controlled}"
            raise refusal(test, f"{subject} is uncertain by {uncertainty:.0%}; {_remedy(test)}.")


def _unexplained(test: StepTest) -> PlantsenseError:
    return refusal(
        test,
        f"{test.controlled} does not rise or fall with {test.manipulated} clearly enough "
        f"to steer by; {_remedy(test)}.",
    )


def _remedy(test: StepTest) -> str:
    return f"name any measured loads with --disturbances or, {test.advice}"
