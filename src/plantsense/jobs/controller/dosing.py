"""Dosing a batch through an on/off valve, from one logged titration."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from plantsense.data.table import Source, tags_of
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.files import PathLike
from plantsense.io.reading import as_table
from plantsense.jobs.controller.curve import MonotoneCurve
from plantsense.jobs.controller.options import DoserOptions
from plantsense.modelfile import archive
from plantsense.modelfile.codec import stored_form
from plantsense.options import options_of
from plantsense.options.declaration import describe
from plantsense.text import number, text_table

FEWEST_ROWS, MOST_PLANNED_DOSES = 8, 50
_KIND = "doser"


@stored_form(_KIND, version=1)
@dataclass(frozen=True)
class FittedDoser:
    """All that a doser's file holds."""

    options: dict[str, Any]  # as they were at the fit
    sign: float  # 1 if dosing raises the measurement, else -1
    curve: MonotoneCurve  # from sign × measurement to the total seconds dosed
    covered: tuple[float, float]
    noise: float
    tolerance: float
    # A dose cannot be taken back. With this share of the remaining time, even a batch that needs
    # only half the reagent of the logged batch is not overshot.
    dose_share: float = 0.45
    noise_sigmas: float = 3.0  # the error that is assumed in a reading
    max_error_share: float = 0.25  # limits that error, as a share of the distance to the target

    def __post_init__(self) -> None:
        if not (abs(self.sign) == 1 and self.tolerance > 0 and 0 < self.dose_share <= 1):
            raise ValueError("impossible doser")

    def seconds_at(self, reading: float) -> float:
        """A batch that starts before the log does is dosed as the logged one was at its start."""
        return float(np.interp(self.sign * reading, self.curve.xs, self.curve.ys))


class BatchDoser(DoserOptions):
    """Learns the titration curve of a batch, and gives the seconds for which to open the valve.

    Dose, let the batch mix, measure and ask again, until the dose is zero. PlantsenseError is
    raised for a titration that does not steadily rise or fall, and for a target outside it.

    Example:
        >>> doser = BatchDoser("dosed_seconds", "pH").fit(read("ph-batch.csv", time="none"))
        >>> seconds = doser.dose(now=3, target=7)
    """

    __doc__ = f"{__doc__}{describe(DoserOptions)}"
    _fitted: FittedDoser | None = None

    def fit(self, data: Source) -> Self:
        from sklearn.model_selection import KFold

        from plantsense.methods import ClusteringRBF

        self.check_options()
        seconds, measured = self._columns(as_table(data))
        network = ClusteringRBF(monotone=True, cv=KFold(FEWEST_ROWS, shuffle=True, random_state=0))
        network.fit(seconds[:, None], measured)
        errors = network.predict(seconds[:, None]) - measured
        if not errors.std() < 0.2 * measured.std():
            raise PlantsenseError(
                f"{self.controlled} does not steadily rise or fall with {self.seconds}; log one "
                "batch, letting it settle after each small dose."
            )
        grid = np.linspace(seconds.min(), seconds.max(), 1000)
        fitted = network.predict(grid[:, None])
        sign = float(np.sign(fitted[-1] - fitted[0]))
        rising = np.maximum.accumulate(sign * fitted)
        self._fitted = FittedDoser(
            options=self.get_params(),
            sign=sign,
            curve=MonotoneCurve(rising + np.linspace(0, 1e-6 * np.ptp(fitted), len(grid)), grid),
            covered=(float(fitted.min()), float(fitted.max())),
            noise=1.5 * float(np.median(np.abs(errors))),
            tolerance=self.tolerance or 0.01 * float(np.ptp(fitted)),
        )
        return self

    @property
    def fitted_(self) -> FittedDoser:
        if self._fitted is None:
            raise PlantsenseError("This doser has not been fitted yet; call fit first.")
        return self._fitted

    def save(self, path: PathLike) -> None:
        archive.write_bytes(path, self.to_bytes())

    def to_bytes(self) -> bytes:
        return archive.pack(_KIND, self.fitted_)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a doser that `save` or `plantsense dose -o` wrote."""

        def require_doser(kind: str) -> None:
            if kind != _KIND:
                raise PlantsenseError(f"{path} holds a {kind}, not a doser.")

        fitted = archive.unpack(archive.read_bytes(path), str(path), require_doser, FittedDoser)
        archive.require_known(fitted.options, options_of(DoserOptions), str(path))
        with archive.refusing_damage(str(path)):
            doser = cls(**fitted.options)
        doser._fitted = fitted
        return doser

    def remaining(self, now: float, target: float) -> float:
        """The seconds of dosing that took the logged batch from `now` to `target`."""
        low, high = self.fitted_.covered
        if not low <= target <= high:
            raise PlantsenseError(
                f"The target {target:g} is outside the logged range of {low:.4g} to {high:.4g}."
            )
        if not math.isfinite(now):
            raise PlantsenseError(f"The batch's {self.controlled} must be a number, not {now}.")
        return max(self.fitted_.seconds_at(target) - self.fitted_.seconds_at(now), 0.0)

    def dose(self, now: float, target: float) -> float:
        """The seconds of the next dose: zero once the batch is at the target, or past it."""
        fitted, remaining = self.fitted_, self.remaining(now, target)
        if fitted.sign * (target - now) <= fitted.tolerance:
            return 0.0
        # Where the curve is flat, a small error in the reading is many seconds.
        error = min(fitted.noise_sigmas * fitted.noise, fitted.max_error_share * abs(target - now))
        return fitted.dose_share * min(remaining, self.remaining(now + fitted.sign * error, target))

    def plan(self, now: float, target: float) -> pl.DataFrame:
        """Each dose and the reading after it, if the batch is just like the logged one."""
        doses: list[tuple[float, float]] = []
        while len(doses) < MOST_PLANNED_DOSES and (seconds := self.dose(now, target)):
            dosed = self.fitted_.seconds_at(now) + seconds
            now = self.fitted_.sign * self.fitted_.curve.inverse.at(dosed)
            doses.append((seconds, now))
        return pl.DataFrame(doses, {"seconds": float, "expected": float}, orient="row")

    def advice(self, now: float, target: float) -> str:
        """The next dose in words, and the plan."""
        plan = self.plan(now, target)
        if plan.is_empty():
            where = "at" if abs(target - now) <= self.fitted_.tolerance else "past"
            return f"Do not dose: {self.controlled} is {where} the target."
        rows = [[str(n), *map(number, row)] for n, row in enumerate(plan.rows(), 1)]
        return (
            f"Dose for {rows[0][1]} s, let the batch mix, then measure and ask again.\n"
            f"The logged batch needed {number(self.remaining(now, target))} s from here, like so:\n"
            + text_table(["dose", "seconds", self.controlled], rows)
        )

    def _columns(self, table: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        names = self.seconds, self.controlled
        for name in names:
            if name not in tags_of(table):
                raise unknown_name("column", name, tags_of(table))
        both = np.array([table[name].cast(pl.Float64, strict=False).to_numpy() for name in names])
        seconds, measured = both[:, np.isfinite(both).all(axis=0)]
        if len(np.unique(seconds)) < FEWEST_ROWS or self.seconds == self.controlled:
            raise PlantsenseError(
                f"A titration needs {self.controlled} after at least {FEWEST_ROWS} different doses."
            )
        return seconds, measured
