"""What one model is made from."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plantsense import __version__


@dataclass(frozen=True)
class Source:
    """Files that are read together into one table. Equal sources are read once."""

    paths: tuple[Path, ...]
    options: tuple[tuple[str, Any], ...]
    holds_events: bool = False


@dataclass(frozen=True)
class Recipe:
    """How to make one model. `sources` are its exports, then any lab sheets or events."""

    name: str
    job: str
    arguments: dict[str, Any]
    sources: tuple[Source, ...]
    files: list[tuple[str, str]]  # name and SHA-256

    @property
    def key(self) -> str:
        """Changes with whatever could change the model, but not if the folder is moved."""
        reading = [(len(source.paths), source.options) for source in self.sources]
        facts = [__version__, self.job, self.arguments, reading, self.files]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
