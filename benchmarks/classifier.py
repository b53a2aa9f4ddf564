"""Faults over time and grades of samples, beside scikit-learn and LightGBM."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from scipy.signal import lfilter
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import plantsense as ps
from benchmarks.harness import Race, Scores, seconds
from plantsense.plants.furnace import FAULTS, simulate_furnace

PUBLISHED = ("prototypes", "pca-bp", "swarm-pnn")
UNSEEN = ["fault-7", "fault-10", "fault-14", "fault-19"]
Run = tuple[np.ndarray, np.ndarray]  # rows and their labels


def accuracy(data: Path) -> Iterator[Scores]:
    examples, tests = _tennessee_eastman(data)
    rows = [*_diagnoses("Tennessee Eastman", examples, tests), *_diagnoses("Furnace", *_furnace())]
    yield Scores("Faults", ["Plant", "Method", "Normal called normal", "Faults found"], rows)
    shown = [run for run in examples if run[1][-1] not in UNSEEN]
    predicted, truth = _diagnose(shown, tests), _labels(tests)
    rows = [(fault, np.mean(predicted[truth == fault] == "unknown")) for fault in UNSEEN]
    yield Scores("Faults not in the training data", ["Fault", "Called unknown"], rows)
    yield _valves(data)
    header = ["Data", "auto", "Its mean confidence", *PUBLISHED, *_peers()]
    yield Scores("Accuracy on samples", header, [_grades(*each) for each in _tables(data)])


def speed(data: Path) -> Iterator[Race]:
    for independent in (False, True):
        _fit(_frame([_states(600, 4)]), independent).predict(_frame([_states(99, 4)]))  # compiles
    yield from _speed_over_time()
    yield from _speed_on_samples(data)


def _speed_over_time() -> Iterator[Race]:
    for rows, tags in ((10_000, 10), (10_000, 100), (100_000, 10)):
        values, labels = _states(rows, tags)
        table, size = _frame([(values, labels)]), f"{rows:,} × {tags}"
        lagged, peer = _with_last_row(values), _peers()["LightGBM"]
        ours, theirs = seconds(partial(_fit, table)), seconds(partial(peer.fit, lagged, labels))
        yield Race(f"fit classifier over time, {size}", ours, "LightGBM", theirs, "ours is tested")
    later = _frame([(values, labels)], day=1000)
    ours, theirs = (
        seconds(partial(_fit(table).predict, later), 3),
        seconds(partial(peer.predict_proba, lagged)),
    )
    yield Race(f"predict classes over time, {size}", ours, "LightGBM", theirs)


def _speed_on_samples(data: Path) -> Iterator[Race]:
    values, labels = next(table[1:] for table in _tables(data) if table[0] == "Steel plates")
    table, model = _samples(values, labels), ps.Classifier("label")
    peer = CalibratedClassifierCV(_peers()["LightGBM"], cv=3)
    ours, theirs = seconds(partial(model.fit, table)), seconds(partial(peer.fit, values, labels))
    name, size = "LightGBM, calibrated", f"{len(values):,} × {values.shape[1]}"
    yield Race(f"fit classifier of samples, {size}", ours, name, theirs, "ours is tested")
    many, peer = np.tile(values, (10, 1)), _peers()["LightGBM"].fit(values, labels)
    ours = seconds(partial(model.predict, pl.concat([table] * 10)), 3)
    theirs = seconds(partial(peer.predict_proba, many), 3)
    yield Race(f"predict classes of {len(many):,} samples", ours, "LightGBM", theirs)
    table, values = _samples(values[:, :20], labels), values[:, :20]
    stream, rows = model.fit(table).start(), table[:500].to_dicts()
    peer = make_pipeline(StandardScaler(), KernelRidge(kernel="rbf"))
    peer.fit(values, labels[:, None] == np.unique(labels))
    ours = seconds(lambda: [stream.step(None, row) for row in rows], 3) / len(rows)
    theirs = seconds(lambda: [peer.predict(row[None]) for row in values[:500]], 3) / len(rows)
    yield Race("classifier `step` on a sample, 20 tags", ours, "scaler and kernel ridge", theirs)


def _diagnoses(plant: str, examples: list[Run], tests: list[Run]) -> Iterator[tuple]:
    truth = _labels(tests)
    faults = np.unique(truth[truth != "normal"])
    for method, diagnose in (("auto", _diagnose), ("quadratic discriminant", _discriminate)):
        right = diagnose(examples, tests) == truth
        found = np.mean([right[truth == fault].mean() for fault in faults])
        yield plant, method, right[truth == "normal"].mean(), found


def _diagnose(examples: list[Run], tests: list[Run]) -> np.ndarray:
    model = ps.Classifier("label", normal="normal").fit(_frame(examples))
    return model.predict(_frame(tests, day=1000))["label"].to_numpy()


def _discriminate(examples: list[Run], tests: list[Run]) -> np.ndarray:
    """On each row and the one before, with its threshold set to pass 97% of normal test rows."""
    train, test = (np.vstack([_with_last_row(r) for r, _ in runs]) for runs in (examples, tests))
    scale = StandardScaler().fit(train[_labels(examples) == "normal"]).transform
    model = QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=1e-3, tol=1e-12)
    logs = model.fit(scale(train), _labels(examples)).decision_function(scale(test))
    faults = model.classes_ != "normal"
    evidence = logs[:, faults].max(axis=1) - logs[:, ~faults].ravel()
    limit = np.quantile(evidence[_labels(tests) == "normal"], 0.97)
    return np.where(evidence > limit, model.classes_[faults][logs[:, faults].argmax(1)], "normal")


def _valves(data: Path) -> Scores:
    """SKAB's real pump loop, with the inlet or the outlet valve closing. Odd runs are the test."""
    examples, tests = [], []
    for folder, fault in (("valve1", "inlet valve"), ("valve2", "outlet valve")):
        for path in sorted((data / "skab" / folder).glob("*.csv"), key=lambda path: int(path.stem)):
            table = np.loadtxt(path, delimiter=";", skiprows=1, usecols=range(1, 10))
            run = table[:, :8], np.where(table[:, 8] == 1, fault, "normal")
            (tests if int(path.stem) % 2 else examples).append(run)
    predicted, truth = _diagnose(examples, tests), _labels(tests)
    names = ["normal", "inlet valve", "outlet valve", "unknown"]
    rows = [
        [true, *(np.mean(predicted[truth == true] == name) for name in names)] for true in names[:3]
    ]
    return Scores("Two valve faults", ["Truth", *(f"Called {name}" for name in names)], rows)


