"""Reading exports, beside bare polars and beside pandas with `to_numeric`."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl

import plantsense as ps
from benchmarks.harness import Race, seconds
from plantsense.data.table import stamps

TAGS = 50
_ROWS_AT_ONCE = 20_000
_PEAK = """
import sys, threading, time, psutil, plantsense.io.reading as reading
process = psutil.Process()
used = [process.memory_info().rss]
def watch():
    while True:
        used.append(process.memory_info().rss)
        time.sleep(0.005)
threading.Thread(target=watch, daemon=True).start()
size = reading.read(sys.argv[1]).estimated_size()
print((max(used) - used[0]) / size)
"""


def speed(data: Path, megabytes: int = 500) -> Iterator[Race]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "export.csv")
        for size in (1, megabytes):
            repeat = 5 if size == 1 else 2
            write_export(path, size, bad_share=0)
            yield _race(f"read a clean {size} MB export", path, "polars.read_csv", _bare, repeat)
            write_export(path, size, bad_share=0.002)
            work = f"read a {size} MB export with status text"
            yield _race(work, path, "pandas, to_numeric", _with_pandas, repeat // 2)
        write_long(path, megabytes * 10_000)
        work = f"read {megabytes * 10_000:,} rows of time, tag, value and quality"
        yield _race(work, path, "polars, read_csv and pivot", _pivoted, 1, with_peak=False)


def write_long(path: Path, rows: int) -> None:
    rng, numbers = np.random.default_rng(0), np.arange(rows)
    columns = {
        "time": stamps((28_000_000 + numbers // TAGS) * 60_000_000),
        "tag": pl.Series([f"TI{100 + tag}" for tag in range(TAGS)]).gather(numbers % TAGS),
        "value": rng.normal(50, 5, rows).round(3),
        "quality": pl.Series(["Good", "Bad"]).gather((rng.random(rows) < 0.002).astype(int)),
    }
    pl.DataFrame(columns).write_csv(path, datetime_format="%F %T")


def write_export(path: Path, megabytes: int, bad_share: float) -> None:
    """One block of readings, repeated under later and later times."""
    rng = np.random.default_rng(0)
    rows = min(_ROWS_AT_ONCE, megabytes * 2500)
    readings = rng.normal(rng.uniform(10, 900, TAGS), 5, (rows, TAGS)).round(3)
    block = pl.DataFrame(readings, [f"TI{100 + tag}" for tag in range(TAGS)]).cast(pl.String)
    block = pl.DataFrame(c.set(pl.Series(rng.random(rows) < bad_share), "Bad Input") for c in block)
    with path.open("wb") as file:
        first = 28_000_000
        while file.tell() < megabytes * 1e6:
            times = stamps((first + np.arange(rows)) * 60_000_000).dt.to_string("%F %T")
            pl.DataFrame([times, *block]).write_csv(file, include_header=not file.tell())
            first += rows


def _race(
    work: str, path: Path, peer: str, peer_reads, repeat: int, with_peak: bool = True
) -> Race:
    ours = seconds(lambda: ps.read(path), repeat + 1)
    theirs = seconds(lambda: peer_reads(path), repeat)
    is_large = with_peak and path.stat().st_size > 2e7
    note = f"peak memory {_peak(path):.1f} × the table" if is_large else ""
    return Race(work, ours, peer, theirs, note)


def _peak(path: Path) -> float:
    """What reading adds to a fresh process at its peak, over the size of the table."""
    return float(subprocess.check_output([sys.executable, "-c", _PEAK, path]))


def _bare(path: Path) -> pl.DataFrame:
    return pl.read_csv(path)


def _pivoted(path: Path) -> pl.DataFrame:
    records = pl.read_csv(path, try_parse_dates=True)
    good = records.with_columns(pl.when(pl.col("quality") == "Good").then("value"))
    return good.pivot("tag", index="time", values="value")


def _with_pandas(path: Path) -> pd.DataFrame:
    frame = pd.read_csv(path, index_col=0, parse_dates=True, low_memory=False)
    return frame.apply(pd.to_numeric, errors="coerce")
