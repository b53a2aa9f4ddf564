"""From a training block to an engine."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from plantsense.errors import PlantsenseError
from plantsense.jobs.monitor.alarms import AlarmRule, HeldOut
from plantsense.jobs.monitor.chart_fitting import fit_charts
from plantsense.jobs.monitor.episodes import Episode, rank_suspects
from plantsense.jobs.monitor.history import History, Scaling
from plantsense.jobs.monitor.pca import fit_pca
from plantsense.runtime.block import Block, Engine

FEWEST_ROWS = 50
MOST_TAGS = 1000
_WILD_SCORE = 2.0
_SAME_PERIOD_ROWS = 12


class MonitorEngine(Engine, Protocol):
    @property
    def scaling(self) -> Scaling: ...

    @property
    def wandering(self) -> np.ndarray:
        """The positions of the tags whose slow changes are followed and not alarmed."""

    def expect(self, state: Any, block: Block) -> np.ndarray:
        """In place of `run`: what each tag should read."""

    def sensitivity(self) -> np.ndarray:
        """The smallest lasting step that would be caught on each tag; infinite if none."""


ENGINES: dict[str, Callable[[History, float, AlarmRule], tuple[MonitorEngine, HeldOut]]] = {
    "auto": fit_charts,
    "pca": fit_pca,
}


class Fit(NamedTuple):
    engine: MonitorEngine
    suspicious: list[Episode]  # training periods far unlike the rest
    left_out: bool  # whether the engine was fitted without them


def fit_engine(
    block: Block,
    runs: Sequence[slice],
    false_alarms: float = 0.01,
    rule: AlarmRule | None = None,
    method: str = "auto",
) -> Fit:
    """Learn from the `runs` of a block: normal rows, with a break in time before each run.

    A history that is calm but for a few wild periods is fitted again without them. Where they
    are many, they are how the plant behaves, and they stay.
    """
    history, rule = History(block, runs), rule or AlarmRule()
    _check(history)
    engine, held_out = ENGINES[method](history, false_alarms, rule)
    periods = _wild_periods(held_out)
    suspicious = [_episode(held_out, period, block) for period in periods]
    rows = [slice(held_out.rows[p.start], held_out.rows[p.stop - 1] + 1) for p in periods]
    calm = history.without(rows) if len(rows) <= 5 else history
    left_out = 0.88 * len(history) <= len(calm) <= 0.995 * len(history)
    if left_out:
        engine = ENGINES[method](calm, false_alarms, rule)[0]
    return Fit(engine, suspicious, left_out)


def check_size(rows: int, tags: int, fewest: int = FEWEST_ROWS) -> None:
    if rows < fewest:
        raise PlantsenseError(
            f"A monitor needs at least {FEWEST_ROWS} rows of normal running, and got {rows}."
        )
    if tags > MOST_TAGS:
        raise PlantsenseError(
            f"A monitor watches at most {MOST_TAGS:,} tags, and got {tags:,}; "
            "fit one for each unit, with --tags."
        )


def _check(history: History) -> None:
    # Fewer rows than users are asked for, because a quarter of theirs is kept for the test.
    check_size(len(history), len(history.block.tags), fewest=FEWEST_ROWS * 3 // 4)


def _wild_periods(held_out: HeldOut) -> list[slice]:
    """Positions in `held_out` of the stretches over the limit that reach far over it."""
    over = np.flatnonzero(held_out.scores > 1)
    groups = np.split(over, 1 + np.flatnonzero(np.diff(over) > _SAME_PERIOD_ROWS))
    wild = [group for group in groups if held_out.scores[group].max(initial=0) > _WILD_SCORE]
    return [slice(group[0], group[-1] + 1) for group in wild]


def _episode(held_out: HeldOut, period: slice, block: Block) -> Episode:
    rows, scores, tags = (column[period] for column in held_out)
    votes = np.bincount(tags[scores > 1], minlength=len(block.tags))
    suspects = rank_suspects(dict(zip(block.tags, votes.tolist(), strict=True)))
    start, end = block.times[rows[[0, -1]]].tolist()
    return Episode(start, end, float(scores.max()), suspects)
