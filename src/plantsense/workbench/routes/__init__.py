"""What the page can ask. Each route parses, calls and answers; most run in a thread."""

from importlib.resources import files

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from plantsense.errors import OptionError, PlantsenseError
from plantsense.fleet.running import cause_of
from plantsense.reports.rendering import figure_scripts
from plantsense.web import access
from plantsense.web.application import error_response, guarded_app
from plantsense.workbench.routes import data, models, runs
from plantsense.workbench.state import Workbench, forms

_LARGEST_BODIES = {access.JSON: 2_000_000, data.UPLOAD: data.LARGEST_UPLOAD}
# Plotly writes style sheets into the page.
_POLICY = f"{access.POLICY}; style-src 'self' 'unsafe-inline'"


def make_app(workbench: Workbench) -> FastAPI:
    own_files = *files("plantsense.workbench").joinpath("static").iterdir(), *figure_scripts()
    app = guarded_app(own_files, _LARGEST_BODIES, policy=_POLICY)
    for group in (models, data, runs):
        group.add_routes(app, workbench)

    @app.get("/health")
    async def health() -> dict[str, bool]:
        return {"ok": True}

    @app.get("/api/forms")
    def fields() -> Response:
        return JSONResponse(forms())

    @app.get("/api/state")
    def state() -> Response:
        return JSONResponse(workbench.overview())

    @app.exception_handler(PlantsenseError)
    async def explain(_: Request, fault: PlantsenseError) -> Response:
        if isinstance(fault, OptionError):
            return JSONResponse({"detail": fault.problem, "field": fault.option}, 400)
        return error_response(400, workbench.folder.shortened(str(fault)))

    @app.exception_handler(Exception)
    async def admit(_: Request, fault: Exception) -> Response:
        return error_response(500, cause_of(fault))

    return app
