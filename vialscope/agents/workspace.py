"""A box laid out for one question: its images going in, answer.txt and the agent's files coming out."""

import asyncio
import functools
from collections.abc import Sequence

from vialscope.agents.recorder import Recorder
from vialscope.agents.wording import Wording
from vialscope.records import Demonstration, LeftFile, Question, Step, TaskImage
from vialscope.sandbox.protocol import Box, BoxError, BoxFileError, BoxFileMissingError
from vialscope.store.blobs import Blobs, digest_of
from vialscope.tasks.pictures import as_png

ANSWER_FILE = "answer.txt"
MAX_ANSWER_BYTES = 256_000
MAX_LISTED_FILES = 200
MAX_KEPT_FILE_BYTES = 5_000_000
MAX_KEPT_BYTES = 20_000_000

# The rollouts and arms of a task run close together.
_recent_png = functools.lru_cache(maxsize=8)(as_png)


class Workspace:
    def __init__(self, box: Box, recorder: Recorder) -> None:
        self.box = box
        self.images: list[str] = []
        self.answer: str | None = None
        self.answer_problem = f"there is no {ANSWER_FILE}"
        self._recorder = recorder
        self._given: dict[str, int] = {}  # file name -> size
        self._image_by_digest: dict[str, int] = {}

    async def lay_out(self, question: Question, example: Demonstration | None, wording: Wording) -> str:
        """Put the images in the box, and return the prompt that names them."""
        for index, (name, digest) in enumerate(await self._give("image", question.images)):
            self.images.append(self._path(name))
            self._image_by_digest.setdefault(digest, index)
        demonstration = ""
        if example:
            given = await self._give("example", example.question.images)
            demonstration = wording.demonstration(example, [self._path(name) for name, _ in given])
        return wording.with_tools(
            question,
            task_dir=self.box.task_dir,
            answer_file=self._path(ANSWER_FILE),
            images=self.images,
            originals=await self._give_originals(question),
            demonstration=demonstration,
        )

    def task_image(self, data: bytes) -> int | None:
        """Which of the question's images these bytes are, whatever the agent has called the file."""
        return self._image_by_digest.get(digest_of(data))

    async def check_answer(self) -> None:
        """Read answer.txt, and record it if it has changed."""
        before = (self.answer, self.answer_problem)
        try:
            data = await self.box.read_file(ANSWER_FILE, max_bytes=MAX_ANSWER_BYTES)
            self.answer, self.answer_problem = data.decode("utf-8-sig", "replace"), ""
        except BoxFileMissingError:
            self.answer, self.answer_problem = None, f"there is no {ANSWER_FILE}"
        except BoxFileError as error:
            self.answer, self.answer_problem = None, f"{ANSWER_FILE} is unusable: {error}"
        if (self.answer, self.answer_problem) != before:
            unusable = self.answer is None
            self._recorder.add(Step(kind="answer", text=self.answer or self.answer_problem, failed=unusable))

    async def collect_files(self) -> None:
        """List what the agent left, and keep the smallest files, within bounds."""
        listed = await self.box.list_files(limit=MAX_LISTED_FILES + len(self._given))
        made = [file for file in listed if self._given.get(file.path) != file.size]
        room = MAX_KEPT_BYTES
        for file in sorted(made, key=lambda file: file.size):
            data = await self._read_within(file.path, min(room, MAX_KEPT_FILE_BYTES))
            if data is None:
                self._recorder.files.append(LeftFile(path=file.path, size=file.size, blob=None))
            else:
                room -= len(data)
                self._recorder.keep_file(file.path, data)

    async def _read_within(self, path: str, max_bytes: int) -> bytes | None:
        try:
            return await self.box.read_file(path, max_bytes=max_bytes)
        except BoxFileError:
            return None

    async def _give(self, stem: str, images: Sequence[TaskImage]) -> list[tuple[str, str]]:
        given = []
        for index, image in enumerate(images):
            data = await asyncio.to_thread(_recent_png, image.picture, self._blobs)
            name = _numbered(stem, index, ".png")
            await self._write(name, data)
            given.append((name, digest_of(data)))
        return given

    async def _give_originals(self, question: Question) -> list[str]:
        """Returns a line for each original that holds more than its PNG does."""
        names: dict[str, str] = {}
        lines = []
        for index, image in enumerate(question.images):
            converted = image.original != image.picture.blob
            if image.original not in names and (converted or image.suffix != ".png"):
                names[image.original] = _numbered("original", index, image.suffix)
                await self._write(
                    names[image.original], await asyncio.to_thread(self._blobs.get, image.original)
                )
            if converted:
                page = f"page {image.page} of " if image.page else ""
                original = self._path(names[image.original])
                lines.append(
                    f"{self.images[index]} is an 8-bit view of {page}{original}, which has the true values."
                )
        return lines

    async def _write(self, name: str, data: bytes) -> None:
        try:
            await self.box.write_file(name, data)
        except BoxFileError as error:
            raise BoxError(f"can't put {name} in the box: {error}") from error
        self._given[name] = len(data)

    @property
    def _blobs(self) -> Blobs:
        return self._recorder.blobs

    def _path(self, name: str) -> str:
        return f"{self.box.task_dir}/{name}"


def _numbered(stem: str, index: int, suffix: str) -> str:
    return f"{stem}{suffix}" if index == 0 else f"{stem}_{index + 1}{suffix}"
