"""Whatever the damage to a file, the outcome is a clean table or one clear error."""

import random
from pathlib import Path

import polars as pl
import pytest

from plantsense import PlantsenseError, read
from plantsense.inspection.result import inspect
from plantsense.io.reading import as_table

SAMPLES = sorted(Path(__file__).with_name("exports").glob("[a-z]*"))
SCRAPS = [
    b'"',
    b",",
    b";",
    b"\t",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b" ",
    b"-",
    b"9" * 25,
    b"1e400",
    b"time",
]
SCRAPS += [
    b"reported",
    b"Bad",
    b"0000-00-00 00:00",
    b"1970-01-01 00:00:00",
    b"+02:00",
    b"^.*$",
    b"*",
]
OPTIONS = [
    {},
    {},
    {},
    {"timezone": "Europe/Berlin"},
    {"time": "none"},
    {"day_first": False},
    {"decimal": ","},
]


def damaged(data, rng):
    for _ in range(rng.randint(1, 4)):
        at, lines = (
            rng.randrange(min(len(data), rng.choice([80, 300, 9000])) + 1),
            data.split(b"\n"),
        )
        row = rng.randrange(len(lines))
        data = rng.choice(
            [
                data[:at] + rng.choice(SCRAPS) + data[at + rng.choice([0, 1, 5, 19]) :],
                data[:at] + data[at + rng.randint(1, 40) :],
                data.replace(data[at : at + rng.randint(1, 6)] or b"x", rng.choice(SCRAPS)),
                b"\n".join(lines[:row] + lines[rng.randrange(len(lines)) :]),
                data[:at] if rng.random() < 0.3 else data,
            ]
        )
    return data


def is_read(path, seed):
    rng = random.Random(seed)
    path.write_bytes(damaged(rng.choice(SAMPLES).read_bytes(), rng))
    try:
        table = read(path, **rng.choice(OPTIONS))
    except PlantsenseError as fault:
        assert not isinstance(fault.__cause__, pl.exceptions.PolarsError), fault
        return False
    assert table.height
    assert as_table(table) is table
    assert inspect(table).summary()
    return True


@pytest.mark.parametrize("first", [0, 40])
def test_damaged_files(tmp_path, first):
    assert sum(is_read(tmp_path / "export", seed) for seed in range(first, first + 40)) > 10
