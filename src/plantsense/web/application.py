"""A web application that is guarded against other sites, and serves its own files."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from importlib.resources import files
from importlib.resources.abc import Traversable

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from plantsense.web import access

_MEDIA_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "svg": "image/svg+xml",
}


def guarded_app(
    own_files: Iterable[Traversable],
    largest_bodies: Mapping[str, int],
    token: str | None = None,
    policy: str = access.POLICY,
) -> FastAPI:
    """`largest_bodies` has the media types that a request may send, each with its most bytes."""
    app = FastAPI(openapi_url=None)
    served = {
        f"/{file.name}".replace("/index.html", "/"): file
        for file in (*files(__package__).joinpath("static").iterdir(), *own_files)
        if file.name.rpartition(".")[2] in _MEDIA_TYPES
    }
    for path, file in served.items():
        app.get(path)(_serving_file(file))

    @app.middleware("http")
    async def check_access(
        request: Request, answer: Callable[..., Awaitable[Response]]
    ) -> Response:
        is_public = request.scope["path"] in served
        refused = access.refusal(request, token, is_public, largest_bodies)
        response = error_response(*refused) if refused else await answer(request)
        for name, value in {**access.HEADERS, "Content-Security-Policy": policy}.items():
            response.headers.setdefault(name, value)
        return response

    @app.exception_handler(RequestValidationError)
    async def explain_query(_: Request, fault: RequestValidationError) -> Response:
        return error_response(400, fault.errors()[0]["msg"])

    return app


def error_response(code: int, text: str) -> Response:
    return JSONResponse({"detail": text}, code)


def _serving_file(file: Traversable) -> Callable[[], Awaitable[Response]]:
    content, kind = file.read_bytes(), _MEDIA_TYPES[file.name.rpartition(".")[2]]

    async def serve() -> Response:
        return Response(content, media_type=kind)

    return serve
