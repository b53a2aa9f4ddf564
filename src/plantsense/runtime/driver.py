"""The one path from rows to outputs, for tables, single steps and live runs alike."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, cast

import numpy as np

from plantsense.data.lab import LabResults
from plantsense.errors import PlantsenseError
from plantsense.modelfile.codec import stored_form
from plantsense.runtime.binding import Arrays
from plantsense.runtime.block import Block, Engine, LearningEngine
from plantsense.runtime.outputs import UNCERTAIN, Columns, Outputs
from plantsense.runtime.preprocessing import Preprocessor, PreprocessorState
from plantsense.runtime.shutdown import REASONS
from plantsense.times import NEVER, format_time


@stored_form("driver state", version=2)
@dataclass
class DriverState:
    preprocessor: PreprocessorState
    engine: Any
    last_output: Outputs
    results: LabResults = field(default_factory=LabResults)
    analyses: dict[str, LabResults] = field(default_factory=dict)
    last_row: int = NEVER  # the time of the last row given
    last_step: int = NEVER  # and of the last one the engine ran
    zoned: bool | None = None


class Driver:
    """Cuts rows into blocks at gaps and lab arrivals, and hands them to an engine."""

    def __init__(
        self,
        preprocessor: Preprocessor,
        engine: Engine,
        columns: Columns,
        state: DriverState | None = None,
        caution: str = "",
    ) -> None:
        """With a `caution`, every answer is `uncertain` for that reason."""
        self.caution = caution
        self.preprocessor, self.engine, self.columns = preprocessor, engine, columns
        self.state = state or DriverState(
            preprocessor.start(),
            engine.start(),
            Outputs.refused(columns, 1, "no rows yet"),
            analyses={name: LabResults() for name in preprocessor.binding.analyses},
        )

    def expect(self, results: LabResults, analysis: str | None = None) -> None:
        """Queue results of the target, or of an analysis that is an input, until they are due."""
        if analysis is None:
            self.state.results = self.state.results.adding(results)
        else:
            self.state.analyses[analysis] = self.state.analyses[analysis].adding(results)

    def agree_on_zone(self, zoned: bool) -> None:
        if self.state.zoned is not None:
            require_same_clock(self.state.zoned, zoned)
        self.state.zoned = zoned

    def feed(
        self, times: np.ndarray, readings: Arrays | np.ndarray, setpoints: np.ndarray | None = None
    ) -> Outputs:
        """One answer for each row. `readings` are arrays by tag, or the bound matrix."""
        first, last = int(times[0]), int(times[-1])
        if self.preprocessor.period and first <= self.state.last_row:
            zone = "UTC" if self.state.zoned else None
            raise PlantsenseError(
                f"Time must move forward, but {format_time(first, zone)} came after "
                f"{format_time(self.state.last_row, zone)}."
            )
        values, condition = self._bind(times, readings)
        outputs = self._answer_while_running(condition, times, values, setpoints)
        trained = self.preprocessor.trained
        if trained and first <= trained[1] and trained[0] <= last:
            outputs.flag(self.preprocessor.is_trained(times), UNCERTAIN, "trained")
        outputs.empty_bad_rows()
        if self.caution:
            outputs.flag_answers(self.caution)
        self.state.last_row = last
        return outputs

    def _bind(
        self, times: np.ndarray, readings: Arrays | np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        if isinstance(readings, np.ndarray):
            return readings, None
        for name, max_age in self.preprocessor.binding.analyses.items():
            results = self.state.analyses[name]
            readings = readings | {name: results.latest(times, max_age)}
            # Twice the age: an expired result must still outrank an older one that comes late.
            self.state.analyses[name] = results[results.sampled + 2 * max_age >= times[-1]]
        return self.preprocessor.binding.matrix(readings)

    def _answer_while_running(
        self,
        condition: np.ndarray | None,
        times: np.ndarray,
        values: np.ndarray,
        setpoints: np.ndarray | None,
    ) -> Outputs:
        """The engine sees no row in which `when` is false or the plant is shut down."""
        when, rule = self.preprocessor.binding.when, self.preprocessor.shutdown
        stops = {} if condition is None else {f"not running: needs {when}": condition == 0}
        if rule is not None:
            phases = rule.phases(self.state.preprocessor.shutdown, times, values)
            if np.count_nonzero(phases):
                stops = {reason: phases == phase for phase, reason in REASONS.items()} | stops
        stops = {reason: rows for reason, rows in stops.items() if np.count_nonzero(rows)}
        if not stops:
            outputs = self._answer(times, values, setpoints)
        else:
            running = ~np.any([*stops.values()], axis=0)
            parts = [Outputs.refused(self.columns, 1, reason) for reason in stops]
            source = len(parts) + running.cumsum() - 1
            for number, rows in enumerate(stops.values()):
                source[rows] = number
            if running.any():
                setpoints = None if setpoints is None else setpoints[running]
                parts.append(self._answer(times[running], values[running], setpoints))
            outputs = Outputs.joined(parts)[source]
        if condition is not None:
            outputs.flag(np.isnan(condition), UNCERTAIN, f"cannot tell whether {when}")
        return outputs

    def _answer(
        self, times: np.ndarray, values: np.ndarray, setpoints: np.ndarray | None
    ) -> Outputs:
        """A row between two steps of the grid repeats the answer of the step before it."""
        block, starts, steps = self.preprocessor.process(
            self.state.preprocessor, times, values, setpoints
        )
        parts = self._run(block, starts) if len(block) else []
        if steps is None:
            outputs = Outputs.joined(parts)
        else:
            outputs = Outputs.joined([self.state.last_output, *parts])[steps.cumsum()]
        self.state.last_output = outputs.last()
        if steps is not None:
            outputs.flag(steps > 1, UNCERTAIN, "rows are missing before this one")
        return outputs

    def _run(self, block: Block, starts: list[int]) -> list[Outputs]:
        engine, state = self.engine, self.state.engine
        due = self._take_due_results(block.times)
        self.state.last_step = int(block.times[-1])
        if not (starts or due):
            return [engine.run(state, block)]
        parts, breaks = [], set(starts)
        for first, end in pairwise(sorted({0, len(block), *breaks, *due})):
            for sampled, value in due.get(first, ()):
                cast(LearningEngine, engine).learn(state, sampled, value)
            if first in breaks:
                engine.restart(state)
            parts.append(engine.run(state, block[first:end]))
        return parts

    def _take_due_results(self, times: np.ndarray) -> dict[int, list[tuple[int, float]]]:
        """The results that become known within these rows, by the row they come before."""
        results = self.state.results
        if not len(results) or results.reported[0] > times[-1]:
            return {}
        rows = results.first_rows(times, self.state.last_step)
        taken = rows < len(times)
        self.state.results = results[~taken]
        order = np.flatnonzero(taken)[np.argsort(rows[taken], kind="stable")]
        now = LabResults(results.sampled[order], times[rows[order]], results.values[order])
        chosen = cast(LearningEngine, self.engine).receive(self.state.engine, now)
        due: dict[int, list[tuple[int, float]]] = {}
        columns = (column[chosen].tolist() for column in (rows[order], now.sampled, now.values))
        for row, sampled, value in zip(*columns, strict=True):
            due.setdefault(row, []).append((sampled, value))
        return due


def require_same_clock(one_is_zoned: bool, other_is_zoned: bool) -> None:
    if one_is_zoned != other_is_zoned:
        raise PlantsenseError(
            "Some times have a time zone and others have none, so they cannot be lined up; "
            "say where the plant is with --timezone (timezone= in Python)."
        )
