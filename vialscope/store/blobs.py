"""Files kept once each, under their hash."""

import hashlib
import re
import uuid
from pathlib import Path

from vialscope.errors import FatalError, InputError

_DIGEST = re.compile(r"[0-9a-f]{64}")


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Blobs:
    """Safe to use from several threads."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, data: bytes) -> str:
        return self._put(digest_of(data), data)

    def _put(self, digest: str, data: bytes) -> str:
        target = self.path(digest)
        if target.exists() and target.read_bytes() == data:  # a damaged copy is written again
            return digest
        # Renamed into place, so that a kill never leaves half a blob under its name.
        unfinished = target.with_name(f"{uuid.uuid4().hex}.part")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            unfinished.write_bytes(data)
            unfinished.replace(target)
        except OSError as error:
            unfinished.unlink(missing_ok=True)
            raise FatalError(f"can't write to {self.folder}: {error.strerror}") from error
        return digest

    def get(self, digest: str) -> bytes:
        path = self._existing(digest)
        data = path.read_bytes()
        if digest_of(data) != digest:
            raise InputError(f"{path} is damaged: it no longer matches its hash")
        return data

    def size(self, digest: str) -> int:
        return self._existing(digest).stat().st_size

    def copy_from(self, other: "Blobs", digest: str) -> None:
        """Unless it is here already. A damaged copy is replaced, where the other has one."""
        path = self.path(digest)
        if not path.exists() or (other.path(digest).exists() and digest_of(path.read_bytes()) != digest):
            self._put(digest, other.get(digest))

    def digests(self) -> list[str]:
        return [path.name for path in self.folder.glob("*/*") if _DIGEST.fullmatch(path.name)]

    def path(self, digest: str) -> Path:
        if not _DIGEST.fullmatch(digest):
            raise InputError(f"{digest!r} is not the name of a stored file")
        return self.folder / digest[:2] / digest

    def _existing(self, digest: str) -> Path:
        path = self.path(digest)
        if not path.is_file():
            raise InputError(f"{self.folder} lacks the file {digest}; copy the whole run folder")
        return path
