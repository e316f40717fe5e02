"""A back end whose sandboxes do nothing."""

import asyncio
import random

from vialscope.sandbox.errors import SandboxError


async def pause(turns):
    """Counted in turns of the event loop, so that a seed gives one order of events on any machine."""
    for _ in range(turns):
        await asyncio.sleep(0)


class CountingBackend:
    """Sandboxes that do nothing, so that the pool's every move can be counted."""

    def __init__(self, capacity=100, seed=0):
        self._capacity, self.random = capacity, random.Random(seed)
        self.sandboxes, self.starts, self.most_alive = [], 0, 0
        self.broken = False
        self.may_close = asyncio.Event()
        self.may_close.set()

    def capacity(self):
        return self._capacity

    async def prepare(self, progress):
        return {}

    def alive(self):
        return [sandbox for sandbox in self.sandboxes if sandbox.state == "alive"]

    async def start(self):
        self.starts += 1
        await pause(self.random.randint(1, 10))
        if self.broken:
            raise SandboxError("no start")
        self.sandboxes.append(IdleSandbox(self))
        self.most_alive = max(self.most_alive, len(self.alive()))
        return self.sandboxes[-1]


class IdleSandbox:
    def __init__(self, backend):
        self.backend, self.state = backend, "alive"

    async def responds(self):
        await asyncio.sleep(0)
        return self.state == "alive"

    async def close(self):
        self.state = "closing"
        await self.backend.may_close.wait()
        self.state = "closed"
