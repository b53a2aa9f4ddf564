from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import plantsense as ps
from plantsense.io.reading import as_table
from plantsense.jobs.classifier.labels import fill_blanks, labels_of_events


def events(*rows):
    def at(minute):
        return datetime(2025, 1, 1) + timedelta(minutes=minute)

    rows = [(at(start), at(end), label) for start, end, label in rows]
    return pl.DataFrame(rows, ["start", "end", "label"], orient="row")


@pytest.mark.parametrize(
    ("listed", "normal", "expected"),
    [
        ([(1, 2, "a"), (5, 5, "b")], "n", "naannbnn"),
        ([(1, 3, "a"), (3, 5, "b")], None, "-aabbb--"),
        ([(1, 4, "a"), (3, 6, "b")], "n", "naa--bbn"),
        ([(1, 4, "a"), (3, 6, "a")], "n", "naaaaaan"),
        ([(0, 2, "n"), (5, 99, "a"), (50, 60, "b")], "n", "nnn--aaa"),
    ],
)
def test_events_become_one_label_a_row(timed, listed, normal, expected):
    table = as_table(timed({"a": np.arange(8.0)}))
    labels = labels_of_events(table, events(*listed), normal, [])
    assert "".join(labels.fill_null("-")) == expected


@pytest.mark.parametrize(
    ("cells", "normal", "expected"),
    [("--a-b", "n", "nnanb"), ("n-a-n", "n", "n-a-n"), ("--a-b", None, "--a-b"), ("--", "n", "--")],
)
def test_blanks_are_normal_only_where_normal_is_never_written(cells, normal, expected):
    labels = pl.Series(list(cells)).replace("-", None)
    assert "".join(fill_blanks(labels, normal, []).fill_null("-")) == expected


@pytest.mark.parametrize("typed", ["nomral", "norml"])
def test_a_misspelt_normal_does_not_become_a_class_of_blanks(typed):
    with pytest.raises(ps.PlantsenseError, match=typed):
        fill_blanks(pl.Series(["normal", None, "leak"]), typed, [])


def test_spellings_of_one_name_are_one_class(samples):
    table = samples(150)
    typed = table["grade"].replace({"x": "Air leak", "y": "Good", "z": "a"}).to_list()
    typed[:6] = ["air  leak", "AIR LEAK", "GOOD", "A", "A", "A"]
    model = ps.Classifier("grade", normal="good", method="pca-bp")
    model.fit(table.with_columns(grade=pl.Series(typed)))
    assert model.classes_ == ("good", "A", "Air leak", "a")


@pytest.mark.parametrize("normal", [False, "false", 0, "00", 0.0])
def test_normal_may_be_written_as_the_file_had_it(samples, normal):
    table = samples(60).with_columns(pl.col("grade") == "x")
    model = ps.Classifier("grade", normal=normal, method="pca-bp").fit(table)
    assert model.evaluation_.normal == "0"


def test_a_state_logged_only_when_it_changes_lasts():
    labels = pl.Series([state if row == 0 else None for state in "ababab" for row in range(20)])
    assert "".join(fill_blanks(labels, None, [])) == "".join(20 * each for each in "ababab")


@pytest.mark.parametrize(
    ("grades", "settings", "message"),
    [
        (["x"] * 200, {}, "only the class 'x'"),
        (["x"] * 198 + ["y"] * 2, {}, r"at least 3 rows.*y \(2 rows\)"),
        (range(200), {}, "200 different values.*fit sensor"),
        (["x", "y"] * 100, {"normal": "good"}, "good"),
        (["x", "y"] * 100, {"method": "pnn"}, "swarm-pnn"),
        (["x", "y"] * 100, {"label": "grdae"}, "grade"),
        (["x", "y"] * 100, {"label": None}, "--label.*--events"),
        (["x", "y"] * 100, {"independent": False}, "needs times"),
    ],
)
def test_unusable_labels_get_a_clear_message(samples, grades, settings, message):
    table = samples(200).with_columns(grade=pl.Series(grades))
    with pytest.raises(ps.PlantsenseError, match=message):
        ps.Classifier(**{"label": "grade"} | settings).fit(table)


def test_a_short_episode_is_too_few_rows_over_time(samples, timed):
    table = timed(samples(300).with_columns(grade=pl.Series(["x"] * 280 + ["y"] * 20)))
    with pytest.raises(ps.PlantsenseError, match=r"30 rows.*y \(20 rows\).*--independent"):
        ps.Classifier("grade").fit(table)


def test_a_rare_class_is_left_out_with_a_note(samples):
    table = samples(200)
    table = table.with_columns(table["grade"].clone().scatter([3, 9], "odd"))
    model = ps.Classifier("grade", method="prototypes").fit(table)
    assert model.classes_ == ("x", "y", "z")
    assert "odd (2 rows)" in model.summary()


@pytest.mark.parametrize("variants", [1, 12])
def test_a_column_that_gives_the_class_away_is_named(samples, variants):
    table = samples(400)
    table = table.with_columns(cause=pl.format("{}{}", "grade", pl.int_range(400) % variants))
    with pytest.raises(ps.PlantsenseError, match="given away by 'cause'"):
        ps.Classifier("grade").fit(table)
    model = ps.Classifier("grade", method="prototypes", exclude="cause").fit(table)
    assert model.tags_ == ("a", "b", "c")


def test_numbered_classes_are_not_averaged_onto_a_coarser_grid(timed):
    codes = np.tile(np.repeat([1, 3], 151), 4)
    table = timed({"a": np.random.default_rng(0).normal(codes), "mode": codes})
    assert ps.Classifier("mode", every="2min").fit(table).classes_ == ("1", "3")


def test_a_class_that_is_mostly_missed_is_in_the_verdict(samples):
    table = samples(400, apart=5)
    hidden = (pl.col("grade") == "x") & (pl.int_range(pl.len()) % 6 == 0)
    table = table.with_columns(grade=pl.when(hidden).then(pl.lit("w")).otherwise("grade"))
    result = ps.Classifier("grade").fit(table).evaluation_
    assert result.verdict.level == "doubtful"
    assert result.summary().startswith("Mostly misses class w: grade is right on")


def test_events_of_another_period_are_named(upset):
    with pytest.raises(ps.PlantsenseError, match=r"No event \(2025-01-01 .*data \(2025-01-10"):
        ps.Classifier().fit(upset("air-leak", 9), events((0, 60, "leak")))


def test_numbered_columns_and_labels_given_apart(samples):
    frame = pd.DataFrame(samples(100).rows())
    assert ps.Classifier(3, method="prototypes").fit(frame).classes_ == ("x", "y", "z")
    with pytest.raises(ps.PlantsenseError, match="column of the data"):
        ps.Classifier().fit(frame[[0, 1]], frame[3])
    with pytest.raises(ps.PlantsenseError, match="the data goes to fit"):
        ps.Classifier(frame)
