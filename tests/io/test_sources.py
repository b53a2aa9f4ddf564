"""Workbooks, Parquet, frames, several files, batches, limits, and writing."""

import zipfile
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from plantsense import PlantsenseError, read
from plantsense.data import limits
from plantsense.io import decoding, reading, workbook
from plantsense.io.options import ReadOptions
from plantsense.io.reading import as_table, read_batches, read_events
from plantsense.io.writing import write_table

T = [datetime(2024, 3, 13, 11, minute) for minute in range(4)]


def save_workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def test_a_workbook_keeps_every_digit(tmp_path):
    rows = [
        ["Date", "Time", "x"],
        [date(2024, 3, 13), time(11), 1.234e-12],
        [date(2024, 3, 13), time(11, 1), 1 / 3],
    ]
    path = save_workbook(tmp_path / "a.xlsx", Cover=[["Mill 2"], ["Monthly report"]], Data=rows)
    assert read(path).rows() == [(T[0], 1.234e-12), (T[1], 1 / 3)]


def test_a_choice_of_sheets_is_asked_about(tmp_path):
    sheets = {name: [["time", name], [T[0], 1], [T[1], 2]] for name in ("Jan", "Feb")}
    path = save_workbook(tmp_path / "a.xlsx", **sheets)
    with pytest.raises(PlantsenseError, match=r"'Jan', 'Feb'.*--sheet"):
        read(path)
    assert read(path, sheet="feb").columns == read(path, sheet=2).columns == ["time", "Feb"]


def test_oversized_workbooks_are_refused(tmp_path, monkeypatch):
    with xlsxwriter.Workbook(tmp_path / "stray.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    with pytest.raises(PlantsenseError, match="XFD1048576"):
        read(tmp_path / "stray.xlsx")
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2000)
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(PlantsenseError, match="unpacks"):
        read(tmp_path / "big.xlsx")


def test_empty_cells_far_away_do_not_count(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["x", 1, 2])
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
    assert read(tmp_path / "a.xlsx")["x"].to_list() == [1, 2]


def test_a_time_beyond_the_calendar_is_dropped():
    times = pl.Series([1710338700 * 10**6, 2**63 - 1]).cast(pl.Datetime("us"))
    assert as_table(pl.DataFrame({"time": times, "x": [1, 2]}))["x"].to_list() == [1]


def test_size_limits(read_text, monkeypatch):
    with pytest.raises(PlantsenseError, match="tags, over"):
        read_text("a," * 50_000 + "\n" + "1," * 50_000)
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    with pytest.raises(PlantsenseError, match="rows, over"):
        read_text("a,b\n" + "1,2\n" * 3)


def test_a_file_far_too_long_is_refused_before_it_is_parsed(saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 100_000)
    with pytest.raises(PlantsenseError, match=r"at least 400,\d+ rows"):
        read(saved("a,b\n" + "1,2\n" * 500_000))


def test_pandas_frames():
    index = pd.DatetimeIndex(T[::-1], tz="Europe/Berlin")
    cells = {
        "x": [4, "Bad Input", None, 1.5],
        "n": pd.array([1, None, 3, 4], "Int64"),
        7: list("abab"),
    }
    table = as_table(pd.DataFrame(cells, index))
    assert table["time"][0].astimezone(UTC).hour == 10
    assert str(table.drop("time").rows()) == str(
        [(1.5, 4.0, "b"), (None, 3.0, "a"), (np.nan, None, "b"), (4.0, 1.0, "a")]
    )
    assert as_table(pd.DataFrame({"when": T, "x": range(4)})).columns == ["time", "x"]


def test_a_table_that_was_changed_is_cleaned_again():
    table = as_table(pl.DataFrame({"time": T, "x": [1, 2, 3, np.inf]}, strict=False))
    assert as_table(table) is table
    assert np.isnan(table["x"][3])
    assert_frame_equal(as_table(table.reverse()), table)
    with pytest.raises(PlantsenseError, match="ndarray"):
        as_table(np.zeros((3, 2)))


def rows_of(header, minutes, value):
    return "\n".join([header, *(f"2024-03-13 11:{m:02},{value(m)}" for m in minutes)])


def test_several_files_overlap_and_add_tags(saved):
    files = [
        saved(rows_of("time,a", [2, 3], float), "1.csv"),
        saved(rows_of("time,a", [0, 1, 2], float), "2.csv"),
        saved(rows_of("time,b", [1, 2], float), "3.csv"),
    ]
    table = read(*files)
    assert table.rows() == list(zip(T, range(4), [None, 1, 2, None], strict=True))
    assert "Dropped 1 row that another file has too." in table.about.notes


def test_files_of_different_tags_under_one_name(saved):
    def files(header):
        return [
            saved(rows_of(header, range(9), lambda m, k=k: m + k), f"FI{k}.csv") for k in (1, 2)
        ]

    assert read(*files("time,Value")).columns == ["time", "FI1", "FI2"]
    with pytest.raises(PlantsenseError, match="different values of Flow"):
        read(*files("time,Flow"))


