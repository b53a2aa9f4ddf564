"""Learnable ways to weigh each tag's delays. Delayed inputs are rows × taps × tags."""

import numpy as np

_BUMPS = 5


class Weighted:
    """Every delay of every tag, each with its own relevance.

    A relevance is one weight for the tag, times one for the delay, times a smooth profile over
    that tag's delays. `prior` and `leeway` are the mean and spread of their logarithms.
    """

    def __init__(self, taps: int, tags: int, size: float, leeway: float) -> None:
        self.taps, self.tags = taps, tags
        counts = [tags, taps, tags * _BUMPS]
        self.prior = np.repeat([np.log(size / np.sqrt(tags * taps)), 0, 0], counts)
        self.leeway = np.repeat([leeway, 1.5, 1.0], counts)
        apart = np.linspace(0, _BUMPS - 1, taps)[:, None] - np.arange(_BUMPS)
        self.bumps = np.exp(-(apart**2))

    def project(self, x: np.ndarray, delayed: np.ndarray) -> np.ndarray:
        by_tag, by_tap, profile = np.split(x, [self.tags, self.tags + self.taps])
        logs = by_tag + by_tap[:, None] + self.bumps @ profile.reshape(_BUMPS, self.tags)
        return (delayed * np.exp(logs)).reshape(len(delayed), -1)

    def gradient(
        self, x: np.ndarray, delayed: np.ndarray, points: np.ndarray, by_points: np.ndarray
    ) -> np.ndarray:
        by_log = np.einsum("ij,ij->j", points, by_points).reshape(self.taps, self.tags)
        return np.r_[by_log.sum(axis=0), by_log.sum(axis=1), (self.bumps.T @ by_log).ravel()]


class Filtered:
    """Each tag through a few filters, each with a learned gain, dead time and smear."""

    _TAPS_PER_UNIT = 3.0  # scales the positions like the other parameters, for the optimiser

    def __init__(self, taps: int, tags: int, filters: int) -> None:
        self.taps, self.shape = taps, (3, tags, 1, filters)
        places = ((np.arange(filters) + 0.5) / filters * 0.7 * taps - 1) / self._TAPS_PER_UNIT
        prior = np.empty(self.shape)
        prior[0], prior[1], prior[2] = (
            -np.log(tags * filters) / 2,
            places,
            np.log(taps / 4 / filters),
        )
        self.prior = prior.ravel()
        self.leeway = np.repeat([1.5, 1.5, 1.0], tags * filters)

    def project(self, x: np.ndarray, delayed: np.ndarray) -> np.ndarray:
        gains, responses, *_ = self._filters(x)
        points = delayed.transpose(2, 0, 1) @ (gains * responses)
        return points.transpose(1, 0, 2).reshape(len(delayed), -1)

    def gradient(
        self, x: np.ndarray, delayed: np.ndarray, points: np.ndarray, by_points: np.ndarray
    ) -> np.ndarray:
        gains, responses, offsets, smears = self._filters(x)
        by_points = by_points.reshape(len(delayed), self.shape[1], -1).transpose(1, 0, 2)
        by_log = (delayed.transpose(2, 1, 0) @ by_points) * gains * responses
        by_shape = by_log - responses * by_log.sum(axis=1, keepdims=True)
        parts = by_log, by_shape * offsets * self._TAPS_PER_UNIT / smears, by_shape * offsets**2
        return np.concatenate([part.sum(axis=1).ravel() for part in parts])

    def _filters(self, x: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each is tags × taps × filters, or broadcasts to that."""
        log_gains, places, log_smears = x.reshape(self.shape)
        smears = np.exp(log_smears)
        offsets = (np.arange(self.taps)[:, None] - self._TAPS_PER_UNIT * places) / smears
        responses = np.exp(-0.5 * (offsets**2 - (offsets**2).min(axis=1, keepdims=True)))
        return np.exp(log_gains), responses / responses.sum(axis=1, keepdims=True), offsets, smears
