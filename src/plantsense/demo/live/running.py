"""The simulated plant, its server and the runner, together on one event loop."""

import asyncio
import logging
from importlib.resources import files
from pathlib import Path
from string import Template

from plantsense.connections.values import Reading
from plantsense.demo.live.plant import TICK, TICKS_A_MINUTE, DemoPlant
from plantsense.demo.live.server import NAMESPACE, PlantServer
from plantsense.files import replacing
from plantsense.live import timestamps
from plantsense.live.database import locked
from plantsense.live.journal import Journal
from plantsense.live.runner import Runner
from plantsense.live.service import in_background, operate
from plantsense.live.site import Site, load_site

log = logging.getLogger(__name__)
_PAST = 8 * 3600 * timestamps.SECOND
_RESTING_VALVE = 15.6


async def run_demo(folder: Path, port: int, stop: asyncio.Event) -> None:
    logging.getLogger("asyncua").setLevel(logging.CRITICAL)
    server = PlantServer()
    await server.prepare()
    await server.start()
    try:
        site = _fresh_site(folder / "live-demo.toml", server.url, port)
        log.info("\nA simulated plant is at %s, and %s runs against it.", server.url, site.path)
        with Journal.open(site.journal_path) as journal:
            plant = DemoPlant((timestamps.now() - _PAST) // TICK * TICK)
            runner = Runner(site, journal, clock=lambda: plant.time)
            outputs = {address.removeprefix("s="): 0.0 for _, address, _ in site.destinations()}
            await server.add(outputs | _run_the_past(plant, runner))
            log.info("The last eight hours are simulated; now it runs in real time. Ctrl-C stops.")
            log.info(
                "Each demo starts a new plant, so it keeps nothing that you enter on the page."
            )
            async with in_background(stop, lambda: _keep_running(plant, server)):
                await operate(runner, stop)
    finally:
        await server.stop()


def _fresh_site(path: Path, url: str, port: int) -> Site:
    """The plant starts over with each demo, so the last demo's journal goes."""
    template = Template(files(__package__).joinpath("site.toml").read_text("utf-8"))
    with locked(journal := path.with_suffix(".journal")), replacing(path) as scratch:
        scratch.write_text(template.substitute(url=url, port=port, namespace=NAMESPACE), "utf-8")
        if journal.exists():
            log.info("The last demo's journal is deleted, with any lab results that you typed in.")
        for ending in ("", "-wal", "-shm"):
            Path(f"{journal}{ending}").unlink(missing_ok=True)
    return load_site(path)


def _run_the_past(plant: DemoPlant, runner: Runner) -> dict[str, float]:
    """Step the models at full speed until now, so that the page has trends to show at once."""
    tank, valve, values = runner.deployments["tank"], _RESTING_VALVE, {}
    while plant.time + TICK < timestamps.now():
        values = plant.advance(valve, tank.engagement.engaged) | {"base": valve}
        runner.step(plant.time, {tag: Reading(value, plant.time) for tag, value in values.items()})
        valve = valve if tank.move is None else tank.move
        if runner.cycles % (10 * TICKS_A_MINUTE) == 0:
            runner.journal.commit()
    runner.journal.commit()
    runner.clock, runner.cycles = timestamps.now, 0
    return values | {"base": valve}


async def _keep_running(plant: DemoPlant, server: PlantServer) -> None:
    while True:
        # Midway between two of the controller's steps, so that each sees one new reading.
        await asyncio.sleep((plant.time + TICK // 2 - timestamps.now()) / timestamps.SECOND)
        await server.set(plant.advance(server.get("base"), bool(server.get("tank.engaged"))))
