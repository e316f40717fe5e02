"""Small runs, and their reports."""

import csv
import io

from tests.support.cli import vialscope
from tests.support.runs import MODEL, building, loaded, used
from vialscope.analysis.report.build import build_report
from vialscope.analysis.study import build_study

DIRECT, LOOP = f"{MODEL}:direct", f"{MODEL}:loop"


def report_of(*folders):
    runs = [loaded(folder) for folder in folders]
    return build_report(build_study(runs))


def report(*arguments):
    """As the command gives it in JSON."""
    return vialscope("report", *arguments, "--format", "json").json()


def notes(found, kind):
    return [note for note in found["notes"] if note["kind"] == kind]


def figures(table, *command):
    rows = csv.DictReader(io.StringIO(vialscope(*command, "--format", "csv").out))
    return {(row["item"], row["measure"]): row["value"] for row in rows if row["table"] == table}


def two_arms(folder, marks, **task_fields):
    """`marks` maps each task to its direct and its loop rollouts."""
    with building(folder) as run:
        direct, loop = run.arm("direct"), run.arm("loop")
        for task, (asked, helped) in marks.items():
            run.task(task, **task_fields)
            run.rollouts(direct, task, asked)
            run.rollouts(loop, task, helped, usages=[used(), used(), used()])
    return folder
