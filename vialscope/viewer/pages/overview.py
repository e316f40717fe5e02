"""The report and the audit, with every number a link to its attempts."""

import functools
import hashlib
from collections import Counter
from dataclasses import replace

from vialscope.analysis.tables.summary import PURPOSES
from vialscope.analysis.tables.table import Block, Cell, Remark, Row, Table
from vialscope.formatting import NOT_APPLICABLE
from vialscope.viewer.filters import state_of
from vialscope.viewer.pages.context import Page, PageContext
from vialscope.viewer.state.snapshot import Snapshot
from vialscope.viewer.urls import Listing, address, attempt_address

_MOST_ROWS = 300
_BEHIND_PURPOSES = {
    **{PURPOSES[purpose]: purpose for purpose in ("scored", "unscored", "abandoned")},
    PURPOSES["judge"]: "judged",
    PURPOSES["classifier"]: "labelled",
    "total": "all",
}
_SORTED_BY = {"costs": "cost", "tokens": "tokens", "estimated_input": "tokens", "per_attempt": "cost"}


async def overview(visit: PageContext) -> Page:
    runs = visit.runs
    snapshot = await runs.snapshot.get()
    runs.figures.renew()
    figures = [
        (each, address("/figure", name=each.name, v=hashlib.sha256(each.files["svg"]).hexdigest()[:12]))
        for each in runs.figures.value
    ]
    values = {
        "report": snapshot.report,
        "blocks": [_within_bounds(block) for block in snapshot.blocks],
        "figures": figures,
        "tasks": len(snapshot.rows),
        "states": Counter(state_of(result, arm.run_name in visit.live) for arm, result in snapshot.attempts),
        "link": _report_link,
    }
    return Page("overview.html", "Overview", values, runs.snapshot.is_behind, runs.figures.is_behind)


async def audit(visit: PageContext) -> Page:
    runs = visit.runs
    audits = await runs.audits.get()
    runs.snapshot.renew()
    values = {
        "run": visit.run,
        "blocks": audits[visit.run],
        "link": functools.partial(_audit_link, runs.snapshot.value, visit.run),
    }
    return Page("audit.html", "Audit", values, runs.audits.is_behind)


def _within_bounds(block: Block) -> Block:
    if not isinstance(block, Table) or block.key != "disagreements" or len(block.rows) <= _MOST_ROWS:
        return block
    caption = (
        f"The first {_MOST_ROWS} of {len(block.rows):,}. The count in the table above leads to them all."
    )
    return replace(block, rows=block.rows[:_MOST_ROWS], caption=caption)


def _report_link(key: str, row: Row | None, item: Cell | Remark) -> str | None:
    if item.text == NOT_APPLICABLE:
        return None
    if item.behind:
        return Listing.of(item.behind).address()
    if key == "runs" and item.text.startswith("Total spend"):
        return Listing(sort="cost").address()
    if row is None or not _is_figure(item):
        return None
    subject = row.subject
    if key == "agreement":
        disputed = next(cell.behind for cell in row.cells if cell.behind)
        return Listing("also_judged", disputed.value, of_run=disputed.run).address()
    if subject.baseline:
        return Listing("paired", arm=subject.arm, baseline=subject.baseline).address()
    return Listing("scored", arm=subject.arm).address() if subject.arm else None


def _audit_link(snapshot: Snapshot, run: str, key: str, row: Row | None, item: Cell | Remark) -> str | None:
    if row is None or not (_is_figure(item) or key == "dearest"):
        return None
    subject = row.subject
    if key == "dearest":
        return attempt_address(run, subject.item)
    if key == "spend":
        subset = _BEHIND_PURPOSES.get(subject.item)
        return Listing(subset, of_run=run, sort="cost").address() if subset else None
    subset = subject.item if key == "set_aside" else "scored"
    return Listing(subset, arm=snapshot.arm_name(run, subject.arm), sort=_SORTED_BY.get(key, "")).address()


def _is_figure(item: Cell | Remark) -> bool:
    """A count of nothing has no attempts behind it."""
    if not isinstance(item, Cell) or item.text in ("0", "0 (0%)"):
        return False
    return isinstance(item.value, int | float) or bool(item.interval or item.bound)
