import asyncio
import json
import math
import random
import ssl
import subprocess
import time
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantsense.live.checking import check
from plantsense.live.links.mqtt_messages import MessageParser
from plantsense.live.page import status
from tests.live import models
from tests.live.rig import (
    assert_outputs_equal_predict,
    free_port,
    linked,
    make_site,
    query,
    until,
)
from tests.live.servers import make_certificate

PARSER = MessageParser("UTC")
WRITE = {what: f"out/{what}" for what in ("estimate", "status", "heartbeat")}
MALFORMED = [
    b"", b"\xff\xfe\x00", b"{", b"[1, 2]", b"null", b"[" * 100_000, b"9" * 5000, b" " * 1_100_000,
    b'{"values": 7}', b'{"values": [7]}', b'{"values": [{"v": 1}]}', b'{"sampled": [], "value": 1}',
    b'{"sampled": 1e400, "value": 1}', b'{"sampled": "\\ud800", "value": 1}',
    b'{"sampled": "0001-01-01", "value": 1}', b'{"sampled": "9999-12-31T23:59-23:00", "value": 1}',
]  # fmt: skip


def mill_site(folder, url, **link):
    sensor = models.sensor(), {"write": WRITE, "lab": {"topic": "lab"}}
    link = {"kind": "mqtt", "url": url, "other_tags": "in/{tag}", "silence": "10min"} | link
    return make_site(folder, {"mill": sensor}, link, read_only=False)


def mill(row):
    return {tag: models.readings(row)[tag] for tag in models.sensor().tags_}


def gateway_message(row, bad=(), age=0, tags=models.MILL_TAGS):
    stamp = round(1000 * (time.time() - age))
    values = [
        {"id": f"Mill.{tag}", "v": value, "q": tag not in bad, "t": stamp}
        for tag, value in mill(row).items()
        if tag in tags
    ]
    return json.dumps({"timestamp": stamp, "values": values})


async def send_row(broker, rig, row):
    """Again until it shows, since the link may not have subscribed yet."""

    def has_arrived():
        for tag, value in mill(row).items():
            broker.publish(f"in/{tag}", repr(value))
        return rig.runner.values == mill(row)

    await rig.cycle_until(has_arrived)


async def subscribed(rig):
    """The broker sends a write back only after it has taken the subscriptions."""
    assert await rig.link.write({"out/status": "bad"}) == {"out/status": "ok"}


async def estimate_heard(broker, rig):
    estimate = repr(rig["mill"].output["estimate"]).encode()
    await until(lambda: broker.heard.get("out/estimate") == estimate)


def lab_message(rig, value, minutes_ago=1):
    return json.dumps({"sampled": rig.time / 1e6 - 60 * minutes_ago, "value": value})


async def test_a_topic_per_tag_survives_a_restart_of_the_broker(broker, tmp_path):
    await broker.start()
    site = mill_site(tmp_path, broker.url)
    async with linked(site) as rig:
        for row in range(5):
            await send_row(broker, rig, row)
        await estimate_heard(broker, rig)
        broker.stop()
        await until(lambda: not rig.link.is_up)
        await rig.cycle()
        assert rig["mill"].output["status"] == "bad"
        broker.heard.clear()
        await broker.start()
        await until(lambda: rig.link.is_up)
        await subscribed(rig)
        assert "out/estimate" not in broker.heard  # Nothing was queued meanwhile.
        await send_row(broker, rig, 6)
        broker.publish("lab", lab_message(rig, 12.5))
        await rig.cycle_until(lambda: query(site, "SELECT value FROM lab") == [(12.5,)])
        await estimate_heard(broker, rig)
    assert_outputs_equal_predict(site)


async def test_gateway_messages_carry_quality_and_malformed_ones_do_no_harm(broker, tmp_path):
    await broker.start()
    site = mill_site(tmp_path, broker.url, json_topics=["gateway/#"], other_tags="Mill.{tag}")
    async with linked(site) as rig:
        await subscribed(rig)
        for payload in MALFORMED:
            broker.publish("gateway/1", payload)
            broker.publish("lab", payload)
        broker.publish("gateway/1", gateway_message(1, bad=["SI101"]))
        await rig.cycle_until(lambda: rig.runner.values == mill(1) | {"SI101": None})
        await rig.cycle_until(lambda: not rig.link.lab_messages)
        assert rig.link.bad_tags == {"SI101": "its q is false"}
        assert rig.link.malformed == 2 * len(MALFORMED) - 5 and rig.link.connections == 1
        broker.publish("gateway/1", gateway_message(2))
        await rig.cycle_until(lambda: rig.runner.values == mill(2))
    assert query(site, "SELECT * FROM lab") == []


