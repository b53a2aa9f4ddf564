"""Grouping a monitor's alarm episodes by how the tags moved, so that a group can be named."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from plantsense.data.options import Selection
from plantsense.data.table import Source, micros, zone_of
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.io.reading import as_table, read_events
from plantsense.jobs.classifier.labels import require_same_zone
from plantsense.jobs.classifier.options import label_text
from plantsense.jobs.classifier.outputs import UNKNOWN_LABEL
from plantsense.numerics.scaling import Scaler, glitch_bounds
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.runtime.training_data import TrainingData
from plantsense.text import counted, lasting, signed, text_table

_FEWEST_QUIET_ROWS, _BASELINE_ROWS, _SAMPLE_ROWS = 30, 1000, 20_000
_RIDGE = 0.01  # on the correlation matrix
_NOISE_ROWS = 10  # that it takes to judge a tag's noise
_SAME_NOISE, _NOISE_WEIGHT = np.log(1.5), 4.0
_ALIKE = 0.35  # the cosine distance within a group
_TAGS_NAMED, _CLEAR_SHIFT = 3, 2.0  # standard deviations


@dataclass(frozen=True)
class EpisodeGroups:
    """`table` has the `start`, `end` and `label` of each episode, and what its group `changed`."""

    table: pl.DataFrame
    without_rows: int  # episodes that lie outside the data, and are not in the table

    def named(self, names: Mapping[str, str]) -> pl.DataFrame:
        """A list of events for `Classifier.fit`. Other groups become `unknown`: not labelled."""
        groups = self.table["label"].unique().sort()
        for group, name in names.items():
            if group not in groups:
                raise unknown_name("group", group, groups)
            if not label_text(name):
                raise PlantsenseError(f"The name of {group} is empty.")
        labels = {group: label_text(name) for group, name in names.items()}
        return self.table.with_columns(
            pl.col("label").replace_strict(labels, default=UNKNOWN_LABEL)
        )

    def summary(self) -> str:
        groups = sorted(self.table.partition_by("label"), key=lambda each: -each.height)
        rows = [
            (
                each["label"][0],
                f"{each.height:,}",
                lasting(np.quantile(lengths, 0.5, method="higher")),
            )
            for each in groups
            for lengths in [micros(each["end"]) - micros(each["start"])]
        ]
        header, *lines = text_table(("group", "episodes", "usual length"), rows).splitlines()
        lines = [f"{line}  {each['changed'][0]}" for line, each in zip(lines, groups, strict=True)]
        if self.without_rows:
            lines.append(
                f"Left out {counted(self.without_rows, 'episode')} with no rows in the data."
            )
        total = f"{counted(self.table.height, 'episode')} in {counted(len(groups), 'group')}:"
        return "\n".join([total, f"{header}  changed", *lines])


class _Changes(NamedTuple):
    """Episodes × tags, against the rows without an alarm."""

    shifts: np.ndarray  # of the mean, in standard deviations
    noise: np.ndarray  # the log of how much larger the steps from row to row are, if clearly so


def group_episodes(episodes: Source, data: Source, exclude: Sequence[str] = ()) -> EpisodeGroups:
    """Group the episodes in which the same tags moved in the same way, however far.

    Args:
        episodes: A file or frame with a start and an end in each row, as `Monitor.episodes` gives.
        data: The plant data, with the quiet time between the episodes.
        exclude: Tags to leave out.
    """
    events, table = read_events(episodes, label=UNKNOWN_LABEL), as_table(data)
    training = TrainingData.choose(table, Selection(exclude=exclude, keep_shutdowns=True))
    require_same_zone(zone_of(table), events)
    times, values = training.block.times, training.block.values
    firsts = np.searchsorted(times, micros(events["start"]))
    stops = np.searchsorted(times, micros(events["end"]), "right")
    if not (has_rows := stops > firsts).any():
        raise PlantsenseError("No episode covers a row of the data; give the same period of both.")
    spans = [*map(slice, firsts[has_rows], stops[has_rows])]
    quiet = np.ones(len(times), bool)
    for span in spans:
        quiet[span] = False
    if quiet.sum() < _FEWEST_QUIET_ROWS:
        raise PlantsenseError("The data needs rows outside the episodes too, to compare them with.")
    sample = values[np.flatnonzero(quiet)[:: 1 + quiet.sum() // _SAMPLE_ROWS]]
    scaler = Scaler.fit(sample.clip(*glitch_bounds(sample)), 1e3)
    usual = scaler.transform(sample.clip(*glitch_bounds(sample)))
    variances, axes = np.linalg.eigh(usual.T @ usual / len(usual))
    # It shrinks the directions in which the tags move together anyway, as with the load.
    whitening = axes / np.sqrt(np.abs(variances) + _RIDGE) @ axes.T
    shifts, noise = _changes(scaler.transform(values), np.flatnonzero(quiet), spans)
    groups = _groups(np.hstack([_beyond(shifts @ whitening, 1), _NOISE_WEIGHT * noise]))
    texts = []
    for own in groups == np.arange(groups.max() + 1)[:, None]:
        typical = _Changes(shifts[own].mean(axis=0), np.median(noise[own], axis=0))
        texts.append(_describe(typical, whitening, scaler, training.preprocessor))
    result = events.filter(has_rows).with_columns(
        label=pl.Series([f"group-{k + 1}" for k in groups]), changed=pl.Series(texts).gather(groups)
    )
    return EpisodeGroups(result, events.height - result.height)


def _changes(scaled: np.ndarray, quiet: np.ndarray, spans: list[slice]) -> _Changes:
    some = quiet[1 :: 1 + len(quiet) // _SAMPLE_ROWS]
    usual_step = np.abs(scaled[some] - scaled[some - 1]).mean(axis=0) + 1e-3
    shifts, noise = np.zeros((2, len(spans), scaled.shape[1]))
    for number, span in enumerate(spans):
        # The plant may drift, so an episode is compared with the quiet rows before it.
        first = max(np.searchsorted(quiet, span.start) - _BASELINE_ROWS, 0)
        baseline = np.median(scaled[quiet[first : first + _BASELINE_ROWS]], axis=0)
        shifts[number] = scaled[span].mean(axis=0) - baseline
        if len(steps := np.abs(np.diff(scaled[span], axis=0))) >= _NOISE_ROWS:
            noise[number] = np.log((steps.mean(axis=0) + 1e-3) / usual_step)
    return _Changes(shifts, _beyond(noise, _SAME_NOISE))


def _beyond(values: np.ndarray, usual: float) -> np.ndarray:
    """A soft threshold, so that what is usual is no part of an episode's pattern."""
    return values - values.clip(-usual, usual)


