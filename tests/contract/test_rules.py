"""What holds for every model, whatever its job and method."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import plantsense as ps
from plantsense.io.reading import as_table

few = settings(max_examples=5, phases=[Phase.generate])  # Shrinking would take minutes.
rows = st.integers(1, 130)


def assert_same(outputs, expected):
    assert_frame_equal(outputs, expected, check_dtypes=False, rel_tol=1e-6, abs_tol=1e-8)


def stepped(subject, resume_at=()):
    """Row by row as on a plant, with each lab result given only once it is known."""
    stream, outputs = subject.model.start(), []
    waiting = [] if subject.lab is None else subject.lab.rows()
    for number, row in enumerate(subject.later.iter_rows(named=True)):
        if number in resume_at:
            stream = subject.model.start(stream.snapshot())
        while waiting and (row["time"] - waiting[0][0]).total_seconds() >= 25 * 60:
            stream.add_lab(*waiting.pop(0), reported_at=row["time"])
        outputs.append(stream.step(row.get("time"), row)._asdict())
    return pl.DataFrame(outputs, infer_schema_length=None)[:, 1:]


@few
@given(cuts=st.sets(rows, max_size=12))
def test_any_cutting_into_blocks_gives_the_same_outputs(subject, cuts):
    edges = pairwise([0, *sorted(cuts), subject.later.height])
    pieces = [as_table(subject.later[first:end]) for first, end in edges]
    assert_same(pl.concat(subject.model.predict_batches(pieces, subject.lab)), subject.predict())


def test_step_says_what_predict_said(subject):
    assert_same(stepped(subject), subject.predict()[:, 1:])


@few
@given(cut=rows, seed=st.integers(0, 99))
def test_later_data_never_changes_earlier_outputs(subject, cut, seed):
    noise = np.random.default_rng(seed).normal(0, 30, subject.later.height - cut)
    future = subject.later[cut:].with_columns(pl.col(pl.Float64) + pl.Series(noise))
    changed = subject.predict(pl.concat([subject.later[:cut], future]))
    assert_same(changed[:cut], subject.predict()[:cut])
    assert_same(subject.predict(subject.later[:cut]), changed[:cut])


@few
@given(data=st.data())
def test_column_order_and_extra_columns_do_not_matter(subject, data):
    sparse = pl.when(pl.int_range(pl.len()) % 9 == 0).then(1.5)
    wider = subject.later.with_columns(sparse.alias(f"spare{k}") for k in range(30))
    shuffled = wider.select(data.draw(st.permutations(wider.columns)))
    assert_frame_equal(subject.predict(shuffled), subject.predict())


def test_saving_and_loading_changes_nothing(subject, tmp_path):
    subject.model.save(tmp_path / "model.psm")
    loaded = ps.load(tmp_path / "model.psm")
    assert_same(subject.predict(model=loaded), subject.predict())
    assert loaded.summary() == subject.model.summary()
    assert loaded.to_bytes() == subject.model.to_bytes()


@settings(few, max_examples=2)
@given(resume_at=st.sets(rows, min_size=3, max_size=8))
def test_resuming_from_a_saved_state_changes_nothing(subject, resume_at):
    assert_same(stepped(subject, resume_at), subject.predict()[:, 1:])


def test_running_leaves_the_model_as_it_was(subject):
    before = subject.model.to_bytes()
    subject.predict(), stepped(subject)
    assert subject.model.to_bytes() == before


def test_a_row_is_either_whole_or_bad_and_empty(subject):
    blank = subject.later.with_columns(pl.col(pl.Float64) * np.nan)
    outputs = pl.concat([subject.predict(), nothing := subject.predict(blank)])
    numbers = outputs.select(
        name for name, kind in subject.model.columns.items() if kind is not str
    )
    bad = (outputs["status"] == "bad").to_numpy()
    assert np.isfinite(numbers.to_numpy()[~bad]).all()
    assert np.isnan(numbers.to_numpy()[bad]).all()
    assert ((outputs["reason"] == "") == (outputs["status"] == "good")).all()
    assert set(nothing["status"]) == {"bad"}


def test_an_uneven_row_is_answered_from_its_own_readings(uneven_subject):
    rows, usual = uneven_subject.later[:19], uneven_subject.predict()[:19]
    assert usual["time"].equals(rows["time"])
    for last in range(12, 19):
        blank = rows[last].with_columns(pl.col(pl.Float64) * np.nan)
        outputs = uneven_subject.predict(pl.concat([rows[:last], blank]))
        assert (outputs["status"][last], usual["status"][last] == "bad") == ("bad", False)


def test_a_missing_tag_is_named(subject):
    tag = subject.model.tags_[0]
    with pytest.raises(ps.PlantsenseError, match=f"no tag '{tag}'"):
        subject.predict(subject.later.drop(tag))
    with pytest.raises(ps.PlantsenseError, match=f"no tag '{tag}'"):
        subject.model.start().step("2030-01-01", subject.later.drop(tag).row(0, named=True))


def test_an_export_too_slow_for_the_model_is_refused(default_subject):
    period = default_subject.model.fitted_.preprocessor.period
    if period is None:
        pytest.skip("independent samples have no rate")
    slow = pl.col("time").first() + 11 * period * pl.int_range(pl.len())
    with pytest.raises(ps.PlantsenseError, match="apart and the model steps every"):
        default_subject.predict(default_subject.later.with_columns(time=slow))


def test_swapped_arguments_of_step_are_a_clear_error(default_subject):
    with pytest.raises(ps.PlantsenseError, match="a time, and then a mapping"):
        default_subject.model.start().step(default_subject.later.row(0, named=True), "2030-01-01")


def test_no_rows_are_a_clear_error(default_subject):
    with pytest.raises(ps.PlantsenseError, match="no rows"):
        default_subject.predict(default_subject.later[:0])


def test_pandas_comes_back_as_pandas(default_subject):
    import pandas as pd

    frame = pd.DataFrame(default_subject.later.to_dict(as_series=False))
    outputs, expected = default_subject.predict(frame), default_subject.predict()
    assert isinstance(outputs, pd.DataFrame)
    assert list(outputs.columns) == expected.columns
    assert outputs["status"].tolist() == expected["status"].to_list()
