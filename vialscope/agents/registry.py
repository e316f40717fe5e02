"""Every agent, by the name that a user gives.

To add a variation of `loop`, give `Loop` a field, and list it in `_OUR_AGENTS` as `look` is. Don't subclass
`Loop`: a resume or a fork builds it again from the fields that the arm recorded. Any other agent in Python is
a `base.SandboxAgent`, listed there too.

To add a vendor's program, make a `VendorProgram` in `programs/vendors/`, list it in `VENDOR_PROGRAMS`, and
name its package in `images/download-agents.sh`. The gateway drops headers that `passthrough.py` doesn't list.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from vialscope.agents.base import SandboxAgent
from vialscope.agents.loop import Loop
from vialscope.agents.plugin.agent import plugin_agent, plugin_names
from vialscope.agents.programs.agent import ProgramAgent
from vialscope.agents.programs.base import VendorProgram
from vialscope.agents.programs.vendors.claude_code import ClaudeCode
from vialscope.agents.programs.vendors.codex import Codex
from vialscope.agents.programs.vendors.opencode import OpenCode
from vialscope.agents.tools import TOOLS, ToolName
from vialscope.errors import InputError
from vialscope.records import DIRECT, LOOP, VOTE, Arm
from vialscope.sandbox.backends.base import EXACT_VERSION, InstalledProgram
from vialscope.store.images import ENLARGED_SIDE


@dataclass(frozen=True)
class AgentSpec:
    name: str
    in_sandbox: SandboxAgent | None  # None for `direct`, and those that are made of its calls
    image: str | None = None  # where it brings its own
    programs: tuple[InstalledProgram, ...] = ()  # that the sandbox image must hold
    base: str | None = None  # the agent that does its work, where that has another name
    tiles: bool = False

    @property
    def base_agent(self) -> str:
        return self.base or self.name

    @property
    def tools(self) -> tuple[ToolName, ...]:
        """What its prompt may promise. Every program can run commands and look at images."""
        return self.in_sandbox.tools if isinstance(self.in_sandbox, Loop) else tuple(TOOLS)

    def named(self, name: str) -> "AgentSpec":
        return replace(self, name=name, base=self.base_agent)

    def with_tools(self, tools: Sequence[ToolName]) -> "AgentSpec":
        assert isinstance(self.in_sandbox, Loop)
        return replace(self, in_sandbox=self.in_sandbox.replace(tools=sorted(set(tools))))


_LOOP = AgentSpec(LOOP, Loop(enlarge_to=ENLARGED_SIDE, reminds=True))
_OUR_AGENTS = (
    AgentSpec(DIRECT, None),
    _LOOP,
    _LOOP.named("look").with_tools(["view_image"]),
    _LOOP.named("code").with_tools(["bash"]),
    AgentSpec("tiles", None, base=DIRECT, tiles=True),
    AgentSpec(VOTE, None, base=VOTE),
)
VENDOR_PROGRAMS: dict[str, type[VendorProgram]] = {
    program.name: program for program in (Codex, ClaudeCode, OpenCode)
}

ABLATIONS = ("look", "code", "tiles", VOTE)  # a user's own agent may have one of these names
RESERVED_NAMES = (*(agent.name for agent in _OUR_AGENTS if agent.name not in ABLATIONS), *VENDOR_PROGRAMS)


def choose_agent(wanted: str, custom_names: Sequence[str] = ()) -> AgentSpec:
    """`wanted` is a name, or `NAME@VERSION` for a vendor's program."""
    if vendor := VENDOR_PROGRAMS.get(wanted.partition("@")[0]):
        program = _parse_program(wanted)
        return AgentSpec(program.name, ProgramAgent(vendor(program.version)), programs=(program,))
    if wanted not in RESERVED_NAMES and (plugin := plugin_agent(wanted)):
        return AgentSpec(wanted, plugin)
    if ours := next((agent for agent in _OUR_AGENTS if agent.name == wanted), None):
        return ours
    known = ", ".join(dict.fromkeys([*RESERVED_NAMES, *ABLATIONS, *custom_names, *plugin_names()]))
    raise InputError(f"there is no agent {wanted!r}; the agents are {known}. Repeat -a for several")


def recorded_agent(arm: Arm) -> AgentSpec:
    """For an arm based on `loop`. Its Docker image is not taken from the run, which may be a stranger's."""
    return AgentSpec(arm.agent, Loop.recorded(arm), base=arm.base)


def parse_programs(agents: Iterable[str]) -> list[InstalledProgram]:
    """What one sandbox image is to hold, from names such as `codex` and `codex@VERSION`."""
    programs: dict[str, InstalledProgram] = {}
    for program in (_parse_program(agent.strip()) for agent in agents):
        if (first := programs.setdefault(program.name, program)) != program:
            both = f"{first.version} and {program.version}"
            raise InputError(f"An image holds one version of {program.name}, not both {both}.")
    return list(programs.values())


def _parse_program(wanted: str) -> InstalledProgram:
    name, _, version = wanted.partition("@")
    if not (vendor := VENDOR_PROGRAMS.get(name)):
        raise InputError(f"An image can't hold {name!r}. The agents to add are {', '.join(VENDOR_PROGRAMS)}.")
    if version and not re.fullmatch(EXACT_VERSION, version):
        raise InputError(f"{version!r} is not an exact version of {name}, such as {vendor.pinned_version}.")
    return InstalledProgram(name, version or vendor.pinned_version, vendor.command)
