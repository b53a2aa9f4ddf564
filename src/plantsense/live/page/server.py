"""Serving the page from the runner's own event loop."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from plantsense.connections.security import secret
from plantsense.errors import PlantsenseError
from plantsense.live.runner import Runner
from plantsense.live.settings import PageSettings

log = logging.getLogger(__name__)
_SHORTEST_TOKEN = 16


def page_token(settings: PageSettings) -> str | None:
    token = secret(settings.token_env, "page.token_env") if settings.enabled else None
    if token and not (len(token) >= _SHORTEST_TOKEN and token.isascii() and token.isprintable()):
        raise PlantsenseError(f"The page's token needs {_SHORTEST_TOKEN} or more ASCII characters.")
    return token


@asynccontextmanager
async def serving(runner: Runner) -> AsyncIterator[None]:
    if not (settings := runner.site.settings.page).enabled:
        yield
        return
    import uvicorn

    from plantsense.live.page.app import make_app

    class Server(uvicorn.Server):
        @contextmanager
        def capture_signals(self) -> Iterator[None]:
            yield  # The runner handles them.

    config = uvicorn.Config(
        make_app(runner, page_token(settings)),
        log_config=None,
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
        ssl_certfile=settings.certificate,
        ssl_keyfile=settings.private_key,
    )
    try:
        config.load()
    except OSError as fault:
        raise PlantsenseError(f"Cannot load the page's certificate: {fault.strerror}.") from None
    with _listen(settings) as listener:
        server = Server(config)
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield
        finally:
            server.should_exit = True
            await task


def _listen(settings: PageSettings) -> socket.socket:
    host, six = settings.host, ":" in settings.host
    try:
        family = socket.AF_INET6 if six else socket.AF_INET
        listener = socket.create_server((host, settings.port), family=family)
    except (OSError, TypeError) as fault:
        cause = str(getattr(fault, "strerror", fault)).partition(" (")[0]
        raise PlantsenseError(
            f"The page cannot listen on {host}, port {settings.port}: {cause}."
        ) from None
    scheme, port = "https" if settings.certificate else "http", listener.getsockname()[1]
    log.info("The status page is at %s://%s:%d/", scheme, f"[{host}]" if six else host, port)
    return listener
