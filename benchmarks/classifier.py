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
from sklearn.cluster import KMeans
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import plantsense as ps
from benchmarks.harness import Race, Scores, seconds
from plantsense.jobs.classifier.discovery.search import find_states
from plantsense.plants.furnace import FAULTS, simulate_furnace

PUBLISHED = ("prototypes", "pca-bp", "swarm-pnn")
UNSEEN = ["fault-7", "fault-10", "fault-14", "fault-19"]
_NAMING = ["Normal rows given a fault's label", "Faults found", "Right when `good`"]
_TROUBLES: dict[str, dict] = {
    "Four states": {},
    "Eight states, 30 tags": {"count": 8, "tags": 30},
    "Four states, and load steps": {"trouble": "steps"},
    "Four states, and a drift": {"trouble": "drift"},
    "Four states, and a random walk in each tag": {"trouble": "walk"},
    "One state, and load steps": {"count": 1, "rounds": 20, "trouble": "steps"},
    "One state, and a random walk in each tag": {"count": 1, "rounds": 20, "trouble": "walk"},
}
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
    yield _rig(data)
    yield _faint_faults()
    yield _discoveries()
    header = ["Data", "auto", "Its mean confidence", *PUBLISHED, *_peers()]
    yield Scores("Accuracy on samples", header, [_grades(*each) for each in _tables(data)])


def speed(data: Path) -> Iterator[Race]:
    for independent in (False, True):
        _fit(_frame([_states(600, 4)]), independent).predict(_frame([_states(99, 4)]))  # compiles
    yield from _speed_over_time()
    yield from _speed_on_samples(data)
    values = _plant_with_states(0, tags=50, rounds=600)[0][:525_600]
    table = _frame([(values, np.zeros(len(values)))]).drop("label")
    ours = seconds(partial(ps.Classifier(discover=True).fit, table))
    theirs = seconds(partial(GaussianMixture(4, random_state=0).fit, values))
    name = "discover states, 525,600 × 50"
    yield Race(name, ours, "Gaussian mixture, count given", theirs, "ours fits a classifier too")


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


def _rig(data: Path) -> Scores:
    """Cranfield's flow rig. One run of each fault tests a classifier that learned the others."""
    runs: dict[int, list[Run]] = {}
    for run in pl.read_parquet(data / "cranfield/runs.parquet").partition_by("run"):
        labels = run["label"].to_numpy()
        onset = int(np.argmax(labels > 0))
        end = onset + int(np.argmin(np.r_[labels[onset:], 0] > 0))
        rows = run.drop("run", "t_s", "label").to_numpy().astype(float).round(5)[:end]
        runs.setdefault(labels[onset], []).append(_run(rows, f"fault-{labels[onset]:.0f}", onset))
    lines = []
    for name, held in (("first", 0), ("second", 1), ("last", -1)):
        tests = [each[held] for each in runs.values()]
        shown = [run for each in runs.values() for run in each if run is not each[held]]
        parts = [
            (r[own], y[own])
            for n in (True, False)
            for r, y in shown
            for own in [(y == "normal") == n]
        ]
        lines.append([name, *_naming(parts, tests)])
    return Scores("A real rig", ["Tested run", *_NAMING], lines)


def _faint_faults() -> Scores:
    lines = [
        [
            memory,
            *np.nanmean([_naming(*_wandering_plant(seed, memory)) for seed in range(3)], axis=0),
        ]
        for memory in (300, 3000)
    ]
    return Scores("Faint faults, each shown once", ["Memory of the wandering", *_NAMING], lines)


def _naming(examples: list[Run], tests: list[Run]) -> list[float]:
    model = ps.Classifier("label", normal="normal").fit(_frame(examples))
    outputs, truth = model.predict(_frame(tests, day=1000)), _labels(tests)
    predicted = outputs["label"].fill_null("unknown").to_numpy()
    is_fault, right = ~np.isin(predicted, ["normal", "unknown"]), predicted == truth
    found = np.mean([right[truth == fault].mean() for fault in set(truth) - {"normal"}])
    good = right[is_fault & (outputs["status"] == "good").to_numpy()]
    return [is_fault[truth == "normal"].mean(), found, good.mean() if len(good) else np.nan]


def _wandering_plant(seed: int, memory: int) -> tuple[list[Run], list[Run]]:
    """Each of 15 faults shifts one of 20 tags, by 0 to 7 standard deviations of its noise."""
    rng = np.random.default_rng(seed)
    loadings = rng.normal(size=(4, 20))

    def run(fault: int, rows: int, onset: int) -> Run:
        values = 2.5 * _red_noise(rng, rows, 4, 20) @ loadings + rng.normal(size=(rows, 20))
        values += 0.5 * _red_noise(rng, rows, 20, memory)
        values[onset:, fault] += fault / 2
        return _run(values, f"fault-{fault}", onset)

    examples = [run(0, 750, 750), run(0, 750, 750), *(run(fault, 480, 0) for fault in range(15))]
    return examples, [run(fault, 900, 300) for fault in range(15)]


def _discoveries() -> Scores:
    lines = []
    for name, trouble in _TROUBLES.items():
        results = []
        for values, truth in (_plant_with_states(seed, **trouble) for seed in range(10, 20)):
            found = find_states(values, [slice(0, len(values))], None)
            peer = make_pipeline(StandardScaler(), KMeans(len(set(truth)), random_state=0))
            indices = (adjusted_rand_score(truth, c) for c in (found, peer.fit_predict(values)))
            results.append([max(found.max() + 1, 1) == len(set(truth)), *indices])
        lines.append([name, *np.mean(results, axis=0)])
    return Scores("States without labels", ["Plant", "Right count", "Rand index", "k-means"], lines)


def _plant_with_states(
    seed: int, count: int = 4, tags: int = 10, rounds: int = 5, trouble: str = ""
) -> Run:
    """The states differ in four tags, while the load moves all of them."""
    rng = np.random.default_rng(seed)
    order = np.concatenate([rng.permutation(count) for _ in range(rounds)])
    truth = np.repeat(order, rng.integers(80, 400, len(order)))
    rows, centres = len(truth), 3 * rng.normal(size=(count, tags)) * (np.arange(tags) < 4)
    load = _red_noise(rng, rows, 1, 50)
    if trouble == "steps":
        load = np.repeat(rng.uniform(-2, 2, rows), 150)[:rows, None]
    values = lfilter([0.5], [1, -0.5], centres[truth], axis=0) + load * rng.uniform(1, 3, tags)
    if trouble == "drift":
        values += np.linspace(-3, 3, rows)[:, None] * rng.normal(size=tags)
    if trouble == "walk":
        values += rng.normal(0, 0.03, values.shape).cumsum(axis=0)
    return values + rng.normal(0, 0.5, values.shape), truth


def _red_noise(rng: np.random.Generator, rows: int, tags: int, memory: int) -> np.ndarray:
    pole, start = 1 - 1 / memory, rng.normal(size=(1, tags))
    steps = np.sqrt(1 - pole**2) * rng.normal(size=(rows, tags))
    return lfilter([1], [1, -pole], steps, axis=0, zi=pole * start)[0]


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
