"""What is known of the states that were found: when each held, and what its tags read."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plantsense.jobs.classifier.examples import Examples
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.text import number

_MOST_TAGS = 3
_WELL_APART, _LEAST_GAIN = 2.5, 0.4  # as log(1 + squared distance in standard deviations)
_LEAST_VARIANCE = 1e-4  # of the variance between the states, for tags that stand still in each


@dataclass(frozen=True)
class Timeline:
    """One entry for each episode, in order of time."""

    starts: np.ndarray
    ends: np.ndarray  # the time of the last row
    codes: np.ndarray  # -1 where the plant was in no state
    after_break: np.ndarray

    def joined(self) -> Self:
        """Neighbouring episodes of one state become one."""
        is_new = self.after_break | (np.diff(self.codes, prepend=-2) != 0)
        ends = self.ends[np.roll(is_new, -1)]
        return type(self)(self.starts[is_new], ends, self.codes[is_new], self.after_break[is_new])


@dataclass(frozen=True)
class DiscoveredStates:
    """States are positions in the classes of the evaluation that holds this."""

    tags: tuple[str, ...]
    units: tuple[str, ...]
    means: np.ndarray  # states × tags
    variances: np.ndarray
    timeline: Timeline
    period: int  # microseconds from one row to the next

    @classmethod
    def of(cls, examples: Examples, preprocessor: Preprocessor) -> Self:
        (values, codes), block = examples.sample(), examples.block
        own = [values[codes == code] for code in range(len(examples.classes))]
        after_break = np.zeros(len(block), bool)
        after_break[examples.starts] = True
        return cls(
            block.tags,
            tuple(preprocessor.units.get(tag, "") for tag in block.tags),
            np.array([each.mean(axis=0) for each in own]),
            np.array([each.var(axis=0) for each in own]),
            Timeline(block.times, block.times, examples.codes, after_break).joined(),
            preprocessor.period_micros,
        )

    def stays(self, code: int) -> np.ndarray:
        """The length of each episode of a state, in microseconds."""
        line = self.timeline
        return (line.ends - line.starts + self.period)[line.codes == code]

    def share(self, code: int) -> float:
        line = self.timeline
        return float(self.stays(code).sum() / (line.ends - line.starts + self.period).sum())

    @property
    def moves(self) -> np.ndarray:
        """How often the plant went from each state to each other, perhaps by way of none."""
        line, moves = self.timeline, np.zeros((len(self.means),) * 2, int)
        codes, runs = line.codes[line.codes >= 0], line.after_break.cumsum()[line.codes >= 0]
        is_move = (np.diff(runs) == 0) & (np.diff(codes) != 0)
        np.add.at(moves, (codes[:-1][is_move], codes[1:][is_move]), 1)
        return moves

    def telling_tags(self, code: int) -> list[int]:
        """A few tags that tell a state from the others. Each adds most to the ones before."""
        floor = _LEAST_VARIANCE * self.means.var(axis=0) + 1e-300
        spreads = self.variances + self.variances[code] + floor
        contrasts = np.log1p((self.means - self.means[code]) ** 2 / spreads)
        # Once two states lie well apart, it counts for little that they lie farther apart.
        contrasts = np.minimum(contrasts, _WELL_APART) + contrasts / 100
        tags = list[int]()
        while len(tags) < _MOST_TAGS and (not tags or contrasts.max() > _LEAST_GAIN):
            tags.append(int(contrasts.sum(axis=0).argmax()))
            contrasts = np.maximum(contrasts - contrasts[:, tags[-1:]], 0)
        return tags

    def mean_text(self, code: int, tag: int) -> str:
        """With the digits that it takes to see the states differ."""
        means = self.means[:, tag]
        digits = np.log10(np.abs(means).max() / (np.ptp(means) + 1e-300) + 1)
        return number(means[code], digits=int(np.clip(2.5 + digits, 3, 7)))

    def describe(self, code: int) -> str:
        """Like "TI201 912 °C (others 850 to 870)"."""
        texts = []
        for tag in self.telling_tags(code):
            others = [k for k in np.argsort(self.means[:, tag]) if k != code]
            ends = dict.fromkeys(self.mean_text(k, tag) for k in (others[0], others[-1]))
            own = f"{self.tags[tag]} {self.mean_text(code, tag)} {self.units[tag]}".rstrip()
            texts.append(f"{own} (others {' to '.join(ends)})")
        return "; ".join(texts)

    def recoded(self, new_codes: np.ndarray) -> Self:
        """With each state's new position. States that share one are merged, and -1 drops one."""
        shares = np.array([self.share(code) for code in range(len(new_codes))])
        weights = (new_codes == np.arange(new_codes.max() + 1)[:, None]) * shares
        weights /= weights.sum(axis=1, keepdims=True)
        means = weights @ self.means
        variances = weights @ (self.variances + (self.means - means[new_codes]) ** 2)
        timeline = replace(self.timeline, codes=np.r_[new_codes, -1][self.timeline.codes])
        return replace(self, means=means, variances=variances, timeline=timeline.joined())
