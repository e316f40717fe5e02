"""What an agent is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from pydantic import JsonValue

from vialscope.agents.attempt.journal_replay import JournalReplay
from vialscope.agents.attempt.sandbox_workspace import SandboxWorkspace
from vialscope.agents.attempt.step_recorder import StepRecorder
from vialscope.models.messages import Model
from vialscope.models.metering.account import Account
from vialscope.models.pool import ModelPool
from vialscope.models.spec import ModelSpec
from vialscope.records import Limits, Question


@dataclass(frozen=True)
class Job:
    """One attempt, as its agent sees it."""

    question: Question
    limits: Limits
    model: Model
    pool: ModelPool
    account: Account  # its clock is running; the time limit cancels `solve`
    recorder: StepRecorder
    journal: JournalReplay
    has_answer: Callable[[str], bool] = bool  # whether an answer can be read from a response
    fork_message: str | None = None  # what a fork has yet to tell the model, before its next turn


class SandboxAgent(Protocol):
    """An agent that works in a sandbox. The answer.txt that it leaves is graded, if it can write one."""

    @property
    def resumable(self) -> bool:
        """Whether `solve` can go on from `job.recorder.earlier`, in a restored sandbox."""

    def setup(self, spec: ModelSpec) -> Mapping[str, JsonValue]:
        """What the arm records of this agent. A change is refused on resume."""

    async def solve(self, job: Job, workspace: SandboxWorkspace, prompt: str) -> None:
        """Work until done. `prompt` is the protocol's, and the images are in the sandbox.

        Raises what `Model.complete` does, and AttemptError for any fault that is not the model's.
        """
