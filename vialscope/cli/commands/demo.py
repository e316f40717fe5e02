import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from vialscope.errors import InputError

_OUTPUT = Path("runs/demo")


def demo(
    model: Annotated[
        str | None,
        Option("--model", "-m", metavar="MODEL", help="A real model, instead of the built-in stand-in."),
    ] = None,
    output: Annotated[Path, Option("--output", "-o", metavar="RUN", help="The run folder.")] = _OUTPUT,
) -> None:
    """Try it on a dozen drawn tasks, with no key and no Docker.

    They are asked directly and with tools, and the report shows what the tools add.
    """
    import tempfile

    from vialscope.authoring.generate.demo import write_demo_tasks
    from vialscope.cli.printing.run_summary import run_and_report
    from vialscope.harness.planning.experiment import make_experiment
    from vialscope.records import RULES, STAND_IN
    from vialscope.terminal import say

    model = model or STAND_IN
    sandbox = _best_sandbox(needs_isolation=model != STAND_IN)
    if model == STAND_IN:
        say("The model is a stand-in, a small classical-vision program: its scores say nothing of models.")
    say(f"Drawing a dozen tasks. The sandbox is {sandbox}, and rules grade the answers.")
    with tempfile.TemporaryDirectory(prefix="vialscope-demo-") as folder:
        tasks = write_demo_tasks(Path(folder) / "demo")
        settings = {"models": [model], "judge": RULES, "sandbox": sandbox, "output": output, "concurrency": 4}
        if model == STAND_IN:  # a real model's ablation would multiply the bill
            settings |= {"ablate": True, "max_votes": 5, "rollouts": 2}
        code = run_and_report(make_experiment(str(tasks), settings))
    if code == 0:
        _suggest(output)
    raise typer.Exit(code)


def _best_sandbox(*, needs_isolation: bool) -> str:
    from vialscope.sandbox.backends.registry import diagnose, has_image

    docker_fault = diagnose("docker")
    if docker_fault is None and has_image():
        return "docker"
    # Building the image takes minutes, which a first look should not.
    bubblewrap_fault = diagnose("bubblewrap")
    if bubblewrap_fault is None:
        return "bubblewrap"
    if not needs_isolation:
        return "local"
    if docker_fault is None:
        return "docker"
    raise InputError(
        f"a real model's commands need an isolated sandbox, and none works here.\n"
        f"  docker: {docker_fault}\n  bubblewrap: {bubblewrap_fault}"
    )


def _suggest(output: Path) -> None:
    from vialscope.terminal import console, plain

    run = shlex.quote(str(output))
    commands = {
        f"vialscope view {run}": "browse the attempts, and see where the agent looked",
        f"vialscope show {run} a2": "one trajectory in the terminal",
        f"vialscope find {run} --wrong --did zoom": "search the trajectories",
        f"vialscope audit {run}": "where the tokens went",
        "vialscope demo -m MODEL": "the same tasks with a real model",
        "vialscope run TASKS -m MODEL": "your own tasks",
    }
    width = max(map(len, commands))
    lines = [f"  {command:{width}}  # {purpose}" for command, purpose in commands.items()]
    console().print(plain("\n".join(["", "Try next:", *lines])), soft_wrap=True)
