"""Whether a node holds what was written to it. A gateway may show a new value only later."""

import math
from collections import deque
from time import monotonic
from typing import Any

from asyncua import ua

from plantsense.connections.opcua_nodes import content
from plantsense.live.links.base import ACCEPTED, OK

_WRITE_ONLY = (ua.StatusCodes.BadNotReadable, ua.StatusCodes.BadUserAccessDenied)
_PRECISION = 1e-6  # of a REAL, which is often behind a Double
_REMEMBERED = 1000


class ReadBack:
    """For one node. It fails once the node has not followed the writes for `timeout` seconds."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._sent: deque[Any] = deque(maxlen=_REMEMBERED)  # since the node last followed
        self._held: Any = None
        self._waiting_since: float | None = None

    def outcome(self, sent: ua.Variant, answer: ua.DataValue | None) -> str:
        """Call after each write that the server accepted. `answer` is None if the read failed."""
        status = answer.StatusCode if answer else None
        if status is not None and status.value in _WRITE_ONLY:
            return OK
        is_read = answer is not None and not (status is not None and status.is_bad())
        is_repeated = bool(self._sent) and self._sent[-1] == sent.Value
        self._sent.append(sent.Value)
        if answer is not None and is_read:
            self._note(content(answer), is_repeated)
            if _is_same(self._held, sent.Value):
                return OK
        if self._waiting_since is None:
            self._waiting_since = monotonic()
        if monotonic() - self._waiting_since < self._timeout:
            return ACCEPTED
        return f"read back as {self._held!r}"[:200] if is_read else "it cannot be read back"

    def _note(self, held: Any, is_repeated: bool) -> None:
        # Only a change shows that it follows: a stuck Boolean matches every second heartbeat.
        has_followed = held != self._held and any(_is_same(held, x) for x in reversed(self._sent))
        if has_followed or (is_repeated and _is_same(held, self._sent[-1])):
            self._waiting_since = None
            while not _is_same(held, self._sent[0]):
                self._sent.popleft()
        self._held = held


def _is_same(held: Any, sent: Any) -> bool:
    if isinstance(sent, float) and isinstance(held, int | float):
        return math.isclose(held, sent, rel_tol=_PRECISION, abs_tol=1e-30)
    return bool(held == sent) or (sent == "" and held is None)
