"""Evaluate vision models on scientific images. `run`, `load` and the two names they use are the whole API."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vialscope.environment import expand_home
from vialscope.errors import VialscopeError

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["Run", "VialscopeError", "load", "run"]


@dataclass(frozen=True, eq=False)
class Run:
    """A run folder as pandas frames. What is unknown is NA, never 0."""

    path: Path
    attempts: "DataFrame" = field(repr=False)
    calls: "DataFrame" = field(repr=False)
    tasks: "DataFrame" = field(repr=False)
    verdicts: "DataFrame" = field(repr=False)
    arms: "DataFrame" = field(repr=False)
    comparisons: "DataFrame" = field(repr=False)
    labels: "DataFrame" = field(repr=False)

    @cached_property
    def steps(self) -> "DataFrame":
        """Read when first used, since the trajectories are most of a run's size."""
        from vialscope.analysis.exports.frames import steps_frame
        from vialscope.store.folder import open_run

        with open_run(self.path) as store, store.transaction():
            return steps_frame(store)


def load(path: str | os.PathLike[str], verdicts: str | None = None) -> Run:
    """Read a run folder, finished or not. `verdicts` names another of its judges, or is "user"."""
    from vialscope.analysis.exports.frames import frames
    from vialscope.store.folder import open_run

    with open_run(Path(expand_home(path))) as store:
        return Run(store.folder.absolute(), **frames(store, verdicts))


def run(tasks: str | os.PathLike[str], models: Any = None, **settings: Any) -> Run:
    """Do what `vialscope run` does, and return the run. `settings` are the keys of experiment.toml.

    Raises VialscopeError for bad input, or if the run has to stop. The same call then resumes it.
    """
    from vialscope.harness.planning.experiment import make_experiment
    from vialscope.harness.running.orchestrate import run_experiment

    experiment = make_experiment(
        os.fspath(tasks), settings if models is None else {"models": models, **settings}
    )
    if stopped_by := run_experiment(experiment):
        raise stopped_by
    return load(experiment.output)
