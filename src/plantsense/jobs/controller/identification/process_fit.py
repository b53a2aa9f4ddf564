"""Separable least squares: lags and dead times are searched, and the curve is solved for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import least_squares

from plantsense.jobs.controller.curve import MonotoneCurve
from plantsense.jobs.controller.identification.network import MonotoneRBF
from plantsense.jobs.controller.identification.step_test import StepTest
from plantsense.jobs.controller.process import HoldUp, InputPath, ProcessModel
from plantsense.numerics.splits import consecutive_folds

# Places in the vector of parameters. Times are in rows, and all lags but the second are logarithms.
LAG, DELAY, CURVATURE, BY_RESPONSE, BY_FILLING, FILLING_LAG, SECOND_LAG, FIRST_LOAD = range(8)
LOAD_GAIN, LOAD_LAG, LOAD_DELAY, PER_LOAD = range(4)

_MOST_FITTED_STARTS = 20
_SHORTEST_LAG = 0.1


@dataclass(frozen=True)
class ProcessFit:
    """One model of a test, of which the parameters at `free` are optimised.

    The inverse network maps the measurement to the response, and the error is taken there. Fitted
    forwards, errors in the response would blur a steep curve and understate the plant's gain.
    """

    test: StepTest
    network: MonotoneRBF
    parameters: np.ndarray
    free: tuple[int, ...]
    rows: np.ndarray  # those that are scored
    weights: np.ndarray
    drifts: bool = False  # whether an unmeasured load drifts during the test

    @classmethod
    def initial(cls, test: StepTest, units: int) -> Self:
        """A rough model: one input after another, each by cross-correlation."""
        rows = test.scored_rows
        network = MonotoneRBF(*_span(test.measured[rows]), units)
        ranks = np.argsort(np.argsort(test.measured)) / len(test)
        rest = np.where(np.isfinite(test.measured), ranks - ranks[rows].mean(), 0)
        found = np.zeros((len(test.inputs), PER_LOAD))
        parts = np.zeros(test.inputs.shape)
        for path in list(range(len(found))) * min(len(found), 2):
            rest += parts[path]
            found[path], parts[path] = _correlate(test, test.inputs[path], rest)
            rest -= parts[path]
        (gain, lag, delay), loads = found[0], found[1:]
        loads[:, LOAD_GAIN] *= 2 * test.valve.std() / np.ptp(test.valve) / (gain or 1)
        parameters = np.r_[np.zeros(FIRST_LOAD), loads.ravel()]
        parameters[[LAG, DELAY, FILLING_LAG]] = lag, delay, lag + 1
        free = (LAG, DELAY, *range(FIRST_LOAD, len(parameters)))
        return cls(test, network, parameters, free, rows, np.ones(len(rows)))

    def on(self, test: StepTest) -> Self:
        rows = test.scored_rows
        network = MonotoneRBF(*_span(test.measured[rows]), self.network.units)
        return replace(self, test=test, network=network, rows=rows, weights=np.ones(len(rows)))

    def with_free(self, starts: dict[int, float]) -> Self:
        parameters = self.parameters.copy()
        parameters[list(starts)] = list(starts.values())
        return replace(
            self, parameters=parameters, free=tuple(dict.fromkeys([*self.free, *starts]))
        )

    def optimised(self, evaluations: int = 25) -> Self:
        free, (low, high) = list(self.free), self._bounds()
        # The solver sizes its first step by the start, so it is given changes to the parameters.
        start = np.clip(self.parameters, low + 1e-3, high - 1e-3)

        def changed(change: np.ndarray) -> np.ndarray:
            parameters = self.parameters.copy()
            parameters[free] = start[free] + change
            return parameters

        scale = np.ones(len(start))
        scale[[DELAY, SECOND_LAG]] = scale[FIRST_LOAD + LOAD_DELAY :: PER_LOAD] = (
            1 + self.settling_rows / 4
        )
        best = least_squares(
            lambda change: self._residuals(changed(change)),
            np.zeros(len(free)),
            bounds=((low - start)[free], (high - start)[free]),
            x_scale=scale[free],
            ftol=1e-4,
            max_nfev=evaluations,
        )
        return replace(self, parameters=changed(best.x))

    def reweighted(self) -> Self:
        """Rows count for less where noise hides the response, and if they are outliers."""
        errors = self._residuals(self.parameters, scaled=False) / self.weights
        usual = 1.5 * np.median(np.abs(errors)) + 1e-9
        noise = self.test.noise * self.process.curve.slopes_over(self._measured)
        spread = np.sqrt(usual**2 + noise**2)
        weights = 1 / np.sqrt(spread**2 + (errors / 4) ** 2)
        return replace(self, weights=weights / np.sqrt(np.mean(weights**2)))

    def with_validated_radius(self) -> Self:
        folds = consecutive_folds(len(self.rows), 20)
        network = MonotoneRBF.validated(self._measured, self._detrended_response, folds)
        return replace(self, network=network)

    def without(self, out: np.ndarray) -> Self:
        return replace(self, rows=self.rows[~out], weights=self.weights[~out])

    @cached_property
    def error(self) -> float:
        """The spread of the response that the measurement does not explain, as a share of all."""
        return float(np.linalg.norm(self._residuals(self.parameters)))

    @property
    def mean_absolute_error(self) -> float:
        """The mean error in the measurement's own units."""
        predicted = self.process.curve.inverse.over(self._detrended_response)
        return float(np.abs(predicted - self.test.measured[self.rows]).mean())

    @property
    def settling_rows(self) -> float:
        return float(np.exp(self.parameters[LAG]) + self.parameters[[DELAY, SECOND_LAG]].sum())

    @cached_property
    def process(self) -> ProcessModel:
        valve, paths, hold_up, second_lag = self._dynamics(self.parameters)
        response = self._response(self.parameters)
        sign = 1.0 if self._projected(response) @ self._projected(self._measured) >= 0 else -1.0
        curve = self.network.fit(self._measured, sign * response, self.weights, self._nuisance)
        paths = tuple(replace(path, gain=sign * path.gain) for path in paths)
        return ProcessModel(
            self.test.seconds, valve, paths, hold_up, curve, self.test.noise, second_lag=second_lag
        )

    def _dynamics(
        self, parameters: np.ndarray
    ) -> tuple[MonotoneCurve, tuple[InputPath, ...], HoldUp, float]:
        seconds, values = self.test.seconds, parameters.tolist()
        loads = parameters[FIRST_LOAD:].reshape(-1, PER_LOAD).tolist()
        paths = [InputPath(1.0, seconds * float(np.exp(values[LAG])), seconds * values[DELAY])]
        for (gain, lag, delay), (usual, spread) in zip(loads, self._load_scales, strict=True):
            lag_seconds = seconds * float(np.exp(lag))
            paths.append(InputPath(gain / spread, lag_seconds, seconds * delay, usual))
        filling = seconds * float(np.exp(values[FILLING_LAG]))
        hold_up = HoldUp(values[BY_RESPONSE], values[BY_FILLING], filling)
        return (
            valve_characteristic(*self._tested, values[CURVATURE]),
            tuple(paths),
            hold_up,
            seconds * values[SECOND_LAG],
        )

    def _response(self, parameters: np.ndarray) -> np.ndarray:
        return self.test.response(*self._dynamics(parameters), self.rows)

    def _residuals(self, parameters: np.ndarray, scaled: bool = True) -> np.ndarray:
        response = self._projected(self._response(parameters))
        errors = response - self._curve_basis @ (self._curve_basis.T @ response)
        # Unscaled, the error would fall with any lag so long that the response stands still.
        return errors / (np.linalg.norm(response) + 1e-12) if scaled else errors

    def _projected(self, columns: np.ndarray) -> np.ndarray:
        """Weighted, and without what the nuisance can explain."""
        weighted = (columns.T * self.weights).T
        return weighted - self._nuisance_basis @ (self._nuisance_basis.T @ weighted)

    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        lag = np.log(_SHORTEST_LAG), np.log(2 * len(self.test))
        delay, loads = (0, len(self.test) / 4), len(self.test.inputs) - 1
        shape = [(-2, 2), (-1.5, 1.5), (-1.5, 1.5)]
        low, high = np.array([lag, delay, *shape, lag, delay, *[(-1e3, 1e3), lag, delay] * loads]).T
        return low, high

    @cached_property
    def _nuisance(self) -> np.ndarray:
        """Columns for each run's unknown start, and for a slow drift."""
        run = self.test.starts.cumsum()[self.rows] - 1
        age = self.rows - np.flatnonzero(self.test.starts)[run]
        lags = np.maximum(age - self.parameters[DELAY], 0) / np.exp(self.parameters[LAG])
        own = run[:, None] == np.argsort(-np.bincount(run))[:_MOST_FITTED_STARTS]
        columns = [own * (np.exp(-lags) * lags**power)[:, None] for power in (0, 1)]
        if self.drifts:
            pieces = int(np.clip(len(self.test) / (8 * self.settling_rows), 1, 40))
            position = self.rows[:, None] / len(self.test) * pieces
            hats = np.maximum(1 - np.abs(position - np.arange(1, pieces + 1)), 0)
            columns.append(hats - hats.mean(axis=0))
        return np.hstack(columns)

    @cached_property
    def _detrended_response(self) -> np.ndarray:
        """The response, allowing for each run's start and for drift."""
        response = self.process.sign * self._response(self.parameters)
        errors = response - self.process.curve.over(self._measured)
        return response - self._nuisance @ np.linalg.lstsq(self._nuisance, errors, rcond=1e-8)[0]

    @cached_property
    def _nuisance_basis(self) -> np.ndarray:
        return _basis(np.c_[np.ones(len(self.rows)), self._nuisance] * self.weights[:, None])

    @cached_property
    def _curve_basis(self) -> np.ndarray:
        return _basis(self._projected(self.network.features(self._measured)))

    @cached_property
    def _measured(self) -> np.ndarray:
        return (self.test.smoothed if self.network.units > 1 else self.test.measured)[self.rows]

    @cached_property
    def _tested(self) -> tuple[float, float]:
        return _span(self.test.valve)

    @cached_property
    def _load_scales(self) -> list[tuple[float, float]]:
        return [(float(load.mean()), float(load.std())) for load in self.test.inputs[1:]]


