"""The audit as tables."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from vialscope import formatting
from vialscope.analysis.cost.audit import ArmAudit, Audit, AuditedAttempt, SelfReportGap, Spread
from vialscope.analysis.cost.ledger import UNATTRIBUTED, TokenBreakdown
from vialscope.analysis.cost.money import Total, cost_bound, tokens_bound, tokens_of
from vialscope.analysis.report.caveats import ABOUT_THE_STAND_IN
from vialscope.analysis.study import marked
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.summary import PURPOSES
from vialscope.analysis.tables.table import (
    Block,
    Cell,
    Column,
    Remark,
    Remarks,
    RowHeading,
    Selection,
    Table,
    TableRow,
)
from vialscope.formatting import Bound
from vialscope.records import IMPORTED, STAND_IN, VOTE, Price

_ORIGINS = {
    "fixed_prompt": "Fixed prompt",
    "task": "Task",
    "images": "Images",
    "tool_output": "Tool output",
    "history": "Re-sent history",
    UNATTRIBUTED: "Not estimated",
}
_RATES = {
    "input": "Input",
    "cached_input": "Cached input",
    "cache_write": "Cache writes",
    "cache_write_1h": "for an hour",
    "output": "Output",
}
_FIGURES = {"input_tokens": "input tokens", "output_tokens": "output tokens", "cost_usd": "cost"}
_TOTAL_COLUMNS = (
    Column("calls", "Calls"),
    Column("input_tokens", "Input"),
    Column("output_tokens", "Output"),
    Column("cost_usd", "Cost", style="headline"),
)


def audit_blocks(audit: Audit) -> list[Block]:
    makers = (
        _purposes,
        _runs,
        _rates,
        _tokens,
        _costs,
        _cache,
        _origins,
        _per_attempt,
        _most_expensive,
        _self_reports,
        _set_aside,
    )
    blocks: list[Block] = [table for make in makers if (table := make(audit)).rows]
    remarks = [Remark(text) for text in _remarks(audit)]
    return [*blocks, *([Remarks("notes", "What qualifies these figures", {"": remarks})] if remarks else [])]


def _subject(arm: ArmAudit, item: str = "") -> RowHeading:
    name = marked(arm.arm, arm.model)
    if item:
        return RowHeading(f"{name}, {item}", item, name, arm=arm.arm, item=item)
    label, _, role = arm.arm.rpartition(":")
    return RowHeading(name, role, marked(label, arm.model) if label else "", arm=arm.arm)


def _scored(audit: Audit) -> list[ArmAudit]:
    return [arm for arm in audit.arms if arm.scored]


def _spend_of(audit: Audit, arm: ArmAudit | None, purpose: str = "scored", sort: str = "cost") -> Selection:
    if arm and arm.agent == IMPORTED:  # it has no calls
        return Selection("scored", arm=arm.arm, run=audit.run, sort=sort)
    return Selection("spend", purpose, arm.arm if arm else None, run=audit.run, sort=sort)


def _retried(spend: Selection | None) -> Selection | None:
    return spend and replace(spend, subset="retried", sort="")


def _total_cells(total: Total, behind: Selection | None) -> list[Cell]:
    bound, by_tokens = tokens_bound(total.spend), behind and replace(behind, sort="tokens")
    return [
        cells.count(total.calls, behind),
        cells.count(total.input_tokens, by_tokens, bound),
        cells.count(total.output_tokens, by_tokens, bound),
        cells.dollars(total.cost_usd, cost_bound(total.spend), behind),
    ]


def _purposes(audit: Audit) -> Table:
    parts = {purpose: audit.spend[purpose] for purpose in PURPOSES if purpose in audit.spend}
    rows = []
    for purpose, part in {**parts, "total": audit.total}.items():
        name = PURPOSES.get(purpose, purpose)
        behind = None if purpose == "preflight" else _spend_of(audit, None, purpose)
        figures = [*_total_cells(part, behind), cells.count(part.retries, _retried(behind))]
        rows.append(TableRow(RowHeading(name, item=name), figures))
    columns = [*_TOTAL_COLUMNS, Column("retries", "Retries")]
    caption = "Every call in the ledger. The tables of arms that follow are of their scored attempts."
    return Table("spend", "The run's spend", "Purpose", columns, rows, caption)


def _runs(audit: Audit) -> Table:
    rows = [
        TableRow(RowHeading(name, item=name), _total_cells(total, None)) for name, total in audit.runs.items()
    ]
    return Table("runs", "By run", "Run", _TOTAL_COLUMNS, rows if len(rows) > 1 else [])


def _rates(audit: Audit) -> Table:
    def rate(price: Price | None, name: str) -> Cell:
        value = getattr(price, name, None)
        if value is None:
            return cells.BLANK if price else Cell(formatting.UNKNOWN)
        return Cell(formatting.round_dollars(round(value, 6)), value)

    hourly = any(each.price and each.price.cache_write_1h is not None for each in audit.rates)
    parts = {name: title for name, title in _RATES.items() if hourly or name != "cache_write_1h"}
    uses: Counter[str] = Counter()
    rows = []
    for each in audit.rates:
        uses[each.model] += 1
        name = each.model + (f", rate {uses[each.model]}" if uses[each.model] > 1 else "")
        figures = [*(rate(each.price, part) for part in parts), cells.count(each.calls)]
        rows.append(
            TableRow(
                RowHeading(name, item=name), [*figures, cells.dollars(each.cost_usd, cost_bound(each.spend))]
            )
        )
    columns = [*(Column(*part) for part in parts.items()), _TOTAL_COLUMNS[0], _TOTAL_COLUMNS[-1]]
    caption = "Dollars a million tokens. A model has a row for each tier or price at which it was called."
    return Table("rates", "The rates used", "Model", columns, rows, caption)


def _reasoning_bound(part: TokenBreakdown, otherwise: Bound | None) -> Bound | None:
    return "at_least" if part.unknown_reasoning_calls else otherwise


def _tokens(audit: Audit) -> Table:
    columns = [
        Column("input_tokens", "Input", style="headline"),
        Column("cached_tokens", "of it cached"),
        Column("cache_write_tokens", "cache writes"),
        Column("output_tokens", "Output", style="headline"),
        Column("reasoning_tokens", "of it reasoning"),
    ]
    rows = []
    for arm in _scored(audit):
        bound, behind = tokens_bound(arm.spend), _spend_of(audit, arm, sort="tokens")
        figures = [cells.count(getattr(arm, column.key), behind, bound) for column in columns[:-1]]
        reasoning = cells.count(arm.reasoning_tokens, behind, _reasoning_bound(arm, bound))
        rows.append(TableRow(_subject(arm), [*figures, reasoning]))
    return Table("tokens", "Tokens", "Arm", columns, rows)


def _costs(audit: Audit) -> Table:
    columns = [
        Column("input", "Fresh input"),
        Column("cached_input", "Cached input"),
        Column("cache_write", "Cache writes"),
        Column("output", "Output"),
        Column("reasoning", "of it reasoning"),
        *(
            [Column("unsplit", "Stated as one sum")]
            if any(a.costs and a.costs.unsplit for a in audit.arms)
            else []
        ),
        Column("cost_usd", "Total", style="headline"),
    ]
    rows = []
    for arm in _scored(audit):
        bound, behind = cost_bound(arm.spend), _spend_of(audit, arm)
        figures = [
            cells.dollars(
                getattr(arm.costs, column.key, None),
                _reasoning_bound(arm, bound) if column.key == "reasoning" else bound,
                behind,
            )
            for column in columns[:-1]
        ]
        rows.append(TableRow(_subject(arm), [*figures, cells.dollars(arm.cost_usd, bound, behind)]))
    return Table("costs", "Cost", "Arm", columns, rows)


def _cache(audit: Audit) -> Table:
    columns = [
        Column("calls", "Calls"),
        Column("retries", "Retries"),
        Column("cache_hit_rate", "Cache hit rate"),
        Column("cache_saved_usd", "Saved by caching"),
    ]
    rows = [
        TableRow(
            _subject(arm),
            [
                cells.count(arm.calls, behind := _spend_of(audit, arm)),
                cells.count(arm.retries, _retried(behind)),
                cells.rate(arm.cache_hit_rate, behind),
                cells.dollars(arm.cache_saved_usd, "uncertain" if cost_bound(arm.spend) else None, behind),
            ],
        )
        for arm in _scored(audit)
        if arm.agent != IMPORTED
    ]
    caption = (
        "The hit rate is the share of input read from the cache. The saving is net of costlier cache writes."
    )
    caption += cells.bounds_key(cell for row in rows for cell in row.cells)
    return Table("cache", "Calls and caching", "Arm", columns, rows, caption)


def _origins(audit: Audit) -> Table:
    estimates = [
        (arm, arm.estimated_input) for arm in _scored(audit) if arm.estimated_input and arm.input_tokens
    ]
    shown = [key for key in _ORIGINS if key != UNATTRIBUTED or any(tokens[key] for _, tokens in estimates)]
    rows = []
    for arm, tokens in estimates:
        behind = _spend_of(audit, arm, sort="tokens")
        metered = cells.count(arm.input_tokens, behind, tokens_bound(arm.spend))
        rows.append(TableRow(_subject(arm), [*(cells.count(tokens[key], behind) for key in shown), metered]))
    columns = [
        *(Column(key, _ORIGINS[key]) for key in shown),
        Column("input_tokens", "Metered", style="headline"),
    ]
    caption = "Estimates from each request's contents, scaled to add up to its metered input."
    return Table("estimated_input", "Where the input went (estimated tokens)", "Arm", columns, rows, caption)


def _per_attempt(audit: Audit) -> Table:
    def figures(spread: Spread | None) -> tuple[float | None, float | None]:
        return (spread.median, spread.p95) if spread else (None, None)

    columns = [
        Column("tokens_median", "Tokens median"),
        Column("tokens_p95", "Tokens p95"),
        Column("cost_median", "Cost median"),
        Column("cost_p95", "Cost p95"),
        Column("cost_per_correct", "Cost a right answer", style="headline"),
    ]
    rows = []
    for arm in _scored(audit):
        spend = arm.with_reused.spend
        behind, bound = Selection("scored", arm=arm.arm, run=audit.run, sort="cost"), cost_bound(spend)
        row = [
            *(
                cells.tokens(value, tokens_bound(spend), replace(behind, sort="tokens"))
                for value in figures(arm.tokens_per_attempt)
            ),
            *(cells.dollars(value, bound, behind) for value in figures(arm.cost_per_attempt)),
            cells.dollars(arm.cost_per_correct, bound, behind) if arm.right else Cell("none right"),
        ]
        rows.append(TableRow(_subject(arm), row))
    has_vote = any(arm.agent == VOTE for arm in audit.arms)
    caption = "A vote includes the direct rollouts that it reuses." * has_vote
    return Table("per_attempt", "One attempt", "Arm", columns, rows, caption)


def _most_expensive(audit: Audit) -> Table:
    columns = [
        Column("task_id", "Task", style="words"),
        Column("turns", "Turns"),
        Column("tokens", "Tokens"),
        Column("cost_usd", "Cost", style="headline"),
        Column("correct", "Verdict"),
    ]
    rows = [
        TableRow(
            _subject(arm, each.id),
            [
                Cell(
                    formatting.shortened(each.task_id, 36),
                    each.task_id,
                    behind=(itself := Selection("attempt", each.id, run=audit.run)),
                ),
                cells.count(each.turns, itself),
                cells.tokens(tokens_of(each.spend), tokens_bound(each.spend), itself),
                cells.dollars(each.cost_usd, cost_bound(each.spend), itself),
                cells.words(_outcome(each), itself),
            ],
        )
        for arm in audit.arms
        for each in arm.dearest
    ]
    return Table("dearest", "The most expensive attempts", "Attempt", columns, rows)


def _outcome(attempt: AuditedAttempt) -> str:
    if attempt.abandoned:
        return "abandoned"
    return "unscored" if attempt.correct is None else "right" if attempt.correct else "wrong"


def _gap_cells(figure: str, gap: SelfReportGap, behind: Selection) -> list[Cell]:
    written = formatting.dollars if figure == "cost_usd" else formatting.whole
    bound: Bound | None = "at_most" if gap.metered_bound else None
    share = gap.gap / gap.metered if gap.gap is not None and gap.metered else None
    figures = [
        cells.count(gap.attempts),
        Cell(written(gap.reported, None), gap.reported),
        Cell(written(gap.metered, gap.metered_bound), gap.metered, bound=gap.metered_bound),
        Cell(written(gap.gap, bound), gap.gap, bound=bound),
        cells.BLANK
        if share is None
        else Cell(f"{formatting.SIGNS[bound]}{formatting.points(share)}%", share),
    ]
    return [replace(cell, behind=behind) for cell in figures]


def _self_reports(audit: Audit) -> Table:
    columns = [
        Column("attempts", "Attempts"),
        Column("reported", "Reported"),
        Column("metered", "Metered"),
        Column("gap", "Gap"),
        Column("gap_share", "Gap %", style="headline"),
    ]
    rows = [
        TableRow(
            _subject(arm, _FIGURES[figure]),
            _gap_cells(figure, gap, Selection("self_reported", figure, arm.arm, run=audit.run)),
        )
        for arm in audit.arms
        for figure, gap in arm.self_report.items()
    ]
    caption = "Over the attempts in which the program gave the figure. The gap is its figure less ours."
    caption += cells.bounds_key(cell for row in rows for cell in row.cells)
    return Table("self_report", "What the programs reported", "Figure", columns, rows, caption)


def _set_aside(audit: Audit) -> Table:
    rows = [
        TableRow(_subject(arm, name), _total_cells(part, _spend_of(audit, arm, name)))
        for arm in audit.arms
        for name, part in (("unscored", arm.unscored), ("abandoned", arm.abandoned))
        if part.calls
    ]
    return Table("set_aside", "Spent on attempts that gave no score", "Attempts", _TOTAL_COLUMNS, rows)


def _remarks(audit: Audit) -> Iterator[str]:
    total = audit.total
    calls = formatting.counted(total.calls, "call")
    if any(arm.model == STAND_IN for arm in audit.arms):
        yield ABOUT_THE_STAND_IN
    if total.unknown_usage_calls:
        yield f"Unknown usage in {total.unknown_usage_calls:,} of {calls}; a sum marked ≥ lacks some of them."
    if total.unpriced_calls:
        yield f"Unpriced: {total.unpriced_calls:,} of {calls}. Give their models' prices with --prices FILE."
    if any(arm.unknown_reasoning_calls for arm in audit.arms):
        yield "Some replies didn't say how much of their output was reasoning; the output includes it."
    if imported := [arm.arm for arm in audit.arms if arm.agent == IMPORTED]:
        yield f"Imported, so not metered and not in the total: {', '.join(imported)}."
    if any(arm.agent == VOTE for arm in audit.arms):
        yield "A vote is billed only for the rollouts that direct lacked. The report gives its whole cost."
    if audit.shared_calls:
        yield f"The runs have {audit.shared_calls:,} of {calls} in common, which the total counts once."
    if audit.repriced:
        yield f"Priced again: {', '.join(audit.repriced)}. The run folder keeps its own prices."
