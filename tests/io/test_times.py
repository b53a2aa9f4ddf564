from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from plantsense import PlantsenseError, read
from plantsense.io import decoding

WHEN = datetime(2024, 3, 13, 14, 5)


def export(times, header="time"):
    return "\n".join([f"{header};x", *(f"{time};{n}.5" for n, time in enumerate(times))])


@pytest.mark.parametrize(
    "text",
    [
        *("2024-03-13T14:05:00.0000000", "2024/3/13 14:05", "2024.03.13 14:05:00,000"),
        *("13/03/2024 14:05", "3/13/2024 2:05:00 PM", "3/13/24 2:05 p.m.", "13.03.2024 14.05"),
        *("13-MAR-24 14:05:00.0", "13 März 2024 14:05", "Wed, March 13, 2024 2:05 PM"),
        *("2024年3月13日 14时05分", "2024/3/13 下午 2:05:00", "2024年03月13日14:05:00"),
        *("20240313 14:05:00", "20240313T140500", "20240313140500", "202403131405"),
        *("45364.58681", "45364,5868055556", "638459355000000000"),
        *("Wed Mar 13 14:05:00 2024", "14:05:00 13/03/2024", "DT#2024-03-13-14:05:00"),
    ],
)
def test_local_spellings(read_text, text):
    assert read_text(export([text]))["time"].to_list() == [WHEN]


@pytest.mark.parametrize(
    "text",
    [
        *("2024-03-13T14:05:00Z", "2024-03-13 22:05:00+08:00", "2024-03-13 10:35:00 -0330"),
        *("2024-03-13 14:05 UTC", "1710338700", "1710338700000", "1710338700000000000"),
        *("Wed Mar 13 15:05:00 CET 2024", "2024-03-13T15:05:00+01:00[Europe/Berlin]"),
        "133548123000000000",
    ],
)
def test_absolute_spellings(read_text, text):
    assert read_text(export([text]))["time"].to_list() == [WHEN.replace(tzinfo=UTC)]
    assert read_text(export([text]), timezone="Asia/Tokyo")["time"][0].hour == 23


@pytest.mark.parametrize("day", ["2024-03-13", "20240313", "45364"])
@pytest.mark.parametrize(
    "hours",
    ["0200 1400", "200 1400", "20000 140000", "2 14", "2AM 2PM", "02.00 14.00", "2h 14h00",
     "0.0833333 0.5833333"],
)  # fmt: skip
def test_a_time_of_day_beside_the_date(read_text, day, hours):
    table = read_text(export([f"{day};{hour}" for hour in hours.split()], "Date;Time"))
    assert table["time"].to_list() == [datetime(2024, 3, 13, hour) for hour in (2, 14)]


def test_what_is_no_time_of_day(read_text):
    assert "Time" in read_text(export(["2024-03-13;85", "2024-03-14;97"], "Date;Time")).columns
    with pytest.raises(PlantsenseError, match="is a period"):
        read_text(export(["2024-03-13;06:00-14:00"], "Date;Time"))


def test_milliseconds_in_a_column_of_their_own(read_text):
    table = read_text(export(["2024-03-13;14:05:00;250"], "Date;Time;Millitm"))
    assert table.rows() == [(WHEN + timedelta(seconds=0.25), 0.5)]


def test_a_night_shift_keeps_the_date_on_which_it_began(read_text):
    rows = [f"2024-03-{day};{hour}:00" for day in (13, 14) for hour in (8, 16, 0)]
    times = read_text(export(rows, "Date;Time"))["time"]
    assert times.to_list() == [datetime(2024, 3, 13, 8) + timedelta(hours=8 * n) for n in range(6)]


def test_a_date_given_once_holds_across_chunks(read_text, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 4000)
    rows = [f"{'' if n else '2024-03-13'};{n // 60}:{n % 60:02}" for n in range(1440)]
    assert read_text(export(rows, "Date;Time"))["time"][-1] == datetime(2024, 3, 13, 23, 59)


def test_midnight_in_its_several_forms(read_text):
    times = read_text(export(["3/13/2024", "3/13/2024 12:30 AM", "3/13/2024 24:00"]))["time"]
    assert [time - datetime(2024, 3, 13) for time in times] == [
        timedelta(hours=h) for h in (0, 0.5, 24)
    ]