async def test_a_malformed_value_does_not_leave_the_old_one_standing(broker, tmp_path):
    await broker.start()
    async with linked(mill_site(tmp_path, broker.url)) as rig:
        await send_row(broker, rig, 0)
        broker.publish("in/SI101", b"{oops")
        await rig.cycle_until(lambda: rig.runner.values["SI101"] is None)
        assert "SI101" in rig["mill"].output["reason"]


async def test_retained_values_of_a_silent_plant_are_stale(broker, tmp_path):
    await broker.start()
    for tag, value in mill(0).items():
        broker.publish(f"in/{tag}", repr(value), retain=True)
    async with linked(mill_site(tmp_path, broker.url)) as rig:
        await subscribed(rig)
        await rig.cycle()
        assert set(rig.link.bad_tags.values()) == {"nothing is being published on in/#"}
        await until(lambda: broker.heard.get("out/heartbeat"))
        assert broker.heard["out/status"] == b"bad" and "out/estimate" not in broker.heard
        broker.publish("in/SI101", repr(mill(0)["SI101"]))
        await rig.cycle_until(lambda: rig.runner.values == mill(0))


async def test_values_go_stale_when_the_plant_falls_silent(broker, tmp_path):
    await broker.start()
    async with linked(mill_site(tmp_path, broker.url, silence="500ms")) as rig:
        await send_row(broker, rig, 0)
        await rig.cycle_until(lambda: rig.link.bad_tags)
        assert rig["mill"].output["status"] == "bad" and rig.link.is_up


def gateway_site(folder, broker, topic="gateway/#", **link):
    return mill_site(folder, broker.url, json_topics=[topic], other_tags="Mill.{tag}", **link)


async def delivered(broker, rig, topic, payload, retain=False):
    """The broker keeps the order, so the message has come when a later write is sent back."""
    broker.publish(topic, payload, retain)
    await subscribed(rig)
    await rig.cycle()


async def test_values_that_change_with_old_stamps_are_bad(broker, tmp_path):
    await broker.start()
    async with linked(gateway_site(tmp_path, broker)) as rig:
        await subscribed(rig)
        unchanged = gateway_message(0, age=86400)
        for _ in range(2):
            await delivered(broker, rig, "gateway/1", unchanged)
            assert rig.runner.values == mill(0)
        for message in [gateway_message(1, age=86000)] * 2:
            await delivered(broker, rig, "gateway/1", message)
            assert rig["mill"].output["status"] == "bad"
            assert "old time stamps on gateway/1" in status.problems(rig.runner)[0]
        await delivered(broker, rig, "gateway/1", gateway_message(2))
        assert rig.runner.values == mill(2) and not status.problems(rig.runner)


@pytest.mark.parametrize("as_json", [True, False])
async def test_one_dead_gateway_is_not_hidden_by_another(broker, tmp_path, as_json):
    await broker.start()
    first, *others = mill(0)
    topics = {tag: f"gateway/{1 + (tag != first)}/{tag}/value" for tag in mill(0)}
    site = gateway_site(tmp_path, broker, silence="1s")
    if not as_json:
        site = mill_site(tmp_path, broker.url, tags=topics, silence="1s")

    def publish_until(tags, expected):
        for tag in tags:
            if as_json:
                broker.publish(topics[tag][:9], gateway_message(0, tags=[tag]))
            else:
                broker.publish(topics[tag], repr(mill(0)[tag]))
        return rig.runner.values == expected

    async with linked(site) as rig:
        await rig.cycle_until(lambda: publish_until(mill(0), mill(0)))
        # Of the second gateway's tags, only one changes.
        await rig.cycle_until(lambda: publish_until(others[:1], mill(0) | {first: None}))
        assert "nothing is being published on gateway/1" in status.problems(rig.runner)[0]
    assert query(site, "SELECT kind FROM events ORDER BY rowid")[-1] == ("silent",)


