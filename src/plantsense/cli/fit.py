"""`plantsense fit`: one command for each job, made from the declaration of its options."""

from pathlib import Path
from typing import Any

from typer import Typer

from plantsense.cli.options import (
    Files,
    ModelOutput,
    Report,
    extra_tables,
    model_options,
    read_extra_tables,
    reading_options,
    with_options,
)
from plantsense.io.options import ReadOptions
from plantsense.jobs import JOBS, model_class
from plantsense.jobs.options import JobOptions

app = Typer(no_args_is_help=True, help="Learn a model from exports and test it.")


def _add_command(job: type[JobOptions]) -> None:
    @app.command(job.job, help=job.__doc__)
    @with_options(
        options=model_options(job), extras=extra_tables(*job.extra_tables), reading=reading_options
    )
    def fit(
        files: Files,
        options: dict[str, Any],
        extras: dict[str, list[Path]],
        output: ModelOutput,
        reading: ReadOptions,
        report: Report = None,
    ) -> None:
        from plantsense.io.reading import read

        model = model_class(job.job)(**options)
        tables = read_extra_tables(extras, reading)
        model.fit(read(*files, **reading), **tables)
        model.save(output)
        print(model.summary())
        print(f"\nSaved {output}")
        if report is not None:
            model.report(report)
            print(f"Wrote {report}")


for _job in JOBS.values():
    _add_command(_job)
