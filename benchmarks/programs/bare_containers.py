"""A limit: one container an attempt, which runs its commands in one go. Prints how many were right."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import docker

BRIEF = json.loads(Path(os.environ["BRIEF"]).read_text())
SCRIPT = " && ".join([*BRIEF["commands"], "cat answer.txt"])
engine = docker.from_env(max_pool_size=BRIEF["at_once"])


def is_right(task):
    output = engine.containers.run(
        BRIEF["sandbox_image"],
        ["bash", "-c", SCRIPT.format(answer=task["answer"])],
        network_mode="none",
        working_dir="/tmp",
        environment={"OPENBLAS_NUM_THREADS": "1"},
        volumes=[f"{task['image']}:/tmp/image.png:ro"],
        remove=True,
    )
    return output.decode().split() == ["image.png", task["answer"], "ANSWER:", task["answer"]]


with ThreadPoolExecutor(BRIEF["at_once"]) as threads:
    print(sum(threads.map(is_right, BRIEF["tasks"] * BRIEF["rollouts"])))
