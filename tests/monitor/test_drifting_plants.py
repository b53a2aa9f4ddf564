"""A plant that shifts by itself: what is new alarms, and what has settled is listed as changed."""

import numpy as np
import polars as pl
import pytest

import plantsense as ps
from plantsense import Monitor, PlantsenseError
from plantsense.cli.main import main

TRAINED, FAULT = 6000, 500


@pytest.fixture(scope="module")
def history(steady):
    """Each instrument wanders."""
    rng, rows = np.random.default_rng(3), steady(20_000, seed=3)
    return rows + np.cumsum(rng.normal(0, 0.006, rows.shape), axis=0)


@pytest.fixture(scope="module")
def fitted(history, frame):
    return Monitor().fit(frame(history[:TRAINED])).to_bytes()


@pytest.fixture
def drifting(fitted, tmp_path):
    (tmp_path / "unit.psm").write_bytes(fitted)
    return ps.load(tmp_path / "unit.psm")


@pytest.fixture
def after(history, frame):
    """The rows after the training, with `offsets` added to T4 and `others` to T8."""

    def table(offsets=0.0, others=0.0, count=1500):
        rows = history[TRAINED:][:count].copy()
        rows[:, 4] += offsets
        rows[:, 8] += others
        return frame(rows, first=TRAINED)

    return table


def step(size, start=FAULT, end=None, count=1500):
    offsets = np.zeros(count)
    offsets[start:end] = size
    return offsets


def names(outputs, column, tag):
    return outputs[column].str.split(";").list.contains(tag)


def test_it_stays_quiet_for_long_and_says_that_it_follows_the_plant(drifting, after):
    assert drifting.predict(after(count=14_000))["alarm"].mean() < 0.02
    assert "The plant drifts" in drifting.summary()


def test_a_step_alarms_then_is_changed_with_its_size_and_time_until_it_returns(drifting, after):
    table = after(step(5, end=1000))
    outputs = drifting.predict(table)
    assert names(outputs, "suspects", "T4")[FAULT + 2 : FAULT + 60].all()
    assert outputs["alarm"][FAULT + 150 : 1000].mean() < 0.1
    assert names(outputs, "changed", "T4")[FAULT + 100 : 1000].all()
    assert not names(outputs, "changed", "T4")[1200:].any()
    change = drifting.changes(table[:1000]).row(by_predicate=pl.col("tag") == "T4", named=True)
    assert change["since"] in table["time"][FAULT : FAULT + 3]
    assert (change["kind"], change["size"]) == ("shifted", pytest.approx(5, rel=0.3))
    assert f"since {change['since']:%Y-%m-%d %H:%M}" in outputs["changed_detail"][999]


def test_no_lasting_fault_is_ever_silent(drifting, after):
    for size in (-8, 3):
        outputs = drifting.predict(after(step(size, count=9000), count=9000))[FAULT + 5 :]
        assert (names(outputs, "suspects", "T4") | names(outputs, "changed", "T4")).all()


def test_further_growth_alarms_again(drifting, after):
    outputs = drifting.predict(after(step(5) + step(5, 1000)))
    assert outputs["alarm"][900:1000].max() == 0
    assert names(outputs, "suspects", "T4")[1003:1050].all()


def test_a_fault_that_keeps_growing_keeps_its_alarm(drifting, after):
    outputs = drifting.predict(after(np.cumsum(step(0.05))))
    assert outputs["alarm"][FAULT + 50 : FAULT + 200].min() == 1


def test_creep_too_slow_to_alarm_is_listed(drifting, after):
    outputs = drifting.predict(after(np.linspace(0, 8, 14_000), count=14_000))
    assert names(outputs, "changed", "T4")[-2000:].all()


def test_a_change_hides_no_fault_on_another_tag(drifting, after):
    outputs = drifting.predict(after(step(8), step(3, 1000)))
    assert names(outputs, "suspects", "T8")[1010:1060].all()


def test_the_settling_time_is_a_time(history, frame, after):
    outputs = Monitor(settling_time="4h").fit(frame(history[:TRAINED])).predict(after(step(5)))
    assert 240 <= names(outputs, "changed", "T4").arg_max() - FAULT <= 2 * 240


def test_a_stream_adapts_exactly_as_predict_does_across_a_save(drifting, after):
    table, stream, found = after(step(5, 100, count=400), count=400), drifting.start(), []
    for k, row in enumerate(table.iter_rows(named=True)):
        stream = drifting.start(stream.snapshot()) if k % 150 == 0 else stream
        found.append(stream.step(row.pop("time"), row))
    expected = drifting.predict(table)
    np.testing.assert_allclose([row.score for row in found], expected["score"], rtol=1e-9)
    assert [row.changed_detail for row in found] == expected["changed_detail"].to_list()


