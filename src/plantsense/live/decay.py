"""Whether a running model still agrees with the lab, by the same rule as a review."""

from dataclasses import replace

import numpy as np

from plantsense.evaluation.accuracy import PeriodScore
from plantsense.evaluation.losses import LossSeries
from plantsense.live.journal_reader import JournalReader, LabSample
from plantsense.live.model_config import ModelConfig
from plantsense.times import ALWAYS, NEVER


class LabAccuracy:
    """The error on the latest lab results that were sampled after the model was installed."""

    def __init__(self, config: ModelConfig, since: int) -> None:
        self._config, self._since = config, since
        self._samples: list[LabSample] = []
        self._score: PeriodScore | None = None

    def score(self, reader: JournalReader) -> PeriodScore | None:
        """None while no result can be compared with an estimate."""
        config = self._config
        if not config.analyses:
            return None
        most = 2 * config.performance.metric.fewest  # as in the latest periods of a review
        samples = reader.samples(config.name, config.analyses[0], self._since, most)
        if samples != self._samples:  # The page asks every second, and results are rare.
            self._samples, self._score = samples, self._score_of(samples[::-1])
        return self._score

    def _score_of(self, samples: list[LabSample]) -> PeriodScore | None:
        times = np.array([sample.sampled for sample in samples])
        estimates = np.array([sample.estimate for sample in samples], float)
        losses = LossSeries.of(times, (estimates - [sample.value for sample in samples]) ** 2)
        if not losses.count:
            return None
        at_fit = self._config.performance
        now = replace(at_fit, losses=losses, plain=LossSeries())
        return PeriodScore.of("the latest results", at_fit, now, NEVER, ALWAYS)
