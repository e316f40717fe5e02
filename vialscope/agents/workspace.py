"""An attempt's sandbox: the prompt that describes it, its snapshots, answer.txt, and the files left."""

from collections.abc import Mapping

from vialscope.agents.layout import Layout, lay_out
from vialscope.agents.recorder import Recorder
from vialscope.agents.wording import Wording
from vialscope.records import Demonstration, LeftFile, Question, Step
from vialscope.sandbox.protocol import CommandResult, Sandbox, SandboxFileError, SandboxFileMissingError
from vialscope.sandbox.snapshots import Snapshots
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
        self.lacks_earlier_files = False  # there are earlier steps, and no snapshot of them
        self.not_restored: list[str] = []
        self._layout = Layout()
        self._snapshots = Snapshots(sandbox, recorder.snapshots)
        self._told = False
        self.example: Demonstration | None = None
        self._wording: Wording

    async def lay_out(self, question: Question, example: Demonstration | None, wording: Wording) -> str:
        """Put the images in the sandbox, and the files of the earlier steps. Returns the prompt."""
        self.example, self._wording = example, wording
        digest = self._recorder.snapshot
        snapshot = self._recorder.snapshots.load(digest) if digest else None
        if snapshot:
            await self.sandbox.move_to(snapshot.task_dir)
        layout = self._layout = await lay_out(self.sandbox, self._recorder.blobs, question, example)
        if digest and snapshot:
            self.not_restored = await self._snapshots.restore(digest, snapshot)
        else:
            self.lacks_earlier_files = bool(self._recorder.earlier)
            await self.snapshot()
        for step in self._recorder.earlier:
            if step.kind == "answer":
                self.answer, self.answer_problem = (None, step.text) if step.failed else (step.text, "")
        return wording.with_tools(
            question,
            task_dir=self.sandbox.task_dir,
            answer_file=f"{self.sandbox.task_dir}/{ANSWER_FILE}",
            images=layout.images,
            originals=layout.originals,
            sources=layout.sources,
            demonstration=wording.demonstration(example, layout.examples) if example else "",
        )

    @property
    def images(self) -> list[str]:
        return self._layout.images

    @property
    def example_images(self) -> list[str]:
        return self._layout.examples

    def reminder(self, *, in_reply: bool) -> str:
        """For a model that has stopped without an answer."""
        answer_file = "" if in_reply else f"{self.sandbox.task_dir}/{ANSWER_FILE}"
        return self._wording.prompts.render("reminder", answer_file=answer_file)

    def task_image(self, data: bytes) -> int | None:
        """Which of the question's images these bytes are, whatever the agent has called the file."""
        return self._layout.image_by_digest.get(digest_of(data))

    async def run(self, command: str, limit_s: float, env: Mapping[str, str] | None = None) -> CommandResult:
        """The attempt's time passes as the command's does, so not while the sandbox is starved."""
        with self._recorder.clock.following() as tick:
            return await self.sandbox.run(command, deadline_s=limit_s, env=env, on_tick=tick)

    async def snapshot(self) -> None:
        """Take one for the steps that follow."""
        with self._recorder.clock.paused():
            self._recorder.snapshot = await self._snapshots.take()

    def leave_out_of_snapshots(self, *names: str) -> None:
        self._snapshots.skipped = names

    def take_notice(self) -> str:
        """What the model must be told of a restored sandbox, once."""
        told, self._told = self._told, True
        if told or not self.not_restored:
            return ""
        return " ".join(["The sandbox was restarted before this call.", *self.not_restored])

    def with_notice(self, result: Step) -> Step:
        notice = self.take_notice()
        return result.replace(text=f"{result.text}\n[{notice}]") if notice else result

    async def check_answer(self) -> None:
        """Read answer.txt, and record it if it has changed."""
        before = (self.answer, self.answer_problem)
        try:
            with self._recorder.clock.paused():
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
        self._snapshots.drop_duplicates()

    async def _read_within(self, path: str, max_bytes: int) -> bytes | None:
        try:
            return await self.sandbox.read_file(path, max_bytes=max_bytes)
        except SandboxFileError:
            return None
