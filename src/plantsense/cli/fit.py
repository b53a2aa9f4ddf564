"""`plantsense fit`: one command for each job, made from the declaration of its options."""

import re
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
from plantsense.options import options_of

app = Typer(no_args_is_help=True, help="Learn a model from exports and test it.")


def _add_command(job: type[JobOptions]) -> None:
    declaration: type = job
    several = next((o.name for o in options_of(declaration).values() if o.one_model_each), None)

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

        cls: Any = model_class(job.job)
        names = [*dict.fromkeys(options.pop(several))] if several else []
        model = cls(*names[:1], **options)  # Wrong options fail before the files are read.
        tables = read_extra_tables(extras, reading)
        data = read(*files, **reading)
        if len(names) < 2:
            return _save(model.fit(data, **tables), output, report)
        models = cls.fit_each(names, data, **tables, **options)
        for model, ending in zip(models, _endings(names), strict=True):
            named = [path and path.with_stem(path.stem + ending) for path in (output, report)]
            _save(model, *named)
            print()


def _endings(names: list[str]) -> list[str]:
    """A safe ending for the file of each name. They differ even where case does not count."""
    safe = [re.sub(r"\W+", "_", name).strip("_")[:60] for name in names]
    if len({name.casefold() for name in safe}) < len(safe):
        safe = [f"{number}-{name}" for number, name in enumerate(safe, 1)]
    return [f"-{name}" for name in safe]


def _save(model: Any, output: Path | None, report: Path | None) -> None:
    model.save(output)
    print(model.summary())
    print(f"\nSaved {output}")
    if report is not None:
        model.report(report)
        print(f"Wrote {report}")


for _job in JOBS.values():
    _add_command(_job)
