"""Turning recipes into a folder of images with a tasks.jsonl."""

import io
import json
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from vialscope.authoring.generate.kind import Problem
from vialscope.authoring.generate.plan import Recipe
from vialscope.errors import InputError, VialscopeError

TASKS_FILE = "tasks.jsonl"
IMAGES_FOLDER = "images"
_MOST_WORKERS = 8  # each holds its own copy of the drawing libraries
_TASKS_WORTH_A_WORKER = 20  # importing those libraries takes about as long as drawing this many


@dataclass(frozen=True)
class FinishedTask:
    line: str
    image_path: str
    image: bytes


def _image_path(recipe: Recipe) -> str:
    return f"{IMAGES_FOLDER}/{recipe.id}.{'jpg' if recipe.kind.photograph else 'png'}"


def _task_line(recipe: Recipe, problem: Problem[Any]) -> str:
    lower_and_upper = dict(zip(("lower", "upper"), map(float, problem.bounds or ()), strict=False))
    task: dict[str, Any] = {
        "id": recipe.id,
        "images": [_image_path(recipe)],
        "question": problem.question,
        "answer": problem.answer,
        **lower_and_upper,
        "kind": "open",
        "domain": recipe.domain.name,
        "category": recipe.kind_name,
        "tags": [recipe.kind_name, recipe.difficulty, "synthetic"],
    }
    if problem.readings:
        task |= {"readings": problem.readings, "evidence": problem.evidence}
    return json.dumps(task, ensure_ascii=False) + "\n"


def encode(image: Image.Image, photograph: bool) -> bytes:
    """The pixels alone: a library may attach what it drew as metadata, which would give the answer away."""
    bare = image.copy()
    bare.info = {}
    file = io.BytesIO()
    if photograph:
        bare.save(file, "JPEG", quality=92, subsampling=0)
    else:
        bare.save(file, "PNG", compress_level=3)
    return file.getvalue()


def make_task(recipe: Recipe) -> FinishedTask:
    problem = recipe.sample()
    image = encode(recipe.kind.draw(problem.state), recipe.kind.photograph)
    return FinishedTask(_task_line(recipe, problem), _image_path(recipe), image)


def useful_workers(count: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, _MOST_WORKERS, count // _TASKS_WORTH_A_WORKER))


def require_room(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the tasks.")
    for name in (TASKS_FILE, IMAGES_FOLDER):
        if os.path.lexists(folder / name):
            raise InputError(f"{folder / name} already exists. Name another folder, or move it away.")


def write_tasks(
    recipes: Sequence[Recipe], folder: Path, workers: int = 1, on_task: Callable[[], None] = lambda: None
) -> Path:
    """Write the whole set or nothing, and return the path of its tasks.jsonl."""
    require_room(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as temporary:
        staging = Path(temporary)
        (staging / IMAGES_FOLDER).mkdir()
        with (staging / TASKS_FILE).open("wb") as lines, closing(_make_all(recipes, workers)) as tasks:
            for task in tasks:
                (staging / task.image_path).write_bytes(task.image)
                lines.write(task.line.encode())
                on_task()
        require_room(folder)  # minutes may have passed
        for name in (IMAGES_FOLDER, TASKS_FILE):
            (staging / name).rename(folder / name)
    return folder / TASKS_FILE


def _make_all(recipes: Sequence[Recipe], workers: int) -> Generator[FinishedTask, None, None]:
    if workers == 1:
        yield from map(make_task, recipes)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _follow_parent)
    try:
        with _ctrl_c_blocked():
            tasks = pool.map(make_task, recipes)
        yield from tasks
    except BrokenProcessPool as error:
        raise VialscopeError("A drawing process was killed, perhaps for lack of memory.") from error
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _ctrl_c_blocked() -> Iterator[None]:
    """Workers inherit the block, which covers them until they have started and can ignore the signal."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and don't outlive it if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
