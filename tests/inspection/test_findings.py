"""Tables with known faults, and sparse tables without any."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plantsense as ps

ROWS = 6000
ROW = np.arange(ROWS)
START = np.datetime64("2025-03-01", "us")


def trend(seed=0):
    rng = np.random.default_rng(seed)
    return 50 + 0.1 * rng.normal(size=ROWS).cumsum() + 0.1 * rng.normal(size=ROWS)


def blanked(values, blank):
    return pl.Series(values).scatter(np.flatnonzero(blank), None)


def plant(**tags):
    return pl.DataFrame({"time": START + ROW.astype("m8[m]"), **tags, "a": trend(1), "b": trend(2)})


def on_change(values, deadband):
    stored = [0]
    for row, value in enumerate(values):
        if abs(value - values[stored[-1]]) > deadband:
            stored.append(row)
    return blanked(values, ~np.isin(ROW, stored))


@pytest.mark.parametrize("every", [1, 30])
def test_status_text_in_a_text_tag_is_bad(every, tmp_path):
    states = np.where(ROW // every % 10 < 4, "Comm Fail", "Auto")
    plant(mode=blanked(states, ROW % every > 0)).write_csv(tmp_path / "plant.csv")
    found = ps.inspect(tmp_path / "plant.csv")
    assert found.verdict.level == "doubtful"
    assert found.verdict == "There are bad readings in 1 of 3 tags: mode."
    assert (found.tags[0].bad_share, found.tags[0].missing_share) == (0.4, 0)
    assert f"Comm Fail ×{2400 // every:,}" in found.summary()


@pytest.mark.parametrize("values", [trend(), 2.5 * ROW], ids=["measurement", "totaliser"])
def test_four_blanks_in_every_ten_rows_are_missing(values):
    found = ps.inspect(plant(x=blanked(values, ROW % 10 < 4)))
    assert found.verdict.level == "doubtful"
    assert found.verdict.reasons == ("Missing: 40% of x.",)
    assert len(found.tags[0].periods["missing"]) == 600
    assert "2025-03-01 00:10 to 2025-03-01 00:13 (4 min)" in found.summary()
    assert "and 597 more" in found.summary()


@settings(max_examples=25)
@given(st.integers(3, 1000), st.floats(0.01, 0.7), st.booleans(), st.booleans())
def test_blanks_at_random_are_counted_exactly(seed, share, timed, alone):
    blank = np.random.default_rng(seed).random(ROWS) < share
    table = plant(x=blanked(trend(seed), blank)).drop([] if timed else ["time"])
    found = ps.inspect(table.drop("a", "b") if alone and timed else table)
    assert found.tags[0].missing_share == pytest.approx(blank.mean())
    assert found.verdict.level == "doubtful"


def test_a_table_without_times_names_the_rows():
    found = ps.inspect(plant(x=blanked(trend(), (ROW >= 1000) & (ROW < 4000))).drop("time"))
    assert found.verdict == "There are missing readings in 1 of 3 tags: x."
    assert found.tags[0].missing_share == 0.5
    assert "rows 1,001 to 4,000" in found.summary()


def test_a_table_without_times_is_not_called_free_of_frozen_readings():
    verdict = ps.inspect(plant().drop("time")).verdict
    assert (verdict.level, verdict) == ("good", "No bad or missing readings were found in 2 tags.")


def test_rows_that_the_clock_skips_are_counted():
    found = ps.inspect(plant().filter((ROW + 4) % 10 >= 4))
    assert (found.verdict.level, found.skipped_rows) == ("doubtful", 4 * 599)


@pytest.mark.parametrize(
    ("name", "value", "level", "words"),
    [
        ("PT101", 73.4182, "doubtful", "Probably stuck"),
        ("PT101", 50.0, "doubtful", "cannot tell a stuck transmitter from a set point"),
        ("PT101", float(np.float32(7.3)), "doubtful", "cannot tell"),
        ("SP101", 50.0, "doubtful", "cannot tell"),
        ("Fan speed", 50.0, "doubtful", "cannot tell"),
        ("TIC101.SP", 50.0, "good", "set point because of its name"),
    ],
)
def test_a_constant_tag(name, value, level, words):
    verdict = ps.inspect(plant(**{name: np.full(ROWS, value)})).verdict
    assert verdict.level == level
    assert words in verdict.reasons[0] and name in verdict.reasons[0]


def test_a_tag_that_sticks_after_a_few_rows_is_frozen_but_a_set_point_is_not():
    found = ps.inspect(plant(x=trend()[ROW.clip(max=10)], y=np.where(ROW < 100, 70.0, 75.0)))
    stuck = (START + np.array([[11, ROWS - 1]], "m8[m]")).astype(int)
    np.testing.assert_array_equal(found.tags[0].periods["frozen"], stuck)
    assert not found.tags[1].faults


@settings(max_examples=25)
@given(st.integers(3, 1000), st.floats(0.05, 1))
def test_lab_columns_and_tags_stored_on_change_are_not_blamed(seed, deadband):
    rng = np.random.default_rng(seed)
    sampled = np.arange(60, ROWS - 60, 120) + rng.integers(-30, 30, 49)
    table = plant(
        lab=blanked(trend(), ~np.isin(ROW, sampled)),
        analyser=blanked(trend(), ROW % 3 > 0),
        stored=on_change(trend(seed), deadband),
    )
    found = ps.inspect(table)
    assert [tag.missing_share for tag in found.tags] == [0] * 5
    assert found.verdict.level == "good"


@pytest.mark.parametrize("tags", [1, 2, 8])
def test_a_long_export_stored_on_change_is_not_blamed(tags, tmp_path):
    wide = plant(**{f"T{k}": on_change(trend(k), 0.2) for k in range(tags)}).drop("a", "b")
    wide.unpivot(index="time", variable_name="tag").drop_nulls().write_csv(tmp_path / "long.csv")
    found = ps.inspect(tmp_path / "long.csv")
    assert not any(tag.faults for tag in found.tags)
    assert found.verdict.level == "good"


@settings(max_examples=20)
@given(st.lists(st.floats(-100, 100), min_size=1, max_size=9))
def test_the_median(values):
    assert ps.inspect(pl.DataFrame({"x": values})).tags[0].median == np.median(values)


def test_a_lab_column_that_stops_is_missing():
    found = ps.inspect(plant(lab=blanked(trend(), (ROW % 60 > 0) | (ROW > 3000))))
    assert found.tags[0].missing_share == pytest.approx(0.5, abs=0.001)


def test_the_terminal_and_the_report_give_one_verdict_and_the_periods(cli, tmp_path):
    plant(x=np.where(ROW % 44 < 3, -9999, trend())).write_csv(tmp_path / "plant.csv")
    printed = cli("inspect", tmp_path / "plant.csv", "--report", tmp_path / "a.html").out
    verdict = ps.inspect(tmp_path / "plant.csv").page().verdict
    assert printed.startswith(verdict.in_full())
    assert "2025-03-01 00:44 to 2025-03-01 00:46 (3 min)" in printed
    assert "2025-03-05 03:44 to 2025-03-05 03:46" in (tmp_path / "a.html").read_text("utf-8")
