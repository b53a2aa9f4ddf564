"""Naming the tags behind an alarm, by reconstruction-based contributions taken one at a time."""

from typing import NamedTuple

import numpy as np

from plantsense.jobs.monitor.charts.adaptation import TagAlarms
from plantsense.jobs.monitor.charts.bank import (
    DOWN,
    UP,
    BankState,
    ChartBank,
    Heights,
    highest,
    limit_of,
)
from plantsense.numerics.compiled import compiled, in_place_unchecked

_FIRST = 1e12
_LEAST_VARIANCE = 0.05  # A tag that the suspects explain more fully cannot be told from them.


class SuspectRule(NamedTuple):
    """Tags rank by their contribution: a moving mean of their largest weighted deviation."""

    residual_chart: int  # whose signs tell faults apart that mask each other; -1 for none
    gain: float = 0.25
    contender: float = 0.6  # the first suspect has a chart of at least this share of the highest
    gross: float = 3.0  # a tag so many limits out on its own comes before any judged by others
    unexplained: float = 3.0  # a further one has this many standard deviations of its own


@in_place_unchecked
def name_suspects(
    rule: SuspectRule,
    bank: ChartBank,
    state: BankState,
    tags: TagAlarms,
    smearing: np.ndarray,
    residuals: np.ndarray,
    heights: Heights,
    alarms: np.ndarray,
    suspects: np.ndarray,
) -> None:
    """`residuals` are rows × tags. An error in one tag shows in another's times `smearing`."""
    chart, count = rule.residual_chart, len(tags.contributions)
    contributions, means, offsets = tags.contributions, tags.residuals, state.offsets[chart]
    above, below = state.allowances[UP, chart], state.allowances[DOWN, chart]
    for row in range(len(alarms)):
        for tag in range(count):
            contributions[tag] += rule.gain * (heights.weighted[row, tag] - contributions[tag])
        for tag in range(count if chart >= 0 else 0):
            value = residuals[row, tag] - offsets[tag]
            excess = max(value - above[tag], 0.0) + min(value + below[tag], 0.0)
            means[tag] += rule.gain * ((excess if value == value else 0.0) - means[tag])
        if alarms[row]:
            _rank(rule, bank, state, tags, smearing, heights, row, suspects[row])


@compiled
def _rank(
    rule: SuspectRule,
    bank: ChartBank,
    state: BankState,
    tags: TagAlarms,
    smearing: np.ndarray,
    heights: Heights,
    row: int,
    suspects: np.ndarray,
) -> None:
    """Worst first. A tag that has only what the earlier suspects explain is passed over.

    The mean residuals are conditioned on the suspects exactly, by Gram-Schmidt. Of the rest of a
    contribution, such as added noise, only the size is known.
    """
    related, alone, count = heights.related[row], heights.alone[row], len(tags.contributions)
    chart, least = rule.residual_chart, min(rule.contender * highest(heights, row), 1.0)
    weight = bank.weights[bank.signals == bank.signals[chart]].max()
    means, variances = tags.residuals.copy(), np.ones(count)
    unsigned = tags.contributions - weight * np.abs(means)
    left, directions = unsigned.copy(), np.zeros((len(suspects), count))
    for place in range(len(suspects)):
        worst, most = -1, -np.inf
        for tag in range(count):
            if place == 0:
                size, contends = tags.contributions[tag], max(related[tag], alone[tag]) >= least
            else:
                size, is_over = left[tag], related[tag] > 1
                if chart >= 0 and size > -np.inf:
                    own = abs(means[tag]) / np.sqrt(max(variances[tag], _LEAST_VARIANCE))
                    limit = limit_of(bank, state, UP if means[tag] > 0 else DOWN, chart, tag)
                    # An allowance bends the residual, so that conditioning on it is not exact.
                    is_exact = not state.allowances[:, chart, tag].any()
                    is_over = ((is_over or is_exact) and own > limit) or (is_over and size > own)
                    size = max(size, weight * own)
                contends = (is_over and size > rule.unexplained) or alone[tag] > 1
            if alone[tag] > rule.gross and left[tag] > -np.inf:
                size = _FIRST * alone[tag]
            if contends and size > most:
                worst, most = tag, size
        if worst < 0:
            return
        suspects[place] = worst
        scale = 1 / np.sqrt(max(variances[worst], _LEAST_VARIANCE))
        explained = means[worst] * scale
        for tag in range(count):
            shared = smearing[worst, tag]
            for earlier in range(place):
                shared -= directions[earlier, worst] * directions[earlier, tag]
            directions[place, tag] = shared * scale
            means[tag] -= shared * scale * explained
            variances[tag] -= (shared * scale) ** 2
            left[tag] -= abs(smearing[worst, tag]) * max(unsigned[worst], 0)
        left[worst] = -np.inf
