"""Model files and stream states that a release wrote open whole, and say what they said then."""

import re
import zipfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from plantsense.jobs.loading import loads

RESUME_AT = 50
SAMPLES = [
    folder
    for archive in sorted(Path(__file__).with_name("released").glob("*.zip"))
    for folder in zipfile.Path(archive).iterdir()
]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda folder: folder.name)
def test_it_opens_runs_resumes_and_reports(sample, tmp_path):
    model = loads((sample / "model.psm").read_bytes(), sample.name)
    rows, then = (
        pl.read_parquet((sample / f"{n}.parquet").read_bytes()) for n in ("rows", "outputs")
    )
    stream = model.start((sample / "state").read_bytes())
    steps = [stream.step(row.get("time"), row)._asdict() for row in rows[RESUME_AT:].to_dicts()]
    resumed, columns = (
        pl.DataFrame(steps, infer_schema_length=None),
        [c for c in (*model.columns, "status") if c in then.columns],
    )
    for now, expected in ((model.predict(rows), then), (resumed, then[RESUME_AT:])):
        assert_frame_equal(now[columns], expected[columns], check_dtypes=False, abs_tol=1e-5)

    figures = re.findall(r"\d[\d.]*\d", (sample / "verdict.txt").read_text("utf-8"))
    assert [figure for figure in figures if figure not in model.summary()] == []
    model.report(tmp_path / "report.html")
    assert model.fitted_.fingerprint in (tmp_path / "report.html").read_text("utf-8")


def test_there_are_samples():
    assert len(SAMPLES) >= 16
