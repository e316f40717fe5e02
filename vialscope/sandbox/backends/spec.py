"""The back ends that start sandboxes from this machine, as a value that can be sent to another."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from vialscope.sandbox.launch import Launcher
from vialscope.sandbox.protocol import Backend
from vialscope.sandbox.resources import Resources


class LaunchingBackend(Backend, Launcher, Protocol):
    """A back end that also hands out a sandbox's bare pipe."""


@dataclass(frozen=True)
class SandboxSpec:
    kind: str  # docker, bubblewrap or local
    resources: Resources
    programs: Mapping[str, str]
    image: str | None
    base: str | None
    earlier_image_id: str | None = None

    def backend(self) -> LaunchingBackend:
        if self.kind == "docker":
            from vialscope.sandbox.backends.docker.backend import DockerBackend

            return DockerBackend(self.resources, self.image, self.programs, self.base, self.earlier_image_id)
        if self.kind == "bubblewrap":
            from vialscope.sandbox.backends.bubblewrap import BubblewrapBackend

            return BubblewrapBackend(self.resources)
        from vialscope.sandbox.backends.local import LocalBackend

        return LocalBackend(self.resources)
