"""Dosing a batch through an on/off valve, from one logged titration."""

import math
from typing import Any, Self

import numpy as np
import polars as pl

from plantsense.data.table import tags_of
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.io.reading import as_table
from plantsense.jobs.controller.curve import Curve
from plantsense.text import number, text_table

# A batch cannot be un-dosed. With this share of what seems to be left, even one that needs only
# half the reagent of the logged batch is not overshot.
SHARE = 0.45
FEWEST_ROWS, MOST_DOSES = 8, 50


class BatchDoser:
    """Learns the titration curve of a batch, and gives the seconds for which to open the valve.

    Args:
        seconds: The column of the total time for which the valve has been open.
        controlled: The column of the settled measurement.
        tolerance: How near the target is near enough; by default 1% of the logged range.

    Dose, let the batch mix, measure and ask again, until the answer is zero.
    """

    def __init__(self, seconds: str, controlled: str, tolerance: float | None = None) -> None:
        self.seconds, self.controlled, self.tolerance = seconds, controlled, tolerance

    def fit(self, data: Any) -> Self:
        from sklearn.model_selection import KFold

        from plantsense.methods import ClusteringRBF

        if self.tolerance is not None and not 0 < self.tolerance < math.inf:
            raise PlantsenseError(f"The tolerance must be above zero, not {self.tolerance}.")
        seconds, measured = self._columns(as_table(data))
        network = ClusteringRBF(monotone=True, cv=KFold(FEWEST_ROWS, shuffle=True, random_state=0))
        network.fit(seconds[:, None], measured)
        errors = network.predict(seconds[:, None]) - measured
        self.noise_ = 1.5 * float(np.median(np.abs(errors)))
        if not errors.std() < 0.2 * measured.std():
            raise PlantsenseError(
                f"{self.controlled} does not steadily rise or fall with {self.seconds}; log one "
                "batch, letting it settle after each small dose."
            )
        grid = np.linspace(seconds.min(), seconds.max(), 1000)
        fitted = network.predict(grid[:, None])
        self.sign_ = float(np.sign(fitted[-1] - fitted[0]))
        rising = np.maximum.accumulate(self.sign_ * fitted)
        self.curve_ = Curve(rising + np.linspace(0, 1e-6 * np.ptp(fitted), len(grid)), grid)
        self.covered_ = float(fitted.min()), float(fitted.max())
        self.tolerance_ = self.tolerance or 0.01 * float(np.ptp(fitted))
        return self

    def remaining(self, now: float, target: float) -> float:
        """The seconds of dosing that took the logged batch from `now` to `target`."""
        low, high = self.covered_
        if not low <= target <= high:
            raise PlantsenseError(
                f"The target {target:g} is outside the logged range of {low:.4g} to {high:.4g}."
            )
        if not math.isfinite(now):
            raise PlantsenseError(f"The batch's {self.controlled} must be a number, not {now}.")
        # A batch that starts before the log does is dosed as the logged one was at its start.
        start, end = np.interp(self.sign_ * np.array([now, target]), self.curve_.xs, self.curve_.ys)
        return max(float(end - start), 0.0)

    def dose(self, now: float, target: float) -> float:
        """The seconds of the next dose: zero once the batch is at the target, or past it."""
        remaining = self.remaining(now, target)
        if self.sign_ * (target - now) <= self.tolerance_:
            return 0.0
        # Where the curve is flat, a small error in the reading is many seconds.
        doubt = min(3 * self.noise_, abs(target - now) / 4)
        return SHARE * min(remaining, self.remaining(now + self.sign_ * doubt, target))

    def plan(self, now: float, target: float) -> pl.DataFrame:
        """Each dose and the reading after it, if the batch is just like the logged one."""
        doses: list[tuple[float, float]] = []
        while len(doses) < MOST_DOSES and (seconds := self.dose(now, target)):
            dosed = np.interp(self.sign_ * now, self.curve_.xs, self.curve_.ys) + seconds
            now = self.sign_ * self.curve_.inverse.at(float(dosed))
            doses.append((seconds, now))
        return pl.DataFrame(doses, {"seconds": float, "expected": float}, orient="row")

    def advice(self, now: float, target: float) -> str:
        """The next dose in words, and the plan."""
        plan = self.plan(now, target)
        if plan.is_empty():
            where = "at" if abs(target - now) <= self.tolerance_ else "past"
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
