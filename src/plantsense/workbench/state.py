"""One open workbench, and all that its page shows of it at a glance."""

import hashlib
from datetime import UTC, datetime
from typing import Any

from plantsense.workbench.attempts import Attempts
from plantsense.workbench.choices import ChoicesFile, model_name, with_the_same_data
from plantsense.workbench.commands import fit_command
from plantsense.workbench.fields import field_of
from plantsense.workbench.folder import Folder
from plantsense.workbench.goals import GOALS, READING, SELECTION, Choices, goal_of
from plantsense.workbench.options import AFTER_THE_FIT
from plantsense.workbench.runs import Run, Runs
from plantsense.workbench.selected import ChosenData
from plantsense.workbench.tables import ROLES, Tables
from plantsense.workbench.trends import COLOURS
from plantsense.workbench.worker import Worker


class Workbench:
    def __init__(self, folder: Folder) -> None:
        self.folder, self.choices = folder, ChoicesFile(folder)
        self.choices.models()  # A damaged file is reported at the start.
        self.tables, self.runs = Tables(folder), Runs(folder)
        self.worker = Worker(folder, self.runs)
        self.attempts = Attempts(self.runs, self.worker)

    def close(self) -> None:
        self.worker.close()

    def data_of(self, name: str) -> ChosenData:
        return ChosenData(self.tables, self.choices.of(name))

    def add_model(self, name: str, like: str = "") -> str:
        with self.choices.editing_all() as models:
            name = model_name(name, models, numbered=True)
            models[name] = with_the_same_data(models.get(like, {}))
        return name

    def rename_model(self, old: str, typed: str) -> str:
        name = self.choices.rename(old, typed)
        for run in self.runs.all():
            if run.model == old:
                self.runs.change(run.number, model=name)
        return name

    def overview(self) -> dict[str, Any]:
        runs = [
            run.model_dump(mode="json")
            | (self._progress(run) if run.is_active else {"progress": []})
            | {"goal": run.goal.name}
            for run in self.runs.all()
        ]
        return {
            "folder": str(self.folder.root),
            "files": self.folder.tables(),
            "models": [self._described(*each) for each in self.choices.models().items()],
            "runs": runs,
        }

    def _progress(self, run: Run) -> dict[str, Any]:
        seconds = int((datetime.now(UTC) - run.began).total_seconds())
        return {"progress": self.runs.progress(run), "seconds": seconds}

    def _described(self, name: str, choices: Choices) -> dict[str, Any]:
        goal = goal_of(choices)
        versions = {role: self.tables.version(choices, role).encode() for role in ROLES}
        return {
            "name": name,
            "choices": choices,
            "goal": goal.name if goal else "",
            "command": fit_command(name, goal, choices) if goal else "",
            "versions": {role: hashlib.sha256(v).hexdigest()[:12] for role, v in versions.items()},
        }


def forms() -> dict[str, Any]:
    """Every field of the page, from the declarations that the command line is made from."""
    goals = [
        {"name": goal.name, "title": goal.title, "question": goal.question}
        | {"in_view": goal.in_view, "tables": [table.name for table in goal.extra_tables]}
        | {"fields": [field_of(o) for key, o in goal.options.items() if key not in READING]}
        for goal in GOALS.values()
    ]
    groups = {"reading": READING, "selection": SELECTION, "after": AFTER_THE_FIT}
    return {"goals": goals, "colours": COLOURS} | {
        n: [*map(field_of, each.values())] for n, each in groups.items()
    }
