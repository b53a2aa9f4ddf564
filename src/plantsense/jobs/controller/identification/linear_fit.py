"""The prediction-error method for a linear plant with two lags and a dead time."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self, get_args

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import lfilter

from plantsense.jobs.controller.identification.friction import ValveFriction
from plantsense.jobs.controller.identification.step_test import StepTest
from plantsense.jobs.controller.transfer import TransferFunction
from plantsense.plants.loop import Signal

# A parameter's name and the number of its input. Times are in rows.
Key = tuple[str, int]
POLE, SECOND_LAG, DELAY = ("pole", 0), ("second lag", 0), ("delay", 0)
NOISE_POLE, NOISE_ZERO = ("noise pole", 0), ("noise zero", 0)
Baseline = Literal["at rest", "still moving", "drifting"]
BASELINES: tuple[Baseline, ...] = get_args(Baseline)

_FASTEST_POLE = 10.0
_MOST_RUNS = 20
_VALVE_PARAMETERS = 4  # a gain, two lags and a dead time


@dataclass(frozen=True)
class LinearFit:
    """One linear model of a test. Lags and dead times are searched, and gains are solved for.

    The errors pass through the inverse of an ARMA(1, 1) noise model. So a wandering load does not
    count as many independent errors, and feedback does not bias the fit.
    """

    test: StepTest
    measured: np.ndarray  # at `rows`
    rows: np.ndarray  # those that are scored
    first_rows: np.ndarray  # of the run of each
    in_run: np.ndarray  # runs × rows
    parameters: dict[Key, float]
    baseline: Baseline  # what the measurement would have done without the inputs' moves
    is_integrating: bool
    has_lead: bool = False
    friction: ValveFriction | None = None

    @classmethod
    def of(
        cls,
        test: StepTest,
        baseline: Baseline,
        is_integrating: bool,
        friction: ValveFriction | None,
    ) -> Self:
        run = test.starts.cumsum()[test.scored_rows]
        rows = test.scored_rows[np.isin(run, np.argsort(-np.bincount(run))[:_MOST_RUNS])]
        parameters = {NOISE_POLE: 0.0, NOISE_ZERO: 0.0}
        for number in range(len(test.inputs)):
            parameters |= {("pole", number): 0.0, ("second lag", number): 0.0}
            parameters |= {("delay", number): 0.0}
        first = np.flatnonzero(test.starts)[test.starts.cumsum()[rows] - 1]
        in_run = first == np.unique(first)[:, None]
        fit = cls(
            test,
            test.measured[rows],
            rows,
            first,
            in_run,
            parameters,
            baseline,
            is_integrating,
            friction=friction,
        )
        return fit.searched()

    def searched(self) -> Self:
        """From a grid search for each input in turn, first without the noise model."""
        fit, inputs = self._with({NOISE_POLE: 0.0, NOISE_ZERO: 0.0}), len(self.test.inputs)
        for number in list(range(inputs)) * min(inputs, 2):
            fit = fit._best_on_grid(number)
        fit = fit._with({SECOND_LAG: 0.4 * fit.parameters[DELAY]})
        fit = fit._with({DELAY: 0.7 * fit.parameters[DELAY]}).optimised(
            with_noise=False, evaluations=8
        )
        return fit._with({NOISE_POLE: 0.95, NOISE_ZERO: 0.8}).optimised()

    def optimised(self, with_noise: bool = True, evaluations: int = 25) -> Self:
        keys = self._free + [NOISE_POLE, NOISE_ZERO] * with_noise
        low, high, scale = np.array([self._range(key) for key in keys]).T
        inside = 1e-3 * scale
        start = np.clip([self.parameters[key] for key in keys], low + inside, high - inside)

        def changed(change: np.ndarray) -> dict[Key, float]:
            return dict(zip(keys, (start + scale * change).tolist(), strict=True))

        size = np.linalg.norm(self._innovations) or 1
        best = least_squares(
            lambda change: self._with(changed(change))._innovations / size,
            np.zeros(len(keys)),
            bounds=((low - start) / scale, (high - start) / scale),
            ftol=0.05 / len(self.rows),
            max_nfev=evaluations,
        )
        return self._with(changed(best.x))

    def bootstrap(self, count: int) -> list[Self]:
        """Fits to the model's own response, each with the innovations shifted in time."""
        pole, zero = self.parameters[NOISE_POLE], self.parameters[NOISE_ZERO]
        shifts = np.linspace(0, len(self.rows), count + 2)[1:-1].astype(int)
        fits = []
        for number, shift in enumerate(shifts):
            innovations = (-1) ** number * np.roll(self._innovations, shift)
            measured = self.fitted + lfilter([1, -zero], [1, -pole], innovations)
            fits.append(replace(self, measured=measured).optimised(with_noise=False, evaluations=8))
        return fits

    @cached_property
    def paths(self) -> list[TransferFunction]:
        """The valve's, then each measured load's."""
        seconds, paths = self.test.seconds, []
        for number in range(len(self.test.inputs)):
            pole, second_lag, delay = self._dynamics(number)
            slope = float(self._coefficients[number]) / seconds
            path = TransferFunction(slope, pole / seconds, second_lag * seconds, delay * seconds)
            paths.append(path)
        if self.has_lead:
            paths[0] = replace(paths[0], lead=self._coefficients[len(paths)] / paths[0].slope)
        return [path.longest_lag_first() for path in paths]

    @cached_property
    def fitted(self) -> np.ndarray:
        """The model's response at `rows`."""
        return self._columns @ self._coefficients

    @property
    def valve_effect(self) -> np.ndarray:
        """The part of that response which is due to the valve."""
        return self._columns[:, 0] * self._coefficients[0]

    @cached_property
    def error(self) -> float:
        """The standard deviation of the measurement about the model's response."""
        return float(np.std(self.measured - self.fitted))

    @property
    def noise(self) -> float:
        """The standard deviation of what cannot be predicted from one row to the next."""
        return max(float(np.std(self._innovations)), 1e-5 * np.ptp(self.measured))

    @cached_property
    def criterion(self) -> float:
        """The Bayesian information criterion (BIC). Of two fits, the lower is the better."""
        count = len(self._free) + len(self._coefficients) + 2 * (self.friction is not None)
        # Without a floor, rounding would decide between fits to data that has no noise.
        variance = np.mean(self._innovations**2) + (1e-4 * np.ptp(self.measured)) ** 2
        return len(self.rows) * math.log(variance) + count * math.log(len(self.rows))

    def criterion_without_valve(self, measured: np.ndarray) -> float:
        """Of the best fit to other readings at `rows`, in which the valve has no effect."""
        inputs = self.test.inputs.copy()
        inputs[0] = 0
        test = replace(self.test, inputs=inputs)
        idle = replace(self, test=test, measured=measured, has_lead=False, friction=None)
        best = idle._with({NOISE_POLE: 0.99, NOISE_ZERO: 0.5}).optimised()
        return best.criterion - _VALVE_PARAMETERS * math.log(len(self.rows))

    def _with(self, changes: dict[Key, float]) -> Self:
        return replace(self, parameters=self.parameters | changes)

    @property
    def _free(self) -> list[Key]:
        loads = [(name, n) for n in range(1, len(self.test.inputs)) for name in ("pole", "delay")]
        return [POLE] * (not self.is_integrating) + [SECOND_LAG, DELAY, *loads]

    def _range(self, key: Key) -> tuple[float, float, float]:
        """A parameter's lowest and highest value, and the size of a large change in it."""
        name, number = key
        pole, second_lag, delay = self._dynamics(number)
        rows, time = len(self.test), 1 + second_lag + delay
        # In auto, a reading may have moved the valve in its own row. That is not the plant.
        least_delay = float(key == DELAY and self.test.is_in_auto)
        return {
            "pole": (0.1 / rows, _FASTEST_POLE, pole + 1 / rows),
            "second lag": (0, rows, time),
            "delay": (least_delay, rows / 2, time),
        }.get(name, (0, 1, 0.2))

    def _dynamics(self, number: int) -> tuple[float, float, float]:
        values = self.parameters
        return values["pole", number], values["second lag", number], values["delay", number]

    def _best_on_grid(self, number: int) -> Self:
        """One input's pole and whole dead time, without a second lag."""
        rows, best, found = len(self.test), math.inf, self
        least = self._range(("delay", number))[0]
        delays = np.unique(np.geomspace(1, rows / 2, 60).astype(int) - 1 + int(least))
        delayed = np.maximum(self.rows[:, None] - delays, self.first_rows[:, None])
        is_fixed = number == 0 and self.is_integrating
        for pole in [0.0] if is_fixed else np.geomspace(0.5 / rows, 2, 12).tolist():
            fit = self._with({("pole", number): pole, ("second lag", number): 0.0})
            others = np.delete(fit._columns, number, axis=1)
            both = np.column_stack([fit._undelayed(number)[delayed], self.measured])
            both -= others @ (np.linalg.pinv(others, rtol=1e-9) @ both)
            responses, rest = both[:, :-1], both[:, -1]
            explained = (rest @ responses) ** 2 / (np.sum(responses**2, axis=0) + 1e-12)
            # A periodic test fits as well half a period later, with the sign reversed.
            errors = (rest @ rest - explained) * (1 + 0.02 * np.log1p(delays))
            if errors.min() < best:
                best = errors.min()
                found = fit._with({("delay", number): float(delays[errors.argmin()])})
        return found

    def _undelayed(self, number: int) -> np.ndarray:
        """The response to one input's moves since the start of each run, at a slope of one."""
        pole, second_lag, _ = self._dynamics(number)
        responses = []
        for moves in np.split(self.test.inputs[number], np.flatnonzero(self.test.starts)[1:]):
            if self.friction and number == 0:
                moves = self.friction.position(moves)
            response = lfilter([_step_response(pole, 1)], [1, -math.exp(-pole)], moves - moves[0])
            if second_lag:
                # Its input is taken as a straight line between rows, which adds no dead time.
                kept, mean = math.exp(-1 / second_lag), _step_response(1 / second_lag, 1)
                response = lfilter([1 - mean, mean - kept], [1, -kept], response)
            responses.append(response)
        return np.concatenate(responses)

    @cached_property
    def _columns(self) -> np.ndarray:
        """Each input's response, the valve's rate of response for a lead, and the baseline."""
        first, every_row = self.first_rows, np.arange(len(self.test))

        def delayed(number: int, more: float = 0.0) -> np.ndarray:
            then = np.maximum(self.rows - self.parameters["delay", number] - more, first)
            return np.interp(then, every_row, self._undelayed(number))

        columns = [delayed(number) for number in range(len(self.test.inputs))]
        if self.has_lead:
            columns.append(delayed(0, -0.5) - delayed(0, 0.5))
        age, in_run = self.rows - first, self.in_run
        columns += list(in_run)
        if self.baseline != "at rest":
            pole, second_lag, _ = self._dynamics(0)
            slowest = pole / max(pole * second_lag, 1)
            columns += list(in_run * _step_response(slowest, age))
        if self.baseline == "drifting":
            columns.append(age**2 if self.is_integrating else age)
        return np.array(columns, float).T

    def _whitened(self, values: np.ndarray) -> np.ndarray:
        pole, zero = self.parameters[NOISE_POLE], self.parameters[NOISE_ZERO]
        return lfilter([1, -pole], [1, -zero], values)

    @cached_property
    def _coefficients(self) -> np.ndarray:
        columns = self._whitened(self._columns.T)
        sizes = np.sqrt(np.einsum("ij,ij->i", columns, columns)) + 1e-300
        scaled = columns.T / sizes
        return np.linalg.lstsq(scaled, self._whitened(self.measured), rcond=1e-9)[0] / sizes

    @cached_property
    def _innovations(self) -> np.ndarray:
        return self._whitened(self.measured - self.fitted)


def _step_response(pole: float, rows: Signal) -> Signal:
    """Of 1 / (s + pole)."""
    return -np.expm1(-pole * rows) / pole if pole else rows
