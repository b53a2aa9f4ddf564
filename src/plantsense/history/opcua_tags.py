"""The tags of an OPC UA server, and which of them a user means."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl
from asyncua import ua

from plantsense.connections.opcua_nodes import content, parse_address, standard_address
from plantsense.connections.opcua_session import OpcUaSession
from plantsense.data.tags import match_tags
from plantsense.errors import OptionError, PlantsenseError
from plantsense.history.opcua_reader import have_history

_OBJECTS = standard_address(ua.ObjectIds.ObjectsFolder)
_NOT_TO_TAGS = ua.NodeIds.HasProperty, ua.NodeIds.HasHistoricalConfiguration
_ADDRESSED = re.compile(r"(?:(?P<name>.+?)=)??(?P<address>(?:nsu?=[^;]*;)?[sigb]=(?P<id>.+))")


class Variable(NamedTuple):
    tag: str  # its identifier if that is text, else its path in the server's tree
    name: str  # the last part of that path
    address: str


async def find_variables(session: OpcUaSession, namespace: str | None) -> list[Variable]:
    """All variables in the server's tree, without those that describe the server itself."""
    if namespace and namespace not in session.namespaces:
        known = ", ".join(session.namespaces[1:])
        raise OptionError("namespace", f"the server has no {namespace}; it has {known}.")
    paths, level, found = {_OBJECTS: ""}, [_OBJECTS], []
    while level:
        parents, level = zip(level, await session.browse(level), strict=True), []
        for parent, references in parents:
            for child in filter(_may_hold_tags, references):
                if (address := session.address_of(child.NodeId)) in paths:
                    continue
                name, identifier = child.BrowseName.Name, child.NodeId.Identifier
                paths[address] = f"{paths[parent]}.{name}".removeprefix(".")
                level.append(address)
                is_wanted = not namespace or address.startswith(f"nsu={namespace};")
                if child.NodeClass == ua.NodeClass.Variable and is_wanted:
                    tag = identifier if isinstance(identifier, str) else paths[address]
                    found.append(Variable(tag, name, address))
    return sorted(found)


async def tag_list(session: OpcUaSession, namespace: str | None) -> pl.DataFrame:
    variables = await find_variables(session, namespace)
    addresses = [variable.address for variable in variables]
    descriptions = map(content, await session.read(addresses, ua.AttributeIds.Description))
    table = pl.DataFrame(variables, dict.fromkeys(Variable._fields, pl.String), orient="row")
    return table.with_columns(
        history=pl.Series(await have_history(session, addresses), dtype=pl.Boolean),
        unit=pl.Series(await units_of(session, addresses), dtype=pl.String),
        description=pl.Series([each and each.Text for each in descriptions], dtype=pl.String),
    )


async def units_of(session: OpcUaSession, addresses: list[str]) -> list[str | None]:
    properties = {
        address: session.address_of(child.NodeId)
        for address, references in zip(addresses, await session.browse(addresses), strict=True)
        for child in references
        if child.BrowseName.Name == "EngineeringUnits"
    }
    answers = map(content, await session.read([*properties.values()]))
    units = {
        address: unit.DisplayName.Text
        for address, unit in zip(properties, answers, strict=True)
        if isinstance(unit, ua.EUInformation)
    }
    return [units.get(address) for address in addresses]


def split_addressed(tags: Iterable[str], namespace: str | None) -> tuple[list[Variable], list[str]]:
    """The tags that come with their address, and the names that must be looked up."""
    addressed, names = [], []
    for tag in tags:
        if given := _ADDRESSED.fullmatch(tag):
            parse_address(given["address"], namespace)
            name = given["name"] or given["id"]
            addressed.append(Variable(name, name, given["address"]))
        else:
            names.append(tag)
    return addressed, names


async def look_up(
    session: OpcUaSession, patterns: list[str], namespace: str | None
) -> list[Variable]:
    """A pattern stands for whole tags or else for short names. A wildcard needs history."""
    if not patterns:
        return []
    variables, chosen = await find_variables(session, namespace), []
    by_tag, by_name = defaultdict(list), defaultdict(list)
    for variable in variables:
        by_tag[variable.tag].append(variable)
        by_name[variable.name].append(variable._replace(tag=variable.name))
    for pattern in patterns:
        try:
            found = _matching(pattern, by_tag)
        except PlantsenseError:
            found = _matching(pattern, by_name | by_tag)
        if {"*", "?"} & {*pattern}:
            recorded = await have_history(session, [variable.address for variable in found])
            found = [variable for variable, has in zip(found, recorded, strict=True) if has]
            if not found:
                raise PlantsenseError(f"No tag that matches {pattern!r} has history.")
        chosen += found
    return chosen


def addresses_by_tag(variables: list[Variable]) -> dict[str, str]:
    addresses: dict[str, str] = {}
    for tag, _, address in variables:
        if addresses.setdefault(tag, address) != address:
            raise PlantsenseError(
                f"{tag} could be {addresses[tag]} or {address}; "
                "give its whole tag, or write NAME=ADDRESS."
            )
    return addresses


def _matching(pattern: str, known: dict[str, list[Variable]]) -> list[Variable]:
    return [variable for name in match_tags([pattern], [*known]) for variable in known[name]]


def _may_hold_tags(reference: ua.ReferenceDescription) -> bool:
    node = reference.NodeId
    is_own = node.NamespaceIndex > 0 and not getattr(node, "ServerIndex", 0)
    return is_own and reference.ReferenceTypeId not in _NOT_TO_TAGS
