"""Routes that start runs, question their models, and hand out their files."""

import threading
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Body, FastAPI, Query, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from plantsense.workbench import questions, sites
from plantsense.workbench.runs import MODEL, REPORT, TUNING, Run, run_file
from plantsense.workbench.state import Workbench

Texts = Annotated[dict[str, str], Body(embed=True)]
_SAVED = {"psm": MODEL, "json": TUNING, "html": REPORT}
# A report runs its own scripts, so it is kept apart from the page and its routes.
_FRAMED = {
    "Content-Security-Policy": "sandbox allow-scripts allow-downloads; frame-ancestors 'self'"
}


class AcceptRequest(BaseModel):
    tags: list[str] = Field(default_factory=list)
    start: str = ""
    end: str = ""
    note: str = ""


def add_routes(app: FastAPI, workbench: Workbench) -> None:
    _add_starts(app, workbench)
    _add_answers(app, workbench)


def _add_starts(app: FastAPI, workbench: Workbench) -> None:
    runs, attempts = workbench.runs, workbench.attempts

    @app.post("/api/models/{model}/fit")
    def fit(model: str) -> Run:
        return attempts.fit(model, workbench.choices.of(model))

    @app.post("/api/runs/{number}/check")
    def check(number: int) -> Run:
        return attempts.check(runs[number], workbench.choices.of(runs[number].model))

    @app.post("/api/runs/{number}/accept")
    def accept(number: int, request: AcceptRequest) -> Run:
        return attempts.accept(runs[number], **request.model_dump())

    @app.post("/api/runs/{number}/states")
    def states(number: int, names: Texts) -> Run:
        return attempts.rename_states(runs[number], names)

    @app.post("/api/runs/{number}/cancel")
    def cancel(number: int) -> Run:
        workbench.worker.cancel(number)
        return runs[number]

    @app.post("/api/runs/{number}/delete")
    def delete(number: int, deleted: Annotated[bool, Body(embed=True)]) -> Run:
        workbench.worker.cancel(number)
        return runs.change(number, deleted=deleted)


def _add_answers(app: FastAPI, workbench: Workbench) -> None:
    runs, folder = workbench.runs, workbench.folder
    one_at_a_time = threading.Lock()  # A model is not made for several threads.

    @app.get("/api/runs/{number}/gains")
    def gains(number: int) -> dict[str, Any]:
        with one_at_a_time:
            return questions.gains(runs, number)

    @app.post("/api/runs/{number}/what-if")
    def what_if(number: int, changes: Texts, at: Texts) -> dict[str, Any]:
        with one_at_a_time:
            return questions.what_if(runs, number, changes, at)

    @app.get("/api/comparison")
    def comparison(run: Annotated[list[int], Query()]) -> dict[str, Any]:
        with one_at_a_time:
            return questions.comparison(runs, run)

    @app.post("/api/runs/{number}/site")
    def site(number: int) -> dict[str, Any]:
        with one_at_a_time:
            model, choices = (
                questions.model_of(runs, number),
                workbench.choices.of(runs[number].model),
            )
            return sites.write_site(folder, runs[number], model, choices)

    @app.get("/runs/{number}/report")
    def report(number: int) -> Response:
        return FileResponse(runs.file(number, REPORT), headers=_FRAMED, media_type="text/html")

    @app.get("/runs/{number}/file/{suffix}")
    def saved(number: int, suffix: Literal["psm", "json", "html"]) -> Response:
        return _download(runs.file(number, _SAVED[suffix]), runs[number])

    @app.post("/api/runs/{number}/export/{suffix}")
    def export(number: int, suffix: Literal["st", "xlsx", "csv"]) -> dict[str, str]:
        with one_at_a_time:
            questions.sensor_of(runs, number).export(
                folder.path(run_file(number, f"block.{suffix}"))
            )
        return {"download": f"runs/{number}/made/block.{suffix}"}

    @app.get("/runs/{number}/made/{name}")
    def made(
        number: int, name: Literal["block.st", "block.xlsx", "block.csv", "site.zip"]
    ) -> Response:
        return _download(runs.file(number, name), runs[number])


def _download(path: Path, run: Run) -> Response:
    name = f"{run.model}{'-check' * (run.task == 'check')}{path.suffix}"
    return FileResponse(path, filename=name, media_type="application/octet-stream")
