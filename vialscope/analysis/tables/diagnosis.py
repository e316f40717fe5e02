"""Tables of stated confidence and of failure modes."""

from collections.abc import Iterator
from dataclasses import replace

from vialscope import formatting
from vialscope.analysis.metrics.diagnosis import FailureModes
from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.names import ArmNames
from vialscope.analysis.tables.table import Selection, Table
from vialscope.grader.failure_modes.schemes import SCHEMES


def confidence_table(report: Report, names: ArmNames) -> Table:
    caption = "Attempts, by the confidence that the model gave, from 1 (a guess) to 5 (clear)."
    table = Table("confidence", "Stated confidence", "Arm", caption)
    for arm in report.arms:
        if each := arm.confidence:
            low, high, stated, unstated = (
                Selection("confidence", levels, arm.arm) for levels in ("123", "45", "12345", "")
            )
            row = table.add_row(names.of_arm(arm.arm))
            row.add("low_accuracy", "Accuracy at ≤ 3", cells.rate(each.low_accuracy, low))
            row.add("high_accuracy", "Accuracy at ≥ 4", cells.rate(each.high_accuracy, high))
            row.add("high_share", "Share at ≥ 4", cells.rate(each.high_share, high))
            row.add("stated", "Stated", cells.count(each.stated, stated))
            row.add("unstated", "Not stated", cells.count(each.unstated, unstated))
            row.add("too_few", "Too few", cells.yes_or_no(each.too_few))
    return table


def failure_mode_tables(report: Report, names: ArmNames) -> Iterator[Table]:
    for scheme, by_arm in failure_modes_by_scheme(report).items():
        classifiers = ", ".join(sorted({name for each in by_arm.values() for name in each.classifiers}))
        caption = (
            f"Model-labelled, by {classifiers}: one label for a task with a wrong attempt. Shares are of the "
            "labelled tasks."
        )
        if with_images := sum(each.with_images for each in by_arm.values()):
            caption += f" For {formatting.counted(with_images, 'label')} the classifier saw the images."
        table = Table(f"failure_modes_{scheme}", f"Failure modes, model-labelled ({scheme})", "Arm", caption)
        modes = mode_names(scheme, by_arm)
        for arm, each in by_arm.items():
            labelled = Selection("failure_mode", scheme, arm)
            row = table.add_row(names.of_arm(arm))
            row.add("labelled", "Labelled", cells.out_of(each.labelled, each.wrong_tasks, labelled))
            for code, name in modes.items():
                with_code = replace(labelled, value=f"{scheme}/{code}")
                share = each.counts.get(code, 0) / each.labelled
                row.add("share", name, cells.rate(share, with_code), "shaded", code)
        yield table


def failure_modes_by_scheme(report: Report) -> dict[str, dict[str, FailureModes]]:
    found: dict[str, dict[str, FailureModes]] = {}
    for arm in report.arms:
        for modes in arm.failure_modes:
            found.setdefault(modes.scheme, {})[arm.arm] = modes
    return found


def mode_names(scheme: str, by_arm: dict[str, FailureModes]) -> dict[str, str]:
    """Code to name, in the scheme's order."""
    known = {mode.code: mode.name for mode in SCHEMES[scheme].modes} if scheme in SCHEMES else {}
    used = {code: modes.names.get(code, code) for modes in by_arm.values() for code in modes.counts}
    return known | {code: name for code, name in used.items() if code not in known}
