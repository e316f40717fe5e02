"""The report and the audit, with every number a link to its attempts."""

import hashlib
from collections import Counter
from dataclasses import replace

from vialscope.analysis.tables.table import Block, Table
from vialscope.viewer.pages.context import PageContent, PageContext
from vialscope.viewer.pages.filters import state_of
from vialscope.viewer.urls import address

_MOST_ROWS = 300


async def overview(context: PageContext) -> PageContent:
    runs = context.runs
    snapshot = await runs.snapshot.get()
    runs.figures.refresh()
    addresses = {
        each.name: address("/figure", name=each.name, v=hashlib.sha256(each.files["svg"]).hexdigest()[:12])
        for each in runs.figures.value
    }
    values = {
        "report": snapshot.report,
        "blocks": [_within_bounds(block) for block in snapshot.blocks],
        "figures": runs.figures.value,
        "figure_addresses": addresses,
        "tasks": len(snapshot.rows),
        "states": Counter(state_of(result, arm.run.is_live) for arm, result in snapshot.attempts),
    }
    return PageContent("overview.html", "Overview", values, runs.snapshot.is_stale, runs.figures.is_stale)


async def audit(context: PageContext) -> PageContent:
    runs = context.runs
    audits = await runs.audits.get()
    runs.snapshot.refresh()
    values = {
        "run": context.run,
        "blocks": audits[context.run],
    }
    return PageContent("audit.html", "Audit", values, runs.audits.is_stale)


def _within_bounds(block: Block) -> Block:
    if not isinstance(block, Table) or block.key != "disagreements" or len(block.rows) <= _MOST_ROWS:
        return block
    caption = (
        f"The first {_MOST_ROWS} of {len(block.rows):,}. The count in the table above leads to them all."
    )
    return replace(block, rows=block.rows[:_MOST_ROWS], caption=caption)
