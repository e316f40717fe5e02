"""OpenCode."""

import json
import shlex
from collections.abc import Sequence

from vialscope.agents.programs.base import (
    DUMMY_KEY,
    ImageTool,
    LaunchCommand,
    ProgramEnding,
    ProgramEnvironment,
    ShellTool,
    VendorProgram,
)
from vialscope.models.gateway.traffic import ApiName, RequestMessage
from vialscope.models.wire.protocol import Json
from vialscope.records import SelfReport

_FLAGS = "--format json --auto --pure --title task"
_DISABLED = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE", "PROJECT_CONFIG")
# With its built-in providers it knows the models, and picks its prompt and settings by them.
_PROVIDERS: dict[ApiName, str] = {"responses": "openai", "anthropic": "anthropic", "chat": "vialscope"}
_STOCK_OUTPUT_TOKENS = 32_000


class OpenCode(VendorProgram):
    name = "opencode"
    command = "opencode"
    pinned_version = "1.19.5"
    wires = tuple(_PROVIDERS)
    shell_tool = ShellTool("bash", folder="workdir")
    image_tool = ImageTool("read", path="filePath")
    thread_headers = ("x-opencode-session-id",)

    def launch(self, environment: ProgramEnvironment) -> LaunchCommand:
        # Unless it is told that the model takes images it silently drops them.
        model: Json = {"modalities": {"input": ["text", "image"], "output": ["text"]}}
        waits = dict.fromkeys(("timeout", "headerTimeout", "chunkTimeout"), False)
        provider: Json = {
            "options": {"baseURL": f"{environment.url}/v1", "apiKey": DUMMY_KEY, **waits},
            "models": {environment.model: model},
        }
        if environment.wire == "chat":
            provider["npm"] = "@ai-sdk/openai-compatible"
            if environment.context_tokens:
                model["limit"] = {
                    "context": environment.context_tokens,
                    "output": _output_tokens(environment),
                }
        full_name = f"{_PROVIDERS[environment.wire]}/{environment.model}"
        config = {
            "share": "disabled",
            "snapshot": False,
            "permission": {"webfetch": "deny", "websearch": "deny"},
            "small_model": full_name,
            "provider": {_PROVIDERS[environment.wire]: provider},
        }
        variables = {
            **{f"OPENCODE_DISABLE_{feature}": "1" for feature in _DISABLED},
            "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS": str(environment.command_timeout_ms),
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        }
        return LaunchCommand(shlex.join([self.command, "run", *_FLAGS.split(), "-m", full_name]), variables)

    def has_failed(self, tool: str, result: RequestMessage) -> bool:
        timed_out = tool == "bash" and "<shell_metadata>\nshell tool terminated command" in result.text
        return timed_out or result.text.startswith("The arguments provided to the tool are invalid")

    def exit_code_query(self, call_id: str, nth: int, log: str) -> str:
        mark = shlex.quote(f'"callID":{json.dumps(call_id)}')
        line = f"grep -F -e {mark} {shlex.quote(log)} | sed -n {nth}p"
        # The log can lag behind the request.
        wait = f'for _ in {{1..40}}; do line=$({line}); [[ $line == *"}}}}" ]] && break; sleep 0.05; done'
        failed = """[[ $line == *'"state":{"status":"error"'* ]] && echo failed"""
        code = """grep -oE '[{,]"exit":[0-9]+' <<< "$line" | tail -1 | cut -d: -f2"""
        return f"{wait}; {failed} || {code}"

    def read_log(self, events: Sequence[Json], whole: bool) -> ProgramEnding:
        steps = [event["part"] for event in events if event.get("type") == "step_finish"]
        counts = [step["tokens"] for step in steps]
        # Its `input` leaves out the cache, and its `output` the reasoning. It prices an unknown model at 0.
        totals = SelfReport(
            input_tokens=sum(
                each["input"] + each["cache"]["read"] + each["cache"]["write"] for each in counts
            ),
            output_tokens=sum(each["output"] + each["reasoning"] for each in counts),
            cost_usd=sum(step["cost"] for step in steps) or None,
        )
        report = totals if steps and whole else None
        errors = [event["error"] for event in events if event.get("type") == "error"]
        if not errors:
            return ProgramEnding(report)
        # It reports errors that it then recovers from, such as a full context, and still exits with 1.
        match events[-1]:
            case {"type": "step_finish", "part": {"reason": "stop"}}:
                return ProgramEnding(report, stale_exit_code=1)
        return ProgramEnding(report, str(errors[-1].get("data", {}).get("message") or errors[-1]))


def _output_tokens(environment: ProgramEnvironment) -> int | str:
    """It compacts when this much room is no longer free, so a small window can't spare the stock amount."""
    if isinstance(environment.context_tokens, int):
        return min(_STOCK_OUTPUT_TOKENS, environment.context_tokens // 4)
    return f"min({_STOCK_OUTPUT_TOKENS}, {environment.context_tokens} / 4)"
