"""What must be known of a program to run it, and to read its traffic and its log."""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from pydantic import JsonValue

from vialscope.models.gateway.traffic import ApiName, RequestMessage
from vialscope.models.wire.protocol import Json, as_object
from vialscope.records import SelfReport, ToolCall

DUMMY_KEY = "vialscope-dummy-key"
# A program must wait longer than the gateway, which holds a request for as long as the provider is out.
REQUEST_TIMEOUT_MS = 24 * 3600 * 1000
# Today's date, as programs state it, and a file's time in `ls -l`.
_CLOCK_READINGS = re.compile(
    r"(?:Today's date(?: is|:)|<current_date>)[\w ,-]{8,30}|(?<=\d) [A-Z][a-z]{2} [ \d]\d \d\d:\d\d "
)


@dataclass(frozen=True)
class ProgramEnvironment:
    """Where a program runs. The defaults stand for the values in an arm's record, which must not vary."""

    model: str  # as its provider names it
    wire: ApiName
    translated: bool
    output_tokens: int | None  # where the user set a limit
    url: str = "GATEWAY"
    task_dir: str = "TASK_FOLDER"
    prompt_file: str = "PROMPT_FILE"
    command_timeout_ms: int | str = "COMMAND_TIMEOUT"
    context_tokens: int | str | None = "CONTEXT_WINDOW"  # None where it is not known


@dataclass(frozen=True)
class LaunchCommand:
    """The prompt goes to the command's standard input."""

    command: str
    variables: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)  # by path in the home folder


@dataclass(frozen=True)
class ToolEffect:
    """What a tool call does, as far as its arguments show."""

    command: str | None = None
    views: tuple[str, ...] = ()  # paths of the images that it may return


@dataclass(frozen=True)
class ShellTool:
    """A program's tool that runs a command, and the names of its arguments."""

    name: str
    command: str = "command"
    folder: str | None = None

    def command_in(self, arguments: Json) -> str | None:
        command, folder = arguments.get(self.command), self.folder and arguments.get(self.folder)
        if not isinstance(command, str):
            return None
        return (
            f"cd {shlex.quote(folder)} || exit\n{command}" if folder and isinstance(folder, str) else command
        )


@dataclass(frozen=True)
class ImageTool:
    """A program's tool that shows the model a file, and the name of its argument."""

    name: str
    path: str = "path"

    def paths_in(self, *calls: Json) -> tuple[str, ...]:
        return tuple(path for arguments in calls if isinstance(path := arguments.get(self.path), str))


@dataclass(frozen=True)
class ProgramEnding:
    report: SelfReport | None = None
    failure: str | None = None  # the program's own words, where it says that it failed
    stale_exit_code: int | None = None  # what it exits with for a fault that it then got past


class Program(ABC):
    name: str
    version: str | None
    wires: tuple[ApiName, ...]  # the protocols that it speaks, best first; others are translated to the last
    # Together their values tell one of the program's conversations from another.
    thread_headers: tuple[str, ...] = ()

    @abstractmethod
    def launch(self, environment: ProgramEnvironment) -> LaunchCommand: ...

    def record(self, environment: ProgramEnvironment) -> dict[str, JsonValue]:
        """Made from the launch itself, so that no departure can go unrecorded."""
        launch = self.launch(environment)
        return {
            "departures": {
                "command": launch.command,
                "variables": dict(launch.variables),
                "files": dict(launch.files),
            }
        }

    def stable_text(self, text: str) -> str:
        """Without what differs each time the same work is done, so that a resume knows a request again."""
        return _CLOCK_READINGS.sub("", text)

    @abstractmethod
    def read_call(self, call: ToolCall) -> ToolEffect: ...

    def exit_code(self, output: str, failed: bool) -> int | None:
        """Of a command, from the result that the model got."""
        return None

    def gives_exit_code(self, tool: str) -> bool:
        """Whether the tool's result may hold a command's end, though its call held no command."""
        return False

    def has_failed(self, tool: str, result: RequestMessage) -> bool:
        """For a protocol that can't flag a result: whether its words are those of a failure."""
        return False

    def exit_code_query(self, call_id: str, nth: int, log: str) -> str | None:
        """A command that prints an exit code, or `failed`, from the log of a program that hides them.

        Some providers use an id again, so `nth` counts the main thread's calls with this one.
        """
        return None

    def read_log(self, events: Sequence[Json], whole: bool) -> ProgramEnding:
        """`events` are the JSON lines of its output. Unless `whole`, some in the middle are missing."""
        return ProgramEnding()


class VendorProgram(Program):
    """A program that the sandbox image is built to hold."""

    command: ClassVar[str]  # its name on PATH
    pinned_version: ClassVar[str]
    shell_tool: ClassVar[ShellTool]
    image_tool: ClassVar[ImageTool]

    def __init__(self, version: str) -> None:
        self.version = version

    def read_call(self, call: ToolCall) -> ToolEffect:
        arguments = as_object(call.arguments)
        if call.name == self.shell_tool.name:
            return ToolEffect(command=self.shell_tool.command_in(arguments))
        return ToolEffect(
            views=self.image_tool.paths_in(arguments) if call.name == self.image_tool.name else ()
        )
