"""The vendor agents that an image can hold."""

import re
from collections.abc import Iterable, Mapping

from vialscope.errors import InputError

PINNED_VERSIONS: dict[str, str] = {"codex": "0.177.3", "claude-code": "2.1.358", "opencode": "1.19.5"}
COMMANDS: dict[str, str] = {"codex": "codex", "claude-code": "claude", "opencode": "opencode"}
VERSION = re.compile(r"\d+\.\d+\.\d+(?:-[0-9A-Za-z.]+)?", re.ASCII)


def check_programs(programs: Mapping[str, str]) -> None:
    for name, version in programs.items():
        if name not in PINNED_VERSIONS:
            raise InputError(
                f"An image can't hold {name!r}. The agents to add are {', '.join(PINNED_VERSIONS)}."
            )
        if not VERSION.fullmatch(version):
            raise InputError(
                f"{version!r} is not an exact version of {name}, such as {PINNED_VERSIONS[name]}."
            )


def parse_programs(agents: Iterable[str]) -> dict[str, str]:
    """Read `codex` or `codex@VERSION`, each to a version."""
    programs: dict[str, str] = {}
    for agent in agents:
        name, _, version = agent.strip().partition("@")
        version = version or PINNED_VERSIONS.get(name, "")
        check_programs({name: version})
        if programs.setdefault(name, version) != version:
            raise InputError(
                f"An image holds one version of {name}, not both {programs[name]} and {version}."
            )
    return programs
