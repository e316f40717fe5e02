"""The viewer's routes, served on loopback."""

import asyncio
import errno
import os
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from vialscope.errors import InputError, VialscopeError
from vialscope.harness.revising.user_verdicts import record_blind_verdict, record_own_verdict
from vialscope.store.folder import open_run
from vialscope.store.store import Store
from vialscope.viewer import security
from vialscope.viewer.pages.attempt import address_within, attempt_page
from vialscope.viewer.pages.attempts import attempts_page
from vialscope.viewer.pages.blind_check import answer_on, blind_check_page
from vialscope.viewer.pages.compare import compare_page
from vialscope.viewer.pages.context import PageContent, PageContext
from vialscope.viewer.pages.find import find_page
from vialscope.viewer.pages.grid import grid_page
from vialscope.viewer.pages.overview import audit_page, overview_page
from vialscope.viewer.pages.task import task_page
from vialscope.viewer.pages.templating import environment
from vialscope.viewer.state.runs import Runs
from vialscope.viewer.state.snapshot import ViewOptions
from vialscope.viewer.state.stored_files import RunFiles, image_type, thumbnail
from vialscope.viewer.urls import address

_HOST = "127.0.0.1"
_RUNS = web.AppKey("runs", Runs)
_DECODING = web.AppKey("decoding", asyncio.Semaphore)
_WRITING = web.AppKey("writing", asyncio.Lock)
_PAGES = {
    "/": overview_page,
    "/audit": audit_page,
    "/tasks": grid_page,
    "/task": task_page,
    "/attempts": attempts_page,
    "/attempt": attempt_page,
    "/compare": compare_page,
    "/find": find_page,
    "/check": blind_check_page,
}
_ASSETS = Path(__file__).parent / "assets"
_ASSET_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_NEVER_CHANGES = {"Cache-Control": "private, max-age=31536000, immutable"}


@asynccontextmanager
async def serving(folders: Sequence[Path], port: int, options: ViewOptions) -> AsyncIterator[str]:
    """Gives the viewer's address, with its token, once the runs are read and every page is ready to open."""
    with closing(_listen(port)) as listener, closing(Runs(folders, options)) as runs:
        await runs.load()
        for template in environment().list_templates(extensions=["html"]):
            environment().get_template(template)  # compiled now, so that no first visit pays for it
        token = secrets.token_urlsafe(24)
        # An address holds a task's id or an arm's name, which may be long.
        runner = web.AppRunner(
            _application(runs, token),
            access_log=None,
            shutdown_timeout=1,
            max_line_size=2**17,
            max_field_size=2**17,
        )
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield f"http://{_HOST}:{listener.getsockname()[1]}/?token={token}"
        finally:
            await runner.cleanup()


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_HOST, port))
    except OSError as error:
        why = (
            "is taken"
            if error.errno == errno.EADDRINUSE
            else f"can't be used ({os.strerror(error.errno or 0)})"
        )
        raise InputError(f"port {port} {why}; give --port another, or 0 for any free one") from None


def _application(runs: Runs, token: str) -> web.Application:
    application = web.Application(middlewares=[security.guard, _error_pages])
    application[_RUNS], application[_DECODING] = runs, asyncio.Semaphore(2)
    application[_WRITING], application[security.TOKEN] = asyncio.Lock(), token
    application.on_response_prepare.append(security.add_headers)
    application.add_routes(
        [
            *(web.get(path, _page_handler(page)) for path, page in _PAGES.items()),
            *(
                web.get(f"/assets/{file.name}", _asset_handler(file))
                for file in _ASSETS.iterdir()
                if file.suffix in _ASSET_TYPES
            ),
            web.get("/file", _file),
            web.get("/thumbnail", _thumbnail),
            web.get("/figure", _figure),
            web.post("/verdict", _verdict),
            web.post("/check", _blind_verdict),
        ]
    )
    return application


def _context(request: web.Request) -> PageContext:
    runs = request.app[_RUNS]
    return PageContext(runs, request.query, runs.live())


def _folder(request: web.Request) -> Path:
    runs = request.app[_RUNS]
    return runs.folders[runs.named(request.query.get("run"))]


@web.middleware
async def _error_pages(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPNotFound:
        status, message = 404, "there is no such page"
    except (VialscopeError, OSError) as error:
        for_bad_input = 400 if request.method == "POST" else 404
        status, message = for_bad_input if isinstance(error, InputError) else 500, str(error)
    page = PageContent("problem.html", "That didn't work", {"message": message})
    return web.Response(status=status, text=page.render(_context(request)), content_type="text/html")


def _page_handler(make: Callable[[PageContext], Awaitable[PageContent]]) -> Handler:
    """An open page asks again with its ETag, and is sent nothing until something has changed."""

    async def handle(request: web.Request) -> web.Response:
        context = _context(request)
        etag = f'"{context.runs.etag()}"'
        if request.headers.get("If-None-Match") == etag:
            return web.Response(status=304)
        return web.Response(text=(await make(context)).render(context, etag), content_type="text/html")

    return handle


def _asset_handler(file: Path) -> Handler:
    body = file.read_bytes()

    async def handle(request: web.Request) -> web.Response:
        return web.Response(body=body, content_type=_ASSET_TYPES[file.suffix], charset="utf-8")

    return handle


async def _file(request: web.Request) -> web.Response:
    data = await asyncio.to_thread(RunFiles(_folder(request)).get, request.query.get("blob", ""))
    kind = image_type(data)
    headers = security.INERT | _NEVER_CHANGES | ({} if kind else {"Content-Disposition": "attachment"})
    return web.Response(body=data, content_type=kind or "application/octet-stream", headers=headers)


async def _thumbnail(request: web.Request) -> web.Response:
    async with request.app[_DECODING]:
        data = await asyncio.to_thread(thumbnail, _folder(request), request.query.get("blob", ""))
    return web.Response(body=data, content_type="image/jpeg", headers=security.INERT | _NEVER_CHANGES)


async def _figure(request: web.Request) -> web.Response:
    for drawing in request.app[_RUNS].figures.value:
        if drawing.name == request.query.get("name"):
            return web.Response(
                body=drawing.files["svg"], content_type="image/svg+xml", headers=security.INERT
            )
    raise web.HTTPNotFound


async def _verdict(request: web.Request) -> web.Response:
    context, attempt_id = _context(request), request.query.get("id", "")
    await _save_verdict(request, lambda store, *given: record_own_verdict(store, attempt_id, *given))
    raise web.HTTPSeeOther(address_within(context, (context.run, attempt_id)) + "#outcome")


async def _blind_verdict(request: web.Request) -> web.Response:
    context = _context(request)
    answer = answer_on(context)
    await _save_verdict(request, lambda store, *given: record_blind_verdict(store, answer, *given))
    raise web.HTTPSeeOther(address("/check", run=context.run))


async def _save_verdict(request: web.Request, record: Callable[[Store, bool, str], object]) -> None:
    form, folder = await request.post(), _folder(request)
    verdict, note = form.get("verdict"), form.get("note", "")
    if verdict not in ("right", "wrong") or not isinstance(note, str):
        raise InputError("a verdict is either right or wrong, and its note is text")

    def save() -> None:
        with open_run(folder, "annotate") as store:
            record(store, verdict == "right", note.strip())

    async with request.app[_WRITING]:  # or the two requests of a double click would not see each other
        await asyncio.to_thread(save)