@pytest.mark.parametrize("kind", ["plain", "zoned", "commas", "backwards", "parquet"])
def test_batches_equal_the_whole(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(reading, "STREAM_FROM_BYTES", 0)
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 2000)
    instants = pl.Series(
        "time", [datetime(2024, 10, 26, 12, tzinfo=UTC) + timedelta(minutes=n) for n in range(1500)]
    )
    local = instants.dt.convert_time_zone("Europe/Berlin" if kind == "zoned" else "UTC")
    flow = [f"{n}.5" if n % 400 else "Bad" for n in range(1500)]
    # Only the later rows show that the second tag is a state.
    frame = pl.DataFrame(
        {"time": local.dt.to_string("%F %T"), "flow": flow, "mode": ["1"] * 1200 + ["Off"] * 300}
    )
    path = tmp_path / "export"
    if kind == "commas":
        frame = frame.with_columns(
            pl.col("flow").str.replace(r"^1(\d{3})", "1.$1").str.replace(r"\.5$", ",5")
        )
    frame = frame.reverse() if kind == "backwards" else frame
    frame.write_parquet(path) if kind == "parquet" else frame.write_csv(path, separator=";")
    options = {"timezone": "Europe/Berlin"} if kind == "zoned" else {}
    batches, whole = list(read_batches(path, **options)), read(path, **options)
    assert len(batches) == 1 if kind == "backwards" else len(batches) > 1
    assert_frame_equal(pl.concat(batches), whole)
    assert whole["time"].dt.epoch().equals(instants.dt.epoch())
    assert whole["mode"].unique().sort().to_list() == ["1", "Off"]
    assert whole["flow"].drop_nans().to_list() == [n + 0.5 for n in range(1500) if n % 400]


@pytest.mark.parametrize(("overlap", "step"), [(0, 1), (1, 1), (700, 1), (0, 10)])
def test_batches_of_several_files(tmp_path, timed, monkeypatch, overlap, step):
    monkeypatch.setattr(reading, "STREAM_FROM_BYTES", 0)
    table = timed(np.r_[np.arange(1000), 1000 + step * np.arange(1000)] * 60, x=np.arange(2000.0))
    files = [tmp_path / "late.csv", tmp_path / "early.csv"]
    write_table(table[1000 - overlap :], files[0])
    write_table(table[:1000], files[1])
    batches = list(read_batches(*files))
    assert_frame_equal(pl.concat(batches), table)
    assert (len(batches) > 1) == (overlap < 2 and step == 1)


def test_a_file_that_was_read_is_kept(saved):
    shared, parsed = saved(rows_of("time,a", [0, 1], float), "shared.csv"), {}
    first = reading.read_files([shared], ReadOptions(), parsed)
    shared.unlink()
    other = saved(rows_of("time,b", [0, 1], float))
    assert_frame_equal(reading.read_files([shared, other], ReadOptions(), parsed).drop("b"), first)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_what_is_written_reads_back(tmp_path, name, zone):
    times = pl.Series([*T[:3], T[3] + timedelta(microseconds=250)]).dt.replace_time_zone(zone)
    cells = {
        "=SUM(A1)": [0.1 + 0.2, None, -1e-300, 1234.567],
        '-a, "b"': ["@x", "'=y", "+1 grade", "a\nb"],
    }
    frame = pl.DataFrame({"time": times, **cells})
    write_table(iter([frame[:1], frame[1:]]), tmp_path / name)
    expected = frame if name == "out.csv" else as_table(frame)
    assert_frame_equal(read(tmp_path / name, timezone=zone), expected, check_exact=True)


def test_formulas_stay_text_and_numbers_stay_numbers(capsys):
    write_table(pl.DataFrame({"=cmd": [-1.5, np.nan], "s": ["-2+3", "-1"]}), None)
    assert capsys.readouterr().out == "'=cmd,s\n-1.5,'-2+3\n,-1\n"


def test_a_failed_write_leaves_the_old_file(saved):
    def batches():
        yield pl.DataFrame({"x": [1]})
        raise PlantsenseError("stopped")

    path = saved("old")
    with pytest.raises(PlantsenseError):
        write_table(batches(), path)
    assert [each.read_text("utf-8") for each in path.parent.iterdir()] == ["old"]


def test_events(saved):
    path = saved("Log\nNo;Fault;End;Start\n1;Fouling;13/03/2024 11:02;13/03/2024 11:01\n")
    assert read_events(path).rows() == [(T[1], T[2], "Fouling")]
    frame = pd.DataFrame({"start": T[:1], "end": T[1:2], "label": [3]})
    assert read_events(frame).rows() == [(T[0], T[1], "3")]
    with pytest.raises(PlantsenseError, match="later end"):
        read_events(frame.rename(columns={"start": "end", "end": "start"}))


def test_events_in_excel_day_numbers(saved):
    path = saved("start,end,fault\n45364.4590277778,45364.4597222222,Fouling\0\n")
    assert read_events(path).rows() == [(T[1], T[2], "Fouling")]
    with pytest.raises(PlantsenseError, match="has 0 columns of dates and times"):
        read_events(saved("start,end,fault\n10,20,Fouling\n"))


def test_a_frame_is_read_with_options():
    frame = pd.DataFrame({0: [1.0, 2.0]})
    assert read(frame, rows_every="1min", rows_from=T[0]).rows() == [(T[0], 1), (T[1], 2)]
    frame.index = pd.to_timedelta([0, 5], unit="s")
    assert read(frame)["time"][1] == datetime(1970, 1, 1, 0, 0, 5)
