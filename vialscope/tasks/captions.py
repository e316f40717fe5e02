"""What a model is told of a task's images beyond their pixels: their channels and their ranges."""

from collections.abc import Sequence

from vialscope.records import DisplayRange, TaskImage


def captions(images: Sequence[TaskImage]) -> str:
    """May be empty. A lone image's only channel goes unnamed, since its stain may be the answer."""
    images = [image for image in images if image.crop_of is None]
    ranges = {image.display_range for image in images}
    curved = any(each and not each.linear for each in ranges)
    lines = []
    for number, image in enumerate(images, 1):
        facts = [image.plane] if image.plane and (len(images) > 1 or image.page) else []
        if len(ranges) > 1 or curved:
            facts.append(_range(image.display_range))
        if facts:
            lines.append(f"{f'Image {number}' if len(images) > 1 else 'The image'}: {'; '.join(facts)}.")
    if len(ranges) > 1:
        lines.append(
            "Equal brightness in two images means equal values only where their ranges are the same."
        )
    return "\n".join(lines)


def _range(shown: DisplayRange | None) -> str:
    if shown is None:
        return "displayed with its values unchanged, over the range 0 to 255"
    if shown.low == shown.high:
        return f"every pixel has the value {shown.low:g}"
    curve = "" if shown.linear else ", on an asinh curve that brightens the faint parts"
    return f"displayed over the range of values {shown.low:g} to {shown.high:g}{curve}"
