"""Finding an agent by the name that a user gave."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from vialscope.agents.loop import Loop
from vialscope.agents.plugin import plugin_agent, plugin_names
from vialscope.agents.programs.catalog import vendor_agent
from vialscope.agents.programs.command import CommandAgent, CommandAgentSpec
from vialscope.agents.protocol import SandboxAgent
from vialscope.errors import InputError
from vialscope.sandbox.programs import PINNED_VERSIONS

BUILT_IN = ("direct", "loop", *PINNED_VERSIONS)


@dataclass(frozen=True)
class AgentChoice:
    name: str
    in_sandbox: SandboxAgent | None  # None for `direct`
    image: str | None = None  # where it brings its own
    programs: Mapping[str, str] = field(
        default_factory=dict
    )  # that the sandbox image must hold, with versions


def choose_agent(wanted: str, custom: Mapping[str, CommandAgentSpec]) -> AgentChoice:
    """`wanted` is a name, or `NAME@VERSION` for a vendor's program."""
    name, _, version = wanted.partition("@")
    if clash := set(custom) & set(BUILT_IN):
        raise InputError(f"{clash.pop()} is a built-in agent; give yours another name")
    if name in PINNED_VERSIONS:
        version = version or PINNED_VERSIONS[name]
        return AgentChoice(name, vendor_agent(name, version), programs={name: version})
    if wanted in ("direct", "loop"):
        return AgentChoice(wanted, Loop() if wanted == "loop" else None)
    if wanted in custom:
        return AgentChoice(wanted, CommandAgent(custom[wanted]), image=custom[wanted].image)
    if plugin := plugin_agent(wanted):
        return AgentChoice(wanted, plugin)
    known = ", ".join([*BUILT_IN, *custom, *plugin_names()])
    raise InputError(f"there is no agent {wanted!r}; the agents are {known}. Repeat -a for several")
