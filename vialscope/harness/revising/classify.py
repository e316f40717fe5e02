"""Giving a stored run's wrong attempts a failure mode. Each label is stored as it comes, so it resumes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from vialscope.grader.classifier import CLASSIFIER_PROMPTS, Classifier, to_label
from vialscope.grader.decisions import UnansweredError
from vialscope.grader.schemes import Scheme
from vialscope.harness.planning.experiment import Experiment
from vialscope.harness.revising.batch import budgeted_pool, process_all, record_invocation, with_progress
from vialscope.harness.running.progress import Progress
from vialscope.models.spec import ModelSpec
from vialscope.prompts import Prompts
from vialscope.records import Attempt, Label
from vialscope.store.folder import open_run
from vialscope.store.results import load_run
from vialscope.store.store import Store

DEFAULT_CLASSIFIER = "claude-sonnet-4-5"
DEFAULT_FALLBACK = "gpt-4o"


@dataclass(frozen=True)
class Classification:
    labels: dict[str, list[Label]]  # by arm
    added: int
    unlabelled: int
    why_unlabelled: str | None
    unscored: int  # attempts that may yet turn out wrong


def classify_run(
    folder: Path, experiment: Experiment, scheme: Scheme, model: str | None, verdicts: str | None = None
) -> Classification:
    if model and not (experiment.classifier and experiment.classifier.model == model):
        experiment = experiment.model_copy(update={"classifier": ModelSpec(model=model)})
    return with_progress(lambda progress: _classify(folder, experiment, scheme, verdicts, progress))


async def _classify(
    folder: Path, experiment: Experiment, scheme: Scheme, verdicts: str | None, progress: Progress
) -> Classification:
    prompts = Prompts(experiment.prompts)
    with open_run(folder, "own") as store:
        run = load_run(store, verdicts)
        specs = _models(experiment, store)
        labels = {label.attempt_id: label for label in run.labels if label.scheme == scheme.name}
        chosen = to_label(run, scheme, labels)
        # A classifier that is named labels again what another one did.
        names = {spec.model for spec in specs}
        kept = {
            key for key, label in labels.items() if not experiment.classifier or label.classifier in names
        }
        to_do = [attempt for attempt in chosen if attempt.id not in kept]
        failures: list[str] = []
        added, stop = 0, None

        async def label(attempt: Attempt) -> None:
            nonlocal added
            try:
                found = await classifier.label(run.tasks[attempt.task_id], attempt, store.steps(attempt.id))
            except UnansweredError as error:
                failures.append(str(error))
                return
            store.add_label(found)
            labels[attempt.id] = found
            added += 1

        if to_do:
            async with budgeted_pool(store, experiment, specs, progress) as pool:
                classifier = Classifier([pool.model(spec) for spec in specs], scheme, prompts, progress.warn)
                await classifier.preflight()
                record_invocation(store, "classify", _settings(store, scheme, specs, prompts))
                stop = await process_all(to_do, label, experiment.concurrency, progress)
        by_arm = {
            arm: [labels[attempt.id] for attempt in chosen if attempt.arm == arm and attempt.id in labels]
            for arm in run.arms
        }
        return Classification(
            labels={arm: found for arm, found in by_arm.items() if found},
            added=added,
            unlabelled=len(to_do) - added,
            why_unlabelled=str(stop) if stop else next(iter(failures), None),
            unscored=sum(result.correct is None for result in run.results),
        )


def _models(experiment: Experiment, store: Store) -> list[ModelSpec]:
    """The classifier, then any fallback. From the run, which may be a stranger's, only a name is taken."""
    earlier: list[Any] = [one.settings["models"] for one in store.invocations() if one.command == "classify"]
    first = experiment.classifier or ModelSpec(
        model=earlier[-1][0]["name"] if earlier else DEFAULT_CLASSIFIER
    )
    # Someone who chose a model, perhaps one on their own machine, has not agreed to send to another.
    usual = ModelSpec(model=DEFAULT_FALLBACK) if first.model == DEFAULT_CLASSIFIER else None
    fallback = experiment.classifier_fallback or usual
    return [first, fallback] if fallback and fallback != first else [first]


def _settings(store: Store, scheme: Scheme, specs: list[ModelSpec], prompts: Prompts) -> dict[str, JsonValue]:
    return {
        "scheme": scheme.name,
        "models": [{"name": spec.model, "parameters": spec.parameters} for spec in specs],
        "prompts": {name: store.blobs.put(prompts.text(name).encode()) for name in CLASSIFIER_PROMPTS},
    }
