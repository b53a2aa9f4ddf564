"""The pH tank in closed loop, through a real OPC UA server."""

from contextlib import asynccontextmanager

import numpy as np
import pytest
from asyncua import ua
from asyncua.common.callback import CallbackType

from plantsense.live import timestamps
from plantsense.live.swapping import swap
from plantsense.plants.ph_tank import PhTank
from tests.live import models
from tests.live.rig import linked, make_site, opcua, query, unlinked, until
from tests.live.servers import Cable, requests

WRITE = {"output": "s=base"} | {w: f"s={w}" for w in ("heartbeat", "engaged", "status", "advice")}
LOOP = {"permissive": "permit", "setpoint": "aim", "rate_limit": 6, "write": WRITE}
LARGEST_MOVE = 0.5  # that rate, over five seconds


class Loop:
    def __init__(self, server):
        self.server, self.tank, self.valves = server, PhTank(seed=3), []

    @asynccontextmanager
    async def running(self, site):
        async with linked(site) as self.rig:
            yield self

    @asynccontextmanager
    async def over_a_cable(self, folder):
        async with Cable(self.server.port).laid() as cable:
            site = tank_site(folder, f"opc.tcp://127.0.0.1:{cable.port}")
            async with self.running(site):
                yield cable

    async def run(self, cycles, **tags):
        for _ in range(cycles):
            measured = float(self.tank.step(self.server.get("base"))["pH"])
            await self.server.set({"pH": measured} | tags)
            await self.rig.cycle()
            self.valves.append(self.server.get("base"))

    async def engage(self):
        await self.run(3, permit=False)
        await self.run(1, permit=True)
        assert self.server.get("engaged") is True

    async def assert_let_go(self, cause, **tags):
        """Neither the valve nor the heartbeat is written again, though the permissive is on."""
        held = self.server.get("base"), self.server.get("heartbeat")
        await self.run(5, aim=8.0, **tags)
        assert (self.server.get("base"), self.server.get("heartbeat")) == held
        assert self.server.get("engaged") is False
        causes = query(self.rig.site, "SELECT detail FROM events WHERE kind = 'disengaged'")
        assert cause in causes[-1][0]


@pytest.fixture
def loop(server, call):
    nodes = {"pH": 7.0, "base": 15.6, "aim": 7.0, "permit": False, "engaged": False}
    call(server.add(nodes | {"heartbeat": ua.Variant(0, ua.VariantType.Byte), "status": ""}))
    call(server.add({"advice": 0.0}))
    return Loop(server)


def tank_site(folder, url, read_only=False, **settings):
    tank = models.controller(), LOOP | {"mode": "closed"} | settings
    return make_site(folder, {"tank": tank}, opcua(url), cycle="5s", read_only=read_only)


@pytest.fixture
def site(server, tmp_path):
    return tank_site(tmp_path, server.url)


async def test_the_loop_engages_without_a_bump_and_holds_its_set_point(loop, site):
    async with loop.running(site):
        await loop.run(10, aim=8.5)
        assert loop.server.get("advice") > 15.6 and loop.server.get("heartbeat") == 0
        await loop.run(1, permit=True)
        assert loop.valves == pytest.approx([15.6] * 11)
        await loop.run(150)
        assert loop.tank.value == pytest.approx(8.5, abs=0.1)
        await loop.run(150, aim=6.2)
        assert loop.tank.value == pytest.approx(6.2, abs=0.05)
    assert np.abs(np.diff(loop.valves)).max() == pytest.approx(LARGEST_MOVE)
    moves = query(site, "SELECT value, fingerprint, outcome FROM writes WHERE address = 's=base'")
    hashed = models.controller().fitted_.fingerprint
    assert moves == [(valve, hashed, "ok") for valve in loop.valves[10:]]


async def test_the_sites_limits_bind(loop, tmp_path):
    async with loop.running(tank_site(tmp_path, loop.server.url, limits=[15, 16])):
        await loop.engage()
        await loop.run(30, aim=9.5)
        await loop.run(30, aim=5.0)
        assert (min(loop.valves), max(loop.valves)) == (15, 16)
        await loop.run(2, permit=False, base=17.0)
        await loop.run(2, permit=True)
        assert loop.valves[-1] == 17 and "outside the limits" in loop.rig["tank"].engagement.note


@pytest.mark.parametrize("settings", [{"mode": "shadow"}, {"read_only": True}])
async def test_it_moves_nothing_unless_the_loop_is_closed_and_the_site_writes(
    loop, tmp_path, settings
):
    async with loop.running(tank_site(tmp_path, loop.server.url, **settings)):
        await loop.run(3, permit=False, aim=9.0)
        await loop.run(9, permit=True)
        assert loop.rig["tank"].output["output"] > 15.6
    assert set(loop.valves) == {15.6} and loop.server.get("heartbeat") == 0


async def test_dropping_the_permissive_lets_go_in_the_same_cycle(loop, site):
    async with loop.running(site):
        await loop.engage()
        await loop.run(5, aim=8.0)
        await loop.assert_let_go("the permissive is off", permit=False)
        await loop.run(4, base=14.0)
        await loop.run(1, permit=True)
        assert loop.server.get("engaged") and loop.valves[-1] == pytest.approx(14, abs=1e-6)


