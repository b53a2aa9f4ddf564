"""Every way of laying out the same readings gives the same table."""

# ruff: noqa: E501

import csv
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from plantsense import PlantsenseError, read
from plantsense.io import decoding

EXPORTS = Path(__file__).with_name("exports")
LAYOUTS = sorted(
    p for p in EXPORTS.glob("*.*") if p.stem not in ("expected", "lab-sheet", ".gitattributes")
)
A, B = "2024-03-13 11:54:00", "2024-03-13 11:55:00"


@pytest.mark.parametrize("path", LAYOUTS, ids=lambda path: path.name)
def test_vendor_exports(path):
    header, *rows = csv.reader((EXPORTS / "expected.csv").read_text("utf-8").splitlines())
    table = read(path)
    assert table.width == 4
    assert [f"{time:%Y-%m-%d %H:%M:%S}" for time in table["time"]] == [row[0] for row in rows]
    for column, tag in enumerate(header[1:], 1):
        (name,) = [name for name in table.columns if tag in name]
        np.testing.assert_array_equal(table[name], [float(row[column] or "nan") for row in rows])


KINDS = {
    "title and footer": f"Mill 2\n13/03/2024\n\nExported by,Shift B\nFrom,{A}\n\ntime,FI1,TI2\n{A},1.5,70\n{B},2.5,71\nTotal,4,141\nEnd",
    "old line ends": f"time,FI1,TI2\r{A},1.5,70\r{B},2.5,71\r",
    "separator hint": f"sep=;\ntime;FI1;TI2\n{A};1,5;70\n{B};2,5;71\n",
    "quoted commas": f'time,FI1,TI2\n{A},"1,5",70\n{B},"2,5",71\n',
    "padded": f'time , "FI1", TI2 \n {A} , 1.5 , "70"\n{B}, 2.5, 71 \n',
    "spaces": f"Date Time   FI1  TI2\n{A}   1.5   70\n{B}   2.5   71\n",
    "bars": f"time|FI1|TI2\n{A}|1.5|70\n{B}|2.5|71\n",
    "whole lines quoted": f'"time,FI1,TI2"\n"{A},1.5,70"\n"{B},2.5,71"\n',
    "time last": f"FI1,TI2,Timestamp\n1.5,70,{A}\n2.5,71,{B}\n",
    "newest first": f"time,FI1,TI2\n{B},2.5,71\n{A},1.5,70\n",
    "repeats": f"time,FI1,TI2\n{A},1.5,70\ntime,FI1,TI2\n{A},1.5,70\n{B},2.5,71\n",
    "note with a stray quote": f'time,FI1,TI2\n{A},1.5,70\n6" valve changed, by B, at noon, ok\n{B},2.5,71\n',
    "line break in a name": f'time,"FI1\n[t/h]",TI2 (°C)\n{A},1.5,70\n{B},2.5,71\n',
    "groups above": f",Mill,\ntime,FI1,TI2\n{A},1.5,70\n{B},2.5,71\n",
    "descriptions above": f",Coal feed,Outlet heat\ntime,FI1,TI2\n,t/h,C\n{A},1.5,70\n{B},2.5,71\n",
    "labelled rows": f"Name,FI1,TI2\nDescription,Coal feed,Outlet\nUnits,t/h,degC\nInterpolation,Linear,Linear\nDate-Time,,\n{A},1.5,70\n{B},2.5,71\n",
    "tags over values": f"Tag,FI1,TI2\nTimestamp,Value,Value\n{A},1.5,70\n{B},2.5,71\n",
    "logger": f'"TOA5","Site","CR1000","7","Std.3"\n"TIMESTAMP","FI1","TI2"\n"TS","t/h","Deg C"\n"","Avg","Smp"\n"{A}",1.5,70\n"{B}",2.5,71\n',
    "recorder": "Model,GX20\nInterval,60,s\nTag,,FI1,TI2\nUnit,,t/h,°C\nDate,Time,,\n2024/03/13,11:54:00,1.5,70\n2024/03/13,11:55:00,2.5,71\n",
    "date given once": "Date,Time,FI1,TI2\n13/03/2024,11:54,1.5,70\n,11:55,2.5,71\n",
    "quality beside each tag": f"time,FI1,FI1 Quality,TI2,TI2 Quality\n{A},1.5,Good,70,Good\n{B},2.5,Good,71,Good\n",
    "two rows of names": f",FI1,,TI2,\ntime,Value,Quality,Value,Quality\n{A},1.5,192,70,192\n{B},2.5,192,71,192\n",
    "pairs under their tags": f"FI1,,TI2,\nTime,Value,Time,Value\n{A},1.5,{A},70\n{B},2.5,{B},71\n",
    "pairs with plain times": f"Time,FI1,Time,TI2\n{A},1.5,{A},70\n{B},2.5,{B},71\n",
    "pairs, values first": f"FI1,Time,TI2,Time\n1.5,{A},70,{A}\n2.5,{B},71,{B}\n",
    "pairs of day numbers": "FI1,,TI2,\n45364.49583,1.5,45364.49583,70\n45364.49653,2.5,45364.49653,71\n",
    "long, any names": f"Wann,Wo,Wieviel\n{A},FI1,1.5\n{A},TI2,70\n{B},FI1,2.5\n{B},TI2,71\n",
    "long, no header": f"FI1,{A},1.5\nFI1,{B},2.5\nTI2,{A},70\nTI2,{B},71\n",
    "long, split time": ";Date,Time,Millitm,Tagname,Value,Status\n3/13/2024,11:54:00,0,FI1,1.5,\n3/13/2024,11:54:00,0,TI2,70,\n3/13/2024,11:55:00,0,FI1,2.5,\n3/13/2024,11:55:00,0,TI2,71,\n",
    "long, typed values": f"tagpath,intvalue,floatvalue,t_stamp\nFI1,,1.5,{A}\nTI2,70,NULL,{A}\nFI1,,2.5,{B}\nTI2,71,,{B}\n",
    "units in the cells": f"time,FI1,TI2\n{A},1.5 t/h,70 °C\n{B},2.5 t/h,71 °C\n",
    "a column for each part of the time": "Year,Month,Day,Hour,Minute,FI1,TI2\n2024,3,13,11,54,1.5,70\n2024,3,13,11,55,2.5,71\n",
    "confidence beside each tag": f"Timestamp,FI1 - Value,FI1 - Conf,TI2 - Value,TI2 - Conf\n{A},1.5,100,70,100\n{B},2.5,100,71,100\n",
    "long, with more columns of text": f"FI1;;1,5;t/h;SPONT;{A}\nTI2;;70;C;SPONT;{A}\nFI1;;2,5;t/h;SPONT;{B}\nTI2;;71;C;SPONT;{B}\n",
    "long, in French": f"Horodatage;Repère;Valeur;Qualité\n{A};FI1;1,5;Bon\n{A};TI2;70;Bon\n{B};FI1;2,5;Bon\n{B};TI2;71;Bon\n",
    "long, tag given once": f"Tag,Time,Value\nFI1,{A},1.5\n,{B},2.5\nTI2,{A},70\n,{B},71\n",
    "long, time given once": f"Time,Tag,Value\n{A},FI1,1.5\n,TI2,70\n{B},FI1,2.5\n,TI2,71\n",
    "components of an analysis": f"Sampled,Analysis,Component,Result\n{A},XRF,FI1,1.5\n{A},XRF,TI2,70\n{B},XRF,FI1,2.5\n{B},XRF,TI2,71\n",
    "a database's console": f"TagName  DateTime  Value\n-------  --------  -----\nFI1  {A}  1.5\nTI2  {A}  70\nFI1  {B}  2.5\nTI2  {B}  71\n\n(4 rows affected)\n",
    "periods count at their end": f"Start,End,FI1,TI2\n2024-03-13 11:53,{A},1.5,70\n{A},{B},2.5,71\n",
    "single quotes": f"'time','FI1','TI2'\n'{A}','1.5','70'\n'{B}','2.5','71'\n",
}  # fmt: skip


