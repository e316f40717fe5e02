"""A user's own command-line program, as experiment.toml declares it."""

import hashlib
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import JsonValue

from vialscope.agents.programs.base import (
    DUMMY_KEY,
    ImageTool,
    LaunchCommand,
    Program,
    ProgramEnvironment,
    ShellTool,
    ToolEffect,
)
from vialscope.models.gateway.traffic import ApiName
from vialscope.models.wire.protocol import as_object
from vialscope.records import ToolCall

_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_SHELL_TOOLS = ("bash", "shell")


def variables_as_text(variables: object) -> object:
    """In TOML people write DEPTH = 3 and DEBUG = true."""
    if not isinstance(variables, dict):
        return variables
    for name in variables:
        if not _VARIABLE.fullmatch(name):
            raise ValueError(f"{name!r} can't be the name of a variable")
    return {
        name: str(value).lower() if isinstance(value, int | float) else value
        for name, value in variables.items()
    }


@dataclass
class CommandProgram(Program):
    name = "the agent's program"

    command: str  # for bash, in the task folder
    wires: tuple[ApiName]
    variables: Mapping[str, str]
    version: str | None = None
    image: str | None = None

    def launch(self, environment: ProgramEnvironment) -> LaunchCommand:
        maker = "ANTHROPIC" if environment.wire == "anthropic" else "OPENAI"
        url = environment.url if environment.wire == "anthropic" else f"{environment.url}/v1"
        ours = {
            f"{maker}_BASE_URL": url,
            f"{maker}_API_KEY": DUMMY_KEY,
            "VIALSCOPE_MODEL": environment.model,
            "VIALSCOPE_PROMPT_FILE": environment.prompt_file,
            "VIALSCOPE_COMMAND_TIMEOUT_MS": str(environment.command_timeout_ms),
        }
        mention = re.compile(rf"\$\{{({'|'.join(ours)})\}}")
        theirs = {
            name: mention.sub(lambda found: ours[found[1]], text) for name, text in self.variables.items()
        }
        return LaunchCommand(shlex.join(["bash", "-c", self.command]), ours | theirs)

    def record(self, environment: ProgramEnvironment) -> dict[str, JsonValue]:
        # A hash shows a change on resume, and keeps a token that was typed here out of the arm's record.
        variables: dict[str, JsonValue] = {
            name: hashlib.sha256(text.encode()).hexdigest()[:12] for name, text in self.variables.items()
        }
        return {"command": self.command, "image": self.image, "variables": variables}

    def read_call(self, call: ToolCall) -> ToolEffect:
        arguments = as_object(call.arguments)
        if call.name.lower() in _SHELL_TOOLS:
            return ToolEffect(command=ShellTool(call.name).command_in(arguments))
        return ToolEffect(views=ImageTool(call.name).paths_in(arguments))
