"""What must be known of a program to run it, and to read its traffic and its log."""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import JsonValue

from vialscope.models.gateway.traffic import ApiName, RequestMessage
from vialscope.models.wire.protocol import Json
from vialscope.records import SelfReport, ToolCall

DUMMY_KEY = "vialscope-dummy-key"
# A program must outwait the gateway, which holds a request for as long as the provider is out.
PATIENCE_MS = 24 * 3600 * 1000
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
class ProgramEnding:
    report: SelfReport | None = None
    failure: str | None = None  # the program's own words, where it says that it failed
    stale_exit_code: int | None = None  # what it exits with for a fault that it then got past


class Program(ABC):
    name: str
    version: str | None
    # Together their values tell one of the program's conversations from another.
    thread_headers: tuple[str, ...] = ()

    @abstractmethod
    def choose_wire(self, native: Sequence[ApiName]) -> ApiName:
        """The protocol to speak, given those that the provider does."""

    @abstractmethod
    def launch(self, setting: ProgramEnvironment) -> LaunchCommand: ...

    def record(self, setting: ProgramEnvironment) -> dict[str, JsonValue]:
        """Made from the launch itself, so that no departure can go unrecorded."""
        launch = self.launch(setting)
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

    def read_call(self, call: ToolCall) -> ToolEffect:
        return ToolEffect()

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


def command_in(folder: object, command: object) -> str | None:
    if not isinstance(command, str):
        return None
    return f"cd {shlex.quote(folder)} || exit\n{command}" if folder and isinstance(folder, str) else command


def paths(*values: object) -> tuple[str, ...]:
    return tuple(value for value in values if isinstance(value, str))
