import json
from functools import cache
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from vialscope.cli.options import Repeated, RunFolder, VerdictsBy
from vialscope.cli.process import collector_paused
from vialscope.errors import InputError

if TYPE_CHECKING:
    from vialscope.analysis.behaviour.search import Hit

_NAMES = "zoom, ocr, traceback, changed-answer or right-to-wrong"
_MOST_STEPS = 4
_MOST_NAMED = 10


def find(
    run: RunFolder,
    text: Annotated[
        str | None,
        Option(metavar="REGEX", help="Only with a match in some step. Case is ignored, unless after (?-i)."),
    ] = None,
    did: Annotated[
        Repeated, Option(metavar="NAME", help=f"Only those that did this: {_NAMES}. Repeatable.")
    ] = None,
    did_not: Annotated[Repeated, Option(metavar="NAME", help="Only those that did not. Repeatable.")] = None,
    arm: Annotated[Repeated, Option(metavar="NAME", help="Only this arm. Repeatable.")] = None,
    right: Annotated[bool, Option("--right", help="Only right attempts.")] = False,
    wrong: Annotated[bool, Option("--wrong", help="Only wrong attempts.")] = False,
    form: Annotated[
        Literal["table", "jsonl"],
        Option("--format", case_sensitive=False, help="jsonl gives the export's rows."),
    ] = "table",
    verdicts: VerdictsBy = None,
) -> None:
    """Find attempts by their text, or by what the agent did. Forks are not searched."""
    from vialscope.analysis.behaviour.observing import with_behaviours
    from vialscope.analysis.behaviour.search import Query, search
    from vialscope.formatting import counted
    from vialscope.store.folder import open_run
    from vialscope.store.results import read_run
    from vialscope.terminal import say

    if right and wrong:
        raise InputError("give --right or --wrong, not both")
    query = Query(text, did or (), did_not or (), arm or (), right if right or wrong else None)
    with collector_paused():
        with open_run(run) as store, store.transaction():
            loaded = with_behaviours(store, read_run(store, verdicts, with_sent=False))
            found = search(store, loaded, query)
        if form == "jsonl":
            from vialscope.analysis.exports.rows import AttemptTable

            table = AttemptTable(loaded)
            for hit in found.hits:
                print(json.dumps(table.row(hit.result) | {"steps": hit.steps}))
        elif found.hits:
            _print_table(found.hits)
    say(f"{len(found.hits):,} of {counted(found.searched, 'attempt')} found.", "dim")
    if unknown := [result.attempt.id for result in found.undecided]:
        say(
            f"Left out, since it is not known whether they did it: {counted(len(unknown), 'attempt')} "
            f"({', '.join(unknown[:_MOST_NAMED])}{', …' * (len(unknown) > _MOST_NAMED)}). "
            "An answer of theirs has no verdict, or the run has none of their steps.",
            "yellow",
        )


def _print_table(hits: "list[Hit]") -> None:
    """Line by line, since laying out 10,000 rows with rich takes many seconds."""
    from rich.cells import cell_len

    from vialscope.formatting import shortened
    from vialscope.terminal import console, printable

    cell = cache(lambda text: printable(shortened(text, 200)))
    rows = [["Attempt", "Arm", "Task", "Outcome", "Steps", "First match" * bool(hits[0].excerpt)]]
    for hit in hits:
        attempt, excerpt = hit.result.attempt, hit.excerpt
        outcome = {True: "right", False: "wrong", None: "unscored"}[hit.result.correct]
        steps = ",".join(map(str, hit.steps[:_MOST_STEPS])) + ",…" * (len(hit.steps) > _MOST_STEPS)
        match = excerpt.before[-20:] + excerpt.match + excerpt.after if excerpt else ""
        texts = [attempt.id, attempt.arm, attempt.task_id, outcome, steps, match]
        rows.append([*map(cell, texts)])
    widths = [max(map(cell_len, set(column))) + 2 for column in zip(*rows, strict=True)][:-1]
    padded = cache(lambda text, width: text + " " * (width - cell_len(text)))
    room = max(30, console().width - sum(widths))
    for *cells, match in rows:
        print(("".join(map(padded, cells, widths)) + shortened(match, room)).rstrip())
