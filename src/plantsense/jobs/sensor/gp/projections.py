"""Learned linear maps from delayed inputs to a GP's points.

Delayed inputs are rows × taps × tags. `by_x` is the gradient of the loss with respect to `x`.
`tag_weights` are the prior sizes of the tags, relative to each other.
"""

import numpy as np

_BASIS_FUNCTIONS = 5


class RelevanceWeights:
    """Every delay of every tag, each with its own relevance (automatic relevance determination).

    A relevance is one weight for the tag, times one for the delay, times a smooth profile over
    that tag's delays. `prior` and `prior_std` are the Gaussian prior of their logarithms.
    """

    def __init__(
        self,
        tap_weights: np.ndarray,
        tag_weights: np.ndarray,
        size: float,
        tag_std: float,
        delay_std: float = 1.0,
    ) -> None:
        taps, tags = len(tap_weights), len(tag_weights)
        self.taps, self.tags = taps, tags
        counts = [tags, taps, tags * _BASIS_FUNCTIONS]
        tag_logs = np.log(size * _unit(tag_weights) / np.linalg.norm(tap_weights))
        self.prior = np.r_[tag_logs, np.log(tap_weights), np.zeros(counts[-1])]
        self.prior_std = np.repeat([tag_std, 1.5 * delay_std, delay_std], counts)
        offsets = np.linspace(0, _BASIS_FUNCTIONS - 1, taps)[:, None] - np.arange(_BASIS_FUNCTIONS)
        self.basis = np.exp(-(offsets**2))

    def project(self, x: np.ndarray, delayed: np.ndarray) -> np.ndarray:
        tag_logs, tap_logs, profile = np.split(x, [self.tags, self.tags + self.taps])
        logs = tag_logs + tap_logs[:, None] + self.basis @ profile.reshape(-1, self.tags)
        return (delayed * np.exp(logs)).reshape(len(delayed), -1)

    def gradient(
        self, x: np.ndarray, delayed: np.ndarray, points: np.ndarray, by_points: np.ndarray
    ) -> np.ndarray:
        by_log = np.einsum("ij,ij->j", points, by_points).reshape(self.taps, self.tags)
        return np.r_[by_log.sum(axis=0), by_log.sum(axis=1), (self.basis.T @ by_log).ravel()]


class FilterBank:
    """Each tag through a few filters, each with a learned gain, dead time and width."""

    _TAPS_PER_UNIT = 3.0  # scales the positions like the other parameters, for the optimiser

    def __init__(self, taps: int, tag_weights: np.ndarray, filters: int) -> None:
        tags = len(tag_weights)
        self.taps, self.shape = taps, (3, tags, 1, filters)
        positions = ((np.arange(filters) + 0.5) / filters * 0.7 * taps - 1) / self._TAPS_PER_UNIT
        log_gains = np.log(_unit(tag_weights) / np.sqrt(filters))[:, None, None]
        means = log_gains, positions, np.log(taps / 4 / filters)
        self.prior = np.ravel([np.broadcast_to(mean, self.shape[1:]) for mean in means])
        self.prior_std = np.repeat([1.5, 1.5, 1.0], tags * filters)

    def project(self, x: np.ndarray, delayed: np.ndarray) -> np.ndarray:
        gains, responses, *_ = self._filters(x)
        points = delayed.transpose(2, 0, 1) @ (gains * responses)
        return points.transpose(1, 0, 2).reshape(len(delayed), -1)

    def gradient(
        self, x: np.ndarray, delayed: np.ndarray, points: np.ndarray, by_points: np.ndarray
    ) -> np.ndarray:
        gains, responses, offsets, widths = self._filters(x)
        by_points = by_points.reshape(len(delayed), self.shape[1], -1).transpose(1, 0, 2)
        by_log = (delayed.transpose(2, 1, 0) @ by_points) * gains * responses
        by_shape = by_log - responses * by_log.sum(axis=1, keepdims=True)
        parts = by_log, by_shape * offsets * self._TAPS_PER_UNIT / widths, by_shape * offsets**2
        return np.concatenate([part.sum(axis=1).ravel() for part in parts])

    def _filters(self, x: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each is tags × taps × filters, or broadcasts to that."""
        log_gains, positions, log_widths = x.reshape(self.shape)
        widths = np.exp(log_widths)
        offsets = (np.arange(self.taps)[:, None] - self._TAPS_PER_UNIT * positions) / widths
        responses = np.exp(-0.5 * (offsets**2 - (offsets**2).min(axis=1, keepdims=True)))
        return np.exp(log_gains), responses / responses.sum(axis=1, keepdims=True), offsets, widths


def _unit(weights: np.ndarray) -> np.ndarray:
    return weights / np.linalg.norm(weights)
