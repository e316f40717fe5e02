"""The files that a sandbox starts with. Their names are ours, since a user's can give the answer away."""

import asyncio
import functools
from dataclasses import dataclass, field

from vialscope.imaging.decode import as_png
from vialscope.records import Demonstration, Question
from vialscope.sandbox.protocol import Sandbox, SandboxError, SandboxFileError
from vialscope.store.blobs import Blobs, digest_of

# The arms of a task run close together.
_recent_png = functools.lru_cache(maxsize=8)(as_png)


@dataclass(frozen=True)
class Original:
    """A file that holds more than the PNG that was made from it."""

    path: str
    view: str
    page: int | None


@dataclass
class Layout:
    images: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    originals: list[Original] = field(default_factory=list)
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

    originals: dict[str, str] = {}  # the pages of one file share it
    for index, image in enumerate(question.images):
        png = await asyncio.to_thread(_recent_png, image.rendered, blobs)
        layout.images.append(await give("image", index, ".png", png))
        layout.image_by_digest.setdefault(digest_of(png), index)
        converted = image.original != image.rendered.blob
        if image.original not in originals and (converted or image.suffix != ".png"):
            data = await asyncio.to_thread(blobs.get, image.original)
            originals[image.original] = await give("original", index, image.suffix, data)
        if converted:
            layout.originals.append(Original(originals[image.original], layout.images[index], image.page))
        else:
            layout.image_by_digest.setdefault(image.original, index)
    for index, image in enumerate(example.question.images if example else ()):
        png = await asyncio.to_thread(_recent_png, image.rendered, blobs)
        layout.examples.append(await give("example", index, ".png", png))
    return layout
