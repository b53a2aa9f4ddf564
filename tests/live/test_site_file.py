import copy
import re
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plantsense.live
from plantsense.errors import PlantsenseError
from plantsense.live.checking import _example_writes
from plantsense.live.journal import Journal
from plantsense.live.links import make_link
from plantsense.live.model_config import ModelConfig
from plantsense.live.page.server import page_token
from plantsense.live.runner import watch_tags
from plantsense.live.site import load_site
from tests.live import models
from tests.live.rig import make_site, write_toml

DOCS = Path(__file__).parents[2] / "docs"
GONE = object()
SITE = {
    "timezone": "Europe/Berlin",
    "cycle": "1s",
    "read_only": False,
    "journal": {"keep": "7d"},
    "page": {"port": 8765},
    "links": {
        "dcs": {"kind": "opcua", "url": "opc.tcp://localhost", "namespace": "urn:plant",
                "other_tags": "s={tag}"},
        "bus": {"kind": "mqtt", "url": "mqtt://localhost", "tags": {"SI101": "mill/feed"}},
    },
    "models": {
        "mill": {"file": "mill.psm", "lab": {"topic": "lab", "delay": "2h"}, "write_link": "bus",
                 "write": {"estimate": "out/estimate", "status": "out/status"}},
        "tank": {"file": "ph.psm", "mode": "closed", "permissive": "permit", "setpoint": 7,
                 "limits": [5, 25], "rate_limit": 6, "write_link": "dcs",
                 "write": {"output": "s=base", "heartbeat": "s=beat"}},
    },
}  # fmt: skip


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for name, model in (
        ("mill", models.sensor),
        ("ph", models.controller),
        ("furnace", models.monitor),
        ("useless", models.useless_controller),
    ):
        model().save(folder / f"{name}.psm")
    return folder


def prepare(path):
    """All that a start does before it connects to anything."""
    site = load_site(path)
    page_token(site.settings.page)
    configs = [ModelConfig.load(site, name) for name in site.settings.models]
    links = {name: make_link(site, name) for name in site.settings.links}
    watch_tags(site, links, configs)
    return site


def changed(folder, *changes):
    content = copy.deepcopy(SITE)
    for place, value in changes:
        *tables, key = place.split(".")
        table = content
        for name in tables:
            table = table.get(name) if isinstance(table.get(name), dict) else {}
        table.pop(key, None) if value is GONE else table.update({key: copy.deepcopy(value)})
    return write_toml(folder / "site.toml", content)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("timezone", GONE, "timezone: this setting is required"),
        ("timezone", "Europe/Berln", "Europe/Berlin"),
        ("cycle", 1, "is not a duration"),
        ("cycle", "2s", "a row every 5 s"),
        ("read_only", "false", "read_only"),
        ("page.host", "0.0.0.0", "needs token_env"),
        ("page.token", "s3cret", "token_env"),
        ("page.token_env", "s3cret", "is not set"),
        ("links.dcs.url", "opc.tcp://dcs.invalid:4840", "needs server_certificate"),
        ("links.bus.url", "mqtt://broker.invalid", "needs mqtts://"),
        ("links.bus.url", "mqtt://me:s3cret@localhost", "keep credentials out"),
        ("links.bus.password", "s3cret", "password_env"),
        ("links.dcs.server_certificate", "mill.psm", "is not a certificate"),
        ("links.dcs.other_tags", "ns=2;s={tag}", "namespace as a URI"),
        ("links.dcs.other_tags", GONE, "No link has the tag"),
        ("links.dcs.heartbeat", "nsu=urn:plant;s=beat", "Two outputs"),
        ("links.dcs.heartbeat", "nsu=urn:plant;s=permit", "nothing may write"),
        ("links.bus.heartbeat", "out/#", "must name one topic"),
        ("links.bus.tags", {"pH": "tank/pH"}, "needs OPC UA"),
        ("links.bus.kind", "modbus", "links.bus: kind must be one of 'opcua', 'mqtt'"),
        ("links.bus.policy", "x", "links.bus.policy: there is no such setting"),
        ("links.bus.url", GONE, "links.bus.url: this setting is required"),
        ("models.mill.lab.reading", {"encoding": "x"}, "mill.lab.reading.encoding: There is no"),
        ("models.mill.lab.reading", {"day-first": True}, "reading.day-first: write day_first"),
        ("models.tank.lab", {"tag": "LAB"}, "lab is for a sensor"),
        ("models.mill.file", "none.psm", "Cannot read"),
        ("models.mill.write.status", GONE, "must list status"),
        ("models.mill.write.score", "out/score", "no 'score' to write"),
        ("models.mill.write_link", GONE, "must say which link"),
        ("models.mill.mode", "closed", "is for a controller"),
        ("models.tank.permissive", GONE, "needs a permissive"),
        ("models.tank.write.heartbeat", GONE, "output and heartbeat"),
        ("models.tank.file", "useless.psm", "cannot be closed, as useless.psm failed its own"),
        ("models.tank.write", {"advice": "s=base", "status": "s=ok"}, "only output may be"),
        ("models.tank.rate_limit", GONE, "needs rate_limit"),
        ("models.tank.limits", [5, 35], "within 0 to 30"),
        ("models.tank.setpoint", float("nan"), "setpoint"),
    ],
)
def test_a_wrong_or_unsafe_setting_is_named_and_no_secret_is(folder, place, value, message):
    with pytest.raises(PlantsenseError, match=message) as refusal:
        prepare(changed(folder, (place, value)))
    assert "s3cret" not in str(refusal.value)


