"""The runs on view, and all that is worked out from them."""

import asyncio
import secrets
from collections.abc import Hashable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from vialscope.analysis.cost.audit import audit_runs
from vialscope.analysis.study import unique_names
from vialscope.analysis.tables.audit import audit_blocks
from vialscope.analysis.tables.table import Block
from vialscope.errors import InputError
from vialscope.store.folder import is_live, open_run
from vialscope.store.store import Store
from vialscope.terminal import printable
from vialscope.viewer.state.background_cache import BackgroundCache
from vialscope.viewer.state.searches import AttemptSearches, CropSearches
from vialscope.viewer.state.snapshot import ViewOptions, take_snapshot

if TYPE_CHECKING:
    from vialscope.analysis.figures.draw import Drawing


class Runs:
    """For the event loop's thread. Work in other threads opens the folders again."""

    def __init__(self, folders: Sequence[Path], options: ViewOptions) -> None:
        self.options = options
        distinct = list(dict.fromkeys(folder.resolve() for folder in folders))
        names = unique_names(printable(folder.name) for folder in distinct)
        self.folders = dict(zip(names, distinct, strict=True))
        self._live: frozenset[str] = frozenset()
        lock = asyncio.Lock()
        self.snapshot = BackgroundCache(
            lambda: take_snapshot(self.folders, self._live, options), self._version, lock
        )
        self.audits = BackgroundCache(self._audit, self._version, lock)
        self.figures = BackgroundCache(self._draw, lambda: self.snapshot.refreshes, lock)
        self.figures.value = []  # no page waits for them
        self.attempt_searches = AttemptSearches()
        self.crop_searches = CropSearches()
        self._stores: dict[str, tuple[int, Store]] = {}
        self._open = ExitStack()
        self._viewer_id = secrets.token_hex(4)

    async def load(self) -> None:
        self.live()
        await self.snapshot.fill()
        await self.audits.fill()
        asyncio.get_running_loop().call_soon(self.figures.refresh)

    def close(self) -> None:
        for work in (self.snapshot, self.audits, self.figures, self.crop_searches):
            work.close()
        self._open.close()

    def named(self, name: str | None) -> str:
        """An address with no run means the first."""
        if name is not None and name not in self.folders:
            raise InputError(f"no run named {name!r} is on view; there is {', '.join(self.folders)}")
        return next(iter(self.folders)) if name is None else name

    def store(self, name: str) -> Store:
        """Opened again where the folder has been deleted and made again."""
        database = self.folders[name] / "run.db"
        inode = database.stat().st_ino if database.is_file() else 0
        if name not in self._stores or self._stores[name][0] != inode:
            self._stores[name] = inode, self._open.enter_context(open_run(self.folders[name]))
        return self._stores[name][1]

    def live(self) -> frozenset[str]:
        """Only this thread looks at the locks, since one look would take another's for a command."""
        self._live = frozenset(name for name, folder in self.folders.items() if is_live(folder))
        return self._live

    def etag(self) -> str:
        """It changes whenever any page may have."""
        refreshes = self.snapshot.refreshes, self.audits.refreshes, self.figures.refreshes
        return f"{self._viewer_id}{hash((self._version(), refreshes, len(self.crop_searches.done))):x}"

    def _version(self) -> Hashable:
        stores = [self.store(name) for name in self.folders]
        return self._live, tuple(
            (id(store), store.query("PRAGMA data_version").fetchone()[0]) for store in stores
        )

    def _audit(self) -> dict[str, list[Block]]:
        audits = {}
        for name, folder in self.folders.items():
            with open_run(folder) as store:
                audits[name] = audit_blocks(
                    audit_runs([store], verdicts=self.options.verdicts_in(store)).replace(run=name)
                )
        return audits

    def _draw(self) -> "list[Drawing]":
        from vialscope.analysis.figures.draw import draw  # matplotlib would delay the first page

        return draw(self.snapshot.value.report)
