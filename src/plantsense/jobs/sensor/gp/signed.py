"""A model in which some tags can move the estimate in only one direction."""

from dataclasses import dataclass, replace

import numpy as np

from plantsense.jobs.sensor.gp.ensemble import GPEnsemble
from plantsense.jobs.sensor.gp.warp import OutputWarp
from plantsense.jobs.sensor.lab_buffer import LabBuffer
from plantsense.modelfile.codec import stored_form


def ramps(inputs: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Functions that never fall: each input, and its parts above and below each knot."""
    parts = [bound(inputs - knot, 0) for knot in knots for bound in (np.maximum, np.minimum)]
    return np.hstack([inputs, *parts])


@stored_form("sensor signed ensemble", version=3)
@dataclass(frozen=True)
class SignedEnsemble:
    """A fixed monotone function of the signed tags, plus an ensemble that does not see them.

    Only the ensemble learns from later results, so no result can turn a sign.
    """

    ensemble: GPEnsemble
    columns: np.ndarray  # of the delayed inputs, that belong to signed tags
    knots: np.ndarray
    slopes: np.ndarray  # of the `ramps`, each with the sign of its tag
    warp: OutputWarp  # to the scale on which the two parts add up

    def encode(self, delayed: np.ndarray) -> np.ndarray:
        effect = ramps(delayed[:, self.columns], self.knots) @ self.slopes
        return np.column_stack([self.ensemble.encode(delayed), effect])

    def posterior(self, lab: LabBuffer) -> "SignedPosterior":
        return SignedPosterior(self, lab)


class SignedPosterior:
    """The last encoded column is the effect of the signed tags."""

    def __init__(self, model: SignedEnsemble, lab: LabBuffer) -> None:
        self._model, self._lab = model, lab
        self._rest = model.ensemble.posterior(self._less_effect(lab))

    @property
    def recent_error(self) -> float:
        lab, count = self._lab, self._model.ensemble.scored_results
        slopes = self._model.warp.slope(lab.values[~lab.rejected][-count:])
        return self._rest.recent_error * float(np.mean(slopes**-2))

    def extend(self, lab: LabBuffer) -> None:
        self._lab = lab
        self._rest.extend(self._less_effect(lab))

    def predict(self, times: np.ndarray, encoded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rest, variance = self._rest.predict(times, encoded[:, :-1])
        estimates = self._model.warp.inverse(rest + encoded[:, -1])
        return estimates, variance / self._model.warp.slope(estimates) ** 2

    def _less_effect(self, lab: LabBuffer) -> LabBuffer:
        warp, effect = self._model.warp, lab.encoded[:, -1]
        return replace(
            lab,
            values=warp.forward(lab.values) - effect,
            expected=warp.forward(lab.expected) - effect,
            encoded=lab.encoded[:, :-1],
            input_variance=lab.input_variance * warp.slope(lab.expected) ** 2,
        )
