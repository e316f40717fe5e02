"""A user's own command-line program, as experiment.toml declares it."""

import hashlib
import re
import shlex
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, JsonValue, field_validator

from vialscope.agents.programs.agent import ProgramAgent
from vialscope.agents.programs.program import (
    DUMMY_KEY,
    LaunchCommand,
    Program,
    ProgramEnvironment,
    ToolEffect,
    command_in,
    paths,
)
from vialscope.models.gateway.traffic import ApiName
from vialscope.models.wire.protocol import as_object
from vialscope.records import Record, ToolCall

_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_SHELL_TOOLS = ("bash", "shell")


class CommandAgentSpec(Record):
    command: Annotated[str, Field(pattern=r"\S")]  # for bash, in the task folder
    wire: ApiName
    image: Annotated[str, Field(min_length=1)] | None = None  # default: the sandbox's own
    variables: dict[str, str] = Field(default_factory=dict)
    version: str | None = None

    @field_validator("variables", mode="before")
    @classmethod
    def as_text(cls, variables: object) -> object:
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


class CommandAgent(ProgramAgent):
    def __init__(self, spec: CommandAgentSpec) -> None:
        super().__init__(_Command(spec))


class _Command(Program):
    name = "program"

    def __init__(self, spec: CommandAgentSpec) -> None:
        self.version = spec.version
        self._spec = spec

    def choose_wire(self, native: Sequence[ApiName]) -> ApiName:
        return self._spec.wire

    def launch(self, setting: ProgramEnvironment) -> LaunchCommand:
        maker = "ANTHROPIC" if setting.wire == "anthropic" else "OPENAI"
        url = setting.url if setting.wire == "anthropic" else f"{setting.url}/v1"
        ours = {
            f"{maker}_BASE_URL": url,
            f"{maker}_API_KEY": DUMMY_KEY,
            "VIALSCOPE_MODEL": setting.model,
            "VIALSCOPE_PROMPT_FILE": setting.prompt_file,
            "VIALSCOPE_COMMAND_TIMEOUT_MS": str(setting.command_timeout_ms),
        }
        mention = re.compile(rf"\$\{{({'|'.join(ours)})\}}")
        theirs = {
            name: mention.sub(lambda found: ours[found[1]], text)
            for name, text in self._spec.variables.items()
        }
        return LaunchCommand(shlex.join(["bash", "-c", self._spec.command]), ours | theirs)

    def record(self, setting: ProgramEnvironment) -> dict[str, JsonValue]:
        # A hash shows a change on resume, and keeps a token that was typed here out of the arm's record.
        variables: dict[str, JsonValue] = {
            name: hashlib.sha256(text.encode()).hexdigest()[:12]
            for name, text in self._spec.variables.items()
        }
        return {"command": self._spec.command, "image": self._spec.image, "variables": variables}

    def read_call(self, call: ToolCall) -> ToolEffect:
        arguments = as_object(call.arguments)
        if call.name.lower() in _SHELL_TOOLS:
            return ToolEffect(command_in(None, arguments.get("command")))
        return ToolEffect(views=paths(arguments.get("path")))
