"""Noticing the periods in which a model had no readings, so that history can fill them."""

from collections.abc import Iterable
from dataclasses import dataclass

from plantsense.live.deployment import Deployment, has_no_input
from plantsense.live.journal_reader import Checkpoint, JournalReader, Values
from plantsense.live.model_config import ModelConfig
from plantsense.live.timestamps import SECOND
from plantsense.times import NEVER

_SHORTEST_GAP = 30 * SECOND  # unless a shorter one already restarts the model's filters


@dataclass
class Gap:
    """Between two cycles with readings. A new model's gap is all the time before its first."""

    start: int
    checkpoint: Checkpoint | None  # from before the gap; None for a new model
    end: int | None = None  # None while it lasts


class GapWatch:
    """For one model. A second gap joins the first, if that is not filled yet."""

    def __init__(self, config: ModelConfig, last_reading: int) -> None:
        self.config, self._last_reading = config, last_reading
        self.gap: Gap | None = None
        a_break = config.model.fitted_.preprocessor.gap_micros
        self._longest_silence = min(max(2 * config.period, _SHORTEST_GAP), a_break)
        self._can_be_filled = _can_use_history(config)

    def observe(self, time: int, values: Values, reader: JournalReader) -> None:
        if not self._can_be_filled:
            return
        has_reading = not has_no_input(self.config, values)
        is_long = time - self._last_reading > self._longest_silence
        if self.gap is None and (is_long or not has_reading):
            is_new = self._last_reading == NEVER
            self.gap = Gap(
                self._last_reading, None if is_new else reader.checkpoint(self.config.name)
            )
        if self.gap and is_long:
            self.gap.end = time if has_reading else None
        elif self.gap and has_reading and self.gap.end is None:
            self.gap = None  # too short to matter
        if has_reading:
            self._last_reading = time


class GapWatches:
    def __init__(self, deployments: Iterable[Deployment], reader: JournalReader, now: int) -> None:
        """A model that was installed before `now` has resumed, and is not new."""
        self._deployments, self._reader = [*deployments], reader
        self.by_model = {
            d.name: GapWatch(d.config, d.instance.time if d.instance.since < now else NEVER)
            for d in self._deployments
        }

    def observe(self, time: int, values: Values) -> None:
        """Call in each cycle, before a checkpoint can replace the one from before the gap."""
        for deployment in self._deployments:
            if self.by_model[deployment.name].config is not deployment.config:
                self.by_model[deployment.name] = GapWatch(deployment.config, NEVER)
            self.by_model[deployment.name].observe(time, values, self._reader)


def _can_use_history(config: ModelConfig) -> bool:
    """A controller starts from the plant as it is now, and a sample needs no past."""
    links = config.site.settings.links
    have_history = all(links[config.site.link_of(tag)].offers_history for tag in config.inputs)
    return have_history and config.period > 0 and not config.has_loop