def _groups(patterns: np.ndarray) -> np.ndarray:
    """By average linkage on the cosine distance, and numbered from the largest group."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(patterns) < 2:
        return np.zeros(1, int)
    # Episodes in which nothing stands out point the same way, and so form one group.
    tree = linkage(np.pad(patterns, ((0, 0), (0, 1)), constant_values=0.5), "average", "cosine")
    found = fcluster(tree, _ALIKE, "distance")
    _, firsts, groups, sizes = np.unique(found, True, True, True)
    return np.argsort(np.lexsort((firsts, -sizes)))[groups]


def _describe(
    changes: _Changes, whitening: np.ndarray, scaler: Scaler, inputs: Preprocessor
) -> str:
    """The few tags whose shifts leave the rest looking usual, by forward selection."""
    whitened, tags, sizes = whitening @ changes.shifts, list[int](), np.empty(0)
    left, lengths = whitened, np.linalg.norm(whitening, axis=0)
    least = max(_CLEAR_SHIFT, np.linalg.norm(whitened) / 5)
    while len(tags) < _TAGS_NAMED and (gains := np.abs(left @ whitening) / lengths).max() > least:
        tags.append(int(gains.argmax()))
        sizes = np.linalg.lstsq(whitening[:, tags], whitened)[0]
        left = whitened - whitening[:, tags] @ sizes
    names = [inputs.tags[tag] for tag in tags]
    texts = [
        f"{name} {signed(size, inputs.units.get(name, ''))}"
        for name, size in zip(names, sizes * scaler.scale[tags], strict=True)
    ]
    for tag in np.argsort(-np.abs(changes.noise))[: _TAGS_NAMED - len(tags)]:
        if abs(noise := changes.noise[tag]) > _SAME_NOISE:
            texts.append(f"{inputs.tags[tag]} {'noisier' if noise > 0 else 'quieter'}")
    return "; ".join(texts) or "nothing clear"
