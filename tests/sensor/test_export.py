"""Each export gives what `predict` gives, in a program that is not plantsense."""

import csv
import shutil
import subprocess
from datetime import timedelta
from io import StringIO
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import numpy as np
import polars as pl
import pytest

import plantsense as ps
from tests.sensor.structured_text import FunctionBlock

ODD, TARGET = '=1+1 *) END_VAR (* {x} "Ä"', "@y*)"
STATUSES = ["good", "uncertain", "bad"]
CUT, DELAY = 2000, 10


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "log"])
def case(request, make_unit):
    """Later rows with each kind of bad reading, and a wrong result, and a shift in the lab."""
    unit, is_log = make_unit(rows=2600), request.param
    x1 = unit.plant["x1"].to_numpy().copy()
    y = unit.lab["y"].to_numpy() + 0.3 * x1[19::20] ** 2
    y[105] += 30
    y[115:] += 8
    x0 = unit.plant["x0"].to_numpy().copy()
    x0[2100:2110], x0[2150], x0[2200:2204], x0[2500:2503] = np.nan, 1e6, 9, np.nan
    x1[2400:2480], x1[2500:2503] = x1[2400], np.nan
    plant = unit.plant.with_columns(x0=x0, x1=x1).rename({"x0": ODD})
    lab = unit.lab.select("time", pl.Series(TARGET, np.exp(y / 5) if is_log else y))
    sensor = ps.SoftSensor(TARGET, lab_delay=f"{DELAY}min", method="equation", log=is_log)
    sensor.fit(plant[:CUT], lab[:100])
    return SimpleNamespace(sensor=sensor, plant=plant[CUT:], lab=lab[100:])


def exported(case, path, *data):
    case.sensor.export(path, *data)
    return path


def tables_of(path):
    parts = path.read_text("utf-8").split("\n\n")
    names = "about", "terms", "signals", "inputs", "settings", "test"
    return {n: list(csv.DictReader(StringIO(part))) for n, part in zip(names, parts, strict=True)}


def steps_of(case, first=0):
    """For each later row: the readings, and the value and age of a result that arrives."""
    results = {19 + 20 * k + DELAY: (y, DELAY) for k, y in enumerate(case.lab[TARGET])}
    rows = case.plant.select(case.sensor.tags_).rows()
    return [(row, results.get(step)) for step, row in enumerate(rows)][first:]


def interpreted(path, steps):
    block = FunctionBlock(path.read_text("utf-8"))
    names = [name for name in block.inputs if name.startswith("In")]
    return [
        block(
            **dict(zip(names, readings, strict=True)),
            LabNew=bool(result),
            **dict(zip(("LabValue", "LabAge"), result or (), strict=False)),
        )
        for readings, result in steps
    ]


def assert_same(answers, outputs):
    assert [STATUSES[status] for _, status in answers] == list(outputs["status"])
    estimates = [np.nan if status == 2 else estimate for estimate, status in answers]
    assert estimates == pytest.approx(outputs["estimate"].to_numpy(), rel=1e-9, nan_ok=True)


def test_structured_text_gives_what_predict_gives(case, tmp_path):
    outputs = case.sensor.predict(case.plant, case.lab)
    reasons = " ".join(outputs["reason"])
    for reason in ("no good reading", "is frozen", "out of range", "set aside", "settling"):
        assert reason in reasons
    assert set(outputs["status"]) == set(STATUSES)
    assert_same(interpreted(exported(case, tmp_path / "b.st"), steps_of(case)), outputs)


def test_newer_data_brings_the_bias_up_to_date(case, tmp_path):
    path = exported(case, tmp_path / "b.st", case.plant[:415], case.lab)
    estimates = [estimate for estimate, _ in interpreted(path, steps_of(case, 415))]
    expected = case.sensor.predict(case.plant, case.lab)["estimate"]
    assert estimates[-50:] == pytest.approx(list(expected[-50:]), rel=0.02)
    without_results = interpreted(path, [(row, None) for row, _ in steps_of(case, 415)])
    assert without_results[-1][0] == pytest.approx(expected[-1], rel=0.1)


def test_the_block_replaces_a_corrected_result(case, tmp_path):
    steps, stream = steps_of(case)[:80], case.sensor.start()
    steps[35] = steps[35][0], (steps[29][1][0] * 1.02, DELAY + 6)
    outputs = []
    for time, (readings, result) in zip(case.plant["time"], steps, strict=False):
        if result:
            stream.add_lab(time - timedelta(minutes=result[1]), result[0])
        outputs.append(stream.step(time, dict(zip(case.sensor.tags_, readings, strict=True))))
    assert_same(interpreted(exported(case, tmp_path / "b.st"), steps), pl.DataFrame(outputs))


def test_the_test_vectors_fit_the_block(case, tmp_path):
    tables = tables_of(exported(case, tmp_path / "b.csv"))
    assert f"'{ODD}" in [row["tag"] for row in tables["inputs"]]
    steps = [
        (
            [float(cell or "nan") for name, cell in row.items() if name.startswith("input")],
            row["lab_value"] and (float(row["lab_value"]), int(row["lab_age_steps"])),
        )
        for row in tables["test"]
    ]
    outputs = pl.DataFrame(tables["test"]).cast({"estimate": float}, strict=False)
    assert_same(interpreted(exported(case, tmp_path / "b.st"), steps), outputs)


