"""A question restated for images that had to be scaled, since a model gives positions in what it sees."""

import re
from collections.abc import Sequence

from vialscope.records import Demonstration, Question, StoredImage

_NUMBER = r"\s*(\d{1,9}(?:\.\d+)?)\s*"
_BOX = re.compile(rf"[\[(]{_NUMBER},{_NUMBER},{_NUMBER},{_NUMBER}[\])]")
_ASKS_FOR_A_BOX = re.compile(r"\b(b?box(es)?|rectangles?|coordinates|x_?(1|min))\b", re.I)
_MEASURES_IN_PIXELS = re.compile(r"\d\s*,\s*\d|\d\s*(px|pixels?)\b|\b[xy]\s*[=<>]", re.I)


def question_as_shown(question: Question, fitted: Sequence[StoredImage]) -> Question:
    """Boxes are given and asked for in the first image as it is shown. Other measures stay the file's."""
    sizes = [
        (_size(image.rendered), _size(shown)) for image, shown in zip(question.images, fitted, strict=True)
    ]
    if all(full == shown for full, shown in sizes):
        return question
    text, choices, notes = question.text, question.choices, []
    for number, (full, shown) in enumerate(sizes, 1):
        name = f"Image {number}" if len(sizes) > 1 else "The image"
        if full == shown:
            continue
        if number == 1 and _is_about_boxes(question):
            stated_size = re.compile(rf"\b{full[0]} ?[×x] ?{full[1]}\b( pixels)?")
            notes.append(f"{name} is shown at {_format_size(shown)} pixels, and boxes are in those pixels.")
            if _MEASURES_IN_PIXELS.search(stated_size.sub("", text)):
                notes.append(
                    f"Other positions and lengths in the question are for {_format_size(full)} pixels."
                )
            text = stated_size.sub(f"{_format_size(shown)} pixels", text)
            choices = tuple(_scale_box(choice, question.images[0].rendered, fitted[0]) for choice in choices)
        else:
            notes.append(
                f"{name} is {_format_size(full)} pixels, and is shown at {_format_size(shown)}. "
                "Any measure in pixels, in the question or your answer, is for the former."
            )
    images = tuple(
        image.replace(rendered=shown) for image, shown in zip(question.images, fitted, strict=True)
    )
    return question.replace(text="\n".join([*notes, "", text]), choices=choices, images=images)


def example_as_shown(example: Demonstration, fitted: Sequence[StoredImage]) -> Demonstration:
    question, answer = example.question, example.answer
    if question.images and _is_about_boxes(question):
        answer = _scale_box(answer, question.images[0].rendered, fitted[0])
    return example.replace(question=question_as_shown(question, fitted), answer=answer)


def _is_about_boxes(question: Question) -> bool:
    """Four numbers in brackets can also be lanes or ranks, so the question must speak of boxes."""
    numbered = [choice for choice in question.choices if re.search(r"\d", choice)]
    boxes = [_BOX.fullmatch(choice) for choice in numbered]
    offers_boxes = all(boxes) and any(float(edge) > 1 for box in boxes if box for edge in box.groups())
    return question.kind == "box" or (offers_boxes and bool(_ASKS_FOR_A_BOX.search(question.text)))


def _scale_box(text: str, full: StoredImage, shown: StoredImage) -> str:
    box = _BOX.fullmatch(text)
    if box is None or _size(full) == _size(shown):
        return text
    scales = (shown.width / full.width, shown.height / full.height) * 2
    return str([round(float(edge) * scale) for edge, scale in zip(box.groups(), scales, strict=True)])


def _size(image: StoredImage) -> tuple[int, int]:
    return image.width, image.height


def _format_size(size: tuple[int, int]) -> str:
    return f"{size[0]} × {size[1]}"
