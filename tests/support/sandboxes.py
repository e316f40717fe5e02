"""Real sandboxes for tests.

`ensure_image("codex")` makes sure that the engine holds a sandbox image with those agents. It builds on
VIALSCOPE_TEST_BASE and VIALSCOPE_TEST_NETWORK where they are set, as `.ci/docker-engine start` does.
"""

import asyncio
import functools
import os
import time
from contextlib import asynccontextmanager, closing

from vialscope.agents.registry import parse_programs
from vialscope.sandbox.backends.docker import engine, images
from vialscope.sandbox.backends.docker.orphans import OWNER_LABEL
from vialscope.sandbox.backends.registry import make_backend


@functools.cache
def ensure_image(*agents):
    """The image's tag. Builds take a lock, so parallel workers make it once."""
    base, network = os.environ.get("VIALSCOPE_TEST_BASE"), os.environ.get("VIALSCOPE_TEST_NETWORK")
    with closing(engine.connect()) as api:
        return images.ensure(api, parse_programs(agents), print, base=base, network=network).tag


async def prepared_backend(name, **settings):
    if name in ("docker", "ray") and "image" not in settings:
        ensure_image(*(f"{program.name}@{program.version}" for program in settings.get("programs", ())))
    backend = make_backend(name, **settings)
    await backend.prepare(print)
    return backend


@asynccontextmanager
async def open_sandbox(name, **settings):
    sandbox = await (await prepared_backend(name, **settings)).start()
    try:
        yield sandbox
    finally:
        await sandbox.close()


def containers_of(pid):
    """The containers, in any state, that a process has made. Other tests share the engine."""
    with closing(engine.connect()) as api:
        sandboxes = api.containers(all=True, filters={"label": OWNER_LABEL})
    return [sandbox for sandbox in sandboxes if f"/{pid}/" in sandbox["Labels"][OWNER_LABEL]]


async def eventually(condition, within_s=120):
    """The limit only turns a hang into a failure, so keep it far above what a swamped machine needs."""
    give_up = time.monotonic() + within_s
    while not (met := condition()):
        assert time.monotonic() < give_up, f"still not so after {within_s} s"
        await asyncio.sleep(0.05)
    return met
