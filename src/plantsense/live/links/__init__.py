"""The ways to a plant. A new kind of link is one module here, and one line in `LINKS`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pydantic import ValidationInfo

from plantsense.live.links.base import LinkSettings, PlantLink

if TYPE_CHECKING:
    from plantsense.live.site import Site

# The `kind` in a site file, which is also the name of the module, and the link's class in it.
LINKS = {
    "opcua": "OpcUaLink",
    "mqtt": "MqttLink",
    "replay": "ReplayLink",
}


def parse_link(table: Any, info: ValidationInfo) -> LinkSettings:
    if not isinstance(table, dict):
        raise ValueError("it must be a table of settings")
    if table.get("kind") not in list(LINKS):
        raise ValueError(f"kind must be one of {', '.join(map(repr, LINKS))}")
    return _link_class(table["kind"]).settings_class.model_validate(table, context=info.context)


def make_link(site: "Site", name: str) -> PlantLink:
    settings = site.settings.links[name]
    return _link_class(settings.kind)(site, name, settings)


def _link_class(kind: str) -> Any:
    """Imported only when a site uses it, since a protocol's library is slow to load."""
    return getattr(import_module(f"{__name__}.{kind}"), LINKS[kind])
