"""The report and the audit, with every number a link to its attempts."""

import hashlib
from dataclasses import replace

from vialscope.analysis.tables.table import Block, Table
from vialscope.viewer.pages.context import PageContent, PageContext
from vialscope.viewer.urls import address

_MAX_ROWS = 300


async def overview_page(context: PageContext) -> PageContent:
    runs = context.runs
    snapshot = await runs.snapshot.get()
    runs.figures.refresh()
    addresses = {
        each.name: address("/figure", name=each.name, v=hashlib.sha256(each.files["svg"]).hexdigest()[:12])
        for each in runs.figures.value
    }
    values = {
        "report": snapshot.report,
        "blocks": [_truncated(block) for block in snapshot.blocks],
        "figures": runs.figures.value,
        "figure_addresses": addresses,
        "tasks": len(snapshot.rows),
        "states": snapshot.states,
    }
    return PageContent("overview.html", "Overview", values, runs.snapshot.is_stale or runs.figures.is_stale)


async def audit_page(context: PageContext) -> PageContent:
    runs = context.runs
    audits = await runs.audits.get()
    runs.snapshot.refresh()
    values = {"run": context.run, "blocks": audits[context.run]}
    return PageContent("audit.html", "Audit", values, runs.audits.is_stale)


def _truncated(block: Block) -> Block:
    if not isinstance(block, Table) or block.key != "disagreements" or len(block.rows) <= _MAX_ROWS:
        return block
    caption = f"The first {_MAX_ROWS} of {len(block.rows):,}. The count in the table above leads to them all."
    return replace(block, rows=block.rows[:_MAX_ROWS], caption=caption)
