"""Where a server is, and who connects to it."""

import socket
import struct
import sys
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import model_validator

from plantsense.connections.security import OwnCertificate, is_loopback
from plantsense.settings import Text


class ServerSettings(OwnCertificate):
    url: Text
    username: Text | None = None
    password_env: Text | None = None
    insecure: bool = False

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def may_be_plain(self) -> bool:
        return self.insecure or is_loopback(self.host)

    def _check_url(self, *schemes: str) -> None:
        if "@" in self.url:
            raise ValueError("keep credentials out of the url; use username and password_env")
        try:
            parts = urlsplit(self.url)
            valid = parts.scheme in schemes and self.host.encode("idna") and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise ValueError(f"the url must look like {schemes[0]}://host:port")

    @model_validator(mode="after")
    def _check_user(self) -> Self:
        if self.password_env and not self.username:
            raise ValueError("password_env needs a username")
        return self


def discard_on_close(connection: Any) -> None:
    """Else the system goes on sending after a close, and a write could arrive minutes late."""
    linger = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
