"""Routes that change the choices."""

from typing import Annotated, Any

from fastapi import Body, FastAPI
from pydantic import BaseModel, Field

from plantsense.settings import FilePath
from plantsense.workbench import periods
from plantsense.workbench.choices import (
    add_choice,
    option_of,
    remove_choice,
    set_choice,
    set_goal,
)
from plantsense.workbench.goals import Choices
from plantsense.workbench.selected import ChosenData
from plantsense.workbench.state import Workbench

Text = Annotated[str, Body(embed=True)]
Truth = Annotated[bool, Body(embed=True)]


class ChoiceEdit(BaseModel):
    """Values by key. `remove` and `add` are items of lists."""

    goal: str = ""
    deleted: bool | None = None
    set: dict[str, Any] = Field(default_factory=dict)
    remove: dict[str, Any] = Field(default_factory=dict)
    add: dict[str, Any] = Field(default_factory=dict)


def add_routes(app: FastAPI, workbench: Workbench) -> None:
    choices_file, tables = workbench.choices, workbench.tables

    @app.post("/api/models")
    def add(name: Text, like: Text = "") -> dict[str, str]:
        return {"name": workbench.add_model(name, like)}

    @app.post("/api/demo")
    def demo() -> dict[str, str]:
        from plantsense.workbench.examples import load_examples  # The plants need SciPy.

        return {"name": load_examples(workbench)}

    @app.post("/api/models/{model}/rename")
    def rename(model: str, name: Text) -> dict[str, str]:
        return {"name": workbench.rename_model(model, name)}

    @app.post("/api/models/{model}")
    def edit(model: str, change: ChoiceEdit) -> Choices:
        with choices_file.editing(model) as choices:
            _apply(change, choices)
            _check_against_data(workbench, choices, {*change.set, *change.add})
        return choices

    @app.post("/api/models/{model}/ticks")
    def tick(model: str, tags: Annotated[list[str], Body()], used: Truth) -> Choices:
        with choices_file.editing(model) as choices:
            for key, names in ChosenData(tables, choices).tick(tags, used).items():
                set_choice(choices, key, names)
        return choices

    @app.post("/api/models/{model}/label")
    def label(model: str, period: Text, label: Text) -> Choices:
        with choices_file.editing(model) as choices:
            periods.add_label(workbench.folder, ChosenData(tables, choices), period, label)
        return choices

    @app.post("/api/models/{model}/unlabel")
    def unlabel(model: str, start: Annotated[float, Body()], label: Text) -> Choices:
        with choices_file.editing(model) as choices:
            periods.remove_label(workbench.folder, ChosenData(tables, choices), start, label)
        return choices


def _apply(change: ChoiceEdit, choices: Choices) -> None:
    if change.goal:
        set_goal(choices, change.goal)
    if change.deleted is not None:
        choices.pop("deleted", None)
        choices |= {"deleted": True} if change.deleted else {}
    for values, edit in (
        (change.set, set_choice),
        (change.remove, remove_choice),
        (change.add, add_choice),
    ):
        for key, value in values.items():
            edit(choices, key, value)


def _check_against_data(workbench: Workbench, choices: Choices, keys: set[str]) -> None:
    """So that a wrong choice is refused where it is made."""
    for key in keys & choices.keys():
        if isinstance(option_of(choices, key).kind.single, FilePath):
            workbench.folder.paths(choices[key])
    data = ChosenData(workbench.tables, choices)
    if keys & choices.keys() & {"when", "derive"}:
        data.by_condition()
    if keys & choices.keys() & {"skip", "from", "to"}:
        periods.skipped(data)
