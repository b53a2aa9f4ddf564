"""The monitor: faults found and named on public data, and its speed."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from benchmarks.harness import Race, Scores, process, seconds
from plantsense import Monitor

METHODS = ("auto", "pca")
ONSET = 160
FAINT_FAULTS = [2, 8, 14]  # faults 3, 9 and 15
DAY = 288
BIAS_ROWS = 48
YEAR = 525_600


def accuracy(data: Path) -> Iterator[Scores]:
    yield _tennessee_eastman(data / "tep-braatz")
    yield _real_unit(data / "bibmon-real/real_process_data.csv")
    yield _skab(data / "skab")
    yield _later_rows(data)


def _frame(runs: Sequence[np.ndarray], period: int, first_day: int = 0) -> pl.DataFrame:
    """Rows `period` seconds apart, with each run ten days after the one before."""
    starts = 86_400 * (first_day + 10 * np.arange(len(runs)))
    offsets = [
        start + period * np.arange(len(run)) for start, run in zip(starts, runs, strict=True)
    ]
    times = np.datetime64("2024-01-01", "us") + np.concatenate(offsets) * 1_000_000
    tags = {f"tag_{tag}": column for tag, column in enumerate(np.vstack(runs).T)}
    return pl.DataFrame({"time": times, **tags})


def _alarms(outputs: pl.DataFrame) -> np.ndarray:
    return outputs["alarm"].fill_null(0).to_numpy() == 1


def _named(
    monitor: Monitor, runs: list[np.ndarray], tags: Sequence[int], period: int
) -> np.ndarray:
    """Runs × rows: whether the run's tag heads the suspects."""
    suspects = monitor.predict(_frame(runs, period, 400))["suspects"].fill_null("")
    first = suspects.str.split(";").list.first().to_numpy().reshape(len(runs), -1)
    return first == np.array([f"tag_{tag}" for tag in tags])[:, None]


def _stepped(rows: np.ndarray, onset: int, tag: int, step: float) -> np.ndarray:
    rows = rows.copy()
    rows[onset:, tag] += step
    return rows


def _percent(share: float) -> str:
    return f"{share:.1%}"


def _tennessee_eastman(folder: Path) -> Scores:
    normal = [np.loadtxt(folder / "d00.dat").T, np.loadtxt(folder / "d00_te.dat")]
    faulty = [np.loadtxt(folder / f"d{fault:02d}_te.dat") for fault in range(1, 22)]
    steps = enumerate(2 * np.vstack(normal).std(axis=0))
    biased = [_stepped(faulty[tag % 21][:ONSET], 80, tag, step) for tag, step in steps]
    rows = []
    for method in METHODS:
        monitor = Monitor(method=method).fit(_frame(normal, 180))
        outputs = monitor.predict(_frame(faulty, 180, 400))
        alarms = _alarms(outputs).reshape(21, -1)
        found = alarms[:, ONSET:].mean(axis=1)
        named = _named(monitor, biased, range(52), 180)[:, 80:]
        shares = alarms[:, :ONSET], found, np.delete(found, FAINT_FAULTS), named
        episodes = monitor.episodes(outputs).height
        rows.append([method, *(_percent(share.mean()) for share in shares), episodes])
    header = ["method", "false alarms", "21 faults", "18 clear faults", "bias named", "episodes"]
    return Scores("Monitor: Tennessee Eastman", header, rows)


