"""Importing litellm: late, once, offline and quietly."""

import asyncio
import functools
import gc
import logging
import os
import threading
import warnings
from typing import Any

from vialscope.models.transport.capture import listener

_SETTINGS = {
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",  # or it reads a .env file from the working folder
    # Our gates set the limit; a second queue here would count as the provider's time.
    "AIOHTTP_CONNECTOR_LIMIT": "100000",
    "AIOHTTP_CONNECTOR_LIMIT_PER_HOST": "100000",
}
_lock = threading.Lock()


def load_litellm() -> Any:
    """The litellm module. The first call takes seconds; any thread may make it."""
    with _lock:
        return _import()


def is_loaded() -> bool:
    return _import.cache_info().currsize > 0


async def litellm_when_loaded() -> Any:
    return _import() if is_loaded() else await asyncio.to_thread(load_litellm)


async def close_connections() -> None:
    """Before the event loop ends."""
    if is_loaded():
        from litellm.litellm_core_utils.logging_worker import GLOBAL_LOGGING_WORKER

        await asyncio.sleep(0)  # the last call's logging task has yet to start
        await GLOBAL_LOGGING_WORKER.flush()
        await GLOBAL_LOGGING_WORKER.stop()
        await _import().close_litellm_async_clients()
        _import().in_memory_llm_clients_cache.flush_cache()


@functools.cache
def _import() -> Any:
    os.environ.update(_SETTINGS)
    # The import makes a million lasting objects, which the collector would walk again and again.
    collecting = gc.isenabled()
    gc.disable()
    try:
        import litellm

        gc.freeze()
    finally:
        if collecting:
            gc.enable()
    litellm.suppress_debug_info = True
    litellm.turn_off_message_logging = True
    litellm.drop_params = False
    litellm.input_callback.append(listener())
    if "LITELLM_LOG" not in os.environ:
        logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings")
    # An interrupt can come between its making a request and its sending it.
    warnings.filterwarnings("ignore", r"coroutine '.*(completion|[Hh]andler|responses).*' was never awaited")
    return litellm
