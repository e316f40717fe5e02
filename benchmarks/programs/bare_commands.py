"""A limit: each attempt's commands in one go, in no sandbox at all. Prints how many were right."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BRIEF = json.loads(Path(os.environ["BRIEF"]).read_text())
SCRIPT = " && ".join([*BRIEF["commands"], "cat answer.txt"])
ENVIRONMENT = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "OPENBLAS_NUM_THREADS": "1"}


def is_right(task):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(task["image"], Path(folder, "image.png"))
        command = ["bash", "-c", SCRIPT.format(answer=task["answer"])]
        output = subprocess.check_output(command, cwd=folder, env=ENVIRONMENT, text=True)
    return output.split() == ["image.png", task["answer"], "ANSWER:", task["answer"]]


with ThreadPoolExecutor(BRIEF["at_once"]) as threads:
    print(sum(threads.map(is_right, BRIEF["tasks"] * BRIEF["rollouts"])))
