"""Charts as plain plotly dictionaries, which are many times quicker to build than its objects."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plantsense.data.table import stamps
from plantsense.numerics.thinning import thin

# Mid-tones, so that one set serves light, dark and paper.
BLUE, ORANGE, GREEN, RED, PURPLE, GREY = (
    "#2f7ed8",
    "#e8821e",
    "#2a9d72",
    "#dc4453",
    "#9569d6",
    "#8a94a1",
)
_GAP_STEPS = 10
_MOST_CUTS = 100
_PIXELS = 1100  # across the widest chart
# Plotly reads tags and entities in any text, %{...} in hover text, and $...$ in a notebook.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "%": "&#37;", "$": "&#36;"})
Options = dict[str, Any]


def literal(text: str) -> str:
    """What plotly shows as exactly `text`."""
    return text.translate(_ENTITIES)


def faded(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


@dataclass
class Chart:
    """Panels, one above the other, on one x axis.

    Without an `x_title` that axis is time: x is in microseconds, shown on the clock of `zone`.
    Each trace keeps at most about `points`, its spikes among them.
    """

    title: str
    caption: str = ""
    x_title: str = ""
    zone: str | None = None
    columns: int = 1  # how many such charts stand side by side
    points: int = 4000
    between: int = 42  # pixels from one panel to the next
    x_axis: Options = field(default_factory=dict)
    panels: list["Panel"] = field(default_factory=list)

    def panel(self, label: str, height: int = 240) -> "Panel":
        self.panels.append(Panel(self, len(self.panels) + 1, label, height))
        return self.panels[-1]

    def place(self, x: Any) -> np.ndarray:
        """Positions on the x axis."""
        if self.x_title:
            return np.asarray(x, float)
        local = stamps(np.asarray(x, np.int64), self.zone).dt.replace_time_zone(None)
        return local.to_numpy().astype("datetime64[ms]")

    def close_gaps(self, starts: np.ndarray, ends: np.ndarray) -> None:
        """Cut stretches of time out of the x axis; of very many, the longest."""
        longest = np.argsort(starts - ends)[:_MOST_CUTS]
        bounds = np.column_stack([self.place(edge[longest]).astype(str) for edge in (starts, ends)])
        self.x_axis |= {"rangebreaks": [{"bounds": pair} for pair in bounds.tolist()]}

    def figure(self) -> Options:
        """The figure as plotly takes it."""
        figure = self.compact_figure()
        for shape in figure["layout"]["shapes"]:
            if "edges" in shape:
                shape["path"] = _path(shape.pop("edges"))
        return figure

    def compact_figure(self) -> Options:
        """The figure with the `edges` of shaded spans. Their paths would be four times as large."""
        traces = [dict(trace) for panel in self.panels for trace in panel.traces]
        shapes = [dict(shape) for panel in self.panels for shape in panel.shapes]
        has_legend = _name_once([*traces, *shapes])
        layout = self._layout(has_legend) | {"shapes": shapes}
        return {"data": traces, "layout": layout}

    def _layout(self, has_legend: bool) -> Options:
        between = self.between
        inner = sum(panel.height + between for panel in self.panels) - between
        margin = {"l": 52, "r": 14, "t": 58 if has_legend else 28, "b": 46}
        axes, top = {}, float(inner)
        for panel in self.panels:
            domain = [max(top - panel.height, 0) / inner, top / inner]
            axes[f"yaxis{panel.suffix}"] = _axis() | {"domain": domain} | panel.y_axis
            top -= panel.height + between
        title = {"text": literal(self.x_title), "standoff": 8, "font": {"size": 12}}
        kind = {"title": title, "type": "linear"}
        x_axis = _axis() | (kind if self.x_title else {"type": "date"}) | self.x_axis
        return axes | {
            "xaxis": x_axis | {"anchor": f"y{self.panels[-1].suffix}"},
            "annotations": [panel.heading() for panel in self.panels],
            "height": inner + margin["t"] + margin["b"],
            "margin": margin,
            "showlegend": has_legend,
            "legend": {"orientation": "h", "x": 0, "y": 1, "xref": "container"}
            | {"yref": "container", "yanchor": "top", "traceorder": "normal", "maxheight": 1000},
            "font": {"family": "Segoe UI, Roboto, Arial, sans-serif", "size": 12, "color": GREY},
            "hoverlabel": {"namelength": -1},
            "barmode": "overlay",
            "paper_bgcolor": "rgba(0,0,0,0)",
            "plot_bgcolor": "rgba(0,0,0,0)",
        }


@dataclass
class Panel:
    """One y axis of a chart, with its traces."""

    chart: Chart = field(repr=False)
    number: int
    label: str
    height: int
    y_axis: Options = field(default_factory=dict)
    traces: list[Options] = field(default_factory=list)
    shapes: list[Options] = field(default_factory=list)

    @property
    def suffix(self) -> str:
        return str(self.number) if self.number > 1 else ""

    def line(self, name: str, x: np.ndarray, y: np.ndarray, colour: str, **style: Any) -> None:
        """`style` is plotly's, for a line. Over time, the line breaks at gaps."""
        rows = thin(y, self.chart.points)
        x, y = x[rows], np.asarray(y, float)[rows]
        if not self.chart.x_title:
            after = _gaps(x)
            x, y = np.insert(x, after, x[after - 1]), np.insert(y, after, np.nan)
        self._add(name, x, y, mode="lines", line={"color": colour, "width": 1.5} | style)

    def steps(
        self, name: str, x: np.ndarray, y: np.ndarray, breaks: np.ndarray, colour: str, width: float
    ) -> None:
        """Levels that are thinned already, with a break before each of the rows `breaks`."""
        x, y = np.insert(x, breaks, x[breaks - 1]), np.insert(y, breaks, np.nan)
        line = {"color": colour, "width": width, "shape": "hv"}
        self._add(name, x, y, mode="lines", line=line)

    def dots(
        self,
        name: str,
        x: np.ndarray,
        y: np.ndarray,
        colour: str,
        texts: Sequence[str] = (),
        **style: Any,
    ) -> None:
        """`texts` are shown on hovering, in place of y."""
        rows = thin(y, self.chart.points)
        marker = {"color": colour, "size": 7 if len(rows) < 200 else 4, "opacity": 0.9} | style
        hover = (
            {"text": [literal(texts[row]) for row in rows], "hoverinfo": "x+text+name"}
            if texts
            else {}
        )
        self._add(name, x[rows], y[rows], mode="markers", marker=marker, **hover)

    def band(
        self, name: str, x: np.ndarray, low: np.ndarray, high: np.ndarray, colour: str
    ) -> None:
        """One outline for each unbroken stretch, as plotly would fill across the holes."""
        rows = np.union1d(*(thin(edge, self.chart.points // 2) for edge in (low, high)))
        x, low, high = x[rows], low[rows], high[rows]
        known = np.flatnonzero(np.isfinite(low + high))
        starts = np.diff(known) > 1
        if not self.chart.x_title:
            starts |= np.isin(known[1:], _gaps(x))
        runs = np.split(known, 1 + np.flatnonzero(starts))
        xs = np.concatenate([np.r_[x[run], x[run][::-1], x[run][:1]] for run in runs])
        ys = np.concatenate([np.r_[low[run], high[run][::-1], np.nan] for run in runs])[: len(xs)]
        fill = {"fill": "toself", "fillcolor": faded(colour, 0.25), "hoverinfo": "skip"}
        self._add(name, xs, ys, mode="none", **fill)

    def bars(self, name: str, x: np.ndarray, y: np.ndarray, colour: str, **style: Any) -> None:
        self._add(name, x, y, type="bar", marker={"color": colour, "line": {"width": 0}}, **style)

    def level(self, name: str, y: float, colour: str, dash: str = "dash") -> None:
        """A line across the whole panel."""
        where = {"xref": "paper", "x0": 0, "x1": 1, "yref": f"y{self.suffix}", "y0": y, "y1": y}
        line = {"color": colour, "width": 1.5, "dash": dash}
        self.shapes.append({"type": "line", "name": literal(name), "line": line} | where)

    def spans(
        self, name: str, spans: Sequence[tuple[float, float]] | np.ndarray, colour: str
    ) -> None:
        """Shade every stretch of x. An outline keeps a short one visible."""
        if not len(spans):
            return
        edges = _merged(self.chart.place(np.ravel(spans)))
        # Many outlines side by side would hide the trend.
        outline = faded(colour, 0.6 if len(edges) < 100 else 0.25)
        self.shapes.append(
            {"type": "path", "edges": edges, "name": literal(name), "layer": "below", "xref": "x"}
            | {"yref": f"y{self.suffix} domain", "fillcolor": faded(colour, 0.18)}
            | {"line": {"color": outline, "width": 1}}
        )

    def name_levels(self, names: Sequence[str]) -> None:
        """Label y = 0, 1, 2... with names."""
        self.y_axis |= named_ticks(names) | {"range": [-0.5, len(names) - 0.5]}

    def heading(self) -> Options:
        where = {"xref": "paper", "x": 0, "yref": f"y{self.suffix} domain", "y": 1}
        anchors = {"xanchor": "left", "yanchor": "bottom", "yshift": 4, "showarrow": False}
        return {"text": literal(self.label)} | where | anchors

    def _add(self, name: str, x: np.ndarray, y: np.ndarray, **options: Any) -> None:
        if len(x):
            points = {"x": self.chart.place(x), "y": np.asarray(y, float)}
            trace = {"type": "scatter", "name": literal(name), "yaxis": f"y{self.suffix}"}
            self.traces.append(trace | points | options)


def named_ticks(names: Sequence[str]) -> Options:
    """Not a category axis, which would take a name such as 101 for a number."""
    return {"tickvals": list(range(len(names))), "ticktext": [literal(name) for name in names]}


def _axis() -> Options:
    lines = {"gridcolor": faded(GREY, 0.18), "zeroline": False, "ticklabelstandoff": 5}
    return lines | {"automargin": True, "exponentformat": "none"}


def _gaps(times: np.ndarray) -> np.ndarray:
    """The rows that follow a gap."""
    steps = np.diff(times)
    usual = np.quantile(steps, 0.9, method="lower") if len(steps) else 0
    return 1 + np.flatnonzero(steps > _GAP_STEPS * usual)


def _merged(edges: np.ndarray) -> np.ndarray:
    """The edges of spans (start, end, start...), joined where less than a pixel lies between.

    Plotly leaves the overlap of two parts of one path empty, so none may remain.
    """
    starts, ends = np.sort(edges[::2], stable=True), np.sort(edges[1::2], stable=True)
    is_apart = starts[1:] - ends[:-1] > (ends[-1] - starts[0]) / _PIXELS
    return np.column_stack([starts[np.r_[True, is_apart]], ends[np.r_[is_apart, True]]]).ravel()


def _path(edges: np.ndarray) -> str:
    """As in unpacking.js. Plotly's paths join a date to its time with an underscore."""
    spans = edges.astype(str).reshape(-1, 2)
    return "".join(f"M{start},0H{end}V1H{start}Z" for start, end in spans).replace("T", "_")


def _name_once(items: list[Options]) -> bool:
    """Give each name one entry in the legend. Returns whether a legend is needed."""
    seen = {""}
    for item in items:
        item.update(showlegend=item["name"] not in seen, legendgroup=item["name"])
        seen.add(item["name"])
    return len(seen) > 1
