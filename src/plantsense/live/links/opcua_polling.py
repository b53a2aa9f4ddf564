"""Reading many nodes each cycle, so that a dead device does not hold up the live ones."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from plantsense.connections.opcua_session import chunks

_FEW_SLOW_GROUPS, _MOST_SLOW_GROUPS = 16, 64
_CYCLES_BEFORE_REJOINING = 100  # after which the groups are joined up again


@dataclass(eq=False)
class _NodeGroup:
    addresses: Sequence[str]
    slow: bool = False
    call: asyncio.Future | None = None


class Poller:
    """A call that misses the deadline is split in two, until the slow nodes are on their own.

    Addresses are sorted, which keeps a device's nodes together. No cycle waits for a group known
    to be slow, and none asks again while an earlier call is open.
    """

    def __init__(
        self, read: Callable[[Sequence[str]], Awaitable[list]], addresses: set[str], size: int
    ) -> None:
        self._read, self._whole = read, chunks(sorted(addresses), size)
        self._groups = [_NodeGroup(part) for part in self._whole]
        self._fast_cycles = 0

    async def poll(self, deadline: float) -> dict[str, Any]:
        """The answer, or the exception, for each address that had one in time."""
        idle = [group for group in self._groups if group.call is None or group.call.done()]
        calls = {group: self._ask(group, deadline) for group in idle}
        if awaited := [call for group, call in calls.items() if not group.slow]:
            await asyncio.wait(awaited, timeout=deadline)
        answers: dict[str, Any] = {}
        for group, call in calls.items():
            group.slow = not call.done()
            if call.done():
                found = [call.exception()] * len(group.addresses) if call.exception() else None
                answers.update(zip(group.addresses, found or call.result(), strict=True))
        self._regroup()
        return answers

    def _ask(self, group: _NodeGroup, deadline: float) -> asyncio.Future:
        clock = asyncio.get_running_loop().time
        began = clock()

        def note_speed(call: asyncio.Future) -> None:
            if not call.cancelled() and call.exception() is None:
                group.slow = clock() - began > deadline

        group.call = asyncio.ensure_future(self._read(group.addresses))
        group.call.add_done_callback(note_speed)
        return group.call

    def _regroup(self) -> None:
        slow = sum(group.slow for group in self._groups)
        self._fast_cycles = 0 if slow else self._fast_cycles + 1
        if self._fast_cycles == _CYCLES_BEFORE_REJOINING:
            self._groups = [_NodeGroup(part) for part in self._whole]
        elif 0 < slow < _MOST_SLOW_GROUPS:
            places = range(len(self._groups))
            self._groups = [part for place in places for part in self._parts(place, slow)]

    def _parts(self, place: int, slow: int) -> list[_NodeGroup]:
        """Among many slow groups, only those at the edge of a dead device may hold live nodes."""
        group, around = self._groups[place], self._groups[max(place - 1, 0) : place + 2]
        inside = slow >= _FEW_SLOW_GROUPS and all(other.slow for other in around)
        if not group.slow or len(group.addresses) == 1 or inside:
            return [group]
        if group.call:
            group.call.cancel()
        return [
            _NodeGroup(part) for part in chunks(group.addresses, (len(group.addresses) + 1) // 2)
        ]
