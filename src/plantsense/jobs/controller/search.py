"""The least-squares search for lags and dead times, with the curve solved for at every try."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import least_squares

from plantsense.jobs.controller.curve import Curve, Network
from plantsense.jobs.controller.log import Log
from plantsense.jobs.controller.process import HoldUp, Path, Process, respond

# Places in the vector of parameters. Times are in rows, and lags are logarithms.
LAG, DELAY, BEND, BY_LEVEL, BY_FILLING, FILLING_LAG, FIRST_LOAD = range(7)
PER_LOAD = 3  # gain, lag, delay

MOST_SCORED_ROWS = 4000
_MOST_FITTED_STARTS = 20
_SHORTEST_LAG = 0.1


@dataclass(frozen=True)
class Search:
    """One model of a log, of which the parameters at `free` may be improved.

    The inverse network maps the measurement to the level, and the error is taken there. Fitted
    forwards, errors in the level would blur a steep curve and understate the plant's gain.
    """

    log: Log
    network: Network
    parameters: np.ndarray
    free: tuple[int, ...]
    rows: np.ndarray  # those that are scored
    weights: np.ndarray
    drifts: bool = False  # whether an unmeasured load wanders during the test

    @classmethod
    def begin(cls, log: Log, units: int) -> Self:
        """A rough model: one input after another, each by cross-correlation."""
        rows = scored_rows(log)
        network = Network(*_span(log.measured[rows]), units)
        ranks = np.argsort(np.argsort(log.measured)) / len(log)
        rest = np.where(np.isfinite(log.measured), ranks - ranks[rows].mean(), 0)
        found = np.zeros((len(log.inputs), PER_LOAD))
        parts = np.zeros(log.inputs.shape)
        for path in list(range(len(found))) * min(len(found), 2):
            rest += parts[path]
            found[path], parts[path] = _correlate(log, log.inputs[path], rest)
            rest -= parts[path]
        found[1:, 0] *= 2 * log.valve.std() / np.ptp(log.valve) / (found[0, 0] or 1)
        parameters = np.r_[found[0, 1:], 0, 0, 0, found[0, 1] + 1, found[1:].ravel()]
        free = (LAG, DELAY, *range(FIRST_LOAD, len(parameters)))
        return cls(log, network, parameters, free, rows, np.ones(len(rows)))

    def on(self, log: Log) -> Self:
        rows = scored_rows(log)
        network = Network(*_span(log.measured[rows]), self.network.units)
        return replace(self, log=log, network=network, rows=rows, weights=np.ones(len(rows)))

    def freeing(self, starts: dict[int, float]) -> Self:
        parameters = self.parameters.copy()
        parameters[list(starts)] = list(starts.values())
        return replace(self, parameters=parameters, free=(*self.free, *starts))

    def improved(self, tries: int = 25) -> Self:
        free, (low, high) = list(self.free), self._bounds()
        # The solver sizes its first step by the start, so it is given changes to the parameters.
        start = np.clip(self.parameters, low + 1e-3, high - 1e-3)

        def changed(change: np.ndarray) -> np.ndarray:
            parameters = self.parameters.copy()
            parameters[free] = start[free] + change
            return parameters

        scale = np.ones(len(start))
        scale[DELAY] = scale[FIRST_LOAD + 2 :: PER_LOAD] = 1 + self.settling_rows / 4
        best = least_squares(
            lambda change: self._errors(changed(change)),
            np.zeros(len(free)),
            bounds=((low - start)[free], (high - start)[free]),
            x_scale=scale[free],
            ftol=1e-4,
            max_nfev=tries,
        )
        return replace(self, parameters=changed(best.x))

    def reweighted(self) -> Self:
        """Rows count for less where noise hides the level, and where the model is far out."""
        errors = self._errors(self.parameters, scaled=False) / self.weights
        usual = 1.5 * np.median(np.abs(errors)) + 1e-9
        noise = self.log.noise * self.process.curve.slopes_over(self._measured)
        spread = np.sqrt(usual**2 + noise**2)
        weights = 1 / np.sqrt(spread**2 + (errors / 4) ** 2)
        return replace(self, weights=weights / np.sqrt(np.mean(weights**2)))

    def with_validated_radius(self) -> Self:
        folds = np.arange(len(self.rows)) * 20 // len(self.rows)
        return replace(self, network=Network.validated(self._measured, self._tidy_level, folds))

    def without(self, out: np.ndarray) -> Self:
        return replace(self, rows=self.rows[~out], weights=self.weights[~out])

    @cached_property
    def error(self) -> float:
        """The spread of the level that the measurement does not explain, as a share of all."""
        return float(np.linalg.norm(self._errors(self.parameters)))

    @property
    def misfit(self) -> float:
        """The mean error in the measurement's own units."""
        predicted = self.process.curve.inverse.over(self._tidy_level)
        return float(np.abs(predicted - self.log.measured[self.rows]).mean())

    @property
    def settling_rows(self) -> float:
        return float(np.exp(self.parameters[LAG]) + self.parameters[DELAY])

    @cached_property
    def process(self) -> Process:
        valve, paths, hold_up = self._dynamics(self.parameters)
        level = self._level(self.parameters)
        sign = 1.0 if self._steady(level) @ self._steady(self._measured) >= 0 else -1.0
        curve = self.network.fit(self._measured, sign * level, self.weights, self._nuisance)
        paths = tuple(replace(path, gain=sign * path.gain) for path in paths)
        return Process(self.log.seconds, valve, paths, hold_up, curve, self.log.noise)

    def _dynamics(self, parameters: np.ndarray) -> tuple[Curve, tuple[Path, ...], HoldUp]:
        seconds, values = self.log.seconds, parameters.tolist()
        loads = parameters[FIRST_LOAD:].reshape(-1, PER_LOAD).tolist()
        paths = [Path(1.0, seconds * float(np.exp(values[LAG])), seconds * values[DELAY])]
        for (gain, lag, delay), (usual, spread) in zip(loads, self._load_scales, strict=True):
            paths.append(Path(gain / spread, seconds * float(np.exp(lag)), seconds * delay, usual))
        filling = seconds * float(np.exp(values[FILLING_LAG]))
        hold_up = HoldUp(values[BY_LEVEL], values[BY_FILLING], filling)
        return _characteristic(*self._tested, values[BEND]), tuple(paths), hold_up

    def _level(self, parameters: np.ndarray) -> np.ndarray:
        log = self.log
        return respond(log.inputs, log.starts, log.seconds, *self._dynamics(parameters), self.rows)

    def _errors(self, parameters: np.ndarray, scaled: bool = True) -> np.ndarray:
        level = self._steady(self._level(parameters))
        errors = level - self._curves @ (self._curves.T @ level)
        # Unscaled, the error would fall with any lag so long that the level stands still.
        return errors / (np.linalg.norm(level) + 1e-12) if scaled else errors

    def _steady(self, columns: np.ndarray) -> np.ndarray:
        """Weighted, and rid of what the nuisance can explain."""
        weighted = (columns.T * self.weights).T
        return weighted - self._nuisances @ (self._nuisances.T @ weighted)

    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        lag = np.log(_SHORTEST_LAG), np.log(2 * len(self.log))
        delay, loads = (0, len(self.log) / 4), len(self.log.inputs) - 1
        shape = [(-2, 2), (-1.5, 1.5), (-1.5, 1.5)]
        low, high = np.array([lag, delay, *shape, lag, *[(-1e3, 1e3), lag, delay] * loads]).T
        return low, high

    @cached_property
    def _nuisance(self) -> np.ndarray:
        """Columns for each run's unknown start, and for a slow drift."""
        run = self.log.starts.cumsum()[self.rows] - 1
        age = self.rows - np.flatnonzero(self.log.starts)[run]
        lags = np.maximum(age - self.parameters[DELAY], 0) / np.exp(self.parameters[LAG])
        own = run[:, None] == np.argsort(-np.bincount(run))[:_MOST_FITTED_STARTS]
        columns = [own * (np.exp(-lags) * lags**power)[:, None] for power in (0, 1)]
        if self.drifts:
            pieces = int(np.clip(len(self.log) / (8 * self.settling_rows), 1, 40))
            position = self.rows[:, None] / len(self.log) * pieces
            tents = np.maximum(1 - np.abs(position - np.arange(1, pieces + 1)), 0)
            columns.append(tents - tents.mean(axis=0))
        return np.hstack(columns)

    @cached_property
    def _tidy_level(self) -> np.ndarray:
        """The level, allowing for each run's start and for drift."""
        level = self.process.sign * self._level(self.parameters)
        errors = level - self.process.curve.over(self._measured)
        return level - self._nuisance @ np.linalg.lstsq(self._nuisance, errors, rcond=1e-8)[0]

    @cached_property
    def _nuisances(self) -> np.ndarray:
        return _basis(np.c_[np.ones(len(self.rows)), self._nuisance] * self.weights[:, None])

    @cached_property
    def _curves(self) -> np.ndarray:
        return _basis(self._steady(self.network.features(self._measured)))

    @cached_property
    def _measured(self) -> np.ndarray:
        return (self.log.smoothed if self.network.units > 1 else self.log.measured)[self.rows]

    @cached_property
    def _tested(self) -> tuple[float, float]:
        return _span(self.log.valve)

    @cached_property
    def _load_scales(self) -> list[tuple[float, float]]:
        return [(float(load.mean()), float(load.std())) for load in self.log.inputs[1:]]


