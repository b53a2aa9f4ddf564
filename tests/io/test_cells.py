"""Numbers, states, quality codes and encodings."""

import numpy as np
import pytest

from plantsense import PlantsenseError, read

nan = np.nan


def export(cells, header="x", separator=";"):
    rows = [f"2024-03-13 {n // 60:02}:{n % 60:02}{separator}{cell}" for n, cell in enumerate(cells)]
    return "\n".join([f"time{separator}{header}", *rows])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "1.234,5", "1.234", "1 234,5", "-4,3E-04"], [1.5, 1234.5, 1234, 1234.5, -4.3e-4]),
        (["1.5", "1,234.5", "1,234", "1'234.5", "1.234"], [1.5, 1234.5, 1234, 1234.5, 1.234]),
        (["−2.5", "(2.5)", "2.5-", "１２", "45 %"], [-2.5, -2.5, -2.5, 12, 45]),
        (["$1.5", "€ 2.5"], [1.5, 2.5]),
        (["<0.5", "> 99", "no sample", "n.d.", "0.9"], [0.5, 99, nan, nan, 0.9]),
        (["1", "inf", "NaN", "1e999", "[-11059] No Good Data"], [1, nan, nan, nan, nan]),
        (["Unit Away", "Unit Away", "Unit Away", "41.5", "42.5"], [nan, nan, nan, 41.5, 42.5]),
        (["Bad Input", "I/O Timeout"], [nan, nan]),
        (["TRUE", "false", "Bad"], [1, 0, nan]),
    ],
)
def test_numbers(read_text, cells, values):
    np.testing.assert_array_equal(read_text(export(cells))["x"], values)


def test_nothing_recorded_is_not_a_bad_reading(read_text):
    column = read_text(export(["1", "", " ", "Bad"]))["x"]
    assert column.is_null().to_list() == [False, True, True, False]


@pytest.mark.parametrize(
    ("cells", "states"),
    [
        (
            ["Auto", "Manual", "Bad Input", "auto.", "Auto"],
            ["Auto", "Manual", None, "Auto", "Auto"],
        ),
        (["Good", "Bad", "Shutdown", "Bad bearing"], ["Good", "Bad", "Shutdown", "Bad bearing"]),
        (["01", "02"] * 5 + ["normal"] * 3, ["01", "02"] * 5 + ["normal"] * 3),
    ],
)
def test_states(read_text, cells, states):
    assert read_text(export(cells))["x"].to_list() == states


def test_a_long_file_types_each_tag(read_text):
    table = read_text(export(["mode;Auto", "flow;1.5", "mode;Manual", "flow;Oops"], "tag;value"))
    assert table["mode"].drop_nulls().to_list() == ["Auto", "Manual"]
    np.testing.assert_array_equal(table["flow"].drop_nulls(), [1.5, nan])


def test_an_ambiguous_number_needs_the_option(read_text):
    text = export(['"1,234"', "987"], separator=",")
    with pytest.raises(PlantsenseError, match=r"1,234.*--decimal"):
        read_text(text)
    assert read_text(text, decimal=".")["x"][0] == 1234
    assert read_text(text, decimal=",")["x"][0] == 1.234


@pytest.mark.parametrize(
    ("header", "codes", "quality"),
    [
        ("Tag;Value;Quality", (192, 0, 64), "opc"),
        ("Tag;Value;Quality", (0, 1, 16), "wonderware"),
        ("Tag;Value;Quality", (7, 3, 4), "7,8"),
        ("Tag;Value;Confidence", (100, -1, 50), None),
        ("Tag;Value;Quality", ("Good", "Bad_Stale", "Uncertain"), None),
        ("Test;Result;Status", ("Approved", "Rejected", "Cancelled"), None),
    ],
)
def test_quality(read_text, header, codes, quality):
    text = export([f"FI1;5;{code}" for code in codes], header)
    np.testing.assert_array_equal(read_text(text, quality=quality)["FI1"], [5, nan, nan])
    assert read_text(text, quality="ignore")["FI1"].to_list() == [5, 5, 5]


@pytest.mark.parametrize("header", ["Tag;Value;Quality", "Other;FI1;FI1.Quality"])
def test_unknown_quality_codes_are_asked_about(read_text, header):
    with pytest.raises(PlantsenseError, match="--quality"):
        read_text(export(["FI1;5;0", "FI1;5;1"], header))


def test_a_result_called_quality_is_no_code(read_text):
    table = read_text(export(["1;0.97;5", "2;0.98;6"], "Steam;Steam quality;quality"))
    assert table.columns == ["time", "Steam", "Steam quality", "quality"]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("T °C", "cp1252"), ("Kühler m³", "cp1252"), ("出口温度", "gbk"), ("Δp", "utf-16")],
)
def test_encodings(saved, name, encoding):
    assert read(saved(export(["1", "2"], name), encoding=encoding)).columns == ["time", name]


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("Température;Débit d'entrée;créée", "cp1252"),
        ("Pressão;Vazão;Concentração", "cp1252"),
        ("Größe;Määrä;Ø ±5 ‰", "cp1252"),
        ("F [Nm³/h] A;F [Nm³/h] B;Temp ºC", "cp1252"),
        ("Давление", "cp1251"),
        ("Температура, °C;Уровень", "cp1251"),
        ("细度", "gbk"),
        ("T ℃", "gbk"),
        ("圧力;温度;流量", "cp932"),
    ],
)
def test_a_few_names_among_many_numbers_tell_the_encoding(saved, names, encoding):
    row = ";".join(["1,5"] * len(names.split(";")))
    text = f"time;{names}\n" + "".join(f"{1900 + n}-03-13 11:00;{row}\n" for n in range(300))
    assert read(saved(text, encoding=encoding)).columns[1:] == names.split(";")


def test_the_encoding_option(saved):
    path = saved(export(["1"], "Давление"), encoding="cp1251")
    assert read(path, encoding="cp1251").columns[1] == "Давление"
    for wrong in ("utf-8", "no-such", "hex"):
        with pytest.raises(PlantsenseError, match="encoding"):
            read(path, encoding=wrong)


def test_a_dash_is_no_unit(read_text):
    table = read_text("time;pH;FI1\n;-;t/h\n2024-03-13 11:00;7;1\n2024-03-13 11:01;8;2\n")
    assert table.about.units == {"FI1": "t/h"}
