"""Pictures against providers' limits, which the scripted provider enforces by its own figures."""

import itertools

import pytest

from tests.support.metering import BASH
from tests.support.provider.script import Say, ToolUse
from vialscope.errors import AttemptError
from vialscope.models.messages import Conversation, Message
from vialscope.models.metering.account import Account


async def look_at(rig, model, pictures):
    """An opening picture, and then one tool result for each of the others."""
    rig.provider.script = lambda request: Say(tool_calls=[ToolUse("bash", {"command": "look"})])
    conversation = Conversation([Message("user", (pictures[0], "How many?"))])
    replies = []
    for picture in [*pictures[1:], None]:
        replies.append(await model.complete(conversation, Account("solver"), tools=[BASH]))
        if picture:
            conversation.turns += [replies[-1], Message("tool", (picture,), replies[-1].tool_calls[0].id)]
    return replies


def rewrites(requests):
    """How often a request's images did not begin with those of the one before."""
    return sum(now.images[: len(then.images)] != then.images for then, now in itertools.pairwise(requests))


async def test_a_picture_within_the_limits_is_untouched(rig, route):
    picture = rig.picture(4000, 300)
    assert await rig.model(route).fit([picture]) == [picture]


@pytest.mark.parametrize(
    ("route", "shape", "noisy", "least_width"),
    [
        ("anthropic", (9000, 90), False, 8000),
        ("anthropic", (1400, 1000), True, 1200),
        ("chat", (17000, 40), False, 16000),
    ],
)
async def test_a_picture_over_a_limit_is_shrunk_no_more_than_it_must(rig, route, shape, noisy, least_width):
    [fitted] = await rig.model(route).fit([rig.picture(*shape, noisy=noisy)])
    [reply] = await look_at(rig, rig.model(route), [fitted])

    [seen] = rig.provider.requests[0].images
    assert least_width <= seen.width == fitted.width < shape[0]
    assert seen.width / seen.height == pytest.approx(shape[0] / shape[1], rel=0.03)
    assert (seen.data, reply.notes) == (rig.store.blobs.get(fitted.blob), ())


async def test_pixels_are_counted_in_whole_patches(rig):
    [fitted] = await rig.model(image_limits={"max_pixels": 12 * 32 * 32}).fit([rig.picture(130, 90)])
    assert (fitted.width, fitted.height) == (128, 89)


async def test_one_messages_pictures_share_the_request(rig):
    model = rig.model(image_limits={"max_request_bytes": 300_000, "max_images": 3})
    small, *large = rig.picture(), *(rig.picture(300, 300, seed=seed, noisy=True) for seed in (1, 2))
    fitted = await model.fit([small, *large])
    assert fitted[0] == small
    assert 200_000 < sum(len(rig.store.blobs.get(each.blob)) for each in fitted) * 4 / 3 < 300_000
    with pytest.raises(AttemptError, match="4 images"):
        await model.fit([small] * 4)


async def test_anthropics_21st_image_shrinks_the_earlier_ones_once(rig):
    pictures = [rig.picture(2400, 60), *(rig.picture(seed=seed) for seed in range(23))]
    replies = await look_at(rig, rig.model("anthropic"), pictures)

    assert [request.images[0].width for request in rig.provider.requests] == [2400] * 20 + [2000] * 4
    assert [turn for turn, reply in enumerate(replies) if reply.notes] == [20]
    assert "2400×60) is shrunk to 2000×50" in replies[20].notes[0]


async def test_old_pictures_are_left_out_in_batches(rig):
    pictures = [rig.picture(10 + turn) for turn in range(20)]
    replies = await look_at(rig, rig.model("anthropic", image_limits={"max_images": 12}), pictures)

    for turn, request in enumerate(rig.provider.requests):
        assert (len(request.images) <= 12, request.images[0].width, request.images[-1].width) == (
            True,
            10,
            10 + turn,
        )
    assert rewrites(rig.provider.requests) == sum(bool(reply.notes) for reply in replies) == 2
    assert "left out" in rig.provider.requests[-1].text


async def test_a_heavy_history_stays_within_the_request_limit(rig):
    pictures = [rig.picture(300, 300, seed=turn, noisy=True) for turn in range(20)]
    replies = await look_at(rig, rig.model("gemini", image_limits={"max_request_bytes": 2_400_000}), pictures)

    for request in rig.provider.requests:
        assert request.size < 2_400_000
        assert request.images[0].width == request.images[-1].width == 300
    notes = " ".join(note for reply in replies for note in reply.notes)
    assert "shrunk" in notes
    assert "left out" in notes
    assert not any(reply.notes and following.notes for reply, following in itertools.pairwise(replies))
