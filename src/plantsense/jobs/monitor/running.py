"""What a monitor offers the live runner, beside its outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plantsense.data.tags import match_tags
from plantsense.errors import PlantsenseError
from plantsense.jobs.monitor.accepting import (
    acceptance,
    accepted_rows,
    named_tags,
    recent_peaks,
    without,
)
from plantsense.jobs.monitor.charts.engine import ChartMonitor, ChartMonitorState
from plantsense.jobs.monitor.episodes import EpisodeLog, split_tags
from plantsense.jobs.monitor.findings import Acceptance
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.runtime.stream import Stream


@dataclass
class SecondFaults:
    """The `FaultCounter` of a monitor."""

    log: EpisodeLog
    period: int  # The log counts the model's rows, and a live cycle may be much shorter.
    last_row: int = -1

    def new_fault(self, time: int, output: Mapping[str, Any]) -> str:
        is_new_row, self.last_row = time // self.period > self.last_row, time // self.period
        if not is_new_row or not ((before := self.log.ongoing) or output["alarm"]):
            return ""
        score, alarm = (np.array([output[name]], float) for name in ("score", "alarm"))
        self.log.extend(np.array([time]), score, alarm, np.array([output["suspects"]], object))
        starts = {each.start for each in before}
        new = [each for each in self.log.ongoing if each.start not in starts]
        return ";".join(new[-1].suspects) if before and new else ""


@dataclass
class RunningChanges:
    """The `ChangeList` of a monitor."""

    engine: ChartMonitor
    preprocessor: Preprocessor
    stream: Stream[Any]

    def changes(self) -> dict[str, str]:
        found = self.engine.changes(self._state, self.preprocessor.tags)
        return {each.tag: each.describe(self.preprocessor.zone) for each in found}

    def suspects(self, output: Mapping[str, Any]) -> list[str]:
        return split_tags(output["suspects"] or "", self.preprocessor.tags)

    def accepted(self) -> list[str]:
        return [each.describe(self.preprocessor.zone) for each in self._state.acceptances]

    def accept(self, tags: Sequence[str], output: Mapping[str, Any], note: str) -> None:
        if output["status"] == "bad":
            raise PlantsenseError("The monitor has no answer now, so nothing can be accepted.")
        state, known, end = self._state, self.preprocessor.tags, self.stream.last_time
        charts = self.engine.charts
        start = end - accepted_rows(charts.adaptation) * self.preprocessor.period_micros
        peaks = [
            recent_peaks(charts.adaptation, bank, running, int(state.charts.rows[0]))
            for bank, running in (
                (charts.each, state.charts.each),
                (charts.joint, state.charts.joint),
            )
        ]
        chosen, named = match_tags(tags, [*known]), named_tags(output, known)
        new = acceptance(state.acceptances, known, chosen, named, (start, end), peaks, note)
        self._keep([*state.acceptances, new])

    def undo(self, number: int) -> None:
        self._keep(without(self._state.acceptances, number))

    @property
    def _state(self) -> ChartMonitorState:
        state: ChartMonitorState = self.stream.state
        return state

    def _keep(self, acceptances: list[Acceptance]) -> None:
        self._state.acceptances = acceptances
        self.engine.apply_acceptances(self._state)
        self.engine.note_changes(self._state, self.preprocessor.tags)
