"""The one path from rows to answers, for tables, single steps and live runs alike."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, cast

import numpy as np

from plantsense.core.answers import UNCERTAIN, Answers, Columns
from plantsense.core.arrivals import Arrivals
from plantsense.core.binding import Arrays
from plantsense.core.block import Block, Engine, LearningEngine
from plantsense.core.clock import format_time
from plantsense.core.intake import Intake, IntakeState
from plantsense.core.storage import stored
from plantsense.dynamics.pacing import NEVER
from plantsense.errors import PlantsenseError


@stored("driver state")
@dataclass
class DriverState:
    intake: IntakeState
    engine: Any
    last_answer: Answers
    results: Arrivals = field(default_factory=Arrivals)
    analyses: dict[str, Arrivals] = field(default_factory=dict)
    last_row: int = NEVER  # the time of the last row given
    last_step: int = NEVER  # and of the last one the engine ran
    zoned: bool | None = None


class Driver:
    """Cuts rows into blocks at gaps and lab arrivals, and hands them to an engine."""

    def __init__(
        self, intake: Intake, engine: Engine, columns: Columns, state: DriverState | None = None
    ) -> None:
        self.intake, self.engine, self.columns = intake, engine, columns
        self.state = state or DriverState(
            intake.start(),
            engine.start(),
            Answers.refused(columns, 1, "no rows yet"),
            analyses={name: Arrivals() for name in intake.binding.analyses},
        )

    def expect(self, results: Arrivals, analysis: str | None = None) -> None:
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
    ) -> Answers:
        """One answer for each row. `readings` are arrays by tag, or the bound matrix."""
        first, last = int(times[0]), int(times[-1])
        if self.intake.period and first <= self.state.last_row:
            zone = "UTC" if self.state.zoned else None
            raise PlantsenseError(
                f"Time must move forward, but {format_time(first, zone)} came after "
                f"{format_time(self.state.last_row, zone)}."
            )
        values, condition = self._bind(times, readings)
        if condition is None:
            answers = self._answer(times, values, setpoints)
        else:
            answers = self._answer_when(condition, times, values, setpoints)
        trained = self.intake.trained
        if trained and first <= trained[1] and trained[0] <= last:
            answers.flag(self.intake.is_trained(times), UNCERTAIN, "trained")
        answers.empty_bad_rows()
        self.state.last_row = last
        return answers

    def _bind(
        self, times: np.ndarray, readings: Arrays | np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        if isinstance(readings, np.ndarray):
            return readings, None
        for name, max_age in self.intake.binding.analyses.items():
            results = self.state.analyses[name]
            readings = readings | {name: results.latest(times, max_age)}
            # Twice the age: an expired result must still outrank an older one that comes late.
            self.state.analyses[name] = results[results.sampled + 2 * max_age >= times[-1]]
        return self.intake.binding.matrix(readings)

    def _answer_when(
        self,
        condition: np.ndarray,
        times: np.ndarray,
        values: np.ndarray,
        setpoints: np.ndarray | None,
    ) -> Answers:
        when, running = self.intake.binding.when, condition != 0
        count = np.count_nonzero(running)
        parts = []
        if count:
            setpoints = None if setpoints is None else setpoints[running]
            parts.append(self._answer(times[running], values[running], setpoints))
            parts[0].flag(np.isnan(condition[running]), UNCERTAIN, f"cannot tell whether {when}")
        if count == len(times):
            return parts[0]
        parts.append(Answers.refused(self.columns, 1, f"not running: needs {when}"))
        return Answers.joined(parts)[np.where(running, running.cumsum() - 1, count)]

    def _answer(
        self, times: np.ndarray, values: np.ndarray, setpoints: np.ndarray | None
    ) -> Answers:
        """A row between two steps of the grid repeats the answer of the step before it."""
        block, starts, steps = self.intake.admit(self.state.intake, times, values, setpoints)
        parts = self._run(block, starts) if len(block) else []
        if steps is None:
            answers = Answers.joined(parts)
        else:
            answers = Answers.joined([self.state.last_answer, *parts])[steps.cumsum()]
        self.state.last_answer = answers.last()
        if steps is not None:
            answers.flag(steps > 1, UNCERTAIN, "rows are missing before this one")
        return answers

    def _run(self, block: Block, starts: list[int]) -> list[Answers]:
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
        self.state.results, now = results[~taken], results[taken]
        due: dict[int, list[tuple[int, float]]] = {}
        columns = rows[taken].tolist(), now.sampled.tolist(), now.values.tolist()
        for row, sampled, value in zip(*columns, strict=True):
            due.setdefault(row, []).append((sampled, value))
        return due


def require_same_clock(one_is_zoned: bool, other_is_zoned: bool) -> None:
    if one_is_zoned != other_is_zoned:
        raise PlantsenseError(
            "Some times have a time zone and others have none, so they cannot be lined up; "
            "say where the plant is with --timezone (timezone= in Python)."
        )
