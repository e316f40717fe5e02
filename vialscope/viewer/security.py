"""What keeps other users, other sites, and whatever an agent wrote, from acting through the viewer."""

import re
import secrets

from aiohttp import web
from aiohttp.typedefs import Handler

TOKEN = web.AppKey("token", str)

# With any port, since an SSH tunnel may use another.
_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::(\d{1,5}))?", re.ASCII | re.IGNORECASE)
_POLICY = "Content-Security-Policy"
_HEADERS = {
    _POLICY: (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
# For a file that is opened by itself: it may run nothing and load nothing.
INERT = {_POLICY: "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; sandbox"}


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Lets through only the viewer's own pages, in a browser that was given its token."""
    host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
    if not (loopback := _LOOPBACK.fullmatch(host)):
        raise web.HTTPForbidden(text="The viewer answers only as 127.0.0.1 or localhost.")
    is_reading = request.method in ("GET", "HEAD")
    if origin != f"http://{host}" and not (is_reading and origin is None):
        raise web.HTTPForbidden(text="The viewer answers only its own pages.")
    # A browser shares cookies among a host's ports, so each viewer's is named for the port in the address.
    token, cookie = request.app[TOKEN], f"vialscope-{loopback[1] or 80}"
    if _matches(request.cookies.get(cookie), token):
        return await handler(request)
    if not _matches(request.query.get("token"), token):
        raise web.HTTPForbidden(
            text="Open the address that `vialscope view` printed, with its token. Each start has a new one."
        )
    try:
        response = await handler(request)
    except web.HTTPRedirection as redirect:
        redirect.set_cookie(cookie, token, httponly=True, samesite="Lax")
        raise
    response.set_cookie(cookie, token, httponly=True, samesite="Lax")
    return response


def _matches(given: str | None, token: str) -> bool:
    return given is not None and given.isascii() and secrets.compare_digest(given, token)


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
