"""The back ends by name. Each is imported only when it is asked for."""

import pkgutil
from collections.abc import Collection
from typing import Any

from vialscope.errors import InputError
from vialscope.sandbox.backends.base import Backend, InstalledProgram

_BACKENDS = {
    "docker": "vialscope.sandbox.backends.docker.backend:DockerBackend",
    "bubblewrap": "vialscope.sandbox.backends.bubblewrap:BubblewrapBackend",
    "ray": "vialscope.sandbox.backends.ray.backend:RayBackend",
    "ray:bubblewrap": "vialscope.sandbox.backends.ray.backend:RayBackend",
    "local": "vialscope.sandbox.backends.local:LocalBackend",
}
_WITH_IMAGES = ("docker", "ray")


def check_backend(name: str, image: str | None = None, programs: Collection[InstalledProgram] = ()) -> None:
    if name not in _BACKENDS:
        raise InputError(f"There is no sandbox named {name!r}. Choose from {', '.join(_BACKENDS)}.")
    if name not in _WITH_IMAGES and (programs or image):
        wanted = " and ".join(program.name for program in programs) or f"the image {image}"
        raise InputError(f"The {name} sandbox has no image, so it can't run {wanted}. Use --sandbox docker.")


def make_backend(name: str, **settings: Any) -> Backend:
    """`settings` are the other fields of `Backend`."""
    check_backend(name, settings.get("image"), settings.get("programs", ()))
    backend: Backend = pkgutil.resolve_name(_BACKENDS[name])(name, **settings)
    return backend


def diagnose(name: str) -> str | None:
    return make_backend(name).diagnose()


def has_image() -> bool:
    """Whether a Docker engine answers and holds a sandbox image, so that a run need build none."""
    from vialscope.sandbox.backends.docker import images

    return images.any_is_built()
