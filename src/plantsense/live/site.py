"""A site file, read and checked, and which link serves which tag."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from plantsense.errors import PlantsenseError, unknown_name
from plantsense.io.options import ReadOptions
from plantsense.live.links.network import NetworkSettings
from plantsense.live.settings import SiteSettings
from plantsense.live.timestamps import span
from plantsense.settings import load_settings

_HINTS = {
    key: f"secrets stay out of this file; name an environment variable in {key}_env"
    for key in ("password", "token")
}


@dataclass(frozen=True)
class Site:
    path: Path
    settings: SiteSettings

    @property
    def name(self) -> str:
        return self.settings.name or self.path.stem

    @property
    def journal_path(self) -> Path:
        return self.settings.journal.file or self.path.with_suffix(".journal")

    @property
    def cycle(self) -> int:
        return span(self.settings.cycle)

    @property
    def deadline(self) -> timedelta:
        """How long a read or a write may take."""
        usual = min(max(self.settings.cycle / 2, timedelta(seconds=0.5)), timedelta(seconds=5))
        return self.settings.deadline or usual

    @cached_property
    def is_replay(self) -> bool:
        return any(link.is_replay for link in self.settings.links.values())

    def reading_options(self, table: dict[str, Any]) -> dict[str, Any]:
        """A file's local times are the site's, unless its `reading` table says otherwise."""
        return {**ReadOptions(timezone=self.settings.timezone), **table}

    def link_of(self, tag: str) -> str:
        """The link that lists a tag, or else the one that takes all other tags."""
        if self.is_replay:
            return next(iter(self.settings.links))
        for name, network in self.network_links.items():
            if tag in network.tags:
                return name
        for name, network in self.network_links.items():
            if network.other_tags:
                return name
        raise PlantsenseError(
            f"No link has the tag {tag!r}; list it under a link's tags, or set other_tags."
        )

    def write_link(self, model: str) -> str:
        chosen = self.settings.models[model].write_link
        return _choose(chosen, list(self.settings.links), f"models.{model}.write_link")

    def lab_link(self, model: str) -> str:
        lab = self.settings.models[model].lab
        brokers = [n for n, link in self.settings.links.items() if link.has_topics]
        if not brokers:
            raise PlantsenseError(f"models.{model}.lab.topic needs an MQTT link.")
        return _choose(lab.link if lab else None, brokers, f"models.{model}.lab.link")

    def destinations(self) -> Iterator[tuple[str, str, str]]:
        """All that may be written: the link, the address, and what goes there."""
        for name, link in self.network_links.items():
            if link.heartbeat:
                yield name, link.heartbeat, "heartbeat"
        for name, model in self.settings.models.items():
            for what, address in model.write.items():
                yield self.write_link(name), address, what

    def place_of(self, tag: str) -> tuple[str, str]:
        """The link and the address that a tag is read from."""
        link = self.network_links.get(name := self.link_of(tag))
        return name, link.in_full(link.address(tag)) if link else tag

    def writes_to(self, tag: str) -> str | None:
        """What is written to the place that a tag is read from, if anything is."""
        return dict(self._written_places()).get(self.place_of(tag))

    def _written_places(self) -> list[tuple[tuple[str, str], str]]:
        links = self.network_links
        return [
            ((name, links[name].in_full(address)), what)
            for name, address, what in self.destinations()
            if name in links
        ]

    @cached_property
    def network_links(self) -> dict[str, NetworkSettings]:
        return {n: k for n, k in self.settings.links.items() if isinstance(k, NetworkSettings)}

    def _check(self) -> None:
        if self.is_replay and (len(self.settings.links) > 1 or not self.settings.read_only):
            raise PlantsenseError("A replay must be the site's only link, and read_only.")
        links = self.network_links.values()
        if sum(link.other_tags is not None for link in links) > 1:
            raise PlantsenseError("Only one link may have other_tags.")
        if tag := _repeated([tag for link in links for tag in link.tags]):
            raise PlantsenseError(f"The tag {tag!r} is listed under two links.")
        if twice := _repeated([place for place, _ in self._written_places()]):
            raise PlantsenseError(f"Two outputs are written to {twice[1]!r}.")
        if name := _repeated([name.casefold() for name in self.settings.models]):
            raise PlantsenseError(f"Two models are named {name!r}, apart from case.")


class _WithoutLinks(SiteSettings):
    links: Any = None


def load_site_without_links(path: Path) -> Site:
    """Enough to read the journal, on a machine that lacks the libraries of the links."""
    return Site(path, load_settings(path, _WithoutLinks, _HINTS))


def load_site(path: Path) -> Site:
    site = Site(path, load_settings(path, SiteSettings, _HINTS))
    site._check()
    return site


def _choose(chosen: str | None, links: list[str], setting: str) -> str:
    if chosen is None and len(links) > 1:
        raise PlantsenseError(f"{setting} must say which link to use: {', '.join(links)}.")
    if chosen is not None and chosen not in links:
        raise unknown_name("suitable link", chosen, links)
    return chosen or links[0]


def _repeated(items: list[Any]) -> Any:
    seen = set()
    for item in items:
        if item in seen:
            return item
        seen.add(item)
    return None
