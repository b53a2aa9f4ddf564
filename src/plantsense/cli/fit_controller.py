"""`plantsense fit controller`."""

from typing import Annotated

from typer import Option, Typer

from plantsense.cli.fitting import finish
from plantsense.cli.options import Files, ModelOutput, Report, Settings, with_shared_options

app = Typer()


@app.command("controller")
@with_shared_options
def fit_controller(
    files: Files,
    controlled: Annotated[str, Option(help="The measurement to hold at its set point.")],
    manipulated: Annotated[str, Option(help="The valve, pump or flow, as really applied.")],
    limits: Annotated[tuple[float, float], Option(metavar="LOW HIGH", help="The output's range.")],
    output: ModelOutput,
    reading: Settings,
    choices: Settings,
    disturbances: Annotated[
        list[str] | None, Option(help="Measured loads, for feedforward.")
    ] = None,
    rate_limit: Annotated[
        float | None, Option(help="The most that the output may move in a minute.")
    ] = None,
    calm: Annotated[float, Option(help="From 1 (fast) to 10 (slow and gentle).")] = 1.0,
    adapt: Annotated[
        bool, Option("--adapt/--no-adapt", help="Follow changes in the curve while running.")
    ] = True,
    setpoint: Annotated[
        str | None, Option(help="A number, or the tag that holds the set point, for predict.")
    ] = None,
    method: Annotated[str, Option(help="auto, rbf (a curve), linear or compare.")] = "auto",
    report: Report = None,
) -> None:
    """Learn a controller from a step test."""
    from plantsense.data.reading import read
    from plantsense.models.controller import Controller

    controller = Controller(
        controlled,
        manipulated,
        limits,
        disturbances=disturbances or (),
        rate_limit=rate_limit,
        calm=calm,
        adapt=adapt,
        setpoint=None if setpoint is None else _number_or_tag(setpoint),
        method=method,
        **choices,
    )
    finish(controller.fit(read(*files, **reading)), output, report)


def _number_or_tag(word: str) -> float | str:
    try:
        return float(word)
    except ValueError:
        return word
