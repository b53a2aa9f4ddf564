"""What every job shares: starting the command, and one `step`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import plantsense as ps
from benchmarks.harness import Race, command, process, seconds
from benchmarks.sensor import large_unit

_STEPS = 2000


def speed(data: Path) -> Iterator[Race]:
    ours = min(command("--help")[0] for _ in range(5))
    theirs = min(process("-c", "import sklearn")[0] for _ in range(5))
    yield Race("`--help`", ours, "`import sklearn`", theirs)
    for results in (200, 1000):
        case = large_unit(30_000, 20, results * 5 // 3)
        plant, _ = case.tables()
        rows = case.sampled[:results]
        peer = make_pipeline(StandardScaler(), KernelRidge(kernel="rbf"))
        peer.fit(case.inputs[rows], case.truth[rows])
        theirs = seconds(lambda p=peer, x=case.inputs: [p.predict(row[None]) for row in x[:500]], 3)
        versus = f"scaler and kernel ridge, {results:,} rows", theirs / 500
        yield Race(
            f"sensor `step`, 20 tags, {results:,} results", _step(case.fit(), plant), *versus
        )
    earlier = plant[: case.split]
    yield Race("monitor `step`, 20 tags", _step(ps.Monitor().fit(earlier), plant), *versus)
    states = pl.Series("state", np.array(["low", "mid", "high"])[np.digitize(case.truth, [-1, 1])])
    classifier = ps.Classifier("state").fit(earlier.with_columns(states[: case.split]))
    yield Race("classifier `step`, 20 tags", _step(classifier, plant), *versus)


def _step(model, plant: pl.DataFrame) -> float:
    rows = plant[-_STEPS:].to_dicts()

    def run() -> None:
        stream = model.start()
        for row in rows:
            stream.step(row["time"], row)

    return seconds(run, 3) / _STEPS