async def test_the_subscriptions_of_an_earlier_site_file_do_not_count(broker, tmp_path):
    await broker.start()
    async with linked(gateway_site(tmp_path, broker, "line/1")) as rig:
        await subscribed(rig)
    async with linked(gateway_site(tmp_path, broker, "line/2")) as rig:
        await subscribed(rig)
        await delivered(broker, rig, "line/2", gateway_message(2))
        await delivered(broker, rig, "line/1", gateway_message(1))
        assert rig.runner.values == mill(2)


async def test_a_retained_value_does_not_replace_a_newer_one(broker, tmp_path):
    await broker.start()
    broker.publish("gateway/1", json.dumps({"Mill.SI101": 1.0, "Mill.new": 3.0}), retain=True)
    async with linked(gateway_site(tmp_path, broker)) as rig:
        await subscribed(rig)
        await delivered(broker, rig, "gateway/1", json.dumps({"Mill.SI101": 2.0}))
        rig.runner.watch(["new"])
        await rig.cycle_until(lambda: rig.runner.values["new"] == 3)
        assert rig.runner.values["SI101"] == 2


async def test_lab_results_wait_at_the_broker_until_they_are_on_disk(broker, tmp_path):
    await broker.start()
    site = mill_site(tmp_path, broker.url)
    async with linked(site) as rig:
        await subscribed(rig)
        broker.publish("lab", lab_message(rig, 11.0, minutes_ago=2))
        await until(lambda: rig.link.lab_messages)
    broker.publish("lab", lab_message(rig, 12.0))
    async with linked(site) as rig:
        await rig.cycle_until(lambda: query(site, "SELECT value FROM lab") == [(11.0,), (12.0,)])


async def test_the_client_id_is_used_without_a_lab_topic_and_by_the_check(broker, tmp_path):
    (rights := tmp_path / "rights").write_text("pattern readwrite %c/#\n")
    port = free_port()
    await broker.start(f"listener {port} 127.0.0.1\nallow_anonymous true\nacl_file {rights}\n")
    for tag, value in mill(0).items():
        broker.publish(f"in/{tag}", repr(value), retain=True)
    link = {"kind": "mqtt", "url": f"mqtt://127.0.0.1:{port}", "other_tags": "in/{tag}"}
    link |= {"client_id": "in", "silence": "0"}
    sensor = models.sensor(), {"write": WRITE}
    site = make_site(tmp_path, {"mill": sensor}, link, read_only=False, deadline="500ms")
    lines, problems = await asyncio.to_thread(check, site)
    assert not problems and "NOT CHECKED: the right to write out/estimate" in lines[1]
    async with linked(site) as rig:
        await rig.cycle_until(lambda: rig.runner.values == mill(0))
    assert "check the user's rights" in query(site, "SELECT outcome FROM writes")[0][0]


async def test_a_check_does_not_disconnect_the_runner(broker, tmp_path):
    await broker.start()
    for tag, value in mill(0).items():
        broker.publish(f"in/{tag}", repr(value), retain=True)
    async with linked(site := mill_site(tmp_path, broker.url, client_id="mill")) as rig:
        assert (await asyncio.to_thread(check, site))[1] == []
        assert rig.link.is_up and rig.link.connections == 1


async def test_tls_with_a_user(broker, tmp_path, monkeypatch):
    usual = ssl.create_default_context

    def as_in_python_3_13(**options):
        (context := usual(**options)).verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    certificate, key = make_certificate(tmp_path, "broker", signer="authority")
    make_certificate(tmp_path, "stranger")
    users, port = tmp_path / "users", free_port()
    subprocess.run(["mosquitto_passwd", "-c", "-b", users, "soft", "s3cret"], check=True)
    secured = f"certfile {certificate}\nkeyfile {key}\npassword_file {users}\n"
    await broker.start(f"listener {port} 127.0.0.1\n{secured}")

    def site(trusted, password):
        monkeypatch.setenv("BROKER_PASSWORD", password)
        user = {"username": "soft", "password_env": "BROKER_PASSWORD"}
        return mill_site(tmp_path, f"mqtts://127.0.0.1:{port}", ca_certificate=trusted, **user)

    for *wrong, cause in (
        ("stranger.pem", "s3cret", "certificate"),
        ("authority.pem", "s3c", "refused"),
    ):
        _, (problem,) = await asyncio.to_thread(check, site(*wrong))
        assert cause in problem and "s3c" not in problem
    for tag, value in mill(0).items():
        broker.publish(f"in/{tag}", repr(value), retain=True)
    assert (await asyncio.to_thread(check, site("authority.pem", "s3cret")))[1] == []
    assert not broker.heard
    async with linked(site("authority.pem", "s3cret")) as rig:
        await send_row(broker, rig, 1)