def _span(values: np.ndarray) -> tuple[float, float]:
    return float(values.min()), float(values.max())


def _basis(columns: np.ndarray) -> np.ndarray:
    directions, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return directions[:, sizes > 1e-6 * sizes[0]]


def valve_characteristic(low: float, high: float, curvature: float) -> MonotoneCurve:
    """Linear, equal-percentage or quick-opening, by its curvature; straight beyond the test."""
    position = np.linspace(-1.5, 1.5, 49 if curvature else 2)
    effect = np.expm1(curvature * position) / curvature if curvature else position
    return MonotoneCurve((high + low) / 2 + (high - low) / 2 * position, effect)


def _correlate(
    test: StepTest, forcing: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gain, log lag and delay from the scaled `forcing` to `target`, and the fitted signal."""
    size = 1 << (2 * len(test)).bit_length()
    spectrum = np.fft.rfft((forcing - forcing.mean()) / forcing.std(), size)
    wanted, z_inverse = np.fft.rfft(target, size), np.exp(-2j * np.pi * np.fft.rfftfreq(size))
    delays = np.arange(len(test) // 5 + 1)
    # A periodic test fits as well half a period later, with the sign reversed.
    penalty = 1 - 0.02 * np.log1p(delays)
    best, found, part = -1.0, np.zeros(PER_LOAD), np.zeros(len(test))
    for lag in np.geomspace(0.3, len(test) / 3, 16):
        pole = np.exp(-1 / lag)
        lagged = spectrum * (1 - pole) / (1 - pole * z_inverse)
        response = np.fft.irfft(lagged)[: len(test)]
        products = np.fft.irfft(wanted * lagged.conj())[delays]
        scores = np.abs(products) * penalty / np.linalg.norm(response)
        if scores.max() > best:
            best, delay = scores.max(), scores.argmax()
            gain = products[delay] / (response @ response)
            found = np.array([gain, np.log(lag), delay])
            part = gain * np.r_[np.zeros(delay), response][: len(test)]
    return found, part
