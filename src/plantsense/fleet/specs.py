"""What one model is made from."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from plantsense import __version__
from plantsense.jobs import JOBS
from plantsense.jobs.options import ExtraTable
from plantsense.options import options_of

MODEL_OPTIONS = {job: options_of(cast(Any, options)) for job, options in JOBS.items()}


@dataclass(frozen=True)
class TableSpec:
    """Files that are read together into one table. Equal specs are read once."""

    paths: tuple[Path, ...]
    options: tuple[tuple[str, Any], ...]
    extra: ExtraTable | None = None  # None for the plant data


@dataclass(frozen=True)
class ModelSpec:
    """How to make one model. `sources` are its exports, then any extra tables."""

    name: str
    job: str
    arguments: dict[str, Any]
    sources: tuple[TableSpec, ...]
    files: list[tuple[str, str]]  # name and SHA-256

    @property
    def key(self) -> str:
        """Changes with whatever could change the model, but not if the folder is moved."""
        reading = [(len(source.paths), source.options) for source in self.sources]
        facts = [__version__, self.job, self.arguments, reading, self.files]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
