"""`vialscope report`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from vialscope.cli.options import NoAnswers, VerdictsBy
from vialscope.cli.process import collector_paused

if TYPE_CHECKING:
    from vialscope.analysis.figures.draw import Drawing
    from vialscope.analysis.report.schema import Report
    from vialscope.records import RunData
    from vialscope.store.store import Store


class ReportFormat(Enum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"
    HTML = "html"
    LATEX = "latex"


class ClusterBy(Enum):
    IMAGE = "image"
    SOURCE = "source"


_BY_SUFFIX = {
    "": ReportFormat.TABLE,
    ".txt": ReportFormat.TABLE,
    ".json": ReportFormat.JSON,
    ".csv": ReportFormat.CSV,
    ".md": ReportFormat.MARKDOWN,
    ".html": ReportFormat.HTML,
    ".tex": ReportFormat.LATEX,
}


@collector_paused()
def report(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="One or more run folders.")],
    form: Annotated[
        ReportFormat | None,
        typer.Option("--format", case_sensitive=False, help="By default what -o's suffix says, or a table."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="PATH", help="A file to write, in place of stdout."),
    ] = None,
    figures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write each figure there, as PNG and SVG.")
    ] = None,
    compare: Annotated[
        list[str] | None,
        typer.Option(metavar="ARM,BASELINE", help="Also compare these two arms. Repeat it for more pairs."),
    ] = None,
    cluster: Annotated[
        ClusterBy, typer.Option(case_sensitive=False, help="Tasks that share this are not independent.")
    ] = ClusterBy.IMAGE,
    verdicts: VerdictsBy = None,
    task: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this task. Repeats.")] = None,
    domain: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this domain. Repeats.")
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Also give accuracy by this task column. Repeats."),
    ] = None,
    prices: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Price the calls again from this TOML file, changing nothing."),
    ] = None,
    no_answers: NoAnswers = False,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="For the re-run interval's bootstrap.")] = 0,
) -> None:
    """Show accuracy, paired comparisons and costs, for one run or several."""
    from vialscope.analysis.redaction import redact_report, redact_runs
    from vialscope.analysis.report.build import report_on
    from vialscope.analysis.report.schema import Note
    from vialscope.analysis.study import arrange, grouping_column, restricted
    from vialscope.cli.output import format_for, text_output

    form = form or format_for(output, _BY_SUFFIX)
    loaded, repriced = _load(runs, verdicts, prices)
    _refuse_shared_attempts(loaded)
    notes = []
    if repriced:
        text = f"Priced again: {', '.join(repriced)}. The run folder keeps its own prices."
        notes.append(Note(kind="repriced", text=text))
    if task or domain:
        before = len({name for run in loaded for name in run.tasks})
        loaded = restricted(loaded, task or [], domain or [])
        after = len({name for run in loaded for name in run.tasks})
        notes.append(Note(kind="task_subset", text=f"Only {after:,} of the {before:,} tasks are reported."))
    columns = [grouping_column(loaded, name) for name in by or []]
    study = arrange(redact_runs(loaded, columns) if no_answers else loaded, cluster.value)
    pairs = [study.pair_named(text) for text in compare or []]
    built = report_on(study, also_compare=pairs, seed=seed, group_by=columns)
    built = built.replace(notes=[*notes, *built.notes])
    built = redact_report(built) if no_answers else built
    drawings = _draw(built, figures) if figures or form is ReportFormat.HTML else []
    with text_output(output) as out:
        _write(built, drawings, form, out)


@contextmanager
def open_runs(folders: list[Path]) -> "Iterator[list[Store]]":
    """A folder that is named twice counts once."""
    from vialscope.store.folder import open_run

    distinct = {folder.expanduser().resolve(): folder.expanduser() for folder in folders}
    with ExitStack() as stack:
        yield [stack.enter_context(open_run(folder)) for folder in distinct.values()]


def _load(
    folders: list[Path], verdicts: str | None, prices: Path | None
) -> "tuple[list[RunData], list[str]]":
    """The runs, and the models that were priced again."""
    from vialscope.analysis.behaviour.observing import with_behaviours
    from vialscope.store.results import load_run, read_run

    with open_runs(folders) as stores:
        if prices is None:
            return [with_behaviours(store, load_run(store, verdicts)) for store in stores], []
        from vialscope.analysis.cost.repricing import new_prices, repriced_run
        from vialscope.models.metering.prices import read_prices

        changed, runs = new_prices(read_prices(prices.expanduser()), stores), []
        for store in stores:
            with store.transaction():
                runs.append(
                    repriced_run(with_behaviours(store, read_run(store, verdicts)), store.calls(), changed)
                )
        return runs, list(changed)


def _refuse_shared_attempts(runs: "list[RunData]") -> None:
    """They would pass for further arms, which multiplies the comparisons and the spend."""
    from itertools import combinations

    from vialscope.analysis.study import unique_names
    from vialscope.errors import InputError
    from vialscope.formatting import counted

    begun = {
        name: {
            (one.arm, one.task_id, one.started_at, one.candidate)
            for each in run.results
            if (one := each.attempt).started_at
        }
        for name, run in zip(unique_names(run.name for run in runs), runs, strict=True)
    }
    shared = [
        f"  {first} and {second} share {counted(len(both), 'attempt')}"
        for first, second in combinations(begun, 2)
        if (both := begun[first] & begun[second])
    ]
    if shared:
        way_out = (
            "Report a merged run without the runs that it was made from. "
            "If one folder began as a copy of another, `vialscope merge` them first."
        )
        raise InputError("\n".join(["the report would count attempts twice:", *shared, way_out]))


def _draw(built: "Report", folder: Path | None) -> "list[Drawing]":
    from vialscope.analysis.figures.draw import draw
    from vialscope.cli.output import writable
    from vialscope.formatting import counted
    from vialscope.terminal import say

    if folder is None:
        return draw(built, heat_map=False)
    drawings = draw(built, ("svg", "png"))
    for drawing in drawings:
        for suffix, data in drawing.files.items():
            writable(folder / f"{drawing.name}.{suffix}").write_bytes(data)
    say(f"Wrote {counted(len(drawings), 'figure')} to {folder}")
    if lacking := "".join(sorted({each for drawing in drawings for each in drawing.without_font})):
        say(
            f"No installed font has {lacking[:20]}, so the PNGs show code points in their place. Install one "
            "that does, such as Noto Sans CJK, or use the SVGs.",
            "yellow",
        )
    return drawings


def _write(built: "Report", drawings: "list[Drawing]", form: ReportFormat, out: TextIO) -> None:
    import json

    from vialscope.analysis.render.csv import write_blocks_as_csv
    from vialscope.analysis.render.markdown import markdown
    from vialscope.analysis.render.terminal import print_blocks
    from vialscope.analysis.tables.report import report_blocks
    from vialscope.terminal import console

    match form:
        case ReportFormat.TABLE:
            with redirect_stdout(out):  # so that a file gets no colours
                print_blocks(report_blocks(built), console())
        case ReportFormat.JSON:
            print(json.dumps(built.model_dump(mode="json"), indent=2), file=out)
        case ReportFormat.CSV:
            write_blocks_as_csv(report_blocks(built), out)
        case ReportFormat.MARKDOWN:
            out.write(markdown(report_blocks(built)))
        case ReportFormat.LATEX:
            from vialscope.analysis.render.latex import latex

            # The table of models is the one that a paper leads with.
            out.write(latex(sorted(report_blocks(built), key=lambda block: block.key != "models")))
        case ReportFormat.HTML:
            from vialscope.viewer.static_report import render_report

            out.write(render_report(built, drawings))
