"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

PricesFile = Annotated[Path | None, Option(metavar="FILE", help="Prices in TOML, over litellm's table.")]
PromptsFolder = Annotated[Path | None, Option(metavar="DIR", help="Templates that replace ours.")]
NewJudge = Annotated[
    str | None, Option(metavar="MODEL|rules", help="Becomes the run's judge. Default: the one it has.")
]
FurtherBudget = Annotated[
    str | None, Option(metavar="USD|none", help="The whole run's budget. Default: 25 more than it has spent.")
]
VerdictsBy = Annotated[
    str | None,
    Option(metavar="JUDGE|user", help="Score by another judge of the run, or by your own verdicts first."),
]
NoAnswers = Annotated[
    bool,
    Option("--no-answers", help="Leave out references, candidates and all text that could give them away."),
]
