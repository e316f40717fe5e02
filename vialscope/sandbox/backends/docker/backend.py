"""The default back end: a locked-down container for each sandbox."""

import asyncio
import re
import socket
import sys
import time

from docker import APIClient
from docker.errors import APIError

from vialscope.errors import FatalError
from vialscope.sandbox.backends.base import (
    EXACT_VERSION,
    Backend,
    InstalledProgram,
    Progress,
    in_daemon_thread,
)
from vialscope.sandbox.backends.capacity import sandboxes_in
from vialscope.sandbox.backends.docker import images, orphans
from vialscope.sandbox.backends.docker.containers import Containers
from vialscope.sandbox.backends.docker.engine import ENGINE_ERRORS, connect, explain, is_up
from vialscope.sandbox.client.bootstrap import RunnerSettings
from vialscope.sandbox.client.pipes import Pipe
from vialscope.sandbox.errors import SandboxError
from vialscope.sandbox.resources import HOME, TASK_DIR
from vialscope.sandbox.sandbox import Sandbox

ENGINE_RESTART_S = 90.0
_LIMITS = {"MemoryLimit": "memory", "CpuCfsQuota": "CPU", "PidsLimit": "processes"}


class DockerBackend(Backend):
    _containers: Containers
    _capacity: int

    @staticmethod
    def diagnose() -> str | None:
        try:
            connect(timeout_s=10).close()
        except FatalError as error:
            return str(error)
        return None

    async def prepare(self, progress: Progress) -> dict[str, str]:
        versions = await in_daemon_thread(self._prepare_engine, progress)
        if self.image:
            await self._check_users_image()
        return versions | {program.name: program.version for program in self.programs}

    def _prepare_engine(self, progress: Progress) -> dict[str, str]:
        api = connect()
        try:
            engine = api.info()
            orphans.sweep(api)
            image = images.pull(api, self.image, progress) if self.image else self._our_image(api, progress)
        except ENGINE_ERRORS as error:
            raise FatalError(f"The Docker engine failed: {explain(error)}") from error
        if unlimited := [what for key, what in _LIMITS.items() if engine.get(key) is False]:
            progress(f"This Docker engine can't limit a sandbox's {' or '.join(unlimited)}.")
        self._capacity = sandboxes_in(engine["MemTotal"], self.resources)
        if sys.platform == "linux" and engine.get("Name") == socket.gethostname():
            self._capacity = min(self._capacity, super().capacity())
        cpus = min(self.resources.cpus, engine["NCPU"]) if engine.get("CpuCfsQuota") else None
        self._containers = Containers(api, image.id, not self.image, self.resources, cpus)
        return {"docker": engine["ServerVersion"], "image": image.id}

    def _our_image(self, api: APIClient, progress: Progress) -> images.SandboxImage:
        earlier = images.inspect(api, self.earlier_image_id) if self.earlier_image_id else None
        if earlier and not earlier.lacks(self.programs):
            return earlier
        return images.ensure(api, self.programs, progress)

    async def _check_users_image(self) -> None:
        """It has no labels to go by, so see that it runs, and ask its programs."""
        try:
            sandbox = await self.start()
            try:
                for program in self.programs:
                    await self._check_program(sandbox, program)
            finally:
                await sandbox.close()
        except SandboxError as error:
            raise FatalError(
                f"The image {self.image} needs python3, 3.8 or later, on PATH to be a sandbox. {error}"
            ) from error

    async def _check_program(self, sandbox: Sandbox, program: InstalledProgram) -> None:
        name, version, command = program
        result = await sandbox.run(f"{command} --version", deadline_s=120)
        found = re.search(EXACT_VERSION, result.output)
        if result.exit_code != 0 or not found:
            raise FatalError(
                f"The image {self.image} can't run {name}: {result.output.strip()[:300]}\n"
                f"Build it FROM the image that `vialscope image build --agent {name}` makes."
            )
        if version != found[0]:
            raise FatalError(
                f"The image {self.image} holds {name} {found[0]}, not {version}. "
                f"To run that version, give -a {name}@{found[0]}."
            )

    def capacity(self) -> int:
        return self._capacity

    async def launch(self) -> tuple[Pipe, RunnerSettings]:
        settings = RunnerSettings(TASK_DIR, self.command_environment(HOME), cpus=self._containers.cpus or 1.0)
        give_up = time.monotonic() + ENGINE_RESTART_S
        while True:
            try:
                return await self._containers.start(), settings
            except ENGINE_ERRORS as error:
                if await is_up(self._containers.api) and isinstance(error, APIError):
                    raise SandboxError(f"Docker could not start a sandbox: {explain(error)}") from error
                if time.monotonic() > give_up:
                    raise FatalError(f"The Docker engine has stopped answering: {explain(error)}") from error
                await asyncio.sleep(1)