def test_an_accepted_change_is_no_longer_listed_until_that_is_undone(drifting, after):
    table = after(step(5))
    before = drifting.predict(table)
    outputs = drifting.accept(table, tags=["t4"], note="new probe").predict(table)
    assert not names(outputs, "changed", "T4").any()
    assert outputs["alarm"][FAULT:].mean() < 0.02
    assert "1. T4, as from" in drifting.summary() and "(new probe)" in drifting.summary()
    assert drifting.undo_accept(1).predict(table).equals(before)


def test_on_a_steady_plant_a_fault_stays_in_alarm_until_it_is_accepted(monitor, frame, later):
    rows = later[:3000]
    rows[100:, 4] += 2
    rows[2000:, 8] += 2
    table, copy = frame(rows, first=100_000), Monitor.restore(monitor.fitted_)
    assert monitor.predict(table)["alarm"][110:].min() == 1
    first, second = monitor.episodes(monitor.predict(table)).to_dicts()
    assert (first["suspects"], second["suspects"]) == ("T4", "T8")
    assert second["start"] in table["time"][2000:2010]

    outputs = copy.accept(table[:1000], tags=["T4"]).predict(table)
    assert outputs["alarm"][150:2000].mean() < 0.02
    assert outputs["suspects"][2010:].str.starts_with("T8").all()
    rows[1500:, 4] += 2
    assert copy.predict(frame(rows, first=100_000))["alarm"][1510:2000].min() == 1


def test_accepting_one_tag_leaves_another_in_alarm(monitor, frame, later):
    rows = later[:600]
    rows[100:, [4, 8]] += 3
    table = frame(rows, first=100_000)
    outputs = Monitor.restore(monitor.fitted_).accept(table, tags=["T4"]).predict(table)
    assert outputs["suspects"][150:].str.starts_with("T8").all()


def test_a_period_is_accepted_from_the_command_line(monitor, frame, later, tmp_path, capsys):
    rows, model, export = later[:900], tmp_path / "unit.psm", tmp_path / "campaign.csv"
    rows[300:600, :3] += [2, -3, 2]
    (table := frame(rows, first=100_000)).write_csv(export)
    monitor.save(model)

    def accept(*words):
        with pytest.raises(SystemExit) as end:
            main(["accept", str(model), *map(str, words)])
        printed = capsys.readouterr()
        return printed.err if end.value.code else printed.out

    period = "--from", table["time"][300], "--to", table["time"][599]
    assert "1. All tags, as from" in accept(export, *period, "--note", "heavy feed")
    assert ps.load(model).predict(table)["alarm"].mean() < 0.03
    assert "(heavy feed)" in accept()
    assert "no acceptance 2" in accept("--undo", 2)
    assert "--tags" in accept(export)
    assert "Nothing is accepted" in accept("--undo", 1)
    assert ps.load(model).fitted_.fingerprint == monitor.fitted_.fingerprint


def test_what_cannot_be_accepted_is_refused(drifting, after, frame, steady):
    with pytest.raises(PlantsenseError, match="T44"):
        drifting.accept(after(), tags=["T44"])
    with pytest.raises(PlantsenseError, match="no row"):
        drifting.accept(after(), start="2030-01-01")
    with pytest.raises(PlantsenseError, match="PCA"):
        Monitor(method="pca").fit(frame(steady(500))).accept(after(), tags=["T4"])


@pytest.mark.parametrize("seed", range(3))
def test_a_drift_too_slow_to_show_in_half_of_the_history_is_found(steady, frame, seed):
    rows = steady(8000, seed=seed)
    rows[:, :4] += np.outer(np.linspace(0, 1, 8000), [0.6, -0.6, 0.6, -0.6])
    monitor = Monitor().fit(frame(rows[:2000]))
    assert "The plant drifts" in monitor.summary()
    assert monitor.predict(frame(rows))["alarm"][2000:].mean() <= 0.01


def test_a_deviation_at_its_limit_does_not_chatter_for_ever(drifting, history, frame):
    """Empty rows break its alarms into short ones, which never settle."""
    rows = history[TRAINED:][:3000].copy()
    rows[FAULT:, 4] += 2.3
    rows[np.random.default_rng(0).random(len(rows)) < 0.3] = np.nan
    outputs = drifting.predict(frame(rows, first=TRAINED))
    assert outputs["alarm"][FAULT + 500 :].mean() < 0.01
    assert names(outputs, "changed", "T4")[-500:].all()


@pytest.mark.parametrize(("size", "is_left_out"), [(1.5, False), (40, True)])
def test_only_a_gross_period_is_left_out_of_the_history(history, frame, size, is_left_out):
    rows = history[:3000].copy()
    rows[1000:1120, 4] += size
    evaluation = Monitor().fit(frame(rows)).evaluation_
    assert evaluation.suspicious[0].suspects[0] == "T4"
    assert evaluation.suspicious_left_out == is_left_out


def test_a_few_settling_times_cannot_vouch_for_the_rate(drifting, history, frame):
    short = Monitor().fit(frame(history[2000:4400])).evaluation_.verdict
    assert short.startswith("Short test for a plant that drifts")
    assert (short.level, short.caution) == ("doubtful", "")
    assert drifting.evaluation_.verdict.level == "good"
