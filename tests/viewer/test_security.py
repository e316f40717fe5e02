import socket
from urllib.parse import urlsplit

import aiohttp
import psutil
import pytest

from tests.support.cli import vialscope
from tests.support.runs import building, loaded, png
from vialscope.records import USER
from vialscope.store.blobs import Blobs, digest_of

SVG = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'


@pytest.fixture
def folder(tmp_path):
    with building(tmp_path / "run") as run:
        arm, task = run.arm(), run.task("t")
        run.attempt(arm, task)
        run.attempt(arm, task, status="no_answer")
        run.store.blobs.put(SVG)
    return tmp_path / "run"


async def test_it_listens_on_loopback_and_answers_only_to_its_own_name(folder, open_site):
    site = await open_site(folder)
    port = urlsplit(site.url).port
    listening = [each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"]
    assert [address.ip for address in listening if address.port == port] == ["127.0.0.1"]

    for headers, status in [
        ({"Host": f"localhost:{port}"}, 200),
        ({"Origin": site.url}, 200),
        ({"Host": f"example.test:{port}"}, 403),
        ({"Host": "127.0.0.1.example.test"}, 403),
        ({"Origin": "http://example.test"}, 403),
        ({"Origin": "null"}, 403),
    ]:
        for path in ("/", f"/file?blob={digest_of(SVG)}"):
            async with site.session.get(site.url + path, headers=headers) as response:
                assert response.status == status, headers
                assert "default-src 'none'" in response.headers["Content-Security-Policy"]


async def test_only_a_browser_that_was_given_the_token_gets_in(folder, open_site):
    site, second = await open_site(folder), await open_site(folder)
    others_token = urlsplit(second.printed).query

    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as stranger:
        await stranger.get(second.printed)
        paths = (
            "/",
            "/?token=",
            "/?token=é",
            f"/?{others_token}",
            "/nowhere",
            f"/file?blob={digest_of(SVG)}",
        )
        for path in paths:
            async with stranger.get(site.url + path) as response:
                assert (response.status, "with its token" in await response.text()) == (403, True), path
        posted = {"data": {"verdict": "wrong"}, "headers": {"Origin": site.url}}
        assert (await stranger.post(f"{site.url}/verdict?id=a1", **posted)).status == 403
        assert USER not in loaded(folder).verdicts

        through_a_tunnel = {"Host": "localhost:9000"}
        assert (await stranger.get(site.printed, headers=through_a_tunnel)).status == 200
        assert (await stranger.get(f"{site.url}/tasks", headers=through_a_tunnel)).status == 200
    for each in (site, second):
        await each.html("/tasks")


async def test_a_verdict_needs_the_viewers_own_page_and_an_answer(folder, open_site):
    site = await open_site(folder)

    async def post(attempt, verdict, origin):
        address, headers = f"{site.url}/verdict?id={attempt}", {"Origin": origin} if origin else {}
        async with site.session.post(address, data={"verdict": verdict}, headers=headers) as response:
            return response.status

    for origin in (None, "null", "http://example.test", "http://127.0.0.1:1"):
        assert await post("a1", "wrong", origin) == 403
    for attempt, verdict in (("a1", "maybe"), ("a2", "right"), ("a9", "right")):
        assert await post(attempt, verdict, site.url) == 400
    assert USER not in loaded(folder).verdicts
    assert await post("a1", "wrong", site.url) == 200
    assert loaded(folder).verdicts[USER]["t", "4"].correct is False


async def test_only_plain_images_are_served_as_what_they_are(folder, open_site):
    site = await open_site(folder)
    for data, kind in ((png("t"), "image/png"), (SVG, "application/octet-stream")):
        async with site.session.get(f"{site.url}/file?blob={digest_of(data)}") as response:
            assert (response.content_type, await response.read()) == (kind, data)
            assert response.headers["X-Content-Type-Options"] == "nosniff"
            assert response.headers["Content-Security-Policy"].endswith("sandbox")
    assert "not an image" in await site.text(f"/thumbnail?blob={digest_of(SVG)}", 404)


async def test_nothing_outside_the_run_is_served(folder, open_site):
    outside = folder.parent / "private.png"
    outside.write_bytes(png("private"))
    link = Blobs(folder / "blobs").path(digest_of(png("private")))
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(outside)
    site = await open_site(folder)

    for path, cause in {
        f"/file?blob={link.name}": "outside the run",
        f"/thumbnail?blob={link.name}": "outside the run",
        "/file?blob=../../private.png": "not the name of a stored file",
        f"/file?run=..&blob={link.name}": "No run named '..'",
        "/assets/..%2Fserver.py": "no such page",
        "/attempt?id=a99": "no attempt 'a99'",
        "/task?id=nope": "no task 'nope'",
        "/attempts?subset=odd": "No attempts go by",
        "/attempts?subset=under_cap&value=much": "No attempts go by",
        "/attempts?arm=nope": "no arm 'nope'",
    }.items():
        assert cause in await site.text(path, 404), path


def test_a_taken_port_and_a_wrong_folder_are_named(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = vialscope("view", folder, "--port", port, expect=2)
    assert (refused.out, f"port {port} is taken" in refused.err) == ("", True)
    assert "not a run folder" in vialscope("view", folder.parent, "--port", 0, expect=2).err
