"""What is typed is understood, saved as it happens, and said as a command."""

import shlex
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantsense.errors import OptionError, PlantsenseError
from plantsense.fleet.fleet_file import FleetFile
from plantsense.jobs import JOBS
from plantsense.options import options_of
from plantsense.workbench.choices import add_choice, set_choice, set_goal
from plantsense.workbench.commands import _for_powershell, fit_command
from plantsense.workbench.goals import GOALS
from plantsense.workbench.server import opened
from plantsense.workbench.state import forms
from tests.workbench.serving import serving

EXPORT = b"time,A,B\n" + b"".join(b"2024-01-01 10:%02d,%d,5\n" % (k, k % 7) for k in range(30))


def chosen(goal, key, typed):
    set_goal(choices := {}, goal)
    set_choice(choices, key, typed)
    return choices[key]


@pytest.mark.parametrize(
    ("goal", "key", "typed", "value"),
    [
        ("monitor", "false_alarms", "0,02", 0.02),
        ("monitor", "false_alarms", " 0.005 ", 0.005),
        ("monitor", "false_alarms", "0,005", 0.005),
        ("monitor", "on_delay", "2,5 h", "2.5 h"),
        ("controller", "limits", ["-0,5", "30"], (-0.5, 30)),
        ("controller", "setpoint", "7,25", 7.25),
        ("controller", "setpoint", "SP 1,5", "SP 1,5"),
        ("discover", "states", "4", 4),
        ("sensor", "when", "A > 20,5 and B < 1,25", "A > 20.5 and B < 1.25"),
        ("sensor", "when", "`pH 1,5` > 2,5", "`pH 1,5` > 2.5"),
        ("sensor", "when", "where(A > 1,5,3) > 4", "where(A > 1,5,3) > 4"),
        ("sensor", "derive", "C = max(0,5*A)", ("C = max(0,5*A)",)),
        ("sensor", "derive", "C = min(TI1,100)", ("C = min(TI1,100)",)),
        ("sensor", "dead_time", "A=0,5h..1,5h", ("A=0.5h..1.5h",)),
        ("sensor", "target", "R90 1,5", "R90 1,5"),
        ("classifier", "order", "1,2,3", ("1", "2", "3")),
        ("classifier", "miss_cost", "leak=2,5", ("leak=2.5",)),
    ],
)
def test_a_decimal_comma(goal, key, typed, value):
    assert chosen(goal, key, typed) == value


def test_a_comma_that_may_mark_thousands_is_not_guessed():
    with pytest.raises(OptionError, match=r"write 1\.250 or 1250"):
        chosen("controller", "rate_limit", "1,250")


@given(st.floats(0.001, 0.999))
def test_a_number_means_the_same_with_either_mark(number):
    typed = f"{number:.6f}"
    assert chosen("controller", "rate_limit", typed.replace(".", ",")) == float(typed)


def test_the_forms_have_every_declared_option():
    goals = forms()["goals"]
    for job, declaration in JOBS.items():
        own = [goal for goal in goals if GOALS[goal["name"]].job == job]
        keys = {field["key"] for goal in own for field in goal["fields"]}
        assert keys >= {option.key for option in options_of(declaration).values()}
    for goal in goals:
        required = {field["key"] for field in goal["fields"] if field["required"]} - {"files"}
        assert required <= set(goal["in_view"])


def test_choices_wait_for_a_return_to_their_goal():
    set_goal(choices := {}, "sensor")
    for key, value in {"target": "y", "lab": "lab.csv", "method": "pls"}.items():
        set_choice(choices, key, value)
    set_goal(choices, "discover")
    assert GOALS["discover"].own(choices) == {"job": "classifier", "discover": True}
    set_goal(choices, "monitor")
    assert GOALS["monitor"].own(choices) == {"job": "monitor"}
    set_goal(choices, "sensor")
    assert choices == {"job": "sensor", "target": "y", "lab": ("lab.csv",)}


@given(st.text(min_size=1).filter(lambda text: text.isprintable()))
def test_a_name_stays_one_word_of_the_command(tag):
    set_goal(choices := {}, "monitor")
    add_choice(choices, "exclude", tag)
    words = shlex.split(fit_command("m", GOALS["monitor"], choices))
    assert words == [
        "plantsense",
        "fit",
        "monitor",
        "--exclude",
        tag,
        "-o",
        "m.psm",
        "--report",
        "m.html",
    ]


