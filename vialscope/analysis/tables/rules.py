"""Tables of the kinds that rules score."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from vialscope.analysis.metrics.rules import ChoiceScores, CountScores
from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.names import ArmNames
from vialscope.analysis.tables.table import RowHeading, Selection, Table, TableRow

Scores = TypeVar("Scores")


def choice_table(report: Report, names: ArmNames) -> Table:
    scores = {arm.arm: arm.rules.choice for arm in report.arms if arm.rules.choice}
    baselines = {arm.arm: arm.rules.choice_baselines for arm in report.arms if arm.rules.choice_baselines}
    categories = sorted({name for each in scores.values() for name in each.by_category})

    def row_of(heading: RowHeading, each: ChoiceScores, scored: Selection | None = None) -> TableRow:
        row = TableRow(heading)
        row.add("micro", "Micro", cells.rate(each.micro, scored), "headline")
        row.add("macro_category", "Macro by category", cells.rate(each.macro_category, scored))
        row.add("macro_class", "Macro by class", cells.rate(each.macro_class, scored))
        for name in categories if len(categories) > 1 else []:
            in_category = scored and replace(scored, value=f"choice/{name}")
            row.add("accuracy", name, cells.rate(each.by_category.get(name), in_category), "shaded", name)
        return row

    rows = [row_of(names.of_arm(arm), each, Selection("kind", "choice", arm)) for arm, each in scores.items()]
    chance = [row_of(RowHeading("chance", arm=arm), each.chance) for arm, each in baselines.items()]
    most_frequent = [
        row_of(RowHeading("most frequent label", arm=arm), each.most_frequent)
        for arm, each in baselines.items()
    ]
    rows += [*_distinct_baselines(chance, names), *_distinct_baselines(most_frequent, names)]
    caption = (
        "Micro weighs every question the same, macro by category every category, and macro by class every "
        "right answer within its category. An invalid reply is wrong."
    )
    return Table("choice", "Multiple choice", "Arm", caption, rows)


def count_table(report: Report, names: ArmNames) -> Table:
    def row_of(heading: RowHeading, each: CountScores, scored: Selection | None = None) -> TableRow:
        readable = scored and replace(scored, subset="readable")
        failures = cells.count(each.failures, replace(scored, subset="unreadable")) if scored else cells.BLANK
        row = TableRow(heading)
        row.add("mae", "MAE", cells.number(each.mae, readable), "headline")
        row.add("rmse", "RMSE", cells.number(each.rmse, readable))
        row.add("accuracy", "Accuracy", cells.rate(each.accuracy, scored))
        row.add("failures", "No count", failures)
        return row

    rows, most_frequent = [], []
    for arm in report.arms:
        for category, each in _with_categories(arm.rules.count, arm.rules.count_by_category):
            rows.append(row_of(names.of_arm(arm.arm, category), each, _of_kind("count", category, arm.arm)))
        if baseline := arm.rules.count_most_frequent:
            most_frequent.append(row_of(RowHeading("most frequent count", arm=arm.arm), baseline))
    caption = "An attempt with no readable count is wrong for accuracy, and is left out of MAE and RMSE."
    return Table("count", "Counting", "Arm", caption, [*rows, *_distinct_baselines(most_frequent, names)])


def box_table(report: Report, names: ArmNames) -> Table:
    table = Table("box", "Localization", "Arm", "An attempt with no readable box has an IoU of 0.")
    if any_grid := any(arm.rules.box and arm.rules.box.grid for arm in report.arms):
        table.caption += (
            " The last two read the boxes on a 0–1000 grid, for the arms that seem to have used one."
        )
    for arm in report.arms:
        for category, each in _with_categories(arm.rules.box, arm.rules.box_by_category):
            scored = _of_kind("box", category, arm.arm)
            row = table.add_row(names.of_arm(arm.arm, category))
            row.add("mean_iou", "Mean IoU", cells.number(each.mean_iou, scored, places=3), "headline")
            row.add("map50", "mAP@0.5", cells.rate(each.map50, scored))
            row.add("failures", "No box", cells.count(each.failures, replace(scored, subset="unreadable")))
            if any_grid:
                iou, map50 = (each.grid.mean_iou, each.grid.map50) if each.grid else (None, None)
                row.add("grid_mean_iou", "IoU on the grid", cells.number(iou, scored, places=3))
                row.add("grid_map50", "mAP on the grid", cells.rate(map50, scored))
    return table


def _distinct_baselines(of_each_arm: Sequence[TableRow], names: ArmNames) -> Iterator[TableRow]:
    """One row where a baseline reads the same on every arm's tasks, or else one for each that differs."""
    distinct: dict[tuple[str, ...], TableRow] = {}
    for row in of_each_arm:
        distinct.setdefault(tuple(cell.text for cell in row.cells), row)
    for row in distinct.values():
        title, arm = row.heading.name, row.heading.arm if len(distinct) > 1 else ""
        name = f"{title}, on the tasks of {names.full(arm)}" if arm else title
        yield replace(row, heading=RowHeading(name, name, arm=arm, item=title))


def _with_categories(overall: Scores | None, by_category: Mapping[str, Scores]) -> list[tuple[str, Scores]]:
    if overall is None:
        return []
    return [("", overall), *(by_category.items() if len(by_category) > 1 else [])]


def _of_kind(kind: str, category: str, arm: str) -> Selection:
    return Selection("kind", f"{kind}/{category}" if category else kind, arm)