def test_plain_links_to_other_machines_take_an_explicit_setting(folder):
    urls = ("links.dcs.url", "opc.tcp://dcs.invalid"), ("links.bus.url", "mqtt://broker.invalid")
    path = changed(folder, *urls, ("links.dcs.insecure", True), ("links.bus.insecure", True))
    assert load_site(path).settings.links["dcs"].host == "dcs.invalid"


def test_the_defaults_are_the_safe_ones(folder):
    path = changed(folder, ("read_only", GONE), ("page", GONE), ("models.tank.mode", GONE))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    chosen = prepare(path).settings
    assert (chosen.read_only, chosen.page.host) == (True, "127.0.0.1")
    assert chosen.models["tank"].mode == "shadow"


def places(table, prefix=""):
    for key, value in table.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from places(value, f"{prefix}{key}.")


OPTIONAL = """name deadline journal.file page.host page.token_env links.dcs.tags links.dcs.heartbeat
    links.dcs.server_certificate links.dcs.username links.dcs.nodes_per_call links.bus.json_topics
    links.bus.other_tags links.bus.ca_certificate links.bus.silence models.mill.lab.tag
    models.mill.lab.link models.mill.lab.file models.mill.setpoint links.old links.dcs.policy"""
WORDS = """0 1ms 99999d ../ . {tag} s= i=x i=99999999999 g=1 b=@ nsu=; opc.tcp://[ opc.tcp://a:x
    mqtts://localhost mqtt://localhost:99999 # replay mqtt opcua dcs bus mill.psm ph.psm closed"""
SCALARS = (
    st.sampled_from(WORDS.split())
    | st.text(max_size=6)
    | st.booleans()
    | st.integers()
    | st.floats()
)
VALUES = (
    SCALARS
    | st.just(GONE)
    | st.lists(SCALARS, max_size=3)
    | st.dictionaries(st.sampled_from(["kind", "files", "pH", "status"]), SCALARS, max_size=2)
)


def assert_result_or_clear_error(path):
    try:
        assert prepare(path).settings.models
    except PlantsenseError as fault:
        assert len(str(fault)) < 500 and "\n" not in str(fault) and "pydantic" not in str(fault)


@settings(max_examples=250)
@given(st.lists(st.tuples(st.sampled_from([*places(SITE), *OPTIONAL.split()]), VALUES), max_size=2))
def test_any_settings_give_a_result_or_a_clear_error(folder, changes):
    assert_result_or_clear_error(changed(folder, *changes))


@settings(max_examples=150)
@given(st.integers(0, 800), st.integers(0, 9), st.binary(max_size=4))
def test_any_damaged_file_gives_a_result_or_a_clear_error(folder, at, lost, put):
    whole = (path := changed(folder)).read_bytes()
    path.write_bytes(whole[:at] + put + whole[at + lost :])
    assert_result_or_clear_error(path)


@pytest.mark.parametrize("page", ["how-to/live.md", "how-to/service.md", "reference/site-file.md"])
def test_the_manuals_examples_are_valid(folder, page):
    blocks = re.findall(r"```toml\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    for block in map(tomllib.loads, blocks):
        one_link = {"links": {"dcs": SITE["links"]["dcs"]}, "models": {"m": {"file": "mill.psm"}}}
        site = load_site(write_toml(folder / "site.toml", {"timezone": "UTC"} | one_link | block))
        for name in site.settings.models:
            ModelConfig.load(site, name)


def test_the_journal_can_be_exported_without_the_libraries_of_the_links(cli, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "plantsense.live.links.opcua", None)
    path = changed(folder)
    with Journal.open(path.with_suffix(".journal")):
        assert cli("run", path, "--export", folder / "rows").code == 0


def test_the_check_tries_each_output_with_a_value_of_its_own_kind(tmp_path):
    def examples(model, *outputs):
        writes = {"write": {what: what for what in (*outputs, "status")}}
        return _example_writes(ModelConfig.load(make_site(tmp_path, {"m": (model, writes)}), "m"))

    found = examples(models.monitor(), *models.monitor().columns)
    assert {
        what: type(found[what][0]) for what in models.monitor().columns
    } == models.monitor().columns
    assert set(examples(models.classifier(), "label")["label"]) == set(models.STATES[: models.ROWS])


def test_without_the_extra_run_says_so_in_one_sentence(cli, folder, monkeypatch):
    monkeypatch.setattr(plantsense.live, "find_spec", lambda _: None)
    refusal = 'Error: Running live needs its extra: pip install "plantsense[live]".\n'
    result = cli("run", changed(folder))
    assert (result.code, result.err) == (1, refusal)