@pytest.mark.parametrize("tags", [{"pH": float("nan")}, {"pH": 9999.0}, {"aim": float("nan")}])
async def test_a_bad_reading_lets_go_for_good(loop, site, tags):
    async with loop.running(site):
        await loop.engage()
        await loop.run(5, aim=8.0)
        await loop.run(1, **tags)
        assert loop.valves[-1] == loop.valves[-2]
        await loop.assert_let_go("has no good reading")


async def test_a_sentinel_for_the_valves_position_lets_go(loop, site):
    async with loop.running(site):
        await loop.engage()
        await loop.server.set({"base": -9999.0})
        await loop.rig.cycle()
        await loop.server.set({"base": 15.6})
        await loop.assert_let_go("base has no good reading")


async def test_a_frozen_measurement_lets_go(loop, site):
    async with loop.running(site):
        await loop.engage()
        await loop.run(40, pH=7.03, aim=7.5)
        await loop.assert_let_go("pH is frozen")


async def test_a_cut_link_lets_go_and_no_write_arrives_late(loop, tmp_path):
    async with loop.over_a_cable(tmp_path) as cable:
        await loop.engage()
        await loop.run(5, aim=8.0)
        link, before = loop.rig.link, (loop.server.get("base"), loop.server.get("heartbeat"))
        read, patience = link.read, link.deadline

        async def read_and_cut(time):
            readings, link.deadline = await read(time), 0.2
            cable.cut()
            return readings

        link.read = read_and_cut
        await loop.run(1)
        assert not loop.rig["tank"].engagement.engaged
        await until(lambda: not link.is_up)
        link.read, link.deadline = read, patience
        cable.mend()
        await until(lambda: link.is_up)
        await loop.assert_let_go("unconfirmed")
        assert (loop.server.get("base"), loop.server.get("heartbeat")) == before
        await loop.engage()


async def test_a_link_lost_between_two_cycles_lets_go(loop, tmp_path):
    async with loop.over_a_cable(tmp_path) as cable:
        await loop.engage()
        cable.mend()
        await until(lambda: loop.rig.link.connections == 2)
        await loop.assert_let_go("the permissive cannot be read")


async def test_a_restart_does_not_engage_it(loop, site):
    async with loop.running(site):
        await loop.engage()
        await loop.run(5, aim=8.0)
    held = loop.server.get("base"), loop.server.get("heartbeat")
    async with loop.running(site):
        await loop.run(10)
        assert (loop.server.get("base"), loop.server.get("heartbeat")) == held
        await loop.engage()


async def test_the_state_after_a_kill_includes_the_take_over(loop, site):
    async with loop.running(site):
        await loop.run(20, aim=8.0)
        await loop.run(3, permit=True)
        state = loop.rig["tank"].instance.stream.snapshot()
    async with unlinked(site) as rig:
        assert rig["tank"].instance.stream.snapshot() == state


async def test_a_value_that_does_not_read_back_lets_go(loop, tmp_path):
    valve, tank = loop.server.node_id("base"), (models.controller(), LOOP | {"mode": "closed"})
    link = opcua(loop.server.url, read_back_timeout="0")
    site = make_site(tmp_path, {"tank": tank}, link, cycle="5s", read_only=False)
    async with loop.running(site):
        await loop.engage()
        loop.server.server.set_attribute_value_setter(valve, lambda *_: None)
        await loop.run(1, aim=8.0)
        await loop.assert_let_go("cannot write s=base")


async def test_only_a_loops_tags_are_read_past_the_servers_cache(loop, tmp_path):
    jobs = {"tank": (models.controller(), LOOP | {"mode": "closed"}), "mill": models.sensor()}
    site = make_site(tmp_path, jobs, opcua(loop.server.url), cycle="5s", read_only=False)
    async with loop.running(site):
        with requests(loop.server, CallbackType.PreRead) as seen:
            await loop.run(1)
    ages = {item.NodeId.Identifier: read.MaxAge for read in seen for item in read.NodesToRead}
    assert [ages[tag] for tag in ("pH", "base", "permit", "SI101")] == [0, 0, 0, 5000]


async def test_missed_cycles_let_go(loop, site):
    async with loop.running(site):
        await loop.engage()
        loop.rig.time += 60 * timestamps.SECOND
        await loop.assert_let_go("cycles were missed")


async def test_a_move_computed_too_long_ago_is_not_sent(loop, site):
    async with loop.running(site):
        await loop.engage()
        rig, long_ago = loop.rig, timestamps.now() - 60 * timestamps.SECOND
        rig["tank"].move = 16.0
        await rig.runner.writer.publish(rig.time + 1, [rig["tank"]], long_ago)
        assert loop.server.get("base") != 16
        await loop.assert_let_go("too late")


