from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from plantsense import PlantsenseError, read
from plantsense.data.lab import lab_results
from plantsense.io.reading import as_table

HOUR = timedelta(hours=1)


def clock(times):
    return [str(time)[11:16] for time in times.astype("datetime64[us]")]


def test_the_long_sheet():
    sheet = read(Path(__file__).parents[1] / "io" / "exports" / "lab-sheet.csv")
    fineness = lab_results(sheet, "fineness [%]", HOUR)
    assert fineness.values.tolist() == [13.1, 12.6, 11.8]
    assert clock(fineness.sampled) == ["02:00", "10:00", "14:00"]
    assert clock(fineness.reported) == ["03:50", "12:05", "16:25"]
    assert lab_results(sheet, "Moisture", HOUR).values.tolist() == [0.9, 0.5]
    with pytest.raises(PlantsenseError, match="nearest: 'Fineness'"):
        lab_results(sheet, "Finness", HOUR)


def test_results_come_in_order_of_arrival_with_their_corrections(read_text):
    rows = ["02:00,2024-03-13 09:00,12", "02:00,2024-03-13 04:00,21", "06:00,,13", "07:00,,-9999"]
    sheet = read_text("\n".join(["Sample time,Approved,x", *(f"2024-03-13 {row}" for row in rows)]))
    results = lab_results(sheet, "x", HOUR)
    assert results.values.tolist() == [21, 13, 12]
    assert clock(results.sampled) == ["02:00", "06:00", "02:00"]
    assert clock(results.reported) == ["04:00", "07:00", "09:00"]


def test_a_correction_added_below_a_newest_first_sheet_wins(read_text):
    rows = [f"2024-03-13 {hour:02}:00,Ash,{hour}" for hour in (20, 16, 12, 8, 4)]
    sheet = read_text("\n".join(["Sampled,Analysis,Result", *rows, "2024-03-13 16:00,ash,99"]))
    assert lab_results(sheet, "Ash", HOUR).values.tolist() == [4, 8, 12, 16, 99, 20]


def test_a_report_with_only_a_date_is_known_at_its_end(read_text):
    sheet = read_text("Sampled,Reported,x\n2024-03-13 02:00,2024-03-13,1\n")
    assert clock(lab_results(sheet, "x", HOUR).reported) == ["23:59"]


ONE_COLUMN = "Sampled,Reported,x\n"
TWO_COLUMNS = "Sample date,Sample time,Reported date,Reported time,x\n"
DOTS = ["13.03.2024 02:00,13.03.2024 04:00", "13.03.2024 10:00,14.03.2024",
        "13.03.2024 22:00,14.03.2024 00:00"]  # fmt: skip


def reported(sheet):
    return sheet["reported"].dt.strftime("%d %H:%M:%S").to_list()


@pytest.mark.parametrize(
    ("header", "rows", "options"),
    [
        (ONE_COLUMN, DOTS, {}),
        (ONE_COLUMN, DOTS, {"timezone": "Europe/Berlin"}),
        (ONE_COLUMN, DOTS, {"date_format": "%d.%m.%Y %H:%M"}),
        (TWO_COLUMNS, ["2024-03-13,02:00,2024-03-13,04:00", "2024-03-13,10:00,2024-03-14,",
                       "2024-03-13,22:00,2024-03-14,00:00"], {}),
        (TWO_COLUMNS, ["45364,02:00,45364,04:00", "45364,10:00,45365,", "45364,22:00,45365,00:00"],
         {}),
    ],
)  # fmt: skip
def test_a_date_among_times_is_known_at_its_end(read_text, header, rows, options):
    sheet = read_text(header + "".join(f"{row},1\n" for row in rows), **options)
    assert reported(sheet) == ["13 04:00:00", "14 23:59:59", "14 00:00:00"]


def test_a_date_on_the_day_of_its_sample_leaves_a_written_midnight_alone(read_text):
    rows = ["13 02:00,2024-03-13 04:00", "13 10:00,2024-03-13", "13 22:00,2024-03-14 00:00"]
    sheet = read_text(ONE_COLUMN + "".join(f"2024-03-{row},1\n" for row in rows))
    assert reported(sheet) == ["13 04:00:00", "13 23:59:59", "14 00:00:00"]


def test_a_midnight_in_a_workbook_or_in_day_numbers_is_a_date(tmp_path, read_text):
    sampled = [datetime(2024, 3, 13, 3), datetime(2024, 3, 13, 12)]
    known = [datetime(2024, 3, 13, 6), datetime(2024, 3, 14)]
    frame = pl.DataFrame({"Sampled": sampled, "Reported": known, "x": [1.0, 2.0]})
    frame.write_excel(tmp_path / "lab.xlsx")
    numbers = read_text(ONE_COLUMN + "45364.125,45364.25,1\n45364.5,45365,2\n")
    for sheet in (read(tmp_path / "lab.xlsx"), numbers):
        assert reported(sheet) == ["13 06:00:00", "14 23:59:59"]
    assert reported(read(frame)) == ["13 06:00:00", "14 00:00:00"]


@pytest.mark.parametrize("offset", ["", "+01:00"])
def test_a_midnight_before_its_sample_shows_that_midnights_are_dates(read_text, offset):
    times = [("13T02", "13T04"), ("13T10", "13T00"), ("13T22", "14T00")]
    rows = (f"2024-03-{one}:00{offset},2024-03-{other}:00{offset},1\n" for one, other in times)
    sheet = read_text(ONE_COLUMN + "".join(rows))
    assert reported(sheet) == ["13 04:00:00", "13 23:59:59", "14 23:59:59"]


