"""The back ends by name. Each is imported only when it is asked for."""

from collections.abc import Mapping

from vialscope.errors import InputError
from vialscope.sandbox.backends.spec import SandboxSpec
from vialscope.sandbox.programs import check_programs
from vialscope.sandbox.protocol import Backend
from vialscope.sandbox.resources import Resources

BACKEND_NAMES = ("docker", "bubblewrap", "ray", "ray:bubblewrap", "local")
_ON_RAY = {"ray": "docker", "ray:bubblewrap": "bubblewrap"}
_WITH_IMAGES = ("docker", "ray")
_DEFAULT_RESOURCES = Resources()


def _check_name(name: str) -> None:
    if name not in BACKEND_NAMES:
        raise InputError(f"There is no sandbox named {name!r}. Choose from {', '.join(BACKEND_NAMES)}.")


def check_backend(
    name: str, image: str | None = None, programs: Mapping[str, str] = {}, base: str | None = None
) -> None:
    _check_name(name)
    check_programs(programs)
    if name not in _WITH_IMAGES and (programs or image or base):
        wanted = " and ".join(programs) or f"the image {image or base}"
        raise InputError(f"The {name} sandbox has no image, so it can't run {wanted}. Use --sandbox docker.")


def make_backend(
    name: str,
    *,
    image: str | None = None,
    programs: Mapping[str, str] = {},
    base: str | None = None,
    earlier_image_id: str | None = None,
    resources: Resources = _DEFAULT_RESOURCES,
) -> Backend:
    """`programs` maps each vendor agent that the sandboxes must hold to its version.

    With no `image`, they take the earlier one where the engine still has it, and otherwise our latest.
    """
    check_backend(name, image, programs, base)
    spec = SandboxSpec(_ON_RAY.get(name, name), resources, dict(programs), image, base, earlier_image_id)
    if name in _ON_RAY:
        from vialscope.sandbox.backends.ray.backend import RayBackend

        return RayBackend(name, spec)
    return spec.backend()


def diagnose(name: str) -> str | None:
    """None if the back end works here; otherwise why not, and the fix. Builds nothing."""
    _check_name(name)
    if name == "docker":
        from vialscope.sandbox.backends.docker import engine

        return engine.diagnose()
    if name == "bubblewrap":
        from vialscope.sandbox.backends import bubblewrap

        return bubblewrap.diagnose()
    if name == "local":
        from vialscope.sandbox.backends import local

        return local.diagnose()
    from vialscope.sandbox.backends.ray import cluster

    return cluster.diagnose()


def has_image() -> bool:
    """Whether a Docker engine answers and holds a sandbox image, so that a run need build none."""
    from vialscope.sandbox.backends.docker import images

    return images.any_is_built()
