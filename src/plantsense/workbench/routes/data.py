"""Routes that take files in, and show what is in them."""

from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from starlette.requests import ClientDisconnect

from plantsense.errors import PlantsenseError, unknown_name
from plantsense.fleet.settings import FILES
from plantsense.reports.rendering import figure_json
from plantsense.workbench import periods, previews
from plantsense.workbench.choices import set_choice
from plantsense.workbench.state import Workbench
from plantsense.workbench.tables import ROLES
from plantsense.workbench.trends import Layout, TrendView

UPLOAD, LARGEST_UPLOAD = "application/octet-stream", 20_000_000_000
Pixels = Annotated[int, Query(ge=50, le=8000)]
Clock = Annotated[float, Query(ge=-6e13, le=2e14)]  # within the years that a date can have


def add_routes(app: FastAPI, workbench: Workbench) -> None:
    folder, tables = workbench.folder, workbench.tables

    @app.put("/api/files")
    async def upload(name: str, request: Request) -> dict[str, str]:
        size = int(request.headers["content-length"])
        try:
            return {"name": await folder.receive(name, size, request.stream())}
        except ClientDisconnect:
            raise PlantsenseError(f"Only a part of {name} arrived.") from None

    @app.get("/api/models/{model}/preview/{role}")
    def preview(model: str, role: str, answer: int | None = None) -> dict[str, Any]:
        """As the files are read now, or as they would be with one of the reader's answers."""
        if role not in ROLES:
            raise unknown_name("role", role, ROLES)
        choices, prefix = workbench.choices.of(model), f"{role}_reading." * (role != FILES.key)

        def preview_or_question() -> dict[str, Any]:
            try:
                return previews.preview(tables.of(choices, role))
            except PlantsenseError as fault:
                return previews.question(fault, prefix, folder)

        shown = preview_or_question()
        if answer is None or not 0 <= answer < len(shown.get("answers", ())):
            return shown
        for key, value in shown["answers"][answer]["set"].items():
            set_choice(choices, key, value)
        return preview_or_question()

    @app.get("/api/models/{model}/findings")
    def findings(model: str) -> dict[str, Any]:
        return previews.findings(workbench.data_of(model).plant)

    @app.get("/api/models/{model}/tags")
    def tags(model: str) -> dict[str, Any]:
        data = workbench.data_of(model)
        return data.overview() | periods.marks(data)

    @app.get("/api/models/{model}/trend")
    def trend(
        model: str,
        tag: Annotated[list[str], Query()],
        layout: Layout,
        start: Clock,
        end: Clock,
        width: Pixels,
        height: Pixels,
    ) -> Response:
        view = TrendView(workbench.data_of(model), tag, start, end, width, height)
        return Response(figure_json(view.figure(layout)), media_type="application/json")
