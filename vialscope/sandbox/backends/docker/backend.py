"""The default back end: a locked-down container for each sandbox."""

import asyncio
import functools
import socket
import sys
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from docker import APIClient
from docker.errors import APIError
from docker.types import LogConfig, Ulimit

from vialscope.errors import FatalError
from vialscope.sandbox.backends.docker import images, orphans
from vialscope.sandbox.backends.docker.engine import ENGINE_ERRORS, connect, explain, in_thread
from vialscope.sandbox.backends.docker.pipe import ContainerPipe, plain_socket
from vialscope.sandbox.launch import PYTHON_ARGUMENTS, Pipe, RunnerSettings, command_environment
from vialscope.sandbox.programs import COMMANDS, VERSION
from vialscope.sandbox.protocol import Sandbox, SandboxError
from vialscope.sandbox.resources import HOME, MB, TASK_DIR, USER_ID, Resources
from vialscope.sandbox.sandbox import RunnerSandbox
from vialscope.sandbox.threads import interruptibly

ENGINE_RESTART_S = 90.0
_STARTS_AT_ONCE = 8  # more only makes each one slower
_LIMITS = {"MemoryLimit": "memory", "CpuCfsQuota": "CPU", "PidsLimit": "processes"}


@dataclass(frozen=True)
class _Prepared:
    api: APIClient
    image: images.SandboxImage
    owner: orphans.ContainerOwner
    engine_version: str
    capacity: int
    cpus: float | None  # None where the engine can't limit them


