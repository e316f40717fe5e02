"""A pool on a fresh run folder, with a scripted provider behind it."""

import io
from contextlib import asynccontextmanager
from dataclasses import dataclass

import numpy as np
from PIL import Image

from tests.support.provider.script import Say, Tokens
from tests.support.provider.server import MODELS, ScriptedProvider
from vialscope.models.messages import Conversation, Message, Tool
from vialscope.models.metering.account import Account
from vialscope.models.metering.prices import PriceBook
from vialscope.models.pool import ModelPool
from vialscope.models.spec import ModelSpec
from vialscope.records import StoredImage
from vialscope.store.folder import open_run
from vialscope.store.store import Store

BASH = Tool("bash", "Run a command.", {"type": "object", "properties": {"command": {"type": "string"}}})


@dataclass
class Rig:
    store: Store
    provider: ScriptedProvider
    pool: ModelPool

    def model(self, name="chat", **settings):
        """`name` is a route or a model."""
        return self.pool.model(ModelSpec(model=MODELS.get(name, name), **settings))

    def image(self, width=64, height=48, *, seed=0, noisy=False, form="PNG"):
        shape = (height, width, 3) if noisy else (2, 2, 3)
        pixels = np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)
        image = Image.fromarray(pixels).resize((width, height), Image.Resampling.NEAREST)
        image.save(saved := io.BytesIO(), form, compress_level=1)
        blob = self.store.blobs.put(saved.getvalue())
        return StoredImage(blob=blob, mime=f"image/{form.lower()}", width=width, height=height)

    @property
    def calls(self):
        return list(self.store.calls())

    def assert_ledger_matches(self):
        """Row for row and token for token."""
        usages = [None if call.usage_is_unknown else call.usage for call in self.calls]
        ours = [
            usage
            and Tokens(usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.cache_write_tokens)
            for usage in usages
        ]
        theirs = [
            tokens and Tokens(tokens.input, tokens.output, tokens.cached, tokens.cache_write)
            for tokens in (served.tokens for served in self.provider.served)
        ]
        assert sorted(ours, key=repr) == sorted(theirs, key=repr)


@asynccontextmanager
async def metered(folder, monkeypatch, *, max_cost_usd=None, concurrency=8, prices=None, **provider_settings):
    with (
        ScriptedProvider(lambda request: Say("ANSWER: 4"), **provider_settings) as provider,
        open_run(folder, "create") as store,
    ):
        provider.patch(monkeypatch)
        pool = ModelPool(store, PriceBook(prices), max_cost_usd, concurrency=concurrency)
        try:
            yield Rig(store, provider, pool)
        finally:
            await pool.aclose()


async def ask(model, account=None, text="How many?", **options):
    return await model.complete(
        Conversation([Message("user", (text,))]), account or Account("solver"), **options
    )
