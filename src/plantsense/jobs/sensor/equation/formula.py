"""A polynomial of the second degree in filtered tags."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from plantsense.jobs.sensor.equation.bias import Bias, BiasRule
from plantsense.jobs.sensor.lab_buffer import LabBuffer
from plantsense.modelfile.codec import stored_form

NO_FACTOR = -1


class Term(NamedTuple):
    """A signal, or the product of two. A signal is a column of the delayed inputs."""

    first: int
    second: int = NO_FACTOR


def term_values(signals: np.ndarray, terms: list[Term]) -> np.ndarray:
    first, second = np.array(terms, int).reshape(-1, 2).T
    values, is_product = signals.take(first, axis=1), second != NO_FACTOR
    values[:, is_product] *= signals.take(second[is_product], axis=1)
    return values


@stored_form("sensor equation", version=2)
@dataclass(frozen=True)
class Equation:
    """Its own `Posterior`, with the bias of the fit. `EquationEngine` updates the bias."""

    intercept: float
    terms: list[Term]
    coefficients: np.ndarray
    bias: Bias
    bias_rule: BiasRule
    low: float  # the estimate is clamped to these
    high: float
    variance: float

    def encode(self, delayed: np.ndarray) -> np.ndarray:
        return (self.intercept + term_values(delayed, self.terms) @ self.coefficients)[:, None]

    def posterior(self, lab: LabBuffer) -> Self:
        return self

    def extend(self, lab: LabBuffer) -> None:
        """Results change only the engine's bias."""

    def predict(self, times: np.ndarray, encoded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        estimates = (encoded.ravel() + self.bias_rule.at(self.bias, times)).clip(
            self.low, self.high
        )
        return estimates, np.full(len(times), self.variance)
