"""What `run --dry-run` prints."""

from collections.abc import Sequence

from rich.box import SIMPLE_HEAD
from rich.table import Column, Table

from vialscope.formatting import counted, dollars
from vialscope.harness.planning.estimate import PREFLIGHT, CostRow, Projection, total_cost
from vialscope.harness.planning.experiment import Experiment
from vialscope.harness.running.orchestrate import dry_run
from vialscope.terminal import console, plain


def print_plan(experiment: Experiment) -> None:
    planned = dry_run(experiment)
    plan, rows, spent = planned.plan, planned.rows, planned.spent_usd

    figures = (Column(name, justify="right", no_wrap=True) for name in ("To do", "Likely cost", "Range"))
    table = Table(Column("Arm", overflow="fold"), *figures, "Going by", box=SIMPLE_HEAD)
    for row in rows:
        basis = counted(row.measured, "attempt") if row.measured else "a guess"
        table.add_row(
            plain(row.name), f"{row.to_do:,}", *_cells([row]), basis if row.cost and row.to_do else ""
        )
    table.add_row("Total", "", *_cells(rows), style="bold")
    if spent:
        table.add_row("Spent so far", "", dollars(spent))
        table.add_row("Whole study", "", *_cells(rows, spent), style="bold")

    out = console()
    if plan.arms:
        out.print(plain(f"{plan.size_in_words}, from {plan.origin} into {experiment.output}"), soft_wrap=True)
    out.print(table)
    if any(arm_plan.agent.in_sandbox for arm_plan in plan.arms):
        out.print(plain(f"Sandbox: {experiment.sandbox}."))
    out.print(_on_budget(experiment.max_cost, total_cost(rows, spent)))
    if any(row.to_do and row.cost and not row.measured and row.name != PREFLIGHT for row in rows):
        out.print(
            "A guess is rough. It is used for the arms that have not run yet."
            if planned.has_pilot
            else "A guess is rough. After a pilot with --limit 10 -k 1, this goes by the pilot's real spend."
        )
    out.print("Nothing was called.")


def _cells(rows: Sequence[CostRow], spent: float = 0) -> tuple[str, str]:
    unpriced = [row for row in rows if row.to_do and not row.cost]
    if unpriced and len(unpriced) == len(rows):
        return "", "unpriced"
    total = total_cost(rows, spent)
    return (
        dollars(total.likely, "at_least" if unpriced else None),
        f"{dollars(total.low)} to {dollars(total.high)}" + (", plus the unpriced" if unpriced else ""),
    )


def _on_budget(cap: float | None, whole: Projection) -> str:
    if cap is None:
        return "Budget: none."
    if cap < whole.likely:
        return f"Budget: ${cap:,.2f}, likely too little to finish; raise it with --max-cost."
    return f"Budget: ${cap:,.2f}; the run stops there."
