"""What keeps other sites, and whatever an agent wrote, from acting through the viewer."""

import re

from aiohttp import web
from aiohttp.typedefs import Handler

# With any port, since an SSH tunnel may use another.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.ASCII | re.IGNORECASE)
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
async def own_origin_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
    if not _LOOPBACK.fullmatch(host):
        raise web.HTTPForbidden(text="The viewer answers only as 127.0.0.1 or localhost.")
    is_reading = request.method in ("GET", "HEAD")
    if origin != f"http://{host}" and not (is_reading and origin is None):
        raise web.HTTPForbidden(text="The viewer answers only its own pages.")
    return await handler(request)


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
