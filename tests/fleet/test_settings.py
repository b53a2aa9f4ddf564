import json

import pytest
import typer
from hypothesis import given, settings
from hypothesis import strategies as st

from plantsense import PlantsenseError
from plantsense.cli.main import app
from plantsense.fleet.fleet_file import FleetFile
from plantsense.fleet.settings import OPTIONS

MONITOR = '[models.m]\njob = "monitor"\nfiles = "plant.csv"\n'
SENSOR = MONITOR.replace("monitor", "sensor") + "target = 'q'\n"


def fleet_of(folder, text):
    (folder / "fleet.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return FleetFile.load(folder / "fleet.toml")


@pytest.mark.parametrize("job", OPTIONS)
def test_the_settings_of_a_job_are_the_options_of_its_fit_command(job):
    fit = typer.main.get_command(app).commands["fit"].commands[job]
    of_command = {parameter.name for parameter in fit.params} - {"output", "report"}
    assert {option.name for option in OPTIONS[job].values()} == of_command


def test_a_model_overrides_its_job_which_overrides_all_and_empty_takes_back(tmp_path):
    fleet = fleet_of(
        tmp_path,
        """
        [defaults]
        every = "1min"
        method = "compare"
        when = "a > 1"
        exclude = "x"
        from = 2024-03-01
        [defaults.monitor]
        every = "2min"
        method = "pca"
        [defaults.sensor]
        lab_delay = "2h"
        [models.m]
        job = "monitor"
        files = "plant.csv"
        every = "3min"
        when = ""
        exclude = []
        to = 2024-04-01T06:00:00
        """,
    )
    assert fleet.settings.options_of("m") == {
        "files": ("plant.csv",),
        "every": "3min",
        "method": "pca",
        "start": "2024-03-01",
        "end": "2024-04-01 06:00:00",
    }


def test_names_of_tags_and_files_may_hold_any_kind_of_space(tmp_path):
    text = MONITOR.replace("plant", "plant\u30001") + 'tags = "FI\u00a0101"'
    options = fleet_of(tmp_path, text).settings.options_of("m")
    assert (options["files"], options["tags"]) == (("plant\u30001.csv",), ("FI\u00a0101",))


def test_wildcards_pass_over_excels_lock_files_and_brackets_are_plain(tmp_path):
    for name in ("b[1].csv", "a[1].csv", "~$a[1].csv", "a1.csv"):
        (tmp_path / name).write_text("x")
    (source,) = fleet_of(tmp_path, MONITOR.replace("plant", "*[1]")).spec("m").sources
    assert [path.name for path in source.paths] == ["a[1].csv", "b[1].csv"]


@pytest.mark.parametrize(
    "name",
    ["../up", "a/b", "a\\b", "/tmp/a", "C:a", "..", ".fleet", "", "a\n", "NUL", "con.1", "a" * 65],
)
def test_a_name_that_is_not_a_plain_file_name_is_refused(tmp_path, name):
    with pytest.raises(PlantsenseError, match="name"):
        fleet_of(tmp_path, MONITOR.replace(".m]", f".{json.dumps(name)}]"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "models: this setting is required"),
        ("[models.m]\nfiles = 'a'", "models.m: .*job"),
        (MONITOR.replace("monitor", "oracle"), "'sensor', 'monitor'"),
        (MONITOR.replace("monitor", "sensor"), "models.m.target: this setting is required"),
        ("[models.m]\njob = 'monitor'", "models.m.files: this setting is required"),
        (MONITOR + "false-alarms = 0.1", "models.m.false-alarms: write false_alarms"),
        (MONITOR + "tgas = ['a']", "models.m.tgas: there is no such setting"),
        (MONITOR + "every = 'soon'", "models.m.every: 'soon' is not a duration"),
        (MONITOR + "deadband = nan", "models.m.deadband: give a number"),
        (MONITOR + "false_alarms = 1", "models.m.false_alarms: .*write 1% as 0.01"),
        (MONITOR + "start = 2024-01-01", "models.m.start: write from"),
        (MONITOR + "from = 'today'", "models.m.from: 'today' is not a time"),
        (MONITOR + "file = 'a'", "models.m.file: write files"),
        ("[defaults]\nmethod = 'pls'\n" + MONITOR, "defaults.method: There is no method 'pls'"),
        ("[defaults]\nevery = 3\n" + MONITOR + "every = '3s'", "defaults.every: "),
        ("[defaults.controller]\ncalm = 99\n" + MONITOR, "defaults.controller.calm: "),
        ("[defaults]\nsensor = 1\n" + MONITOR, "defaults.sensor: it must be a table"),
        (SENSOR + "lab_inputs = 'q'", "models.m.lab_inputs: 'q' is the target"),
        (MONITOR + "timezone = 'Europe/Berln'", "Europe/Berlin"),
        ("[defaults]\nlab = 'a'\n" + MONITOR, r"defaults.lab: .*\[defaults.sensor\]"),
        (MONITOR + MONITOR.replace(".m]", ".M]"), "m and M would share one file"),
        (MONITOR + MONITOR, "not valid TOML"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, text, words):
    with pytest.raises(PlantsenseError, match=words):
        fleet_of(tmp_path, text)


KEYS = sorted({"job", *(key for options in OPTIONS.values() for key in options)})
VALUES = st.recursive(
    st.sampled_from(["nan", "-inf", "2024-01-01", "07:00:00", "true", "9" * 30, "-1", "0.5", "{}"])
    | (
        st.sampled_from(["", "*", ".", "plant.csv", "2h", "sensor", "hex"]) | st.text(max_size=8)
    ).map(json.dumps),
    lambda values: st.lists(values, max_size=3).map(lambda items: f"[{', '.join(items)}]"),
    max_leaves=4,
)


def is_loaded_or_clearly_refused(folder, text):
    try:
        fleet = fleet_of(folder, text)
        assert all(len(fleet.spec(name).key) == 64 for name in fleet.settings.models)
    except PlantsenseError as fault:
        assert "\n" not in str(fault)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    (folder / "plant.csv").write_text("x")
    return folder


@settings(max_examples=150)
@given(
    st.sampled_from(["monitor", "classifier", "sensor"]),
    st.sampled_from(["defaults", "defaults.sensor", "defaults.controller"]),
    *[st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=size) for size in (1, 2)],
)
def test_any_value_anywhere_loads_or_a_clear_error(folder, job, section, shared, own):
    tables = {section: shared, "models.m": {"job": f'"{job}"', "files": '"plant.csv"'} | own}
    lines = [
        line
        for name, table in tables.items()
        for line in (f"[{name}]", *map(" = ".join, table.items()))
    ]
    is_loaded_or_clearly_refused(folder, "\n".join(lines))


@settings(max_examples=100)
@given(st.integers(0, len(MONITOR)), st.integers(0, 5), st.binary(max_size=4))
def test_a_damaged_file_loads_or_a_clear_error(folder, place, cut, junk):
    text = MONITOR.encode()
    is_loaded_or_clearly_refused(folder, text[:place] + junk + text[place + cut :])


@pytest.mark.parametrize(("name", "content"), [("m.psm", b"PK\x03\xff"), ("a.csv", b"time,a\n")])
def test_a_model_or_an_export_is_not_taken_for_broken_settings(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(PlantsenseError, match=r"takes a \.toml file"):
        FleetFile.load(tmp_path / name)
