"""The ways to a plant. A new kind of link is one module here, and one entry in `make_link`."""

from plantsense.live.links.base import Link
from plantsense.live.settings import MqttSettings, OpcUaSettings
from plantsense.live.site import Site


def make_link(site: Site, name: str) -> Link:
    """Each kind imports its own library, so a site pays only for those it uses."""
    match settings := site.settings.links[name]:
        case OpcUaSettings():
            from plantsense.live.links.opcua import OpcUaLink

            return OpcUaLink(site, name, settings)
        case MqttSettings():
            from plantsense.live.links.mqtt import MqttLink

            return MqttLink(site, name, settings)
        case _:
            from plantsense.live.links.replay import ReplayLink

            return ReplayLink(site, name, settings)
