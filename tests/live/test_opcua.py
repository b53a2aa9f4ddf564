import asyncio
import logging
import struct
from datetime import UTC, datetime

import pytest
from asyncua import ua
from asyncua.client.ua_client import UaClient
from asyncua.common.callback import CallbackType
from asyncua.common.utils import Buffer
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.ua.ua_binary import struct_from_binary, struct_to_binary

from plantsense.connections.opcua_nodes import as_reading, cast, parse_address
from plantsense.connections.opcua_settings import OpcUaServerSettings
from plantsense.connections.values import StatusValue
from plantsense.demo.live.server import PlantServer
from plantsense.errors import PlantsenseError
from plantsense.live.checking import check
from plantsense.live.journal import Journal
from plantsense.live.links import opcua_read_back
from plantsense.live.links.opcua_polling import Poller
from tests.live import models
from tests.live.rig import assert_outputs_equal_predict, linked, make_site, opcua, query, until
from tests.live.servers import make_certificate, requests

Kind = ua.VariantType
WRITE = {what: f"s={what}" for what in ("estimate", "status", "reason", "heartbeat")}
NODES = {
    "estimate": ua.Variant(0.0, Kind.Float),
    "status": ua.Variant(9, Kind.Int16),
    "reason": "untouched",
    "heartbeat": False,
}


def writing_site(folder, url, **link):
    sensor = models.sensor(), {"write": WRITE}
    return make_site(folder, {"mill": sensor}, opcua(url, **link), read_only=False)


