"""From a table's image cells to stored images: each decoded once, in threads, and none kept in memory."""

import base64
import os
import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from vialscope.imaging.decode import read_image_file
from vialscope.imaging.pages import ImageError
from vialscope.records import TaskImage
from vialscope.store.blobs import Blobs, digest_of
from vialscope.store.images import store_pages
from vialscope.tabular.cells import is_blank, items, parse_literal, text
from vialscope.tabular.rows import RowError, Warn, quoted
from vialscope.tasks.image_files import ImageFinder

_THREADS = min(8, os.cpu_count() or 1)
_BASE64_STARTS = ("iVBOR", "/9j/", "R0lGOD", "UklGR", "Qk", "SUkq", "SUkr", "TU0A")
_LONGEST_PATH = 4096

Pages = tuple[TaskImage, ...]


@dataclass(frozen=True)
class PendingImage:
    name: str  # empty for an embedded image that has none
    wait: Callable[[], Pages]

    def result(self, position: int) -> list[TaskImage]:
        try:
            pages = self.wait()
        except ImageError as error:
            raise RowError(f"image {quoted(self.name) if self.name else position}: {error}") from error
        name = self.name or f"{pages[0].original[:12]}{pages[0].suffix}"
        return [page.replace(name=name) for page in pages]


class ImageLoader:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._pool = ThreadPoolExecutor(_THREADS, "images")
        self._free_slots = threading.Semaphore(2 * _THREADS)  # holds the reader back, which bounds memory
        self._jobs: dict[object, Future[Pages] | Pages] = {}

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._jobs.clear()  # each refers back to the loader, and that cycle would outlast a run

    def load(self, cell: Any, finder: ImageFinder, warn: Warn) -> Iterator[PendingImage | None]:
        """None for a blank, which keeps its place in the numbering."""
        if isinstance(cell, list):
            for item in cell:
                yield from self.load(item, finder, warn)
        elif isinstance(cell, dict) and cell.get("bytes"):
            data = cell["bytes"] if isinstance(cell["bytes"], bytes) else _from_base64(str(cell["bytes"]))
            name = re.split(r"[/\\]", str(cell.get("path") or ""))[-1]
            yield self._from_bytes(data, name)
        elif isinstance(cell, dict):
            yield from self.load(cell.get("path"), finder, warn)
        elif isinstance(cell, bytes):
            yield self._from_bytes(cell)
        elif is_blank(cell):
            yield None
        else:
            yield from self._from_text(text(cell, "the image") or "", finder, warn)

    def _from_text(self, written: str, finder: ImageFinder, warn: Warn) -> Iterator[PendingImage | None]:
        if written.startswith("data:"):
            yield self._from_bytes(_from_base64(written.partition(",")[2]))
        elif written.startswith(_BASE64_STARTS) and len(written) > 64 and "." not in written:
            yield self._from_bytes(_from_base64(written))
        elif re.match("https?://", written):
            raise RowError("the image is a web address; download it and give its path")
        elif found := self._from_path(written, finder, warn):
            yield found
        elif isinstance(parts := parse_literal(written), list) or (
            len(parts := items(written, "the image")) > 1
            and any(self._from_path(p, finder, warn) for p in parts)
        ):
            yield from self.load(parts, finder, warn)
        else:
            raise RowError(_not_found(written, finder))

    def _from_path(self, written: str, finder: ImageFinder, warn: Warn) -> PendingImage | None:
        if not written or len(written) > _LONGEST_PATH:
            return None
        name, pages, page_suffix = finder.find(written, warn), None, ""
        if name is None and (chosen := re.fullmatch(r"(.+)(#(\d{1,9})(?:-(\d{1,9}))?)", written)):
            name, page_suffix = finder.find(chosen[1], warn), chosen[2]
            pages = range(int(chosen[3]), int(chosen[4] or chosen[3]) + 1)
        if name is None:
            return None
        job = self._start((finder, name), lambda: read_image_file(finder.path(name)), pages)
        # A run folder is shared with others, so it keeps no full path of this machine.
        return PendingImage((Path(name).name if Path(name).is_absolute() else name) + page_suffix, job)

    def _from_bytes(self, data: bytes, name: str = "") -> PendingImage:
        return PendingImage(name, self._start(digest_of(data), lambda: data))

    def _start(
        self, source: object, read: Callable[[], bytes], pages: range | None = None
    ) -> Callable[[], Pages]:
        if (key := (source, pages)) not in self._jobs:
            self._free_slots.acquire()
            job = self._jobs[key] = self._pool.submit(
                lambda: store_pages(read(), self._blobs, "", pages=pages)
            )
            job.add_done_callback(partial(self._finish, key))
        return partial(self._wait, key)

    def _finish(self, key: object, job: Future[Pages]) -> None:
        self._free_slots.release()
        if not job.cancelled() and job.exception() is None:
            self._jobs[key] = job.result()  # with its locks, a Future is as large as the task that it is for

    def _wait(self, key: object) -> Pages:
        job = self._jobs[key]
        return job.result() if isinstance(job, Future) else job


def _from_base64(encoded: str) -> bytes:
    packed = "".join(encoded.split()).rstrip("=")
    try:
        return base64.b64decode(packed + "=" * (-len(packed) % 4), validate=True)
    except ValueError:
        raise RowError("the image's base64 text is damaged or cut short") from None


def _not_found(written: str, finder: ImageFinder) -> str:
    # The same words for every row, so that they make one line of the message.
    if advice := finder.advice(re.sub(r"#[\d-]+$", "", written[:_LONGEST_PATH]).replace("\\", "/")):
        return advice
    if re.search(r"[\x00-\x1f]", written.replace("\n", "")) or re.search(r"\w\n\w[^.\n]*\.\w+$", written):
        return f"image {quoted(written)} was not found; in JSON write a backslash as \\\\, or use /"
    return f"image {quoted(written)} was not found; paths start at the table's folder"
