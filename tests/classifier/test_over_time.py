import re
from dataclasses import fields, replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.signal import lfilter

import plantsense as ps
from plantsense.jobs.classifier.over_time.settings import HMMSettings
from plantsense.plants.furnace import FAULTS, simulate_furnace


@pytest.fixture(scope="module")
def later(timed):
    return timed(simulate_furnace(2500, 1), day=100)


def changes(labels):
    return (labels != labels.shift()).sum()


def test_states_are_recognised_without_flicker(states, later):
    predicted = states.predict(later)["label"]
    assert (predicted == later["state"]).mean() > 0.97
    assert changes(predicted) <= 1.4 * changes(later["state"])


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_no_known_state(states, upset, fault):
    out = states.predict(upset(fault, 100))[-70:]
    assert set(out["label"]) == {"unknown"}
    assert set(out["status"]) == {"uncertain"}
    assert out["reason"].str.contains("no known class explains").all()


def test_normal_stays_normal(faults, later):
    assert (faults.predict(later)["label"] == "normal").mean() > 0.98


@pytest.mark.parametrize("fault", ["burner-fouling", "sensor-drift"])
def test_a_slow_fault_keeps_its_label_in_every_operating_mode(faults, upset, fault):
    runs = [faults.predict(upset(fault, day, during=300))["label"][-220:] for day in range(50, 56)]
    assert (pl.concat(runs) == fault).mean() > 0.95


def test_a_fault_that_was_never_shown_is_unknown(faults, upset):
    result = faults.evaluate(upset("air-leak", 100))
    assert result.classes[result.known :] == ("air-leak",)
    assert result.right[-1] > 0.9 * result.rows[-1]


def test_the_label_clears_with_the_fault(faults, timed):
    clean, faulty = (simulate_furnace(500, 70, f) for f in (None, (50, "burner-fouling")))
    rows = {tag: np.r_[faulty[tag][:300], clean[tag][300:]] for tag in clean}
    predicted = faults.predict(timed(rows, 100))["label"]
    assert set(predicted[200:300]) == {"burner-fouling"}
    assert set(predicted[340:]) == {"normal"}


@pytest.mark.parametrize(("tag", "spike"), [("TI202", 1500.0), ("FI204", 0.0), ("AI206", 1e9)])
def test_one_outlier_changes_no_label(faults, later, tag, spike):
    rows = later[:200].with_columns(later[tag][:200].clone().scatter(100, spike))
    assert set(faults.predict(rows)["label"]) == {"normal"}


def test_a_missing_tag_is_worked_around_and_too_many_are_refused(states, later):
    rows = later[:600].with_columns(TI203=pl.lit(None, pl.Float64))
    out = states.predict(rows)
    assert (out["label"] == rows["state"]).mean() > 0.93
    assert out["reason"].str.contains("TI203 has no good reading").all()
    dead = rows.with_columns(pl.col(pl.Float64) * np.nan)
    assert states.predict(dead).select("label", "status").unique().rows() == [(None, "bad")]


def test_step_agrees_with_predict_through_gaps_and_a_restart(faults, upset):
    rows = upset("air-leak", 100, 40, 80)
    rows = rows.with_columns(rows["FI204"].clone().scatter([0, 1, 30, 31, 32, 90], None))
    rows = pl.concat([rows[:60], rows[75:]])
    stream, steps = faults.start(), []
    for number, row in enumerate(rows.iter_rows(named=True)):
        stream = faults.start(stream.snapshot()) if number % 16 == 0 else stream
        steps.append(stream.step(row["time"], row)._asdict())
    assert_frame_equal(pl.DataFrame(steps), faults.predict(rows), abs_tol=1e-8)


def test_evidence_too_faint_for_one_row_adds_up(timed):
    """A shift of one deviation, which lets a single row be named rightly 69% of the time."""
    rng, shift = np.random.default_rng(0), np.tile(np.repeat([0, 1], 200), 9)
    rows = {"a": rng.normal(shift), "b": rng.normal(size=len(shift)), "state": shift}
    table = timed(rows)
    assert ps.Classifier("state").fit(table[:2400]).evaluate(table[2400:]).score > 0.92


def test_faults_that_look_alike_get_no_confident_label(timed):
    rng, codes = np.random.default_rng(0), np.tile(np.repeat([0, 1, 0, 2], 60), 14)
    table = timed({"a": rng.normal(5.0 * (codes > 0)), "state": np.array(["ok", "p", "q"])[codes]})
    model = ps.Classifier("state", normal="ok").fit(table[:2880])
    out = model.predict(table[2880:])
    assert out.filter(pl.col("label") != "ok")["confidence"].mean() < 0.7
    assert out.filter(pl.col("label") == "ok")["confidence"].median() > 0.9
    assert "good" not in out.filter(pl.col("label") != "ok")["status"]
    assert re.search("Cannot tell (p from q|q from p)", model.summary())


