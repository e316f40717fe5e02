"""The `direct` agent: one call, with the images and then the question."""

from collections.abc import Sequence

from vialscope.agents.base import Job
from vialscope.agents.prompt_builder import PromptBuilder
from vialscope.agents.scaled_question import example_as_shown, question_as_shown
from vialscope.agents.tiles import describe_tiles, tiles_of
from vialscope.models.messages import Conversation, Message
from vialscope.records import Demonstration, Question, ShownImage, Step, StoredImage


async def direct_request(
    job: Job, builder: PromptBuilder, example: Demonstration | None
) -> tuple[Conversation, Question]:
    """Records what is to be sent. Returns it, and the question as the model gets it."""
    example_count = len(example.question.images) if example else 0
    with job.account.clock.paused():
        tiles = await tiles_of(job, other_images=example_count) if builder.tiles else []
        shown = await fit_images(job, example, tiles)
    example_images, images = shown[:example_count], shown[example_count:]  # the tiles come last
    question = job.question
    for index, image in enumerate(question.images):
        if (box := image.crop_of) and images[index].rendered.width >= box[2] - box[0]:
            images[index] = images[index].replace(resized_from=None)  # still enlarged, so no detail is lost
    if not builder.asks_in_full_size:
        question = question_as_shown(question, [image.rendered for image in images[: len(question.images)]])
        example = example and example_as_shown(example, [image.rendered for image in example_images])
    text = builder.direct(job.question, question)
    if tiles:
        described = describe_tiles(tiles, job.question, question)
        text = f"{builder.prompts.render('tiles', images=described, example=bool(example))}\n\n{text}"
    sections = [(example_images, builder.demonstration(example))] if example else []
    sections.append((images, text))

    job.recorder.expect_repeats()
    conversation = Conversation()
    if system := builder.system():
        job.recorder.add(Step(kind="system", text=system))
        conversation.turns.append(Message("system", (system,)))
    parts: list[str | StoredImage] = []
    for images, text in sections:
        job.recorder.add(Step(kind="user", text=text, images=tuple(images)))
        parts += [*(image.rendered for image in images), text]
    conversation.turns.append(Message("user", tuple(parts)))
    return conversation, question


async def fit_images(
    job: Job, example: Demonstration | None, tiles: Sequence[ShownImage] = ()
) -> list[ShownImage]:
    """The example's images, the question's and the tiles, fitted into one request."""
    images = [
        *(ShownImage(rendered=image.rendered) for image in (example.question.images if example else ())),
        *(ShownImage(rendered=image.rendered, task_image=n) for n, image in enumerate(job.question.images)),
        *tiles,
    ]
    fitted = await job.model.fit([image.rendered for image in images])
    return [_fitted(image, rendered) for image, rendered in zip(images, fitted, strict=True)]


def _fitted(image: ShownImage, rendered: StoredImage) -> ShownImage:
    """`resized_from` is set for any change, since an image that was only compressed has lost detail too."""
    if rendered == image.rendered:
        return image
    left, top, right, bottom = image.box or (0, 0, image.rendered.width, image.rendered.height)
    is_still_enlarged = image.box and rendered.width >= right - left
    size = None if is_still_enlarged else (right - left, bottom - top)
    return image.replace(rendered=rendered, resized_from=size)
