"""Anthropic's Claude Code."""

import re
import shlex
from collections.abc import Sequence

from vialscope.agents.programs.program import (
    DUMMY_KEY,
    PATIENCE_MS,
    LaunchCommand,
    Program,
    ProgramEnding,
    ProgramEnvironment,
    ToolEffect,
    command_in,
    paths,
)
from vialscope.models.gateway.traffic import ApiName
from vialscope.models.wire.protocol import Json, as_object
from vialscope.records import SelfReport, ToolCall

_FLAGS = (
    "--output-format stream-json --verbose --dangerously-skip-permissions --no-session-persistence "
    "--disallowedTools WebSearch,WebFetch"
)
_SWITCHES = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_AUTOUPDATER",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    "CLAUDE_CODE_NO_MODEL_FALLBACK",
)
_TIMEOUTS = ("API_TIMEOUT_MS", "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS", "CLAUDE_STREAM_IDLE_TIMEOUT_MS")
# Side calls and subagents ask for a model by these names.
_ALIASES = ("HAIKU", "SONNET", "OPUS", "FABLE")
_EXIT_CODE = re.compile(r"Exit code (\d{1,9})\b")
_INPUT_COUNTS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class ClaudeCode(Program):
    name = "claude-code"
    thread_headers = ("x-claude-code-session-id", "x-claude-code-agent-id")

    def __init__(self, version: str) -> None:
        self.version = version

    def choose_wire(self, native: Sequence[ApiName]) -> ApiName:
        return "anthropic"

    def launch(self, setting: ProgramEnvironment) -> LaunchCommand:
        variables = {
            "ANTHROPIC_BASE_URL": setting.url,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            **dict.fromkeys(_SWITCHES, "1"),
            **dict.fromkeys(_TIMEOUTS, str(PATIENCE_MS)),
            **{f"ANTHROPIC_DEFAULT_{alias}_MODEL": setting.model for alias in _ALIASES},
            "BASH_DEFAULT_TIMEOUT_MS": str(setting.command_timeout_ms),
            "BASH_MAX_TIMEOUT_MS": str(setting.command_timeout_ms),
        }
        if setting.output_tokens:  # its thinking budget must stay below this
            variables["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(setting.output_tokens)
        if setting.translated and setting.context_tokens:
            variables["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = str(setting.context_tokens)
        return LaunchCommand(
            shlex.join(["claude", "-p", "--model", setting.model, *_FLAGS.split()]), variables
        )

    def read_call(self, call: ToolCall) -> ToolEffect:
        arguments = as_object(call.arguments)
        if call.name == "Bash":
            return ToolEffect(command_in(None, arguments.get("command")))
        return ToolEffect(views=paths(arguments.get("file_path")) if call.name == "Read" else ())

    def exit_code(self, output: str, failed: bool) -> int | None:
        if failed:
            found = _EXIT_CODE.match(output)
            return int(found[1]) if found else None
        return None if "background" in output.partition("\n")[0] and output.startswith("Command") else 0

    def read_log(self, events: Sequence[Json], whole: bool) -> ProgramEnding:
        result = next((event for event in reversed(events) if event.get("type") == "result"), None)
        if result is None:
            return ProgramEnding()
        # `usage` leaves out side calls, and `subtype` is "success" even after an error.
        models = result.get("modelUsage", {}).values()
        report = SelfReport(
            input_tokens=sum(model[count] for model in models for count in _INPUT_COUNTS),
            output_tokens=sum(model["outputTokens"] for model in models),
            cost_usd=result.get("total_cost_usd"),
        )
        failure = str(result.get("result") or result.get("errors")) if result.get("is_error") else None
        return ProgramEnding(report if models else None, failure)
