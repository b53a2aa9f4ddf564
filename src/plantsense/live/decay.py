"""Whether a running sensor still agrees with the lab as well as it did at its fit."""

import math
from typing import NamedTuple

from plantsense.live.history import History
from plantsense.live.station import Station

_JUDGED, _FEWEST_JUDGED = 20, 10  # lab results
_DECAYED = 1.5  # times the error at the fit


class Accuracy(NamedTuple):
    results: int
    error: float
    expected: float

    @property
    def has_decayed(self) -> bool:
        return self.results >= _FEWEST_JUDGED and self.error > _DECAYED * self.expected


def accuracy(history: History, station: Station) -> Accuracy | None:
    """The root mean square error on the latest results, less the worst, which may be the lab's."""
    plan = station.plan
    if not plan.analyses:
        return None
    samples = history.samples(plan.name, plan.analyses[0], station.worker.since, _JUDGED)
    squares = sorted((lab - shown) ** 2 for _, lab, shown, _ in samples if shown is not None)
    if len(squares) < 3:
        return None
    error = math.sqrt(sum(squares[:-1]) / (len(squares) - 1))
    return Accuracy(len(squares), error, plan.model.fitted_.evaluation.rmse)