def test_quoting_for_powershell():
    words = "--when", "a.csv", "A>2", "$(x)", "it's", "1e3", "a,b"
    quoted = ["--when", "a.csv", "'A>2'", "'$(x)'", "'it''s'", "'1e3'", "'a,b'"]
    assert [*map(_for_powershell, words)] == quoted


def test_the_fleet_gets_finished_models_only_and_a_restart_gets_all(tmp_path):
    (tmp_path / "a.csv").write_bytes(EXPORT)
    with serving(tmp_path) as served:
        served.new_model("watch", "monitor", files="a.csv", false_alarms="0,02", target="A")
        served.new_model("unfinished", "sensor", files="a.csv")
        served.new_model("loop", "tune", files="a.csv", controlled="A", manipulated="B")
        served.post(f"models/{served.new_model('gone', 'monitor', files='a.csv')}", deleted=True)
        served.new_model("空")
        before = served.get("state")["models"]
    fleet = FleetFile.load(tmp_path / "workbench.toml")
    assert [*fleet.settings.models] == ["watch"]
    assert fleet.spec("watch").arguments == {"false_alarms": 0.02}
    with serving(tmp_path) as served:
        assert served.get("state")["models"] == before
        served.post("models/gone", deleted=False)
    assert [*FleetFile.load(tmp_path / "workbench.toml").settings.models] == ["gone", "watch"]


def test_edits_by_hand_are_kept(empty):
    path = empty.folder / "workbench.toml"
    path.write_text(
        'timeout = "5h"\n[models.a]\njob = "monitor"\nfiles = "*.csv"\nfrom = 2024-03-01\n'
    )
    empty.post("models/a", set={"deadband": "0,1"})
    saved = tomllib.loads(path.read_text())
    model = {"job": "monitor", "files": ["*.csv"], "from": "2024-03-01", "deadband": 0.1}
    assert saved == {"timeout": "5h", "models": {"a": model}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[models.a", "not valid TOML"),
        ("[models.a]\ntargit = 1", "a.targit"),
        ("[defaults]", "defaults"),
    ],
)
def test_a_damaged_file_is_named_and_left_alone(tmp_path, text, cause):
    (path := tmp_path / "workbench.toml").write_text(text)
    with pytest.raises(PlantsenseError, match=cause), opened(tmp_path):
        pass
    assert path.read_text() == text


def test_two_tabs_do_not_undo_each_other(empty):
    empty.upload("a.csv", EXPORT)
    name, days = empty.new_model("m", files="a.csv"), [f"2024-01-{day:02}" for day in range(1, 17)]
    with ThreadPoolExecutor(8) as tabs:
        list(tabs.map(lambda day: empty.post(f"models/{name}", add={"skip": day}), days))
    assert sorted(empty.model(name)["choices"]["skip"]) == days


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"set": {"when": "C > 1"}}, "There is no tag 'C'; nearest"),
        ({"set": {"when": "A > 100"}}, "No rows are left"),
        ({"add": {"derive": "A = B * 2"}}, "already a column 'A'"),
        ({"add": {"skip": "2024-01-02..2024-01-01"}}, "the earlier first"),
        ({"set": {"false_alarms": "5"}}, "write 1% as 0.01"),
        ({"set": {"false_alarms": "many"}}, "give a number"),
        ({"add": {"when": "A > 1"}}, "one value"),
        ({"set": {"job": "x"}}, "no such setting"),
        ({"goal": "x"}, "There is no goal"),
    ],
)
def test_a_wrong_choice_is_refused_and_changes_nothing(empty, change, cause):
    empty.upload("a.csv", EXPORT)
    name = empty.new_model("m", "monitor", files="a.csv")
    before = (empty.folder / "workbench.toml").read_bytes()
    assert cause in empty.refusal(f"models/{name}", **change)
    assert (empty.folder / "workbench.toml").read_bytes() == before


def test_names_of_models(empty):
    typed = "Mill 2 (old).v1", "mill 2 old v1", "NUL", "磨机", "../.."
    made = [empty.post("models", name=name)["name"] for name in typed]
    assert made == ["Mill-2-old-v1", "mill-2-old-v1-2", "NUL-2", "磨机", "model"]
    assert "another model" in empty.refusal("models/model/rename", name="磨机")
    assert "up to 64" in empty.refusal("models/model/rename", name="a/b")
    assert empty.post("models/model/rename", name="Model") == {"name": "Model"}
