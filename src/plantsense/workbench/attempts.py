"""Starting runs: a fit from the choices, and a check or an edit of an earlier attempt."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from plantsense.errors import OptionError, PlantsenseError
from plantsense.fleet.settings import FILES
from plantsense.workbench.commands import command_line, data_words, fit_command, repeated
from plantsense.workbench.goals import READING, TABLE_OPTIONS, Choices, goal_of
from plantsense.workbench.runs import MODEL, Run, Runs, run_file
from plantsense.workbench.tables import ROLES
from plantsense.workbench.worker import Worker

_HOW_TO_READ = (READING | TABLE_OPTIONS).keys() - ROLES


def newer_choices(attempt: Run, choices: Choices) -> Choices:
    """The attempt's own, with the newer files among `choices` in place of its files.

    They may need reading options that the files of the fit did not, so those of now count too.
    """
    own = {key: value for key, value in attempt.choices.items() if key not in ROLES}
    reading = {key: value for key, value in choices.items() if key in _HOW_TO_READ}
    newer = {role: choices[key] for role in ROLES if (key := f"newer_{role}") in choices}
    return attempt.goal.own(own | reading | newer)


@dataclass(frozen=True)
class Attempts:
    runs: Runs
    worker: Worker

    def fit(self, name: str, choices: Choices) -> Run:
        if (goal := goal_of(choices)) is None:
            raise PlantsenseError("Choose what to build first.")
        FILES.check(choices.get(FILES.key))
        goal.unfitted(choices)
        own = goal.own(choices)
        return self._start(name, task="fit", choices=own, command=fit_command(name, goal, own))

    def check(self, parent: Run, choices: Choices) -> Run:
        """On the newer files among the model's `choices`."""
        if f"newer_{FILES.key}" not in choices:
            raise OptionError(f"newer_{FILES.key}", "choose at least one file.")
        return self._check(parent, newer_choices(parent, choices))

    def accept(self, check: Run, tags: list[str], start: str, end: str, note: str) -> Run:
        """A new attempt, which is then checked on the same data."""
        texts = {"--from": start, "--to": end, "--note": note}
        words = [*data_words(READING, check.choices), *repeated("--tags", tags)]
        words += [word for flag, text in texts.items() if text for word in (flag, text)]
        given = {"tags": tags, "start": start, "end": end, "note": note}
        arguments = {name: value for name, value in given.items() if value}
        accepted = self._edit(self.runs[check.parent], "accept", words, check.choices, arguments)
        self._check(accepted, check.choices)
        return accepted

    def rename_states(self, parent: Run, names: dict[str, str]) -> Run:
        """States with one name are merged, and one with no name is dropped."""
        rename = {old: new for old, new in names.items() if new.strip() and new != old}
        drop = [old for old, new in names.items() if not new.strip()]
        words = *repeated("--rename", rename), *repeated("--drop", drop)
        return self._edit(parent, "states", words, parent.choices, {"rename": rename, "drop": drop})

    def _check(self, parent: Run, choices: Choices) -> Run:
        words = data_words(TABLE_OPTIONS | READING, choices)
        command = _command_on(parent, "report", words, f"{parent.model}-check.html")
        of_parent = {"parent": parent.number, "attempt": parent.attempt}
        return self._start(
            parent.model, task="check", choices=choices, command=command, **of_parent
        )

    def _edit(
        self, parent: Run, task: str, words: Iterable[str], choices: Choices, arguments: Choices
    ) -> Run:
        """`task` is also the name of the command."""
        command = _command_on(parent, task, words, f"{parent.model}.psm")
        given = {"parent": parent.number, "arguments": arguments}
        return self._start(parent.model, task=task, choices=choices, command=command, **given)

    def _start(self, model: str, **fields: Any) -> Run:
        with self.runs.lock:
            fields.setdefault("attempt", self.runs.next_attempt(model))
            now = datetime.now(UTC).replace(microsecond=0)
            run = Run(number=self.runs.next_number(), model=model, began=now, **fields)
            return self.worker.start(run)


def _command_on(parent: Run, command: str, words: Iterable[str], output: str) -> str:
    return command_line([command, run_file(parent.number, MODEL), *words, "-o", output])
