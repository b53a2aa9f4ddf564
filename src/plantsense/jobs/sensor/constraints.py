"""What the engineer knows about the plant, as constraints on a fit."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Self

import numpy as np

from plantsense.data.tags import match_tags
from plantsense.durations import MICROSECOND, format_duration
from plantsense.errors import OptionError, PlantsenseError
from plantsense.jobs.sensor.delays import MAX_LAG
from plantsense.jobs.sensor.options import SensorOptions, parse_dead_time, parse_sign
from plantsense.jobs.sensor.scale import QualityScale
from plantsense.runtime.binding import Binding
from plantsense.runtime.training_data import TrainingData
from plantsense.text import counted, listed

MAX_TAGS = 32
UNBOUNDED = 1 << 40  # rows


@dataclass(frozen=True)
class Constraints:
    """Every method must meet these, or refuse them."""

    required: frozenset[str] = frozenset()  # tags that screening may not drop
    signs: Mapping[str, int] = field(default_factory=dict)
    dead_times: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # in rows
    scale: QualityScale = field(default_factory=QualityScale)
    # The options behind all this, for the verdict to say what they cost.
    flags: tuple[str, ...] = ()

    @classmethod
    def of(cls, options: SensorOptions, training: TrainingData, results: np.ndarray) -> Self:
        """A later setting for a tag replaces an earlier one, so a wildcard can have exceptions."""
        signs = [parse_sign(text) for text in options.sign]
        dead_times = [parse_dead_time(text) for text in options.dead_time]
        named = [name for name, _ in (*signs, *dead_times) if _is_exact(name)]
        required = {tag for name in named for tag in _inputs("sign", name, training, True)}
        required |= {tag for name in options.keep for tag in _inputs("keep", name, training)}
        # A long list of tags is a choice of candidates.
        chosen = [*filter(_is_exact, options.tags)] if len(options.tags) <= MAX_TAGS else []
        for name in (*chosen, *filter(None, [options.grade])):
            required.update(_inputs("tags", name, training, True))
        given = ("keep", "sign", "dead_time", "quality_range", "log")
        signed = {tag: sign for name, sign in signs for tag in _inputs("sign", name, training)}
        training.notes.extend(_limits_of_signs(signed, training.binding))
        return cls(
            frozenset(required),
            signed,
            {
                tag: _in_rows(*bounds, training.period_micros)
                for name, bounds in dead_times
                for tag in _inputs("dead_time", name, training)
            },
            _scale(options, results, training.notes),
            tuple("--" + name.replace("_", "-") for name in given if getattr(options, name)),
        )

    def signs_of(self, tags: Sequence[str]) -> np.ndarray:
        """1 or -1 for each tag, or 0 where the sign is free."""
        return np.array([self.signs.get(tag, 0) for tag in tags])

    def dead_times_of(self, tags: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The shortest and the longest dead time of each tag, in rows."""
        shortest, longest = np.array([self.dead_times.get(tag, (0, UNBOUNDED)) for tag in tags]).T
        return shortest, longest


def _limits_of_signs(signed: Iterable[str], binding: Binding) -> Iterator[str]:
    """A sign is that of one input, while the other inputs are held."""
    binding = replace(binding, when=None)
    for tag in signed:
        derived = [name for name in binding.tags if name in binding.derived and name != tag]
        if others := [name for name in derived if tag in binding.keep([name]).sources]:
            yield (
                f"The sign of {tag} does not cover its effect through {listed(others)}, so the "
                "estimate can still move the other way."
            )


def _is_exact(name: str) -> bool:
    return not {"*", "?"} & set(name)


def _inputs(option: str, name: str, training: TrainingData, may_lack: bool = False) -> list[str]:
    """The inputs that a name stands for. A text column has one for each of its states."""
    states = training.binding.states
    columns = {tag: states[tag][0] if tag in states else tag for tag in training.tags}
    try:
        found = match_tags([name], [*dict.fromkeys([*columns, *columns.values()])])
    except PlantsenseError as fault:
        if may_lack:
            return []
        raise OptionError(option, f"it can name only inputs. {fault}") from None
    return [tag for tag, column in columns.items() if tag in found or column in found]


def _in_rows(shortest: timedelta, longest: timedelta | None, period: int) -> tuple[int, int]:
    if not period:
        raise OptionError("dead_time", "a table without times has no dead times.")
    if (first := round(shortest / MICROSECOND / period)) > MAX_LAG:
        most = format_duration(MAX_LAG * period * MICROSECOND)
        raise OptionError("dead_time", f"it can be at most {most} with these rows; see --every.")
    return first, UNBOUNDED if longest is None else max(first, longest // MICROSECOND // period)


def _scale(options: SensorOptions, results: np.ndarray, notes: list[str]) -> QualityScale:
    scale = QualityScale(*options.quality_range or ())
    if not options.log:
        return scale
    results = results[scale.allows(results)]
    if np.mean(results <= 0) > 0.2:
        raise OptionError("log", "many results are zero or negative, and have no logarithm.")
    floor = float(results[results > 0].min()) / 2
    if count := int(np.sum(results <= 0)):
        notes.append(
            f"For --log, took {counted(count, 'lab result')} of zero or less as {floor:g}."
        )
    return replace(scale, is_log=True, log_floor=floor)
