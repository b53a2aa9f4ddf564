"""Choosing data, and what `inspect` and `convert` make of the same untidy plant."""

from datetime import datetime

import numpy as np
import pytest

from plantsense import Monitor, PlantsenseError, read
from plantsense.data.options import Selection
from plantsense.data.selection import select
from plantsense.inspection.result import inspect
from plantsense.io.writing import write_table

LEVELS = {"FI1": 40, "FI2": 12, "II3": 90, "TI1": 80, "TI2": 250, "PI1": 5, "LI1": 50, "Air": 18}


def plant(seed=0, rows=3000):
    rng = np.random.default_rng(seed)
    load = 1 + 0.05 * np.sin(np.arange(rows) / 90)
    return {
        tag: (level * (load + rng.normal(0, 0.01, rows))).round(2) for tag, level in LEVELS.items()
    }


def shut_down(tags, start, stop):
    rows = np.arange(len(tags["FI1"]))
    for tag in ("FI1", "FI2", "II3", "PI1"):
        tags[tag] *= np.interp(rows, [start - 10, start, stop, stop + 30], [1, 0.002, 0.002, 1])
    for tag in ("TI1", "TI2"):
        tags[tag] *= np.interp(rows, [start, start + 40, stop, stop + 60], [1, 0.3, 0.3, 1])
    return tags


