"""What the pages hold, without a browser."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import plantsense as ps
from plantsense.inspection.result import inspect
from plantsense.io.reading import as_table
from plantsense.reports.chart import BLUE, Chart


def traces(subject, title):
    return {trace.name: trace for trace in subject.plot(title).data}


def test_a_saved_model_gives_the_same_report(sensor, monitor, classifier, controller, tmp_path):
    for model in (sensor.model, monitor, classifier, controller.model):
        model.save(tmp_path / "model.psm")
        model.report(tmp_path / "fitted.html")
        ps.load(tmp_path / "model.psm").report(tmp_path / "loaded.html")
        assert (tmp_path / "fitted.html").read_bytes() == (tmp_path / "loaded.html").read_bytes()
        assert model.page().verdict == model.summary().splitlines()[0]


def test_the_parity_chart_gives_the_verdicts_error(sensor):
    dots = sensor.model.plot("parity").data[1]
    error = np.sqrt(np.mean((np.array(dots.x) - dots.y) ** 2))
    assert error == pytest.approx(sensor.model.fitted_.evaluation.rmse)


def test_a_wild_lab_result_is_marked_without_flattening_the_trend(sensor):
    drawn = traces(sensor.model, "all lab results")
    rejected = drawn["Rejected (off the scale)"]
    assert max(map(float, rejected.text)) > 100
    assert max(*rejected.y, *drawn["Lab result"].y) < 25


def test_bad_frozen_and_missing_periods_are_marked_where_they_are(timed):
    values = np.random.default_rng(0).normal(50, 1, (2, 3000))
    values[0, 600:660], values[1, 1200:1400] = -9999, 50.5
    table = timed({"A": values[0], "B": values[1]})
    found = inspect(as_table(pl.concat([table[:2000], table[2500:]])))
    figure = found.plot()
    marks = {(shape.name, shape.yref): shape.path for shape in figure.layout.shapes}
    assert marks["Bad readings", "y domain"].startswith(
        "M2025-03-01_10:00:00.000,0H2025-03-01_10:59"
    )
    assert marks["Frozen", "y2 domain"].startswith("M2025-03-01_20:0")
    assert marks["Nothing recorded", "y domain"].startswith("M2025-03-02_09:19")
    assert np.nanmin(figure.data[0].y) > 40
    assert np.isnan(figure.data[1].y).sum() == 1
    assert found.page().verdict == (
        "There are bad or frozen readings in 2 of 2 tags: A, B. The record has 1 gap."
    )


def test_an_interval_is_not_filled_across_a_hole():
    panel, low = Chart("", x_title="x").panel(""), np.array([0, 1, np.nan, 3, 4])
    panel.band("", np.arange(5), low, low + 10, BLUE)
    outlines = [0, 1, 11, 10, np.nan, 3, 4, 14, 13, np.nan]
    np.testing.assert_array_equal(panel.traces[0]["y"], outlines)


def test_many_untidy_tags_stay_under_the_size_limit(timed, tmp_path):
    values = np.random.default_rng(0).normal(1e6, 1, 5000)
    found = inspect(as_table(timed({"tag": values})))
    start, names = found.span[0], [f"Area 7/Unit 12/Flow controller {k}.PV" for k in range(1500)]
    starts = start + 10**8 * np.arange(100).reshape(20, 5).T
    *faults, found.shutdowns = np.stack([starts, starts + 10**8], axis=2)
    periods = dict(zip(("bad", "frozen", "interpolated", "missing"), faults, strict=True))
    found.tags = [replace(found.tags[0], name=name, periods=periods) for name in names]
    found.table = found.table.with_columns(pl.col("tag").alias(name) for name in names)
    found.report(tmp_path / "wide.html")
    assert (tmp_path / "wide.html").stat().st_size <= 8_000_000
    assert "240 of the 1,500 tags are shown" in (tmp_path / "wide.html").read_text("utf-8")


@pytest.mark.parametrize(
    "columns",
    [
        {"a": [1.0, 2.0, 4.0], "grade": ["x", "y", None]},
        {"time": ["2025-01-01 00:00"], "a": [1.0]},
        {"time": ["2025-01-01 00:00", "2025-01-01 00:01"], "a": [np.nan, np.nan], "b": [1, 1]},
        {"time": ["2025-01-01 00:00", "2025-01-01 00:01"], "a": [-1e25, np.inf]},
    ],
    ids=["no times", "one row", "nothing usable", "extremes"],
)
def test_odd_tables_have_a_report(columns, tmp_path):
    found = inspect(as_table(pl.DataFrame(columns)))
    found.report(tmp_path / "odd.html")
    assert found.page().tiles[0].value == str(len(columns["a"]))


def test_notebooks_show_a_summary_and_a_figure(monitor, furnace):
    review = monitor.review(furnace.leaking)
    assert "Look into it" in review._repr_html_()
    assert len(monitor._repr_html_()) < 5000
    assert "Score" in traces(monitor, "")
    assert {"Reading", "Expected", "Usual range"} == set(traces(review, "episode"))
    assert "2025-03-10T12:0" in review.plot("score").to_json()
    with pytest.raises(ps.PlantsenseError, match="no chart 'parity'"):
        monitor.plot("parity")


def test_an_unfitted_model_shows_its_plain_repr():
    assert ps.Monitor()._repr_html_() is None