def _real_unit(path: Path) -> Scores:
    readings, rows = np.genfromtxt(path, delimiter=",", skip_header=1)[:, 1:], []
    for days in range(4, 11):
        history, cut = readings[: days * DAY], days * DAY
        monitor, spread = Monitor().fit(_frame([history], 300)), np.nanstd(history, axis=0)
        alarms = _alarms(monitor.predict(_frame([readings[: cut + DAY]], 300)))[cut:]
        tags = np.flatnonzero((spread > 1e-6) & ~np.isnan(readings).any(axis=0)).tolist()
        starts = np.random.default_rng(0).integers(cut, cut + DAY - 156, len(tags))
        caught = []
        for size in (10, 4):
            runs = [
                _stepped(readings[start : start + 156], 120, tag, size * spread[tag])
                for start, tag in zip(starts, tags, strict=True)
            ]
            caught.append(_named(monitor, runs, tags, 300)[:, 120:].any(axis=1).mean())
        rows.append([days, *map(_percent, [alarms.mean(), *caught])])
    header = ["days learned", "alarms next day", "10 σ steps named", "4 σ steps named"]
    return Scores("Monitor: a real unit", header, rows)


def _skab(folder: Path) -> Scores:
    paths = sorted(folder.glob("[vo]*/*.csv"))
    runs = [np.loadtxt(path, delimiter=";", skiprows=1, usecols=range(1, 10)) for path in paths]
    truth, rows = np.concatenate([run[400:, 8] > 0 for run in runs]), []
    for method in METHODS:
        tables = [_frame([run[:, :8]], 1) for run in runs]
        said = [Monitor(method=method).fit(table[:400]).predict(table)[400:] for table in tables]
        alarms = _alarms(pl.concat(said))
        f1 = 2 * (alarms & truth).sum() / (alarms.sum() + truth.sum())
        rows.append([method, f"{f1:.3f}", *(_percent(alarms[k].mean()) for k in (~truth, truth))])
    return Scores("Monitor: SKAB", ["method", "F1", "false alarms", "detected"], rows)


def _later_rows(data: Path) -> Scores:
    """Real records without labels: the first 40% is learned, and the rest should be quiet."""
    turbine = [
        np.loadtxt(data / f"gas-turbine/gt_{y}.csv", delimiter=",") for y in range(2011, 2016)
    ]
    flotation = data / "flotation-hourly/data_cleaned.csv"
    records = {
        "sulphur recovery": (np.loadtxt(data / "sru/SRU_data.txt", skiprows=1), 60),
        "evaporator": (np.loadtxt(data / "daisy/evaporator.dat"), 60),
        "flotation": (np.loadtxt(flotation, delimiter=",", skiprows=1, usecols=range(1, 14)), 3600),
        "debutanizer": (np.loadtxt(data / "debutanizer/debutanizer_data.txt", skiprows=5), 900),
        "gas turbine": (np.vstack(turbine), 3600),
    }
    tables = {name: _frame([readings], period) for name, (readings, period) in records.items()}
    tables["refinery"] = pl.read_parquet(data / "refinery/process.parquet")
    rows = [
        [name, *(_percent(share) for method in METHODS for share in _watch(table, method))]
        for name, table in tables.items()
    ]
    header = ["record", *(f"{m}: {what}" for m in METHODS for what in ("alarms", "bias named"))]
    return Scores("Monitor: later rows of real records", header, rows)


def _watch(table: pl.DataFrame, method: str) -> tuple[float, float]:
    """The share of later rows in alarm, and of rows with an added bias that name its tag."""
    cut, rng = int(0.4 * table.height), np.random.default_rng(0)
    monitor, later = Monitor(method=method).fit(table[:cut]), table[cut:]
    tags, biased = (
        monitor.tags_,
        {tag: later[tag].to_numpy().astype(float) for tag in monitor.tags_},
    )
    culprits = np.full(later.height, None)
    for start in range(400, later.height - BIAS_ROWS, 500):
        tag, rows = tags[rng.integers(len(tags))], slice(start, start + BIAS_ROWS)
        biased[tag][rows] += rng.choice([-4, 4]) * table[tag][:cut].std()
        culprits[rows] = tag
    suspects = monitor.predict(later.with_columns(**biased))["suspects"].fill_null("")
    named = suspects.str.split(";").list.first().to_numpy() == culprits
    return monitor.predict(later)["alarm"].mean(), named[culprits.astype(bool)].mean()


