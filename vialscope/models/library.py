"""Importing litellm: late, once, offline and quietly."""

import asyncio
import functools
import gc
import logging
import os
import threading
import warnings
from typing import Any

_SETTINGS = {
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",  # or it reads a .env file from the working folder
    # No limit: our gates set it, and a second queue here would count as the provider's time.
    "AIOHTTP_CONNECTOR_LIMIT": "0",
    "AIOHTTP_CONNECTOR_LIMIT_PER_HOST": "0",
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
    if "LITELLM_LOG" not in os.environ:
        logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings")
    return litellm
