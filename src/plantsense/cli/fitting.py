"""How every `fit` command ends."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from plantsense.models.base import Model


def finish(model: "Model", output: Path, report: Path | None) -> None:
    """Save the model, print its verdict, and write its report if one was asked for."""
    model.save(output)
    print(model.summary())
    print(f"\nSaved {output}")
    if report is not None:
        from plantsense.reports import write_report

        write_report(model, report)
        print(f"Wrote {report}")
