"""The socket and the server's settings."""

import socket
from typing import Any

import uvicorn

from plantsense.errors import PlantsenseError


def server_config(app: Any, **more: Any) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        log_config=None,
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        **more,
    )


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as fault:
        cause = str(getattr(fault, "strerror", fault)).partition(" (")[0]
        raise PlantsenseError(f"The page cannot listen on {host}, port {port}: {cause}.") from None
    # Else a small answer waits 40 ms. Connections inherit this; asyncio would not set it for them.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