def speed(data: Path) -> Iterator[Race]:
    Monitor().fit(_plant(1000, 5))  # Loads the compiled loops.
    took, peak = process("-m", "benchmarks.monitor")
    note = f"{peak:.1f} GB; with start-up and making the table"
    yield Race("Monitor: fit a year of minutes × 100 tags", took, note=note)
    for rows, tags in [(10_000, 50), (100_000, 50), (10_000, 500)]:
        table = _plant(rows, tags)
        took = seconds(lambda table=table: Monitor().fit(table))
        yield Race(f"Monitor: fit {rows:,} rows × {tags} tags", took)
    yield from _scoring(drift=0)
    yield from _scoring(drift=0.01)
    yield _stepping()


def _plant(rows: int, tags: int) -> pl.DataFrame:
    """Each tag follows three of a few hidden loads."""
    rng = np.random.default_rng(0)
    loads = lfilter([0.2], [1, -0.98], rng.normal(size=(max(tags // 5, 3), rows)))
    times = np.datetime64("2024-01-01", "us") + np.arange(rows) * 60_000_000
    columns = {
        f"tag_{tag}": rng.normal(rng.normal(size=3) @ loads[rng.integers(len(loads), size=3)], 0.3)
        for tag in range(tags)
    }
    return pl.DataFrame({"time": times, **columns})


def _kernel_peer(rows: np.ndarray):
    return make_pipeline(StandardScaler(), OneClassSVM(nu=0.01)).fit(rows)


def _scoring(drift: float) -> Iterator[Race]:
    """Each tag also takes a random walk, with steps of `drift`."""
    table = _plant(210_000, 52)
    walks = np.random.default_rng(1).normal(0, drift, (52, table.height)).cumsum(axis=1)
    table = table.with_columns(pl.col(f"tag_{tag}") + walk for tag, walk in enumerate(walks))
    history, later = table[:10_000], table[10_000:]
    normal, rows = (part.drop("time").to_numpy(order="c") for part in (history, later))
    kernel, scaler = _kernel_peer(normal), StandardScaler().fit(normal)
    pca = PCA(0.9).fit(scaler.transform(normal))

    def t2_and_spe():
        scores = pca.transform(scaled := scaler.transform(rows))
        errors = scaled - pca.inverse_transform(scores)
        return (scores**2 / pca.explained_variance_).sum(axis=1), (errors**2).sum(axis=1)

    peers = {
        "auto": ("scikit-learn one-class SVM", lambda: kernel.decision_function(rows)),
        "pca": ("scikit-learn PCA, scores only", t2_and_spe),
    }
    for method, (peer, work) in peers.items():
        monitor = Monitor(method=method).fit(history)
        took = seconds(lambda monitor=monitor: monitor.predict(later), 3)
        name = f"Monitor ({method}): score 200,000 rows × 52 {'drifting ' if drift else ''}tags"
        yield Race(name, took, peer, seconds(work, 3), f"{len(later) / took:,.0f} rows/s")


def _stepping() -> Race:
    table = _plant(6000, 20)
    monitor, rows = Monitor().fit(table[:5000]), table.drop("time").to_numpy()
    peer, readings = _kernel_peer(rows[:5000]), table[5000:].drop("time").to_dicts()
    times = [datetime(2030, 1, 1) + timedelta(minutes=row) for row in range(1000)]

    def ours():
        stream = monitor.start()
        return [stream.step(*row) for row in zip(times, readings, strict=True)]

    theirs = seconds(lambda: [peer.decision_function(row[None]) for row in rows[5000:]], 3)
    name = "Monitor: 1,000 steps at 20 tags"
    return Race(name, seconds(ours, 3), "scikit-learn scaler and one-class SVM", theirs)


if __name__ == "__main__":
    Monitor().fit(_plant(YEAR, 100))
