"""OpenAI's Codex CLI."""

import json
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
    ToolEffect,
    VendorProgram,
)
from vialscope.agents.programs.vendors.codex_scripts import calls_to
from vialscope.models.gateway.traffic import RequestMessage
from vialscope.models.wire.protocol import Json
from vialscope.records import SelfReport, ToolCall

# Not --ephemeral: a subagent starts from the stored session.
_FLAGS = "--strict-config --json --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox"
_NEED_A_NETWORK = (
    "apps",
    "plugins",
    "image_generation",
    "api_key_model_discovery",
    "model_catalog_lookup",
    "unbounded_connection_retries",
)
_EXIT_CODE = re.compile(r"^Process exited with code (-?\d{1,9})$", re.MULTILINE)
_EXIT_CODE_IN_CODE_MODE = re.compile(r'(?<!\\)"exit_code":(-?\d{1,9})')
_BOOKKEEPING = re.compile(
    r'Wall time:? [\d.]+ seconds|Chunk ID: \w+|"chunk_id":"\w+"|"wall_time_seconds":[\d.e-]+'
)


class Codex(VendorProgram):
    name = "codex"
    command = "codex"
    pinned_version = "0.177.3"
    wires = ("responses",)
    shell_tool = ShellTool("exec_command", command="cmd", folder="workdir")
    image_tool = ImageTool("view_image")
    thread_headers = ("thread-id",)

    def launch(self, environment: ProgramEnvironment) -> LaunchCommand:
        provider = {
            "name": "vialscope",
            "base_url": f"{environment.url}/v1",
            "env_key": "VIALSCOPE_KEY",
            "wire_api": "responses",
            "supports_websockets": False,
            "request_max_retries": 0,
            "stream_idle_timeout_ms": REQUEST_TIMEOUT_MS,
        }
        config: dict[str, object] = {
            "web_search": "disabled",
            "check_for_update_on_startup": False,
            "analytics.enabled": False,
            "feedback.enabled": False,
            "otel.metrics_exporter": "none",
            **{f"features.{feature}": False for feature in _NEED_A_NETWORK},
            "model_provider": "vialscope",
            **{f"model_providers.vialscope.{key}": value for key, value in provider.items()},
        }
        if environment.translated and environment.context_tokens:
            config["model_context_window"] = environment.context_tokens
        words = [self.command, "exec", *_FLAGS.split(), "-C", environment.task_dir, "-m", environment.model]
        toml = "".join(f"{key} = {json.dumps(value)}\n" for key, value in config.items())
        return LaunchCommand(
            shlex.join([*words, "-"]), {"VIALSCOPE_KEY": DUMMY_KEY}, {".codex/config.toml": toml}
        )

    def stable_text(self, text: str) -> str:
        return _BOOKKEEPING.sub("", super().stable_text(text))

    def read_call(self, call: ToolCall) -> ToolEffect:
        if call.name != "exec":
            return super().read_call(call)
        # In code mode, a call is a script that calls the tools.
        commands = [self.shell_tool.command_in(run) for run in calls_to(self.shell_tool.name, call.arguments)]
        views = self.image_tool.paths_in(*calls_to(self.image_tool.name, call.arguments))
        if not commands or None in commands:
            return ToolEffect(views=views)
        joined = commands[0] if len(commands) == 1 else "\n".join(f"(\n{each}\n)" for each in commands)
        return ToolEffect(joined, views)

    def exit_code(self, output: str, failed: bool) -> int | None:
        if output.startswith("Script "):
            # A script shows exit codes only if it prints them.
            codes = [int(code) for code in _EXIT_CODE_IN_CODE_MODE.findall(output)]
            return next(filter(None, codes), 0) if codes else None
        found = _EXIT_CODE.search(output.partition("\nOutput:")[0])
        return int(found[1]) if found else None

    def gives_exit_code(self, tool: str) -> bool:
        """A call returns after some seconds with its command still running, and a later one asks again."""
        return tool in ("write_stdin", "exec", "wait")

    def has_failed(self, tool: str, result: RequestMessage) -> bool:
        if tool == "view_image":
            return not result.images
        if tool == "apply_patch":
            return "Success." not in result.text
        if tool in ("exec_command", "write_stdin"):  # an error stands in place of the usual heading
            return "\nOutput:" not in result.text and not result.text.startswith("Success.")
        return result.text.startswith(("Script failed", "unsupported call: "))

    def read_log(self, events: Sequence[Json], whole: bool) -> ProgramEnding:
        for event in reversed(events):
            match event:
                case {"type": "turn.completed", "usage": {"input_tokens": given, "output_tokens": made}}:
                    return ProgramEnding(SelfReport(input_tokens=given, output_tokens=made))
                case {"type": "turn.failed", "error": {"message": str(message)}}:
                    return ProgramEnding(failure=message)
        return ProgramEnding()
