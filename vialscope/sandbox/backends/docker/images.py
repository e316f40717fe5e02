"""Finding and building the sandbox image. Its labels say what it holds."""

import functools
import hashlib
import io
import os
import re
import tarfile
import tempfile
from collections import deque
from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from typing import Any

from docker import APIClient
from docker.errors import NotFound
from filelock import FileLock, Timeout

from vialscope.errors import FatalError
from vialscope.sandbox.backends.base import InstalledProgram, Progress
from vialscope.sandbox.backends.docker.engine import ENGINE_ERRORS, connect, explain

DEFAULT_BASE = "debian:bookworm-slim"
REPOSITORY = "vialscope-sandbox"
_RECIPE, _BASE, _NETWORK, _PROGRAM = (
    f"vialscope.{name}" for name in ("recipe", "base", "network", "program.")
)
_TOOLS_FILES = ("Dockerfile", "requirements.txt")
_AGENTS_FILES = ("agents.Dockerfile", "download-agents.sh")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True)
class SandboxImage:
    id: str
    tag: str
    labels: Mapping[str, str]
    layers: tuple[str, ...]
    tagged: datetime

    def version_of(self, program: str) -> str | None:
        return self.labels.get(_PROGRAM + program)

    def lacks(self, programs: Collection[InstalledProgram]) -> dict[str, str]:
        return {name: version for name, version, _ in programs if self.version_of(name) != version}


def inspect(api: APIClient, tag: str) -> SandboxImage | None:
    try:
        found: dict[str, Any] = api.inspect_image(tag)  # type: ignore[no-untyped-call]
    except NotFound:
        return None
    tagged = found.get("Metadata", {}).get("LastTagTime") or "0001-01-01T00:00:00Z"
    labels = (found.get("Config") or {}).get("Labels") or {}
    return SandboxImage(
        found["Id"], tag, labels, tuple(found["RootFS"].get("Layers", ())), datetime.fromisoformat(tagged)
    )


def pull(api: APIClient, tag: str, progress: Progress) -> SandboxImage:
    """A user's image, which is pulled only if the engine lacks it."""
    reason = "the pull broke off"
    try:
        if not inspect(api, tag):
            progress(f"Pulling {tag}.")
            api.pull(tag)
        if image := inspect(api, tag):
            return image
    except ENGINE_ERRORS as error:
        reason = explain(error)
    raise FatalError(f"The Docker engine has no image {tag}, and can't pull it: {reason}")


def _read(name: str) -> bytes:
    return files("vialscope").joinpath("images", name).read_bytes().replace(b"\r\n", b"\n")


@functools.cache
def _recipe() -> str:
    """Changes with the Dockerfile or the pinned packages, so that an image of another release is not used."""
    return hashlib.sha256(b"".join(map(_read, _TOOLS_FILES))).hexdigest()[:12]


def _built(api: APIClient) -> list[SandboxImage]:
    """What `image build` has made, the latest first. A user's image that starts from one has another name."""
    listed = api.images(REPOSITORY, filters={"label": _RECIPE})
    tags = [tag for image in listed for tag in image["RepoTags"] or () if f"{REPOSITORY}:" in tag]
    return sorted(
        filter(None, (inspect(api, tag) for tag in tags)), key=lambda image: image.tagged, reverse=True
    )


def _usable(api: APIClient, base: str | None) -> list[SandboxImage]:
    images = [image for image in _built(api) if image.labels[_RECIPE] == _recipe()]
    if base is None:
        return images
    # The base's tag may have been moved since.
    layers = found.layers if (found := inspect(api, base)) else ()
    return [each for each in images if each.labels[_BASE] == base and each.layers[: len(layers)] == layers]


def any_is_built() -> bool:
    try:
        with closing(connect(timeout_s=10)) as api:
            return bool(_usable(api, None))
    except (FatalError, *ENGINE_ERRORS):
        return False


def _find(api: APIClient, programs: Collection[InstalledProgram], base: str | None) -> SandboxImage | None:
    return next((image for image in _usable(api, base) if not image.lacks(programs)), None)