@pytest.mark.parametrize("kind", KINDS)
def test_kinds_of_file(read_text, kind):
    table = read_text(KINDS[kind])
    assert table.columns == ["time", "FI1", "TI2"]
    times = map(datetime.fromisoformat, (A, B))
    assert table.rows() == list(zip(times, (1.5, 2.5), (70, 71), strict=True))


def test_times_across_the_top(read_text):
    table = read_text(f"Mill 2\nTag,Unit,{A},{B},{B[:-2]}30\nFI1,t/h,1,2,3\nTI2,°C,70,71,72\n")
    assert table.drop("time").to_dict(as_series=False) == {"FI1": [1, 2, 3], "TI2": [70, 71, 72]}
    assert table["time"][1] == datetime.fromisoformat(B)
    assert table.about.units == {"FI1": "t/h", "TI2": "°C"}


def test_a_questionable_reading_is_bad(read_text):
    table = read_text(f"Tag,Time,Value,Good,Questionable\nx,{A},1,True,False\nx,{B},2,True,True\n")
    np.testing.assert_array_equal(table["x"], [1, np.nan])


def test_units_and_descriptions_are_kept():
    about = read(EXPORTS / "pi-sampled.csv").about
    assert about.units["M2:TI204.PV"] == "°C"
    assert about.descriptions["M2:FI101.PV"] == "Coal feed"
    assert about.bad == {"M2:TI204.PV": {"I/O Timeout": 1}}
    assert read(EXPORTS / "german-excel.csv").about.units["FI101"] == "t/h"


def test_what_is_dropped_is_counted(read_text):
    notes = read_text(KINDS["repeats"]).about.notes
    assert "Dropped 1 repeated row." in notes
    assert any(note.startswith("Dropped 1 row with no time") for note in notes)


def test_repeated_numeric_and_reserved_names(read_text):
    table = read_text(f"stamp,A,A,101,time\n{A},1,2,3,4\n{B},1,2,3,4\n")
    assert table.columns == ["time", "A", "A (2)", "101", "time (2)"]


