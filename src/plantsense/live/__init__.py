"""Models at work on a plant: links, the runner, its journal and the status page."""

from importlib.util import find_spec

from plantsense.errors import PlantsenseError


def require_extra() -> None:
    if not all(map(find_spec, ("asyncua", "paho", "prometheus_client"))):
        raise PlantsenseError('Running live needs its extra: pip install "plantsense[live]".')
