"""The page's routes. They run on the event loop, between cycles, so nothing needs a lock."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Path, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from plantsense.durations import parse_duration
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.live.database import JournalError
from plantsense.live.deployment import Deployment
from plantsense.live.links.mqtt_messages import parse_json
from plantsense.live.page import acceptances, access, lab_entries, metrics, status, trends
from plantsense.live.runner import Runner
from plantsense.live.timestamps import DAY, span

LONGEST_SHELVING = DAY
_MEDIA_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "svg": "image/svg+xml",
}
_FILES = {
    f"/{file.name}".replace("/index.html", "/"): file
    for file in files(__package__).joinpath("static").iterdir()
    if file.name.rpartition(".")[2] in _MEDIA_TYPES
}
EntryId = Annotated[int, Path(ge=1, lt=1 << 62)]


def make_app(runner: Runner, token: str | None) -> FastAPI:
    app = FastAPI(openapi_url=None)
    _add_access_control(app, token)
    _add_views(app, runner)
    _add_actions(app, runner)
    _add_lab_results(app, runner)
    for path, file in _FILES.items():
        app.get(path)(_serving_file(file))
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
        codes = {JournalError: 503, lab_entries.NeedsConfirmation: 409}
        return _error(codes.get(type(fault), 400), str(fault))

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


def _add_lab_results(app: FastAPI, runner: Runner) -> None:
    @app.get("/api/models/{name}/lab")
    async def listing(name: str) -> list[dict[str, Any]]:
        return lab_entries.listing(runner, _deployment(runner, name))

    @app.post("/api/models/{name}/lab")
    async def add(name: str, request: Request) -> dict[str, Any]:
        return lab_entries.add(runner, _deployment(runner, name), await _body(request))

    @app.post("/api/models/{name}/lab/{entry_id}")
    async def correct(name: str, entry_id: EntryId, request: Request) -> dict[str, Any]:
        body = await _body(request)
        return lab_entries.correct(runner, _deployment(runner, name), entry_id, body)

    @app.post("/api/models/{name}/lab/{entry_id}/withdraw")
    async def withdraw(name: str, entry_id: EntryId) -> dict[str, Any]:
        return lab_entries.withdraw(runner, _deployment(runner, name), entry_id)


def _add_actions(app: FastAPI, runner: Runner) -> None:
    journal = runner.journal

    @app.post("/api/models/{name}/acknowledge")
    async def acknowledge(name: str, request: Request) -> dict[str, bool]:
        began, deployment = (await _body(request)).get("began"), _deployment(runner, name)
        if not isinstance(began, int) or not 0 < began < 1 << 62:
            raise PlantsenseError('Give "began", as /api/status shows it for the alarm.')
        with journal.transaction():
            journal.acknowledge(deployment.name, began, runner.now())
            journal.add_event(runner.now(), deployment.name, "acknowledged")
        return {"ok": True}

    @app.post("/api/models/{name}/accept")
    async def accept(name: str, request: Request) -> dict[str, bool]:
        acceptances.accept(runner, _deployment(runner, name), await _body(request))
        return {"ok": True}

    @app.post("/api/models/{name}/undo-accept")
    async def undo_accept(name: str, request: Request) -> dict[str, bool]:
        acceptances.undo(runner, _deployment(runner, name), await _body(request))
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


def _serving_file(file: Traversable) -> Callable[[], Awaitable[Response]]:
    content, kind = file.read_bytes(), _MEDIA_TYPES[file.name.rpartition(".")[2]]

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
