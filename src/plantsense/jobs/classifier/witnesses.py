"""The three kinds of evidence about the class of a row in a series."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from plantsense.jobs.classifier.behaviours import Behaviours, windows_of
from plantsense.jobs.classifier.behaviours_fit import learn_behaviours
from plantsense.jobs.classifier.examples import Examples
from plantsense.jobs.classifier.panel import Learner, Panel, doubted_log
from plantsense.jobs.classifier.shapes import require_array
from plantsense.modelfile.codec import stored_form
from plantsense.runtime.block import Block
from plantsense.runtime.limits import FROZEN, MISSING

LAGS = 3
MOVES, LEVELS, LOOKS = range(3)
_CELLS_AT_ONCE = 200_000


@stored_form("recent class rows", version=1)
@dataclass
class Recent:
    """The last few rows less the centre, and which of their cells were not read, if any."""

    rows: np.ndarray
    gaps: np.ndarray | None = None


class Testimony(NamedTuple):
    logs: np.ndarray  # witnesses × rows × classes
    move_errors: np.ndarray  # rows × classes × tags, given the rows before
    level_errors: np.ndarray  # the same for each row by itself


@stored_form("class witnesses", version=1)
@dataclass(frozen=True)
class Witnesses:
    """How the tags move, where they stand relative to each other, and what a panel makes of them.

    `moves` misses a drift so slow that the rows before have drifted too, and `levels` sees it.
    Both are linear; the panel knows classes that look different in each operating mode.
    """

    moves: Behaviours
    levels: Behaviours
    panel: Panel | None
    log_shares: np.ndarray  # of the classes in the panel's training rows
    freezes: np.ndarray  # the tags whose standing still is a symptom of some class

    def __post_init__(self) -> None:
        require_array(self.freezes, len(self.moves.centre), kind=bool)

    @classmethod
    def learn(cls, examples: Examples, learner: Learner | None) -> Self:
        quality, classes = examples.block.quality, range(len(examples.classes))
        frozen = [(quality[examples.of_class(code)] == FROZEN).mean(axis=0) for code in classes]
        return cls(
            learn_behaviours(examples, LAGS),
            learn_behaviours(examples, 0),
            Panel.learn(examples, [learner]) if learner else None,
            doubted_log(examples.counts / examples.counts.sum()),
            np.max(frozen, axis=0) > 0.2,
        )

    def start(self) -> Recent:
        return Recent(np.empty((0, len(self.freezes))))

    def pieces(self, block: Block) -> list[Block]:
        """The block in pieces whose errors, for every class and tag, take little memory."""
        size = max(_CELLS_AT_ONCE // self.moves.offsets.size, 1)
        if len(block) <= size:
            return [block]
        return [block[first : first + size] for first in range(0, len(block), size)]

    def hear(self, recent: Recent, block: Block) -> Testimony:
        rows, gaps = block.values - self.moves.centre, self._gaps(block.quality)
        logs = np.zeros((3, len(block), len(self.log_shares)))
        level_errors, logs[LEVELS] = self.levels.judge(rows, gaps)
        move_errors, move_logs = self._judge_moves(recent, rows, gaps)
        opening = len(block) - len(move_logs)
        logs[MOVES, opening:] = move_logs
        if opening:
            # These rows have too few before them. They are much alike, so they count as one.
            logs[MOVES, :opening] = logs[LEVELS, :opening] / self.moves.lags
            move_errors = np.concatenate([level_errors[:opening], move_errors])
        if self.panel is not None:
            columns = self.panel.features.columns(block.values, gaps)
            logs[LOOKS] = self.panel.members[0].scores(columns) - self.log_shares
        return Testimony(logs, move_errors, level_errors)

    def _gaps(self, quality: np.ndarray) -> np.ndarray | None:
        if not np.count_nonzero(quality):
            return None
        gaps = (quality == MISSING) | ((quality == FROZEN) & ~self.freezes)
        return gaps if np.count_nonzero(gaps) else None

    def _judge_moves(
        self, recent: Recent, rows: np.ndarray, gaps: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        lags, unread = self.moves.lags, None
        if gaps is not None or recent.gaps is not None:
            parts = ((recent.gaps, recent.rows), (gaps, rows))
            gaps = np.vstack([np.zeros(r.shape, bool) if g is None else g for g, r in parts])
            recent.gaps = gaps[-lags:].copy() if gaps[-lags:].any() else None
            unread = windows_of(gaps, lags)
        rows = np.concatenate([recent.rows, rows])
        recent.rows = rows[-lags:].copy()
        return self.moves.judge(windows_of(rows, lags), unread)