def test_pairs_of_unequal_length(read_text):
    table = read_text(f"A Time,A Value,B Time,B Value\n{A},1,{B},5\n{B},2,,\n")
    assert table.drop("time").rows() == [(1, None), (2, 5)]


def test_pairs_with_an_empty_tag_and_a_remark(read_text):
    rows = [f"{time},1,{time},,{time},3,seen" for time in (A, B)]
    table = read_text("\n".join(["A1,,B2,,C3,,", ",t/h,,°C,,kPa,Remarks", *rows]))
    assert table.select("A1", "C3").rows() == [(1, 3), (1, 3)]


def test_a_coarse_clock_keeps_every_reading(read_text):
    table = read_text(f"time,tag,value\n{A},x,1\n{A},x,2\n{A},y,5\n{B},x,3\n")
    assert table.drop("time").rows() == [(1, 5), (2, None), (3, None)]


def test_the_same_tag_at_two_places(read_text):
    rows = [f"{t},{place},pH,{v}" for t in (A, B) for place, v in (("In", 7), ("Out", 9))]
    long = read_text("\n".join(["Sampled,Sample point,Analysis,Result", *rows]))
    wide = read_text("\n".join(["Sampled,Location,pH", *rows]).replace(",pH,", ","))
    assert long.columns == wide.columns == ["time", "In.pH", "Out.pH"]
    assert long["Out.pH"].to_list() == wide["Out.pH"].to_list() == [9, 9]


@pytest.mark.parametrize(
    ("header", "places", "tags"),
    [
        ("Line,x", "AB", ["A.x", "B.x"]),
        ("machineID,x", "12", ["1.x", "2.x"]),
        ("Wo,Value", "AB", ["A", "B"]),
    ],
)
def test_places_one_after_another_beyond_the_sample(read_text, monkeypatch, header, places, tags):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 4000)
    rows = [f"{A[:14]}{n:02},{p},{n + k}" for k, p in enumerate(places) for n in range(60)]
    table = read_text("\n".join([f"time,{header}", *rows]))
    assert table.select(tags).rows() == [(n, n + 1) for n in range(60)]


def test_sample_points_are_kept_apart_and_labels_are_not(read_text):
    rows = [f"{A[:14]}{n:02},{'AB'[n % 2]},{n}" for n in range(20)]
    assert read_text("\n".join(["time,Sample point,x", *rows])).columns == ["time", "A.x", "B.x"]
    rows = [f"2024-03-1{n // 10},{'AB'[n % 2]},{n},1" for n in range(40)]
    assert read_text("\n".join(["time,grade,x,y", *rows])).columns == ["time", "grade", "x", "y"]


def test_independent_samples_keep_their_order_and_duplicates(read_text):
    table = read_text("a,b,grade\n2,1,Bad\n1,1,Good\n\n2,1,Bad\nTotal,3,\n")
    assert table.rows() == [(2, 1, "Bad"), (1, 1, "Good"), (2, 1, "Bad")]


def test_a_file_with_no_header_can_be_given_times(read_text):
    table = read_text(" A title of several words\n\n 1.5e0  2\n 3  4\n 5  6\n", rows_every="3min")
    assert table.columns == ["time", "column_1", "column_2"]
    assert table.row(1) == (datetime(2000, 1, 1, 0, 3), 3, 4)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "empty"),
        ("time,a,b\n", "no rows"),
        (f"time,a,b\n{A},1,5,2,5\n{B},1,5,2,5\n", "decimal commas"),
        (f"time,a,b\n{A},1,2\ntime,b,a\n{B},2,1\n", "second header"),
        ("time,a\n11:54,1\n11:55,2\n", "--time"),
        ("<html><table><tr><td>1</td></tr></table></html>", "HTML"),
        ("PK\3\4 and no more", "damaged"),
        ("PAR1 and no more", "Cannot read"),
    ],
)
def test_refusals_name_the_cause(read_text, text, says):
    with pytest.raises(PlantsenseError, match=says):
        read_text(text)


@pytest.mark.parametrize("first", ["oops,2,A", ",,A", "Bad Input,Bad Input,A"])
def test_an_untidy_first_sample_is_no_header(read_text, first):
    table = read_text(f"x,y,grade\n{first}\n1.5,2,B\n3,4,A\n5,6,B\n")
    assert table["grade"].to_list() == ["A", "B", "A", "B"]


def test_a_test_and_its_result_do_not_make_a_table_long(read_text):
    table = read_text(f"time,FI1,TI2,test,result\n{A},1.5,3,T1,pass\n{B},2.5,4,T2,fail\n")
    assert table.columns == ["time", "FI1", "TI2", "test", "result"]


def test_half_a_number_at_the_end_is_no_reading(read_text):
    table = read_text(f"time,a,b\n{A},1204.2,1\n{B},12")
    assert table["a"].to_list() == [1204.2, None]
    assert any("cut short" in note for note in table.about.notes)


def test_tables_of_different_tags_below_each_other_are_refused(read_text):
    with pytest.raises(PlantsenseError, match="several tables"):
        read_text(f"FI1\nTime,Value\n{A},1\n{B},2\n\nTI2\nTime,Value\n{A},70\n{B},71\n")
