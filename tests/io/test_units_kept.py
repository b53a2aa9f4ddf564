"""Units and descriptions stay with their tags, and a conversion makes no false reading."""

import polars as pl
import pytest

import plantsense as ps


def export(header, values, day=1):
    rows = (f"2024-01-{day:02} 10:{n:02},{value}" for n, value in enumerate(values))
    return "\n".join([f"time,{header}", *rows, ""])


@pytest.mark.parametrize("every", [(), ("--every", "2min")])
def test_convert_keeps_them_in_parquet(cli, saved, every):
    path = saved(export("F\nUnit,t/h\nDescription,Füll rate", [40, 41, 42]))
    clean = path.with_name("clean.parquet")
    assert "no units" not in cli("convert", path, *every, "-o", clean).err
    assert pl.read_parquet(clean).columns == ["time", "F"]
    about = ps.read(clean).about
    assert (about.units, about.descriptions) == ({"F": "t/h"}, {"F": "Füll rate"})
    later = saved(export("F [kg/h]", [43_000], day=2), "later.csv")
    assert ps.read(clean, later)["F"][-1] == 43
    assert ps.read(clean, ignore_units=True).about.units == {}


def test_convert_says_that_csv_loses_them(cli, saved):
    done = cli("convert", saved(export("F [t/h]", [40, 41])))
    assert done.out.startswith("time,F\n") and "CSV holds no units" in done.err


@pytest.mark.parametrize("text", ["", "[]", '{"units": {"F": 1}, "descriptions": {}}'])
def test_damaged_metadata_is_refused(tmp_path, text):
    pl.DataFrame({"F": [1.0]}).write_parquet(tmp_path / "a.pq", metadata={"plantsense": text})
    with pytest.raises(ps.PlantsenseError, match="units and descriptions are damaged"):
        ps.read(tmp_path / "a.pq")


def test_a_sentinel_in_another_file_is_not_converted(saved):
    first = saved(export("F [t/h]", [40, 41]), "a.csv")
    second = saved(export("F [kg/h]", [42_000, -9999, 43_000], day=2), "b.csv")
    assert ps.read(first, second)["F"].fill_nan(None).to_list() == [40, 41, 42, None, 43]


def test_a_sentinel_in_a_long_file_is_not_converted(read_text):
    cells = ["F,40,t/h", "F,42000,kg/h", "F,-9999,kg/h", "F,43000,kg/h", "F,41,t/h"]
    table = read_text(export("tag,value,unit", cells))
    assert table["F"].fill_nan(None).to_list() == [40, 42, None, 43, 41]


def test_tags_that_are_named_by_their_files(saved):
    lowest = {"A": "1", "B": "<1"}
    files = [saved(export("Value [%]", [low, 2, 3]), f"{n}.csv") for n, low in lowest.items()]
    about = ps.read(files).about
    assert (about.units, about.beyond_limits) == ({"A": "%", "B": "%"}, {"B": 1})


def test_a_table_that_is_read_again_stays_as_it_was(read_text):
    table = read_text("A [t/h],B\n1,2\n3,5\n")
    notes = [*table.about.notes]
    assert ps.read(table, rows_every="1h").about.units == {"A": "t/h"}
    assert ps.read(table, ignore_units=True).about.units == {}
    assert table.about.notes == notes and not table.about.default_times


@pytest.mark.parametrize(("unit", "kilopascals"), [("mPa", 2e-6), ("MPA", 2000), ("mpa", 2000)])
def test_millipascals_are_not_megapascals(saved, unit, kilopascals):
    first = saved(export("P [kPa]", [40, 41]), "a.csv")
    later = saved(export(f"P [{unit}]", [2], day=2), "b.csv")
    assert ps.read(first, later)["P"][-1] == pytest.approx(kilopascals)


@pytest.mark.parametrize("name", ["TIME_MS", "TimeMs", "ElapsedMsec"])
def test_elapsed_milliseconds_in_any_case(saved, name):
    times = ps.read(saved(f"{name},P\n0,1\n500,2\n1000,3\n"), time=name)["time"]
    assert times.dt.epoch("ms").to_list() == [0, 500, 1000]