async def test_a_full_disk_lets_go_and_tells_the_plant(loop, site):
    async with loop.running(site):
        await loop.engage()
        loop.rig.fill_the_disk()
        while not loop.rig.journal.fault:
            await loop.run(1, aim=8.0)
        assert (loop.server.get("status"), loop.server.get("engaged")) == ("bad", False)
        await loop.run(3)
        loop.rig.fill_the_disk(False)
        await loop.assert_let_go("the journal")
    moves = query(site, "SELECT value FROM writes WHERE address = 's=base' AND outcome = 'ok'")
    assert set(loop.valves[3:]) == {value for (value,) in moves}


async def test_a_new_model_takes_over_within_the_rate_limit(loop, site):
    narrower = models.controller((0, 19), tested=(12, 19))
    async with loop.running(site):
        await loop.engage()
        await loop.run(120, aim=10.1)
        assert loop.valves[-1] > 20
        narrower.save(site.settings.models["tank"].file)
        await swap(loop.rig.runner, loop.rig["tank"])
        await loop.run(15, aim=9.0)
        assert loop.server.get("engaged") and loop.valves[-1] <= 19
    assert np.abs(np.diff(loop.valves)).max() <= LARGEST_MOVE + 1e-9


async def run_valve(loop, cycles, position, reading=None, **tags):
    """A valve with an output node of its own. Both functions take the output and the position."""
    for _ in range(cycles):
        output = loop.server.get("out")
        loop.valves.append(real := position(output, loop.valves[-1]))
        shown = {"base": reading(output, real) if reading else real}
        measured = {"pH": float(loop.tank.step(real)["pH"])}
        await loop.server.set(measured | (shown if shown["base"] is not None else {}) | tags)
        await loop.rig.cycle()


def follows(output, _position):
    return output


@pytest.fixture
def valve_site(loop, call, tmp_path):
    call(loop.server.add({"out": 15.6}))
    loop.valves.append(15.6)
    return tank_site(tmp_path, loop.server.url, write=WRITE | {"output": "s=out"})


async def engage_valve(loop):
    await run_valve(loop, 3, follows, permit=False)
    await run_valve(loop, 5, follows, permit=True)
    assert loop.server.get("engaged")


@pytest.mark.parametrize(("stuck", "aim"), [("valve", 6.2), ("valve", 8.0), ("reading", 8.0)])
async def test_a_stuck_valve_or_reading_lets_go(loop, valve_site, stuck, aim):
    noise = np.random.default_rng(0)
    position, reading = (lambda _, held: held), (lambda _, real: noise.normal(real, 0.05))
    if stuck == "reading":
        position, reading = follows, lambda *_: 15.6
    async with loop.running(valve_site):
        await engage_valve(loop)
        await run_valve(loop, 48, position, reading, aim=aim)
        assert not loop.server.get("engaged")
        assert "does not follow the output" in loop.rig["tank"].engagement.note
        assert loop.server.get("status") == "uncertain"
        await run_valve(loop, 2, lambda *_: 19.0)
        assert "follow" not in loop.rig["tank"].output["reason"]


@pytest.mark.parametrize(
    ("position", "reading"),
    [
        (lambda output, held: held + np.clip(output - held, -0.1, 0.1), None),
        (lambda output, held: held + (output - held) / 8, None),
        (lambda output, held: output if abs(output - held) > 0.5 else held, None),
        (follows, lambda _, real: real - 0.9),
    ],
    ids=["slow stroke", "lag", "stiction", "offset"],
)
async def test_a_poor_valve_that_follows_stays_engaged(loop, valve_site, position, reading):
    async with loop.running(valve_site):
        await engage_valve(loop)
        for aim in 9.5, 6.0:
            await run_valve(loop, 60, position, reading, aim=aim)
        assert loop.server.get("engaged")


@pytest.mark.parametrize(
    ("reading", "tracks"), [(None, False), (None, True), (15.6, True)], ids=str
)
async def test_it_does_not_engage_on_an_old_reading(loop, valve_site, reading, tracks):
    """The reading stops, with or without its stamp, and the operator then moves the valve."""
    async with loop.running(valve_site):
        by_hand = {"out": 19.1} if tracks else {}
        await run_valve(loop, 20, lambda *_: 19.1, lambda *_: reading, permit=False, **by_hand)
        await run_valve(loop, 3, lambda *_: 19.1, lambda *_: reading, permit=True)
        assert not query(valve_site, "SELECT * FROM writes WHERE address = 's=out'")
        assert "may be an old reading" in loop.rig["tank"].engagement.note
        await run_valve(loop, 2, lambda *_: 19.1, permit=False)
        await run_valve(loop, 1, lambda *_: 19.1, permit=True)
        assert loop.server.get("engaged") and loop.server.get("out") == pytest.approx(19.1)


async def test_it_does_not_engage_on_a_reading_that_has_only_just_stopped(loop, valve_site):
    async with loop.running(valve_site):
        await run_valve(loop, 5, lambda _, held: held + 0.01, permit=False)
        await run_valve(loop, 1, lambda *_: 19.1, lambda *_: None, out=19.1)
        await run_valve(loop, 1, lambda *_: 19.1, lambda *_: None, permit=True)
        assert not loop.server.get("engaged") and loop.server.get("out") == 19.1
