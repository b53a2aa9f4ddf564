"""The sizes past which input is refused, rather than left to exhaust the memory."""

from plantsense.errors import PlantsenseError

MAX_ROWS = 100_000_000
MAX_TAGS = 20_000
MAX_CELLS = 1_000_000_000  # 8 GB of readings
MAX_SPARSE_CELLS = 20_000_000  # past this, a mostly empty table goes straight onto a grid
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_LINE_BYTES = 4_000_000


def check_size(
    rows: int, tags: int, what: str, remedy: str = "split it", estimate: bool = False
) -> None:
    has = "has at least" if estimate else "has"
    for count, limit, noun in (
        (tags, MAX_TAGS, "tags"),
        (rows, MAX_ROWS, "rows"),
        (rows * tags, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise PlantsenseError(
                f"{what} {has} {count:,} {noun}, over the {limit:,} allowed; {remedy}."
            )
