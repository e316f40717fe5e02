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
_NO_IMAGE = "not built; the first run builds it, as does `vialscope image build`"
_NO_KEY = "none of the usual ones is set; the default judge needs OPENAI_API_KEY"


def doctor() -> None:
    """Check this machine, and say how to fix what doesn't work. Calls no model."""
    from importlib.metadata import version

    from rich.table import Column, Table

    from vialscope.sandbox.backends.registry import diagnose, has_image
    from vialscope.terminal import console, plain

    table = Table.grid(
        Column(no_wrap=True), Column(style="bold", no_wrap=True), Column(overflow="fold"), padding=(0, 2)
    )

    def add(name: str, works: bool, detail: str) -> None:
        table.add_row(plain("ok", "green") if works else plain("no", "yellow"), name, plain(detail))

    built_on = f"litellm {version('litellm')} on Python {platform.python_version()}"
    add("vialscope", True, f"{version('vialscope')}, with {built_on}")
    docker_fault, bubblewrap_fault = diagnose("docker"), diagnose("bubblewrap")
    add("docker", not docker_fault, docker_fault or "the engine answers")
    if not docker_fault:
        is_built = has_image()
        add("sandbox image", is_built, "built" if is_built else _NO_IMAGE)
    add("bubblewrap", not bubblewrap_fault, bubblewrap_fault or "works")
    keys = [f"{provider}_API_KEY" for provider in _KEYS if os.environ.get(f"{provider}_API_KEY")]
    add("keys", bool(keys), f"{', '.join(keys)} set, not tried" if keys else _NO_KEY)
    for extra, modules in _EXTRAS.items():
        is_installed = all(map(find_spec, modules))
        advice = f"optional; in the checkout, pip install '.[{extra}]'"
        add(f"extra: {extra}", is_installed, "installed" if is_installed else advice)
    console().print(table)
    if docker_fault and bubblewrap_fault:
        console().print(
            "No isolated sandbox works here, so only -a direct and the demo can run safely.", style="red"
        )
        raise typer.Exit(1)
