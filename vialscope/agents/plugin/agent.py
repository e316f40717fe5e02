"""Finding a user's class by its entry point, and running it."""

import asyncio
import inspect
import traceback
from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points

from pydantic import JsonValue

from vialscope.agents.attempt.sandbox_workspace import SandboxWorkspace
from vialscope.agents.base import Job, SandboxAgent
from vialscope.agents.plugin.session import AttemptEnded, Session
from vialscope.errors import AttemptError, InputError
from vialscope.models.gateway.attempt_state import AttemptState
from vialscope.models.redaction import redact
from vialscope.models.spec import ModelSpec
from vialscope.sandbox.client.connection import cancel_all

GROUP = "vialscope.agents"


class _PluginAgent:
    resumable = True

    def __init__(self, entry: EntryPoint) -> None:
        self._entry = entry
        try:
            self._class = entry.load()
        except Exception as error:
            raise InputError(
                f"the agent {entry.name} ({entry.value}) can't be loaded: {_describe(error)}"
            ) from error
        if not (
            inspect.isclass(self._class) and inspect.iscoroutinefunction(getattr(self._class, "solve", None))
        ):
            raise InputError(
                f"the agent {entry.name} ({entry.value}) is not a class with `async def solve(self, session)`"
            )

    def setup(self, spec: ModelSpec) -> Mapping[str, JsonValue]:
        return {"class": self._entry.value, "version": self._entry.dist.version if self._entry.dist else None}

    async def solve(self, job: Job, workspace: SandboxWorkspace, prompt: str) -> None:
        state = AttemptState(job.limits.max_turns, job.account.clock)
        job.recorder.expect_repeats()
        job.journal.expect_every_request()
        closed = asyncio.Event()
        session = Session(job, workspace, prompt, state, closed)
        # In a task of its own, the user's code can neither catch the attempt's cancellation nor fake one.
        running = asyncio.create_task(self._error_of_solving(session))
        try:
            error = await asyncio.shield(running)
        finally:
            closed.set()  # also to any task that the code has left running
            await cancel_all(running)
        state.raise_if_stopped()
        if error:
            job.recorder.note(redact("".join(traceback.format_exception(error))))
            raise AttemptError(f"the agent {self._entry.name} raised {_describe(error)}") from error
        job.journal.raise_if_diverged()

    async def _error_of_solving(self, session: Session) -> BaseException | None:
        try:
            await self._class().solve(session)
        except (Exception, SystemExit, asyncio.CancelledError, AttemptEnded, BaseExceptionGroup) as error:
            return error
        return None


def plugin_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def plugin_agent(name: str) -> SandboxAgent | None:
    found = {entry.value: entry for entry in entry_points(group=GROUP, name=name)}
    if len(found) > 1:
        raise InputError(f"more than one installed package has an agent {name}: {', '.join(sorted(found))}")
    return _PluginAgent(*found.values()) if found else None


def _describe(error: BaseException) -> str:
    return redact(f"{type(error).__name__}: {error}")[:1000]
