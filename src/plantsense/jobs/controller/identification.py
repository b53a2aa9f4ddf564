"""From a logged test to a process model, with its uncertainty and its error on later rows."""

from dataclasses import dataclass, replace

import numpy as np

from plantsense.errors import PlantsenseError
from plantsense.jobs.controller.log import Log
from plantsense.jobs.controller.process import Process, respond
from plantsense.jobs.controller.screening import check_direction, refusal
from plantsense.jobs.controller.search import (
    BEND,
    BY_FILLING,
    BY_LEVEL,
    FILLING_LAG,
    LAG,
    Search,
)

FIRST_UNITS = 16
JACKKNIFE_BLOCKS = 8
MOST_DOUBT = 0.35  # of the lag or the gain
_MOVES_PER_PARAMETER = 3
# A richer model is taken only if it cuts the error to these shares. The second is for one that
# could fit almost anything: a drift, or many parameters on few moves.
_WORTH_PARAMETERS, _WORTH_MUCH = 0.9, 0.65


@dataclass(frozen=True)
class Identified:
    process: Process
    resampled: list[Process]  # each fitted without one block of time
    free_run: np.ndarray  # over the held-out rows, by a model of the earlier rows alone
    straight_run: np.ndarray  # the same by a plain lag, dead time and gain
    ranking: list[tuple[float, str]]  # each method's error over those rows, if they were compared


def identify(log: Log, method: str = "auto") -> Identified:
    """`method` is "rbf" for a curve, "linear" for a straight line, or "auto" to choose.

    "compare" chooses by the held-out rows instead.
    """
    cut = log.first_held_out
    _check_split(log, cut)
    start = Search.begin(log.before(cut), 1)
    straight = start.improved().improved()
    early = straight if method == "linear" else _curved(start)
    if method == "auto":
        plain = replace(straight, drifts=early.drifts).improved()
        early = early if early.misfit < _WORTH_PARAMETERS * plain.misfit else plain
    rivals = {"rbf": early, "linear": straight} if method == "compare" else {}
    ranking = sorted((_held_out_error(each.process, log), name) for name, each in rivals.items())
    early = rivals[ranking[0][1]] if ranking else early
    whole = early.on(log).improved().reweighted().improved()
    _check_settling(whole)
    check_direction(log, whole.process)
    blocks = np.arange(len(whole.rows)) * JACKKNIFE_BLOCKS // len(whole.rows)
    resampled = [whole.without(blocks == n).improved(10).process for n in range(JACKKNIFE_BLOCKS)]
    runs = [free_run(search.process, log, cut) for search in (early, straight)]
    _check_response(whole, early.process, runs[0], resampled)
    return Identified(
        _without_idle_loads(whole.process, resampled), resampled, runs[0], runs[1], ranking
    )


def free_run(process: Process, log: Log, first: int) -> np.ndarray:
    """The measurement from row `first` on, from the inputs alone.

    After a break in time, the run sets off from its first reading.
    """
    rows = np.arange(len(log))
    dynamics = process.valve, process.paths, process.hold_up
    level = respond(log.inputs, log.starts, log.seconds, *dynamics, rows)
    for run in np.split(rows, np.flatnonzero(log.starts)[1:]):
        if np.isfinite(seen := log.measured[run[0]]):
            age = np.maximum((run - run[0]) * log.seconds - process.delay, 0)
            level[run] += (process.level.at(seen) - level[run[0]]) * np.exp(-age / process.lag)
    return process.curve.inverse.over(level[first:])


def margin(estimates: np.ndarray) -> np.ndarray:
    """Half the width of a 90% interval, from one estimate per jackknife block."""
    student_t = 1.895
    return student_t * np.sqrt(JACKKNIFE_BLOCKS - 1) * np.std(estimates, axis=0)


def _held_out_error(process: Process, log: Log) -> float:
    misses = free_run(process, log, log.first_held_out) - log.measured[log.first_held_out :]
    return float(np.sqrt(np.nanmean(misses**2)))


