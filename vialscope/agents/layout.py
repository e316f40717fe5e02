"""The files that a sandbox starts with: pixels and calibration, and nothing that could give the answer away.

So their names are ours, and they have no caption, no comment and no page that the task didn't choose.
"""

import asyncio
from dataclasses import dataclass, field

import numpy as np

from vialscope.imaging.decode import open_file
from vialscope.imaging.encode import as_png, as_tiff
from vialscope.imaging.metadata import without_metadata
from vialscope.records import Demonstration, Question, StoredImage, TaskImage
from vialscope.sandbox.protocol import Sandbox, SandboxError, SandboxFileError
from vialscope.store.blobs import Blobs, digest_of
from vialscope.store.images import open_stored, shared_work, source_page


@dataclass(frozen=True)
class SourceFile:
    """A file from which a PNG was made."""

    path: str
    view: str
    page: int | None


@dataclass
class Layout:
    images: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    originals: list[SourceFile] = field(default_factory=list)  # that hold more than their PNG
    sources: list[SourceFile] = field(default_factory=list)  # that hold the same
    sizes: dict[str, int] = field(default_factory=dict)  # by file name
    image_by_digest: dict[str, int] = field(default_factory=dict)


async def lay_out(
    sandbox: Sandbox, blobs: Blobs, question: Question, example: Demonstration | None
) -> Layout:
    layout = Layout()

    async def give(stem: str, index: int, suffix: str, data: bytes) -> str:
        name = f"{stem}{suffix}" if index == 0 else f"{stem}_{index + 1}{suffix}"
        try:
            await sandbox.write_file(name, data)
        except SandboxFileError as error:
            raise SandboxError(f"can't put {name} in the sandbox: {error}") from error
        layout.sizes[name] = len(data)
        return f"{sandbox.task_dir}/{name}"

    for index, image in enumerate(question.images):
        png = await _recent_png(image.rendered, blobs)
        layout.images.append(await give("image", index, ".png", png))
        layout.image_by_digest.setdefault(digest_of(png), index)

    by_file: dict[str, dict[int, TaskImage]] = {}
    for index, image in enumerate(question.images):
        by_file.setdefault(image.original, {})[index] = image
    for images in by_file.values():
        index, first = next(iter(images.items()))
        if first.original != first.rendered.blob:
            tiff, pages = await _recent_true_values(tuple(images.items()), blobs)
            if pages:
                path = await give("original", index, ".tif", tiff)
                layout.originals += [SourceFile(path, layout.images[each], pages[each]) for each in pages]
        elif first.suffix != ".png":
            data = without_metadata(await asyncio.to_thread(blobs.get, first.original))
            path = await give("original", index, first.suffix, data)
            layout.sources.append(SourceFile(path, layout.images[index], None))
            layout.image_by_digest.setdefault(digest_of(data), index)

    for index, image in enumerate(example.question.images if example else ()):
        png = await _recent_png(image.rendered, blobs)
        layout.examples.append(await give("example", index, ".png", png))
    return layout


def _png(image: StoredImage, blobs: Blobs) -> bytes:
    if image.mime == "image/png":
        return without_metadata(blobs.get(image.blob))
    return as_png(np.asarray(open_stored(image, blobs)))


def _true_values(
    images: tuple[tuple[int, TaskImage], ...], blobs: Blobs
) -> tuple[bytes, dict[int, int | None]]:
    """A TIFF of the pages of one file that these images show, and by image its page in that TIFF."""
    file = open_file(blobs.get(images[0][1].original))
    sources = {index: page for index, image in images if (page := source_page(file, image))}
    pages = list(dict.fromkeys(sources.values()))
    numbers = {index: pages.index(page) + 1 if pages[1:] else None for index, page in sources.items()}
    return as_tiff(pages) if pages else b"", numbers


# The arms and rollouts of a task run close together.
_recent_png = shared_work(_png, remembered=8)
_recent_true_values = shared_work(_true_values, remembered=2)
