"""Finding an agent by the name that a user gave."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from vialscope.agents.loop import Loop
from vialscope.agents.plugin import plugin_agent, plugin_names
from vialscope.agents.programs.agent import ProgramAgent
from vialscope.agents.programs.claude_code import ClaudeCode
from vialscope.agents.programs.codex import Codex
from vialscope.agents.programs.opencode import OpenCode
from vialscope.agents.programs.program import Program
from vialscope.agents.protocol import SandboxAgent
from vialscope.agents.tools import TOOLS, ToolName
from vialscope.errors import InputError
from vialscope.records import DIRECT, LOOP, VOTE, Arm
from vialscope.sandbox.programs import PINNED_VERSIONS, check_programs
from vialscope.store.images import ENLARGED_SIDE

BUILT_IN = (DIRECT, LOOP, *PINNED_VERSIONS)
ABLATIONS = ("look", "code", "tiles", VOTE)
_PROGRAMS: dict[str, Callable[[str], Program]] = {
    "codex": Codex,
    "claude-code": ClaudeCode,
    "opencode": OpenCode,
}


@dataclass(frozen=True)
class AgentChoice:
    name: str
    in_sandbox: SandboxAgent | None  # None for `direct`, and those that are made of its calls
    image: str | None = None  # where it brings its own
    programs: dict[str, str] = field(default_factory=dict)  # that the sandbox image must hold, with versions
    base: str | None = None  # the agent that does its work, where that has another name
    tiles: bool = False

    @property
    def base_agent(self) -> str:
        return self.base or self.name

    @property
    def tools(self) -> tuple[ToolName, ...]:
        """What its prompt may promise. Every program can run commands and look at images."""
        return self.in_sandbox.tools if isinstance(self.in_sandbox, Loop) else tuple(TOOLS)

    def named(self, name: str) -> "AgentChoice":
        return replace(self, name=name, base=self.base_agent)

    def with_tools(self, tools: Sequence[ToolName]) -> "AgentChoice":
        assert isinstance(self.in_sandbox, Loop)
        return replace(self, in_sandbox=self.in_sandbox.replace(tools=sorted(set(tools))))


_LOOP = AgentChoice(LOOP, Loop(enlarge_to=ENLARGED_SIDE, reminds=True))
_OURS = (
    AgentChoice(DIRECT, None),
    _LOOP,
    _LOOP.named("look").with_tools(["view_image"]),
    _LOOP.named("code").with_tools(["bash"]),
    AgentChoice("tiles", None, base=DIRECT, tiles=True),
    AgentChoice(VOTE, None, base=VOTE),
)


def choose_agent(wanted: str, custom_names: Sequence[str] = ()) -> AgentChoice:
    """`wanted` is a name, or `NAME@VERSION` for a vendor's program."""
    name, _, version = wanted.partition("@")
    if name in PINNED_VERSIONS:
        version = version or PINNED_VERSIONS[name]
        check_programs({name: version})
        return AgentChoice(name, ProgramAgent(_PROGRAMS[name](version)), programs={name: version})
    if wanted not in BUILT_IN and (plugin := plugin_agent(wanted)):
        return AgentChoice(wanted, plugin)
    if ours := next((agent for agent in _OURS if agent.name == wanted), None):
        return ours
    known = ", ".join(dict.fromkeys([*BUILT_IN, *ABLATIONS, *custom_names, *plugin_names()]))
    raise InputError(f"there is no agent {wanted!r}; the agents are {known}. Repeat -a for several")


def recorded_agent(arm: Arm) -> AgentChoice:
    """Of an arm that is `loop` or is based on it. A run may be a stranger's, so it chooses no image."""
    return AgentChoice(arm.agent, Loop.recorded(arm), base=arm.base)
