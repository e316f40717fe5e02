"""A program's own output, which goes to files in the sandbox so that a kill doesn't lose it."""

import json
import shlex
from contextlib import suppress
from dataclasses import dataclass

from vialscope.models.wire.protocol import Json
from vialscope.sandbox.sandbox import Sandbox

MAX_LOG_BYTES = 4_000_000

# The images are in the trajectory already.
_WITHOUT_IMAGES = """
import re, sys
for line in open(sys.argv[1], "rb"):
    sys.stdout.buffer.write(re.sub(rb"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{1000,}=*", b"[base64 left out]", line))
"""


@dataclass(frozen=True)
class Log:
    text: str = ""
    whole: bool = True

    def events(self) -> list[Json]:
        events = []
        for line in self.text.split("\n"):
            if line.startswith("{"):
                with suppress(ValueError, RecursionError):
                    events.append(json.loads(line))
        return events


async def read_log(sandbox: Sandbox, path: str) -> Log:
    command = shlex.join(["python3", "-I", "-S", "-c", _WITHOUT_IMAGES, path])
    result = await sandbox.run(command, deadline_s=30, max_output=MAX_LOG_BYTES)
    if result.exit_code != 0:
        return Log("", whole=False)
    return Log(result.output, whole=len(result.output.encode()) < MAX_LOG_BYTES)
