"""How many bytes each agent sends for the same work: a command, a look at the image, and the answer.

    python -m benchmarks.request_bytes

Needs Docker. The model is the tests' scripted provider, and each agent talks to it in a protocol of its own.
"""

import math
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from tests.support.programs import by_turn, look_at, run_command, run_once
from tests.support.provider.server import ScriptedProvider
from tests.support.study import write_tasks

MODELS = {
    "loop": "openai/gpt-5.6-sol",
    "codex": "openai/gpt-5.6-sol",
    "claude-code": "anthropic/claude-opus-5",
    "opencode": "openai/gpt-5.6-sol",
}
WORK = by_turn(run_command("ls"), look_at(), run_command("echo 'ANSWER: 101' > answer.txt"))


@dataclass(frozen=True)
class Sent:
    version: str
    sizes: list[int]  # of each request's body, less the base64 of its images

    @property
    def total(self) -> int:
        return sum(self.sizes)


def measure(agent: str, folder: Path) -> Sent:
    with ScriptedProvider(WORK) as provider, mock.patch.dict(os.environ, provider.environment()):
        done = run_once(write_tasks(folder, 1), folder / agent, "-m", MODELS[agent], "-a", agent)
    requests = [request for request in provider.requests if not request.is_preflight]
    if done.attempt.candidate != "101" or len(requests) != 4 or len(requests[-1].images) != 1:
        raise RuntimeError(f"{agent} did other work than was scripted: {done.attempt.detail}")
    sizes = [
        request.size - sum(4 * math.ceil(len(image.data) / 3) for image in request.images)
        for request in requests
    ]
    return Sent(str(done.arm.setup.get("version", "")), sizes)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        sent = {agent: measure(agent, Path(folder)) for agent in MODELS}
    print("| Agent | Model | First request | All four | Against `loop` |\n|---|---|--:|--:|--:|")
    for agent, each in sent.items():
        name, ratio = f"`{agent}` {each.version}".strip(), each.total / sent["loop"].total
        print(f"| {name} | `{MODELS[agent]}` | {each.sizes[0]:,} | {each.total:,} | {ratio:.1f}× |")


if __name__ == "__main__":
    main()
