"""What qualifies a report's figures, in words: of the study and its comparisons here, and of each arm."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from vialscope.analysis.metrics.arms import ArmReport
from vialscope.analysis.metrics.comparisons import Comparison
from vialscope.analysis.report.arm_caveats import Caveats, on_arm
from vialscope.analysis.report.schema import Note, RunReport
from vialscope.analysis.statistics import effective_clusters
from vialscope.analysis.study import Study, StudyArm
from vialscope.formatting import counted, percent, shortened
from vialscope.records import DIRECT, RULES, STAND_IN, Amendment, RunData, Task

_FEW_CLUSTERS = 20
ABOUT_THE_STAND_IN = (
    "The stand-in is a small classical-vision program, not a language model. It costs nothing, and its "
    "tokens are estimates. Its figures show how vialscope works, and say nothing about any real model."
)
_EDITS = {
    "reference": ("reference", "changed"),
    "question": ("question", "changed"),
    "example": ("worked example", "changed"),
    "details": ("task", "with changed details"),
    "renamed": ("task", "renamed"),
    "gone": ("task", "removed"),
    "returned": ("task", "put back"),
}


def notes_on(
    study: Study, arms: Sequence[ArmReport], comparisons: Sequence[Comparison], runs: Sequence[RunReport]
) -> list[Note]:
    notes = [Note(kind=kind, text=text) for kind, text in _on_study(study, runs)]
    for report in arms:
        notes += [Note(kind=kind, text=text, arm=report.arm) for kind, text in on_arm(study, report)]
    notes += _on_clusters(study, comparisons)
    for comparison in comparisons:
        notes += [
            Note(kind=kind, text=text, arm=comparison.arm, baseline=comparison.baseline)
            for kind, text in _on_comparison(study, comparison)
        ]
    return notes


def _on_study(study: Study, runs: Sequence[RunReport]) -> Caveats:
    if any(arm.arm.model == STAND_IN for arm in study.arms.values()):
        yield "stand_in", ABOUT_THE_STAND_IN
    for name, run in study.runs.items():
        if run.amendments:
            has = f"The run {name} has" if len(study.runs) > 1 else "The run has"
            yield (
                "amended",
                f"{has} {counted(len(run.amendments), 'amendment')}; changing tasks after seeing results can "
                f"bias a study. {' '.join(map(_amendment_in_words, run.amendments))}",
            )
    yield from _on_judges({run.run: study.runs[run.run] for run in runs if run.judge})
    tasks = {key: task.task for arm in study.arms.values() for key, task in arm.tasks.items()}
    if study.cluster_by == "source" and (lacking := sum(not task.source for task in tasks.values())):
        yield (
            "no_source",
            f"No source is given for {lacking:,} of {counted(len(tasks), 'task')}, so those are clustered by "
            "image alone, and the intervals may be too narrow.",
        )
    ids = Counter(task.id for task in tasks.values())
    if changed := sorted(name for name, versions in ids.items() if versions > 1):
        yield (
            "changed_tasks",
            f"The runs hold different content under {counted(len(changed), 'task id')}, such as "
            f"{shortened(changed[0], 60)}. Those tasks are never paired.",
        )
    if len({frozenset(arm.tasks) for arm in study.arms.values() if arm.tasks}) > 1:
        yield (
            "different_tasks",
            "The arms were not all asked the same tasks. Their own accuracies are on different tasks; "
            "the comparisons and the frontier are on the same ones.",
        )


def _amendment_in_words(amendment: Amendment) -> str:
    edits = Counter(_EDITS["renamed" if edit.is_rename else edit.change] for edit in amendment.edits)
    if amendment.reversed_verdicts:
        edits["verdict", "reversed by newer rules"] = amendment.reversed_verdicts
    what = ", ".join(f"{counted(count, noun)} {how}" for (noun, how), count in edits.items())
    why = f"reason: {shortened(amendment.reason, 300)}" if amendment.reason else "no reason given"
    before = ", ".join(f"{arm} {percent(rate)}" for arm, rate in amendment.accuracy_before.items())
    when = datetime.fromtimestamp(amendment.at, UTC)
    return (
        f"On {when:%Y-%m-%d %H:%M} UTC: {what or 'attempts brought back'} "
        f"({why}). {f'Accuracy before it: {before}' if before else 'Nothing was scored before it'}."
    )


def _on_clusters(study: Study, comparisons: Sequence[Comparison]) -> list[Note]:
    """One note for the study where all its intervals share the fault, which is usual."""
    clusters: dict[tuple[str, str | None], list[int]] = {
        (name, None): [task.cluster for task in arm.scored_tasks.values()] for name, arm in study.arms.items()
    }
    for each in comparisons:
        pairs = study.arms[each.arm].paired_with(study.arms[each.baseline])
        clusters[each.arm, each.baseline] = [task.cluster for task, _ in pairs]
    warnings = {
        subject: _few_clusters(members, study.cluster_by) for subject, members in clusters.items() if members
    }
    if len(set(warnings.values())) == 1:
        return [Note(kind="few_clusters", text=text) for text in set(warnings.values()) if text]
    return [
        Note(kind="few_clusters", text=text, arm=arm, baseline=baseline)
        for (arm, baseline), text in warnings.items()
        if text and (baseline is None or text not in (warnings[arm, None], warnings[baseline, None]))
    ]


def _few_clusters(members: Sequence[int], cluster_by: str) -> str | None:
    count, effective = len(set(members)), effective_clusters(members)
    if effective >= _FEW_CLUSTERS:
        return None
    tasks = counted(len(members), "task")
    if count == 1:
        return f"One cluster: {tasks} on one {cluster_by} can't speak for others, so ci95 spans the scale."
    grouping = f"{tasks} in {count:,} groups by {cluster_by}" if count < len(members) else f"only {tasks}"
    uneven = f", so uneven that they count as {effective:.0f}" if effective < 0.8 * count else ""
    return f"Few independent tasks: {grouping}{uneven}. The intervals are wide and rough."


def _on_comparison(study: Study, comparison: Comparison) -> Caveats:
    ours, theirs = study.arms[comparison.arm], study.arms[comparison.baseline]
    if not comparison.tasks:
        yield "unpaired", "No task is scored in both arms."
    elif comparison.tasks < max(len(ours.tasks), len(theirs.tasks)):
        yield (
            "partly_paired",
            f"Paired on the {counted(comparison.tasks, 'task')} that both have scored, so the difference "
            "need not be that of the arms' own accuracies.",
        )
    if comparison.sent_differently:
        listed = "; ".join(
            f"{setting} {' or '.join(ours.sent[setting])} against {' or '.join(theirs.sent[setting])}"
            for setting in comparison.sent_differently
        )
        yield "sent_differently", f"The arms were sent different settings: {shortened(listed, 400)}."
    yield from _on_pixels(ours, theirs)
    if any(task.task.kind == "open" for task, _ in ours.paired_with(theirs)):
        yield from _on_judges({arm.run_name: arm.run for arm in (ours, theirs)})


def _on_pixels(ours: StudyArm, theirs: StudyArm) -> Caveats:
    direct, agent = (ours, theirs) if ours.arm.agent == DIRECT else (theirs, ours)
    if direct.arm.agent != DIRECT or not agent.arm.has_tools:
        return
    pairs = direct.paired_with(agent)
    if reduced := sum(
        any(one.attempt.activity.reduced_task_images for one in task.scored) for task, _ in pairs
    ):
        yield (
            "fewer_pixels",
            f"On {reduced:,} of {counted(len(pairs), 'task')}, direct saw fewer pixels than the agent could: "
            "its images were scaled down to fit the model, and the agent could crop the full ones. "
            "Part of the difference may be resolution.",
        )
    elif "gemini" in direct.arm.model and (large := sum(_has_a_large_image(task.task) for task, _ in pairs)):
        yield (
            "fewer_pixels",
            f"Gemini spends few tokens on an image, however large. On {large:,} of "
            f"{counted(len(pairs), 'task')} with an image of over a megapixel, direct may have seen less "
            "detail than the agent could get by cropping.",
        )


def _has_a_large_image(task: Task) -> bool:
    return any(image.rendered.width * image.rendered.height > 10**6 for image in task.images)


def _on_judges(runs: Mapping[str, RunData]) -> Caveats:
    if len({run.judge for run in runs.values()}) > 1:
        listed = ", ".join(f"{name} by {run.judge}" for name, run in runs.items())
        yield "different_judges", f"Scored by different judges ({listed}), which may differ in strictness."
    elif len(runs) > 1 and len({basis for run in runs.values() for basis in _bases(run)}) > 1:
        judge = next(iter(runs.values())).judge
        terms = "versions" if judge == RULES else "prompts or parameters"
        yield (
            "different_judges",
            f"The runs' judge, {judge}, had different {terms}, which may differ in strictness.",
        )


def _bases(run: RunData) -> set[str]:
    verdicts = run.verdicts.get(run.judge, {}).values()
    return {verdict.basis for verdict in verdicts if run.tasks[verdict.task_id].kind == "open"}
