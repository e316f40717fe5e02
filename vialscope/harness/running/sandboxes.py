"""A run's sandboxes: a pool for each kind, and a fair share of them for each model."""

import asyncio
import itertools
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_exponential

from vialscope.errors import FatalError
from vialscope.harness.planning.plan import ArmPlan, Plan, PlannedAttempt
from vialscope.sandbox.backends.base import Backend, InstalledProgram
from vialscope.sandbox.backends.registry import check_backend, make_backend
from vialscope.sandbox.errors import SandboxError
from vialscope.sandbox.pool import SandboxPool
from vialscope.sandbox.sandbox import Sandbox

_START_TIMEOUT_S = 60  # long enough for an engine to restart


class SandboxKind(NamedTuple):
    """It goes by the arm's own agent, so an arm's sandboxes are the same whatever runs beside it."""

    image: str | None = None  # where the agent brings its own
    runs_a_program: bool = False
    earlier_image_id: str | None = None


def kind_for(arm_plan: ArmPlan) -> SandboxKind:
    return SandboxKind(arm_plan.agent.image, bool(arm_plan.agent.programs), arm_plan.earlier_image_id)


def backends_for(plan: Plan) -> dict[SandboxKind, Backend]:
    """Making one starts nothing."""
    experiment = plan.experiment
    arms = [arm_plan for arm_plan in plan.arms if arm_plan.agent.in_sandbox]
    resources = experiment.resources
    if not arms:  # Docker's client is slow to import
        check_backend(experiment.sandbox, experiment.image)

    def programs_for(kind: SandboxKind) -> list[InstalledProgram]:
        """New arms share one image. The one that an arm has had need hold only its own programs."""
        served = (one for one in arms if not kind.earlier_image_id or kind_for(one) == kind)
        return list(dict.fromkeys(program for one in served for program in one.agent.programs))

    return {
        kind: make_backend(
            experiment.sandbox,
            image=kind.image or experiment.image,
            programs=() if kind.image else programs_for(kind),
            earlier_image_id=kind.earlier_image_id,
            resources=resources.with_room_for_a_program() if kind.runs_a_program else resources,
        )
        for kind in set(map(kind_for, arms))
    }


class SandboxPools:
    def __init__(self, plan: Plan, to_do: Iterable[PlannedAttempt]) -> None:
        self.versions: dict[str, str] = {}
        self.image_ids: dict[str, str] = {}  # by arm, where the back end has images
        self._plan = plan
        self._backends = backends_for(plan)
        self._expected: Counter[SandboxKind] = Counter()
        self._wanted: dict[str, int] = {}  # sandboxes at once, by model
        for planned in to_do:
            if planned.arm_plan.agent.in_sandbox:
                self._expected[kind_for(planned.arm_plan)] += 1
                self._wanted[planned.arm_plan.arm.label] = plan.concurrency(planned.arm_plan)
        self._pools: dict[SandboxKind, SandboxPool] = {}
        self._slots = asyncio.Semaphore(0)  # over all pools; shares can add up to more, as none is under one
        self._shares: dict[str, asyncio.Semaphore] = {}
        self._share_sizes: Counter[str] = Counter()

    async def open(self, stack: AsyncExitStack, note: Callable[[str], None]) -> None:
        """Check the back ends, build what is missing, and begin to start sandboxes. `stack` ends them."""
        if not self._expected:
            return
        for kind in self._expected:
            versions = await self._backends[kind].prepare(note)
            prefix = f"{kind.image} " if kind.image else ""
            self.versions |= {prefix + name: value for name, value in versions.items()}
            for arm_plan in self._plan.arms:
                if "image" in versions and arm_plan.agent.in_sandbox and kind_for(arm_plan) == kind:
                    self.image_ids[arm_plan.arm.name] = versions["image"]
        wanted = sum(self._wanted.values())
        capacity = min(self._backends[kind].capacity() for kind in self._expected)
        size = max(1, min(wanted, capacity))
        self._slots = asyncio.Semaphore(size)
        if size < min(wanted, self._expected.total()):
            note(f"There is memory and CPU for {size} sandboxes at a time.")
        # One pool's waiting sandboxes must not take the room that another's attempts need.
        ahead = max(0, capacity - size) // len(self._expected) if len(self._expected) > 1 else None
        for kind, expected in self._expected.items():
            self._pools[kind] = await stack.enter_async_context(
                SandboxPool(self._backends[kind], size, expected, most_ahead=ahead)
            )
        for label, sandboxes in self._wanted.items():
            self._share_sizes[label] = max(1, sandboxes * size // wanted)
            self._shares[label] = asyncio.Semaphore(self._share_sizes[label])

    @asynccontextmanager
    async def sandbox(self, arm_plan: ArmPlan) -> AsyncIterator[Sandbox]:
        pool = self._pools[kind_for(arm_plan)]
        async with self._shares[arm_plan.arm.label], self._slots, AsyncExitStack() as stack:
            starting = AsyncRetrying(
                retry=retry_if_exception_type(SandboxError),
                wait=wait_exponential(0.25, max=5),
                stop=stop_after_delay(_START_TIMEOUT_S),
                reraise=True,
            )
            try:
                async for trial in starting:
                    with trial:
                        sandbox = await stack.enter_async_context(pool.sandbox())
            except SandboxError as error:
                raise FatalError(f"no sandbox would start for {_START_TIMEOUT_S} s: {error}") from error
            yield sandbox

    def expect_another(self, arm_plan: ArmPlan) -> None:
        self._pools[kind_for(arm_plan)].expect(1)

    def release_share(self, label: str) -> None:
        """A model that has finished leaves its sandboxes to the others."""
        freed = self._share_sizes.pop(label, 0)
        for other in itertools.islice(itertools.cycle(list(self._share_sizes)), freed):
            self._share_sizes[other] += 1
            self._shares[other].release()