def _curved(start: Search) -> Search:
    best = replace(start, network=replace(start.network, units=FIRST_UNITS)).improved()
    best = best.reweighted().improved()
    drifting = replace(best, drifts=True).improved()
    if drifting.error < _WORTH_MUCH * best.error:
        best = drifting.reweighted().improved()
    best = _enriched(best)
    for _ in range(2):
        best = best.reweighted().with_validated_radius().improved()
    return best


def _enriched(best: Search) -> Search:
    """Add a valve characteristic and a changing hold-up, each only if the data calls for it."""
    filling = {FILLING_LAG: best.parameters[LAG] + 1}
    hold_ups = [{BY_LEVEL: 0.1 * way, BY_FILLING: -0.3 * way} | filling for way in (1, -1)]
    for _ in range(2):
        extras = [x for x in ({BEND: 0.01}, *hold_ups) if x.keys().isdisjoint(best.free)]
        richer = [best.freeing(extra).improved() for extra in extras]
        worthy = [each for each in richer if each.error < _share_needed(each) * best.error]
        if not worthy:
            break
        best = min(worthy, key=lambda each: each.error)
    return best


def _share_needed(search: Search) -> float:
    ample = len(search.log.moves) >= _MOVES_PER_PARAMETER * len(search.free)
    return _WORTH_PARAMETERS if ample else _WORTH_MUCH


def _without_idle_loads(process: Process, resampled: list[Process]) -> Process:
    """No feedforward from a load whose effect is in doubt."""
    doubts = margin(np.array([[path.gain for path in each.paths[1:]] for each in resampled]))
    loads = [
        path if abs(path.gain) > 1.5 * doubt else replace(process.paths[0], gain=0.0)
        for path, doubt in zip(process.paths[1:], doubts, strict=True)
    ]
    return replace(process, paths=(process.paths[0], *loads))


def _check_split(log: Log, cut: int) -> None:
    for part, measured in (("earlier", log.measured[:cut]), ("later", log.measured[cut:])):
        good = measured[np.isfinite(measured)]
        if len(good) < (30 if part == "earlier" else 5) or not np.ptp(good):
            raise PlantsenseError(
                f"{log.tags[0]} has too few changing readings during the {part} moves of "
                f"{log.tags[1]}; {log.advice}."
            )


def _check_settling(search: Search) -> None:
    log = search.log
    longest = np.diff(np.flatnonzero(log.starts), append=len(log)).max() * log.seconds
    if search.process.lag <= longest / 5:
        return
    if search.error > 0.3:
        raise _unexplained(log)
    raise refusal(
        log,
        f"{log.tags[0]} does not settle after {log.tags[1]} moves, so the response is not "
        "self-regulating (like a level or a batch) or the test is too short; hold each step "
        "until it levels off, or for a batch use `plantsense dose`.",
    )


def _check_response(
    search: Search, early: Process, predicted: np.ndarray, resampled: list[Process]
) -> None:
    log, process = search.log, search.process
    # Judged as a level, since on a steep curve a near miss looks like a large one. A steady offset
    # does a controller no harm, so it does not count.
    seen = early.curve.over(log.measured)
    later = seen[log.first_held_out :]
    spread = max(np.nanstd(later), np.nanstd(seen) / 2)
    missed = np.nanstd(later - early.curve.over(predicted)) / spread
    if max(missed, search.error) > 0.7 or any(p.sign != process.sign for p in [early, *resampled]):
        raise _unexplained(log)
    covered = np.array(process.covered)
    settling = [each.lag + each.delay + log.seconds for each in resampled]
    travel = [np.ptp(each.steady_valve(covered)) for each in resampled]
    for name, values in {"lag": settling, "gain": travel}.items():
        if (doubt := margin(np.log(values))) > MOST_DOUBT:
            finding = f"The {name} from {log.tags[1]} to {log.tags[0]} is uncertain by {doubt:.0%}"
            raise refusal(log, f"{finding}; {_remedy(log)}.")


def _unexplained(log: Log) -> PlantsenseError:
    return refusal(
        log,
        f"{log.tags[0]} does not rise or fall with {log.tags[1]} clearly enough to steer by; "
        f"{_remedy(log)}.",
    )


def _remedy(log: Log) -> str:
    return f"name any measured loads with --disturbances or, {log.advice}"
