"""One attempt with all that its steps show. It is read from the store, so it never lags behind a live run."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from vialscope.analysis.behaviour.evidence import evidence_seen
from vialscope.records import Arm, Attempt, Call, Result, Step, Task
from vialscope.store.results import load_result
from vialscope.viewer.state.runs import Runs
from vialscope.viewer.trajectory.overlays import (
    AnnotatedImage,
    ViewedRegion,
    annotated_images,
    viewed_regions,
)
from vialscope.viewer.trajectory.step_text import room_for_each
from vialscope.viewer.trajectory.timeline import TimelineEvent, timeline


@dataclass(frozen=True)
class EvidenceSeen:
    boxes: list[bool]  # for each of the task's
    is_certain: bool  # False where an image that was not located may have shown more


@dataclass(frozen=True)
class LoadedTrajectory:
    run: str
    result: Result
    task: Task
    arm: Arm
    arm_name: str  # in the study
    steps: list[Step]
    calls: list[Call]
    views: list[ViewedRegion]

    @property
    def attempt(self) -> Attempt:
        return self.result.attempt

    @property
    def room(self) -> int:
        return room_for_each(len(self.steps))

    @property
    def is_searching(self) -> bool:
        return any(view.how == "searching" for view in self.views)

    @cached_property
    def events(self) -> list[TimelineEvent]:
        return timeline(self.attempt, self.steps, self.calls)

    @cached_property
    def images(self) -> list[AnnotatedImage]:
        return annotated_images(self.attempt, self.task, self.views)

    @cached_property
    def views_by_step(self) -> dict[int, list[ViewedRegion]]:
        by_step = defaultdict(list)
        for view in self.views:
            by_step[view.step].append(view)
        return dict(by_step)

    @property
    def shows_task_image(self) -> bool:
        """Whether its first image is the one on which the task's boxes lie."""
        return bool(self.task.images) and [each.image for each in self.images[:1]] == [self.task.images[0]]

    @cached_property
    def evidence(self) -> EvidenceSeen | None:
        """As the export has it. An attempt that has not ended has nothing on record, so its views serve."""
        if not (self.task.evidence and self.arm.has_tools and self.steps) or self.attempt.other_images:
            return None
        if behaviour := self.attempt.behaviour:
            regions, unplaced = list(behaviour.regions), bool(behaviour.unplaced_images)
        else:
            regions = [view.box for view in self.views if view.image == 0 and view.box and not view.is_whole]
            unplaced = any(view.box is None for view in self.views)
        seen = evidence_seen(self.task, regions)
        return EvidenceSeen(seen, all(seen) or not unplaced)


def load_trajectory(runs: Runs, run: str, attempt_id: str) -> LoadedTrajectory:
    store = runs.store(run)
    with store.transaction():
        result = load_result(store, attempt_id, runs.options.verdicts_in(store))
        attempt = result.attempt
        task, arm = store.task_of(attempt), store.arms()[attempt.arm]
        steps, calls = store.steps(attempt.id), list(store.calls(attempt.id))
    views = viewed_regions(store.folder, attempt, task, steps, runs.locator)
    return LoadedTrajectory(
        run, result, task, arm, runs.snapshot.value.arm_name(run, arm.name), steps, calls, views
    )
