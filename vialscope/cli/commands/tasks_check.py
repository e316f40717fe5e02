import tempfile
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from vialscope.cli.options import Columns
from vialscope.cli.output import text_output

if TYPE_CHECKING:
    from rich.table import Table

    from vialscope.authoring.summary import AnswerBalance, TaskSummary
    from vialscope.tasks.reading import TaskSet

_MOST_ROWS = 30
_MOST_EXAMPLES = 5


def check(
    tasks: Annotated[str, Argument(metavar="TASKS", help="A file, a folder, hf://OWNER/NAME, or vials.")],
    columns: Columns = None,
    form: Annotated[
        Literal["table", "jsonl"],
        Option("--format", case_sensitive=False, help="A summary, or the tasks as read."),
    ] = "table",
) -> None:
    """Read tasks as a run would, list every fault, and sum them up."""
    from vialscope.authoring.summary import likely_counts, summarise
    from vialscope.authoring.task_file import task_line
    from vialscope.store.blobs import Blobs
    from vialscope.tasks.columns import parse_columns
    from vialscope.tasks.reading import read_tasks
    from vialscope.terminal import say

    with tempfile.TemporaryDirectory(prefix="vialscope-") as scratch:
        read = read_tasks(tasks, Blobs(Path(scratch)), columns=parse_columns(columns or []), progress=say)
    warnings = read.warnings
    if form == "jsonl":
        with text_output(None) as out:
            out.writelines(f"{task_line(task)}\n" for task in read.tasks)
    else:
        summary = summarise(read.tasks)
        _print_summary(read, summary)
        warnings = [*warnings, *summary.doubts, *([] if read.dataset else likely_counts(read.tasks))]
    for warning in warnings:
        say(f"Warning: {warning}", "yellow")


def _print_summary(read: "TaskSet", summary: "TaskSummary") -> None:
    from vialscope.cli.printing.tables import facts_table
    from vialscope.formatting import counted
    from vialscope.terminal import console, plain

    out = console()
    read_as = f", read as {read.dataset}" if read.dataset else ""
    out.print(plain(f"{read.origin}: {counted(summary.tasks, 'task')}{read_as}", "bold"))
    out.print(facts_table(_facts(summary), "dim"))
    for title, groups in (("Domain", summary.domains), ("Category", summary.categories)):
        if groups:
            out.print()
            out.print(_groups_table(title, groups))


def _facts(summary: "TaskSummary") -> dict[str, str]:
    smallest, median, largest = (
        "{:,} × {:,}".format(*summary.sizes[at]) for at in (0, len(summary.sizes) // 2, -1)
    )
    alike = len(set(summary.sizes)) == 1
    images = f"{len(summary.sizes):,} (files: {_counts(summary.formats)})"
    if summary.most_images > 1:
        images += f"; up to {summary.most_images} in a task"
    if summary.shared_images:
        images += f"; {summary.shared_images:,} shown in more than one task"
    return {
        "Kinds": _counts(summary.kinds),
        "With a range": f"{summary.with_range:,}" if summary.with_range else "",
        "Images": images,
        "Image sizes": f"all {largest}" if alike else f"{smallest} to {largest}, median {median}",
        "Converted": _counts(summary.conversions),
        "Duplicate tasks": _examples(summary.duplicates),
        "Duplicate files": _examples(summary.same_file_names),
        "Right option": ", ".join(f"{letter} {n:,}" for letter, n in sorted(summary.positions.items())),
    }


def _counts(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common())


def _examples(groups: list[list[str]]) -> str:
    more = f"; and {len(groups) - _MOST_EXAMPLES:,} more" if len(groups) > _MOST_EXAMPLES else ""
    return "; ".join(" = ".join(group) for group in groups[:_MOST_EXAMPLES]) + more or "none"


def _groups_table(title: str, groups: "list[AnswerBalance]") -> "Table":
    from rich import box
    from rich.table import Column, Table

    from vialscope.terminal import plain

    table = Table(
        title,
        Column("Tasks", justify="right"),
        Column("Different answers", justify="right"),
        Column("Commonest answer", max_width=40, no_wrap=True),
        Column("Its share", justify="right"),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for group in groups[:_MOST_ROWS]:
        repeats = group.commonest_count > 1
        table.add_row(
            plain(group.name),
            f"{group.tasks:,}",
            f"{group.distinct_answers:,}",
            plain(" ".join(group.commonest.split()) if repeats else "(none repeats)"),
            f"{group.commonest_count / group.tasks:.0%}" if repeats else "",
        )
    if rest := groups[_MOST_ROWS:]:
        table.add_row(f"{len(rest):,} more", f"{sum(group.tasks for group in rest):,}")
    return table