def _grades(name: str, values: np.ndarray, labels: np.ndarray) -> list:
    distinct = np.sort(np.unique(values, axis=0, return_index=True)[1])
    train, test = np.split(
        np.random.default_rng(0).permutation(distinct), [int(0.7 * len(distinct))]
    )
    table, new = _samples(values[train], labels[train]), _samples(values[test], labels[test])
    outputs = [
        ps.Classifier("label", method=m).fit(table).predict(new) for m in ("auto", *PUBLISHED)
    ]
    auto, *published = ((out["label"] == new["label"]).mean() for out in outputs)
    peers = (peer.fit(values[train], labels[train]) for peer in _peers().values())
    theirs = [peer.score(values[test], labels[test]) for peer in peers]
    return [name, auto, outputs[0]["confidence"].mean(), *published, *theirs]


def _peers() -> dict:
    grid = {"C": [1, 10, 100], "gamma": [0.01, 0.1, 1]}
    peers = {
        "SVC": GridSearchCV(SVC(), grid, cv=3),
        "Random forest": RandomForestClassifier(300, random_state=0),
        "LightGBM": LGBMClassifier(n_jobs=1, verbose=-1),
    }
    return {name: make_pipeline(StandardScaler(), peer) for name, peer in peers.items()}


def _tables(data: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for colour in ("red", "white"):
        path = data / f"wine-quality/winequality-{colour}.csv"
        table = np.loadtxt(path, delimiter=";", skiprows=1)
        yield f"{colour.title()} wine", table[:, :11], table[:, 11].astype(int).astype(str)
    table = np.loadtxt((data / "steel-plates/Faults.NNA").read_text().replace('"', "").splitlines())
    yield "Steel plates", table[:, :27], table[:, 27:].argmax(axis=1).astype(str)
    path = data / "boiler-sim/Boiler_emulator_dataset.txt"
    table = np.random.default_rng(0).permutation(np.loadtxt(path, str, delimiter=",", skiprows=1))
    yield "Boiler", table[:5000, :5].astype(float), table[:5000, 6]


def _tennessee_eastman(data: Path) -> tuple[list[Run], list[Run]]:
    def read(stem: str) -> np.ndarray:
        return np.loadtxt(data / "tep-braatz" / f"{stem}.dat")

    normal = [_run(rows, "normal", 0) for rows in (read("d00").T, read("d00_te"))]
    examples = [_run(read(f"d{k:02d}"), f"fault-{k}", 0) for k in range(1, 22)]
    return normal + examples, [_run(read(f"d{k:02d}_te"), f"fault-{k}", 160) for k in range(1, 22)]


def _furnace() -> tuple[list[Run], list[Run]]:
    def run(fault: str, seed: int) -> Run:
        columns = simulate_furnace(600, seed, (300, fault))
        del columns["state"]
        return _run(np.column_stack([*columns.values()]), fault, 300)

    runs = list(map(run, FAULTS * 10, range(300, 330)))
    return runs[:12], runs[12:]


def _states(rows: int, tags: int) -> Run:
    rng = np.random.default_rng(0)
    codes = (np.arange(rows) // 50) % 4
    noise = lfilter([0.6], [1, -0.8], rng.normal(size=(rows, tags)), axis=0)
    return noise + rng.normal(size=(4, tags))[codes], codes.astype(str)


def _run(rows: np.ndarray, fault: str, onset: int) -> Run:
    return rows, np.where(np.arange(len(rows)) < onset, "normal", fault)


def _labels(runs: list[Run]) -> np.ndarray:
    return np.concatenate([labels for _, labels in runs])


def _with_last_row(rows: np.ndarray) -> np.ndarray:
    return np.hstack([rows, np.vstack([rows[:1], rows[:-1]])])


def _samples(values: np.ndarray, labels: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame(values, orient="row").with_columns(label=labels)


def _frame(runs: list[Run], day: int = 0) -> pl.DataFrame:
    """A row a minute, and each run on a day of its own."""
    parts = []
    for number, run in enumerate(runs):
        start = datetime(2025, 1, 1) + timedelta(days=day + number)
        times = start + pl.duration(minutes=pl.int_range(pl.len()))
        parts.append(_samples(*run).with_columns(time=times))
    return pl.concat(parts)


def _fit(table: pl.DataFrame, independent: bool = False) -> ps.Classifier:
    return ps.Classifier("label", independent=independent).fit(table)
