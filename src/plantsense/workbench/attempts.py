"""Starting runs: a fit from the choices, and a check or an edit of an earlier attempt."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from plantsense.errors import OptionError, PlantsenseError
from plantsense.fleet.settings import FILES
from plantsense.workbench.commands import command_line, data_words, fit_command
from plantsense.workbench.goals import READING, TABLE_OPTIONS, Choices, goal_of
from plantsense.workbench.runs import MODEL, Run, Runs, run_file
from plantsense.workbench.tables import ROLES
from plantsense.workbench.worker import Worker


def newer_choices(attempt: Run, choices: Choices) -> Choices:
    """The attempt's own, with the newer files among `choices` in place of its files.

    They may need reading options that the files of the fit did not, so those of now count too.
    """
    goal = goal_of(attempt.choices)
    assert goal is not None
    newer = {role: choices[key] for role in ROLES if (key := f"newer_{role}") in choices}
    reading = {k: v for k, v in choices.items() if k in READING | TABLE_OPTIONS and k not in ROLES}
    return goal.own({k: v for k, v in attempt.choices.items() if k not in ROLES} | reading | newer)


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
        return self._start(name, "fit", own, fit_command(name, goal, own))

    def check(self, parent: Run, choices: Choices) -> Run:
        """On the newer files among the model's `choices`."""
        if f"newer_{FILES.key}" not in choices:
            raise OptionError(f"newer_{FILES.key}", "choose at least one file.")
        return self._check(parent, newer_choices(parent, choices))

    def accept(self, check: Run, given: dict[str, Any]) -> Run:
        """A new attempt, which is then checked on the same data. `given` are `accept`'s options."""
        flags = {"tags": "--tags", "start": "--from", "end": "--to", "note": "--note"}
        arguments = {name: given[name] for name in flags if given.get(name)}
        words = [
            word
            for name, value in arguments.items()
            for each in (value if isinstance(value, list) else [value])
            for word in (flags[name], each)
        ]
        words = [*data_words(READING, check.choices), *words]
        accepted = self._edit(
            self.runs[check.parent], "accept", "accept", words, check.choices, arguments
        )
        self._check(accepted, check.choices)
        return accepted

    def rename_states(self, parent: Run, names: dict[str, str]) -> Run:
        """States with one name are merged, and one with no name is dropped."""
        rename = {old: new for old, new in names.items() if new.strip() and new != old}
        drop = [old for old, new in names.items() if not new.strip()]
        words = [word for old, new in rename.items() for word in ("--rename", f"{old}={new}")]
        words += [word for old in drop for word in ("--drop", old)]
        arguments = {"rename": rename, "drop": drop}
        return self._edit(parent, "rename", "states", words, parent.choices, arguments)

    def _check(self, parent: Run, choices: Choices) -> Run:
        data = data_words(TABLE_OPTIONS | READING, choices)
        words = [
            "report",
            run_file(parent.number, MODEL),
            *data,
            "-o",
            f"{parent.model}-check.html",
        ]
        return self._start(
            parent.model, "check", choices, command_line(words), parent=parent.number
        )

    def _edit(
        self,
        parent: Run,
        task: str,
        command: str,
        words: list[str],
        choices: Choices,
        arguments: dict[str, Any],
    ) -> Run:
        line = command_line(
            [command, run_file(parent.number, MODEL), *words, "-o", f"{parent.model}.psm"]
        )
        return self._start(
            parent.model, task, choices, line, parent=parent.number, arguments=arguments
        )

    def _start(self, name: str, task: Any, choices: Choices, command: str, **more: Any) -> Run:
        with self.runs.lock:
            is_check = task == "check"
            run = Run(
                number=self.runs.next_number(),
                model=name,
                task=task,
                began=datetime.now(UTC).replace(microsecond=0),
                choices=choices,
                command=command,
                attempt=self.runs[more["parent"]].attempt
                if is_check
                else self.runs.next_attempt(name),
                **more,
            )
            return self.worker.start(run)
