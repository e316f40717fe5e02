import asyncio
import os
from contextlib import suppress

import pytest

from tests.support.idle_sandboxes import CountingBackend, pause
from tests.support.sandboxes import containers_of, eventually, prepared_backend
from vialscope.sandbox.backends.docker import engine
from vialscope.sandbox.errors import SandboxError
from vialscope.sandbox.pool import SandboxPool


@pytest.mark.parametrize(("size", "capacity"), [(4, 100), (4, 6), (8, 3), (1, 1)])
async def test_the_pool_keeps_to_its_bounds_and_starts_no_sandbox_in_vain(size, capacity):
    backend, lent, in_use, most_in_use = CountingBackend(capacity), [], set(), 0

    async def attempt():
        nonlocal most_in_use
        async with pool.sandbox() as sandbox:
            lent.append(sandbox)
            in_use.add(sandbox)
            most_in_use = max(most_in_use, len(in_use))
            await pause(50)
            in_use.remove(sandbox)

    async with SandboxPool(backend, size, 30) as pool:
        await asyncio.gather(*(attempt() for _ in range(30)))
    assert len(set(lent)) == backend.starts == 30
    assert most_in_use == min(size, capacity)
    assert backend.most_alive == min(2 * size, capacity)
    assert {sandbox.state for sandbox in backend.sandboxes} == {"closed"}


async def test_a_pool_that_may_keep_none_ahead_holds_only_the_sandboxes_in_use():
    backend = CountingBackend()
    async with SandboxPool(backend, 4, 10, most_ahead=0) as pool:
        async with pool.sandbox():
            await pause(100)
        await pause(100)
        assert (backend.starts, backend.alive()) == (1, [])


async def test_warm_sandboxes_follow_what_is_expected():
    backend = CountingBackend()
    async with SandboxPool(backend, 4, 2) as pool:
        await eventually(lambda: len(backend.alive()) == 2)
        pool.expect(10)
        await eventually(lambda: len(backend.alive()) == 4)
        pool.expect(-11)
        await eventually(lambda: len(backend.alive()) == 1)
        for _ in range(2):  # the second was not expected, and still gets one
            async with pool.sandbox() as sandbox:
                assert sandbox.state == "alive"
    assert backend.starts == 5


async def test_a_caller_does_not_wait_for_teardown_but_the_exit_does():
    backend = CountingBackend()
    backend.may_close.clear()
    async with SandboxPool(backend, 1, 2) as pool:
        for _ in range(2):
            async with pool.sandbox():
                pass
        assert backend.sandboxes[0].state == "closing"
        asyncio.get_running_loop().call_later(0.05, backend.may_close.set)
    assert [sandbox.state for sandbox in backend.sandboxes] == ["closed", "closed"]


async def test_a_failed_start_reaches_only_someone_who_is_waiting_for_it():
    backend = CountingBackend()
    backend.broken = True
    async with SandboxPool(backend, 3, 100) as pool:
        await pause(500)
        assert backend.starts == 3
        with pytest.raises(SandboxError, match="no start"):
            async with pool.sandbox():
                pass
        backend.broken = False
        async with pool.sandbox() as sandbox:
            assert sandbox.state == "alive"


@pytest.mark.parametrize("seed", range(10))
async def test_cancellations_deaths_and_failures_strand_nobody_and_leak_nothing(seed):
    backend = CountingBackend(capacity=4, seed=seed)
    dice = backend.random

    async def use_a_sandbox():
        with suppress(SandboxError):
            async with pool.sandbox():
                await pause(5)

    async def attempt():
        await pause(dice.randrange(250))
        backend.broken = dice.random() < 0.2
        if dice.random() < 0.2 and backend.alive():
            dice.choice(backend.alive()).state = "dead"
        user = asyncio.create_task(use_a_sandbox())
        if patience := dice.choice([1, 5, 15, None]):
            await pause(patience)
            user.cancel()
        await asyncio.wait([user])
        assert user.cancelled() or user.exception() is None

    async with asyncio.timeout(30), SandboxPool(backend, 3, dice.choice([0, 60, 200])) as pool:
        await asyncio.gather(*(attempt() for _ in range(60)))
    assert backend.most_alive <= 4
    assert {sandbox.state for sandbox in backend.sandboxes} == {"closed"}


@pytest.mark.docker
async def test_a_warm_container_that_died_is_replaced_and_none_is_left():
    async with SandboxPool(await prepared_backend("docker"), 1, 5) as pool:
        await eventually(lambda: pool._warm)
        engine.connect().kill(containers_of(os.getpid())[0]["Id"])
        for _ in range(2):
            async with pool.sandbox() as sandbox:
                assert (await sandbox.run("ls; touch used; echo fresh", deadline_s=30)).output == "fresh\n"
    assert containers_of(os.getpid()) == []