def scored_rows(log: Log) -> np.ndarray:
    good = np.flatnonzero(np.isfinite(log.measured))
    if len(good) <= MOST_SCORED_ROWS:
        return good
    # At random, since every n-th row could keep step with the test.
    return np.sort(np.random.default_rng(0).choice(good, MOST_SCORED_ROWS, replace=False))


def _span(values: np.ndarray) -> tuple[float, float]:
    return float(values.min()), float(values.max())


def _basis(columns: np.ndarray) -> np.ndarray:
    directions, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return directions[:, sizes > 1e-6 * sizes[0]]


def _characteristic(low: float, high: float, bend: float) -> Curve:
    """From linear at no bend to equal-percentage or quick-opening; straight beyond the test."""
    position = np.linspace(-1.5, 1.5, 49 if bend else 2)
    effect = np.expm1(bend * position) / bend if bend else position
    return Curve((high + low) / 2 + (high - low) / 2 * position, effect)


def _correlate(log: Log, drive: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gain, log lag and delay by which the scaled `drive` best gives `target`, and its part."""
    size = 1 << (2 * len(log)).bit_length()
    spectrum = np.fft.rfft((drive - drive.mean()) / drive.std(), size)
    wanted, back = np.fft.rfft(target, size), np.exp(-2j * np.pi * np.fft.rfftfreq(size))
    delays = np.arange(len(log) // 5 + 1)
    # A periodic test fits as well half a period later, with the sign reversed.
    doubt = 1 - 0.02 * np.log1p(delays)
    best, found, part = -1.0, np.zeros(PER_LOAD), np.zeros(len(log))
    for lag in np.geomspace(0.3, len(log) / 3, 16):
        kept = np.exp(-1 / lag)
        lagged = spectrum * (1 - kept) / (1 - kept * back)
        level = np.fft.irfft(lagged)[: len(log)]
        products = np.fft.irfft(wanted * lagged.conj())[delays]
        scores = np.abs(products) * doubt / np.linalg.norm(level)
        if scores.max() > best:
            best, delay = scores.max(), scores.argmax()
            gain = products[delay] / (level @ level)
            found = np.array([gain, np.log(lag), delay])
            part = gain * np.r_[np.zeros(delay), level][: len(log)]
    return found, part
