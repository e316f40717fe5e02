"""What runs on a node: an ordinary back end, whose pipe an actor holds for the driver."""

import asyncio

from vialscope.sandbox.backends.base import Backend
from vialscope.sandbox.client.bootstrap import RunnerSettings
from vialscope.sandbox.client.pipes import Pipe


def prepare_node(backend: Backend) -> tuple[dict[str, str], list[str]]:
    """Its versions, and its messages of progress."""
    messages: list[str] = []
    return asyncio.run(backend.prepare(messages.append)), messages


class SandboxActor:
    """Ray ends an actor when its driver is gone; the pipe then closes, which ends the sandbox."""

    def __init__(self) -> None:
        self._pipe: Pipe | None = None
        self._launching = asyncio.Lock()
        self._receiving: asyncio.Task[bytes] | None = None

    async def launch(self, backend: Backend) -> RunnerSettings:
        async with self._launching:
            await backend.prepare(lambda _: None)  # quick, unless this node has only just joined
            self._pipe, settings = await backend.launch()
            return settings

    async def send(self, data: bytes) -> None:
        if self._pipe:
            await self._pipe.send(data)

    async def receive(self) -> bytes:
        if not self._pipe:
            return b""
        self._receiving = asyncio.create_task(self._pipe.receive())
        await asyncio.wait([self._receiving])
        return b"" if self._receiving.cancelled() else self._receiving.result()

    async def close(self) -> str:
        async with self._launching:
            pipe, self._pipe = self._pipe, None
            if self._receiving:  # the driver has stopped waiting for it, but that does not reach here
                self._receiving.cancel()
                await asyncio.wait([self._receiving])
            return await pipe.close() if pipe else ""
