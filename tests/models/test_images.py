"""Images against providers' limits, which the scripted provider enforces by its own figures."""

import asyncio
import itertools
import json

import pytest

from tests.support.metering import BASH
from tests.support.provider.script import Say, ToolUse
from vialscope.errors import AttemptError
from vialscope.models import images as model_images
from vialscope.models.messages import Conversation, Message, Reply
from vialscope.models.metering.account import Account
from vialscope.models.spec import ModelSpec


async def look_at(rig, model, images):
    """An opening image, and then one tool result for each of the others."""
    rig.provider.script = lambda request: Say(tool_calls=[ToolUse("bash", {"command": "look"})])
    conversation = Conversation([Message("user", (images[0], "How many?"))])
    replies = []
    for image in [*images[1:], None]:
        replies.append(await model.complete(conversation, Account("solver"), tools=[BASH]))
        if image:
            conversation.turns += [replies[-1], Message("tool", (image,), replies[-1].tool_calls[0].id)]
    return replies


def rewrites(requests):
    """How often a request's images did not begin with those of the one before."""
    return sum(now.images[: len(then.images)] != then.images for then, now in itertools.pairwise(requests))


async def test_an_image_within_the_limits_is_untouched(rig, route):
    image = rig.image(2000, 300)
    assert await rig.model(route).fit([image]) == [image]


@pytest.mark.parametrize(
    ("route", "shape", "noisy", "least_width"),
    [
        ("anthropic", (9000, 90), False, 2576),
        ("anthropic", (1400, 1000), True, 1200),
        ("gpt-5.6-sol", (17000, 40), False, 16000),
    ],
)
async def test_an_image_over_a_limit_is_shrunk_no_more_than_it_must(rig, route, shape, noisy, least_width):
    [fitted] = await rig.model(route).fit([rig.image(*shape, noisy=noisy)])
    [reply] = await look_at(rig, rig.model(route), [fitted])

    [seen] = rig.provider.requests[0].images
    assert least_width <= seen.width == fitted.width < shape[0]
    assert seen.width / seen.height == pytest.approx(shape[0] / shape[1], rel=0.03)
    assert (seen.data, reply.notes) == (rig.store.blobs.get(fitted.blob), ())


async def test_pixels_are_counted_in_whole_patches(rig):
    [fitted] = await rig.model(image_limits={"max_pixels": 12 * 32 * 32}).fit([rig.image(130, 90)])
    assert (fitted.width, fitted.height) == (128, 89)


async def test_one_messages_images_share_the_request(rig):
    model = rig.model(image_limits={"max_request_bytes": 300_000, "max_images": 3})
    small, *large = rig.image(), *(rig.image(300, 300, seed=seed, noisy=True) for seed in (1, 2))
    fitted = await model.fit([small, *large])
    assert fitted[0] == small
    assert 200_000 < sum(len(rig.store.blobs.get(each.blob)) for each in fitted) * 4 / 3 < 300_000
    with pytest.raises(AttemptError, match="4 images"):
        await model.fit([small] * 4)


async def test_anthropics_21st_image_shrinks_the_earlier_ones_once(rig):
    images = [rig.image(2400, 60), *(rig.image(seed=seed) for seed in range(23))]
    replies = await look_at(rig, rig.model("anthropic"), images)

    assert [request.images[0].width for request in rig.provider.requests] == [2400] * 20 + [2000] * 4
    assert [turn for turn, reply in enumerate(replies) if reply.notes] == [20]
    assert "2400×60) is shrunk to 2000×50" in replies[20].notes[0]


async def test_old_images_are_left_out_in_batches(rig):
    images = [rig.image(10 + turn) for turn in range(20)]
    replies = await look_at(rig, rig.model("anthropic", image_limits={"max_images": 12}), images)

    for turn, request in enumerate(rig.provider.requests):
        assert (len(request.images) <= 12, request.images[0].width, request.images[-1].width) == (
            True,
            10,
            10 + turn,
        )
    assert rewrites(rig.provider.requests) == sum(bool(reply.notes) for reply in replies) == 2
    assert "left out" in rig.provider.requests[-1].text


async def test_a_heavy_history_stays_within_the_request_limit(rig):
    images = [rig.image(300, 300, seed=turn, noisy=True) for turn in range(20)]
    replies = await look_at(rig, rig.model("gemini", image_limits={"max_request_bytes": 2_400_000}), images)

    for request in rig.provider.requests:
        assert request.size < 2_400_000
        assert request.images[0].width == request.images[-1].width == 300
    notes = " ".join(note for reply in replies for note in reply.notes)
    assert "shrunk" in notes
    assert "left out" in notes
    assert not any(reply.notes and following.notes for reply, following in itertools.pairwise(replies))


