"""An attempt's sandbox: the prompt that describes it, its snapshots, answer.txt, and the files left."""

from collections.abc import Mapping

from vialscope.agents.attempt.input_files import ANSWER_FILE, InputFiles, write_input_files
from vialscope.agents.attempt.step_recorder import StepRecorder
from vialscope.agents.prompt_builder import PromptBuilder
from vialscope.records import Demonstration, OutputFile, Question, Step
from vialscope.sandbox.client.command_result import CommandResult
from vialscope.sandbox.errors import SandboxFileError, SandboxFileMissingError
from vialscope.sandbox.sandbox import Sandbox
from vialscope.sandbox.snapshots import Snapshots
from vialscope.store.blobs import digest_of

MAX_ANSWER_BYTES = 256_000
MAX_LISTED_FILES = 200
MAX_KEPT_FILE_BYTES = 5_000_000
MAX_KEPT_BYTES = 20_000_000
_NO_ANSWER_FILE = f"there is no {ANSWER_FILE}"


class SandboxWorkspace:
    def __init__(self, sandbox: Sandbox, recorder: StepRecorder) -> None:
        self.sandbox = sandbox
        self.answer: str | None = None
        self.answer_problem = _NO_ANSWER_FILE
        self.inputs = InputFiles(sandbox.task_dir)
        self.example: Demonstration | None = None
        self.prompt_builder: PromptBuilder
        self.lacks_earlier_files = False  # there are earlier steps, and no snapshot of them
        self.not_restored: list[str] = []  # until the model has been told
        self._recorder = recorder
        self._snapshots = Snapshots(sandbox, recorder.snapshots)

    async def prepare(self, question: Question, example: Demonstration | None, builder: PromptBuilder) -> str:
        """Put the images in the sandbox, and the files of the earlier steps. Returns the prompt."""
        self.example, self.prompt_builder = example, builder
        digest = self._recorder.snapshot
        snapshot = self._recorder.snapshots.load(digest) if digest else None
        if snapshot:
            await self.sandbox.move_to(snapshot.task_dir)
        self.inputs = await write_input_files(self.sandbox, self._recorder.blobs, question, example)
        if digest and snapshot:
            self.not_restored = await self._snapshots.restore(digest, snapshot)
        else:
            self.lacks_earlier_files = bool(self._recorder.earlier)
            await self.snapshot()
        for step in self._recorder.earlier:
            if step.kind == "answer":
                self.answer, self.answer_problem = (None, step.text) if step.failed else (step.text, "")
        return builder.with_tools(question, example, self.inputs)

    def task_image(self, data: bytes) -> int | None:
        """Which of the question's images these bytes are, whatever the agent has called the file."""
        return self.inputs.image_by_digest.get(digest_of(data))

    async def run(self, command: str, limit_s: float, env: Mapping[str, str] | None = None) -> CommandResult:
        """The attempt's time passes as the command's does, so not while the sandbox is starved."""
        with self._recorder.clock.external_clock() as tick:
            return await self.sandbox.run(command, deadline_s=limit_s, env=env, on_tick=tick)

    async def snapshot(self) -> None:
        """Take one for the steps that follow."""
        with self._recorder.clock.paused():
            self._recorder.snapshot = await self._snapshots.take()

    def leave_out_of_snapshots(self, *names: str) -> None:
        self._snapshots.skipped = names

    def take_restart_notice(self) -> str:
        """What the model must be told of a restored sandbox, once."""
        differences, self.not_restored = self.not_restored, []
        return " ".join(["The sandbox was restarted before this call.", *differences]) if differences else ""

    async def check_answer(self) -> None:
        """Read answer.txt, and record it if it has changed."""
        before = (self.answer, self.answer_problem)
        try:
            with self._recorder.clock.paused():
                data = await self.sandbox.read_file(ANSWER_FILE, max_bytes=MAX_ANSWER_BYTES)
            self.answer, self.answer_problem = data.decode("utf-8-sig", "replace"), ""
        except SandboxFileMissingError:
            self.answer, self.answer_problem = None, _NO_ANSWER_FILE
        except SandboxFileError as error:
            self.answer, self.answer_problem = None, f"{ANSWER_FILE} is unusable: {error}"
        if (self.answer, self.answer_problem) != before:
            unusable = self.answer is None
            self._recorder.add(Step(kind="answer", text=self.answer or self.answer_problem, failed=unusable))

    async def collect_files(self) -> None:
        """List what the agent left, and keep the smallest files, within bounds."""
        listed = await self.sandbox.list_files(limit=MAX_LISTED_FILES + len(self.inputs.sizes))
        made = [file for file in listed if self.inputs.sizes.get(file.path) != file.size]
        bytes_left = MAX_KEPT_BYTES
        for file in sorted(made, key=lambda file: file.size):
            try:
                data = await self.sandbox.read_file(file.path, max_bytes=min(bytes_left, MAX_KEPT_FILE_BYTES))
            except SandboxFileError:
                self._recorder.files.append(OutputFile(path=file.path, size=file.size, blob=None))
            else:
                bytes_left -= len(data)
                self._recorder.keep_file(file.path, data)
        self._snapshots.drop_duplicates()
