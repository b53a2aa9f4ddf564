"""A page as HTML."""

import json
import re
from base64 import b64encode
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import numpy as np

from plantsense import __version__
from plantsense.files import PathLike, check_report_path, replacing
from plantsense.reports.page import Badge, Bar, Listing, Page, Shade

if TYPE_CHECKING:
    from jinja2 import Environment

_FIGURE = re.compile(r"[-+−±<]?[\d.,]+(e[-+]?\d+)?( ?\S{1,8}| (±|of|to) .*)?")
# A browser may break a line after a hyphen or a minus sign, as in a date or an exponent.
_HYPHENATED = re.compile(r"(\d{4}-\d\d-\d\d(?: \d\d:[\d:]{2,5})?|\b[\d.]{1,12}e-\d{1,3})")
_TAG_DIVIDER = re.compile(r"(?<=\S{8}[_/\\])(?=\S{4})|(?<=\S{8}\.)(?=[^\W\d]\S{3})")
_NO_FIGURE = {"", "-", "none", "at once", "either way"}


def write_page(page: Page, path: PathLike, *, self_contained: bool = True) -> None:
    """Pages that are not `self_contained` share one copy of plotly, written into their folder."""
    check_report_path(path)
    library, shared = "", ""
    if page.charts and self_contained:
        library = _plotly()
    elif page.charts:
        from importlib.metadata import version

        shared = f"plotly-{version('plotly')}.js"
        if not (beside := Path(path).with_name(shared)).exists():
            _write(beside, _plotly())
    _write(path, _render("page.html", page, library=library, shared=shared))


def summary(page: Page) -> str:
    """The verdict and the headline figures, to stand inside another page."""
    return _render("summary.html", page)


def figure_json(content: object) -> str:
    """Compact figures, or anything that holds them, for a page that loads `figure_scripts`."""
    return json.dumps(content, default=_packed, separators=(",", ":"), allow_nan=False)


def figure_scripts() -> list[Traversable]:
    return [_plotly_file(), files(__package__).joinpath("assets", "unpacking.js")]


def _write(path: PathLike, text: str) -> None:
    with replacing(path) as scratch:
        # A file's name may hold bytes that are no text.
        scratch.write_bytes(text.encode(errors="replace"))


def _plotly_file() -> Traversable:
    return files("plotly").joinpath("package_data", "plotly.min.js")


def _plotly() -> str:
    return _plotly_file().read_text("utf-8")


def _render(template: str, page: Page, **more: str) -> str:
    return _environment().get_template(template).render(page=page, version=__version__, **more)


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined  # A running model needs none.

    loader = PackageLoader("plantsense.reports", "assets")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"default": _packed, "separators": (",", ":")}
    environment.filters |= {
        "kind": lambda part: type(part).__name__,
        "path": quote,
        "percent": lambda share: f"{100 * np.clip(np.nan_to_num(share), 0, 1):.0f}%",
        "alignments": _alignments,
        "split_at_numbers": _HYPHENATED.split,
        "split_long_names": _TAG_DIVIDER.split,
    }
    return environment


def _packed(array: np.ndarray) -> dict[str, Any]:
    """Arrays as unpacking.js reads them. Single precision serves unless the trend would show it."""
    is_time = array.dtype.kind == "M"
    values = (array.astype(np.int64) if is_time else array).astype("<f8")
    finite = values[np.isfinite(values)]
    if not is_time and len(finite) and np.abs(finite).max() < min(100 * np.ptp(finite), 1e30):
        values = values.astype("<f4")
    return {"bytes": b64encode(values.tobytes()).decode(), "size": values.itemsize, "time": is_time}


def _alignments(listing: Listing) -> list[str]:
    """A class for each column: figures stand to the right."""
    columns = list(zip(*listing.rows, strict=True)) or [()] * len(listing.header)
    return ["name", *map(_alignment, columns[1:])]


def _alignment(cells: tuple[Any, ...]) -> str:
    if any(isinstance(cell, Shade) for cell in cells):
        return "shaded"
    if any(isinstance(cell, Badge) for cell in cells):
        return "state"
    figures = (isinstance(c, str) and (c in _NO_FIGURE or _FIGURE.fullmatch(c)) for c in cells)
    if all(figures):
        return "figure"
    is_long = (
        isinstance(cell, Bar) or (isinstance(cell, str) and len(cell) > 24) for cell in cells
    )
    return "words wide" if any(is_long) else "words"
