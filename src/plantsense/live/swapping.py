"""Replacing a running model when its file changes."""

import asyncio
from time import monotonic

from plantsense.errors import PlantsenseError
from plantsense.live.deployment import Deployment
from plantsense.live.instance import ModelInstance
from plantsense.live.model_config import ModelConfig
from plantsense.live.replacement import EARLIER_GOES_ON, require_suitable
from plantsense.live.runner import Runner
from plantsense.live.shared_units import require_same_units
from plantsense.live.watching import POLL_SECONDS, FileWatch
from plantsense.modelfile.archive import read_bytes

TAG_TIMEOUT = 60.0  # seconds for a tag that only the new model needs to give a reading


async def watch_models(runner: Runner) -> None:
    watches = [(d, FileWatch(d.config.settings.file)) for d in runner.deployments.values()]
    while True:
        for deployment, watch in watches:
            if watch.has_changed() and not await swap(runner, deployment):
                watch.forget()  # On Windows, whatever copies or scans a file may have it locked.
        await asyncio.sleep(POLL_SECONDS)


async def swap(runner: Runner, deployment: Deployment) -> bool:
    """The old model runs until the new one is warm, and goes on if anything is wrong.

    Returns whether the file could be read.
    """
    file = None
    try:
        file = await asyncio.to_thread(read_bytes, deployment.config.settings.file)
        if file != deployment.config.file:
            config = await asyncio.to_thread(ModelConfig.load, runner.site, deployment.name, file)
            if config.fingerprint != deployment.config.fingerprint:
                await _replace(runner, deployment, config)
        deployment.notice("file")
    except Exception as fault:  # Whatever is in the file, the old model goes on.
        deployment.notice("file", f"{fault} {EARLIER_GOES_ON}")
    return file is not None


async def _replace(runner: Runner, deployment: Deployment, config: ModelConfig) -> None:
    require_suitable(config, deployment.config)
    require_same_units(config, (each.config for each in runner.deployments.values()))
    try:
        await _await_readings(runner, config, set(config.tags) - set(deployment.config.tags))
        instance = ModelInstance.new(config, runner.now())
        await runner.run_between_cycles(instance.warm(runner.journal))
        instance.time = max(instance.time, deployment.instance.time)
        deployment.install(instance)
        runner.journal.commit()
    finally:
        runner.watch()


async def _await_readings(runner: Runner, config: ModelConfig, tags: set[str]) -> None:
    for link in runner.links.values():
        link.use_units(config.tag_units)
    runner.watch(config.tags)
    end = monotonic() + TAG_TIMEOUT + 2 * runner.site.settings.cycle.total_seconds()
    while unread := sorted(tag for tag in tags if runner.values.get(tag) is None):
        if monotonic() > end:
            raise PlantsenseError(f"The new model needs {unread[0]}, which gives no good reading.")
        await asyncio.sleep(POLL_SECONDS / 5)
    # Warming takes the first row of each period, and the last of those must have the new tags.
    every, since = config.period or 1, runner.time
    while tags and runner.time // every == since // every:
        await asyncio.sleep(POLL_SECONDS / 5)
