"""The `vialscope` command: its list of commands, and how errors become exit codes."""

import functools
import importlib
import io
import keyword
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from vialscope.cli.process import INTERRUPTED, allow_many_open_files, interrupting_once
from vialscope.environment import expand_home
from vialscope.errors import InputError, VialscopeError

COMMANDS = [
    "demo",
    "run",
    "report",
    "audit",
    "find",
    "show",
    "view",
    "shell",
    "fork",
    "grade",
    "classify",
    "import",
    "merge",
    "export",
    "doctor",
]
GROUPS = {
    "tasks": ("Check, generate and build task sets.", ["check", "generate", "build"]),
    "image": ("Manage the sandbox image.", ["build"]),
}


def _group(description: str) -> typer.Typer:
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,  # its tracebacks can show local variables, keys among them
    )


def _add(group: typer.Typer, module: str, name: str) -> None:
    """The command is the function of its name, such as `check` in commands/tasks_check.py."""
    tail = "_" if keyword.iskeyword(name) else ""
    command = getattr(importlib.import_module(f"vialscope.cli.commands.{module}{tail}"), name + tail)

    @group.command(name)
    @functools.wraps(command)
    def with_paths_expanded(**arguments: object) -> None:
        command(**{key: _expanded(value) for key, value in arguments.items()})


def _expanded(value: object) -> object:
    if isinstance(value, list):
        return list(map(_expanded, value))
    return Path(expand_home(value)) if isinstance(value, Path) else value


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"vialscope {version('vialscope')}")
        raise typer.Exit


def _global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def build_app() -> typer.Typer:
    app = _group("Evaluate vision models on scientific images, directly and with tools.")
    app.callback()(_global_options)
    for command in COMMANDS:
        _add(app, command, command)
    for name, (description, commands) in GROUPS.items():
        group = _group(description)
        for command in commands:
            _add(group, f"{name}_{command}", command)
        app.add_typer(group, name=name)
    return app


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does, for a terminal that isn't UTF-8
    allow_many_open_files()
    try:
        with interrupting_once():
            build_app()(arguments, prog_name="vialscope")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        pass  # the reader has had enough, as `head` does
    except (VialscopeError, OSError) as error:
        from vialscope.terminal import say

        say(f"Error: {error}", "red")
        sys.exit(2 if isinstance(error, InputError | FileNotFoundError | PermissionError) else 1)
    finally:
        _flush_output()


def _flush_output() -> None:
    """Python would complain of a closed pipe when it flushes at exit, and change the exit code."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
