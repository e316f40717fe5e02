"""A run's boxes: a pool for each image, and a fair share of them for each model."""

import asyncio
import itertools
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_exponential

from vialscope.errors import FatalError
from vialscope.harness.plan import ArmPlan, Plan, Slot
from vialscope.sandbox.backends import make_backend
from vialscope.sandbox.pool import BoxPool
from vialscope.sandbox.protocol import Backend, Box, BoxError

_PATIENCE_S = 60  # long enough for an engine to restart


def backends_for(plan: Plan) -> dict[str | None, Backend]:
    """By the image that an agent brings, or None for the run's own. Making one starts nothing."""
    experiment = plan.experiment
    agents = [planned.agent for planned in plan.arms if planned.agent.in_box]
    programs = {name: version for agent in agents for name, version in agent.programs.items()}
    return {
        image: make_backend(
            experiment.sandbox,
            image=image or experiment.image,
            programs={} if image else programs,
            resources=experiment.resources,
        )
        for image in {agent.image for agent in agents} or [None]
    }


class Boxes:
    def __init__(self, plan: Plan, to_do: Iterable[Slot]) -> None:
        self.versions: dict[str, str] = {}
        self._plan = plan
        self._backends = backends_for(plan)
        self._expected: Counter[str | None] = Counter()
        self._wanted: dict[str, int] = {}  # boxes at once, by model
        for slot in to_do:
            if slot.plan.agent.in_box:
                self._expected[slot.plan.agent.image] += 1
                self._wanted[slot.plan.arm.label] = plan.concurrency(slot.plan)
        self._pools: dict[str | None, BoxPool] = {}
        self._shares: dict[str, asyncio.Semaphore] = {}
        self._share_sizes: Counter[str] = Counter()

    async def open(self, stack: AsyncExitStack, note: Callable[[str], None]) -> None:
        """Check the back ends, build what is missing, and begin to start boxes. `stack` ends them."""
        if not self._expected:
            return
        for image in self._expected:
            versions = await self._backends[image].prepare(note)
            self.versions |= {f"{image} {name}" if image else name: value for name, value in versions.items()}
        wanted = sum(self._wanted.values())
        size = max(1, min(wanted, *(self._backends[image].capacity() for image in self._expected)))
        if size < min(wanted, self._expected.total()):
            note(f"There is memory for {size} boxes at a time.")
        for image, expected in self._expected.items():
            self._pools[image] = await stack.enter_async_context(
                BoxPool(self._backends[image], size, expected)
            )
        for label, boxes in self._wanted.items():
            self._share_sizes[label] = max(1, boxes * size // wanted)
            self._shares[label] = asyncio.Semaphore(self._share_sizes[label])

    @asynccontextmanager
    async def box(self, planned: ArmPlan) -> AsyncIterator[Box]:
        pool = self._pools[planned.agent.image]
        async with self._shares[planned.arm.label], AsyncExitStack() as stack:
            starting = AsyncRetrying(
                retry=retry_if_exception_type(BoxError),
                wait=wait_exponential(0.25, max=5),
                stop=stop_after_delay(_PATIENCE_S),
                reraise=True,
            )
            try:
                async for trial in starting:
                    with trial:
                        box = await stack.enter_async_context(pool.box())
            except BoxError as error:
                raise FatalError(f"no box would start for {_PATIENCE_S} s: {error}") from error
            yield box

    def expect_another(self, planned: ArmPlan) -> None:
        self._pools[planned.agent.image].expect(1)

    def hand_over_share(self, label: str) -> None:
        """A model that has finished leaves its boxes to the others."""
        freed = self._share_sizes.pop(label, 0)
        for heir in itertools.islice(itertools.cycle(list(self._share_sizes)), freed):
            self._share_sizes[heir] += 1
            self._shares[heir].release()
