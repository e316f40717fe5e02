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
from vialscope.sandbox.errors import SandboxError, SandboxFileError
from vialscope.sandbox.sandbox import Sandbox
from vialscope.store.blobs import Blobs, digest_of
from vialscope.store.images import open_stored, shared_work, source_page

ANSWER_FILE = "answer.txt"


@dataclass(frozen=True)
class SourceFile:
    """A file from which a PNG was made."""

    path: str
    view: str
    page: int | None


@dataclass
class InputFiles:
    task_dir: str
    images: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    originals: list[SourceFile] = field(default_factory=list)  # that hold more than their PNG
    sources: list[SourceFile] = field(default_factory=list)  # that hold the same
    sizes: dict[str, int] = field(default_factory=dict)  # by file name
    image_by_digest: dict[str, int] = field(default_factory=dict)

    @property
    def answer_file(self) -> str:
        """Where the agent is to write its answer."""
        return f"{self.task_dir}/{ANSWER_FILE}"


async def write_input_files(
    sandbox: Sandbox, blobs: Blobs, question: Question, example: Demonstration | None
) -> InputFiles:
    files = InputFiles(sandbox.task_dir)

    async def write(stem: str, index: int, suffix: str, data: bytes) -> str:
        name = f"{stem}{suffix}" if index == 0 else f"{stem}_{index + 1}{suffix}"
        try:
            await sandbox.write_file(name, data)
        except SandboxFileError as error:
            raise SandboxError(f"can't put {name} in the sandbox: {error}") from error
        files.sizes[name] = len(data)
        return f"{sandbox.task_dir}/{name}"

    for index, image in enumerate(question.images):
        png = await _cached_png(image.rendered, blobs)
        files.images.append(await write("image", index, ".png", png))
        files.image_by_digest.setdefault(digest_of(png), index)

    by_file: dict[str, dict[int, TaskImage]] = {}
    for index, image in enumerate(question.images):
        by_file.setdefault(image.original, {})[index] = image
    for images in by_file.values():
        index, first = next(iter(images.items()))
        if first.original != first.rendered.blob:
            tiff, pages = await _cached_true_values(tuple(images.items()), blobs)
            if pages:
                path = await write("original", index, ".tif", tiff)
                files.originals += [SourceFile(path, files.images[each], pages[each]) for each in pages]
        elif first.suffix != ".png":
            data = without_metadata(await asyncio.to_thread(blobs.get, first.original))
            path = await write("original", index, first.suffix, data)
            files.sources.append(SourceFile(path, files.images[index], None))
            files.image_by_digest.setdefault(digest_of(data), index)

    for index, image in enumerate(example.question.images if example else ()):
        png = await _cached_png(image.rendered, blobs)
        files.examples.append(await write("example", index, ".png", png))
    return files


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
_cached_png = shared_work(_png, remembered=8)
_cached_true_values = shared_work(_true_values, remembered=2)
