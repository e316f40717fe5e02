"""An attempt's sandbox: the prompt that describes it, answer.txt, and the files that the agent leaves."""

from vialscope.agents.layout import Layout, lay_out
from vialscope.agents.recorder import Recorder
from vialscope.agents.wording import Wording
from vialscope.records import Demonstration, LeftFile, Question, Step
from vialscope.sandbox.protocol import Sandbox, SandboxFileError, SandboxFileMissingError
from vialscope.store.blobs import digest_of

ANSWER_FILE = "answer.txt"
MAX_ANSWER_BYTES = 256_000
MAX_LISTED_FILES = 200
MAX_KEPT_FILE_BYTES = 5_000_000
MAX_KEPT_BYTES = 20_000_000


class Workspace:
    def __init__(self, sandbox: Sandbox, recorder: Recorder) -> None:
        self.sandbox = sandbox
        self.answer: str | None = None
        self.answer_problem = f"there is no {ANSWER_FILE}"
        self._recorder = recorder
        self._layout = Layout()

    async def lay_out(self, question: Question, example: Demonstration | None, wording: Wording) -> str:
        """Put the images in the sandbox, and return the prompt that names them."""
        layout = self._layout = await lay_out(self.sandbox, self._recorder.blobs, question, example)
        return wording.with_tools(
            question,
            task_dir=self.sandbox.task_dir,
            answer_file=f"{self.sandbox.task_dir}/{ANSWER_FILE}",
            images=layout.images,
            originals=layout.originals,
            demonstration=wording.demonstration(example, layout.examples) if example else "",
        )

    @property
    def images(self) -> list[str]:
        return self._layout.images

    def task_image(self, data: bytes) -> int | None:
        """Which of the question's images these bytes are, whatever the agent has called the file."""
        return self._layout.image_by_digest.get(digest_of(data))

    async def check_answer(self) -> None:
        """Read answer.txt, and record it if it has changed."""
        before = (self.answer, self.answer_problem)
        try:
            data = await self.sandbox.read_file(ANSWER_FILE, max_bytes=MAX_ANSWER_BYTES)
            self.answer, self.answer_problem = data.decode("utf-8-sig", "replace"), ""
        except SandboxFileMissingError:
            self.answer, self.answer_problem = None, f"there is no {ANSWER_FILE}"
        except SandboxFileError as error:
            self.answer, self.answer_problem = None, f"{ANSWER_FILE} is unusable: {error}"
        if (self.answer, self.answer_problem) != before:
            unusable = self.answer is None
            self._recorder.add(Step(kind="answer", text=self.answer or self.answer_problem, failed=unusable))

    async def collect_files(self) -> None:
        """List what the agent left, and keep the smallest files, within bounds."""
        listed = await self.sandbox.list_files(limit=MAX_LISTED_FILES + len(self._layout.sizes))
        made = [file for file in listed if self._layout.sizes.get(file.path) != file.size]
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
            return await self.sandbox.read_file(path, max_bytes=max_bytes)
        except SandboxFileError:
            return None
