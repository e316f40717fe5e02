"""Orders of preference over a pool of tasks, one query at a time, so that memory stays linear."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vialscope.records import Task
from vialscope.tasks.retrieval.embeddings import Vectors

Scores = NDArray[np.floating[Any]]  # one for each task of the pool; higher is preferred

_BLOCK = 128
_BEFORE_SORTING = 8


def by_similarity(
    queries: Sequence[Task], pool: Sequence[Task], vectors: Mapping[str, Vectors]
) -> Iterator[Scores]:
    """Cosine similarity. A task with several images takes their mean."""
    known = _matrix(pool, vectors)
    for start in range(0, len(queries), _BLOCK):
        yield from _matrix(queries[start : start + _BLOCK], vectors) @ known.T


def at_random(queries: Sequence[Task], pool: Sequence[Task], seed: str) -> Iterator[Scores]:
    """Each pair's score depends on the seed and its two ids alone, so a new task moves few other choices."""
    keys = np.array([_hash(f"{seed} pool {task.id}") for task in pool], np.uint64)
    for query in queries:
        mixed = keys ^ np.uint64(_hash(f"{seed} query {query.id}"))
        for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's
            mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(multiplier)
        yield mixed / 2.0**64


def in_order(queries: Sequence[Task], pool: Sequence[Task]) -> Iterator[Scores]:
    return (-np.arange(len(pool), dtype=np.float64) for _ in queries)


def best_first(scores: Scores, eligible: NDArray[np.bool_]) -> Iterator[int]:
    """Ties go to the earlier task. One of the first few nearly always serves, so the sort waits."""
    left = np.where(eligible, scores, -np.inf)
    count = int(eligible.sum())
    for _ in range(min(count, _BEFORE_SORTING)):
        best = int(left.argmax())
        left[best] = -np.inf
        yield best
    yield from np.argsort(-left, kind="stable")[: max(0, count - _BEFORE_SORTING)].tolist()


def _matrix(tasks: Sequence[Task], vectors: Mapping[str, Vectors]) -> Vectors:
    means = np.stack(
        [np.mean([vectors[image.rendered.blob] for image in task.images], axis=0) for task in tasks]
    )
    return np.asarray(means / np.linalg.norm(means, axis=1, keepdims=True), np.float32)


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8])
