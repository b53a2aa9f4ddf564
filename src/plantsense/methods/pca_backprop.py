"""Principal components and a back-propagation network, after Luo Zhongliang et al."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, softmax
from sklearn.base import ClassifierMixin

from plantsense.errors import PlantsenseError
from plantsense.methods.inputs import (
    ScaledEstimator,
    classification_data,
    require_counts,
    require_positive,
    rms_radius,
)
from plantsense.methods.validation import CV, Folds, make_folds, sample

DECAYS = np.array([0.003, 0.03, 0.3, 1.5])
BATCH_ROWS = 64
MAX_STEPS = 5_000
MAX_TUNING_ROWS = 5_000

Layers = list[np.ndarray]  # hidden weights, hidden biases, output weights, output biases


class PCABackprop(ClassifierMixin, ScaledEstimator):
    """Standardises, keeps the leading principal components, and grades by one hidden layer.

    Logistic units learn one-hot targets by gradient descent with momentum on the cross-entropy.
    It fails on a class that differs only in a direction of small variance, since the components
    are chosen without the labels; raise `variance` then.

    Args:
        variance: Keep the fewest components that hold this share. None skips the PCA.
        hidden: The number of hidden units.
        decay: The penalty `decay · ‖weights‖² / 2` on the summed loss. None validates four.
        learning_rate, momentum: The settings of the gradient descent.
        epochs: Passes over the rows in batches of 64, up to 5,000 batches in all.
        cv: A number of blocks of consecutive rows within each class, a splitter, or (train, test)
            index pairs.
        random_state: The seed of the first weights and of the batches.

    Attributes:
        components_: (components, inputs).
        layers_: Hidden weights and biases, then output weights and biases.
        decay_: The penalty in use.

    >>> PCABackprop().fit([[0], [1], [8], [9]], [0, 0, 1, 1]).predict([[2], [7]])
    array([0, 1])
    """

    def __init__(
        self,
        variance: float | None = 0.85,
        *,
        hidden: int = 14,
        decay: float | None = None,
        learning_rate: float = 0.5,
        momentum: float = 0.9,
        epochs: int = 200,
        cv: CV = 5,
        random_state: int | None = 0,
    ) -> None:
        self.variance = variance
        self.hidden = hidden
        self.decay = decay
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.epochs = epochs
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._check_settings()
        X, y = classification_data(self, X, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        rows = self._learn_scaling(X)
        self.components_ = _components(rows, self.variance)
        rows = rows @ self.components_.T
        # One step size suits any number of inputs once their total variance is fixed.
        gain = 3 / rms_radius(rows)
        decays = np.array([self.decay]) if self.decay else DECAYS
        folds = [] if self.decay else make_folds(self.cv, X, y, np.arange(len(y)), by_class=True)
        layers = self._train(gain * rows, codes, folds, decays)
        best = self._losses(layers, gain * rows, codes, folds).argmin()
        self.decay_ = float(decays[best])
        self.layers_ = [layer[-1, best].astype(float) for layer in layers]
        self.layers_[0] *= gain
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self._logits(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The outputs, scaled to sum to 1."""
        return softmax(log_expit(self._logits(X)), axis=1)

    def margin(self, X: ArrayLike) -> np.ndarray:
        """The largest output less the second largest."""
        outputs = np.sort(np.pad(_logistic(self._logits(X)), ((0, 0), (1, 0))), axis=1)
        return outputs[:, -1] - outputs[:, -2]

    def _logits(self, X: ArrayLike) -> np.ndarray:
        rows = self._queries(X) @ self.components_.T
        return _forward(self.layers_, rows)[1]

    def _check_settings(self) -> None:
        require_positive(variance=self.variance, decay=self.decay, learning_rate=self.learning_rate)
        require_counts(hidden=self.hidden, epochs=self.epochs)
        if self.variance is not None and self.variance > 1:
            raise PlantsenseError(f"variance is a share of at most 1, not {self.variance}.")
        if not 0 <= self.momentum < 1:
            raise PlantsenseError(f"momentum must be from 0 to below 1, not {self.momentum}.")

    def _train(
        self, rows: np.ndarray, codes: np.ndarray, folds: Folds, decays: np.ndarray
    ) -> Layers:
        """A stack of networks, (folds + 1, decays), trained at once; the last on every row."""
        rng = np.random.default_rng(self.random_state)
        row_weights = np.zeros((len(folds) + 1, 1, len(rows), 1), np.float32)
        row_weights[-1] = 1
        for fold, (train, _) in enumerate(folds):
            row_weights[fold, 0, train] = 1
        train_rows = row_weights.sum(axis=2, keepdims=True)
        shrink = (decays[:, None, None] / train_rows).astype(np.float32)
        size = min(BATCH_ROWS, len(rows))
        row_weights *= len(rows) / (size * train_rows)
        layers = self._initial_layers(rows.shape[1], shrink.shape[:2], rng)
        velocities = [np.zeros_like(layer) for layer in layers]
        rows, one_hot = rows.astype(np.float32), np.eye(len(self.classes_), dtype=np.float32)
        steps = min(self.epochs * -(-len(rows) // size), MAX_STEPS)
        epochs = [rng.permutation(len(rows)) for _ in range(-(-steps * size // len(rows)))]
        for step, batch in enumerate(np.concatenate(epochs)[: steps * size].reshape(steps, size)):
            gradients = _gradients(
                layers, rows[batch], one_hot[codes[batch]], row_weights[:, :, batch]
            )
            # The rate falls to zero over the second half, which averages out the batch noise.
            rate = self.learning_rate * min(1, 2 * (1 - step / steps))
            for layer, velocity, gradient in zip(layers, velocities, gradients, strict=True):
                velocity *= self.momentum
                velocity -= rate * gradient
                layer += velocity
            # Decay by division cannot overshoot, however strong.
            for weights in layers[::2]:
                weights /= 1 + rate / (1 - self.momentum) * shrink
        if not all(np.isfinite(layer).all() for layer in layers):
            raise PlantsenseError("The network diverged; lower learning_rate.")
        return layers

    def _initial_layers(
        self, inputs: int, stack: tuple[int, ...], rng: np.random.Generator
    ) -> Layers:
        classes = len(self.classes_)
        first = rng.normal(0, 0.5, (inputs, self.hidden)), rng.normal(0, 0.5, (1, self.hidden))
        second = rng.normal(0, self.hidden**-0.5, (self.hidden, classes)), np.zeros((1, classes))
        return [np.tile(layer.astype(np.float32), (*stack, 1, 1)) for layer in (*first, *second)]

    @staticmethod
    def _losses(layers: Layers, rows: np.ndarray, codes: np.ndarray, folds: Folds) -> np.ndarray:
        """The held-out squared error of the outputs, for each decay."""
        losses = np.zeros(layers[0].shape[1])
        for fold, (_, test) in enumerate(folds):
            subset = test[sample(len(test), MAX_TUNING_ROWS)]
            outputs = _logistic(_forward([layer[fold] for layer in layers], rows[subset])[1])
            outputs[:, np.arange(len(subset)), codes[subset]] -= 1
            losses += np.square(outputs).sum(axis=(1, 2))
        return losses


def _components(rows: np.ndarray, variance: float | None) -> np.ndarray:
    if variance is None:
        return np.eye(rows.shape[1])
    triangle = np.linalg.qr(rows, mode="r")
    _, singular_values, directions = np.linalg.svd(triangle, full_matrices=False)
    explained = np.cumsum(singular_values**2)
    return directions[: explained.searchsorted(variance * explained[-1] * (1 - 1e-12)) + 1]


def _logistic(values: np.ndarray) -> np.ndarray:
    """Six times as fast as SciPy's `expit` in single precision."""
    return 0.5 + 0.5 * np.tanh(0.5 * values)


def _forward(layers: Layers, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hidden units and the outputs' logits."""
    hidden = _logistic(rows @ layers[0] + layers[1])
    return hidden, hidden @ layers[2] + layers[3]


def _gradients(
    layers: Layers, rows: np.ndarray, targets: np.ndarray, row_weights: np.ndarray
) -> Layers:
    """Of the cross-entropy, with a weight for each row."""
    hidden, logits = _forward(layers, rows)
    at_output = (_logistic(logits) - targets) * row_weights
    at_hidden = at_output @ layers[2].mT * hidden * (1 - hidden)
    ones = np.ones((1, len(rows)), rows.dtype)
    return [rows.T @ at_hidden, ones @ at_hidden, hidden.mT @ at_output, ones @ at_output]
