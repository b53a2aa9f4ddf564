"""What a user can set out to do, and the declared options that belong to each goal."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from plantsense.data.options import Selection
from plantsense.fleet.settings import FILES, file_option, only
from plantsense.io.options import ReadOptions
from plantsense.jobs import JOBS
from plantsense.jobs.classifier.options import NEED_LABELS
from plantsense.jobs.controller.pid.options import TunerOptions
from plantsense.jobs.options import EXTRA_TABLES, ExtraTable
from plantsense.options import Option, options_of
from plantsense.settings import by_key

Choices = dict[str, Any]  # of one model, with the keys of a fleet file
TUNE = "tune"
SELECTION = by_key(options_of(Selection))
READING = by_key(options_of(ReadOptions))
TABLE_OPTIONS = {
    option.key: option
    for table in EXTRA_TABLES
    for option in (file_option(table), table.reading_option)
}


@dataclass(frozen=True)
class Goal:
    name: str
    title: str
    question: str
    job: str
    in_view: tuple[str, ...]  # the other options are folded away
    fixed: Choices = field(default_factory=dict)
    without: tuple[str, ...] = ()

    @property
    def declaration(self) -> Any:
        return TunerOptions if self.job == TUNE else JOBS[self.job]

    @cached_property
    def extra_tables(self) -> list[ExtraTable]:
        tables = getattr(self.declaration, "extra_tables", ())
        return [table for table in tables if table.name not in self.without]

    @cached_property
    def arguments(self) -> dict[str, Option]:
        """Of the class that does the work, by key."""
        declared = by_key(options_of(self.declaration))
        return {key: option for key, option in declared.items() if key not in self.without}

    @cached_property
    def options(self) -> dict[str, Option]:
        """All that its command takes, by key."""
        keys = [key for t in self.extra_tables for key in (t.name, t.reading_option.key)]
        tables = {key: TABLE_OPTIONS[key] for key in keys}
        own = {key: option for key, option in self.arguments.items() if key not in SELECTION}
        return {FILES.key: FILES} | tables | own | SELECTION | READING

    def own(self, choices: Mapping[str, Any]) -> Choices:
        """The choices that count for this goal."""
        return {"job": self.job} | only(self.options, choices)

    def unfitted(self, choices: Mapping[str, Any]) -> Any:
        """The options object. Raises OptionError for a choice that is missing or does not fit."""
        given = {o.name: o.check(choices.get(key)) for key, o in self.arguments.items()}
        return self.declaration(**given)


GOALS = {
    goal.name: goal
    for goal in (
        Goal(
            "sensor",
            "Soft sensor",
            "What would the lab say right now?",
            "sensor",
            ("target", "lab_delay", "method"),
        ),
        Goal("monitor", "Monitor", "Is something wrong, and where?", "monitor", ("false_alarms",)),
        Goal(
            "classifier",
            "Classifier",
            "Which state, fault or grade is this?",
            "classifier",
            ("label", "events", "normal"),
            without=("discover", "states"),
        ),
        Goal(
            "discover",
            "Find states",
            "In which ways does the plant run?",
            "classifier",
            ("states",),
            fixed={"discover": True},
            without=(*NEED_LABELS, "events", "method"),
        ),
        Goal(
            "controller",
            "Controller",
            "How far should the valve move?",
            "controller",
            ("controlled", "manipulated", "limits", "setpoint"),
        ),
        Goal(
            TUNE,
            "Tune a PID",
            "Which settings suit this loop?",
            TUNE,
            ("controlled", "manipulated", "setpoint", "speed"),
        ),
    )
}


def goal_of(choices: Mapping[str, Any]) -> Goal | None:
    fitting = [
        goal
        for goal in GOALS.values()
        if goal.job == choices.get("job") and goal.fixed.items() <= choices.items()
    ]
    return max(fitting, key=lambda goal: len(goal.fixed), default=None)
