"""An OPC UA server as the source of a pull."""

from collections.abc import Coroutine, Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
from asyncua.sync import ThreadLoop

from plantsense.connections.opcua_credentials import Credentials
from plantsense.connections.opcua_session import OpcUaSession, cause_of, connected
from plantsense.connections.opcua_settings import OpcUaServerSettings
from plantsense.connections.security import secret
from plantsense.errors import OptionError, PlantsenseError
from plantsense.history import opcua_tags
from plantsense.history.opcua_reader import ARCHIVE_TIMEOUT, OpcUaHistoryReader
from plantsense.history.options import HistoryOptions, OpcUaOptions
from plantsense.history.readings import UNIT, in_time_order
from plantsense.history.source import Window
from plantsense.io.options import ReadOptions
from plantsense.options import options_of
from plantsense.settings import validated

PAGE_SIZE = 5000
T = TypeVar("T")


class OpcUaClient:
    """Blocking calls to a server. They run in a thread, as a notebook has an event loop already."""

    def __init__(self, url: str, options: Mapping[str, Any], folder: Path) -> None:
        given = {name: options[name] for name in options_of(OpcUaOptions) if name in options}
        self.settings = validated(given | {"url": url}, OpcUaServerSettings, folder)
        self._folder = folder

    @contextmanager
    def session(self) -> Iterator[OpcUaSession]:
        password = secret(self.settings.password_env, "password_env")
        credentials, stack = Credentials(self.settings, password, self._folder), AsyncExitStack()
        with ThreadLoop(timeout=None) as self._thread:
            try:
                opening = connected(self.settings, credentials, ARCHIVE_TIMEOUT)
                yield self.wait_for(stack.enter_async_context(opening))
            finally:
                self.wait_for(stack.aclose())

    def wait_for(self, call: Coroutine[Any, Any, T]) -> T:
        try:
            return self._thread.post(call)
        except PlantsenseError:
            raise
        except Exception as fault:  # asyncua passes on whatever its parsers and ciphers raise
            raise PlantsenseError(f"Cannot read {self.settings.url}: {cause_of(fault)}.") from None

    def list_tags(self) -> pl.DataFrame:
        with self.session() as session:
            return self.wait_for(opcua_tags.tag_list(session, self.settings.namespace))


class OpcUaSource:
    needs_period = True
    identity: object = None

    def __init__(self, url: str, options: HistoryOptions, folder: Path) -> None:
        for name in options.keys() & {"query", *options_of(ReadOptions)} - {"timezone"}:
            raise OptionError(name, "this is for a database, not for an OPC UA server.")
        if not (tags := options.get("tags")):
            raise OptionError("tags", 'name the tags to pull; "*" is all that have history.')
        self._client = OpcUaClient(url, options, folder)
        self._addressed, self._patterns = opcua_tags.split_addressed(tags, options.get("namespace"))
        self.zone: str | None = options.get("timezone") or "UTC"
        self.tags: list[str] = []

    @contextmanager
    def connected(self) -> Iterator[None]:
        client = self._client
        with client.session() as session:
            namespace = client.settings.namespace
            found = client.wait_for(opcua_tags.look_up(session, self._patterns, namespace))
            self._addresses = opcua_tags.addresses_by_tag(self._addressed + found)
            self.tags = [*self._addresses]
            self._units = client.wait_for(opcua_tags.units_of(session, [*self._addresses.values()]))
            self._reader = OpcUaHistoryReader(session, PAGE_SIZE, self.zone or "UTC")
            yield

    def fetch(self, window: Window, is_first: bool) -> Iterator[pl.DataFrame]:
        for (tag, address), unit in zip(self._addresses.items(), self._units, strict=True):
            pages = self._reader.pages(tag, address, window, with_start_value=is_first)
            while (page := self._client.wait_for(_next(pages))) is not None:
                yield page.with_columns(pl.lit(unit, pl.String).alias(UNIT))

    def readings(self, files: list[Path]) -> Iterator[pl.DataFrame]:
        return (in_time_order([pl.read_parquet(file, glob=False)]) for file in files)


async def _next(pages: Any) -> pl.DataFrame | None:
    return await anext(pages, None)
