"""The audit as tables."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from vialscope import formatting
from vialscope.analysis.cost.audit import ArmAudit, Audit, AuditedAttempt
from vialscope.analysis.cost.ledger import UNATTRIBUTED
from vialscope.analysis.cost.money import Total, cost_bound, ratio, tokens_bound, tokens_of
from vialscope.analysis.report.caveats import ABOUT_THE_STAND_IN
from vialscope.analysis.study import display_name
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.remarks import PURPOSES
from vialscope.analysis.tables.table import (
    Block,
    Cell,
    Remark,
    Remarks,
    RowHeading,
    Selection,
    Table,
    TableRow,
    non_empty,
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
_FIGURES = {"input_tokens": "input tokens", "output_tokens": "output tokens", "cost_usd": "cost"}


def audit_blocks(audit: Audit) -> list[Block]:
    return non_empty(
        _purpose_table(audit),
        _run_table(audit),
        _rate_table(audit),
        _token_table(audit),
        _cost_table(audit),
        _cache_table(audit),
        _origin_table(audit),
        _per_attempt_table(audit),
        _most_expensive_table(audit),
        _self_report_table(audit),
        _unscored_table(audit),
        Remarks("notes", "What qualifies these figures", {"": [Remark(text) for text in _caveats(audit)]}),
    )


def _heading(arm: ArmAudit, item: str = "") -> RowHeading:
    name = display_name(arm.arm, arm.model)
    if item:
        return RowHeading(f"{name}, {item}", item, name, arm=arm.arm, item=item)
    label, _, role = arm.arm.rpartition(":")
    return RowHeading(name, role, display_name(label, arm.model) if label else "", arm=arm.arm)


def _paid_for(audit: Audit, arm: ArmAudit | None, purpose: str = "scored", sort: str = "cost") -> Selection:
    if arm and arm.agent == IMPORTED:  # it has no calls
        return Selection("scored", arm=arm.arm, run=audit.run, sort=sort)
    return Selection("spend", purpose, arm.arm if arm else None, run=audit.run, sort=sort)


def _retried(paid_for: Selection | None) -> Selection | None:
    return paid_for and replace(paid_for, subset="retried", sort="")


def _add_total(row: TableRow, total: Total, paid_for: Selection | None) -> None:
    bound, by_tokens = tokens_bound(total.spend), paid_for and replace(paid_for, sort="tokens")
    row.add("calls", "Calls", cells.count(total.calls, paid_for))
    row.add("input_tokens", "Input", cells.count(total.input_tokens, by_tokens, bound))
    row.add("output_tokens", "Output", cells.count(total.output_tokens, by_tokens, bound))
    row.add("cost_usd", "Cost", _cost(total, paid_for), "headline")


def _cost(total: Total, paid_for: Selection | None) -> Cell:
    return cells.dollars(total.cost_usd, paid_for, cost_bound(total.spend))


def _purpose_table(audit: Audit) -> Table:
    caption = "Every call in the ledger. The tables of arms that follow are of their scored attempts."
    table = Table("spend", "The run's spend", "Purpose", caption)
    parts = {purpose: audit.spend[purpose] for purpose in PURPOSES if purpose in audit.spend}
    for purpose, part in {**parts, "total": audit.total}.items():
        paid_for = None if purpose == "preflight" else _paid_for(audit, None, purpose)
        row = table.add_row(PURPOSES.get(purpose, purpose))
        _add_total(row, part, paid_for)
        row.add("retries", "Retries", cells.count(part.retries, _retried(paid_for)))
    return table


def _run_table(audit: Audit) -> Table:
    table = Table("runs", "By run", "Run")
    for name, total in audit.runs.items() if len(audit.runs) > 1 else ():
        _add_total(table.add_row(name), total, None)
    return table


def _rate_table(audit: Audit) -> Table:
    caption = "Dollars a million tokens. A model has a row for each tier or price at which it was called."
    table = Table("rates", "The rates used", "Model", caption)
    any_hourly = any(each.price and each.price.cache_write_1h is not None for each in audit.rates)
    uses: Counter[str] = Counter()
    for each in audit.rates:
        uses[each.model] += 1
        row = table.add_row(each.model + (f", rate {uses[each.model]}" if uses[each.model] > 1 else ""))
        row.add("input", "Input", _rate(each.price, "input"))
        row.add("cached_input", "Cached input", _rate(each.price, "cached_input"))
        row.add("cache_write", "Cache writes", _rate(each.price, "cache_write"))
        if any_hourly:
            row.add("cache_write_1h", "for an hour", _rate(each.price, "cache_write_1h"))
        row.add("output", "Output", _rate(each.price, "output"))
        row.add("calls", "Calls", cells.count(each.calls))
        row.add("cost_usd", "Cost", _cost(each, None), "headline")
    return table


def _rate(price: Price | None, name: str) -> Cell:
    if (value := getattr(price, name, None)) is None:
        return cells.BLANK if price else Cell(formatting.UNKNOWN)
    return Cell(formatting.round_dollars(round(value, 6)), value)


def _token_table(audit: Audit) -> Table:
    table = Table("tokens", "Tokens", "Arm")
    for arm in audit.scored_arms:
        paid_for, bound = _paid_for(audit, arm, sort="tokens"), tokens_bound(arm.spend)
        row = table.add_row(_heading(arm))
        row.add("input_tokens", "Input", cells.count(arm.input_tokens, paid_for, bound), "headline")
        row.add("cached_tokens", "of it cached", cells.count(arm.cached_tokens, paid_for, bound))
        row.add("cache_write_tokens", "cache writes", cells.count(arm.cache_write_tokens, paid_for, bound))
        row.add("output_tokens", "Output", cells.count(arm.output_tokens, paid_for, bound), "headline")
        bound = "at_least" if arm.unknown_reasoning_calls else bound
        row.add("reasoning_tokens", "of it reasoning", cells.count(arm.reasoning_tokens, paid_for, bound))
    return table


def _cost_table(audit: Audit) -> Table:
    parts = {
        "input": "Fresh input",
        "cached_input": "Cached input",
        "cache_write": "Cache writes",
        "output": "Output",
        "reasoning": "of it reasoning",
    }
    if any(arm.costs and arm.costs.unsplit for arm in audit.arms):
        parts["unsplit"] = "Stated as one sum"
    table = Table("costs", "Cost", "Arm")
    for arm in audit.scored_arms:
        paid_for = _paid_for(audit, arm)
        row = table.add_row(_heading(arm))
        for key, title in parts.items():
            bound = (
                "at_least" if key == "reasoning" and arm.unknown_reasoning_calls else cost_bound(arm.spend)
            )
            row.add(key, title, cells.dollars(getattr(arm.costs, key, None), paid_for, bound))
        row.add("cost_usd", "Total", _cost(arm, paid_for), "headline")
    return table


def _cache_table(audit: Audit) -> Table:
    caption = (
        "The hit rate is the share of input read from the cache. The saving is net of costlier cache writes."
    )
    table = Table("cache", "Calls and caching", "Arm", caption)
    for arm in (arm for arm in audit.scored_arms if arm.agent != IMPORTED):
        paid_for = _paid_for(audit, arm)
        saved = cells.dollars(arm.cache_saved_usd, paid_for, "uncertain" if cost_bound(arm.spend) else None)
        row = table.add_row(_heading(arm))
        row.add("calls", "Calls", cells.count(arm.calls, paid_for))
        row.add("retries", "Retries", cells.count(arm.retries, _retried(paid_for)))
        row.add("cache_hit_rate", "Cache hit rate", cells.rate(arm.cache_hit_rate, paid_for))
        row.add("cache_saved_usd", "Saved by caching", saved)
    table.caption += cells.bounds_key(table)
    return table


def _origin_table(audit: Audit) -> Table:
    caption = "Estimates from each request's contents, scaled to add up to its metered input."
    table = Table("estimated_input", "Where the input went (estimated tokens)", "Arm", caption)
    estimates = [
        (arm, arm.estimated_input) for arm in audit.scored_arms if arm.estimated_input and arm.input_tokens
    ]
    shown = [key for key in _ORIGINS if key != UNATTRIBUTED or any(tokens[key] for _, tokens in estimates)]
    for arm, tokens in estimates:
        paid_for, bound = _paid_for(audit, arm, sort="tokens"), tokens_bound(arm.spend)
        row = table.add_row(_heading(arm))
        for key in shown:
            row.add(key, _ORIGINS[key], cells.count(tokens[key], paid_for))
        row.add("input_tokens", "Metered", cells.count(arm.input_tokens, paid_for, bound), "headline")
    return table


def _per_attempt_table(audit: Audit) -> Table:
    table = Table("per_attempt", "One attempt", "Arm")
    if any(arm.agent == VOTE for arm in audit.arms):
        table.caption = "A vote includes the direct rollouts that it reuses."
    for arm in audit.scored_arms:
        spend = arm.with_reused.spend
        by_cost = Selection("scored", arm=arm.arm, run=audit.run, sort="cost")
        by_tokens = replace(by_cost, sort="tokens")
        row = table.add_row(_heading(arm))
        for name in ("median", "p95"):
            tokens = getattr(arm.tokens_per_attempt, name, None)
            row.add(f"tokens_{name}", f"Tokens {name}", cells.tokens(tokens, by_tokens, tokens_bound(spend)))
        for name in ("median", "p95"):
            cost = getattr(arm.cost_per_attempt, name, None)
            row.add(f"cost_{name}", f"Cost {name}", cells.dollars(cost, by_cost, cost_bound(spend)))
        cell = (
            cells.dollars(arm.cost_per_correct, by_cost, cost_bound(spend))
            if arm.right
            else Cell("none right")
        )
        row.add("cost_per_correct", "Cost per right answer", cell, "headline")
    return table


def _most_expensive_table(audit: Audit) -> Table:
    table = Table("dearest", "The most expensive attempts", "Attempt")
    for arm in audit.arms:
        for each in arm.dearest:
            attempt = Selection("attempt", each.id, run=audit.run)
            tokens = cells.tokens(tokens_of(each.spend), attempt, tokens_bound(each.spend))
            row = table.add_row(_heading(arm, each.id))
            row.add("task_id", "Task", cells.words(each.task_id, attempt), "words")
            row.add("turns", "Turns", cells.count(each.turns, attempt))
            row.add("tokens", "Tokens", tokens)
            row.add("cost_usd", "Cost", _cost(each, attempt), "headline")
            row.add("correct", "Verdict", cells.words(_outcome(each), attempt))
    return table


def _outcome(attempt: AuditedAttempt) -> str:
    if attempt.abandoned:
        return "abandoned"
    return "unscored" if attempt.correct is None else "right" if attempt.correct else "wrong"


def _self_report_table(audit: Audit) -> Table:
    caption = "Over the attempts in which the program gave the figure. The gap is its figure less ours."
    table = Table("self_report", "What the programs reported", "Figure", caption)
    for arm in audit.arms:
        for figure, each in arm.self_report.items():
            reporting = Selection("self_reported", figure, arm.arm, run=audit.run)
            amount = cells.dollars if figure == "cost_usd" else cells.count
            gap_bound: Bound | None = "at_most" if each.metered_bound else None
            share = cells.points(ratio(each.gap, each.metered), reporting)
            if share.value is not None:
                share = replace(share, text=f"{formatting.SIGNS[gap_bound]}{share.text}%")
            row = table.add_row(_heading(arm, _FIGURES[figure]))
            row.add("attempts", "Attempts", cells.count(each.attempts, reporting))
            row.add("reported", "Reported", amount(each.reported, reporting, None))
            row.add("metered", "Metered", amount(each.metered, reporting, each.metered_bound))
            row.add("gap", "Gap", amount(each.gap, reporting, gap_bound))
            row.add("gap_share", "Gap %", share, "headline")
    table.caption += cells.bounds_key(table)
    return table


def _unscored_table(audit: Audit) -> Table:
    table = Table("set_aside", "Spent on attempts that gave no score", "Attempts")
    for arm in audit.arms:
        for purpose, total in (("unscored", arm.unscored), ("abandoned", arm.abandoned)):
            if total.calls:
                _add_total(table.add_row(_heading(arm, purpose)), total, _paid_for(audit, arm, purpose))
    return table


def _caveats(audit: Audit) -> Iterator[str]:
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
