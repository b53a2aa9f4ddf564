"""How models and results show themselves outside the terminal."""

from typing import Any

from plantsense.errors import PlantsenseError
from plantsense.files import PathLike


class Shown:
    """For whatever has a report. Imports wait until called, as `reports` is a higher layer."""

    def report(self, path: PathLike) -> None:
        """Write the report as one HTML file that opens offline."""
        from plantsense.reports import write_report

        write_report(self, path)

    def plot(self, title: str = "") -> Any:
        """A plotly figure of the report's first chart, or of the first with this in its title."""
        from plantsense.reports import figure_of

        return figure_of(self, title)

    def _repr_html_(self) -> str | None:
        from plantsense.reports import summary_html

        try:
            return summary_html(self)
        except PlantsenseError:
            return None  # Not fitted yet, so the notebook shows the plain repr.
