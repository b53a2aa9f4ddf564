"""A model at work, one row at a time."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from plantsense.data.lab import LabResults
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.files import PathLike
from plantsense.modelfile import archive
from plantsense.modelfile.codec import stored_form
from plantsense.runtime.block import LearningEngine
from plantsense.runtime.driver import Driver, DriverState
from plantsense.runtime.outputs import STATUS_NAMES
from plantsense.times import Moment, as_datetime, to_micros

MAX_WAITING_RESULTS = 10_000
_KIND = "stream"
OutputT = TypeVar("OutputT")


@stored_form("stream", version=2)
@dataclass(frozen=True)
class SavedStream:
    fingerprint: str  # of its model
    state: DriverState


class Stream(Generic[OutputT]):
    """The state of a running model. Get one from `model.start()`.

    Example:
        >>> stream = load("fineness.psm").start()
        >>> stream.step("2025-03-15 08:00", {"SI101": 41.5, "TI102": 290.0}).estimate
    """

    def __init__(self, driver: Driver, fingerprint: str, output: Callable[..., OutputT]) -> None:
        self._driver, self._fingerprint, self._output = driver, fingerprint, output
        if isinstance(driver.engine, LearningEngine):
            driver.engine.prepare(driver.state.engine)

    @property
    def state(self) -> Any:
        """The engine's own state."""
        return self._driver.state.engine

    @property
    def last_time(self) -> int:
        """Of the last row, in microseconds."""
        return self._driver.state.last_row

    def step(
        self, time: "Moment | None", readings: Mapping[str, Any], *, setpoint: float | None = None
    ) -> OutputT:
        """Take one row and return a named tuple: `time`, the job's outputs, `status`, `reason`.

        A reading that is None, NaN or status text is a bad reading. The outputs of a bad row are
        None. `time` may be None for a model of independent samples.
        """
        driver = self._driver
        bound = driver.preprocessor.binding.from_readings(readings)
        times = np.array([self._micros(time) if driver.preprocessor.period else 0])
        setpoints = None if setpoint is None else np.array([_number(setpoint, "set point")])
        outputs = driver.feed(times, bound, setpoints)
        cells = [_plain(outputs.columns[n].item(), kind) for n, kind in driver.columns.items()]
        return self._output(time, *cells, STATUS_NAMES[outputs.status.item()], outputs.reason[0])

    def add_lab(
        self,
        sampled_at: Moment,
        value: float,
        reported_at: "Moment | None" = None,
        *,
        analysis: str | None = None,
    ) -> None:
        """Give a lab result. It is used from `reported_at` on, or from the next row.

        A `reported_at` that is only a date means the end of that day. The same `sampled_at` again
        replaces the result. `analysis` names an input that comes from the lab; without it the
        result is the target's.
        """
        if not math.isfinite(value := _number(value, "lab result")):
            raise PlantsenseError(f"A lab result must be a finite number, not {value}.")
        self._expect(sampled_at, value, reported_at, analysis)

    def withdraw_lab(
        self,
        sampled_at: Moment,
        reported_at: "Moment | None" = None,
        *,
        analysis: str | None = None,
    ) -> None:
        """Take back the result of a sample, from `reported_at` on, or from the next row."""
        self._expect(sampled_at, math.nan, reported_at, analysis)

    def _expect(
        self, sampled_at: Moment, value: float, reported_at: "Moment | None", analysis: str | None
    ) -> None:
        driver = self._driver
        if not (isinstance(driver.engine, LearningEngine) and driver.preprocessor.period):
            raise PlantsenseError("Only a soft sensor takes lab results, and only one with times.")
        if analysis is not None and analysis not in driver.state.analyses:
            raise unknown_name("lab input", analysis, driver.state.analyses)
        sampled = self._micros(sampled_at)
        reported = max(sampled, driver.state.last_row)
        if reported_at is not None and (reported := self._micros(reported_at, end=True)) < sampled:
            raise PlantsenseError(f"A sample of {sampled_at} cannot be reported at {reported_at}.")
        waiting = driver.state.results if analysis is None else driver.state.analyses[analysis]
        if len(waiting) >= MAX_WAITING_RESULTS:
            raise PlantsenseError(f"{MAX_WAITING_RESULTS} lab results already wait for their rows.")
        result = LabResults(np.array([sampled]), np.array([reported]), np.array([value]))
        driver.expect(result, analysis)

    def snapshot(self) -> bytes:
        """The state as bytes, which `model.start(state)` resumes from."""
        return archive.pack(_KIND, SavedStream(self._fingerprint, self._driver.state))

    def save(self, path: PathLike) -> None:
        archive.write_bytes(path, self.snapshot())

    def _micros(self, moment: "Moment | None", *, end: bool = False) -> int:
        time = as_datetime(moment, end=end)
        self._driver.agree_on_zone(time.tzinfo is not None)
        return to_micros(time)


def read_state(source: bytes | PathLike, fingerprint: str) -> DriverState:
    """What `snapshot` or `save` wrote, if the model with this fingerprint wrote it."""
    name = "The saved state" if isinstance(source, bytes) else str(source)

    def require_stream(kind: str) -> None:
        if kind != _KIND:
            raise PlantsenseError(f"{name} is not the state of a stream.")

    packed = source if isinstance(source, bytes) else archive.read_bytes(source)
    saved = archive.unpack(packed, name, require_stream, SavedStream)
    if saved.fingerprint != fingerprint:
        raise PlantsenseError(f"{name} belongs to another model; start this one afresh.")
    return saved.state


def _plain(cell: Any, kind: type) -> Any:
    return None if cell is None or cell != cell else kind(cell)


def _number(value: Any, what: str) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise PlantsenseError(f"A {what} must be a number, not {value!r}.") from None