def test_two_digit_years_first(read_text):
    times = read_text(export([f"24-03-{day} 08:00" for day in (11, 12, 13, 14)]))["time"]
    assert times[0] == datetime(2024, 3, 11, 8)


def test_day_against_month_is_never_guessed(read_text):
    text = export(["01/02/2024 08:00", "02/02/2024 08:00"])
    with pytest.raises(PlantsenseError, match="--day-first or --month-first"):
        read_text(text)
    assert read_text(text, day_first=True)["time"][0].month == 2
    assert read_text(text, day_first=False)["time"][0].month == 1


def test_a_late_row_settles_day_against_month(read_text):
    times = [datetime(2024, 2, 1) + timedelta(minutes=n) for n in range(12 * 1440 + 1)]
    assert read_text(export(f"{t:%m/%d/%Y %H:%M}" for t in times))["time"].to_list() == times


def test_one_file_settles_another(saved):
    first, second = (
        saved(export(["01/02/2024 08:00"]), "a.csv"),
        saved(export(["13/02/2024 08:00"])),
    )
    assert read(first, second)["time"][0] == datetime(2024, 2, 1, 8)
    silent = saved(export(["03/03/2024 08:00"]), "b.csv")
    second = saved(export(["02/13/2024 08:00"]))
    assert read(first, silent, second)["time"][0] == datetime(2024, 1, 2, 8)


def test_wincc_day_numbers_settle_it(read_text):
    text = '"VarName";"TimeString";"VarValue";"Validity";"Time_ms"\n'
    text += '"T";"10/11/2025 0:00:57";1,5;1;45971000659,7'
    assert read_text(text)["time"][0] == datetime(2025, 11, 10, 0, 0, 57)


@pytest.mark.parametrize(
    ("times", "options"),
    [
        (["13/01/2024 08:00", "01/14/2024 08:00"], {}),
        (["01/14/2024 08:00"], {"day_first": True}),
        (["2024-03-13 08:00Z", "2024-03-13 09:00"], {}),
        (["2024-03-13 08:00"], {"timezone": "Mars/Olympus"}),
        (["2024-03-13 08:00"] + ["2024-13-45 08:00"] * 5, {}),
    ],
)
def test_contradictions_are_refused(read_text, times, options):
    with pytest.raises(PlantsenseError):
        read_text(export(times), **options)


@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize("arrange", [list, reversed, sorted])
def test_the_autumn_hour(read_text, minutes, arrange):
    start, berlin = datetime(2024, 10, 26, 21, tzinfo=UTC), ZoneInfo("Europe/Berlin")
    instants = [start + timedelta(minutes=n * minutes) for n in range(480 // minutes)]
    rows = [f"{time.astimezone(berlin):%Y-%m-%d %H:%M},{n:03}" for n, time in enumerate(instants)]
    text = "\n".join(["time,x", *arrange(rows)])
    table = read_text(text, timezone="Europe/Berlin")
    assert table["time"].dt.convert_time_zone("UTC").to_list() == instants
    assert table["x"].to_list() == list(range(len(rows)))
    with pytest.raises(PlantsenseError, match=r"twice.*--timezone"):
        read_text(text)


def test_the_spring_hour(read_text):
    lab = read_text(export(["2024-03-31 02:00", "2024-03-31 06:00"]), timezone="Europe/Berlin")
    assert [time.hour for time in lab["time"]] == [3, 6]
    with pytest.raises(PlantsenseError, match="does not exist"):
        read_text(export(f"2024-03-31 0{hour}:00" for hour in range(5)), timezone="Europe/Berlin")


def test_choosing_the_time_column(read_text):
    text = "Logged,Day,At,x\n2024-05-01 00:00,2024-03-13,14:05,1\n"
    assert read_text(text, time="day+at")["time"][0] == WHEN
    assert "time" not in read_text(text, time="none").columns
    with pytest.raises(PlantsenseError, match="nearest: 'Logged'"):
        read_text(text, time="Loged")


def test_elapsed_time_needs_a_unit(read_text):
    assert read_text(export([0, 1.5, 3], "Time (min)"))["time"][1] == datetime(1970, 1, 1, 0, 1, 30)
    assert "time" not in read_text(export([0, 1.5, 3], "Time")).columns
    assert "time" not in read_text(export([40000, 40001, 40002], "Run time")).columns
