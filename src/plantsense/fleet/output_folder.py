"""The output folder. A model's record is written last, so a record means that it is finished."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from plantsense.errors import PlantsenseError
from plantsense.files import make_folder
from plantsense.fleet.records import ModelRecord, TaskResult, digest
from plantsense.jobs.loading import loads
from plantsense.locks import holding_lock
from plantsense.modelfile.archive import read_bytes, write_bytes
from plantsense.reports.page import Page
from plantsense.reports.rendering import write_page

_RECORD = TypeAdapter(ModelRecord)
_RENAMED_FIELDS = {"standing": "level", "learned": "training_end"}  # since release 0.1
_FIELDS = TypeAdapter(dict[str, Any])


@dataclass(frozen=True)
class OutputFolder:
    folder: Path

    @property
    def index(self) -> Path:
        return self.folder / "index.html"

    def model(self, name: str) -> Path:
        return self.folder / f"{name}.psm"

    def report(self, name: str) -> Path:
        return self.folder / "reports" / f"{name}.html"

    def candidate(self, name: str, suffix: str) -> Path:
        return self.folder / "candidates" / f"{name}{suffix}"

    @contextmanager
    def opened(self) -> Iterator[Path]:
        """Keep other runs out, and yield an empty folder for this run's tables."""
        scratch = self.folder / ".fleet" / "tables"
        make_folder(scratch.parent)
        refusal = f"Another fleet run is writing to {self.folder}."
        with holding_lock(scratch.parent / "lock", refusal):
            shutil.rmtree(scratch, ignore_errors=True)
            make_folder(scratch)
            try:
                yield scratch
            finally:
                shutil.rmtree(scratch, ignore_errors=True)

    def current(self, name: str) -> bytes | None:
        return read_bytes(self.model(name)) if self.model(name).exists() else None

    def record(self, name: str) -> ModelRecord | None:
        """None unless there is one, and it is of the model file that is there now."""
        try:
            fields = _FIELDS.validate_json(self._record_path(name).read_bytes())
            record = _RECORD.validate_python({_RENAMED_FIELDS.get(k, k): fields[k] for k in fields})
            return record if record.model_digest == digest(read_bytes(self.model(name))) else None
        except (OSError, ValueError):
            return None

    def put(self, name: str, result: TaskResult, compared_with: bytes | None) -> None:
        current = self.current(name)
        if current != compared_with:
            raise PlantsenseError(f"{self.model(name)} changed during the run, and is left as is.")
        page = _page(result.in_force, name)  # First, since it proves that the file opens.
        if current != result.in_force:
            if current is not None:
                stamp = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}.{digest(current)[:8]}"
                _write(self.folder / "previous" / f"{name}.{stamp}.psm", current)
            _write(self.model(name), result.in_force)
        _write_report(self.report(name), page)
        self._put_candidate(name, result.candidate)
        _write(self._record_path(name), json.dumps(asdict(result.record), indent=1).encode())

    def _put_candidate(self, name: str, packed: bytes | None) -> None:
        model, report = self.candidate(name, ".psm"), self.candidate(name, ".html")
        if packed is None:
            model.unlink(missing_ok=True)
            report.unlink(missing_ok=True)
        else:
            _write(model, packed)
            _write_report(report, _page(packed, name))

    def _record_path(self, name: str) -> Path:
        return self.folder / ".fleet" / f"{name}.json"


def _write(path: Path, content: bytes) -> None:
    make_folder(path.parent)
    write_bytes(path, content)


def _page(packed: bytes, name: str) -> Page:
    return loads(packed, f"{name}.psm").page()


def _write_report(path: Path, page: Page) -> None:
    make_folder(path.parent)
    write_page(page, path, self_contained=False)
