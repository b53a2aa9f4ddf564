"""Who may ask the page what."""

from collections.abc import Mapping
from hmac import compare_digest
from urllib.parse import urlsplit

from fastapi import Request

from plantsense.connections.security import is_loopback

JSON = "application/json"
POLICY = "default-src 'self'; frame-ancestors 'none'; form-action 'none'"
HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def refusal(
    request: Request, token: str | None, is_public: bool, largest_bodies: Mapping[str, int]
) -> tuple[int, str] | None:
    """The HTTP status and the reason, if a request must be refused."""
    headers = request.headers
    if token is None and not is_loopback(_host_name(headers.get("host", ""))):
        # Another site can point a name of its own at this machine, and so read the page.
        return 403, "Without a token, the page answers only as localhost."
    given = headers.get("authorization", "").encode()
    if token and not is_public and not compare_digest(given, f"Bearer {token}".encode()):
        return 401, "Give the page's token."
    if request.method in ("GET", "HEAD"):
        return None
    # A browser lets no other site send these types without asking first, which is never granted.
    if not _is_same_site(request):
        return 403, "Requests from other sites are refused."
    most = largest_bodies.get(headers.get("content-type", "").partition(";")[0].strip())
    if most is None:
        return 415, f"Send the request as {' or '.join(largest_bodies)}."
    length = headers.get("content-length", "")
    if "transfer-encoding" in headers or not length.isdecimal() or int(length) > most:
        return 413, f"The request must state its length, of at most {most:,} bytes."
    return None


def _is_same_site(request: Request) -> bool:
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    origin = request.headers.get("origin")
    return origin is None or origin.partition("://")[2] == request.headers.get("host")


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""
