"""The driver's side: an actor for each sandbox, which reserves the sandbox's CPU and memory."""

import asyncio
import functools
from contextlib import suppress
from typing import Any

from vialscope.errors import FatalError, VialscopeError
from vialscope.sandbox.backends.base import Backend, Progress, in_daemon_thread
from vialscope.sandbox.backends.ray import cluster
from vialscope.sandbox.backends.ray.node import SandboxActor, prepare_node
from vialscope.sandbox.backends.registry import make_backend
from vialscope.sandbox.client.bootstrap import RunnerSettings
from vialscope.sandbox.client.pipes import Pipe
from vialscope.sandbox.errors import SandboxError
from vialscope.sandbox.resources import MB

_ACTOR_MB = 128  # the worker process beside each sandbox
_PLACEMENT_TRIES = 3
_CHECK_EVERY_S = 5
_CLOSE_S = 30
_DEATH_NOTICED_S = 30  # longer than Ray's health checks take to give a node up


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
    for _ in range(_DEATH_NOTICED_S):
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


class RayBackend(Backend):
    _capacity: int
    diagnose = staticmethod(cluster.diagnose)

    @property
    def _node_backend(self) -> Backend:
        return make_backend(
            self.name.partition(":")[2] or "docker",
            resources=self.resources,
            programs=self.programs,
            image=self.image,
            earlier_image_id=self.earlier_image_id,
        )

    @property
    def _memory_bytes(self) -> int:
        return (self.resources.memory_mb + _ACTOR_MB) * MB

    def _capacity_of(self, node: cluster.Node) -> int:
        return int(min(round(node.cpus / self.resources.cpus, 4), node.memory_bytes / self._memory_bytes))

    async def _usable_nodes(self) -> list[cluster.Node]:
        if nodes := [node for node in await asyncio.to_thread(cluster.live_nodes) if self._capacity_of(node)]:
            return nodes
        raise FatalError(
            f"No node of the Ray cluster has the {self.resources.cpus:g} CPUs and "
            f"{self._memory_bytes // MB:,} MB that a sandbox takes. "
            "Add a node, or lower them under [resources] in experiment.toml."
        )

    async def prepare(self, progress: Progress) -> dict[str, str]:
        await in_daemon_thread(lambda _: cluster.join(), progress)
        import ray

        nodes = await self._usable_nodes()
        progress(f"Preparing the sandbox on {len(nodes)} Ray nodes; one that lacks the image takes minutes.")
        prepared = await asyncio.gather(*(self._prepare_node(node, progress) for node in nodes))
        alive = {node: versions for node, versions in zip(nodes, prepared, strict=True) if versions}
        if not alive:
            raise FatalError("Every Ray node that could hold a sandbox has died.")
        self._capacity = sum(map(self._capacity_of, alive))
        reports = list(alive.values())
        seen = {key: {versions.get(key, "none") for versions in reports} for key in reports[0]}
        return {"ray": ray.__version__} | {key: ", ".join(sorted(versions)) for key, versions in seen.items()}

    async def _prepare_node(self, node: cluster.Node, progress: Progress) -> dict[str, str] | None:
        """Its versions, or None if it has died, which Ray takes some seconds to notice."""
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        there = NodeAffinitySchedulingStrategy(node.id, soft=False)
        task = ray.remote(prepare_node).options(num_cpus=0, scheduling_strategy=there, max_retries=0)
        try:
            versions, messages = await _result(task.remote(self._node_backend))
        except VialscopeError as error:
            raise FatalError(f"On the Ray node {node.address}: {error}") from error
        except OSError as error:
            if await _turns_out_dead(node):
                progress(f"The Ray node {node.address} has died; going on without it.")
                return None
            raise FatalError(
                f"The Ray node {node.address} failed ({error}). Each node needs this version of vialscope."
            ) from error
        for message in messages:
            progress(f"{node.address}: {message}")
        return dict(versions)

    def capacity(self) -> int:
        return self._capacity

    async def launch(self) -> tuple[Pipe, RunnerSettings]:
        for _ in range(_PLACEMENT_TRIES):
            try:
                return await self._place()
            except (OSError, FatalError) as error:  # one node's trouble, for all we know
                failure = error
                await self._usable_nodes()
        raise SandboxError(f"No Ray node could start a sandbox: {failure}")

    async def _place(self) -> tuple[Pipe, RunnerSettings]:
        options = {
            "num_cpus": self.resources.cpus,
            "memory": self._memory_bytes,
            "scheduling_strategy": "SPREAD",
        }
        actor = _actor_class().options(**options).remote()
        launching = asyncio.create_task(_result(actor.launch.remote(self._node_backend)))
        try:
            # It may wait long for room, but not for a node that no longer exists.
            while not (await asyncio.wait([launching], timeout=_CHECK_EVERY_S))[0]:
                await self._usable_nodes()
            return _ActorPipe(actor), launching.result()
        except BaseException:
            launching.cancel()
            await _ActorPipe(actor).kill()
            raise
