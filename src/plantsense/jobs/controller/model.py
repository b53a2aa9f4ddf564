"""The controller as users see it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from plantsense.data.options import Selection
from plantsense.data.table import Source, Table
from plantsense.errors import PlantsenseError
from plantsense.io.reading import as_table
from plantsense.jobs.capabilities import ControlLoop
from plantsense.jobs.controller import report
from plantsense.jobs.controller.engine import VALVE, ControllerEngine
from plantsense.jobs.controller.evaluation import ControllerEvaluation
from plantsense.jobs.controller.options import ControllerOptions
from plantsense.jobs.controller.simulation.result import SimulationResult
from plantsense.jobs.controller.simulation.simulator import THE_MODEL, LoopSimulator
from plantsense.jobs.controller.training import loop_training
from plantsense.jobs.model import Model
from plantsense.jobs.provenance import Provenance
from plantsense.plants.loop import LoopPlant
from plantsense.reports.page import Page, Section
from plantsense.reports.wording import ON_NEW_ROWS
from plantsense.runtime.outputs import Status
from plantsense.runtime.preprocessing import Preprocessor


class ControllerOutput(NamedTuple):
    """One row of a controller. `output` is where the valve should go."""

    time: Any  # as it was given
    output: float | None
    status: Status
    reason: str


class Controller(
    ControllerOptions, Model[ControllerEngine, ControllerEvaluation, ControllerOutput]
):
    """Learns a loop from a step test, and then says where the valve should go.

    It is internal model control of one valve and one measurement. `fit` raises PlantsenseError
    if the data cannot tell how the plant responds, and for a plant that does not settle by itself.

    Example:
        >>> controller = Controller("pH", "base", limits=(0, 30)).fit("ph-steps.csv")
        >>> stream = controller.start()
        >>> stream.step("2025-01-01 08:00", {"pH": 7.0, "base": 15.6}, setpoint=8.5).output
        15.6
    """

    output_type = ControllerOutput
    needs_shutdowns = True

    def fit(self, data: Source) -> Self:
        # This imports SciPy's solvers, which a running controller does not need.
        from plantsense.jobs.controller.fitting import fit_controller

        self.check_options()
        training = loop_training(as_table(data), self.selection(), self._roles)
        engine, evaluation = fit_controller(training, self)
        preprocessor = _with_valve_limits(training.preprocessor, engine.law.limits)
        return self._keep_fit(preprocessor, engine, evaluation, Provenance.of(training))

    def predict_batches(
        self, tables: Iterable[Table], lab: Source | None = None
    ) -> Iterator[pl.DataFrame]:
        """`predict` for consecutive pieces of one table, which need not fit in memory."""
        return super().predict_batches(_carried_on(tables, self.control_loop.setpoint_column), lab)

    def _evaluate(
        self, table: Table, lab: Source | None, events: Source | None
    ) -> ControllerEvaluation:
        """The fit's evaluation, with the free run taken over newer data."""
        from plantsense.jobs.controller.fitting import newer_free_run

        selection = Selection(derive=self.derive, when=self.when)
        training, fitted = loop_training(table, selection, self._roles), self.evaluation_
        unseen = ~self.fitted_.preprocessor.is_trained(training.block.times)
        mean = float(fitted.curve.rows_measurement.mean())
        run = newer_free_run(self.engine_.law.process, training, unseen, mean)
        return replace(fitted, free_run=run)

    def simulate(
        self,
        plant: LoopPlant | None = None,
        *,
        setpoints: Sequence[float] = (),
        gain_factor: float = 1.0,
        delay_factor: float = 1.0,
    ) -> SimulationResult:
        """Set-point and load changes in closed loop, beside a PID tuned on that same trial.

        Without a `plant` from `plantsense.plants` it runs on the learned model, whose gain and
        dead time are multiplied by the factors. `setpoints` replace the usual trial.
        """
        if not (0.1 <= gain_factor <= 10 and 0 <= delay_factor <= 10):
            raise PlantsenseError(
                "The gain factor must be 0.1 to 10, and the delay factor 0 to 10."
            )
        law, factors = self.engine_.law, (gain_factor, delay_factor)
        if plant is None:
            simulator = LoopSimulator.on_model(
                law, self._roles, self.calm, self.adapt, setpoints, *factors
            )
            wrong = f" with {gain_factor:g} times its gain and {delay_factor:g} times its dead time"
            name = THE_MODEL + ("" if factors == (1, 1) else wrong)
        elif factors == (1, 1):
            simulator = LoopSimulator.on_plant(
                law, plant, self.disturbances, self.calm, self.adapt, setpoints
            )
            name = plant.title
        else:
            raise PlantsenseError("The gain and delay factors are for the learned model only.")
        return SimulationResult(**vars(simulator.trial(name)))

    @property
    def _roles(self) -> tuple[str, ...]:
        return self.controlled, self.manipulated, *self.disturbances

    @property
    def control_loop(self) -> ControlLoop:
        limits = self.engine_.law.limits
        return ControlLoop(
            self.controlled, self.manipulated, limits, self.rate_limit, self.setpoint
        )

    def evidence(
        self, evaluation: ControllerEvaluation, preprocessor: Preprocessor
    ) -> list[Section]:
        return [Section(ON_NEW_ROWS, "", [report.free_run_chart(evaluation, preprocessor)])]

    def _own_page(self) -> Page:
        return report.controller_page(self.evaluation_, self.fitted_.preprocessor)

    def _setpoints(self, table: Table) -> np.ndarray | None:
        tag = self.control_loop.setpoint_column
        if tag in table.columns:
            # A set point is often stored only when it changes.
            return table[tag].cast(pl.Float64, strict=False).forward_fill().to_numpy()
        if isinstance(self.setpoint, str | None):
            raise PlantsenseError(
                f"The data has no column {tag!r} with the set point; add one, or fit with "
                "--setpoint and a number or a tag."
            )
        return None


def _carried_on(tables: Iterable[Table], tag: str) -> Iterator[Table]:
    """Each piece starts with the tag's last value, in case that is stored only when it changes."""
    last = None
    for table in tables:
        if tag in table.columns and table.height:
            column = table[tag]
            if last is not None and column[0] is None:
                column = column.clone().scatter(0, last)
                table = Table.of(table.with_columns(column), table.about)
            last = column.drop_nulls().last()
        yield table


def _with_valve_limits(preprocessor: Preprocessor, limits: tuple[float, float]) -> Preprocessor:
    """What the valve can read is set by its limits, and not by how far the test took it."""
    usual, (low, high) = preprocessor.limits, limits
    lowest, highest = usual.lowest.copy(), usual.highest.copy()
    lowest[VALVE], highest[VALVE] = low - (high - low), high + (high - low)
    ramp_after = usual.ramp_after.copy()
    ramp_after[VALVE] = np.inf  # A valve at its rate limit moves in a straight line.
    usual = replace(usual, lowest=lowest, highest=highest, ramp_after=ramp_after)
    return replace(preprocessor, limits=usual)
