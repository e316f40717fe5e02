"""A scripted model that can work with the tools of `loop`, Codex, Claude Code and OpenCode alike."""

import json
from dataclasses import dataclass

from tests.support.cli import vialscope
from tests.support.provider.script import Say, Tokens, ToolUse
from vialscope.store.folder import open_run

PROGRAMS = ("codex", "claude-code", "opencode")


def shell(request, command):
    if "exec" in request.tools:
        return ToolUse(
            "exec", _script(request, f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}))")
        )
    if "exec_command" in request.tools:
        return ToolUse("exec_command", {"cmd": command})
    return ToolUse("Bash" if "Bash" in request.tools else "bash", {"command": command})


def look(request, path="/task/image.png"):
    if "exec" in request.tools:
        return ToolUse(
            "exec", _script(request, f"image((await tools.view_image({{path: '{path}'}})).image_url)")
        )
    if "view_image" in request.tools:
        return ToolUse("view_image", {"path": path})
    return (
        ToolUse("Read", {"file_path": path})
        if "Read" in request.tools
        else ToolUse("read", {"filePath": path})
    )


def _script(request, code):
    """Only Responses has tools that take plain text."""
    return code if request.route == "responses" else {"input": code}


def run_command(command, **more):
    return lambda request: Say(tool_calls=[shell(request, command)], **more)


def look_at(path="/task/image.png", **more):
    return lambda request: Say(tool_calls=[look(request, path)], **more)


def by_turn(*moves):
    """A move is a reply, or a function from the request to one."""

    def script(request):
        move = moves[request.turn] if request.turn < len(moves) else Say("Done.")
        return move(request) if callable(move) else move

    return script


@dataclass
class OneAttempt:
    attempt: object
    arm: object
    steps: list
    calls: list
    files: dict
    blobs: object
    printed: str

    def of(self, kind, thread=None):
        return [step for step in self.steps if step.kind == kind and thread in (None, step.thread)]

    @property
    def threads(self):
        return list(dict.fromkeys(step.thread for step in self.steps))

    def assert_ledger_equals(self, provider):
        assert len(self.calls) == len(provider.served)
        for call, served in zip(self.calls, provider.served, strict=True):
            assert call.usage_is_unknown == served.unreported
        usages = [call.usage for call in self.calls if not call.usage_is_unknown]
        ours = sum(
            (Tokens(u.input_tokens, u.output_tokens, u.cached_tokens, u.cache_write_tokens) for u in usages),
            Tokens(),
        )
        theirs = provider.total()
        assert ours == Tokens(theirs.input, theirs.output, theirs.cached, theirs.cache_write)


def run_once(experiment, folder, *flags, expect=0):
    """Run one rollout of one arm on one task, and read back all that was recorded of it."""
    finished = vialscope("run", experiment, "-k", 1, "--judge", "rules", "-o", folder, *flags, expect=expect)
    with open_run(folder) as store:
        (attempt,) = store.attempts()
        return OneAttempt(
            attempt=attempt,
            arm=store.arms()[attempt.arm],
            steps=store.steps(attempt.id),
            calls=list(store.calls()),
            files={file.path: file.blob and store.blobs.get(file.blob) for file in attempt.files},
            blobs=store.blobs,
            printed=finished.out + finished.err,
        )
