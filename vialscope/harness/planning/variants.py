"""What each variant puts before the model in place of the plain question. The agents word it."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from vialscope.errors import InputError
from vialscope.records import CONTROLS, HINTS, Demonstration, Question, Record, Task
from vialscope.store.blobs import Blobs
from vialscope.store.images import IMAGE_THREADS, store_crops
from vialscope.store.store import Store
from vialscope.tasks.retrieval.embeddings import DEFAULT_MODEL, Progress, Vectors, embed
from vialscope.tasks.retrieval.ranking import Scores, at_random, best_first, by_similarity, in_order

VARIANTS = ("base", "cot", "one-shot", "random-shot", "retrieval", *CONTROLS, *HINTS)
_MOST_CROPS = 16
_IDS_SHOWN = 10
_SECONDS_BETWEEN_LINES = 10
_PARTNERS = """
SELECT task_id, coalesce(
    json_extract(record, '$.demonstration.task_id'), json_extract(record, '$.images_from')
) AS partner
FROM attempts WHERE arm = ? AND NOT abandoned AND partner IS NOT NULL
"""

Ranking = Callable[[Sequence[Task], Sequence[Task]], Iterator[Scores]]
Embedder = Callable[[str, Sequence[str], Blobs, Progress], Mapping[str, Vectors]]


class VariantSettings(Record):
    pool: str | None = None  # a TASKS source; default: the run's own set
    embedding_model: str = DEFAULT_MODEL
    exclude_same_source: bool | None = None  # None: wherever the pool has another source
    seed: int = 0


@dataclass(frozen=True)
class PresentedTask:
    question: Question
    demonstration: Demonstration | None = None
    images_from: str | None = None


def check_variant(variant: str) -> None:
    if variant not in VARIANTS:
        raise InputError(f"there is no variant {variant!r}; the variants are {', '.join(VARIANTS)}")


def partners_so_far(
    store: Store, variant: str, settings: VariantSettings, renamed: Mapping[str, str]
) -> dict[str, str]:
    """By task id, the task that the run has shown as its demonstration or in place of its images.

    `renamed` is from old id to new, for an amendment that the store has yet to undergo.
    """
    # A task is gone where another takes its id.
    new_ids = dict.fromkeys(renamed.values(), "") | dict(renamed)
    return {
        new_ids.get(task_id, task_id): partner_id if settings.pool else new_ids.get(partner_id, partner_id)
        for arm in store.arms().values()
        if (arm.variant, arm.setup.get("variant_settings")) == (variant, settings.model_dump(mode="json"))
        for task_id, partner_id in store.query(_PARTNERS, arm.name)
    }


def present(
    variant: str,
    tasks: Sequence[Task],
    pool: Sequence[Task],
    blobs: Blobs,
    settings: VariantSettings,
    progress: Progress,
    embedder: Embedder = embed,
    earlier_partners: Mapping[str, str] | None = None,
) -> dict[str, PresentedTask]:
    """By task id. `blobs` holds the images of both `tasks` and `pool`.

    Raises InputError where any task can't be given the variant, since it would be `base` under another name.
    """
    check_variant(variant)
    if variant in ("base", "cot"):
        return {task.id: PresentedTask(task.without_answer()) for task in tasks}
    if variant == "no-image":
        return {task.id: PresentedTask(task.without_answer().replace(images=())) for task in tasks}
    if variant in HINTS:
        return _with_hints(variant, tasks, blobs)
    partners = _PartnerFinder(tasks, pool, blobs, settings, progress, earlier_partners or {})
    rank: Ranking = partial(at_random, seed=f"{settings.seed} {variant}")
    if variant == "shuffled-image":
        return _with_other_images(tasks, partners, rank)
    if variant == "one-shot":
        rank = in_order
    elif variant == "retrieval":
        asked = set(map(_question_type, tasks))
        needed = (task for task in (*tasks, *pool) if _question_type(task) in asked)
        images = [image.rendered.blob for task in needed for image in task.images]
        rank = partial(by_similarity, vectors=embedder(settings.embedding_model, images, blobs, progress))
    return _with_demonstrations(variant, tasks, partners, rank)


def _with_hints(variant: str, tasks: Sequence[Task], blobs: Blobs) -> dict[str, PresentedTask]:
    if missing := [task for task in tasks if not getattr(task, variant)]:
        raise InputError(
            f"the variant {variant} needs the field {variant}, which is empty in {_named(missing)}. "
            "Fill it in, or run the variant on the other tasks with --task or --domain."
        )
    if variant == "readings":
        return {
            task.id: PresentedTask(task.without_answer().replace(readings=task.readings)) for task in tasks
        }
    if crowded := [task for task in tasks if len(task.evidence) > _MOST_CROPS]:
        raise InputError(
            f"the variant evidence shows at most {_MOST_CROPS} crops, and there are more boxes in "
            f"{_named(crowded)}. Join neighbouring boxes into larger ones."
        )
    crops = IMAGE_THREADS.map(lambda task: store_crops(task.images[0], task.evidence, blobs), tasks)
    return {
        task.id: PresentedTask(task.without_answer().replace(images=(*task.images, *added)))
        for task, added in zip(tasks, crops, strict=True)
    }


class _PartnerFinder:
    """Finds for each task the best-ranked one of the pool that gives nothing of it away.

    A task keeps its `earlier` partner, so that its rollouts and arms stay alike when the task file grows.
    """

    def __init__(
        self,
        tasks: Sequence[Task],
        pool: Sequence[Task],
        blobs: Blobs,
        settings: VariantSettings,
        progress: Progress,
        earlier: Mapping[str, str],
    ) -> None:
        from vialscope.tasks.retrieval.duplicates import Duplicates  # OpenCV is slow to import

        self._pool, self._progress = pool, progress
        in_pool = {task.id for task in pool}
        self.earlier = {task_id: partner for task_id, partner in earlier.items() if partner in in_pool}
        self._duplicates = Duplicates(blobs)
        self.other_source_only = bool(settings.exclude_same_source)
        self._prefers_other_source = settings.exclude_same_source is not False
        unsourced = {task.id: task for task in (*tasks, *pool) if not task.source}
        if self.other_source_only and unsourced:
            raise InputError(
                f"exclude_same_source is set, but no source is given for {_named(list(unsourced.values()))}. "
                "Give each task a source, or turn the setting off."
            )

    def find(
        self, alike: Callable[[Task], object], tasks: Sequence[Task], rank: Ranking
    ) -> dict[str, tuple[Task, float]]:
        """Each task's partner, with its score, from those for which `alike` gives the same."""
        groups: dict[object, tuple[list[Task], list[Task]]] = defaultdict(lambda: ([], []))
        for side, members in enumerate((tasks, self._pool)):
            for task in members:
                groups[alike(task)][side].append(task)
        found: dict[str, tuple[Task, float]] = {}
        reported_at = time.monotonic()
        for queries, pool in filter(all, groups.values()):
            sources = np.array([task.source for task in pool], dtype=object)
            everyone = np.ones(len(pool), bool)
            positions: dict[str | None, int] = {task.id: index for index, task in enumerate(pool)}
            for query, scores in zip(queries, rank(queries, pool), strict=True):
                # An example from the same specimen or paper can give the answer away.
                others = sources != query.source if query.source and self._prefers_other_source else everyone
                last_resort = best_first(scores, ~others) if not self.other_source_only else ()
                at = positions.get(self.earlier.get(query.id))
                kept = [at] if at is not None and (others[at] or not self.other_source_only) else []
                for index in itertools.chain(kept, best_first(scores, others), last_resort):
                    if not self._duplicates.share_an_image(query, pool[index]):
                        found[query.id] = (pool[index], float(scores[index]))
                        break
                if time.monotonic() - reported_at >= _SECONDS_BETWEEN_LINES:
                    self._progress(
                        f"Checking for near-duplicates: {len(found):,} of {len(tasks):,} tasks done"
                    )
                    reported_at = time.monotonic()
        return found


