"""Reaching the Docker engine, whose SDK blocks."""

import asyncio
import functools
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

import docker
from docker.credentials.errors import StoreError
from docker.errors import APIError, DockerException

from vialscope.errors import FatalError

P = ParamSpec("P")
T = TypeVar("T")

ENGINE_ERRORS = (DockerException, StoreError, OSError)  # the errors of requests are OSErrors
_THREADS = 16
_threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="docker")


def in_thread(call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> asyncio.Future[T]:
    return asyncio.get_running_loop().run_in_executor(_threads, functools.partial(call, *args, **kwargs))


def explain(error: BaseException) -> str:
    """The engine's own words, or the system's, from under the SDK's wrappings."""
    if isinstance(error, APIError) and error.explanation:
        return str(error.explanation)
    root = error
    while not isinstance(error, StoreError) and (cause := error.__cause__ or error.__context__):
        error = cause
        root = cause if isinstance(cause, OSError) else root
    if isinstance(error, StoreError):
        return (
            f"Docker's credential helper failed ({error}). Install it, or remove the credsStore or "
            "credHelpers entry that names it from ~/.docker/config.json."
        )
    return str(root)


def connect(timeout_s: int = 120) -> docker.APIClient:
    if sys.platform == "win32":
        raise FatalError("Docker sandboxes need Linux or macOS. On Windows, run vialscope in WSL.")
    try:
        return docker.from_env(timeout=timeout_s, max_pool_size=_THREADS).api
    except ENGINE_ERRORS as error:
        reason = explain(error)
        if "Permission denied" in reason:
            fix = "Join the group docker, or use a rootless engine."
        else:
            fix = "Start Docker or set DOCKER_HOST; on Linux, --sandbox bubblewrap needs no engine."
        raise FatalError(f"No Docker engine answers ({reason}). {fix}") from error


async def is_up(api: docker.APIClient) -> bool:
    try:
        return bool(await in_thread(api.ping))
    except ENGINE_ERRORS:
        return False
