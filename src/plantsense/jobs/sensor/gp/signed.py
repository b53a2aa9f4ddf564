"""A model in which some tags can move the estimate in only one direction."""

from dataclasses import dataclass, replace

import numpy as np

from plantsense.jobs.sensor.gp.ensemble import GPEnsemble
from plantsense.jobs.sensor.lab_buffer import LabBuffer
from plantsense.modelfile.codec import stored_form


def ramps(inputs: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Functions that never fall: each input, and its parts above and below each knot."""
    parts = [bound(inputs - knot, 0) for knot in knots for bound in (np.maximum, np.minimum)]
    return np.hstack([inputs, *parts])


@stored_form("sensor signed ensemble", version=2)
@dataclass(frozen=True)
class SignedEnsemble:
    """A fixed monotone function of the signed tags, plus an ensemble that does not see them.

    Only the ensemble learns from later results, so no result can turn a sign.
    """

    ensemble: GPEnsemble
    columns: np.ndarray  # of the delayed inputs, that belong to signed tags
    knots: np.ndarray
    slopes: np.ndarray  # of the `ramps`, each with the sign of its tag

    def encode(self, delayed: np.ndarray) -> np.ndarray:
        effect = ramps(delayed[:, self.columns], self.knots) @ self.slopes
        return np.column_stack([self.ensemble.encode(delayed), effect])

    def posterior(self, lab: LabBuffer) -> "SignedPosterior":
        return SignedPosterior(self.ensemble, lab)


class SignedPosterior:
    """The last encoded column is the effect of the signed tags."""

    def __init__(self, ensemble: GPEnsemble, lab: LabBuffer) -> None:
        self._rest = ensemble.posterior(_less_effect(lab))

    def extend(self, lab: LabBuffer) -> None:
        self._rest.extend(_less_effect(lab))

    def predict(self, times: np.ndarray, encoded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rest, variance = self._rest.predict(times, encoded[:, :-1])
        return rest + encoded[:, -1], variance


def _less_effect(lab: LabBuffer) -> LabBuffer:
    encoded, effect = lab.encoded[:, :-1], lab.encoded[:, -1]
    return replace(lab, values=lab.values - effect, expected=lab.expected - effect, encoded=encoded)
