"""Where a model came from."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from plantsense import __version__
from plantsense.reports.wording import hashed
from plantsense.runtime.training_data import TrainingData


@dataclass(frozen=True)
class Provenance:
    """The release, the files and the rows that a model was fitted with."""

    version: str
    files: list[tuple[str, str]]  # name and SHA-256
    rows: int
    notes: list[str]  # what was left out, and why
    left_out: list[tuple[int, int, str]]  # start, end and reason

    @classmethod
    def of(cls, training: TrainingData, more_files: Iterable[Path] = ()) -> Self:
        files = hashed([*dict.fromkeys([*training.about.sources, *more_files])])
        left_out = [(int(p.start), int(p.end), p.reason) for p in training.left_out]
        return cls(__version__, files, training.table.height, training.notes, left_out)
