"""Models at work on a plant: links, the runner, its journal and the status page."""

from importlib.util import find_spec

from plantsense.errors import PlantsenseError


def has_extra() -> bool:
    return all(map(find_spec, ("asyncua", "paho", "prometheus_client")))


def require_extra() -> None:
    if not has_extra():
        raise PlantsenseError('Running live needs its extra: pip install "plantsense[live]".')
