"""`plantsense simulate`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from plantsense.cli.options import ModelFile, Report, table_output, with_options
from plantsense.errors import unknown_name

app = Typer()


@app.command()
@with_options()
def simulate(
    model_file: ModelFile,
    plant: Annotated[
        str | None, Option(help="A built-in plant, ph-tank or cooler; else the learned model.")
    ] = None,
    setpoint: Annotated[
        list[float] | None, Option(help="Go through these in turn; may be given again.")
    ] = None,
    gain_factor: Annotated[float, Option(help="Multiply the learned model's gain.")] = 1.0,
    delay_factor: Annotated[float, Option(help="Multiply its dead time.")] = 1.0,
    output: Annotated[
        Path | None,
        Option("-o", "--output", help="Write the traces as CSV or Parquet.", callback=table_output),
    ] = None,
    report: Report = None,
) -> None:
    """Run a controller through set-point and load changes, beside a tuned PID."""
    from plantsense.io.writing import write_table
    from plantsense.jobs.controller.model import Controller
    from plantsense.plants.cooler import Cooler
    from plantsense.plants.ph_tank import PhTank

    plants = {"ph-tank": PhTank, "cooler": Cooler}
    if plant is not None and plant not in plants:
        raise unknown_name("built-in plant", plant, plants)
    model = Controller.load(model_file)
    seconds = model.fitted_.preprocessor.period_micros / 1e6
    trial = model.simulate(
        None if plant is None else plants[plant](seconds=seconds),
        setpoints=setpoint or (),
        gain_factor=gain_factor,
        delay_factor=delay_factor,
    )
    print(trial.summary())
    if output is not None:
        write_table(trial.table(), output)
        print(f"\nWrote {output}")
    if report is not None:
        trial.report(report)
        print(f"\nWrote {report}")
