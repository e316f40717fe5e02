"""The driver's side: an actor for each sandbox, which reserves the sandbox's CPU and memory."""

import asyncio
import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from vialscope.errors import FatalError, VialscopeError
from vialscope.sandbox.backends.ray import cluster
from vialscope.sandbox.backends.ray.node import NodeReport, SandboxActor, prepare_node
from vialscope.sandbox.backends.spec import SandboxSpec
from vialscope.sandbox.launch import Pipe, RunnerSettings
from vialscope.sandbox.protocol import Sandbox, SandboxError
from vialscope.sandbox.resources import MB
from vialscope.sandbox.sandbox import RunnerSandbox
from vialscope.sandbox.threads import interruptibly

_ACTOR_MB = 128  # the worker process beside each sandbox
_PLACEMENTS = 3
_CHECK_EVERY_S = 5
_CLOSE_S = 30
_NOTICE_S = 30  # longer than Ray's health checks take to give a node up


async def _result(reference: Any) -> Any:
    """A remote call's value. Our own errors come back as they were; Ray's become ConnectionError."""
    from ray.exceptions import RayError

    try:
        return await reference
    except RayError as error:
        cause = getattr(error, "cause", None)
        if isinstance(cause, VialscopeError | OSError):
            raise cause from None
        lines = str(cause or error).strip().splitlines() or [type(error).__name__]
        raise ConnectionError(lines[-1].rstrip(".")) from error


async def _turns_out_dead(node: cluster.Node) -> bool:
    for _ in range(_NOTICE_S):
        if node.id not in {each.id for each in await asyncio.to_thread(cluster.live_nodes)}:
            return True
        await asyncio.sleep(1)
    return False


class _ActorPipe:
    def __init__(self, actor: Any) -> None:
        self._actor = actor

    async def send(self, data: bytes) -> None:
        await _result(self._actor.send.remote(data))

    async def receive(self) -> bytes:
        return bytes(await _result(self._actor.receive.remote()))

    async def close(self) -> str:
        try:
            with suppress(OSError):  # a timeout is one too
                return str(await asyncio.wait_for(_result(self._actor.close.remote()), _CLOSE_S))
            return ""
        finally:
            await self.kill()

    async def kill(self) -> None:
        import ray

        await asyncio.to_thread(ray.kill, self._actor)


@functools.cache
def _actor_class() -> Any:
    import ray

    return ray.remote(enable_task_events=False)(SandboxActor)  # type: ignore[call-overload]


class RayBackend:
    isolated = True

    def __init__(self, name: str, spec: SandboxSpec) -> None:
        self.name = name
        self._spec = spec
        self._cpus = spec.resources.cpus
        self._memory_bytes = (spec.resources.memory_mb + _ACTOR_MB) * MB
        self._capacity = 1

    def _room_on(self, node: cluster.Node) -> int:
        return int(min(round(node.cpus / self._cpus, 4), node.memory_bytes / self._memory_bytes))

    async def _fit_nodes(self) -> list[cluster.Node]:
        if nodes := [node for node in await asyncio.to_thread(cluster.live_nodes) if self._room_on(node)]:
            return nodes
        raise FatalError(
            f"No node of the Ray cluster has the {self._cpus:g} CPUs and {self._memory_bytes // MB:,} MB "
            "that a sandbox takes. Add a node, or lower them under [resources] in experiment.toml."
        )

    async def prepare(self, progress: Callable[[str], None]) -> dict[str, str]:
        await interruptibly(lambda _: cluster.join(), progress)
        import ray

        nodes = await self._fit_nodes()
        progress(f"Preparing the sandbox on {len(nodes)} Ray nodes; one that lacks the image takes minutes.")
        prepared = await asyncio.gather(*(self._prepare_node(node, progress) for node in nodes))
        reports = [report for report in prepared if report]
        if not reports:
            raise FatalError("Every Ray node that could hold a sandbox has died.")
        self._capacity = sum(
            self._room_on(node) for node, report in zip(nodes, prepared, strict=True) if report
        )
        seen = {key: {report.versions.get(key, "none") for report in reports} for key in reports[0].versions}
        return {"ray": ray.__version__} | {key: ", ".join(sorted(versions)) for key, versions in seen.items()}

    async def _prepare_node(self, node: cluster.Node, progress: Callable[[str], None]) -> NodeReport | None:
        """None for a node that has died, which Ray takes some seconds to notice."""
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        there = NodeAffinitySchedulingStrategy(node.id, soft=False)
        task = ray.remote(prepare_node).options(num_cpus=0, scheduling_strategy=there, max_retries=0)
        try:
            report: NodeReport = await _result(task.remote(self._spec))
        except VialscopeError as error:
            raise FatalError(f"On the Ray node {node.address}: {error}") from error
        except OSError as error:
            if await _turns_out_dead(node):
                progress(f"The Ray node {node.address} has died; going on without it.")
                return None
            raise FatalError(
                f"The Ray node {node.address} failed ({error}). Each node needs this version of vialscope."
            ) from error
        for message in report.messages:
            progress(f"{node.address}: {message}")
        return report

    def capacity(self) -> int:
        return self._capacity

    async def start(self) -> Sandbox:
        return await RunnerSandbox.start(self)

    async def launch(self) -> tuple[Pipe, RunnerSettings]:
        for _ in range(_PLACEMENTS):
            try:
                return await self._place()
            except (OSError, FatalError) as error:  # one node's trouble, for all we know
                failure = error
                await self._fit_nodes()
        raise SandboxError(f"No Ray node could start a sandbox: {failure}")

    async def _place(self) -> tuple[Pipe, RunnerSettings]:
        options = {"num_cpus": self._cpus, "memory": self._memory_bytes, "scheduling_strategy": "SPREAD"}
        actor = _actor_class().options(**options).remote()
        launching = asyncio.create_task(_result(actor.launch.remote(self._spec)))
        try:
            # It may wait long for room, but not for a node that no longer exists.
            while not (await asyncio.wait([launching], timeout=_CHECK_EVERY_S))[0]:
                await self._fit_nodes()
            return _ActorPipe(actor), launching.result()
        except BaseException:
            launching.cancel()
            await _ActorPipe(actor).kill()
            raise
