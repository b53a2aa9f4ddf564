"""The page's routes. They run on the event loop, between cycles, so nothing needs a lock."""

import asyncio
from importlib.resources import files
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Path, Request, Response
from fastapi.responses import JSONResponse

from plantsense.durations import parse_duration
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.live.database import JournalError
from plantsense.live.deployment import Deployment
from plantsense.live.links.mqtt_messages import parse_json
from plantsense.live.page import acceptances, lab_entries, metrics, status, trends
from plantsense.live.runner import Runner
from plantsense.live.timestamps import DAY, span
from plantsense.web.access import JSON
from plantsense.web.application import error_response, guarded_app

LONGEST_SHELVING = DAY
_LARGEST_BODIES = {JSON: 10_000}
EntryId = Annotated[int, Path(ge=1, lt=1 << 62)]


def make_app(runner: Runner, token: str | None) -> FastAPI:
    app = guarded_app(files(__package__).joinpath("static").iterdir(), _LARGEST_BODIES, token)
    _add_views(app, runner)
    _add_actions(app, runner)
    _add_lab_results(app, runner)

    @app.exception_handler(PlantsenseError)
    async def explain(_: Request, fault: PlantsenseError) -> Response:
        codes = {JournalError: 503, lab_entries.NeedsConfirmation: 409}
        return error_response(codes.get(type(fault), 400), str(fault))

    return app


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
            journal.set_mark(status.shelving_mark(deployment.name), runner.now() + length)
            event = ("shelved", f"for {text}") if length else ("unshelved", "")
            journal.add_event(runner.now(), deployment.name, *event)
        return {"ok": True}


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