@pytest.mark.parametrize(
    ("payload", "value"),
    [
        (b"41.5", 41.5), (b" +4.15E1\r\n", 41.5), (b'"41.5"', 41.5), (b"true", 1.0),
        (b"Running", "Running"), (b"NaN", None), (b"1e999", None), (b"", None),
        (b'{"value": 41.5, "quality": "GOOD"}', 41.5), (b'{"v": 41.5, "q": 192}', 41.5),
        (b'{"value": 41.5, "quality": "Bad"}', None), (b'{"v": 41.5, "q": 0}', None),
        (b'{"value": 41.5, "status": "BadNoCommunication"}', None),
        (b'{"value": 41.5, "status": "ok"}', 41.5),
    ],
)  # fmt: skip
def test_single_values(payload, value):
    assert PARSER.one(payload).value == value


@pytest.mark.parametrize(
    ("beside", "value"),
    [
        ({"quality": "BAD"}, None), ({"quality": False}, None), ({"Status": "Uncertain"}, None),
        ({"quality": "good"}, 41.5), ({"quality": 0.97}, 41.5), ({"status": False}, 41.5),
        ({"qualityCode": 24}, None), ({"status": 0x80310000}, None), ({"status": 3}, 41.5),
        ({"Quality": 0}, None), ({"Quality": 216}, 41.5),
    ],
)  # fmt: skip
def test_a_quality_for_the_whole_message_holds_for_its_values(beside, value):
    for message in {"A": 41.5}, {"values": {"A": 41.5}}, {"values": [{"id": "A", "v": 41.5}]}:
        assert PARSER.many(json.dumps(message | beside).encode())["A"].value == value


@pytest.mark.parametrize(
    ("key", "good", "bad"),
    [
        ("qualityCode", [192, 216, "192"], [0, 24, 64, 516]),
        ("Quality", ["Good_LocalOverride", 216, True], ["Bad_Stale", "Uncertain", 0, False, None]),
        ("qc", [3, 192], [0, 1]),
        ("StatusCode", [0, 0x960000, {}, "Good"], [0x80310000, "0x40900000", {"Code": 1 << 31}]),
        ("status", [0, 192, "Running"], [0x80000000, -2147483648, 24, "Comm Fail"]),
    ],
)
def test_the_quality_codes_of_common_gateways(key, good, bad):
    values = [PARSER.one(json.dumps({"Value": 1.5, key: m}).encode()).value for m in good + bad]
    assert values == [1.5] * len(good) + [None] * len(bad)


def test_a_site_names_its_own_good_codes_and_a_tag_may_be_named_quality():
    own = MessageParser("UTC", good_codes=[0, 133], tag_ids={"quality"})
    assert [own.one(b'{"v": 2, "q": %d}' % code).value for code in (0, 192)] == [2, None]
    assert own.many(b'{"A": 2, "quality": 97}')["A"].value == 2


def test_the_newest_of_a_tags_entries_counts():
    entries = [{"id": "A", "v": row, "t": 1710330839500 + row} for row in range(9)]
    random.Random(0).shuffle(entries)
    items = PARSER.many(json.dumps({"values": entries}).encode())
    assert (items["A"].value, items["A"].stamp) == (8.0, 1710330839508000)


KEYS = st.sampled_from(
    ["values", "id", "v", "q", "t", "value", "timestamp", "A", "status", "qc", "Code"]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@given(JSON.map(lambda message: json.dumps(message).encode()) | st.binary(max_size=20))
def test_any_payload_gives_usable_items_or_is_malformed(payload):
    for parse in PARSER.many, lambda given: {"A": PARSER.one(given)}:
        items = {}
        with suppress(ValueError):
            items = parse(payload)
        for value, *_ in items.values():
            assert isinstance(value, str | None) or math.isfinite(value)