def minutes(table):
    return set((table["time"].dt.epoch("s") // 60 - 28_401_120).to_list())


@pytest.mark.parametrize("stop", [1050, 1300, 2700])
def test_a_shutdown_goes_with_its_start_up(timed, stop):
    table = timed(**shut_down(plant(), 1000, stop))
    chosen = select(table, Selection())
    lost = set(range(3000)) - minutes(chosen.table)
    assert set(range(995, stop + 30)) <= lost <= set(range(985, stop + 65))
    assert [period.reason for period in chosen.left_out] == ["shutdown"]
    assert "1 likely shutdown" in chosen.notes[0]
    assert select(table, Selection(keep_shutdowns=True)).table.height == 3000


@pytest.mark.parametrize("tags", [["TI1", "TI2"], ["FI1", "TI1", "LI1"], ["LI1"], ["FI*", "TI*"]])
def test_a_shutdown_is_the_same_whichever_tags_are_chosen(timed, tags):
    table = timed(**shut_down(plant(), 1000, 1300))
    kept = minutes(select(table, Selection(tags=tags)).table)
    assert not kept & set(range(995, 1330))
    assert kept == minutes(select(table, Selection()).table)


def test_a_monitor_leaves_out_only_the_shutdowns_that_its_tags_show(timed):
    table, later = timed(**shut_down(plant(), 1000, 1300)), shut_down(plant(1, 6000), 3500, 4700)
    assert "1 likely shutdown" in Monitor(tags=["FI*", "TI*"]).fit(table).summary()
    monitor = Monitor(tags=["TI*"]).fit(table)
    assert "likely shutdown" not in monitor.summary()
    assert monitor.predict(timed(**later))["alarm"][4800:].mean() < 0.02
    told = Monitor(tags=["TI*"], when="FI1 > 20", method="pca").fit(table)
    assert set(told.predict(table)["status"][1000:1300]) == {"bad"}


def site(**units):
    return {f"{name}.{tag}": values for name, tags in units.items() for tag, values in tags.items()}


def test_one_unit_of_a_site_has_its_own_shutdowns_too(timed):
    units = {name: shut_down(plant(seed), 500, 700) for seed, name in enumerate("ABCD")}
    shut_down(shut_down(units["A"], 700, 1200), 2000, 2300)
    kept = minutes(select(timed(**site(**units)), Selection(tags=["A.*"])).table)
    assert not kept & {*range(500, 1200), *range(2000, 2300)}
    assert kept >= {*range(480), *range(1300, 1980), *range(2400, 3000)}


def test_excluded_tags_show_no_shutdown(timed):
    junk = {name: shut_down(plant(seed), 1000, 1300) for seed, name in enumerate("XYZ", 1)}
    table = timed(**site(A=plant(), **junk))
    selection = Selection(tags=["A.TI*"], exclude=["X.*", "Y.*", "Z.*"])
    assert select(table, selection).table.height == 3000


@pytest.mark.parametrize("event", ["low load", "additive off", "standby train", "binary test"])
def test_other_events_are_no_shutdown(timed, event):
    tags, during = plant(), slice(1000, 1400)
    if event == "low load":
        for values in tags.values():
            values[during] *= 0.5
    elif event == "additive off":
        tags["FI2"][during] = tags["II3"][during] = 0
        tags["TI1"][during] += 30
    elif event == "standby train":
        for tag in ("FI1", "FI2", "II3", "PI1", "TI1"):
            tags[f"{tag}B"] = np.zeros(3000)
            tags[f"{tag}B"][during], tags[tag][during] = tags[tag][during], 0
    else:
        steps = np.random.default_rng(0).integers(0, 2, (3, 100)).repeat(30, axis=1) * 1.0
        tags = {"u": steps[0], "v": steps[1], "w": steps[2], "y": steps.sum(axis=0) * tags["FI1"]}
    assert select(timed(**tags), Selection()).table.height == 3000


def test_sentinels_are_only_those_far_from_the_rest(timed):
    tags = plant() | {"speed": np.linspace(900, 1100, 3000).round()}
    tags["FI1"][5], tags["TI1"][7:9] = -9999, (3.4e38, np.float32(-999.9))
    chosen = select(timed(**tags), Selection(every="2min"))
    assert chosen.sentinels == {"FI1": (-9999,), "TI1": (np.float32(-999.9), 3.4e38)}
    assert chosen.table["FI1"].min() > 30


def test_a_line_across_an_outage_is_no_reading(timed):
    tags = plant()
    tags["FI1"][500:700] = np.linspace(38, 43, 200).round(2)
    tags["target"] = np.interp(np.arange(3000), [0, 900, 1000, 2000, 2100], [5, 5, 9, 9, 5])
    tags["compressed"] = np.interp(np.arange(3000), np.arange(0, 3000, 40), tags["TI2"][:75])
    table = select(timed(**tags), Selection()).table
    blank = table["FI1"].is_nan().arg_true()
    assert 498 <= blank.min() <= 501 and 698 <= blank.max() <= 701
    assert np.isfinite(table.drop("time", "FI1").to_numpy()).all()
    for tag in LEVELS:
        tags[tag][1500:1700] = np.linspace(0.9, 1.1, 200) * LEVELS[tag]
    assert 2798 <= select(timed(**tags), Selection()).table.height <= 2803


@pytest.mark.parametrize(
    ("choices", "tags"),
    [
        ({}, [*list(LEVELS)[1:], "[a]Mode"]),
        ({"tags": "ti*"}, ["TI1", "TI2"]),
        ({"tags": ["Air,?I2", "[a]*"], "exclude": ["TI2"]}, ["FI2", "Air", "[a]Mode"]),
        ({"tags": "id", "derive": ["r = FI1 / FI2", "s = 2 * r"], "exclude": "r"}, ["id", "s"]),
    ],
)
def test_tags(timed, choices, tags):
    odd = {"id": np.arange(60), "none": [None] * 60, "[a]Mode": ["On", "Off"] * 30}
    table = timed(**plant(rows=60), **odd, note=[f"n{n}" for n in range(60)])
    assert select(table, Selection(**choices), roles=["FI1"]).tags == tags


def test_rows(timed):
    table = timed(x=np.arange(3000) / 2)
    skip = [
        "2024-01-01 00:12..2024-01-02 12:00",
        ("2024-01-02 11:00", datetime(2024, 1, 2, 23, 50)),
    ]
    chosen = select(
        table,
        Selection(start=datetime(2024, 1, 1, 0, 9), end="2024-01-02", skip=skip, when="x < 1437"),
    )
    assert minutes(chosen.table) == {9, 10, 11, 2871, 2872, 2873}
    assert chosen.notes[-1] == "Left out 6 rows where x < 1437 does not hold."


def test_times_are_on_the_tables_clock(read_text):
    table = read_text("time,x\n2024-03-13T08:00+08:00,1\n2024-03-13T09:00+08:00,2\n")
    for start in ("2024-03-13 08:30", "2024-03-13T00:30Z"):
        assert select(table, Selection(start=start)).table["x"].to_list() == [2]


def test_a_lab_sheet_among_the_exports_gives_no_inputs(saved, cli):
    rows = [f"2024-03-13 11:{minute:02},{minute**2}" for minute in range(60)]
    files = [
        saved("\n".join(["time,FI1", *rows])),
        saved("Sampled,Reported,Ash\n2024-03-13 11:10,2024-03-13 11:50,3\n", "lab.csv"),
    ]
    chosen = select(read(*files), Selection())
    assert chosen.tags == ["FI1"]
    assert "Left out as lab results, known only later: Ash." in chosen.notes
    assert "before they were reported" in cli("convert", *files, "--every", "5min").err


def test_independent_samples_stay_off_the_grid(timed):
    table = timed([0, 0, 70, 5000], x=[1.5, 2, 3, 4])
    chosen = select(table, Selection(), ordered=False)
    assert chosen.period is None and chosen.table.equals(table)


@pytest.mark.parametrize(
    ("choices", "says"),
    [
        ({"tags": "FI9"}, "nearest"),
        ({"exclude": "Z*"}, "No tag matches"),
        ({"when": "FI9 > 1"}, "nearest"),
        ({"when": "FI1 < 0"}, "No rows"),
        ({"start": "2030-01-01"}, "runs from 2024-01-01"),
        ({"end": "01/02/2024"}, "not a time"),
        ({"skip": "2024-02-01..2024-01-01"}, "earlier first"),
        ({"derive": "FI1 = FI2"}, "already"),
    ],
)
def test_refusals(timed, choices, says):
    with pytest.raises(PlantsenseError, match=says):
        select(timed(**plant(rows=60)), Selection(**choices))


@pytest.fixture
def untidy(timed, tmp_path):
    tags = shut_down(plant(), 1000, 1300)
    tags["LI1"][2000:2100], tags["Air"][300:400] = 50, np.linspace(15, 20, 100)
    tags["TI1"][:30], tags["FI2"][2500:2600] = -9999, np.nan
    write_table(timed(60 * np.r_[:2800, 4000:4200], **tags), tmp_path / "plant.csv")
    return tmp_path / "plant.csv"


def test_inspect(untidy, cli):
    found = inspect(read(untidy))
    reasons = {tag.name: [*tag.periods] for tag in found.tags if tag.periods}
    assert reasons == {
        "FI2": ["missing"],
        "TI1": ["bad"],
        "LI1": ["frozen"],
        "Air": ["interpolated"],
    }
    assert (len(found.gaps), len(found.shutdowns)) == (1, 1)
    assert [len(each) for tag in found.tags for each in tag.periods.values()] == [1] * 4
    line = next(line for line in cli("inspect", untidy).out.splitlines() if line.startswith("TI1"))
    assert " 1% " in line and "sentinel -9999 ×30" in line


def test_convert(untidy, cli):
    output = untidy.with_name("clean.parquet")
    done = cli("convert", untidy, "-o", output, "--every", "10min")
    assert done.out == "" and "Wrote 302 rows of 8 tags." in done.err
    assert read(output)["TI1"].min() > 0
    assert cli("convert", untidy).out == untidy.read_text("utf-8")
    assert "would be lost" in cli("convert", untidy, "-o", untidy).err


def test_a_stop_with_few_flows_among_many_temperatures(timed):
    tags = shut_down(plant(), 1000, 1300)
    tags |= {f"TI{n}": shut_down(plant(n), 1000, 1300)["TI1"] for n in range(3, 40)}
    assert not minutes(select(timed(**tags), Selection()).table) & set(range(1000, 1300))


def test_an_outage_in_which_every_tag_froze(timed):
    tags = plant()
    for values in tags.values():
        values[1000:1200] = values[999]
    lost = set(range(3000)) - minutes(select(timed(**tags), Selection()).table)
    assert lost == set(range(1000, 1200))


def test_outages_are_left_out_however_many_there_are(timed):
    tags, starts = plant(), (500, 1000, 1500, 2000)
    for values in tags.values():
        for start in starts:
            values[start : start + 100] = values[start - 1]
    lost = set(range(3000)) - minutes(select(timed(**tags), Selection()).table)
    assert lost == {row for start in starts for row in range(start, start + 100)}
