"""What `run --dry-run` prints."""

from rich.box import SIMPLE_HEAD
from rich.table import Column, Table

from vialscope.harness.planning.estimate import Range, attempt_cost, verdict_cost
from vialscope.harness.planning.experiment import Experiment
from vialscope.harness.planning.model_setup import choose_judge, price_book
from vialscope.harness.planning.resume import attempts_to_do
from vialscope.harness.running.display import displayed
from vialscope.harness.running.orchestrate import checked_plan, earlier_run
from vialscope.harness.running.progress import Progress
from vialscope.store.folder import refuse_other_files
from vialscope.terminal import console, plain


def print_plan(experiment: Experiment) -> None:
    refuse_other_files(experiment.output)
    progress = Progress()
    with displayed(progress), checked_plan(experiment, progress) as plan, earlier_run(experiment) as store:
        prices, judge = price_book(experiment.prices, store), choose_judge(experiment.judge, store)
        costs: dict[str, list[Range | None]] = {arm_plan.arm.name: [] for arm_plan in plan.arms}
        for planned in attempts_to_do(store, plan):
            costs[planned.arm_plan.arm.name].append(attempt_cost(planned, prices))
            if judge and planned.task.kind == "open":
                costs.setdefault(f"judge: {judge.model}", []).append(verdict_cost(judge.model, prices))

    table = Table(
        Column("Arm", overflow="fold"),
        Column("To do", justify="right"),
        Column("Rough cost", justify="right", no_wrap=True),
        box=SIMPLE_HEAD,
    )
    for name, ranges in costs.items():
        table.add_row(plain(name), str(len(ranges)), _dollars(ranges))
    everything = [cost for ranges in costs.values() for cost in ranges]
    table.add_row("Total", "", _dollars(everything), style="bold")

    out = console()
    out.print(plain(f"{plan.size_in_words}, from {plan.origin} into {experiment.output}"), soft_wrap=True)
    out.print(table)
    if any(arm_plan.agent.in_sandbox for arm_plan in plan.arms):
        out.print(plain(f"Sandbox: {experiment.sandbox}."))
    budget = "none" if experiment.max_cost is None else f"${experiment.max_cost:,.2f}; the run stops there"
    out.print(f"Budget: {budget}.")
    out.print(
        "The range is a guess at how much each agent will do; --limit 5 measures it. Nothing was called."
    )


def _dollars(ranges: list[Range | None]) -> str:
    known = [cost for cost in ranges if cost]
    if ranges and not known:
        return "unpriced"
    text = f"${sum(low for low, _ in known):,.2f} to ${sum(high for _, high in known):,.2f}"
    return text if len(known) == len(ranges) else f"{text}, plus the unpriced"
