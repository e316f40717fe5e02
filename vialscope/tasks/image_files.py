"""Find the image files that a table names, however its author's system spelled them."""

import contextlib
import functools
import itertools
import os
import posixpath
import re
import unicodedata
import urllib.parse
from collections.abc import Callable, Collection
from pathlib import Path, PurePosixPath

from vialscope.tabular.rows import RowError, Warn, quoted

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".svs")
_MOST_FOLDERS_SEARCHED = 300
_MOST_FRUITLESS_SEARCHES = 20


class LocalImages:
    def __init__(self, folder: Path, root: Path | None = None) -> None:
        """`root` is the data set's own folder, where the table lies deeper in it."""
        self.folder = folder
        self._starts = [PurePosixPath(), *([PurePosixPath(os.path.relpath(root, folder))] if root else [])]
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._foreign_paths: dict[str, str] = {}
        self._fruitless_searches = 0

    def path(self, name: str) -> Path:
        return self.folder / name

    def find(self, written: str, warn: Warn) -> str | None:
        """The file's name for `path`, with forward slashes. None where there is no such file."""
        if written.startswith("file://"):
            written = urllib.parse.unquote(written.removeprefix("file://"))
        written = written.strip('"').replace("\\", "/")  # Explorer's "Copy as path" adds the quotes
        if written.startswith("~/"):
            written = f"{Path.home()}{written[1:]}"
        path = PurePosixPath(written)
        for base in self._starts:
            if found := self._existing(base / path):
                return found
        if not re.match(r"/|[A-Za-z]:/", written):
            return None
        # A full path from another machine: take the longest end of it that lies beside the table.
        for start in range(1, len(path.parts)):
            if found := self._existing(PurePosixPath(*path.parts[start:])):
                if _name_key(earlier := self._foreign_paths.setdefault(found, written)) != _name_key(written):
                    raise RowError(
                        f"{quoted(written)} and {quoted(earlier)} would both be {quoted(found)} here; "
                        "write the paths relative to the table"
                    )
                warn("the full path does not exist here, so the file of that name beside the table is used")
                return found
        return None

    def advice(self, written: str) -> str | None:
        """For a path that was not found: the folder from which it would be, if there is one."""
        if not (starts := self.folders_holding(written)):
            return None
        folders = " or ".join(str((self.folder / start).resolve()) for start in starts[:3])
        return (
            f"the image is not found from the table's folder, but is from {folders}; "
            f"move the table there, or start each path with {starts[0]}/"
        )

    def folders_holding(self, written: str) -> list[PurePosixPath]:
        """The nearest folders from which that path leads to a file."""
        if self._fruitless_searches > _MOST_FRUITLESS_SEARCHES:
            return []
        for _, starts in itertools.groupby(self._nearby_folders, lambda start: len(start.parts)):
            if found := [start for start in starts if self._existing(start / written)]:
                return found
        self._fruitless_searches += 1
        return []

    @functools.cached_property
    def _nearby_folders(self) -> list[PurePosixPath]:
        """Those up to three steps from the table's, nearest first."""
        found = {self.folder.resolve(): PurePosixPath()}
        for _ in range(3):
            for folder, start in list(found.items()):
                found.setdefault(folder.parent, start / "..")
                with contextlib.suppress(OSError), os.scandir(folder) as entries:
                    for name in sorted(entry.name for entry in entries if entry.is_dir()):
                        if len(found) < _MOST_FOLDERS_SEARCHED and not name.startswith("."):
                            found.setdefault(folder / name, start / name)
        return list(found.values())[1:]

    def _existing(self, path: PurePosixPath) -> str | None:
        try:
            if (self.folder / path).is_file():
                return str(path)
            # Windows ignores letter case, and macOS stores accents in another form.
            found = Path()
            for part in path.parts:
                if not (self.folder / found / part).exists():
                    alike = self._listing(self.folder / found).get(_name_key(part), [])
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
                listing.setdefault(_name_key(entry.name), []).append(entry.name)
        return self._listings[folder]


class HubImages:
    """The files of a hub repository. Its tables come from strangers, so they reach nothing else."""

    def __init__(self, folder: str, files: Collection[str], download: Callable[[str], Path]) -> None:
        self._folder, self._files, self._download = folder, files, download
        self._by_name: dict[str, list[str]] = {}
        for file in sorted(files):
            self._by_name.setdefault(_name_key(posixpath.basename(file)), []).append(file)

    def path(self, name: str) -> Path:
        return self._download(posixpath.normpath(posixpath.join(self._folder, name)))

    def find(self, written: str, warn: Warn) -> str | None:
        name = posixpath.normpath(written.replace("\\", "/"))
        for wanted in (posixpath.normpath(posixpath.join(self._folder, name)), name):
            alike = [file for file in self._named_like(wanted) if _name_key(file) == _name_key(wanted)]
            if wanted in self._files or len(alike) == 1:
                return posixpath.relpath(wanted if wanted in self._files else alike[0], self._folder or ".")
        return None

    def advice(self, written: str) -> str | None:
        end = "/" + _name_key(posixpath.normpath(written))
        starts = [file[: -len(end)] for file in self._named_like(written) if _name_key(file).endswith(end)]
        if not starts:
            return None
        return (
            f"the image is not found from the table's folder, but is from {' or '.join(starts[:3])}; "
            "download the data set with `hf download`, and move the table there"
        )

    def _named_like(self, path: str) -> list[str]:
        return self._by_name.get(_name_key(posixpath.basename(path)), [])


ImageFinder = LocalImages | HubImages


def _name_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
