from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from vialscope.cli.options import (
    ComparedArms,
    Domains,
    NewPrices,
    NoAnswers,
    Repeated,
    RunFolders,
    TaskIds,
    VerdictsBy,
)
from vialscope.cli.output import format_for, text_output
from vialscope.cli.process import collector_paused

ReportFormat = Literal["table", "json", "csv", "markdown", "html", "latex"]
_BY_SUFFIX: dict[str, ReportFormat] = {
    "": "table",
    ".txt": "table",
    ".json": "json",
    ".csv": "csv",
    ".md": "markdown",
    ".html": "html",
    ".tex": "latex",
}


@collector_paused()
def report(
    runs: RunFolders,
    form: Annotated[
        ReportFormat | None,
        Option("--format", case_sensitive=False, help="Default: by the suffix of -o, or table."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="PATH", help="A file to write, in place of stdout.")
    ] = None,
    figures: Annotated[
        Path | None, Option(metavar="DIR", help="Also write each figure there, as PNG and SVG.")
    ] = None,
    compare: ComparedArms = None,
    cluster: Annotated[
        Literal["image", "source"],
        Option(case_sensitive=False, help="The intervals treat tasks that share this as not independent."),
    ] = "image",
    verdicts: VerdictsBy = None,
    task_ids: TaskIds = None,
    domains: Domains = None,
    by: Annotated[
        Repeated, Option(metavar="COLUMN", help="Also give accuracy by this task column. Repeatable.")
    ] = None,
    prices: NewPrices = None,
    no_answers: NoAnswers = False,
    seed: Annotated[int, Option(min=0, metavar="N", help="For the re-run interval's bootstrap.")] = 0,
) -> None:
    """Show accuracy, paired comparisons and costs."""
    from vialscope.analysis.hide_answers import redact_report, redact_runs
    from vialscope.analysis.report.build import build_report
    from vialscope.analysis.report.loading import load_for_report
    from vialscope.analysis.study import build_study, grouping_column
    from vialscope.cli.printing.report import draw_figures, write_report

    form = form or format_for(output, _BY_SUFFIX)
    loaded, notes = load_for_report(runs, verdicts, prices, task_ids or [], domains or [])
    columns = [grouping_column(loaded, name) for name in by or []]
    study = build_study(redact_runs(loaded, columns) if no_answers else loaded, cluster)
    built = build_report(study, also_compare=compare or [], seed=seed, group_by=columns)
    built = built.replace(notes=[*notes, *built.notes])
    built = redact_report(built) if no_answers else built
    drawings = draw_figures(built, figures) if figures or form == "html" else []
    with text_output(output) as out:
        write_report(built, drawings, form, out)