@pytest.mark.parametrize("seed", range(3))
def test_wandering_in_a_single_run_is_not_learned_as_a_fault(timed, seed):
    """Of nine faults, each shown once, only the first changes anything."""
    rng = np.random.default_rng(seed)

    def run(state, day, rows=300):
        slow = lfilter([0.04], [1, -0.998], rng.normal(size=(rows + 1500, 10)), axis=0)[1500:]
        values = slow + rng.normal(size=(rows, 10))
        values[:, 3] += 12 * (state == "fault-0")
        return timed(pl.DataFrame(values), day).with_columns(state=pl.lit(state))

    faults = [run(f"fault-{k}", 10 + k) for k in range(9)]
    history = pl.concat([run("ok", 0, 600), run("ok", 5, 600), *faults])
    model = ps.Classifier("state", normal="ok").fit(history)
    later = model.predict(pl.concat([run("ok", day) for day in range(100, 120)]))
    named = later.filter(pl.col("label").str.starts_with("fault"))
    assert named.height < 0.05 * later.height and "good" not in named["status"]
    assert set(model.evaluation_.lookalikes) == {f"fault-{k}" for k in range(1, 9)}
    assert (model.predict(run("fault-0", 200))["label"] == "fault-0").mean() > 0.9


def test_the_verdict_counts_every_class_and_times_each_diagnosis(faults):
    result = faults.evaluation_
    assert result.over_time and result.verdict.level == "good"
    assert result.score == pytest.approx(np.mean(result.right / result.rows))
    # The fouling takes 45 minutes to grow, and the drift 120.
    assert 0 < result.delays[1][0] < 45 * 60 and 0 < result.delays[2][0] < 120 * 60


def test_training_rows_are_never_scored(faults, upsets):
    assert faults.evaluate(upsets).summary().startswith("Not scored")


@pytest.mark.parametrize("method", ["prototypes", "pca-bp", "swarm-pnn"])
def test_published_methods_follow_states(timed, method):
    rng, codes = np.random.default_rng(0), np.tile(np.repeat([0, 1, 2], 50), 5)
    table = timed({"a": rng.normal(3.0 * (codes == 1)), "b": rng.normal(3.0 * (codes == 2))})
    table = table.with_columns(state=codes)
    result = ps.Classifier("state", method=method).fit(table[:450]).evaluate(table[450:])
    assert result.over_time and result.method == method
    assert result.score > 0.9


@pytest.fixture(scope="module")
def growing(timed):
    """A model of a noise in `a` that keeps growing, and rows in which it later moves `b` too."""
    rng = np.random.default_rng(0)
    spread = np.r_[np.ones(600), 5 * 1.015 ** np.arange(300)]
    history = {"a": rng.normal(0, spread), "b": rng.normal(size=900)}
    history["state"] = np.where(spread > 1, "fault", "ok")
    rows = [100, 100, 600, 100]
    later = {"a": rng.normal(0, np.repeat([1, 99, 99, 1], rows))}
    later["b"] = rng.normal(np.repeat([0, 0, 15, 0], rows))
    later["b"][50] = 30.0
    return ps.Classifier("state", normal="ok").fit(timed(history)), timed(later, day=100)


def test_a_growing_fault_keeps_its_label_for_four_times_the_rows_that_it_fitted(growing):
    model, later = growing
    out = model.predict(later)
    beyond = out.filter(pl.col("reason").str.starts_with("b is beyond this fault's examples"))
    assert beyond.height == pytest.approx(4 * 100, rel=0.15)
    assert beyond.select("label", "confidence").unique().rows() == [("fault", 0.0)]
    assert (out["label"][799], out["label"][-1]) == ("unknown", "ok")


@pytest.fixture(scope="module")
def briefly_shown(timed):
    """A fault in `a`, shown in 40 rows in which `b` happened to stand still; later `b` moves."""
    rng, is_fault = np.random.default_rng(0), np.arange(640) >= 600
    history = pl.DataFrame(rng.normal(size=(640, 6)), list("abcdef")).with_columns(
        pl.col("a") + 8.0 * is_fault,
        pl.col("b") * np.where(is_fault, 0.01, 1),
        state=np.where(is_fault, "fault", "ok"),
    )
    later = pl.DataFrame(rng.normal([8, 0, 0, 0, 0, 0], size=(200, 6)), list("abcdef"))
    return ps.Classifier("state", normal="ok").fit(timed(history)), timed(later, day=100)


def test_a_fault_with_few_examples_keeps_its_label_where_other_tags_are_normal(briefly_shown):
    model, later = briefly_shown
    assert (model.predict(later)["label"] == "fault").mean() > 0.9


@pytest.mark.parametrize("name", [field.name for field in fields(HMMSettings)])
def test_each_stored_setting_decides_the_outputs(growing, briefly_shown, name):
    model, later = briefly_shown if name == "few_examples" else growing
    factor = 0 if name == "few_examples" else 100
    settings = model.engine_.settings
    changed = replace(settings, **{name: factor * getattr(settings, name)})
    fitted = replace(model.fitted_, engine=replace(model.engine_, settings=changed))
    assert not ps.Classifier.restore(fitted).predict(later).equals(model.predict(later))
