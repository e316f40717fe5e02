"""The `direct` agent: one call, with the images and then the question."""

from vialscope.agents.frames import example_as_shown, question_as_shown
from vialscope.agents.protocol import Job
from vialscope.agents.wording import Wording
from vialscope.models.messages import Conversation, Message, Reply
from vialscope.records import Demonstration, Question, ShownImage, Step, StoredImage


async def ask_directly(job: Job, wording: Wording, example: Demonstration | None) -> tuple[Reply, Question]:
    """The reply, and the question as the model got it."""
    example_images = example.question.images if example else ()
    originals = [image.rendered for image in (*example_images, *job.question.images)]
    fitted = await job.model.fit(originals)
    first_own = len(example_images)
    shown = [
        ShownImage(
            rendered=image,
            resized_from=resized_from(original, image),
            task_image=position - first_own if position >= first_own else None,
        )
        for position, (original, image) in enumerate(zip(originals, fitted, strict=True))
    ]
    question = job.question
    if not wording.asks_in_full_size:
        question = question_as_shown(question, fitted[first_own:])
        example = example and example_as_shown(example, fitted[:first_own])
    sections = [(shown[first_own:], wording.direct(job.question, question))]
    if example:
        sections.insert(0, (shown[:first_own], wording.demonstration(example)))

    job.recorder.expect_repeats()
    conversation = Conversation()
    if system := wording.system():
        job.recorder.add(Step(kind="system", text=system))
        conversation.turns.append(Message("system", (system,)))
    parts: list[str | StoredImage] = []
    for images, text in sections:
        job.recorder.add(Step(kind="user", text=text, images=tuple(images)))
        parts += [*(image.rendered for image in images), text]

    conversation.turns.append(Message("user", tuple(parts)))
    reply = await job.model.complete(conversation, job.account)
    job.recorder.reply(reply)
    return reply, question


def resized_from(original: StoredImage, fitted: StoredImage) -> tuple[int, int] | None:
    """Set for any change, since an image that was only compressed further has lost detail too."""
    return None if fitted == original else (original.width, original.height)