def ensure(
    api: APIClient,
    programs: Collection[InstalledProgram],
    progress: Progress,
    *,
    base: str | None = None,
    network: str | None = None,
) -> SandboxImage:
    """The latest image that holds `programs`, built first if there is none."""
    if image := _find(api, programs, base):
        return image
    lock = FileLock(Path(tempfile.gettempdir(), f"vialscope-image-{os.getuid()}.lock"))
    try:
        locked = lock.acquire(timeout=0)
    except Timeout:
        progress("Waiting for another vialscope to finish building the sandbox image.")
        locked = lock.acquire()
    with locked:
        return _find(api, programs, base) or _build_missing(api, programs, progress, base, network)


def prefer(api: APIClient, image: SandboxImage) -> None:
    """Make this the latest image, and so the one that runs take."""
    repository, _, tag = image.tag.rpartition(":")
    api.tag(image.id, repository, tag)


def _build_missing(
    api: APIClient,
    programs: Collection[InstalledProgram],
    progress: Progress,
    base: str | None,
    network: str | None,
) -> SandboxImage:
    # What worked on this engine last time is the best guess at what works now.
    earlier = next((image.labels for image in _built(api) if base in (None, image.labels[_BASE])), {})
    network = network or earlier.get(_NETWORK) or "default"
    image = next(iter(_usable(api, base)), None)
    if image is None:
        base = base or earlier.get(_BASE) or DEFAULT_BASE
        progress(f"Building the sandbox image on {base}. This takes a few minutes, once.")
        labels = {_RECIPE: _recipe(), _BASE: base, _NETWORK: network}
        image = _build(api, _TOOLS_FILES, {"BASE": base}, labels, progress)
    if missing := image.lacks(programs):
        agents = " ".join(f"{name}@{version}" for name, version in sorted(missing.items()))
        progress(f"Adding {agents} to the sandbox image. This takes a few minutes, once.")
        labels = {**image.labels, _NETWORK: network} | {_PROGRAM + name: missing[name] for name in missing}
        image = _build(api, _AGENTS_FILES, {"PARENT": image.id, "AGENTS": agents}, labels, progress)
    return image


def _build_context(names: tuple[str, ...]) -> io.BytesIO:
    context = io.BytesIO()
    with tarfile.open(fileobj=context, mode="w") as archive:
        for name in names:
            entry = tarfile.TarInfo(name)
            entry.size = len(content := _read(name))
            archive.addfile(entry, io.BytesIO(content))
    context.seek(0)
    return context


def _build(
    api: APIClient,
    names: tuple[str, ...],
    arguments: dict[str, str],
    labels: dict[str, str],
    progress: Progress,
) -> SandboxImage:
    contents = sorted((key, value) for key, value in labels.items() if key != _NETWORK)
    tag = f"{REPOSITORY}:{hashlib.sha256(repr(contents).encode()).hexdigest()[:12]}"
    last_lines: deque[str] = deque(maxlen=15)
    try:
        for event in api.build(
            fileobj=_build_context(names),
            custom_context=True,
            dockerfile=names[0],
            buildargs=arguments,
            labels=labels,
            network_mode=labels[_NETWORK],
            tag=tag,
            rm=True,
            forcerm=True,
            decode=True,
        ):
            last_lines.extend(filter(str.strip, _COLOUR.sub("", event.get("stream", "")).splitlines()))
            if "error" in event:
                raise _build_error(*last_lines, event["error"])
            if step := re.match(r"(Step \d+/\d+) : (RUN .*)", event.get("stream", "")):
                progress(f"  {step[1]}: {' '.join(step[2].split())[:90]}")
        image = inspect(api, tag)
    except ENGINE_ERRORS as error:
        raise _build_error(*last_lines, explain(error)) from error
    if image is None:
        raise _build_error(*last_lines, "The engine broke off.")
    return image


def _build_error(*lines: str) -> FatalError:
    log = "".join(f"  {line[:300]}\n" for line in lines)
    return FatalError(
        f"The sandbox image could not be built:\n{log}"
        "If the base can't be pulled, or the build has no network, "
        "see --base and --network of `vialscope image build`."
    )
