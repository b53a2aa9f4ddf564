"""What the driver hands to an engine, and what it asks of one."""

from dataclasses import dataclass
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from plantsense.data.lab import LabResults
from plantsense.runtime.outputs import Outputs


@dataclass(slots=True)
class Block:
    """Consecutive rows on the model's grid.

    `values` (rows × tags) is always finite: a missing reading is replaced by the last good one,
    or by the tag's median. `quality` says which, with the codes of `runtime.limits`.
    """

    tags: tuple[str, ...]
    times: np.ndarray  # microseconds since 1970
    values: np.ndarray
    quality: np.ndarray
    setpoints: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        setpoints = None if self.setpoints is None else self.setpoints[rows]
        cells = self.values[rows], self.quality[rows]
        return type(self)(self.tags, self.times[rows], *cells, setpoints)


class Engine(Protocol):
    """Frozen parameters, as a stored form that holds every number that decides the outputs.

    All that changes lives in the state.
    """

    def start(self) -> Any:
        """A new state: a stored form of bounded size."""

    def restart(self, state: Any) -> None:
        """Forget recent rows. Called before the first row and after each break in time."""

    def run(self, state: Any, block: Block) -> Outputs:
        """One answer per row, the same however the rows are cut into blocks."""


@runtime_checkable
class LearningEngine(Engine, Protocol):
    """An engine that takes lab results."""

    def prepare(self, state: Any) -> None:
        """Do now the work that would otherwise slow the first step."""

    def receive(self, state: Any, results: LabResults) -> np.ndarray:
        """See the results of the next block, each `reported` at the first row that may use it.

        The mask says which to `learn`. The block is cut at each of those.
        """

    def learn(self, state: Any, sampled: int, value: float) -> None:
        """Take a result, some time after the first row stamped at or after `sampled` has run.

        NaN withdraws the result of that sample.
        """
