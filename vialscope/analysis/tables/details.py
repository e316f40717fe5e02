"""The tables of a full report, beyond the summary's."""

from collections.abc import Iterator

from vialscope import formatting
from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.attribution import attribution_blocks, by_domain_table, cheapest_remarks
from vialscope.analysis.tables.cells import ArmNames
from vialscope.analysis.tables.diagnostics import diagnostic_tables
from vialscope.analysis.tables.models import model_table
from vialscope.analysis.tables.summary import (
    category_table,
    closing_remarks,
    column_tables,
    headline_tables,
    paired,
)
from vialscope.analysis.tables.suspects import suspects_table
from vialscope.analysis.tables.table import (
    Block,
    Cell,
    Column,
    Remarks,
    RowHeading,
    Selection,
    Table,
    TableRow,
)

OUTCOMES = {
    "right_both": "Right both ways",
    "rescued": "Rescued by tools",
    "broken": "Broken by tools",
    "wrong_both": "Wrong both ways",
}
POLICIES = {"disagree": "if rollouts disagree", "low_confidence": "if unsure", "either": "if either"}


def report_blocks(report: Report) -> list[Block]:
    names = ArmNames(report)
    details: list[Block] = [
        by_domain_table(report, names),
        model_table(report),
        suspects_table(report),
        category_table(report, names),
        *column_tables(report, names),
        _intervals(report, names),
        *_pass_rates(report, names),
        _modes(report, names),
        _outcomes(report, names),
        _frontier(report, names),
        *cheapest_remarks(report, names),
        _cost_caps(report, names),
        _routing(report, names),
        *diagnostic_tables(report, names),
    ]
    shown = [block for block in details if isinstance(block, Remarks) or (block.rows and block.columns)]
    headline = headline_tables(report)
    leading = sum(table.key in ("arms", "comparisons") for table in headline)
    why = attribution_blocks(report, names)
    return [*headline[:leading], *why, *headline[leading:], *closing_remarks(report), *shown]


def _intervals(report: Report, names: ArmNames) -> Table:
    columns = [
        Column("scored", "Scored"),
        Column("right", "Right"),
        Column("clusters", "Clusters"),
        Column("ci95", "Other tasks"),
        Column("ci95_rerun", "A re-run"),
        Column("ci95_one_rollout", "One rollout"),
        Column("accuracy_all_wrong", "Unscored all wrong"),
        Column("accuracy_all_right", "Unscored all right"),
    ]
    shown = 6 if all(arm.complete for arm in report.arms) else len(columns)
    rows = []
    for arm in report.arms:
        scored, planned = Selection("scored", arm=arm.arm), Selection(arm=arm.arm)
        no_spread = arm.ci95_rerun and arm.ci95_rerun[0] == arm.ci95_rerun[1]
        rerun = "no spread" if no_spread else formatting.percent_range(arm.ci95_rerun)
        figures = [
            Cell(f"{arm.scored:,}/{arm.attempts:,}", arm.scored, behind=scored),
            cells.count(arm.right, Selection("right", arm=arm.arm)),
            cells.count(arm.clusters, scored),
            Cell(formatting.percent_range(arm.ci95), interval=arm.ci95, behind=scored),
            Cell(rerun, interval=arm.ci95_rerun, behind=scored),
            Cell(
                formatting.percent_range(arm.ci95_one_rollout), interval=arm.ci95_one_rollout, behind=scored
            ),
            cells.rate(arm.accuracy_all_wrong, planned),
            cells.rate(arm.accuracy_all_right, planned),
        ]
        rows.append(TableRow(names.of_arm(arm.arm), figures[:shown]))
    caption = (
        f"95% intervals for accuracy on other tasks like these (ci95, clustered by {report.cluster}), on a "
        "re-run of these very tasks (ci95_rerun), and on one with a single rollout (the VIALS paper's)."
    )
    return Table("intervals", "Intervals", "Arm", columns[:shown], rows, caption)


