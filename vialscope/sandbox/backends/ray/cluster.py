"""Joining the cluster that RAY_ADDRESS names. Starting one is left to the user."""

import importlib.util
import logging
import os
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from vialscope.environment import temporary_variables
from vialscope.errors import FatalError

_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Under `uv run` Ray would upload the working folder, with its reference answers and its .env.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # SIGTERM is the orchestrator's to handle
}


@dataclass(frozen=True)
class Node:
    id: str
    address: str
    cpus: float
    memory_bytes: float


def diagnose() -> str | None:
    if not importlib.util.find_spec("ray"):
        return "Ray is not installed. It is the extra `ray`: in vialscope's folder, run pip install '.[ray]'."
    address = os.environ.get("RAY_ADDRESS", "").strip()
    if address in ("", "local"):
        return "RAY_ADDRESS names no cluster. Run `ray start --head`, and set it to HOST:PORT or auto."
    if address == "auto":
        return None
    try:  # Ray itself would retry for many minutes
        head = urlsplit(address if "://" in address else f"//{address}")
        if not head.hostname or not head.port:
            raise ValueError("it is not HOST:PORT")
        socket.create_connection((head.hostname, head.port), timeout=5).close()
    except (OSError, ValueError) as error:
        return f"No Ray cluster answers at RAY_ADDRESS={address}: {error}."
    return None


def join() -> None:
    if problem := diagnose():
        raise FatalError(problem)
    with temporary_variables(_SETTINGS):  # Ray reads them as it is imported, and as it starts
        import ray

        if ray.is_initialized():
            return
        try:
            ray.init(os.environ["RAY_ADDRESS"].strip(), log_to_driver=False, logging_level=logging.ERROR)
        except Exception as error:  # a wrong version, a missing token and a dead head each raise their own
            raise FatalError(f"The Ray cluster can't be joined: {error}") from error


def live_nodes() -> list[Node]:
    import ray

    return [
        Node(
            node["NodeID"],
            node["NodeManagerAddress"],
            node["Resources"].get("CPU", 0),
            node["Resources"].get("memory", 0),
        )
        for node in ray.nodes()  # type: ignore[no-untyped-call]
        if node["Alive"]
    ]
