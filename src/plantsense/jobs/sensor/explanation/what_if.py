"""The settled estimate at an operating point, before and after some tags are changed."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from plantsense.data.lab import find_tag
from plantsense.errors import PlantsenseError
from plantsense.jobs.sensor.engine import SensorEngine
from plantsense.jobs.sensor.influence import TagInfluence
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.text import listed, number, signed

Readings = Mapping[str, float | str]
_USUAL_MARGIN = 0.5  # beyond a tag's response curve, in widths of it


@dataclass(frozen=True)
class WhatIf:
    """Settled estimates, in lab units. `cautions` say why the change may be wrong."""

    before: float
    after: float
    cautions: tuple[str, ...] = ()
    moves: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # of inputs: from, to

    @property
    def change(self) -> float:
        return self.after - self.before

    def __str__(self) -> str:
        before, after = number(self.before, digits=4), number(self.after, digits=4)
        moves = [
            f"{tag} from {number(old, digits=4)} to {number(new, digits=4)}"
            for tag, (old, new) in self.moves.items()
        ]
        headline = f"The settled estimate goes from {before} to {after} ({signed(self.change)})."
        headline += f" This moves {listed(moves)}." if moves else ""
        return "\n".join([headline, *self.cautions])


def what_if(
    preprocessor: Preprocessor,
    engine: SensorEngine,
    influences: Sequence[TagInfluence],
    changes: Readings,
    at: Readings,
) -> WhatIf:
    """A tag that is not named is at its median in the training data."""
    if not changes:
        raise PlantsenseError("Name at least one tag to change.")
    start, moved = _checked(preprocessor, at), _checked(preprocessor, changes)
    points = np.array([_inputs(preprocessor, each) for each in (start, start | moved)])
    encoded = engine.learner.encode(engine.features.settled(points))
    now = np.full(len(points), engine.lab.sampled.max())
    estimates, _ = engine.learner.posterior(engine.lab).predict(now, encoded)
    bounds = engine.outlier_rule.bounds(engine.lab, engine.estimate_margin)
    before, after = engine.scale.to_lab(estimates.clip(*bounds)).tolist()
    inputs = zip(preprocessor.tags, *points.tolist(), strict=True)
    moves = {tag: (old, new) for tag, old, new in inputs if old != new}
    return WhatIf(before, after, tuple(_cautions(preprocessor, influences, points)), moves)


def _checked(preprocessor: Preprocessor, readings: Readings) -> dict[str, float | str]:
    binding, checked = replace(preprocessor.binding, when=None), dict[str, float | str]()
    for name, value in readings.items():
        try:
            tag = find_tag(name, used := [*binding.sources, *binding.analyses])
        except PlantsenseError:
            raise PlantsenseError(
                f"The sensor uses no tag {name!r}, only {listed(used)}."
            ) from None
        if tag in binding.texts:
            states = [state for text, state in binding.states.values() if text == tag]
            if states and value not in states:
                raise PlantsenseError(f"{tag} can be {listed(states)}, but not {value!r}.")
            checked[tag] = value
            continue
        try:
            checked[tag] = reading = float(value)
        except (TypeError, ValueError):
            reading = math.nan
        if not math.isfinite(reading):
            raise PlantsenseError(f"{tag} needs a number, not {value!r}.")
    return checked


def _inputs(preprocessor: Preprocessor, given: Readings) -> np.ndarray:
    """The model's inputs. A derived one follows the tags that it is made from."""
    binding, medians = replace(preprocessor.binding, when=None), preprocessor.limits.median
    known = dict(zip(binding.tags, medians.tolist(), strict=True)) | dict(given)
    arrays = {
        name: np.array([known.get(name)], object if name in binding.texts else float)
        for name in (*binding.sources, *binding.analyses)
    }
    (values,), _ = binding.matrix(arrays)
    for tag, value in zip(binding.tags, values, strict=True):
        sources = binding.keep([tag]).sources
        if not np.isfinite(value) and not given.keys().isdisjoint(sources):
            raise PlantsenseError(
                f"Cannot compute {tag}; give a valid value with --at for {listed([*sources])}."
            )
    return np.where(np.isfinite(values), values, medians)


def _cautions(
    preprocessor: Preprocessor, influences: Sequence[TagInfluence], points: np.ndarray
) -> Iterator[str]:
    tags, limits = np.array(preprocessor.tags), preprocessor.limits
    if outside := [*tags[((points < limits.low) | (points > limits.high)).any(axis=0)]]:
        yield f"Outside the training range, so the model is guessing: {listed(outside)}."
    # A few rows of a start-up widen the training range, but teach the model nothing.
    for each in influences:
        if each.tag not in outside and _is_unusual(points[:, tags == each.tag], each.levels):
            low, high = (number(level, digits=4) for level in each.levels[[0, -1]])
            yield (
                f"{each.tag} was nearly always between {low} and {high} in the training data, so "
                "the model is guessing."
            )
    moved = set(tags[np.ptp(points, axis=0) > 0])
    for each in influences:
        if each.tag in moved and each.moves_with and moved.isdisjoint(each.moves_with):
            yield (
                f"{each.tag} moved together with {listed([*each.moves_with])} in the training "
                "data, so the data does not show what it does alone."
            )


def _is_unusual(values: np.ndarray, levels: np.ndarray) -> bool:
    """`levels` are those of a response curve. An old model file has none."""
    if not len(levels) or not (margin := _USUAL_MARGIN * np.ptp(levels)):
        return False
    return bool(values.min() < levels[0] - margin or values.max() > levels[-1] + margin)
