from typing import Annotated

from typer import Option

from vialscope.cli.options import Repeated
from vialscope.errors import FatalError


def build(
    agent: Annotated[
        Repeated,
        Option(
            metavar="NAME",
            help="Add codex, claude-code or opencode; NAME@VERSION for another version. Repeatable.",
        ),
    ] = None,
    base: Annotated[
        str | None,
        Option(
            metavar="IMAGE",
            help="A Debian 12 image to start from. Default: the last used, or debian:bookworm-slim.",
        ),
    ] = None,
    network: Annotated[
        str | None, Option(metavar="NAME", help="The Docker network of the build, such as host.")
    ] = None,
) -> None:
    """Build the sandbox image, or add agents to it. Prints its tag."""
    from vialscope.agents.registry import VENDOR_PROGRAMS, parse_programs
    from vialscope.sandbox.backends.docker import engine, images
    from vialscope.terminal import say

    programs = parse_programs(agent or [])
    api = engine.connect()
    try:
        image = images.ensure(api, programs, say, base=base, network=network)
        images.prefer(api, image)
    except engine.ENGINE_ERRORS as error:
        raise FatalError(f"The Docker engine failed: {engine.explain(error)}") from error
    added = "".join(f", {name} {version}" for name in VENDOR_PROGRAMS if (version := image.version_of(name)))
    say(f"The sandbox image is ready. It holds the protocol's packages, tesseract{added}.")
    print(image.tag)
