"""The vendors' programs, by name."""

from collections.abc import Callable

from vialscope.agents.programs.agent import ProgramAgent
from vialscope.agents.programs.claude_code import ClaudeCode
from vialscope.agents.programs.codex import Codex
from vialscope.agents.programs.opencode import OpenCode
from vialscope.agents.programs.program import Program
from vialscope.sandbox.programs import PINNED_VERSIONS, check_programs

_PROGRAMS: dict[str, Callable[[str], Program]] = {
    "codex": Codex,
    "claude-code": ClaudeCode,
    "opencode": OpenCode,
}


def vendor_agent(name: str, version: str | None = None) -> ProgramAgent:
    version = version or PINNED_VERSIONS[name]
    check_programs({name: version})
    return ProgramAgent(_PROGRAMS[name](version))
