"""Find the image files that a table names, however its author's system spelled them."""

import posixpath
import re
import unicodedata
import urllib.parse
from collections.abc import Callable, Collection
from pathlib import Path, PurePosixPath
from typing import Protocol

from vialscope.tabular.rows import RowError, quoted

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff")


class ImageFinder(Protocol):
    def find(self, written: str, warn: Callable[[str], None]) -> str | None:
        """The file's name with forward slashes, or None where there is no such file."""

    def path(self, name: str) -> Path:
        """Where a found file is on this machine. May download it; safe to call from several threads."""


class LocalImages:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._moved: dict[str, str] = {}

    def path(self, name: str) -> Path:
        return self.folder / name

    def find(self, written: str, warn: Callable[[str], None]) -> str | None:
        if written.startswith("file://"):
            written = urllib.parse.unquote(written.removeprefix("file://"))
        written = written.strip('"').replace("\\", "/")  # Explorer's "Copy as path" adds the quotes
        if written.startswith("~/"):
            written = f"{Path.home()}{written[1:]}"
        path = PurePosixPath(written)
        if found := self._existing(path):
            return found
        if not re.match(r"/|[A-Za-z]:/", written):
            return None
        # A full path from another machine: take the longest end of it that lies beside the table.
        for start in range(1, len(path.parts)):
            if found := self._existing(PurePosixPath(*path.parts[start:])):
                if _loose(earlier := self._moved.setdefault(found, written)) != _loose(written):
                    raise RowError(
                        f"{quoted(written)} and {quoted(earlier)} would both be {quoted(found)} here; "
                        "write the paths relative to the table"
                    )
                warn("the full path does not exist here, so the file of that name beside the table is used")
                return found
        return None

    def _existing(self, path: PurePosixPath) -> str | None:
        try:
            if (self.folder / path).is_file():
                return str(path)
            # Windows ignores letter case, and macOS stores accents in another form.
            found = Path()
            for part in path.parts:
                if not (self.folder / found / part).exists():
                    alike = self._listing(self.folder / found).get(_loose(part), [])
                    if len(alike) > 1:
                        raise RowError(f"{quoted(path)} could be {' or '.join(alike)}; match the letter case")
                    if not alike:
                        return None
                    part = alike[0]
                found /= part
            return found.as_posix() if (self.folder / found).is_file() else None
        except RowError:
            raise
        except (OSError, ValueError):
            return None

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            for entry in sorted(folder.iterdir()):
                listing.setdefault(_loose(entry.name), []).append(entry.name)
        return self._listings[folder]


class ListedImages:
    """The files of a hub repository. Its tables come from strangers, so they reach nothing else."""

    def __init__(self, folder: str, files: Collection[str], download: Callable[[str], Path]) -> None:
        self._folder, self._files, self._download = folder, files, download

    def path(self, name: str) -> Path:
        return self._download(posixpath.normpath(posixpath.join(self._folder, name)))

    def find(self, written: str, warn: Callable[[str], None]) -> str | None:
        name = posixpath.normpath(written.replace("\\", "/"))
        if posixpath.normpath(posixpath.join(self._folder, name)) in self._files:
            return name
        return posixpath.relpath(name, self._folder or ".") if name in self._files else None


def _loose(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