def test_the_day_on_which_clocks_go_back_ends_an_hour_later():
    times = {"Sampled": [datetime(2024, 10, 27, 8)], "Reported": [datetime(2024, 10, 27)]}
    frame = pl.DataFrame(times).select(pl.all().dt.replace_time_zone("Europe/Berlin"), x=1.0)
    assert reported(read(frame)) == ["27 23:59:59"]


SAMPLED = [datetime(2024, 3, 13, 2), datetime(2024, 3, 13, 10)]
MIDNIGHTS = [datetime(2024, 3, 14), datetime(2024, 3, 15)]
DAY_ENDS = ["14 23:59:59", "15 23:59:59"]


@pytest.mark.parametrize("kind", [pl.Date, pl.Datetime])
@pytest.mark.parametrize("form", ["csv", "excel", "parquet", "frame"])
def test_dates_count_from_their_end_in_every_form(tmp_path, form, kind):
    rows = {"Sampled": SAMPLED, "Reported": pl.Series(MIDNIGHTS).cast(kind), "x": [1.0, 2.0]}
    source = frame = pl.DataFrame(rows)
    if form != "frame":
        getattr(frame, f"write_{form}")(source := tmp_path / "lab.xlsx")
    assert reported(read(source)) == DAY_ENDS


def test_dates_added_to_a_table_count_from_their_end():
    sheet = read(pl.DataFrame({"time": SAMPLED, "x": [1.0, 2.0]}))
    assert reported(as_table(sheet.hstack([pl.Series("reported", MIDNIGHTS)]))) == DAY_ENDS


def test_an_analysis_with_only_dates_among_others_with_times():
    rows = {
        "Sampled": SAMPLED * 2,
        "Reported": [*MIDNIGHTS, datetime(2024, 3, 13, 4), datetime(2024, 3, 14)],
        "Analysis": ["Ash", "Ash", "Water", "Water"],
        "Result": [1.0, 2.0, 3.0, 4.0],
    }
    sheet = read(pl.DataFrame(rows))
    assert reported(sheet.drop_nulls("Ash")) == DAY_ENDS
    assert reported(sheet.drop_nulls("Water")) == ["13 04:00:00", "14 00:00:00"]


@pytest.mark.parametrize("zone", ["America/Chicago", "Asia/Shanghai"])
@pytest.mark.parametrize("is_local", [True, False], ids=["local midnight", "midnight in UTC"])
def test_dates_stored_in_utc_end_on_the_clock_of_the_plant(zone, is_local):
    frame = pl.DataFrame({"Sampled": SAMPLED, "Reported": MIDNIGHTS, "x": [1.0, 2.0]})
    times = pl.col(pl.Datetime).dt.replace_time_zone(zone if is_local else "UTC")
    stored = frame.with_columns(times.dt.convert_time_zone("UTC"))
    assert reported(read(stored, timezone=zone)) == DAY_ENDS


def test_dates_in_a_pandas_frame_with_a_fixed_offset():
    pd = pytest.importorskip("pandas")
    times = {"Sampled": SAMPLED, "Reported": MIDNIGHTS}
    columns = {name: pd.to_datetime([f"{t}+01:00" for t in each]) for name, each in times.items()}
    assert reported(read(pd.DataFrame(columns | {"x": [1.0, 2.0]}))) == DAY_ENDS


@pytest.mark.parametrize("reports", [("", " 14:00"), (" 14:00", "")])
def test_the_later_row_of_a_day_is_the_correction(read_text, reports):
    rows = (f"2024-03-13 02:00,2024-03-13{hour},{x}\n" for x, hour in enumerate(reports))
    results = lab_results(read_text(ONE_COLUMN + "".join(rows)), "x", HOUR)
    assert results.final().values.tolist() == [1]


@pytest.mark.parametrize(
    ("column", "rows"),
    [
        ([5.0] * 20 + [np.nan, 5 + 1e-14] + [6.0] * 20, [0, 22]),
        ([None, 5.0, None, None, 5.0, None, 6.0], [1, 4, 6]),
        ([*range(30), 29, 31], list(range(32))),
    ],
    ids=["held", "sparse", "analyser"],
)
def test_a_column_of_the_plant_file(timed, column, rows):
    table = timed(x=column)
    for stop in range(1, len(column) + 1):
        sampled = lab_results(table[:stop], "x", HOUR, in_plant_file=True).sampled
        assert (sampled // 60_000_000 % 1440).tolist() == [row for row in rows if row < stop]


def test_a_sample_written_once_for_its_analyses(read_text):
    rows = [f"2024-03-13 0{h}:00,2024-03-13 0{h + 2}:30,Ash,1\n,,Water,2" for h in (2, 6)]
    sheet = read_text("\n".join(["Sampled,Reported,Analysis,Result", *rows]))
    assert clock(lab_results(sheet, "Water", HOUR).reported) == ["04:30", "08:30"]


def test_results_of_a_day_need_their_times(read_text):
    rows = [
        f"2024-03-{day},{shift},{day}.{n}" for day in (13, 14, 15) for n, shift in enumerate("ABC")
    ]
    with pytest.raises(PlantsenseError, match="no times of day"):
        lab_results(read_text("\n".join(["Date,Shift,Ash", *rows])), "Ash", HOUR)


def test_one_date_for_the_sample_and_its_report(read_text):
    rows = "13/03/2024,02:00,04:00,1\n13/03/2024,06:00,,2\n13/03/2024,23:00,01:10,3\n"
    results = lab_results(read_text("Date,Sampled,Reported,Ash\n" + rows), "Ash", HOUR)
    assert ((results.reported - results.sampled) // 60e6).tolist() == [120, 60, 130]