@pytest.mark.parametrize(
    ("model", "detail", "size", "kept"),
    [
        ("claude-opus-5", None, (3000, 2000), (2352, 1568)),
        ("bedrock/us.anthropic.claude-opus-4-7", None, (2576, 2576), (1932, 1932)),
        ("openrouter/anthropic/claude-sonnet-4.6", None, (1075, 1520), (924, 1307)),
        ("claude-haiku-4-5-20251001", None, (1920, 1080), (1456, 819)),
        ("anthropic/claude-sonnet-4-20250514", None, (1920, 1080), (1456, 819)),
        ("gpt-5.6-sol", None, (3000, 2000), (3000, 2000)),
        ("gpt-6-astra", "high", (2048, 2048), (1600, 1600)),
        ("gpt-6-astra", "high", (4096, 512), (4096, 512)),
        ("gpt-5.6-sol", "high", (4096, 512), (2048, 256)),
        ("gpt-5.6-sol", "low", (3000, 1500), (512, 256)),
        ("gpt-5.5", None, (4000, 4000), (3200, 3200)),
        ("gpt-5.4", None, (4000, 4000), (1600, 1600)),
        ("gpt-4o", None, (3000, 2000), (1152, 768)),
        ("gemini/gemini-3.1-pro-preview", None, (6144, 2000), (3072, 1000)),
        ("xai/grok-4.6", None, (20, 20), (40, 40)),
        ("xai/grok-4.6", None, (300, 3), (900, 9)),
        ("openai/my-own-model", None, (5000, 5000), (5000, 5000)),
    ],
)
def test_an_image_is_scaled_to_what_the_model_keeps(model, detail, size, kept):
    assert ModelSpec(model=model, image_detail=detail).effective_image_limits.bounds().size_for(size) == kept


@pytest.mark.parametrize(
    ("settings", "limit", "value"),
    [
        ({"model": "mistral/mistral-medium-3.5"}, "max_images", 8),
        ({"model": "openrouter/mistralai/mistral-medium-3.5"}, "max_images", 8),
        ({"model": "groq/qwen/qwen3.6-27b"}, "max_images", 5),
        ({"model": "meta/muse-spark-1.2"}, "max_images", 50),
        ({"model": "azure/lab", "base_model": "gpt-5.4"}, "max_images", 50),
        ({"model": "azure/lab", "base_model": "gpt-5.4"}, "max_side", 2048),
        ({"model": "azure/lab", "image_limits": {"max_images": 60}}, "max_images", 60),
        ({"model": "vertex_ai/gemini-3.1-pro-preview"}, "max_image_bytes", 7_000_000),
        ({"model": "vertex_ai/claude-opus-5"}, "max_image_bytes", 5_000_000),
        ({"model": "us.anthropic.claude-opus-5"}, "max_request_bytes", 20_000_000),
        ({"model": "bedrock/us.anthropic.claude-opus-5"}, "in_tool_results", True),
        ({"model": "bedrock/converse/qwen.qwen3-vl-235b-a22b"}, "in_tool_results", False),
    ],
)
def test_whoever_serves_a_model_has_limits_too(settings, limit, value):
    assert getattr(ModelSpec(**settings).effective_image_limits, limit) == value


@pytest.mark.parametrize(
    ("model", "detail"), [("claude-opus-5", "low"), ("gpt-5.2", "original"), ("gpt-5.6-sol", "medium")]
)
def test_a_detail_that_the_model_lacks_is_refused(model, detail):
    with pytest.raises(ValueError, match="image_detail"):
        ModelSpec(model=model, image_detail=detail)


async def test_a_turn_that_asks_to_see_too_many_gets_those_that_fit(rig):
    images = [rig.image(10 + number) for number in range(7)]
    conversation = Conversation(
        [Message("user", ("Look.",)), Reply.of("Yes."), Message("user", tuple(images))]
    )
    limits = ModelSpec(model="groq/qwen").effective_image_limits
    await model_images.ImageFitter(rig.store.blobs).refit(conversation, limits)
    assert conversation.refitted == {5: None, 6: None}


async def test_an_image_is_scaled_once_and_encoded_once(rig, monkeypatch):
    work = []

    def counting(module, name):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, **k: work.append(name) or real(*a, **k))

    counting(model_images, "encode_within")
    counting(model_images, "b64encode")
    monkeypatch.setattr(model_images, "_RECENT_BYTES", 0)
    model, image = rig.model("anthropic"), rig.image(3000, 200)
    (fitted,), *_ = await asyncio.gather(*(model.fit([image]) for _ in range(5)))
    await look_at(rig, model, [fitted, rig.image(seed=1), rig.image(seed=2)])
    assert work == ["encode_within"] + ["b64encode"] * 3


@pytest.mark.parametrize(
    ("model", "sent"),
    [("gpt-5.6-sol", '"detail": "low"'), ("gemini/gemini-3.8-flash", "MEDIA_RESOLUTION_LOW")],
)
async def test_the_detail_is_sent(rig, model, sent):
    await look_at(rig, rig.model(model, image_detail="low"), [rig.image()])
    assert sent in json.dumps(rig.provider.requests[0].body)
