"""Giving a stored run's wrong attempts a failure mode. Each label is stored as it comes, so it resumes."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from vialscope.grader.decisions import NoDecisionError
from vialscope.grader.failure_modes.classifier import CLASSIFIER_PROMPTS, Classifier
from vialscope.grader.failure_modes.sampling import attempts_to_label
from vialscope.grader.failure_modes.schemes import Scheme
from vialscope.harness.local_state import remember_model
from vialscope.harness.planning.experiment import Experiment
from vialscope.harness.planning.model_choice import choose_classifiers
from vialscope.harness.running.background import with_progress
from vialscope.harness.running.progress import Progress
from vialscope.harness.running.session import open_session, record_invocation
from vialscope.models.spec import ModelSpec
from vialscope.prompts import Prompts
from vialscope.records import Attempt, FailureLabel
from vialscope.store.folder import open_run
from vialscope.store.results import load_run
from vialscope.store.store import Store


@dataclass(frozen=True)
class Classification:
    labels: dict[str, list[FailureLabel]]  # by arm
    added: int
    unlabelled: int
    why_unlabelled: str | None
    unscored: int  # attempts that may yet turn out wrong


@with_progress
async def classify_run(
    progress: Progress,
    folder: Path,
    experiment: Experiment,
    scheme: Scheme,
    model: str | None,
    verdicts: str | None,
    *,
    images: bool,
) -> Classification:
    if model and not (experiment.classifier and experiment.classifier.model == model):
        experiment = experiment.model_copy(update={"classifier": ModelSpec(model=model)})
    prompts = Prompts(experiment.prompts)
    with open_run(folder, "own") as store:
        run = load_run(store, verdicts)
        specs = choose_classifiers(experiment, store)
        labels = {label.attempt_id: label for label in run.labels if label.scheme == scheme.name}
        # An edited file of codes is another scheme.
        labels = {key: label for key, label in labels.items() if label.basis == scheme.basis}
        chosen = attempts_to_label(run, scheme, labels)
        # A classifier that is named labels again what another one did.
        names = {spec.model for spec in specs}
        kept = {
            key
            for key, label in labels.items()
            if (not experiment.classifier or label.classifier in names) and (label.used_images or not images)
        }
        to_do = [attempt for attempt in chosen if attempt.id not in kept]
        failures: list[str] = []
        added, stop = 0, None

        async def label(attempt: Attempt) -> None:
            nonlocal added
            try:
                found = await classifier.label(run.tasks[attempt.task_id], attempt, store.steps(attempt.id))
            except NoDecisionError as error:
                failures.append(str(error))
                return
            store.add_label(found)
            labels[attempt.id] = found
            added += 1

        if to_do:
            progress.note(f"Classifier: {', or if it fails '.join(spec.model for spec in specs)}.")
            async with open_session(store, experiment, progress, prompts, specs) as session:
                models = [session.pool.model(spec) for spec in specs]
                classifier = Classifier(models, scheme, prompts, progress.warn, sees_images=images)
                await progress.wait_for(specs[0].model, classifier.preflight())
                remember_model(store, "classifier", specs[0])
                record_invocation(
                    store, "classify", _settings(store, scheme, specs, prompts) | {"images": images}
                )
                stop = await session.process_all(to_do, label)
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


def _settings(store: Store, scheme: Scheme, specs: list[ModelSpec], prompts: Prompts) -> dict[str, JsonValue]:
    return {
        "scheme": scheme.name,
        "modes": [dict(mode._asdict()) for mode in scheme.modes],
        "models": [{"name": spec.model, "parameters": spec.parameters} for spec in specs],
        "prompts": {name: store.blobs.put(prompts.text(name).encode()) for name in CLASSIFIER_PROMPTS},
    }
