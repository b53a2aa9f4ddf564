"""What users see: verdicts, refusals, commands and streams."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from plantsense import Monitor, PlantsenseError, load


def test_the_summary_gives_rate_episodes_sensitivity_and_suspicious_periods(monitor):
    summary = monitor.summary()
    assert summary.startswith("Alarms on ")
    for part in ("episodes per week", "Fixed limits", "smallest lasting step", "No suspicious"):
        assert part in summary


def test_a_blind_monitor_says_so_first(frame):
    switches = (np.arange(600)[:, None] // [70, 110] % 2).astype(float)
    monitor = Monitor(on_delay="50min").fit(frame(switches))
    assert monitor.summary().startswith("Blind")


def test_a_flood_in_the_test_is_the_verdict(frame, steady):
    rows = steady(2000)
    rows[1700:, 2] += 2
    evaluation = Monitor().fit(frame(rows)).fitted_.evaluation
    assert evaluation.summary().startswith("Too many alarms")
    assert evaluation.alarms.share == pytest.approx(0.6, abs=0.02)
    assert evaluation.alarms.episodes_per_week == pytest.approx(
        evaluation.alarms.count * 7 * 1440 / 499
    )


def test_one_upset_that_passed_is_not_taken_for_the_rate(frame, steady):
    rows = steady(2000)
    rows[1700:1760, 2] += 2
    evaluation = Monitor().fit(frame(rows)).fitted_.evaluation
    assert evaluation.summary().startswith("One upset in the test")
    assert "but on 0% outside one period" in evaluation.summary()
    assert 60 <= evaluation.alarms.worst_upset.lasted / 60e6 <= 135
    assert evaluation.verdict.level == "doubtful"


@pytest.mark.parametrize("upsets", [[(1550, 1610), (1820, 1880)], [(1550, 1900)], [(1900, 2000)]])
def test_upsets_that_recur_or_last_are_a_flood(frame, steady, upsets):
    rows = steady(2000)
    for first, end in upsets:
        rows[first:end, 2] += 2
    evaluation = Monitor().fit(frame(rows)).fitted_.evaluation
    assert (evaluation.summary()[:15], evaluation.verdict.level) == ("Too many alarms", "bad")


def test_a_short_history_is_not_called_well_tested(frame, steady):
    summary = Monitor().fit(frame(steady(800))).summary()
    assert summary.startswith("Barely tested")
    assert "per week: too short a test to tell" in summary


@pytest.mark.parametrize("method", ["auto", "pca"])
def test_breaks_in_time_do_not_keep_a_fault_from_alarming(frame, steady, method):
    rows = steady(2000)
    rows[1600:1800, 2] += 5
    table = frame(rows)
    stream = Monitor(method=method, on_delay="5min").fit(table[:1500]).start()
    alarms = [stream.step(row.pop("time"), row).alarm for row in table[1500::20].to_dicts()]
    assert alarms == [0] * 6 + [1] * 9 + [0] * 10


def test_comparing_keeps_the_sharper_method(frame, steady):
    monitor = Monitor(method="compare").fit(frame(steady(2000)))
    assert "auto is kept" in monitor.summary()


def test_newer_rows_are_evaluated_with_their_suspects_trends(monitor, frame, steady):
    clean = steady(20_000)[:3600]
    rows = clean.copy()
    rows[3300:3400, 7] += 2
    rows[3350, 7] = np.nan
    evaluation = monitor.evaluate(frame(rows))
    (trend,) = evaluation.trends
    at = np.searchsorted(frame(rows)["time"].dt.epoch("us"), trend.times)
    assert (evaluation.alarms.rows, evaluation.alarms.count, trend.tag) == (600, 1, "T7")
    np.testing.assert_array_equal(trend.readings, rows[at, 7])
    assert np.abs(trend.expected - clean[at, 7]).max() < 0.5


def test_training_rows_are_never_scored(monitor, frame, steady):
    assert monitor.evaluate(frame(steady(20_000)[:3000])).summary().startswith("Not tested")


@pytest.mark.parametrize(
    ("settings", "rows", "message"),
    [
        ({"false_alarms": 1}, 500, "write 1% as 0.01"),
        ({"false_alarms": float("nan")}, 500, "give a number"),
        ({"false_alarms": "1%"}, 500, "write 1% as 0.01"),
        ({"deadband": 2}, 500, "deadband"),
        ({"method": "pac"}, 500, "pca"),
        ({"on_delay": "2d"}, 500, "shorten it"),
        ({}, 30, "at least 50 rows"),
    ],
)
def test_bad_settings_are_refused(frame, steady, settings, rows, message):
    with pytest.raises(PlantsenseError, match=message):
        Monitor(**settings).fit(frame(steady(rows)))


def test_a_history_in_which_nothing_moves_is_refused(frame):
    with pytest.raises(PlantsenseError):
        Monitor().fit(frame(np.ones((500, 3))))


@pytest.mark.parametrize("method", ["auto", "pca"])
def test_a_resumed_stream_says_what_predict_says(frame, steady, tmp_path, method):
    rows = steady(1300)
    rows[:, 9] = np.cumsum(np.random.default_rng(0).normal(size=1300))
    rows[1050:1080, 1], rows[1100:1140, 9], rows[1200:, 4] = np.nan, np.nan, rows[1200, 4]
    rows[1120:1170, 2] += 3
    table = frame(rows)
    Monitor(method=method).fit(table[:1000]).save(tmp_path / "unit.psm")
    monitor = load(tmp_path / "unit.psm")
    stream, stepped = monitor.start(), []
    for number, row in enumerate(table[1000:].to_dicts()):
        stream = monitor.start(stream.snapshot()) if number % 65 == 0 else stream
        stepped.append(stream.step(row.pop("time"), row))
    batch = monitor.predict(table[1000:])
    np.testing.assert_allclose([row.score for row in stepped], batch["score"], rtol=1e-8)
    assert [row[2:] for row in stepped] == batch.drop("time", "score").rows()


def test_episodes_of_pandas_outputs(monitor, frame, later):
    later[100:200, 0] += 2
    table = frame(later[:500], first=10_000)
    outputs = monitor.predict(pd.DataFrame(table.to_dict(as_series=False)))
    assert monitor.episodes(outputs).equals(monitor.episodes(monitor.predict(table)))
    assert monitor.episodes(outputs)["suspects"].to_list() == ["T0"]


def test_the_commands_fit_and_list_episodes(cli, frame, steady, tmp_path):
    rows, model, out = steady(1500), tmp_path / "unit.psm", tmp_path / "out.csv"
    rows[1400:, 3] += 2
    frame(rows)[:1200].write_csv(tmp_path / "normal.csv")
    frame(rows)[1200:].write_csv(tmp_path / "new.csv")
    fitted = cli("fit", "monitor", tmp_path / "normal.csv", "--on-delay", "5min", "-o", model)
    assert (fitted.code, fitted.out[:9]) == (0, "Alarms on")
    said = cli("predict", model, tmp_path / "new.csv", "-o", out).out.splitlines()
    assert said[0] == "An alarm is on at the end of the data, since 2024-01-01 23:25, on T3."
    assert said[1] == "1 alarm episode, covering 95 of 300 rows:"
    assert said[3].startswith("  2024-01-01 23:25")
    assert said[3].endswith("T3")
    columns = "time,score,alarm,suspects,changed,changed_detail,status,reason"
    assert pl.read_csv(out).columns == columns.split(",")


def test_running_a_monitor_needs_no_scikit_learn(monitor, tmp_path):
    monitor.save(tmp_path / "unit.psm")
    code = "import sys, plantsense; plantsense.load(sys.argv[1]); print('sklearn' in sys.modules)"
    words = [sys.executable, "-c", code, tmp_path / "unit.psm"]
    assert subprocess.run(words, capture_output=True, text=True, check=True).stdout == "False\n"
