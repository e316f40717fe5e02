"""Everything that qualifies a report's figures, in words."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from vialscope.analysis.metrics.arms import errors_of
from vialscope.analysis.metrics.attribution import arms_beside, takes_part
from vialscope.analysis.metrics.diagnosis import FEWEST_TO_COMPARE
from vialscope.analysis.report.schema import ArmReport, Comparison, Note, RunReport
from vialscope.analysis.statistics import effective_clusters
from vialscope.analysis.study import Study, StudyArm
from vialscope.formatting import counted, decimal, percent, shortened
from vialscope.grader.rules import scoring
from vialscope.records import DIRECT, IMPORTED, LOOP, RULES, STAND_IN, Amendment, RunData, Task

FEW_CLUSTERS = 20
ABOUT_THE_STAND_IN = (
    "The stand-in is a small classical-vision program, not a language model. It costs nothing, and its "
    "tokens are estimates. Its figures show how vialscope works, and say nothing about any real model."
)
_SHOWN_CAUSES = 3
_EDITS = {
    "reference": ("reference", "changed"),
    "question": ("question", "changed"),
    "example": ("worked example", "changed"),
    "details": ("task", "with other details"),
    "gone": ("task", "removed"),
    "returned": ("task", "put back"),
}

Caveats = Iterator[tuple[str, str]]  # a note's kind and text


def notes_on(
    study: Study, arms: Sequence[ArmReport], comparisons: Sequence[Comparison], runs: Sequence[RunReport]
) -> list[Note]:
    notes = [Note(kind=kind, text=text) for kind, text in _on_study(study, runs)]
    for report in arms:
        arm = study.arms[report.arm]
        caveats = [
            *_on_scoring(arm, report),
            *_on_rules(arm, report),
            *(_on_import(arm) if arm.arm.agent == IMPORTED else _on_spend(arm)),
            *_on_tool_use(arm),
            *_on_ablation(arm, study),
            *_on_estimates(arm, report),
        ]
        notes += [Note(kind=kind, text=text, arm=report.arm) for kind, text in caveats]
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
    edits = Counter(_EDITS[edit.change] for edit in amendment.edits)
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


def _on_scoring(arm: StudyArm, report: ArmReport) -> Caveats:
    counts, attempts = report.counts, counted(report.attempts, "attempt")
    if not report.complete:
        pending = sum(arm.run.is_pending(result.attempt) for result in arm.results)
        going = f" ({pending:,} running or waiting)" if pending else ""
        yield (
            "incomplete",
            f"Incomplete: {report.attempts - report.scored:,} of {attempts} unscored{going}. "
            f"Accuracy would be {percent(report.accuracy_all_wrong)} with them all wrong, "
            f"{percent(report.accuracy_all_right)} "
            "with them all right.",
        )
    if counts.error:
        details = (result.attempt.detail for result in errors_of(arm))
        causes = Counter(shortened(detail, 160) for detail in details).most_common()
        listed = "; ".join(f"{cause} ({count:,})" for cause, count in causes[:_SHOWN_CAUSES])
        more = "; and other causes" if len(causes) > _SHOWN_CAUSES else ""
        yield "error", f"{counted(counts.error, 'error')}, which a resume redoes: {listed}{more}."
    if counts.ungraded:
        failures = [result.judge_failure for result in arm.results if result.judge_failure]
        text = f"{counted(counts.ungraded, 'answer')} ungraded"
        if failures:
            text += f"; the judge failed on {len(failures):,} ({shortened(failures[-1], 160)})"
        yield "ungraded", f"{text}."
    if counts.no_response:
        yield "no_response", f"No response in {counts.no_response:,} of {attempts}; counted as wrong."
    if counts.no_answer:
        yield (
            "no_answer",
            f"No answer in the format asked for in {counts.no_answer:,} of {attempts}; counted as wrong.",
        )
    if counts.invalid:
        yield (
            "invalid",
            f"An invalid choice, count or box in {counts.invalid:,} of {attempts}; counted as wrong.",
        )
    if counts.limit:
        limits = Counter(result.attempt.limit for result in arm.results if result.attempt.status == "limit")
        listed = ", ".join(f"{name or 'other'} {count:,}" for name, count in limits.most_common())
        yield (
            "limit",
            f"A limit reached in {counts.limit:,} of {attempts} ({listed}); any answer left was graded.",
        )
    ran_under = [conditions for result in arm.scored for conditions in result.attempt.all_conditions]
    for field, noun in (("endpoint", "endpoints"), ("sandbox", "sandboxes"), ("image_id", "sandbox images")):
        if len(values := {getattr(each, field) for each in ran_under} - {None}) > 1:
            yield "mixed_conditions", f"Its attempts ran on {len(values)} different {noun}."
    if redone := arm.run.redone.get(arm.arm.name):
        retried = f"{counted(redone, 'failed attempt')} had another try (--retry), which flatters accuracy."
        replaced = f"{counted(redone, 'answer')} replaced by a later import."
        yield "redone", replaced if arm.arm.agent == IMPORTED else retried


def _on_rules(arm: StudyArm, report: ArmReport) -> Caveats:
    if (boxes := report.rules.box) and (grid := boxes.grid):
        order = "[y1, x1, y2, x2]" if grid.y_first else "[x1, y1, x2, y2]"
        yield (
            "box_grid",
            f"Its boxes seem to be {order} on a 0–1000 grid, where pixels were asked for. Its score "
            f"understates its localization: on that grid, mean IoU is {decimal(grid.mean_iou, 3)} and "
            f"mAP@0.5 {percent(grid.map50)}.",
        )
    outdated = {
        (verdict.task_id, verdict.candidate): (task.task, verdict)
        for task in arm.tasks.values()
        for verdict in (result.verdict for result in task.scored)
        if verdict and verdict.judge == RULES and verdict.basis.isdigit() and verdict.basis != scoring.VERSION
    }
    if changed := sum(
        scoring.score(task, old.candidate).correct != old.correct for task, old in outdated.values()
    ):
        yield (
            "earlier_rules",
            f"An earlier version of the rules scored it, and today's would reverse "
            f"{counted(changed, 'verdict')}. `vialscope grade RUN` applies them.",
        )


def _on_import(arm: StudyArm) -> Caveats:
    answers = [result.attempt.imported for result in arm.results if result.attempt.imported]
    raters = {answer.respondent[0] for answer in answers} - {None}
    text = f"Imported answers of {counted(len(raters), 'rater')}." if raters else "Imported answers."
    uncosted = sum(answer.cost_usd is None for answer in answers)
    if uncosted == len(answers):
        text += " What they cost is unknown."
    else:
        text += " Their cost is as given, and not in the run's total"
        text += f"; {uncosted:,} of {len(answers):,} have none, so it is a lower bound." if uncosted else "."
    yield "imported", text


def _on_spend(arm: StudyArm) -> Caveats:
    spend = arm.spend
    calls = counted(spend.calls, "call")
    if spend.unpriced_calls:
        effect = "a lower bound" if spend.cost_is_known else "unknown"
        yield (
            "unpriced",
            f"Unpriced: {spend.unpriced_calls:,} of {calls}, so its cost is {effect}. "
            "`--prices FILE` prices them, in report and audit.",
        )
    if spend.unknown_usage_calls:
        effect = "lower bounds" if spend.tokens_are_known else "unknown"
        yield (
            "unknown_usage",
            f"Unknown usage in {spend.unknown_usage_calls:,} of {calls}, so tokens and cost are {effect}.",
        )


def _on_ablation(arm: StudyArm, study: Study) -> Caveats:
    """An effect is owed to one thing only if its arms differ in nothing else."""
    ours = arm.arm
    if not takes_part(arm) or ours.base is None:
        return
    if len(sizes := {len(result.attempt.ballots) for result in arm.scored}) > 1:
        yield "uneven_votes", f"Its votes count from {min(sizes)} to {max(sizes)} rollouts."
    if (other := arms_beside(arm, study).get(LOOP if ours.has_tools else DIRECT)) is None:
        return
    theirs = other.arm
    differing = {
        "prompts": any(ours.prompts.get(name) != text for name, text in theirs.prompts.items()),
        "limits": ours.limits != theirs.limits,
        "settings": (ours.parameters, ours.confidence) != (theirs.parameters, theirs.confidence),
    }
    if differences := " and ".join(filter(differing.get, differing)):
        yield (
            "ablation_differs",
            f"It ran with other {differences} than {theirs.agent}, which may be part of its effect.",
        )


def _on_tool_use(arm: StudyArm) -> Caveats:
    activities = [result.attempt.activity for result in arm.scored]
    attempts = counted(len(activities), "scored attempt")
    blind = sum(not activity.images_seen for activity in activities)
    if blind and arm.arm.has_tools and arm.arm.variant != "no-image":
        yield "never_looked", f"The agent never looked at an image in {blind:,} of {attempts}."
    commands = sum(activity.commands for activity in activities)
    failed = sum(activity.failed_commands for activity in activities)
    if 2 * failed > commands:
        yield (
            "commands_failed",
            f"Most commands failed ({failed:,} of {commands:,}); check the sandbox's image.",
        )
    if resized := sum(bool(activity.resized_images) for activity in activities):
        yield "resized", f"Images were resized to fit the model in {resized:,} of {attempts}."
    if refusals := sum(result.attempt.activity.refusals for result in arm.results):
        yield "refusals", f"The gateway refused {counted(refusals, 'request')} from the sandbox."
    if arm.arm.setup.get("translated"):
        yield (
            "translated",
            "Its requests were translated to the provider's protocol, so the model saw other wording.",
        )


def _on_estimates(arm: StudyArm, report: ArmReport) -> Caveats:
    if report.ci95_rerun and all(task.right in (0, len(task.scored)) for task in arm.scored_tasks.values()):
        yield (
            "no_spread",
            "Each task's rollouts scored alike, so the re-run interval has no width. "
            "A re-run may still differ.",
        )
    if report.pass_subset:
        k = report.rollouts
        yield (
            "pass_subset",
            f"pass@{k} and pass^{k} cover only the {report.pass_subset:,} of {report.tasks:,} tasks with "
            f"{k} scored rollouts.",
        )
    if arm.is_uneven:
        yield (
            "uneven_rollouts",
            "Its tasks have unequal numbers of scored rollouts. Its own tokens and cost are means over "
            "attempts; in its accuracy, and in all of a comparison's figures, every task weighs the same.",
        )
    if report.confidence and report.confidence.too_few and report.scored:
        yield (
            "confidence_too_few",
            f"Too few responses to compare confidence: {report.confidence.low_attempts:,} at 3 or less and "
            f"{report.confidence.high_attempts:,} at 4 or more, where each side needs {FEWEST_TO_COMPARE}.",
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
    if effective >= FEW_CLUSTERS:
        return None
    tasks = counted(len(members), "task")
    if count == 1:
        return f"One cluster: {tasks} on one {cluster_by} can't speak for others, so ci95 spans the scale."
    grouping = f"{tasks} in {count:,} groups by {cluster_by}" if count < len(members) else f"only {tasks}"
    uneven = f", so uneven that they count as {effective:.0f}" if effective < 0.8 * count else ""
    return f"Few clusters: {grouping}{uneven}. The intervals are wide and rough."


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
    pairs = list(direct.paired_with(agent))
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
