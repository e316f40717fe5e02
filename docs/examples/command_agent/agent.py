"""A whole agent with one tool: a shell, which can also show the model an image."""

import base64
import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

BASH = {
    "name": "bash",
    "description": "Run a command. If it leaves an image in show.png, you are shown it.",
    "parameters": {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
}


def ask(messages):
    body = {
        "model": os.environ["VIALSCOPE_MODEL"],
        "messages": messages,
        "tools": [{"type": "function", "function": BASH}],
    }
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urllib.request.urlopen(url, json.dumps(body).encode()) as response:
        return json.load(response)["choices"][0]["message"]


def run(arguments):
    seconds = int(os.environ["VIALSCOPE_COMMAND_TIMEOUT_MS"]) / 1000
    try:
        command = json.loads(arguments)["command"]
        done = subprocess.run(["bash", "-c", command], capture_output=True, timeout=seconds)
    except (ValueError, KeyError, TypeError, subprocess.TimeoutExpired) as error:
        return f"Error: {error}"
    output = (done.stdout + done.stderr).decode(errors="replace")
    return f"{output[-int(os.environ['MAX_OUTPUT']) :]}\nExit code {done.returncode}"


messages = [{"role": "user", "content": sys.stdin.read()}]
while (reply := ask(messages)).get("tool_calls"):
    messages.append(reply)
    for call in reply["tool_calls"]:
        messages.append(
            {"role": "tool", "tool_call_id": call["id"], "content": run(call["function"]["arguments"])}
        )
    if (shown := Path("show.png")).exists():
        url = "data:image/png;base64," + base64.b64encode(shown.read_bytes()).decode()
        messages.append({"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]})
        shown.unlink()
print(reply["content"])
