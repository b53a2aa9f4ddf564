"""Files that can be misread. Each gives the right table, or an error that names an option."""

import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from plantsense import PlantsenseError, read
from plantsense.io import decoding

UNTIDY = Path(__file__).with_name("untidy")
START = datetime(2024, 5, 14, 8)
nan = np.nan


def at(minutes):
    return START + timedelta(minutes=minutes)


def lines(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def readings(table):
    return {tag: table[tag].drop_nulls().to_list() for tag in table.columns[1:]}


@pytest.mark.parametrize(
    "name", sorted({p.name.split(".")[0] for p in UNTIDY.glob("*.expected.csv")} - {"sections"})
)
def test_untidy_exports(name):
    expected = pl.read_csv(UNTIDY / f"{name}.expected.csv", try_parse_dates=True)
    (path,) = {*UNTIDY.glob(f"{name}.*")} - {UNTIDY / f"{name}.expected.csv"}
    table = read(path).drop("Comment", strict=False)
    assert table["time"].to_list() == expected["time"].to_list()
    np.testing.assert_allclose(table.drop("time"), expected.drop("time").cast(float))
    if name != "lims-two-names":
        assert [tag.replace(" ", ".") for tag in table.columns] == [
            tag.replace(" ", ".") for tag in expected.columns
        ]


# Long files

ARRANGEMENTS = {
    "shared times, by time": lambda n, k: (n, at(n)),
    "shared times, by tag": lambda n, k: (k, at(n)),
    "own times, by time": lambda n, k: (n, at(n + k / 4 + n % 3 / 60)),
    "own times, by tag": lambda n, k: (k, at(n + k / 4 + n % 3 / 60)),
    "own times, newest first": lambda n, k: (-4 * n - k, at(n + k / 4 + n % 3 / 60)),
}


def long_rows(arrangement, keys, value=lambda n, k: 100 * k + n / 2):
    place = ARRANGEMENTS[arrangement]
    cells = [(*place(n, k), key, value(n, k)) for n in range(12) for k, key in enumerate(keys)]
    return [row[1:] for row in sorted(cells, key=lambda row: row[0])]


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
@pytest.mark.parametrize(
    ("header", "keys", "tags"),
    [
        ("when,Kanal,Messung", ["a.t", "b.p", "c.l"], ["a.t", "b.p", "c.l"]),
        ("when,series,y", ["a.t", "b.p", "c.l"], ["a.t", "b.p", "c.l"]),
        ("when,meter_no,kW", [17, 23, 90], ["17.kW", "23.kW", "90.kW"]),
        ("when,PointID,Value", [17, 23, 90], ["17", "23", "90"]),
    ],
)
def test_a_key_column_of_any_name(read_text, arrangement, header, keys, tags):
    table = read_text(lines(header, long_rows(arrangement, keys)))
    assert readings(table) == {
        tag: [100 * k + n / 2 for n in range(12)] for k, tag in enumerate(tags)
    }


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
def test_numbered_tags_in_a_column_of_unknown_name_are_never_pooled(read_text, arrangement):
    text = lines("when,Zaehler,Value", long_rows(arrangement, [17, 23, 90]))
    try:
        table = read_text(text)
    except PlantsenseError as fault:
        assert "--tag-column 'Zaehler'" in str(fault)
        table = read_text(text, tag_column="Zaehler")
    assert readings(table)["23"] == [100 + n / 2 for n in range(12)]


def test_series_of_like_values_are_asked_about(read_text):
    noise = np.random.default_rng(0).normal(40, 1, (12, 2))
    text = lines("when,Wo,y", long_rows("own times, by time", "AB", lambda n, k: noise[n, k]))
    with pytest.raises(PlantsenseError, match="--tag-column 'Wo', or else --tag-column none"):
        read_text(text)
    assert read_text(text, tag_column="none").columns == ["time", "Wo", "y"]
    assert readings(read_text(text, tag_column="wo"))["B"] == [*noise[:, 1]]


def test_two_key_columns_and_a_text_tag(read_text):
    rows = [
        (at(n), area, what, ("on", "off")[n % 2] if what == "run" else n + k)
        for n in range(8)
        for k, area in enumerate(("N", "S"))
        for what in ("flow", "heat", "run")
    ]
    found = readings(read_text(lines("when,Bereich,Groesse,Zahl", rows)))
    assert found["S.flow"] == [n + 1 for n in range(8)]
    assert found["N.run"] == ["on", "off"] * 4


def test_machines_with_several_values(read_text):
    rows = [(at(n), unit, n + unit, -n) for unit in (1, 2) for n in range(9)]
    assert read_text(lines("time,turbineID,a,b", rows)).columns[1:] == ["1.a", "1.b", "2.a", "2.b"]
    with pytest.raises(PlantsenseError, match="--tag-column 'WEA'"):
        read_text(lines("time,WEA,a,b", rows))
    assert read_text(lines("time,WEA,a,b", rows), tag_column="WEA")["2.a"][0] == 2


def test_tags_one_after_another_beyond_the_sample(read_text, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 4000)
    rows = [(at(n + k / 3), key, n + k) for k, key in enumerate("ABC") for n in range(900)]
    assert readings(read_text(lines("when,Wo,y", rows)))["C"] == [*range(2, 902)]


@pytest.mark.parametrize("seed", range(5))
def test_states_labels_and_whole_numbers_are_no_keys(read_text, seed):
    rng = np.random.default_rng(seed)
    level, spell = rng.integers(0, 3, 90), np.repeat(rng.integers(0, 2, 15), 6)
    columns = {
        "pump": np.array(["on", "off"])[spell],
        "grade": np.array([*"abc"])[level],
        "Analyst": np.array([*"XYZ"])[level],
        "speed": level,
        "Tank": level,
        "Sample type": np.array([*"abc"])[level],
    }
    for name, cells in columns.items():
        y = 50 * (spell if name == "pump" else level) + rng.normal(size=90)
        table = read_text(lines(f"time,{name},y", zip(map(at, range(90)), cells, y, strict=True)))
        assert table.columns == ["time", name, "y"]


def test_a_coarse_clock_makes_no_key_of_a_switch(read_text):
    rng = np.random.default_rng(0)
    rows = [(at(n // 6), rng.integers(2), *rng.normal(size=2)) for n in range(120)]
    assert read_text(lines("time,valve,a,b", rows)).columns == ["time", "valve", "a", "b"]


def test_a_wide_table_with_a_method_and_a_concentration(read_text):
    rows = [(at(n), "AB"[n // 10], n + 0.5, 2.5, 3.5) for n in range(20)]
    assert read_text(lines("time,Method,Concentration,a,b", rows)).width == 5


def test_every_role_can_be_given(read_text):
    rows = [(at(n), p, "T", 0.1, n + k) for n in range(3) for k, p in enumerate("AB")]
    table = read_text(lines("a,b,c,d,e", rows), tag_column="c", value_column="e", point_column="b")
    assert readings(table) == {"A.T": [0, 1, 2], "B.T": [1, 2, 3]}
    with pytest.raises(PlantsenseError, match="no column 'f'"):
        read_text(lines("a,b,c,d,e", rows), tag_column="f")


def test_memory_follows_the_file_when_each_tag_has_its_own_stamps():
    rng, tags, count = np.random.default_rng(0), 300, 300
    seconds = 60 * np.arange(count) + rng.uniform(0, 60, (tags, count))
    frame = pl.DataFrame(
        {
            "time": pl.Series((1.7e15 + seconds.ravel() * 1e6).astype(int)).cast(pl.Datetime("us")),
            "tag": np.repeat([f"T{n}" for n in range(tags)], count),
            "value": np.repeat(np.arange(tags, dtype=float), count),
        }
    )
    table = read(frame)
    assert table.estimated_size() < frame.estimated_size()
    assert table["T7"].drop_nulls().unique().to_list() == [7]


# Lab systems


def lab(header, samples, days=5):
    """Each sample is its minutes after 08:00, its labels, and a result that grows by the day."""
    return lines(
        header,
        (
            (at(1440 * day + minutes), *labels, result + day)
            for day in range(days)
            for minutes, *labels, result in samples
        ),
    )


def first_results(table):
    assert {len(values) for values in readings(table).values()} == {5}
    return {tag: values[0] for tag, values in readings(table).items()}


@pytest.mark.parametrize(
    "names", ["Analysis,Component", "Test Code,Analyte Name", "METHOD,PARAM", "ANALYSIS,NAME"]
)
def test_components_with_equal_results_stay_apart(read_text, names):
    samples = [(0, "ICP", "Cu", 1), (0, "ICP", "Zn", 1), (0, "pH", "pH", 7)]
    table = read_text(lab(f"Sampled,{names},Result", samples))
    assert first_results(table) == {"Cu": 1, "Zn": 1, "pH": 7}


@pytest.mark.parametrize("names", ["Analysis,Component", "Method,Analyte"])
def test_one_component_by_two_methods(read_text, names):
    samples = [(0, "XRF", "S", 1), (0, "XRF", "Ca", 60), (0, "XRF", "Si", 20), (0, "Leco", "S", 2)]
    table = read_text(lab(f"Sampled,{names},Result", samples))
    assert first_results(table) == {"XRF.S": 1, "Ca": 60, "Si": 20, "Leco.S": 2}


@pytest.mark.parametrize("name", ["Sampling Pt", "Sample Description", "Entnahme", "StationID"])
@pytest.mark.parametrize("later", [0, 20])
def test_sample_points_of_any_name(read_text, name, later):
    samples = [(0, "In", "TSS", 240), (0, "In", "COD", 500), (later, "Out", "TSS", 12)]
    table = read_text(lab(f"Sampled,{name},Analysis,Result", samples))
    assert first_results(table) == {"In.TSS": 240, "COD": 500, "Out.TSS": 12}


def test_components_of_one_analysis_under_an_unknown_name(read_text):
    samples = [(0, f"A{n}", f"a{n}", n) for n in range(9)] + [(0, "X", "Cu", 1), (0, "X", "Zn", 1)]
    table = read_text(lab("Sampled,Analysis,Bestandteil,Result", samples))
    assert {"Cu.X": 1, "Zn.X": 1, "A3": 3}.items() < first_results(table).items()


def test_sample_points_of_a_wide_sheet(read_text):
    table = read_text(lab("Sampled,Site,pH,TSS", [(0, "In", 7, 240), (20, "Out", 8, 12)]))
    assert table.columns[1:] == ["In.pH", "In.TSS", "Out.pH", "Out.TSS"]


def test_blanks_are_not_the_plant(read_text):
    rows = [
        (at(1440 * day + k), f"{name}-{day}", "TSS", value)
        for day in range(5)
        for k, (name, value) in enumerate([("S24", 240), ("BLANK", 1)])
    ]
    table = read_text(lines("Sampled,Sample ID,Analysis,Result", rows))
    assert first_results(table) == {"TSS": 240, "QC.TSS": 1}
    wide = read_text(lines("Sampled,Sample ID,TSS", [(t, name, v) for t, name, _, v in rows]))
    assert readings(wide)["TSS"] == [240] * 5


def test_remarks_make_no_tags(read_text):
    rows = [
        (at(1440 * day), "TSS", 10 + k, f"{('rerun', 'turbid')[k]}", "JK"[k])
        for day in range(5)
        for k in range(2)
    ]
    table = read_text(lines("Sampled,Analysis,Result,Remarks,Entered by", rows))
    assert readings(table) == {"TSS": [10, 11] * 5}


@pytest.mark.parametrize("header", ["Sampled,Seen,Analysis,Result", "Sampled,Seen,pH,TSS"])
def test_remarks_under_an_unknown_name_make_no_tags(read_text, header):
    rng, third = np.random.default_rng(0), "pH" if "Result" in header else 7.5
    rows = [
        (at(1440 * (n // 2)), f"r{rng.integers(12)}" * bool(n % 3), third, rng.normal())
        for n in range(60)
    ]
    assert read_text(lines(header, rows))["pH"].count() == 60


def test_sample_points_with_like_results(read_text):
    rng = np.random.default_rng(0)
    rows = [(at(20 * n), ("In", "Out")[n % 2], "pH", rng.normal(7)) for n in range(30)]
    assert read_text(lines("Sampled,Sample,Test,Result", rows)).columns[1:] == ["In.pH", "Out.pH"]
    with pytest.raises(PlantsenseError, match="--point-column 'Wo'"):
        read_text(lines("Sampled,Wo,Test,Result", rows))


# Units


def column(cells, name="x"):
    return lines(f"time,{name}", ((at(n), cell) for n, cell in enumerate(cells)))


@pytest.mark.parametrize(
    ("name", "cells", "values", "unit"),
    [
        ("x", ["1.02 kW", "940 W", "Bad", "0.001 MW"], [1.02, 0.94, nan, 1], "kW"),
        ("x", ["940W", "1.02kW"], [940, 1020], "W"),
        ("x [kg/h]", ["500", "1.5 t/h"], [500, 1500], "kg/h"),
        ("x", ["20 °C", "212 °F"], [20, 100], "°C"),
        ("x", ["12.5", "12.7 %", "13"], [12.5, 12.7, 13], "%"),
        ("x", ["<0.5 mg/L", "800 µg/L"], [0.5, 0.8], "mg/L"),
    ],
)
def test_units_in_cells(read_text, name, cells, values, unit):
    table = read_text(column(cells, name))
    np.testing.assert_allclose(table["x"], values)
    assert table.about.units == {"x": unit}


@pytest.mark.parametrize("cells", [["5 t/h", "6 m3/h"], ["950", "1.2 K"], ["0.12", "13%"]])
def test_cells_that_cannot_be_brought_to_one_unit(read_text, cells):
    with pytest.raises(PlantsenseError, match="--ignore-units"):
        read_text(column(cells))
    assert read_text(column(cells), ignore_units=True)["x"].is_finite().all()


def test_a_column_of_units(read_text):
    cells = [(1.5, "mg/L"), (1600, "ug/L"), (40, "kg/d"), (1.7, ""), (0.05, "t/d")]
    rows = [(at(n), "P", *each) for n, each in enumerate(cells)]
    table = read_text(lines("Sampled,Analysis,Result,Result Units", rows))
    assert readings(table) == {"P": [1.5, 1.6, 1.7], "P [kg/d]": [40, 50]}
    assert table.about.units == {"P": "mg/L", "P [kg/d]": "kg/d"}


@pytest.mark.parametrize("header", ["time,F,Unit,T", "time,F,F_uom,T"])
def test_a_column_of_units_in_a_wide_table(read_text, header):
    table = read_text(lines(header, [(at(0), 1, "t/h", 5), (at(1), 1500, "kg/h", 6)]))
    assert readings(table) == {"F": [1, 1.5], "T": [5, 6]}


def test_decimal_commas_before_units(read_text):
    text = column(["950 W", "1.020 W", "1:25 kW"]).replace(",", ";").replace("1:25", "1,25")
    assert read_text(text)["x"].to_list() == [950, 1020, 1250]


def test_a_row_of_units_that_comes_again(read_text):
    def pasted(unit):
        first = lines("time,F,T\n,t/h,°C", [(at(n), 1, 2) for n in range(3)])
        return first + lines(f"time,F,T\n,{unit},°C", [(at(n), 1, 2) for n in range(3, 6)])

    assert read_text(pasted("t/h")).height == 6
    with pytest.raises(PlantsenseError, match="other columns or units"):
        read_text(pasted("kg/h"))


def test_units_across_files(saved):
    first = saved(lines("time,FI101 [t/h]", [(at(0), 41.5), (at(1), 42.1)]), "a.csv")

    def second(header):
        return saved(lines(header, [(at(1), 42100), (at(2), 43000)]), "b.csv")

    for header in ("time,FI101 [kg/h]", "time,FI101\n,kg/h"):
        table = read(first, second(header))
        assert table["FI101"].to_list() == [41.5, 42.1, 43]
        assert table.about.units == {"FI101": "t/h"}
    with pytest.raises(PlantsenseError, match=r"b.csv.*t/h and m3/h"):
        read(first, second("time,FI101 [m3/h]"))


# Times


def times_of(read_text, texts, header="time", **options):
    text = lines(f"{header},x", ((each, n + 0.5) for n, each in enumerate(texts)))
    return read_text(text, **options)["time"].to_list()


@pytest.mark.parametrize("form", ["%y.%m.%d", "%y/%m/%d", "%y-%m-%d", "%d.%m.%y", "%d/%m/%y"])
@pytest.mark.parametrize("first", [datetime(2023, 6, 14), datetime(2019, 12, 31)])
def test_short_years_first_or_last(read_text, form, first):
    times = [first + timedelta(hours=6 * n) for n in range(8)]
    assert times_of(read_text, [f"{each:{form} %H:%M}" for each in times]) == times


def test_dots_with_the_month_first_are_asked_about(read_text):
    times = [datetime(2023, 6, 11) + timedelta(hours=6 * n) for n in range(8)]
    texts = [f"{each:%m.%d.%Y %H:%M}" for each in times]
    with pytest.raises(PlantsenseError, match="--month-first"):
        times_of(read_text, texts)
    assert times_of(read_text, texts, day_first=False) == times


@pytest.mark.parametrize(
    ("text", "form"),
    [("23.06.11 22:00", "ymd"), ("11|06|23 2200", "%d|%m|%y %H%M"), ("2023162 22", "%Y%j %H")],
)
def test_a_date_format_can_be_given(read_text, text, form):
    assert times_of(read_text, [text], date_format=form) == [datetime(2023, 6, 11, 22)]
    with pytest.raises(PlantsenseError, match="does not fit --date-format"):
        times_of(read_text, [text], date_format="%H:%M %Y")


@pytest.mark.parametrize("arrange", [list, lambda rows: rows[::-1]])
@pytest.mark.parametrize("header", ["time", "Date,Time"])
@pytest.mark.parametrize(("first", "count"), [(0, 73), (21, 4), (20, 60)])
def test_midnight_with_the_old_date(read_text, arrange, header, first, count):
    times = [datetime(2024, 5, 30) + timedelta(hours=first + n) for n in range(count)]
    mark = "," if "," in header else " "
    texts = [f"{each - timedelta(seconds=1):%F}{mark}{each:%H:%M}" for each in times]
    assert times_of(read_text, arrange(texts), header) == times


def test_rows_in_no_order_keep_their_midnights(read_text):
    times = [datetime(2024, 5, 30) + timedelta(hours=8 * n) for n in range(30)]
    for seed in range(10):
        assert times_of(read_text, np.random.default_rng(seed).permutation(times)) == times


@pytest.mark.parametrize(
    ("name", "cells", "options", "seconds"),
    [
        ("t_s", [0, 1.5, 3], {}, [0, 1.5, 3]),
        ("Step", [0, 40000, 80000], {}, [0, 40000, 80000]),
        ("t_min", [0, 1.5, 3], {}, [0, 90, 180]),
        ("ElapsedHours", [0, 1, 2], {}, [0, 3600, 7200]),
        ("Run (ms)", [0, 250, 500], {}, [0, 0.25, 0.5]),
        ("t", [0, 1, 2], {"date_format": "minutes"}, [0, 60, 120]),
        ("t_s", [40000, 40001], {}, [40000, 40001]),
        ("Elapsed", ["23:59:59", "24:00:00", "100:00:00.5"], {}, [86399, 86400, 360000.5]),
    ],
)
def test_elapsed_time_that_is_named(read_text, name, cells, options, seconds):
    times = times_of(read_text, cells, name, time=name, **options)
    assert [(each - datetime(1970, 1, 1)).total_seconds() for each in times] == seconds


def test_days_or_seconds(read_text):
    with pytest.raises(PlantsenseError, match="--date-format excel"):
        times_of(read_text, [45364, 45365], "n", time="n")
    assert times_of(read_text, [45364], "n", time="n", date_format="excel")[0].year == 2024


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Year,Day of year,Hour,Minute", "2024,135,8,0"),
        ("Year,Day,Time", "2024,135,08:00"),
        ("Year,Julian Day,Hour_Minute", "2024,135,800"),
        ("Year,Month,Day,HHMM", "2024,5,14,800"),
    ],
)
def test_dates_in_parts(read_text, header, cells):
    assert times_of(read_text, [cells], header) == [START]


# Headers and damage

LABVIEW = """LabVIEW Measurement\t
Date\t2024/05/13
Time\t07:00:00
***End_of_Header***\t

Channels\t3\t\t\t\t\t
Date\t2024/05/14\t\t2024/05/14\t\t2024/05/14\t
Time\t08:00:00,5000000000000000001\t\t08:00:00,5000011\t\t08:00:00,5000022\t
Y_Unit_Label\tbar\t\tK\t\tg\t
X_Dimension\tTime\t\tTime\t\tTime\t
X0\t0,0E+0\t\t0,0E+0\t\t0,0E+0\t
***End_of_Header***\t\t\t\t\t\t
X_Value\tP\tX_Value\tT\tX_Value\ta\tComment
0,00\t1,5\t0,00\t290,5\t0,00\t1,0
0,25\t1,6\t0,25\t291,5\t0,25\t2,0
"""


def test_labview_with_a_time_for_each_channel(read_text):
    table = read_text(LABVIEW)
    assert table.select("time", "P", "T").row(1) == (START + timedelta(seconds=0.75), 1.6, 291.5)
    assert table.about.units == {"P": "bar", "T": "K", "a": "g"}


@pytest.mark.parametrize(
    "header",
    [
        "Time,Feed,,Product,\n,S,RON,S,RON",
        ",Feed,,Product,\nTime,S,RON,S,RON",
        "Plant 2,,,,\nTime,Feed,,Product,\n,S,RON,S,RON\n,ppm,-,ppm,-",
        "Time,Feed,Feed,Product,Product\n,S,RON,S,RON",
    ],
)
def test_merged_headings(read_text, header):
    table = read_text(lines(header, [(at(n), 1, 2, 3, 4) for n in range(3)]))
    assert table.columns[1:] == ["Feed S", "Feed RON", "Product S", "Product RON"]


def test_merged_headings_over_different_names(read_text):
    table = read_text(lines("Time,Feed,,Product,\n,S,RON,Yield,Loss", [(at(0), 1, 2, 3, 4)]))
    assert "column" not in "".join(table.columns)
    assert table.columns[2].endswith("RON")


def test_header_rows_can_be_given(read_text):
    text = lines("Mill,A,B\n\nwhen,101,102\n,in,out\n,t/h,°C", [(at(n), 1, 2) for n in range(3)])
    assert read_text(text, header_rows=3).columns[1:] == ["101", "102"]
    table = read_text(text, header_rows="3-4")
    assert table.about.units == {"101 in": "t/h", "102 out": "°C"}
    assert read_text("1,2,3,4\n5,6,7,9\n", header_rows="none").height == 2
    assert read_text("7,9\n5,6\n", header_rows=1).columns == ["7", "9"]
    with pytest.raises(PlantsenseError, match="--header-rows"):
        read_text(text, header_rows=50)


@pytest.mark.parametrize("before", ["", f"{at(1)},2", str(at(1))[:7]])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_row_after_a_power_cut(saved, before, encoding):
    text = f"time,T °C\n{at(0)},20.5\n{before}{chr(0) * 300}{at(2)},22.5\n{chr(0) * 50}"
    assert read(saved(text, encoding=encoding)).drop_nulls().rows() == [
        (at(0), 20.5),
        (at(2), 22.5),
    ]


def test_an_accent_far_into_the_file(saved):
    rows = [(at(n), n, "Arrêt" if n > 19_990 else "Marche") for n in range(20_000)]
    assert read(saved(lines("time,x,mode", rows), encoding="cp1252"))["mode"][-1] == "Arrêt"


def test_one_of_several_tables():
    path = UNTIDY / "sections.csv"
    with pytest.raises(PlantsenseError, match=r"4 tables.*3 'Track2'.*--table"):
        read(path)
    assert read(path, table="track2").equals(read(path, table=3))
    assert read(path, table=3)["R2.pH"].to_list() == [7 + n / 8 for n in range(8)]


@pytest.mark.parametrize("rows", [3, 400])
@pytest.mark.parametrize("second", ["Time,c,d,e", "Logged,c", "Time,b,a"])
def test_tables_below_each_other(read_text, rows, second):
    ones = [1] * second.count(",")
    text = lines("Time,a,b", [(at(n), 1, 2) for n in range(rows)])
    text += "\n" + lines(second, [(at(rows + n), *ones) for n in range(5)])
    with pytest.raises(PlantsenseError, match="--table"):
        read_text(text)
    assert read_text(text, table=1).shape == (rows, 3)
    assert read_text(text, table=2).columns[1:] == second.split(",")[1:]


def test_tables_of_two_reactors_under_one_header(read_text):
    first, second = (lines("Time,pH", [(at(n + k), 7.5 + k) for n in range(9)]) for k in (0, 0.5))
    with pytest.raises(PlantsenseError, match="--table"):
        read_text(f"R1\n{first}\nR2\n{second}")
    assert read_text(f"R1\n{first}\nR2\n{second}", table="R2")["pH"][0] == 8


def test_a_summary_is_no_second_table(read_text):
    table, summary = (
        lines("Time,a,b", [(at(n), 1, 2) for n in range(5)]),
        "Tag,Min,Max\na,1,1\nb,2,2\n",
    )
    for text in (f"{table}\n{summary}", f"{summary}\n{table}"):
        assert readings(read_text(text)) == {"a": [1] * 5, "b": [2] * 5}


# Workbooks


def workbook(path, rows, formats, **settings):
    with xlsxwriter.Workbook(path / "a.xlsx", settings) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, formats)
        for column, form in enumerate(formats.values()):
            for number, row in enumerate(rows, 1):
                cell = row[column]
                if str(cell).startswith("#"):
                    sheet.write_formula(number, column, "=A1", None, cell)
                else:
                    sheet.write(number, column, cell, book.add_format({"num_format": form}))
    return path / "a.xlsx"


def test_error_cells_are_bad_readings(tmp_path):
    rows = [(at(n), cell) for n, cell in enumerate([1.5, "#N/A", None, "#REF!", 2.5])]
    path = workbook(tmp_path, rows, {"Time": "yyyy-mm-dd hh:mm", "x": "0.0"})
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"#REF!", b"#SPILL!"))
    table = read(tmp_path / "b.xlsx")
    assert str(table["x"].to_list()) == "[1.5, nan, None, nan, 2.5]"
    assert table.about.bad == {"x": {"#N/A": 1, "#SPILL!": 1}}


def test_an_old_workbook_with_errors_and_days_from_1904():
    table = read(UNTIDY / "errors-1904.xls")
    assert table["time"][0] == datetime(2024, 3, 13)
    assert str(table["Dose"].to_list()) == "[1.5, nan, 3.5]"


def test_days_from_1904(tmp_path):
    rows = [(date(2024, 5, 14 + n), time(8), n) for n in range(3)]
    path = workbook(tmp_path, rows, {"Date": "yyyy-mm-dd", "Time": "hh:mm", "x": "0"}, date_1904=1)
    assert read(path)["time"].to_list() == [at(1440 * n) for n in range(3)]
    serial = (START - datetime(1904, 1, 1)) / timedelta(days=1)
    path = workbook(tmp_path, [(serial, 1)], {"Time": "General", "x": "0"}, date_1904=True)
    assert read(path)["time"].to_list() == [START]


@pytest.mark.parametrize("date_1904", [False, True])
@pytest.mark.parametrize("name", ["Run hours", "Pump 2", "Run time"])
@pytest.mark.parametrize("hours", [[7.5, 23, 16.25], [20, 44, 68], [30000, 30010.5, 30020]])
def test_run_hours_are_a_tag(tmp_path, date_1904, name, hours):
    rows = [(date(2024, 5, 14 + n), each / 24, n) for n, each in enumerate(hours)]
    formats = {"Date": "yyyy-mm-dd", name: "[h]:mm", "x": "0"}
    table = read(workbook(tmp_path, rows, formats, date_1904=date_1904))
    assert table["time"].to_list() == [datetime(2024, 5, 14 + n) for n in range(3)]
    assert table[name].to_list() == pytest.approx(hours)
