"""Importing litellm: late, once, offline and quietly."""

import asyncio
import functools
import logging
import os
import sys
import threading
from typing import Any

from vialscope.environment import temporary_variables

# litellm takes these only from the environment, as it is imported.
_SETTINGS = {
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",  # or it reads a .env file from the working folder
    "AIOHTTP_SO_KEEPALIVE": "true",
    # Our rate limiters set the limit; a second queue here would count as the provider's silence.
    "AIOHTTP_CONNECTOR_LIMIT": "100000",
    "AIOHTTP_CONNECTOR_LIMIT_PER_HOST": "100000",
}
_lock = threading.Lock()


def load_litellm() -> Any:
    """The litellm module. The first call takes seconds; any thread may make it."""
    with _lock:
        return _import()


def _is_loaded() -> bool:
    return _import.cache_info().currsize > 0


async def litellm_when_loaded() -> Any:
    return _import() if _is_loaded() else await asyncio.to_thread(load_litellm)


async def close_connections() -> None:
    """Before the event loop ends."""
    if _is_loaded():
        from litellm.litellm_core_utils.logging_worker import GLOBAL_LOGGING_WORKER

        await asyncio.sleep(0)  # the last call's logging task has yet to start
        await GLOBAL_LOGGING_WORKER.flush()
        await GLOBAL_LOGGING_WORKER.stop()
        await _import().close_litellm_async_clients()
        _import().in_memory_llm_clients_cache.flush_cache()


@functools.cache
def _import() -> Any:
    if "litellm" in sys.modules:  # the host's, with the host's settings
        return sys.modules["litellm"]
    with temporary_variables(_SETTINGS):
        import litellm
        from litellm.anthropic_beta_headers_manager import reload_beta_headers_config

        reload_beta_headers_config()  # or it would download them at the first call
    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    if "LITELLM_LOG" not in os.environ:
        logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm
