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
    from plantsense.web.serving import listen, server_config

    class Server(uvicorn.Server):
        @contextmanager
        def capture_signals(self) -> Iterator[None]:
            yield  # The runner handles them.

    config = server_config(
        make_app(runner, page_token(settings)),
        timeout_graceful_shutdown=2,
        ssl_certfile=settings.certificate,
        ssl_keyfile=settings.private_key,
    )
    try:
        config.load()
    except OSError as fault:
        raise PlantsenseError(f"Cannot load the page's certificate: {fault.strerror}.") from None
    with listen(settings.host, settings.port) as listener:
        log.info("The status page is at %s", _address(settings, listener))
        server = Server(config)
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield
        finally:
            server.should_exit = True
            await task


def _address(settings: PageSettings, listener: socket.socket) -> str:
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    return f"{'https' if settings.certificate else 'http'}://{host}:{listener.getsockname()[1]}/"
