"""One attempt with all that its steps show. It is read from the store, so it never lags behind a live run."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from vialscope.analysis.behaviour.evidence import evidence_seen
from vialscope.analysis.locating.views import CropSearch, originals_of, question_images, shown_views
from vialscope.records import Arm, Attempt, Call, Result, Step, Task
from vialscope.store.results import load_result
from vialscope.viewer.state.attempt_states import AttemptKey
from vialscope.viewer.state.runs import Runs
from vialscope.viewer.trajectory.overlays import AnnotatedImage, ViewedRegion, viewed_regions
from vialscope.viewer.trajectory.step_text import max_characters_for
from vialscope.viewer.trajectory.timeline import TimelineEvent, timeline


@dataclass(frozen=True)
class EvidenceSeen:
    boxes: list[bool]  # for each of the task's
    is_certain: bool  # False where an image that was not located may have shown more


@dataclass(frozen=True)
class Trajectory:
    run: str
    side: str  # starts the ids, on a page with two attempts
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
    def key(self) -> AttemptKey:
        return self.run, self.attempt.id

    @property
    def max_characters(self) -> int:
        return max_characters_for(len(self.steps))

    @property
    def is_searching(self) -> bool:
        return any(view.how == "searching" for view in self.views)

    @cached_property
    def events(self) -> list[TimelineEvent]:
        return timeline(self.attempt, self.steps, self.calls)

    @cached_property
    def images(self) -> list[AnnotatedImage]:
        """The question's, followed by the demonstration's."""
        count = len(question_images(self.attempt, self.task))
        images = []
        for index, image in enumerate(originals_of(self.attempt, self.task)):
            own_name = f"image {index + 1}" if count > 1 else "the image"
            name = own_name if index < count else "the demonstration"
            views = [view for view in self.views if view.image == index]
            images.append(AnnotatedImage(self.run, image, name, index >= count, views))
        return images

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
        has_task_images = self.attempt.other_images is None
        if not (self.task.evidence and self.arm.has_tools and self.steps and has_task_images):
            return None
        if behaviour := self.attempt.behaviour:
            regions, unplaced = list(behaviour.regions), bool(behaviour.unplaced_images)
        else:
            regions = [view.box for view in self.views if view.image == 0 and view.box and not view.is_whole]
            unplaced = any(view.box is None for view in self.views)
        seen = evidence_seen(self.task, regions)
        return EvidenceSeen(seen, all(seen) or not unplaced)


def load_trajectory(runs: Runs, run: str, attempt_id: str, side: str = "") -> Trajectory:
    store = runs.store(run)
    with store.transaction():
        result = load_result(store, attempt_id, runs.options.verdicts_in(store))
        attempt = result.attempt
        task, arm = store.task_of(attempt), store.arms()[attempt.arm]
        steps, calls = store.steps(attempt.id), list(store.calls(attempt.id))
    shown = list(shown_views(attempt, task, steps))
    searches = [view.place for view in shown if isinstance(view.place, CropSearch)]
    searched = runs.crop_searches.placements(store.folder, searches)
    views = list(viewed_regions(shown, originals_of(attempt, task), searched, side))
    arm_name = runs.snapshot.value.arm_name(run, arm.name)
    return Trajectory(run, side, result, task, arm, arm_name, steps, calls, views)
