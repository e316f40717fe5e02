import random

import pytest
from PIL import Image

from tests.support.cli import vialscope
from tests.support.study import MODEL, serving, solver, write_tasks


class Study:
    """Two tasks and a run folder. Commands that are given no sandbox use `local`, so keep them harmless."""

    def __init__(self, root):
        self.root = root
        self.tasks = write_tasks(root / "tasks")
        self.folder = root / "run"

    def run(self, *flags, expect=0):
        defaults = {"-m": MODEL, "--sandbox": "local", "-k": 1}
        unset = [word for flag, value in defaults.items() if flag not in flags for word in (flag, value)]
        return vialscope("run", self.tasks, "-o", self.folder, *unset, *flags, expect=expect)

    def with_unlike_images(self):
        """Plain images pass for copies, so they can't be each other's demonstration."""
        for image in self.tasks.parent.glob("*.png"):
            Image.frombytes("L", (64, 48), random.Random(image.name).randbytes(64 * 48)).save(image)

    def attempts(self):
        return vialscope("export", self.folder, "--format", "jsonl").lines()

    def report(self):
        return vialscope("report", self.folder, "--format", "json").json()

    def total(self):
        return vialscope("audit", self.folder, "--format", "json").json()["total"]

    def outcomes(self):
        return sorted((row["status"], row["correct"]) for row in self.attempts())


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


@pytest.fixture
def provider(monkeypatch):
    with serving(solver, monkeypatch) as provider:
        yield provider
