import asyncio
import html
import re
from contextlib import AsyncExitStack

import aiohttp
import pytest

from vialscope.viewer.server import serving
from vialscope.viewer.state.snapshot import ViewOptions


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
