from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from plantsense import read
from plantsense.io.reading import as_table


@pytest.fixture
def saved(tmp_path):
    """Write text as a file, and give its path."""

    def save(text, name="export.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.fixture
def read_text(saved):
    return lambda text, **options: read(saved(text), **options)


@pytest.fixture
def timed():
    """A table whose rows are a minute apart from the start of 2024, or at the given seconds."""

    def table(seconds=None, **tags):
        rows = len(next(iter(tags.values())))
        seconds = 60 * np.arange(rows) if seconds is None else seconds
        times = [datetime(2024, 1, 1) + timedelta(seconds=float(each)) for each in seconds]
        return as_table(pl.DataFrame({"time": times, **tags}, strict=False))

    return table
