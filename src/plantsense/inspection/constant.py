"""Tags that keep one value for all, or nearly all, of the record.

`frozen_runs` compares a run with the tag's other runs, so it cannot find these.
"""

import re

import numpy as np

from plantsense.data.periods import runs_of
from plantsense.inspection.findings import Constant

_FEWEST_READINGS = 12
_SET_POINT = re.compile(
    r"(?i)(?<![a-z])(?:sp|sv)(?![a-z])(?![-_ ]?\d|\.? ?gr)|set[-_ ]?point|sollwert|уставка|设定"
)


def why_constant(value: float, readings: int, label: str) -> Constant | None:
    """`label` is the tag's name and description. A person rarely types more than four digits."""
    if readings < _FEWEST_READINGS:
        return None
    if _SET_POINT.search(label):
        return "set point"
    # A historian may have kept a typed value in single precision.
    is_round = np.isclose(float(f"{value:.4g}"), value, rtol=2e-7, atol=0)
    return "unknown" if is_round else "probably stuck"


def stuck_runs(values: np.ndarray) -> np.ndarray:
    """The one run of a value that fills most rows, if the tag otherwise moves in every row."""
    rows = np.flatnonzero(np.isfinite(values))
    repeats = np.diff(values[rows]) == 0
    runs = runs_of(repeats)
    longest = runs[runs[:, 1] - runs[:, 0] > max(0.9 * len(rows), _FEWEST_READINGS)]
    changes = np.count_nonzero(~repeats)
    # A set point stays at each of its values, so it has as many runs as changes.
    return rows[longest + np.array([1, 0])] + [0, 1] if changes > 3 * len(runs) else runs[:0]
