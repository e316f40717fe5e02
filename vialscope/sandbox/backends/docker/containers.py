"""Starting and removing a sandbox's container, and all that locks it down."""

import asyncio
import functools
import socket
import threading
import uuid
from contextlib import suppress

from docker import APIClient
from docker.types import LogConfig, Ulimit

from vialscope.sandbox.backends.docker import orphans
from vialscope.sandbox.backends.docker.engine import ENGINE_ERRORS, in_thread
from vialscope.sandbox.backends.docker.pipe import ContainerPipe, plain_socket
from vialscope.sandbox.client.bootstrap import PYTHON_ARGUMENTS
from vialscope.sandbox.resources import MB, USER_ID, Resources
from vialscope.sandbox.runner.frames import CHUNK

_STARTS_AT_ONCE = 8  # more only makes each one slower


class Containers:
    def __init__(
        self, api: APIClient, image_id: str, is_our_image: bool, resources: Resources, cpus: float | None
    ) -> None:
        self.api = api
        self.cpus = cpus  # None where the engine can't limit them
        self._image_id, self._is_our_image, self._resources = image_id, is_our_image, resources
        self._owner = orphans.ContainerOwner()
        self._starts = threading.Semaphore(_STARTS_AT_ONCE)

    async def start(self) -> ContainerPipe:
        name = f"vialscope-{uuid.uuid4().hex[:12]}"
        remove = functools.partial(self._remove, name)
        cancelled = threading.Event()
        starting = in_thread(self._start_attached, name, cancelled)
        try:
            attached = await asyncio.shield(starting)
            return ContainerPipe(*await asyncio.open_connection(sock=attached, limit=CHUNK), remove)
        except BaseException:
            cancelled.set()
            with suppress(*ENGINE_ERRORS):  # a thread can't be cancelled, so wait and undo its work
                (await starting).close()
            await remove()
            raise

    def _start_attached(self, name: str, cancelled: threading.Event) -> socket.socket:
        with self._starts:
            if cancelled.is_set():
                raise InterruptedError
            self._owner.containers.add(name)
            self._create(name)
            # Attached before the start and not detached: the engine then closes stdin when we are gone.
            streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            attached = plain_socket(self.api.attach_socket(name, streams))
            try:
                self.api.start(name)
            except BaseException:
                attached.close()
                raise
            return attached

    def _create(self, name: str) -> None:
        resources = self._resources
        options = f"rw,exec,nosuid,nodev,uid={USER_ID},gid={USER_ID},mode=755"
        limits = self.api.create_host_config(
            auto_remove=True,
            network_mode="none",
            read_only=True,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            init=False,  # the runner must be PID 1, which no process in the sandbox can kill
            mem_limit=resources.memory_mb * MB,
            memswap_limit=resources.memory_mb * MB,
            nano_cpus=int(self.cpus * 1e9) if self.cpus else None,
            pids_limit=resources.processes,
            ulimits=[Ulimit(name="core", soft=0, hard=0)],
            # An empty file takes memory too, so their number is bounded with their size.
            tmpfs={
                folder: f"{options},size={size},nr_inodes={size // 8192}"
                for folder, size in resources.writable_folders().items()
            },
            log_config=LogConfig(type="none"),  # or every frame would be written to the engine's disk
        )
        self.api.create_container(
            self._image_id,
            name=name,
            entrypoint=["python3"],
            command=PYTHON_ARGUMENTS,
            user=f"{USER_ID}:{USER_ID}",
            hostname="sandbox",
            # Setting up even the network "none" is a third of a container's cost. It also writes
            # /etc/hosts, which only our own image is known to do without.
            network_disabled=self._is_our_image,
            working_dir="/",
            stdin_open=True,
            stop_signal="SIGKILL",
            healthcheck={"Test": ["NONE"]},
            labels={orphans.OWNER_LABEL: self._owner.label},
            use_config_proxy=False,  # the user's proxy settings may hold a password
            host_config=limits,
        )

    async def _remove(self, name: str) -> None:
        if name in self._owner.containers:
            with suppress(*ENGINE_ERRORS):  # then the engine removes it when it is back, or else the janitor
                await in_thread(orphans.remove, self.api, name)
                self._owner.containers.discard(name)
