import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vialscope.cli.options import Repeated


def build(
    annotations: Annotated[
        list[str],
        Argument(
            metavar="ANNOTATIONS",
            help="Tables of labels, counts or boxes; COCO, Pascal VOC, YOLO or Label Studio; class folders.",
        ),
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="PATH", help="A folder for tasks.jsonl, or a .jsonl file.")
    ],
    images: Annotated[
        Path | None, Option(metavar="DIR", help="Where the images are, if not beside the annotations.")
    ] = None,
    column: Annotated[
        Repeated,
        Option(
            metavar="FIELD=NAME", help="Take a field from this column; twice for two reviewers. Repeatable."
        ),
    ] = None,
    question: Annotated[
        Repeated,
        Option(metavar="FIELD=TEXT", help="Your wording for a field, counting or localization. Repeatable."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Decides the wrong options and their order.")] = 0,
) -> None:
    """Make tasks from annotated images. They ask for a class, a count or a box."""
    from vialscope.authoring.build.building import build_tasks
    from vialscope.terminal import console, plain, say

    outcome = build_tasks(
        annotations, output, images=images, columns=column or [], questions=question or [], seed=seed
    )
    lines = [f"Wrote {outcome.categories.total():,} tasks to {outcome.path}"]
    lines += [f"{count:>8,}  {category}" for category, count in sorted(outcome.categories.items())]
    if outcome.left_out:
        lines += ["Left out:", *(f"  {reason}" for reason in outcome.left_out)]
    console().print(plain("\n".join(lines)), soft_wrap=True)
    for warning in outcome.warnings:
        say(f"Warning: {warning}", "yellow")
    say(f"Next: vialscope run {shlex.quote(str(outcome.path))} -m MODEL")
