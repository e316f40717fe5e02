"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Repeated = list[str] | None

RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
RunFolders = Annotated[list[Path], Argument(metavar="RUN", help="One or more run folders.")]
AttemptId = Annotated[str, Argument(metavar="ATTEMPT", help="An attempt's id, such as a7; find lists them.")]

# Of the commands that read tasks, or report on some.
Columns = Annotated[
    Repeated,
    Option("--column", metavar="FIELD=NAME", help="Read a task's field from this column. Repeatable."),
]
TaskIds = Annotated[Repeated, Option("--task", metavar="ID", help="Only this task. Repeatable.")]
Domains = Annotated[Repeated, Option("--domain", metavar="NAME", help="Only this domain. Repeatable.")]

# Of the commands that call a model.
PricesFile = Annotated[
    Path | None, Option(metavar="FILE", help="A TOML file of prices, which override litellm's.")
]
PromptsFolder = Annotated[Path | None, Option(metavar="DIR", help="Prompt templates that replace ours.")]
NewJudge = Annotated[
    str | None,
    Option(metavar="MODEL|rules", help="Grades open questions from now on. Default: the run's judge."),
]
FurtherBudget = Annotated[
    str | None,
    Option(metavar="USD|none", help="The whole run's budget. Default: $25 more than it has spent."),
]

# Of the commands that read results.
VerdictsBy = Annotated[
    str | None,
    Option(metavar="JUDGE|user", help="Score by another judge of the run, or by your own verdicts first."),
]
ComparedArms = Annotated[
    Repeated, Option(metavar="ARM,BASELINE", help="Also compare these two arms. Repeatable.")
]
NewPrices = Annotated[
    Path | None, Option(metavar="FILE", help="Price the calls again from this TOML file, changing nothing.")
]
NoAnswers = Annotated[
    bool,
    Option("--no-answers", help="Leave out references, candidates and all text that could give them away."),
]
