"""Anthropic's Claude Code."""

import re
import shlex
from collections.abc import Sequence

from vialscope.agents.programs.base import (
    DUMMY_KEY,
    REQUEST_TIMEOUT_MS,
    ImageTool,
    LaunchCommand,
    ProgramEnding,
    ProgramEnvironment,
    ShellTool,
    VendorProgram,
)
from vialscope.models.wire.protocol import Json
from vialscope.records import SelfReport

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


class ClaudeCode(VendorProgram):
    name = "claude-code"
    command = "claude"
    pinned_version = "2.1.358"
    wires = ("anthropic",)
    shell_tool = ShellTool("Bash")
    image_tool = ImageTool("Read", path="file_path")
    thread_headers = ("x-claude-code-session-id", "x-claude-code-agent-id")

    def launch(self, environment: ProgramEnvironment) -> LaunchCommand:
        variables = {
            "ANTHROPIC_BASE_URL": environment.url,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            **dict.fromkeys(_SWITCHES, "1"),
            **dict.fromkeys(_TIMEOUTS, str(REQUEST_TIMEOUT_MS)),
            **{f"ANTHROPIC_DEFAULT_{alias}_MODEL": environment.model for alias in _ALIASES},
            "BASH_DEFAULT_TIMEOUT_MS": str(environment.command_timeout_ms),
            "BASH_MAX_TIMEOUT_MS": str(environment.command_timeout_ms),
        }
        if environment.output_tokens:  # its thinking budget must stay below this
            variables["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(environment.output_tokens)
        if environment.translated and environment.context_tokens:
            variables["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = str(environment.context_tokens)
        words = [self.command, "-p", "--model", environment.model, *_FLAGS.split()]
        return LaunchCommand(shlex.join(words), variables)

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