def _with_demonstrations(
    variant: str, tasks: Sequence[Task], partners: _PartnerFinder, rank: Ranking
) -> dict[str, PresentedTask]:
    found = partners.find(_question_type, tasks, rank)
    if missing := [task for task in tasks if task.id not in found]:
        raise InputError(
            f"the variant {variant} has no demonstration for {_named(missing)}. A demonstration is a task "
            f"of the same category and kind, {_eligibility(partners)}. Add such tasks, name a set of them as "
            "pool in experiment.toml's [variant_settings], or leave these out with --task or --domain."
        )
    presented = {}
    for task in tasks:
        example, score = found[task.id]
        demonstration = Demonstration(
            task_id=example.id,
            question=example.without_answer(),
            answer=example.answer,
            similarity=round(score, 4) if variant == "retrieval" else None,
        )
        presented[task.id] = PresentedTask(task.without_answer(), demonstration)
    return presented


def _with_other_images(
    tasks: Sequence[Task], partners: _PartnerFinder, rank: Ranking
) -> dict[str, PresentedTask]:
    # An image that could go with the question is the fairer control, so the search widens only as it must.
    likenesses: list[Callable[[Task], object]] = [
        lambda task: (_question_type(task), task.domain, len(task.images)),
        lambda task: len(task.images),
        lambda task: None,
    ]
    found = partners.find(likenesses[-1], [task for task in tasks if task.id in partners.earlier], rank)
    for alike in likenesses:
        found |= partners.find(alike, [task for task in tasks if task.id not in found], rank)
    if missing := [task for task in tasks if task.id not in found]:
        raise InputError(
            f"the variant shuffled-image has no other image for {_named(missing)}. "
            f"It needs a task {_eligibility(partners)}; add one, or drop the variant."
        )
    donors = {task.id: found[task.id][0] for task in tasks}
    return {
        task.id: PresentedTask(
            task.without_answer().replace(images=donors[task.id].images), None, donors[task.id].id
        )
        for task in tasks
    }


def _question_type(task: Task) -> tuple[str | None, str]:
    return task.category, task.kind


def _eligibility(partners: _PartnerFinder) -> str:
    return "with an image that is no copy of the query's" + (
        ", from another source" if partners.other_source_only else ""
    )


def _named(tasks: Sequence[Task]) -> str:
    more = f" and {len(tasks) - _IDS_SHOWN:,} more" if len(tasks) > _IDS_SHOWN else ""
    noun = "the task" if len(tasks) == 1 else "the tasks"
    return f"{noun} {', '.join(task.id for task in tasks[:_IDS_SHOWN])}{more}"
