import asyncio
import html
import re
import shutil
from contextlib import AsyncExitStack

import aiohttp
import pytest
from playwright.sync_api import expect, sync_playwright

from vialscope.viewer.server import serving
from vialscope.viewer.state.snapshot import ViewOptions

expect.set_options(timeout=45_000)


class Site:
    def __init__(self, url, session):
        self.printed, self.url, self.session = url, url.partition("/?")[0], session

    async def html(self, path, status=200):
        async with self.session.get(self.url + path) as response:
            assert response.status == status, await response.text()
            return await response.text()

    async def settled(self, path):
        """Once no part of the page is on its way."""
        while "data-waiting" in (page := await self.html(path)):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        return page

    async def text(self, path, status=200):
        page = await (self.settled(path) if status == 200 else self.html(path, status))
        return " ".join(html.unescape(re.sub("<[^>]*>", "", re.sub("</(dt|td|th)>", " ", page))).split())

    async def attempts(self, path):
        """The ids that a page links to."""
        return re.findall(r'href="/attempt\?run=[^&]*&amp;id=(a\d+)', await self.settled(path))


@pytest.fixture
async def open_site(monkeypatch):
    # Figures take seconds to draw, and the browser's tests look at them.
    monkeypatch.setattr("vialscope.analysis.figures.draw.draw", lambda report: [])
    async with AsyncExitStack() as stack:
        # One jar for all of a test's viewers, as in a browser. `unsafe` lets 127.0.0.1 set a cookie.
        browser = aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True))
        await stack.enter_async_context(browser)

        async def open_site(*folders, **options):
            address = await stack.enter_async_context(serving(folders, 0, ViewOptions(**options)))
            async with browser.get(address) as response:
                assert response.status == 200
            return Site(address, browser)

        yield open_site


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )


@pytest.fixture
def page(browser):
    """After the test: no script failed or was blocked, and every request was to the viewer's own routes."""
    page = browser.new_page(viewport={"width": 1280, "height": 700})
    page.set_default_timeout(60_000)
    requests, faults = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    yield page
    page.close()
    routes = r"http://127\.0\.0\.1:\d+/($|\?token|assets/|(audit|tasks?|attempts?|file|thumbnail|figure|verdict|check|compare|find)\b)"
    assert requests
    assert [url for url in requests if not re.match(routes, url) and not url.startswith("file:")] == []
    assert faults == []
