import os
import platform
from importlib.util import find_spec

import typer

_KEYS = ("OPENAI", "ANTHROPIC", "GEMINI", "GOOGLE", "XAI", "MISTRAL", "MOONSHOT", "OPENROUTER", "AZURE")
_EXTRAS = {
    "generate": ("Bio", "flowutils", "pycirclize", "rdkit"),
    "retrieval": ("torch", "transformers"),
    "ray": ("ray",),
}


def doctor() -> None:
    """Say what works on this machine, and how to fix what doesn't. Calls no model."""
    from importlib.metadata import version

    from rich.table import Column, Table
    from rich.text import Text

    from vialscope.sandbox.backends.registry import diagnose, has_image
    from vialscope.terminal import console, plain

    table = Table.grid(
        Column(no_wrap=True), Column(style="bold", no_wrap=True), Column(overflow="fold"), padding=(0, 2)
    )

    def add(name: str, fault: str | None, otherwise: str) -> None:
        mark = Text("no", "yellow") if fault else Text("ok", "green")
        table.add_row(mark, name, plain(fault or otherwise))

    add(
        "vialscope",
        None,
        f"{version('vialscope')}, with litellm {version('litellm')} on Python {platform.python_version()}",
    )
    docker, bubblewrap = diagnose("docker"), diagnose("bubblewrap")
    add("docker", docker, "the engine answers")
    if docker is None:
        add(
            "sandbox image",
            None if has_image() else "not built; the first run builds it, as does `vialscope image build`",
            "built",
        )
    add("bubblewrap", bubblewrap, "works")
    keys = [f"{provider}_API_KEY" for provider in _KEYS if os.environ.get(f"{provider}_API_KEY")]
    add(
        "keys",
        None if keys else "none of the usual ones is set; the default judge needs OPENAI_API_KEY",
        ", ".join(keys) + " set, not tried",
    )
    for extra, modules in _EXTRAS.items():
        present = all(map(find_spec, modules))
        add(
            f"extra: {extra}",
            None if present else f"optional; in the checkout, pip install '.[{extra}]'",
            "installed",
        )
    console().print(table)
    if docker and bubblewrap:
        console().print(
            "No isolated sandbox works here, so only -a direct and the demo can run safely.", style="red"
        )
        raise typer.Exit(1)
