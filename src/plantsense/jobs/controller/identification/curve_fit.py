"""Choosing the form of a model with a static curve."""

from dataclasses import replace

from plantsense.jobs.controller.identification.process_fit import (
    BY_FILLING,
    BY_RESPONSE,
    CURVATURE,
    DELAY,
    FILLING_LAG,
    LAG,
    SECOND_LAG,
    ProcessFit,
)

FIRST_UNITS = 16
_MOVES_PER_PARAMETER = 3
# A larger model is taken only if it cuts the error to these ratios. The second is for one that
# could fit almost anything: a drift, or many parameters on few moves.
REQUIRED_RATIO, STRICT_RATIO = 0.9, 0.65


def fit_curve(start: ProcessFit) -> ProcessFit:
    best = replace(start, network=replace(start.network, units=FIRST_UNITS)).optimised()
    best = best.reweighted().optimised()
    drifting = replace(best, drifts=True).optimised()
    if drifting.error < STRICT_RATIO * best.error:
        best = drifting.reweighted().optimised()
    best = _with_extra_terms(with_second_lag(best))
    for _ in range(2):
        best = best.reweighted().with_validated_radius().optimised()
    return best


def with_second_lag(fit: ProcessFit) -> ProcessFit:
    """Take a second lag out of the dead time, if that cuts the error enough."""
    half = fit.parameters[DELAY] / 2
    richer = fit.with_free({DELAY: half, SECOND_LAG: half + 0.5}).optimised()
    return richer if richer.error < _required_ratio(richer) * fit.error else fit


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
    return REQUIRED_RATIO if ample else STRICT_RATIO
