"""The choices that come after a fit: the newer data for a check, and the way to the plant."""

from typing import Annotated, TypedDict

from plantsense.options import Option, options_of
from plantsense.options.kinds import Choice, Flag, Positive, Several, Text, Zone
from plantsense.settings import FilePath


class CheckOptions(TypedDict, total=False):
    newer_files: Annotated[list[str], Option("Exports from after the fit.", Several(FilePath()))]
    newer_lab: Annotated[list[str], Option("The lab results of that time.", Several(FilePath()))]
    newer_events: Annotated[str, Option("The events of that time, if you have them.", FilePath())]


class SiteFileOptions(TypedDict, total=False):
    link: Annotated[
        str, Option("Where the readings come from.", Choice("link", ("replay", "opcua", "mqtt")))
    ]
    plant_timezone: Annotated[str, Option("The plant's time zone: Europe/Berlin.", Zone())]
    replay_speed: Annotated[float, Option("How many times faster than the plant.", Positive())]
    server: Annotated[str, Option("Like opc.tcp://dcs:4840 or mqtts://broker:8883.", Text())]
    tag_address: Annotated[
        str,
        Option("Like nsu=urn:dcs;s={tag} for OPC UA, or plant/{tag} for MQTT.", Text()),
    ]
    server_certificate: Annotated[str, Option("The OPC UA server's certificate.", FilePath())]
    insecure: Annotated[bool, Option("Allow a link without encryption.", Flag())]


AFTER_THE_FIT = options_of(CheckOptions) | options_of(SiteFileOptions)
