"""A user's own Python agent, as if it were installed."""

from vialscope.agents.plugin.agent import GROUP


def install(folder, monkeypatch, entries):
    """What pip leaves of a package for Python to find."""
    (info := folder / "mine-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    lines = [f"[{GROUP}]", *(f"{name} = {target}" for name, target in entries.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(folder)


def doing(body):
    lines = "".join(f"        {line}\n" for line in body.strip().splitlines())
    head = "import asyncio, json\nHI = [{'role': 'user', 'content': 'Hi'}]\n"
    return f"{head}class Agent:\n    async def solve(self, s):\n{lines}"
