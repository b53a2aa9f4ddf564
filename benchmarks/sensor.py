"""The soft sensor beside 73 peer recipes, and on a year of a large unit."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.optimize import minimize
from scipy.signal import lfilter
from scipy.stats import gmean
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Race, Scores, command, seconds
from benchmarks.sensor_cases import Case, public_cases
from benchmarks.sensor_equation import equation_scores, gain_scores
from benchmarks.sensor_labs import few_results_scores
from benchmarks.sensor_peers import recipes
from plantsense import SoftSensor

YEAR = 525_600


def accuracy(data: Path) -> Iterator[Scores]:
    rows, methods = [], []
    for case in public_cases(data):
        (error, coverage), dirty, peers = case.score(case.fit()), case.dirty(), recipes(case)
        best = min(peers, key=peers.get)
        rows.append([case.name, error, peers[best], error / peers[best], f"{coverage:.0%}"])
        rows[-1] += [dirty.score(dirty.fit())[0], best]
        others = [case.score(case.fit(name))[0] for name in ("pls", "fuzzy-lssvr", "rbf")]
        methods.append([case.name, *others, peers["last lab result"]])
    rows.append(["Geometric mean", "", "", gmean([row[3] for row in rows]), "", "", ""])
    header = ["Case", "RMSE", "Best peer", "Ratio", "Covered", "RMSE, dirty", "That peer"]
    yield Scores("The default sensor", header, rows)
    header = ["Case", "pls", "fuzzy-lssvr", "rbf", "Last lab result"]
    yield Scores("RMSE of the other methods", header, methods)
    yield from few_results_scores(data)
    yield from (equation_scores(data), gain_scores())


def speed(data: Path) -> Iterator[Race]:
    small = large_unit(20_000, 20, 300)
    sensor = small.fit()
    work = "`SoftSensor.fit` with its test, 12,000 rows × 20 tags, 180 results"
    yield Race(work, seconds(small.fit, 2), *_peer(small, 180, evaluations=15_000))
    plant, lab = small.tables()
    work = "`SoftSensor.predict`, 20,000 rows × 20 tags, 120 new results"
    yield Race(work, seconds(lambda: sensor.predict(plant, lab), 2))
    yield from _analyser()
    work = "`SoftSensor.fit` of an equation, which also tests `auto`, on the first row's data"
    yield Race(work, seconds(lambda: small.fit("equation"), 2))
    yield from map(_stepping, (200, 1000))
    for rows, tags in ((YEAR // 10, 200), (YEAR, 20), (YEAR, 200)):
        yield from _commands(large_unit(rows, tags, 2000 * rows // YEAR))


def large_unit(rows: int, tags: int, results: int) -> Case:
    """Tags that drift together in groups; the quality is a delayed curve of four of them."""
    rng, every = np.random.default_rng(0), rows // results
    causes = lfilter([0.1], [1, -0.995], rng.normal(size=(rows, 12)), axis=0)
    inputs = causes[:, np.arange(tags) % 12]
    for column in inputs.T:
        column += 50 + lfilter([0.05], [1, -0.99], rng.normal(size=rows))
    a, b, c, d = (np.roll(inputs[:, tag] - 50, 15 * tag) for tag in range(4))
    truth = lfilter([0.05], [1, -0.95], a + np.tanh(2 * b) + 0.5 * c * d)
    return Case("", inputs.round(3), truth, every, 60, rng.normal(0, 0.1, rows // every))


def _analyser() -> Iterator[Race]:
    for results in (120, 12_000):
        case = replace(large_unit(12_000, 20, results), delay=10)
        work = f"`SoftSensor.fit` and `predict`, 12,000 rows × 20 tags, {results:,} results"
        yield Race(work, seconds(lambda case=case: case.score(case.fit()), 2))
    plant, lab = large_unit(YEAR, 20, YEAR).tables()
    month = lab[: YEAR // 12]
    # No tag explains a shuffled month, so the sensor fails its test and is judged at each result.
    shuffled = month.with_columns(month["y"].shuffle(0))
    for method, results in product(("auto", "equation"), (month, shuffled)):
        sensor = SoftSensor("y", lab_delay="10min", method=method).fit(plant[: len(month)], results)
        for call in (sensor.predict, sensor.review):
            work = f"`{call.__name__}` by `{method}`, 525,600 rows × 20 tags, a result at every row"
            note = f"verdict `{sensor.verdict_.level}`"
            yield Race(work, seconds(partial(call, plant, lab)), note=note)


def _stepping(results: int) -> Race:
    case = large_unit(30_000, 20, results * 5 // 3)
    sensor, rows, sampled = case.fit(), case.tables()[0][-2000:].to_dicts(), case.sampled[:results]
    peer = make_pipeline(StandardScaler(), KernelRidge(kernel="rbf"))
    peer.fit(case.inputs[sampled], case.truth[sampled])
    streams = [sensor.start() for _ in range(3)]

    def run() -> None:
        stream = streams.pop()
        for row in rows:
            stream.step(row["time"], row)

    theirs = seconds(lambda: [peer.predict(row[None]) for row in case.inputs[:500]], 3) / 500
    work = f"Sensor `step`, 20 tags, {results:,} results"
    return Race(work, seconds(run, 3) / len(rows), "scaler and kernel ridge", theirs)


def _commands(case: Case) -> Iterator[Race]:
    rows, tags = case.inputs.shape
    size = f"{rows:,} rows × {tags} tags, {len(case.sampled):,} results"
    with TemporaryDirectory() as folder:
        plant, lab, model, out = (Path(folder, n) for n in ("a.csv", "b.csv", "m.psm", "c.csv"))
        for table, path in zip(case.tables(), (plant, lab), strict=True):
            table.write_csv(path, datetime_format="%F %T")
        roles = "--target", "y", "--lab-delay", "1h"
        spent, peak = command("fit", "sensor", plant, "--lab", lab, *roles, "-o", model)
        # Before the peer, whose gigabytes push the export out of the file cache.
        replayed, held = command("predict", model, plant, "--lab", lab, "-o", out)
        peer = _peer(case, 1000, evaluations=40) if rows * tags > 1e8 else ("", None)
        yield Race(f"`fit sensor`, {size}", spent, *peer, f"{peak:.1f} GB")
        yield Race(f"`predict`, {size}", replayed, note=f"{held:.1f} GB")
        if (rows, tags) == (YEAR, 20):
            command("fit", "sensor", plant, "--lab", lab, *roles, "--to", "2025-01-31", "-o", model)
            spent, peak = command("predict", model, plant, "--lab", lab, "-o", out)
            yield Race("The same, learning from 11 months of new results", spent)


def _peer(case: Case, results: int, evaluations: int) -> tuple[str, float]:
    """On arrays, with no delays. Its memory grows as results² × tags, so a large fit is cut."""

    def search(loss, start, bounds):
        options = {"maxfun": evaluations}
        found = minimize(loss, start, method="L-BFGS-B", jac=True, bounds=bounds, options=options)
        return found.x, found.fun

    rows = case.sampled[:results]
    x = (case.inputs[rows] - case.inputs[rows].mean(axis=0)) / case.inputs[rows].std(axis=0)
    kernel = RBF(np.full(x.shape[1], np.sqrt(x.shape[1]))) + WhiteKernel(0.1)
    peer = GaussianProcessRegressor(kernel, optimizer=search, normalize_y=True)
    name = "Gaussian process, a length scale per tag"
    if evaluations < 100:
        name += f", cut to {results:,} results and {evaluations} steps"
    with warnings.catch_warnings(action="ignore"):
        return name, seconds(lambda: peer.fit(x, case.truth[rows]))
