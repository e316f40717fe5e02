"""As a library, vialscope changes nothing in the process that imports it."""

import json
import os
import subprocess
import sys
from importlib.metadata import version

from tests.support.cli import vialscope
from tests.support.provider.server import ScriptedProvider
from tests.support.study import solver, write_tasks

HOST = """
import csv, gc, json, logging, os, resource, signal, sys
import pydantic
from PIL import Image, ImageFile, PngImagePlugin

def state():
    return {
        **{f"environment: {name}": value for name, value in os.environ.items()},
        **{f"pydantic: {name}": id(value) for name, value in vars(pydantic.BaseModel).items()},
        "collector": [gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()],
        "Pillow": [
            Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES,
            PngImagePlugin.MAX_TEXT_CHUNK, PngImagePlugin.MAX_TEXT_MEMORY,
        ],
        "csv": csv.field_size_limit(),
        "open files": resource.getrlimit(resource.RLIMIT_NOFILE),
        "signals": [repr(signal.getsignal(number)) for number in (signal.SIGINT, signal.SIGTERM)],
        "logging": [logging.root.level, len(logging.root.handlers)],
        "folder": os.getcwd(),
    }

resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
before = state()

import vialscope

run = vialscope.run("tasks.csv", sys.argv[1:], rollouts=1, sandbox="local", output="run")
right = int(vialscope.load("run").attempts["correct"].sum())
after = state()
changed = sorted(name for name in before | after if before.get(name) != after.get(name))
print(json.dumps({"right": right, "changed": changed}))
"""


def test_importing_running_and_loading_change_nothing(tmp_path):
    write_tasks(tmp_path, 1)
    (tmp_path / "tasks.csv").write_text("image,question,answer\n1.png,What is the red value?,101\n")
    models = ["gpt-5.6-sol", "claude-opus-5", "gemini/gemini-3.1-pro-preview"]
    with ScriptedProvider(solver) as provider:
        # Not this process's environment, which earlier tests may have changed in just the same way.
        kept = {name: os.environ[name] for name in ("PATH", "HOME", "LD_LIBRARY_PATH") if name in os.environ}
        command = [sys.executable, "-c", HOST, *models]
        host = subprocess.run(
            command, cwd=tmp_path, env=kept | provider.environment(), capture_output=True, text=True
        )
    assert host.returncode == 0, host.stderr
    assert json.loads(host.stdout.splitlines()[-1]) == {"right": 6, "changed": []}


def test_version():
    assert vialscope("--version").out == f"vialscope {version('vialscope')}\n"
