"""The page's routes. They run on the event loop, between cycles, so nothing needs a lock."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from plantsense.durations import parse_duration
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.live import labs
from plantsense.live.database import JournalError
from plantsense.live.deployment import Deployment
from plantsense.live.links.mqtt_messages import parse_json
from plantsense.live.page import access, metrics, status, trends
from plantsense.live.runner import Runner
from plantsense.live.timestamps import DAY, span

LONGEST_SHELVING = DAY
_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/cards.js": ("cards.js", "text/javascript"),
    "/chart.js": ("chart.js", "text/javascript"),
    "/dom.js": ("dom.js", "text/javascript"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
}


def make_app(runner: Runner, token: str | None) -> FastAPI:
    app = FastAPI(openapi_url=None)
    _add_access_control(app, token)
    _add_views(app, runner)
    _add_actions(app, runner)
    for path, (name, kind) in _FILES.items():
        app.get(path)(_serving_file(name, kind))
    return app


def _add_access_control(app: FastAPI, token: str | None) -> None:
    @app.middleware("http")
    async def check_access(
        request: Request, answer: Callable[..., Awaitable[Response]]
    ) -> Response:
        refused = access.refusal(request, token, is_public=request.scope["path"] in _FILES)
        response = _error(*refused) if refused else await answer(request)
        response.headers.update(access.HEADERS)
        return response

    @app.exception_handler(PlantsenseError)
    async def explain(_: Request, fault: PlantsenseError) -> Response:
        return _error(503 if isinstance(fault, JournalError) else 400, str(fault))

    @app.exception_handler(RequestValidationError)
    async def explain_query(_: Request, fault: RequestValidationError) -> Response:
        return _error(400, fault.errors()[0]["msg"])


def _add_views(app: FastAPI, runner: Runner) -> None:
    one_at_a_time = asyncio.Lock()

    @app.get("/health")
    async def health() -> Response:
        problems = status.problems(runner)
        return JSONResponse({"ok": not problems, "problems": problems}, 503 if problems else 200)

    @app.get("/metrics")
    async def prometheus() -> Response:
        return Response(metrics.render(runner), media_type=metrics.CONTENT_TYPE)

    @app.get("/api/status")
    async def overview() -> Response:
        return JSONResponse(status.overview(runner))

    @app.get("/api/models/{name}/trend")
    async def trend(name: str, over: str = "8h") -> Response:
        config, length = _deployment(runner, name).config, span(parse_duration(over))
        async with one_at_a_time:  # in a thread, so that a long trend delays no cycle
            return JSONResponse(await asyncio.to_thread(trends.trend, config, runner.now(), length))


def _add_actions(app: FastAPI, runner: Runner) -> None:
    journal = runner.journal

    @app.post("/api/models/{name}/lab")
    async def add_lab(name: str, request: Request) -> dict[str, bool]:
        entry, deployment, now = await _body(request), _deployment(runner, name), runner.now()
        labs.accept(
            journal, deployment, [labs.parse_result(entry, deployment, now)], labs.FORM, now
        )
        return {"ok": True}

    @app.post("/api/models/{name}/acknowledge")
    async def acknowledge(name: str, request: Request) -> dict[str, bool]:
        began, deployment = (await _body(request)).get("began"), _deployment(runner, name)
        if not isinstance(began, int) or not 0 < began < 1 << 62:
            raise PlantsenseError('Give "began", as /api/status shows it for the alarm.')
        with journal.transaction():
            journal.acknowledge(deployment.name, began, runner.now())
        return {"ok": True}

    @app.post("/api/models/{name}/shelve")
    async def shelve(name: str, request: Request) -> dict[str, bool]:
        text, deployment = str((await _body(request)).get("for"))[:40], _deployment(runner, name)
        if (length := span(parse_duration(text))) > LONGEST_SHELVING:
            raise PlantsenseError("An alarm can be shelved for a day at most.")
        with journal.transaction():
            journal.set_mark(f"shelved {deployment.name}", runner.now() + length)
            event = ("shelved", f"for {text}") if length else ("unshelved", "")
            journal.add_event(runner.now(), deployment.name, *event)
        return {"ok": True}


def _serving_file(name: str, kind: str) -> Callable[[], Awaitable[Response]]:
    content = files(__package__).joinpath("static", name).read_bytes()

    async def serve() -> Response:
        return Response(content, media_type=kind)

    return serve


def _deployment(runner: Runner, name: str) -> Deployment:
    if name not in runner.deployments:
        raise HTTPException(404, str(unknown_name("model", name[:64], runner.deployments)))
    return runner.deployments[name]


async def _body(request: Request) -> dict[str, Any]:
    try:
        body = parse_json(await request.body())
    except ValueError:
        body = None
    if not isinstance(body, dict):
        raise PlantsenseError("The request must be a JSON object.")
    return body


def _error(code: int, text: str) -> Response:
    return JSONResponse({"detail": text}, code)
