"""Reading the raw history of OPC UA nodes, page by page."""

from collections.abc import AsyncIterator
from contextlib import suppress

import numpy as np
import polars as pl
from asyncua import ua

from plantsense.connections.opcua_nodes import content, stamp_of, value_of
from plantsense.connections.opcua_session import OpcUaSession
from plantsense.data.table import stamps
from plantsense.errors import PlantsenseError
from plantsense.history.readings import BAD, GOOD, QUALITY, TAG, VALUE
from plantsense.history.source import Window
from plantsense.times import from_micros

ARCHIVE_TIMEOUT = 120.0  # seconds for an answer; an archive is much slower than a live value
_DISTANT_PAST = 86_400_000_000  # A time of zero means "not given" to some servers.
_NO_BOUND = ua.StatusCodes.BadBoundNotFound, ua.StatusCodes.BadBoundNotSupported
_CODE_BITS = 0xFFFF0000  # The other bits say how the historian got the value.
Stamped = list[tuple[int, ua.DataValue]]


class OpcUaHistoryReader:
    """Only one continuation point is open at a time, since a server has few."""

    def __init__(self, session: OpcUaSession, page_size: int, zone: str = "UTC") -> None:
        self._session, self._page_size, self._zone = session, page_size, zone

    async def pages(
        self, tag: str, address: str, window: Window, with_start_value: bool
    ) -> AsyncIterator[pl.DataFrame]:
        """Tables of readings. The start value is the one in force at the window's start.

        A tag that is stored on change, such as a set point, may have no other.
        """
        try:
            if with_start_value and (held := await self._value_before(address, window.start)):
                yield self._table(tag, [(window.start, held)])
            # Some servers end a full page without a continuation point, so ask until none is new.
            start, latest = window.start, window.start - 1
            while start < window.end:
                async for page in self._continued(address, Window(start, window.end)):
                    latest = max(latest, *(stamp for stamp, _ in page))
                    yield self._table(tag, page)
                if latest < start:
                    return
                start = latest + 1
        except ua.UaStatusCodeError as fault:
            cause = ua.StatusCode(fault.code).name
            raise PlantsenseError(f"The server gives no history of {tag}: {cause}.") from None

    async def _continued(self, address: str, window: Window) -> AsyncIterator[Stamped]:
        """The pages of one request. Servers differ in whether they include the window's end."""
        details = _details(*window, self._page_size)
        point, earlier = None, None
        while True:
            result = await self._session.read_history(address, details, point)
            if result == earlier and _values(result):  # The server makes no progress.
                await self._release(address, details, result)
                return
            if page := [each for each in _values(result) if window.start <= each[0] < window.end]:
                yield page
            if not (point := result.ContinuationPoint):
                return
            earlier = result

    async def _value_before(self, address: str, time: int) -> ua.DataValue | None:
        """A server may offer bounding values, or reading backwards, or neither."""
        for details in _details(time, time + 1000, 2, True), _details(time, _DISTANT_PAST, 1):
            with suppress(ua.UaStatusCodeError):
                result = await self._session.read_history(address, details)
                await self._release(address, details, result)
                if found := [each for each in _values(result) if each[0] <= time]:
                    stamp, value = max(found, key=lambda each: each[0])
                    return value if stamp < time else None
        return None

    async def _release(
        self, address: str, details: ua.ReadRawModifiedDetails, result: ua.HistoryReadResult
    ) -> None:
        if result.ContinuationPoint:
            with suppress(ua.UaStatusCodeError):
                await self._session.read_history(address, details, result.ContinuationPoint, True)

    def _table(self, tag: str, page: Stamped) -> pl.DataFrame:
        values = [value_of(answer) for _, answer in page]
        codes = [_code(answer) for _, answer in page]
        names = {code: ua.StatusCode(code).name for code in set(codes)}
        kind = pl.String if str in map(type, values) else pl.Float64
        times = stamps(np.array([stamp for stamp, _ in page]), self._zone)
        is_empty = pl.col(VALUE).is_null() & pl.col(QUALITY).str.starts_with(GOOD)
        return (
            times.to_frame()
            .with_columns(
                pl.lit(tag).alias(TAG),
                pl.Series(VALUE, values, kind, strict=False),
                pl.Series(QUALITY, [names[code] for code in codes]),
            )
            .with_columns(pl.when(is_empty).then(pl.lit(BAD)).otherwise(QUALITY).alias(QUALITY))
        )


async def have_history(session: OpcUaSession, addresses: list[str]) -> list[bool]:
    """Whether each node says that it has history. Servers say so in one of two ways."""
    levels = await session.read(addresses, ua.AttributeIds.AccessLevel)
    recording = await session.read(addresses, ua.AttributeIds.Historizing)
    return [
        bool((content(level) or 0) & ua.AccessLevel.HistoryRead.mask or content(is_recorded))
        for level, is_recorded in zip(levels, recording, strict=True)
    ]


def _details(start: int, end: int, count: int, bounds: bool = False) -> ua.ReadRawModifiedDetails:
    return ua.ReadRawModifiedDetails(
        IsReadModified=False,
        StartTime=from_micros(start, "UTC"),
        EndTime=from_micros(end, "UTC"),
        NumValuesPerNode=count,
        ReturnBounds=bounds,
    )


def _values(result: ua.HistoryReadResult) -> Stamped:
    answers = getattr(result.HistoryData, "DataValues", None) or []
    stamped = ((stamp_of(each), each) for each in answers if _code(each) not in _NO_BOUND)
    return [(stamp, answer) for stamp, answer in stamped if stamp is not None]


def _code(answer: ua.DataValue) -> int:
    return 0 if answer.StatusCode is None else answer.StatusCode.value & _CODE_BITS
