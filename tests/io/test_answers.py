"""A file that can be read in several ways says which, and each answer reads it that way."""

from datetime import datetime

import polars as pl
import pytest
import xlsxwriter

import plantsense as ps
from plantsense.errors import AmbiguityError


def readings_by_answer(path):
    with pytest.raises(AmbiguityError) as question:
        ps.read(path)
    assert path.name in str(question.value)
    return {label: ps.read(path, **answer) for label, answer in question.value.answers.items()}


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, frame in sheets.items():
            frame.write_excel(book, name)


def test_the_order_of_dates(tmp_path):
    (path := tmp_path / "a.csv").write_text("time,A\n01/02/2024 10:00,1\n01/02/2024 10:01,2\n")
    first = {label: table["time"][0] for label, table in readings_by_answer(path).items()}
    assert first == {"Day first": datetime(2024, 2, 1, 10), "Month first": datetime(2024, 1, 2, 10)}


@pytest.mark.parametrize("mark", "./-")
def test_one_day_with_a_short_year(saved, mark):
    day = mark.join(["23", "06", "11"])
    path = saved(f"time,A\n{day} 10:00,1\n{day} 10:01,2\n")
    first = {label: table["time"][0] for label, table in readings_by_answer(path).items()}
    assert first == {
        "Day first": datetime(2011, 6, 23, 10),
        "Year first": datetime(2023, 6, 11, 10),
    }


@pytest.mark.parametrize("form", ["%y.%m.%d", "%d.%m.%y"])
def test_a_longer_file_answers_for_one_day(saved, form):
    times = [datetime(2023, 6, day, hour) for day in (11, 12, 13) for hour in (10, 11)]
    lines = [f"{time:{form} %H:%M},{n}\n" for n, time in enumerate(times)]
    files = [saved("".join(["time,A\n", *p]), f"{len(p)}.csv") for p in (lines[:2], lines[2:])]
    assert ps.read(files)["time"].to_list() == times


@pytest.mark.parametrize("day", ["3/13/24", "03/13/24", "13.03.98", "13.03.2024"])
def test_one_day_that_has_one_reading_needs_no_answer(read_text, day):
    time = read_text(f"time,A\n{day} 10:00,1\n{day} 10:01,2\n")["time"][0]
    assert (time.month, time.day) == (3, 13)


def test_the_quality_codes(saved):
    path = saved("time,tag,value,quality\n2024-01-01 10:00,A,5,0\n2024-01-01 10:01,A,6,1\n")
    values = {k: table["A"].drop_nans().to_list() for k, table in readings_by_answer(path).items()}
    assert values["As in wonderware"] == [5] and values["As in wincc"] == [6]
    assert values["As in opc"] == [] and values["Ignore the quality"] == [5, 6]


def test_no_scheme_is_offered_for_an_unknown_word_of_quality(read_text):
    text = "time,tag,value,quality\n2024-01-01 10:00,A,5,Good\n2024-01-01 10:01,A,6,Held\n"
    with pytest.raises(ps.PlantsenseError, match=r"'Held' .* or give --quality ignore"):
        read_text(text)
    assert read_text(text, quality="ignore")["A"].to_list() == [5, 6]


def test_the_decimal_mark(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("time\tA\n2024-01-01 10:00\t1,234\n2024-01-01 10:01\t1,250\n")
    first = {label: table["A"][0] for label, table in readings_by_answer(path).items()}
    assert first == {"A decimal comma": 1.234, "A decimal point": 1234}


def test_the_sheet(tmp_path):
    times = [datetime(2024, 1, 1, hour) for hour in range(5)]
    sheets = {n: pl.DataFrame({"time": times, "A": [v] * 5}) for n, v in (("May", 1), ("June", 2))}
    write_workbook(path := tmp_path / "a.xlsx", **sheets)
    first = {label: table["A"][0] for label, table in readings_by_answer(path).items()}
    assert first == {"May": 1, "June": 2}


def test_a_lab_sheet_takes_reading_options_of_its_own(cli, in_demo, tmp_path):
    lab = pl.DataFrame(ps.read("mill-lab-later.csv")).fill_nan(None)
    write_workbook("lab.xlsx", Old=lab.with_columns(pl.col("fineness") + 1), New=lab)
    predict = "predict", "mill.psm", "mill-later.csv", "--lab"
    assert "--lab-reading sheet=VALUE" in cli(*predict, "lab.xlsx").err
    chosen = cli(*predict, "lab.xlsx", "--lab-reading", "sheet=New")
    assert (chosen.code, chosen.out) == (0, cli(*predict, "mill-lab-later.csv").out)
    wrong = cli(*predict, "lab.xlsx", "--lab-reading", "shet=New")
    assert "--lab-reading: There is no option 'shet'; nearest: 'sheet'" in wrong.err
