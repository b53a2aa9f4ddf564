"""The record of each fit and check, in a numbered folder with its model and its report.

Nothing here is ever erased: a deleted run is only marked as that.
"""

import logging
import threading
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import tomli_w
from pydantic import Field

from plantsense.errors import PlantsenseError
from plantsense.files import make_folder, replacing
from plantsense.settings import SettingsTable, load_settings
from plantsense.workbench.folder import OWN_FOLDER, Folder
from plantsense.workbench.goals import Goal, goal_of

log = logging.getLogger(__name__)
MODEL, TUNING, REPORT, PROGRESS = "model.psm", "tuning.json", "report.html", "progress.txt"
_RECORD = "run.toml"
_INTERRUPTED = "The workbench was stopped before this was done."


class Run(SettingsTable):
    number: int
    model: str
    task: Literal["fit", "check", "accept", "states"]  # all but a check make an attempt
    began: datetime
    choices: dict[str, Any]
    command: str
    attempt: int  # of its model, from 1; for a check, the attempt that it checks
    parent: int = 0  # the run whose model it takes
    arguments: dict[str, Any] = Field(default_factory=dict)
    state: Literal["waiting", "running", "done", "failed", "cancelled"] = "waiting"
    deleted: bool = False
    problem: str = ""
    result: dict[str, Any] = Field(default_factory=dict)

    @property
    def goal(self) -> Goal:
        if (goal := goal_of(self.choices)) is None:
            raise PlantsenseError(f"The record of run {self.number} names no job.")
        return goal

    @property
    def is_active(self) -> bool:
        return self.state in ("waiting", "running")


def run_file(number: int, name: str) -> str:
    """Relative to the workbench's folder."""
    return f"{OWN_FOLDER}/runs/{number}/{name}"


class Runs:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.lock = threading.RLock()
        self._runs = {run.number: run for run in self._saved()}
        for run in self.all():
            if run.is_active:
                self.change(run.number, state="failed", problem=_INTERRUPTED)

    def all(self) -> list[Run]:
        with self.lock:
            return sorted(self._runs.values(), key=lambda run: run.number)

    def __getitem__(self, number: int) -> Run:
        if number not in self._runs:
            raise PlantsenseError(f"There is no run {number}.")
        return self._runs[number]

    def file(self, number: int, name: str) -> Path:
        """One that a finished run has written."""
        path = self._folder.path(run_file(self[number].number, name))
        if self[number].state != "done" or not path.is_file():
            raise PlantsenseError(f"There is no file {path}.")
        return path

    def progress(self, run: Run) -> list[str]:
        try:
            lines = self._folder.path(run_file(run.number, PROGRESS)).read_text("utf-8", "replace")
        except OSError:
            return []
        return lines.splitlines()

    def next_number(self) -> int:
        """Past the folders too, in case a record could not be read."""
        return 1 + max([0, *self._runs, *self._numbers()])

    def next_attempt(self, model: str) -> int:
        return 1 + max((run.attempt for run in self.all() if run.model == model), default=0)

    def put(self, run: Run) -> Run:
        with self.lock:
            path = self._folder.path(run_file(run.number, _RECORD))
            make_folder(path.parent)
            with replacing(path) as scratch:
                scratch.write_text(tomli_w.dumps(run.model_dump(exclude_defaults=True)), "utf-8")
            self._runs[run.number] = run
        return run

    def change(self, number: int, **changes: Any) -> Run:
        with self.lock:
            return self.put(self[number].model_copy(update=changes))

    def _numbers(self) -> list[int]:
        return [int(p.name) for p in self._folder.own.glob("runs/*") if p.name.isdecimal()]

    def _saved(self) -> Iterator[Run]:
        for number in self._numbers():
            try:
                run = load_settings(self._folder.path(run_file(number, _RECORD)), Run)
                _ = run.goal
                yield run.model_copy(update={"number": number})
            except PlantsenseError as fault:
                log.warning("Run %d is left out. %s", number, fault)