def _pass_rates(report: Report, names: ArmNames) -> Iterator[Table]:
    most = max((arm.rollouts for arm in report.arms), default=0)
    if most < 2:
        return
    ks = range(1, most + 1)
    columns = [Column("pass_any", f"pass@{k}", str(k)) for k in ks]
    columns += [Column("pass_all", f"pass^{k}", str(k)) for k in ks[1:]]
    rows = []
    for arm in report.arms:
        missing = [cells.BLANK] * (most - arm.rollouts)
        once = [
            cells.rate(each.pass_any, Selection("rollouts", str(each.k), arm.arm)) for each in arm.pass_at
        ]
        always = [
            cells.rate(each.pass_all, Selection("rollouts", str(each.k), arm.arm)) for each in arm.pass_at
        ]
        rows.append(TableRow(names.of_arm(arm.arm), [*once, *missing, *[*always, *missing][1:]]))
    caption = "The chance that at least one of k rollouts is right (pass@k), and that all are (pass^k)."
    yield Table("pass_at", "Right at least once, and every time", "Arm", columns, rows, caption)


def _modes(report: Report, names: ArmNames) -> Table:
    columns = [
        Column("tasks", "Tasks"),
        Column("baseline_accuracy", "Baseline accuracy"),
        Column("accuracy", "Accuracy"),
        Column("baseline_tokens_per_attempt", "Baseline tokens"),
        Column("tokens_per_attempt", "Tokens"),
        Column("baseline_cost_per_attempt", "Baseline cost"),
        Column("cost_per_attempt", "Cost"),
        Column("detectable_delta", "Could detect"),
    ]
    rows = []
    for each in report.comparisons:
        behind, detectable = paired(each), each.detectable_delta
        ours, theirs = paired(each, "side", "arm"), paired(each, "side", "baseline")
        figures = [
            cells.count(each.tasks, behind),
            cells.rate(each.baseline_accuracy, theirs),
            cells.rate(each.accuracy, ours),
            cells.tokens(each.baseline_tokens_per_attempt, each.baseline_tokens_bound, theirs),
            cells.tokens(each.tokens_per_attempt, each.tokens_bound, ours),
            cells.dollars(each.baseline_cost_per_attempt, each.baseline_cost_bound, theirs),
            cells.dollars(each.cost_per_attempt, each.cost_bound, ours),
            Cell("nothing" if detectable is None else f"±{detectable * 100:.1f}", detectable, behind=behind),
        ]
        rows.append(TableRow(names.of_comparison(each), figures))
    caption = (
        "The baseline is the second arm. Tokens and cost are for one attempt. The last column is the "
        "smallest true difference, in points, that such a run finds four times in five."
    )
    return Table("paired", "Both sides of each comparison", "Comparison", columns, rows, caption)


def _outcomes(report: Report, names: ArmNames) -> Table:
    rows = []
    for each in report.comparisons:
        if each.kind == "tools" and each.outcome_shares:
            figures = [
                Cell(
                    f"{share * each.tasks:,.1f}".removesuffix(".0") + f" ({formatting.percent(share)})",
                    round(share * each.tasks, 9),
                    behind=paired(each, "outcome", name),
                )
                for name, share in each.outcome_shares
            ]
            rows.append(TableRow(names.of_comparison(each), figures))
    caption = (
        "In tasks. One that goes from 1 of 2 rollouts right to 2 of 2 is half rescued, so rescued less "
        "broken is the gain. Rescued tasks are the perception gap, and those wrong both ways the "
        "interpretation gap."
    )
    columns = [Column(key, title) for key, title in OUTCOMES.items()]
    return Table("outcomes", "What tools did to each task", "Comparison", columns, rows, caption)


