"""What anything with a report can do."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from plantsense.errors import PlantsenseError, unknown_name
from plantsense.files import PathLike
from plantsense.reports import rendering
from plantsense.reports.page import Page

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class Reportable(ABC):
    """Gives `report`, `plot` and a notebook view to a class that defines `page`."""

    @abstractmethod
    def page(self) -> Page:
        """The content of the report."""

    def report(self, path: PathLike) -> None:
        """Write the report as one HTML file that opens offline."""
        rendering.write_page(self.page(), path)

    def plot(self, title: str = "") -> "Figure":
        """A plotly figure of the report's first chart, or of the first with this in its title."""
        from plotly.graph_objects import Figure

        charts = self.page().charts
        for chart in charts:
            if title.casefold() in chart.title.casefold():
                return Figure(chart.figure()).update_layout(template="none")
        raise unknown_name("chart", title, (chart.title for chart in charts))

    def _repr_html_(self) -> str | None:
        try:
            return rendering.summary(self.page())
        except PlantsenseError:
            return None  # Not fitted yet, so the notebook shows the plain repr.