def test_the_table_alone_gives_the_first_estimate(case, tmp_path):
    tables = tables_of(exported(case, tmp_path / "b.csv"))
    now = {row["name"]: float(row["value"]) for row in tables["settings"]}
    signals = {"": 1.0} | {
        row["signal"]: case.plant[row["tag"].removeprefix("'")][0] - float(row["centre"])
        for row in tables["signals"]
    }
    total = now["Intercept"] + now["StartLevel"]
    total += now["StartRecent"] * np.exp(-(now["StartAge"] + 1) / now["FadeSteps"])
    for row in tables["terms"]:
        total += float(row["coefficient"]) * signals[row["signal"]] * signals[row["times_signal"]]
    expected = case.sensor.predict(case.plant[:1])["estimate"][0]
    assert (np.exp(total) if case.sensor.log else total) == pytest.approx(expected)


def test_tag_names_are_never_formulas(case, tmp_path):
    with ZipFile(exported(case, tmp_path / "b.xlsx")) as book:
        holders = [name for name in book.namelist() if b"END_VAR" in book.read(name)]
    assert holders == ["xl/sharedStrings.xml"]


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not on PATH")
def test_libreoffice_calculates_the_workbook(case, tmp_path):
    path = exported(case, tmp_path / "b.xlsx")
    profile = f"-env:UserInstallation={(tmp_path.parent / 'office').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir"]
    subprocess.run([*command, tmp_path / "out", path], check=True, capture_output=True)
    sheet = pl.read_excel(tmp_path / "out/b.xlsx", sheet_name="Data", infer_schema_length=None)[1:]
    assert ODD in sheet.columns
    expected = pl.DataFrame(tables_of(exported(case, tmp_path / "b.csv"))["test"])
    statuses = map(STATUSES.index, sheet["status"])
    answers = list(zip(sheet["estimate"].cast(float, strict=False), statuses, strict=True))
    assert_same(answers, expected.cast({"estimate": float}, strict=False))


HARNESS = """
#include <stdio.h>
#include "iec_std_lib.h"
#include "accessor.h"
#include "POUS.h"
#include "POUS.c"
TIME __CURRENT_TIME;
int main(void) {
    static SENSOR_Y block;
    SENSOR_Y_init__(&block, 0);
    while (scanf("%s", %s) > 0) {
        block.LABNEW.value = block.LABAGE.value > 0;
        SENSOR_Y_body__(&block);
        printf("%%.17g %%d\\n", block.ESTIMATE.value, block.STATUS.value);
    }
}
"""


@pytest.mark.skipif(not shutil.which("iec2c"), reason="matiec is not on PATH")
def test_matiec_compiles_the_block(case, tmp_path):
    path = exported(case, tmp_path / "b.st")
    library = Path(shutil.which("iec2c")).resolve().parent / "lib"
    subprocess.run(["iec2c", "-I", library, "-T", tmp_path, path], check=True)
    names = [name for name in FunctionBlock(path.read_text("utf-8")).inputs if name[:2] == "In"]
    fields = ", ".join(f"&block.{name.upper()}.value" for name in (*names, "LabValue", "LabAge"))
    (tmp_path / "main.c").write_text(HARNESS % ("%lf " * (len(names) + 1) + "%d", fields))
    subprocess.run(["cc", "-w", "-I", library / "C", "main.c", "-lm"], cwd=tmp_path, check=True)
    rows = [" ".join(map(str, [*row, *(result or (0, 0))])) for row, result in steps_of(case)]
    printed = subprocess.check_output([tmp_path / "a.out"], input="\n".join(rows), text=True)
    answers = [(float(a), int(b)) for a, b in map(str.split, printed.splitlines())]
    assert_same(answers, case.sensor.predict(case.plant, case.lab))


def test_what_cannot_be_exported_is_refused(case, sensor, tmp_path):
    with pytest.raises(ps.PlantsenseError, match="--method equation"):
        sensor.export(tmp_path / "b.st")
    with pytest.raises(ps.PlantsenseError, match=r"name a \.st"):
        case.sensor.export(tmp_path / "b.txt")
    with pytest.raises(ps.PlantsenseError, match="plant data too"):
        case.sensor.export(tmp_path / "b.st", lab=case.lab)
    assert not list(tmp_path.iterdir())


def test_times_to_be_typed_into_a_control_system_are_not_rounded(make_unit, tmp_path):
    unit = make_unit(1000, seconds=100)
    options = {"dead_time": ["x0=20min..20min", "x1=100s..100s"]}
    equation, pls = (
        ps.SoftSensor("y", lab_delay="10min", method=name, **options).fit(unit.plant, unit.lab)
        for name in ("equation", "pls")
    )
    equation.export(tmp_path / "block.st")
    assert "exactly once every 100 s." in (tmp_path / "block.st").read_text("utf-8")
    assert "x0 (dead time 20 min" in equation.summary()
    assert "x1 (dead time 100 s" in equation.summary() and "x1 (100 s ago)" in pls.summary()