def _frontier(report: Report, names: ArmNames) -> Table:
    columns = [
        Column("cost_per_attempt", "Cost"),
        Column("output_tokens_per_attempt", "Output tokens"),
        Column("accuracy", "Accuracy"),
        Column("on_frontier", "On the frontier", style="headline"),
    ]
    rows = []
    for arm in report.arms:
        scored = Selection("scored", arm=arm.arm)
        figures = [
            cells.dollars(arm.cost_per_attempt, arm.cost_bound, scored),
            cells.tokens(arm.output_tokens_per_attempt, arm.tokens_bound, scored),
            cells.rate(arm.accuracy, scored),
            cells.BLANK if arm.on_frontier is None else cells.words("yes" if arm.on_frontier else "no"),
        ]
        rows.append(TableRow(names.of_arm(arm.arm), figures))
    caption = (
        "For one attempt. On the frontier, no other arm with the same tasks is as cheap and as accurate."
    )
    caption += cells.bounds_key(cell for row in rows for cell in row.cells)
    if any(arm.on_frontier is None and arm.cost_bound for arm in report.arms):
        caption += " An arm with much of its cost unknown is not ranked."
    return Table("frontier", "Accuracy against cost", "Arm", columns, rows, caption)


def _cost_caps(report: Report, names: ArmNames) -> Table:
    arms = [arm for arm in report.arms if arm.cost_caps]
    caps = [cap.cap_usd for cap in arms[0].cost_caps] if arms else []
    columns = [Column("accuracy", formatting.round_dollars(cap), str(cap), "shaded") for cap in caps]
    rows = [
        TableRow(
            names.of_arm(arm.arm),
            [
                cells.rate(cap.accuracy, Selection("under_cap", str(cap.cap_usd), arm.arm))
                for cap in arm.cost_caps
            ],
        )
        for arm in arms
    ]
    caption = "An attempt that cost more than the cap counts as wrong, even if it had an answer by then."
    if any(arm.cost_bound for arm in arms):
        caption += " Calls of unknown usage or price add nothing here, so some attempts may have cost more."
    return Table("cost_caps", "Accuracy under a cap on an attempt's cost", "Arm", columns, rows, caption)


def _routing(report: Report, names: ArmNames) -> Table:
    columns = [
        Column("escalated", "Agent called"),
        Column("accuracy", "Accuracy", style="headline"),
        Column("cost_per_task", "Cost"),
    ]
    rows = []
    for each in report.comparisons:
        if not each.routing:
            continue
        ways = [
            ("never", 0.0, each.baseline_accuracy, each.baseline_cost_per_attempt, each.baseline_cost_bound)
        ]
        ways += [(r.policy, r.escalated, r.accuracy, r.cost_per_task, r.cost_bound) for r in each.routing]
        ways += [("always", 1.0, each.accuracy, each.cost_per_attempt, each.cost_bound)]
        agent = names.of_comparison(each).name
        for policy, escalated, accuracy, cost, bound in ways:
            when = POLICIES.get(policy, policy)
            called, answers, paid = (
                paired(each, subset, policy)
                if policy in POLICIES
                else paired(each, "side", "arm" if escalated else "baseline")
                for subset in ("escalated", "routed_answers", "routed_spend")
            )
            figures = [
                cells.rate(escalated, called),
                cells.rate(accuracy, answers),
                cells.dollars(cost, bound, paid),
            ]
            rows.append(
                TableRow(
                    RowHeading(f"{agent}, {when}", when, agent, each.arm, each.baseline, policy), figures
                )
            )
    caption = (
        "For one task, from the stored attempts, with no look at the reference. Checking for disagreement "
        "pays for all the direct rollouts."
    )
    if any(route.policy != "disagree" for each in report.comparisons for route in each.routing):
        caption += " Unsure is one direct reply with a confidence under 4, or none."
    caption += cells.bounds_key(cell for row in rows for cell in row.cells)
    return Table(
        "routing", "Ask directly, and call the agent only in doubt", "Call the agent", columns, rows, caption
    )
