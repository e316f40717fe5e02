"""What holds for every command: its help, and how it takes paths."""

import subprocess
import sys

import pytest

from tests.support.cli import vialscope
from tests.support.grading import a_task, add_attempt
from vialscope.store.folder import open_run


@pytest.mark.parametrize("group", [[], ["tasks"], ["image"]])
def test_no_commands_summary_is_cut_off(group, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert "..." not in vialscope(*group, "--help").out.partition("Commands:")[2]


def test_help_loads_no_slow_library():
    program = "import sys; from vialscope.cli.app import build_app; build_app(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert not {"rich.console", "pydantic", "numpy", "asyncio"} & set(loaded.stdout.split())


@pytest.mark.parametrize("name", ["~/run", "~old"])
def test_a_path_may_start_with_a_tilde(name, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with open_run(tmp_path / name.removeprefix("~/"), "create") as store:
        add_attempt(store, a_task("4"), "four")

    vialscope("grade", name, "--judge", "rules")
    assert "correct, by rules" in vialscope("show", name, "a1").out
    vialscope("report", name, "--output=~/out/report.json")
    assert (tmp_path / "out/report.json").exists()
