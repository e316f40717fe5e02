import asyncio
from contextlib import AsyncExitStack
from types import SimpleNamespace

from tests.support.idle_sandboxes import CountingBackend, pause
from vialscope.harness.running import sandboxes


async def test_many_models_and_kinds_of_sandbox_keep_to_one_machines_memory(monkeypatch):
    machine = CountingBackend(capacity=2)
    agents = [
        SimpleNamespace(in_sandbox=True, image=None, programs=held) for held in ({}, {"codex": "1.0.0"})
    ]
    arms = [
        SimpleNamespace(agent=agent, earlier_image_id=None, arm=SimpleNamespace(label=model))
        for agent in agents
        for model in "abcd"
    ]
    monkeypatch.setattr(
        sandboxes, "backends_for", lambda plan: dict.fromkeys(map(sandboxes.kind_for, arms), machine)
    )
    to_do = [SimpleNamespace(arm_plan=arm) for arm in arms * 3]
    run = sandboxes.SandboxPools(SimpleNamespace(arms=arms, concurrency=lambda arm: 8), to_do)

    async def attempt(planned):
        async with run.sandbox(planned.arm_plan):
            await pause(30)

    async with AsyncExitStack() as stack:
        await run.open(stack, print)
        await asyncio.gather(*map(attempt, to_do))
    assert (machine.starts, machine.most_alive) == (24, 2)
