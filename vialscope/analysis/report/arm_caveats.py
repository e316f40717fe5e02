"""What qualifies one arm's figures, in words."""

from collections import Counter
from collections.abc import Iterator

from vialscope.analysis.metrics.arms import ArmReport, errors_of
from vialscope.analysis.metrics.attribution import ablation_arms, is_in_ablation
from vialscope.analysis.metrics.diagnosis import FEWEST_TO_COMPARE
from vialscope.analysis.study import Study, StudyArm
from vialscope.formatting import counted, decimal, percent, shortened
from vialscope.grader import scoring
from vialscope.records import DIRECT, IMPORTED, INTERRUPTED, LOOP, NOT_STARTED, RULES

_SHOWN_CAUSES = 3
_LONGEST_CAUSE = 160  # characters
Caveats = Iterator[tuple[str, str]]  # a note's kind and text


def on_arm(study: Study, report: ArmReport) -> Caveats:
    arm = study.arms[report.arm]
    yield from _on_scoring(arm, report)
    yield from _on_rules(arm, report)
    yield from _on_import(arm) if arm.arm.agent == IMPORTED else _on_spend(arm)
    yield from _on_tool_use(arm)
    yield from _on_ablation(arm, study)
    yield from _on_estimates(arm, report)


def _on_scoring(arm: StudyArm, report: ArmReport) -> Caveats:
    counts, attempts = report.counts, counted(report.attempts, "attempt")
    if not report.complete:
        pending = sum(arm.run.is_pending(result.attempt) for result in arm.results)
        in_progress = f" ({pending:,} running or waiting)" if pending else ""
        yield (
            "incomplete",
            f"Incomplete: {report.attempts - report.scored:,} of {attempts} unscored{in_progress}. "
            f"Accuracy would be {percent(report.accuracy_all_wrong)} with them all wrong, "
            f"{percent(report.accuracy_all_right)} with them all right.",
        )
    if counts.error:
        yield "error", _error_summary(arm)
    if counts.ungraded:
        failures = [result.judge_failure for result in arm.results if result.judge_failure]
        text = f"{counted(counts.ungraded, 'answer')} ungraded"
        if failures:
            text += f"; the judge failed on {len(failures):,} ({_brief(failures[-1])})"
        yield "ungraded", f"{text}."
    if counts.no_response:
        yield "no_response", f"No response in {counts.no_response:,} of {attempts}; counted as wrong."
    if counts.no_answer:
        lack = "A blank answer" if arm.arm.agent == IMPORTED else "No answer in the format asked for"
        yield "no_answer", f"{lack} in {counts.no_answer:,} of {attempts}; counted as wrong."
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


def _error_summary(arm: StudyArm) -> str:
    """All of these have the status `error`, though only some have met one."""
    causes = Counter(_brief(result.attempt.detail) for result in errors_of(arm))
    words = {NOT_STARTED: "not started", INTERRUPTED: "interrupted"}
    parts = [f"{causes.pop(detail):,} {word}" for detail, word in words.items() if detail in causes]
    if causes:
        listed = "; ".join(
            f"{cause} ({counted(count, 'attempt')})" if len(causes) > 1 else cause
            for cause, count in causes.most_common(_SHOWN_CAUSES)
        )
        more = "; and other causes" if len(causes) > _SHOWN_CAUSES else ""
        parts.append(f"{counted(causes.total(), 'error')}: {listed}{more}")
    return f"Left for a resume: {', '.join(parts)}."


def _brief(error: str) -> str:
    """A long one is cut after a sentence or, failing that, after a word."""
    line = shortened(error, _LONGEST_CAUSE)
    if not line.endswith("…"):
        return line.removesuffix(".")
    sentences, words = line.rpartition(". ")[0], line.rpartition(" ")[0]
    # A short first sentence, such as "HTTP 400", is seldom the cause.
    return sentences if len(sentences) > _LONGEST_CAUSE / 2 else f"{words}…" if words else line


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
    if len(sizes := {len(result.attempt.ballots) for result in arm.scored}) > 1:
        yield "uneven_votes", f"Its votes count from {min(sizes)} to {max(sizes)} rollouts."
    if not is_in_ablation(arm) or ours.base is None:
        return
    if (other := ablation_arms(arm, study).get(LOOP if ours.has_tools else DIRECT)) is None:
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
    never_looked = sum(not activity.images_seen for activity in activities)
    if never_looked and arm.arm.has_tools and arm.arm.variant != "no-image":
        yield "never_looked", f"The agent never looked at an image in {never_looked:,} of {attempts}."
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