async def test_live_outputs_equal_predict_for_every_job(server, tmp_path):
    await server.add({"pH": 7.0, "base": 15.6, "lab": 0.0, "sampled": 0.0})
    mill = models.sensor(), {"lab": {"tag": "lab", "sampled_tag": "sampled"}}
    jobs = {"mill": mill, "unit": models.monitor(), "states": models.classifier()}
    site = make_site(tmp_path, jobs | {"tank": models.controller()}, opcua(server.url), cycle="5s")
    async with linked(site) as rig:
        for cycle in range(480):
            await server.set(models.readings(cycle // 6) | {"pH": 7 + cycle % 17 / 100})
            if cycle % 100 == 99:
                await server.set(
                    {"lab": 1 + models.fineness(cycle // 6), "sampled": rig.time / 1e6}
                )
            if 200 <= cycle < 240:
                await server.set({"SI101": float("nan"), "TI201": float("inf")})
            await rig.cycle()
    outputs = assert_outputs_equal_predict(site)
    assert query(site, "SELECT count(*) FROM lab") == [(4,)]
    assert all(table.height == 480 for table in outputs.values())
    assert all((table["status"] != "bad").mean() > 0.8 for table in outputs.values())
    assert outputs["mill"]["reason"].str.contains("SI101").any()


async def test_outputs_are_cast_sent_alone_read_back_and_journalled(server, tmp_path, monkeypatch):
    await server.add(NODES)
    site, beats, sent, write = writing_site(tmp_path, server.url), [], [], UaClient.write

    def noting(client, request):
        sent.extend(struct_to_binary(item.Value) for item in request.NodesToWrite)
        return write(client, request)

    monkeypatch.setattr(UaClient, "write", noting)
    async with linked(site) as rig:
        for row in range(3):
            await server.set(models.readings(row))
            await rig.cycle()
            beats.append(server.get("heartbeat"))
        output = rig["mill"].output
        assert server.get("estimate") == pytest.approx(output["estimate"], rel=1e-6)
        assert (server.get("status"), server.get("reason")) == (1, output["reason"])
        await rig.runner.stop()
    assert beats == [True, False, True]
    assert (server.get("status"), server.get("reason")) == (2, "plantsense has stopped")
    assert {encoded[0] for encoded in sent} == {1}  # the mask for a value with no status or time
    journalled = query(site, "SELECT fingerprint, outcome FROM writes")
    assert journalled == [(models.sensor().fitted_.fingerprint, "ok")] * len(sent)


async def test_a_site_is_read_only_until_told_otherwise(server, tmp_path):
    await server.add(NODES)
    link = opcua(server.url, heartbeat="s=pulse")
    site = make_site(tmp_path, {"mill": (models.sensor(), {"write": WRITE})}, link)
    with requests(server, CallbackType.PreWrite) as seen:
        async with linked(site) as rig:
            await rig.cycle()
            assert rig["mill"].output["estimate"] > 0
            await rig.runner.stop()
    assert not seen


async def test_a_refused_value_makes_the_status_bad_and_stops_the_heartbeat(server, tmp_path):
    await server.add(NODES)
    await server.server.get_node(server.node_id("estimate")).set_writable(False)
    async with linked(writing_site(tmp_path, server.url)) as rig:
        await rig.cycle()
    assert (server.get("status"), server.get("heartbeat")) == (2, False)
    assert server.get("reason").startswith("cannot write s=estimate: refused: Bad")


async def test_an_empty_reason_reads_back(server, tmp_path):
    await server.add(NODES)
    async with linked(writing_site(tmp_path, server.url)) as rig:
        assert await rig.link.write({"s=reason": ""}) == {"s=reason": "ok"}


@pytest.mark.parametrize(
    ("declared", "kind"),
    [("Duration", Kind.Double), ("Counter", Kind.UInt32), ("ServerState", Kind.Int32)],
)
async def test_a_node_of_a_derived_type_is_written_as_its_base_type(
    server, tmp_path, declared, kind
):
    await server.add(NODES)
    node = await server.server.nodes.objects.add_variable_with_id(
        server.node_id("derived"),
        ua.QualifiedName("derived"),
        ua.Variant(0, kind),
        getattr(ua.NodeIds, declared),
    )
    await node.set_writable()
    async with linked(writing_site(tmp_path, server.url)) as rig:
        assert await rig.link.write({"s=derived": 2.0}) == {"s=derived": "ok"}
    assert (await node.read_data_value()).Value == ua.Variant(2, kind)


async def test_an_answer_that_comes_just_at_the_deadline_stops_nothing(
    server, tmp_path, monkeypatch
):
    class CancelledWithResult(asyncio.CancelledError):
        """As asyncua raises in that race."""

    async def racing(*_):
        try:
            await asyncio.Future()
        except asyncio.CancelledError:
            raise CancelledWithResult from None

    await server.add(NODES)
    monkeypatch.setattr(UaClient, "write", racing)
    async with linked(writing_site(tmp_path, server.url)) as rig:
        rig.link.deadline = 0.2
        (outcome,) = (await rig.link.write({"s=reason": "late"})).values()
    assert outcome == "unconfirmed: no answer in time"


async def test_one_bad_tag_spoils_no_other(server, tmp_path):
    failed = ua.DataValue(ua.Variant(35.0, Kind.Double), ua.StatusCode.UncertainLastUsableValue)
    await server.server.write_attribute_value(server.node_id("SI101"), failed)
    link = opcua(server.url, tags={"TI102": "s=gone"})
    site = make_site(tmp_path, {"mill": models.sensor(), "unit": models.monitor()}, link)
    async with linked(site) as rig:
        await rig.cycle()
    assert rig.link.bad_tags == {"SI101": "UncertainLastUsableValue", "TI102": "BadNodeIdUnknown"}
    assert rig.runner.values["TI104"] == models.readings(0)["TI104"]
    assert rig["mill"].output["status"] != "good" and "SI101" in rig["mill"].output["reason"]
    assert "SI101" not in rig["unit"].output["reason"]


async def test_reads_keep_within_the_servers_limit(server, tmp_path):
    limit = ua.NodeIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead
    usual = server.server.read_attribute_value(limit)
    await server.server.write_attribute_value(limit, ua.DataValue(ua.Variant(3, Kind.UInt32)))
    site = make_site(tmp_path, {"unit": models.monitor()}, opcua(server.url))
    with requests(server, CallbackType.PreRead) as seen:
        async with linked(site) as rig:
            await rig.cycle()
    await server.server.write_attribute_value(limit, usual)
    assert len(rig.link.tags) == 7 and not rig.link.bad_tags
    assert max(len(request.NodesToRead) for request in seen) == 3


async def test_a_restart_with_another_namespace_index_is_survived(server, tmp_path):
    await server.add(NODES)
    site, second = writing_site(tmp_path, server.url), PlantServer()
    await second.prepare(before=["urn:another:vendor"])
    await second.add(NODES | models.readings(1))
    assert second.node_id("SI101") != server.node_id("SI101")
    async with linked(site) as rig:
        await rig.cycle()
        await server.stop()
        try:
            await rig.cycle()
            assert rig["mill"].output["status"] == "bad"
            await rig.cycle_until(lambda: not rig.link.is_up)
            second.port = server.port
            await second.start()
            await rig.cycle_until(lambda: rig["mill"].output["status"] != "bad")
            assert rig.runner.values["SI101"] == models.readings(1)["SI101"]
            assert second.get("estimate") == pytest.approx(rig["mill"].output["estimate"], 1e-6)
        finally:
            await second.stop()
            await server.start()
    kinds = [kind for (kind,) in query(site, "SELECT kind FROM events WHERE model = 'link plant'")]
    assert (kinds[0], kinds[1], kinds[-1]) == ("connected", "down", "connected")
    assert_outputs_equal_predict(site)


async def test_check_names_every_problem_and_writes_nothing(server, tmp_path):
    await server.add(NODES | {"reason": 0.0})
    await server.server.get_node(server.node_id("status")).set_writable(False)
    site = writing_site(tmp_path, server.url, tags={"SI101": "s=typo", "TI102": "nsu=urn:x;s=T"})
    with requests(server, CallbackType.PreWrite) as seen:
        _, problems = await asyncio.to_thread(check, site)
    text = "\n".join(problems)
    assert len(problems) == 4 and not seen and not site.journal_path.exists()
    assert "SI101 (s=typo): BadNodeIdUnknown" in text and "no namespace urn:x" in text
    assert "(s=status): this user may not write" in text and "Double node cannot hold" in text


async def test_check_finds_the_journal_that_a_replay_left(server, tmp_path):
    site = make_site(tmp_path, {"mill": models.useless_sensor()}, opcua(server.url))
    with Journal.open(site.journal_path) as journal, journal.transaction():
        journal.set_mark("source", "a replay")
    lines, (problem,) = await asyncio.to_thread(check, site)
    assert "is the journal of a replay" in problem and "failed its own test" in lines[1]


class Users:
    def get_user(self, _server, username=None, password=None, certificate=None):
        return User(UserRole.User) if (username, password) == ("soft", "s3cret-word") else None


async def test_a_signed_and_encrypted_link_with_a_user(tmp_path, monkeypatch, caplog):
    logging.getLogger("plantsense").addHandler(caplog.handler)
    certificate, key = make_certificate(tmp_path, "plant")
    make_certificate(tmp_path, "stranger")
    server = PlantServer()
    await server.prepare()
    await server.add(NODES | models.readings(0))
    server.server.iserver.set_user_manager(Users())
    server.server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
    await server.server.load_certificate(certificate)
    await server.server.load_private_key(key)
    await server.start()

    def site(trusted, password):
        monkeypatch.setenv("PLANT_PASSWORD", password)
        user = {"username": "soft", "password_env": "PLANT_PASSWORD"}
        return writing_site(tmp_path, server.url, server_certificate=trusted, **user)

    try:
        for *wrong, cause in (
            ("stranger.pem", "s3cret-word", "certificate is not the one in"),
            ("plant.pem", "s3cret-wrong", "refused the user"),
        ):
            _, (problem,) = await asyncio.to_thread(check, site(*wrong))
            assert cause in problem and "s3cret" not in problem
        with monkeypatch.context() as weak:  # a server whose half of the key is too short
            weak.setattr(ua.utils, "create_nonce", lambda _: bytes(16))
            _, (problem,) = await asyncio.to_thread(check, site("plant.pem", "s3cret-word"))
            assert "cannot connect" in problem
        async with linked(site("plant.pem", "s3cret-word")) as rig:
            await rig.cycle()
            await until(lambda: server.get("estimate") > 0)
    finally:
        await server.stop()
        logging.getLogger("plantsense").removeHandler(caplog.handler)
    assert "connected" in str(query(rig.site, "SELECT * FROM events"))
    assert "s3cret" not in caplog.text and b"s3cret" not in rig.site.journal_path.read_bytes()


@pytest.mark.parametrize("dead", [range(137, 138), range(333, 777), range(0, 2000, 400)])
async def test_a_dead_device_is_isolated_and_taken_back(dead):
    addresses = [f"s=T{number:04}" for number in range(2000)]
    silent, revived = {addresses[number] for number in dead}, asyncio.Event()

    async def read(part):
        if silent.intersection(part):
            await revived.wait()
        return list(part)

    poller = Poller(read, set(addresses), 500)
    for _ in range(12):
        answers = await poller.poll(0.05)
    assert answers == {address: address for address in addresses if address not in silent}
    revived.set()
    for _ in range(3):
        answers = await poller.poll(60)
    assert len(answers) == 2000


async def test_one_late_answer_costs_one_cycle():
    calls = []

    async def read(part):
        calls.append(part)
        if len(calls) == 1:
            await asyncio.Future()
        return list(part)

    poller = Poller(read, set("abcdefgh"), 500)
    assert await poller.poll(0.01) == {}
    assert len(await poller.poll(60)) == 8


def test_a_missing_stamp_falls_back_to_the_servers_and_then_to_arrival():
    stamps = [datetime.fromtimestamp(seconds, UTC) for seconds in (1e9, 1.1e9)]
    none, arrival = datetime(1601, 1, 1, tzinfo=UTC), 1_200_000_000_000_000
    for given, expected in (stamps, 1e15), ([none, stamps[1]], 1.1e15), ([None, None], arrival):
        answer = ua.DataValue(ua.Variant(1.5, Kind.Double), ua.StatusCode(), *given)
        assert as_reading(answer, arrival) == (1.5, expected, expected != arrival)


def test_a_value_in_a_nested_variant_is_read():
    sent = struct.pack("<BBBd", 1, Kind.Variant, Kind.Double, 1.5)
    assert as_reading(struct_from_binary(ua.DataValue, Buffer(sent)), 0).value == 1.5


@pytest.mark.parametrize("ending", [";nsu=urn:other", ";ns=3", ";svr=1", ";s=Other"])
def test_nothing_after_an_identifier_is_ignored(ending):
    with pytest.raises(PlantsenseError, match="is not a node"):
        parse_address(f"i=5{ending}", "urn:plant")
    assert parse_address(f"s=A{ending}", "urn:plant") == ("urn:plant", ua.NodeId(f"A{ending}"))


def test_a_value_is_cast_to_the_node_or_refused():
    assert cast(12.6, Kind.Int16).Value == 13
    assert cast(StatusValue("bad"), Kind.Byte).Value == 2
    assert cast(StatusValue("bad"), Kind.String).Value == "bad"
    for value, kind in (
        (300.0, Kind.Byte),
        (-1.0, Kind.UInt16),
        (1e39, Kind.Float),
        (0.5, Kind.Boolean),
    ):
        with pytest.raises(PlantsenseError, match="cannot hold"):
            cast(value, kind)


@pytest.mark.parametrize(
    ("written", "shown", "fails"),
    [
        ([1.0, 2.0, 3.0, 4.0] * 5, [0.0, 0.0] + [1.0, 2.0, 3.0, 4.0] * 5, False),
        ([True, False] * 10, [False, True] * 10, False),
        ([True, False] * 10, [False] * 20, True),
        ([1.0, 2.0, 3.0, 4.0, *[5.0] * 16], [1.0, 2.0, *[3.0] * 18], True),
    ],
    ids=["late", "late toggle", "stuck toggle", "stops"],
)
def test_a_node_may_lag_but_must_follow(monkeypatch, written, shown, fails):
    node, outcomes = opcua_read_back.ReadBack(timeout=5), set()
    for second, (sent, held) in enumerate(zip(written, shown, strict=False)):
        monkeypatch.setattr(opcua_read_back, "monotonic", lambda second=second: second)
        outcomes.add(node.outcome(ua.Variant.from_python(sent), ua.DataValue.from_python(held)))
    assert bool(outcomes - {"ok", "accepted"}) == fails


def test_a_url_without_a_port_gets_the_usual_one():
    for given, used in (
        ("localhost/ua", "localhost:4840/ua"),
        ("[::1]", "[::1]:4840"),
        ("[::1]:7",) * 2,
    ):
        assert OpcUaServerSettings(url=f"opc.tcp://{given}").url_with_port == f"opc.tcp://{used}"
