"""Tables of each arm's accuracy: overall, by group, with its intervals, and over k rollouts."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from vialscope import formatting
from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.names import ArmNames
from vialscope.analysis.tables.table import Selection, Table


def accuracy_table(report: Report, names: ArmNames) -> Table:
    rollouts = {arm.rollouts for arm in report.arms if arm.attempts}
    k = str(max(rollouts)) if len(rollouts) == 1 else "k"
    table = Table("arms", "Accuracy", "Arm")
    for arm in report.arms:
        scored = Selection("scored", arm=arm.arm)
        tokens = cells.tokens(arm.tokens_per_attempt, replace(scored, sort="tokens"), arm.tokens_bound)
        cost = cells.dollars(arm.cost_per_attempt, replace(scored, sort="cost"), arm.cost_bound)
        row = table.add_row(names.of_arm(arm.arm))
        row.add("accuracy", "Accuracy", cells.rate(arm.accuracy, scored), "headline")
        row.add("ci95", "95% CI", cells.rate_interval(arm.ci95, scored))
        if k == "k":
            row.add("rollouts", "k", cells.count(arm.rollouts, Selection(arm=arm.arm)))
        if k != "1":
            with_k_rollouts = Selection("rollouts", str(arm.rollouts), arm.arm)
            row.add("pass_any", f"pass@{k}", cells.rate(arm.pass_any, with_k_rollouts))
            row.add("pass_all", f"pass^{k}", cells.rate(arm.pass_all, with_k_rollouts))
        row.add("tokens_per_attempt", "Tokens", tokens)
        row.add("cost_per_attempt", "Cost", cost)
    table.caption = (
        f"{_study_size(report, k)} The interval predicts accuracy on similar tasks. "
        "Tokens and cost are for one attempt."
    )
    if any(arm.pass_subset for arm in report.arms):
        table.caption += f" pass@{k} and pass^{k} cover only the tasks with {k} scored rollouts."
    table.caption += cells.bounds_key(table)
    if not report.is_complete:
        table.caption += " * Incomplete: some attempts are unscored."
    return table


def _study_size(report: Report, k: str) -> str:
    tasks = {arm.tasks for arm in report.arms if arm.attempts}
    size = f"{formatting.counted(max(tasks), 'task')}, " if len(tasks) == 1 else ""
    if any(arm.attempts < arm.tasks * arm.rollouts for arm in report.arms):
        size += "at most " if size else "At most "
    if k == "k":
        return f"{size}k rollouts each, where k is the arm's own."
    return f"{size}{formatting.counted(int(k), 'rollout')} each."


def domain_table(report: Report, names: ArmNames) -> Table:
    def size(domain: str) -> str:
        sizes = [arm.domain_tasks[domain] for arm in report.arms if domain in arm.domain_tasks]
        return f"{max(sizes):,}" if min(sizes) == max(sizes) else f"{min(sizes):,} to {max(sizes):,}"

    table = _accuracy_by("domain", {arm.arm: arm.by_domain for arm in report.arms}, names)
    if domains := _sorted_groups(arm.domain_tasks for arm in report.arms):
        table.caption = f"Tasks scored: {', '.join(f'{domain} {size(domain)}' for domain in domains)}."
    return table


def group_tables(report: Report, names: ArmNames) -> Iterator[Table]:
    """By category, and by each column that `--by` names."""
    yield _accuracy_by("category", {arm.arm: arm.by_category for arm in report.arms}, names)
    for column in dict.fromkeys(column for arm in report.arms for column in arm.by_column):
        if column not in ("domain", "category"):
            yield _accuracy_by(column, {arm.arm: arm.by_column[column] for arm in report.arms}, names)


def _accuracy_by(column: str, by_arm: Mapping[str, Mapping[str, float | None]], names: ArmNames) -> Table:
    groups = _sorted_groups(by_arm.values())
    table = Table(f"by_{column}", f"Accuracy by {column}", "Arm")
    for arm, rates in by_arm.items():
        row = table.add_row(names.of_arm(arm))
        for group in groups:
            cell = cells.rate(rates.get(group), Selection(column, group, arm))
            row.add("accuracy", group, cell, "shaded", group)
    return table


def _sorted_groups(of_each_arm: Iterable[Iterable[str]]) -> list[str]:
    """Alphabetically, with the leftovers last."""
    return sorted(
        {name for names in of_each_arm for name in names},
        key=lambda name: (name.startswith("(no "), name.casefold() == "other", name.casefold(), name),
    )


def interval_table(report: Report, names: ArmNames) -> Table:
    caption = (
        f"95% intervals for accuracy on other tasks like these (ci95, clustered by {report.cluster}), on a "
        "re-run of these very tasks (ci95_rerun), and on one with a single rollout (the VIALS paper's)."
    )
    table = Table("intervals", "Intervals", "Arm", caption)
    for arm in report.arms:
        scored, planned = Selection("scored", arm=arm.arm), Selection(arm=arm.arm)
        rerun = cells.rate_interval(arm.ci95_rerun, scored)
        if arm.ci95_rerun and arm.ci95_rerun[0] == arm.ci95_rerun[1]:
            rerun = replace(rerun, text="no spread")
        row = table.add_row(names.of_arm(arm.arm))
        row.add("scored", "Scored", cells.out_of(arm.scored, arm.attempts, scored))
        row.add("right", "Right", cells.count(arm.right, Selection("right", arm=arm.arm)))
        row.add("clusters", "Clusters", cells.count(arm.clusters, scored))
        row.add("ci95", "Other tasks", cells.rate_interval(arm.ci95, scored))
        row.add("ci95_rerun", "A re-run", rerun)
        row.add("ci95_one_rollout", "One rollout", cells.rate_interval(arm.ci95_one_rollout, scored))
        if not report.is_complete:
            row.add("accuracy_all_wrong", "Unscored all wrong", cells.rate(arm.accuracy_all_wrong, planned))
            row.add("accuracy_all_right", "Unscored all right", cells.rate(arm.accuracy_all_right, planned))
    return table


def pass_rate_table(report: Report, names: ArmNames) -> Table:
    caption = "The chance that at least one of k rollouts is right (pass@k), and that all are (pass^k)."
    table = Table("pass_at", "Right at least once, and every time", "Arm", caption)
    most = max((arm.rollouts for arm in report.arms), default=0)
    for arm in report.arms if most > 1 else []:
        row = table.add_row(names.of_arm(arm.arm))
        for key, sign, first_k in (("pass_any", "@", 1), ("pass_all", "^", 2)):
            rates = {each.k: getattr(each, key) for each in arm.pass_at}
            for k in range(first_k, most + 1):
                cell = cells.rate(rates.get(k), Selection("rollouts", str(k), arm.arm))
                row.add(key, f"pass{sign}{k}", cell, item=str(k))
    return table
