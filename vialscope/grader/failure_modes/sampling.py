"""Which wrong attempts get a failure mode."""

from collections import defaultdict
from collections.abc import Collection

from vialscope.grader.failure_modes.schemes import Scheme
from vialscope.records import CONTROLS, Attempt, RunData
from vialscope.store.blobs import digest_of


def attempts_to_label(run: RunData, scheme: Scheme, labelled: Collection[str]) -> list[Attempt]:
    """Each arm's first wrong rollout on each task, or the scheme's sample of those.

    A rollout in which the model gave nothing to read has no cause to find, so the next one stands for it.
    """
    first: dict[tuple[str, str], Attempt] = {}
    for result in sorted(run.results, key=lambda result: result.attempt.rollout):
        attempt = result.attempt
        is_silent = attempt.candidate is None and (
            attempt.status == "no_response" or not attempt.activity.turns
        )
        if (
            result.correct is False
            and not (is_silent or attempt.imported)
            and run.arms[attempt.arm].variant not in CONTROLS
        ):
            first.setdefault((attempt.arm, attempt.task_id), attempt)
    if scheme.sample_size is None:
        return list(first.values())

    def priority(attempt: Attempt) -> tuple[bool, str]:
        # Those labelled before stay in the sample, so that a run that has grown doesn't outgrow it.
        return attempt.id not in labelled, digest_of(f"{scheme.name} {attempt.task_id}".encode())

    groups = defaultdict(list)
    for attempt in sorted(first.values(), key=priority):
        groups[attempt.arm, run.tasks[attempt.task_id].category].append(attempt)
    return [attempt for group in groups.values() for attempt in group[: scheme.sample_size]]