class DockerBackend:
    name = "docker"
    isolated = True

    def __init__(
        self,
        resources: Resources,
        image: str | None,
        programs: Mapping[str, str],
        base: str | None,
        earlier_image_id: str | None = None,
    ) -> None:
        self._resources, self._image, self._programs, self._base = resources, image, programs, base
        self._earlier_image_id = earlier_image_id
        self._prepared: _Prepared | None = None
        self._starts = threading.Semaphore(_STARTS_AT_ONCE)

    async def prepare(self, progress: Callable[[str], None]) -> dict[str, str]:
        prepared = self._prepared = await interruptibly(self._prepare, progress)
        versions = {"docker": prepared.engine_version, "image": prepared.image.id}
        if self._image:
            return versions | await self._try_out()
        return versions | {name: prepared.image.programs[name] for name in self._programs}

    def _prepare(self, progress: Callable[[str], None]) -> _Prepared:
        api = connect()
        try:
            engine = api.info()
            orphans.sweep(api)
            image = self._find_image(api, progress)
        except ENGINE_ERRORS as error:
            raise FatalError(f"The Docker engine failed: {explain(error)}") from error
        if unlimited := [what for key, what in _LIMITS.items() if engine.get(key) is False]:
            progress(f"This Docker engine can't limit a sandbox's {' or '.join(unlimited)}.")
        capacity = self._resources.sandboxes_in(engine["MemTotal"])
        if sys.platform == "linux" and engine.get("Name") == socket.gethostname():
            capacity = min(capacity, self._resources.sandboxes_on_this_machine())
        cpus = min(self._resources.cpus, engine["NCPU"]) if engine.get("CpuCfsQuota") else None
        return _Prepared(api, image, orphans.ContainerOwner(), engine["ServerVersion"], capacity, cpus)

    def _find_image(self, api: APIClient, progress: Callable[[str], None]) -> images.SandboxImage:
        if not self._image:
            earlier = images.inspect(api, self._earlier_image_id) if self._earlier_image_id else None
            if earlier and not earlier.lacks(self._programs):
                return earlier
            return images.ensure(api, self._programs, progress, base=self._base)
        reason = "the pull broke off"
        try:
            if not images.inspect(api, self._image):
                progress(f"Pulling {self._image}.")
                api.pull(self._image)
            if image := images.inspect(api, self._image):
                return image
        except ENGINE_ERRORS as error:
            reason = explain(error)
        raise FatalError(f"The Docker engine has no image {self._image}, and can't pull it: {reason}")

    async def _try_out(self) -> dict[str, str]:
        """A user's image has no labels to go by, so see that it runs, and ask its programs."""
        try:
            sandbox = await self.start()
            try:
                return {name: await self._version_in(sandbox, name) for name in self._programs}
            finally:
                await sandbox.close()
        except SandboxError as error:
            raise FatalError(
                f"The image {self._image} needs python3, 3.8 or later, on PATH to be a sandbox. {error}"
            ) from error

    async def _version_in(self, sandbox: Sandbox, name: str) -> str:
        result = await sandbox.run(f"{COMMANDS[name]} --version", deadline_s=120)
        found = VERSION.search(result.output)
        if result.exit_code != 0 or not found:
            raise FatalError(
                f"The image {self._image} can't run {name}: {result.output.strip()[:300]}\n"
                f"Build it FROM the image that `vialscope image build --agent {name}` makes."
            )
        if self._programs[name] != found[0]:
            raise FatalError(
                f"The image {self._image} holds {name} {found[0]}, not {self._programs[name]}. "
                f"To run that version, give -a {name}@{found[0]}."
            )
        return found[0]

    def capacity(self) -> int:
        return self._prepared.capacity if self._prepared else self._resources.sandboxes_on_this_machine()

    async def start(self) -> Sandbox:
        return await RunnerSandbox.start(self)

    async def launch(self) -> tuple[Pipe, RunnerSettings]:
        if self._prepared is None:
            raise RuntimeError("prepare() comes before start()")
        give_up = time.monotonic() + ENGINE_RESTART_S
        while True:
            try:
                pipe = await self._attach(self._prepared)
            except ENGINE_ERRORS as error:
                if await self._engine_is_up(self._prepared) and isinstance(error, APIError):
                    raise SandboxError(f"Docker could not start a sandbox: {explain(error)}") from error
                if time.monotonic() > give_up:
                    raise FatalError(f"The Docker engine has stopped answering: {explain(error)}") from error
                await asyncio.sleep(1)
            else:
                env = command_environment(HOME, self._resources.cpus)
                return pipe, RunnerSettings(TASK_DIR, env, cpus=self._prepared.cpus or 1.0)

    async def _engine_is_up(self, prepared: _Prepared) -> bool:
        try:
            return bool(await in_thread(prepared.api.ping))
        except ENGINE_ERRORS:
            return False

    async def _attach(self, prepared: _Prepared) -> Pipe:
        name = f"vialscope-{uuid.uuid4().hex[:12]}"
        remove = functools.partial(_remove, prepared, name)
        unwanted = threading.Event()
        starting = in_thread(self._start_container, prepared, name, unwanted)
        try:
            return await ContainerPipe.open(await asyncio.shield(starting), remove)
        except BaseException:
            unwanted.set()
            with suppress(*ENGINE_ERRORS):  # a thread can't be cancelled, so wait and undo its work
                (await starting).close()
            await remove()
            raise

    def _start_container(self, prepared: _Prepared, name: str, unwanted: threading.Event) -> socket.socket:
        with self._starts:
            if unwanted.is_set():
                raise InterruptedError
            prepared.owner.containers.add(name)
            self._create(prepared, name)
            # Attached before the start and not detached: the engine then closes stdin when we are gone.
            streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            attached = plain_socket(prepared.api.attach_socket(name, streams))
            try:
                prepared.api.start(name)
            except BaseException:
                attached.close()
                raise
            return attached

    def _create(self, prepared: _Prepared, name: str) -> None:
        resources = self._resources
        options = f"rw,exec,nosuid,nodev,uid={USER_ID},gid={USER_ID},mode=755"
        limits = prepared.api.create_host_config(
            auto_remove=True,
            network_mode="none",
            read_only=True,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            init=False,  # the runner must be PID 1, which no process in the sandbox can kill
            mem_limit=resources.memory_mb * MB,
            memswap_limit=resources.memory_mb * MB,
            nano_cpus=int(prepared.cpus * 1e9) if prepared.cpus else None,
            pids_limit=resources.processes,
            ulimits=[Ulimit(name="core", soft=0, hard=0)],
            # An empty file takes memory too, so their number is bounded with their size.
            tmpfs={
                folder: f"{options},size={size},nr_inodes={size // 8192}"
                for folder, size in resources.writable_folders().items()
            },
            log_config=LogConfig(type="none"),  # or every frame would be written to the engine's disk
        )
        prepared.api.create_container(
            prepared.image.id,
            name=name,
            entrypoint=["python3"],
            command=PYTHON_ARGUMENTS,
            user=f"{USER_ID}:{USER_ID}",
            hostname="sandbox",
            # Setting up even the network "none" is a third of a container's cost. It also writes
            # /etc/hosts, which only our own image is known to do without.
            network_disabled=not self._image,
            working_dir="/",
            stdin_open=True,
            stop_signal="SIGKILL",
            healthcheck={"Test": ["NONE"]},
            labels={orphans.OWNER_LABEL: prepared.owner.label},
            use_config_proxy=False,  # the user's proxy settings may hold a password
            host_config=limits,
        )


async def _remove(prepared: _Prepared, name: str) -> None:
    if name in prepared.owner.containers:
        with suppress(*ENGINE_ERRORS):  # then the engine removes it when it is back, or else the janitor
            await in_thread(orphans.remove, prepared.api, name)
            prepared.owner.containers.discard(name)
