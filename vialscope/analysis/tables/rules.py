"""Tables of the kinds that rules score."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from vialscope.analysis.report.schema import ChoiceScores, CountScores, Report
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.cells import ArmNames
from vialscope.analysis.tables.table import Cell, Column, RowHeading, Selection, Table, TableRow

Scores = TypeVar("Scores")


def rule_tables(report: Report, names: ArmNames) -> list[Table]:
    return [_choices(report, names), _counts(report, names), _boxes(report, names)]


def _baselines(title: str, by_arm: Mapping[str, list[Cell]], names: ArmNames) -> Iterator[TableRow]:
    """One row where it reads the same on every arm's tasks, and otherwise one for each that differs."""
    distinct: dict[tuple[str, ...], str] = {}
    for arm, figures in by_arm.items():
        distinct.setdefault(tuple(cell.text for cell in figures), arm)
    for arm in distinct.values():
        name = title if len(distinct) == 1 else f"{title}, on the tasks of {names.full(arm)}"
        yield TableRow(RowHeading(name, name, arm=arm if len(distinct) > 1 else "", item=title), by_arm[arm])


def _choices(report: Report, names: ArmNames) -> Table:
    scores = {arm.arm: arm.rules.choice for arm in report.arms if arm.rules.choice}
    baselines = {arm.arm: arm.rules.choice_baselines for arm in report.arms if arm.rules.choice_baselines}
    categories = sorted({name for each in scores.values() for name in each.by_category})
    categories = categories if len(categories) > 1 else []

    def figures(each: ChoiceScores, arm: str | None = None) -> list[Cell]:
        def behind(value: str) -> Selection | None:
            return Selection("kind", value, arm) if arm else None

        overall = (each.micro, each.macro_category, each.macro_class)
        return [
            *(cells.rate(value, behind("choice")) for value in overall),
            *(cells.rate(each.by_category.get(name), behind(f"choice/{name}")) for name in categories),
        ]

    rows = [TableRow(names.of_arm(arm), figures(each, arm)) for arm, each in scores.items()]
    for title, by_arm in (
        ("chance", {arm: figures(each.chance) for arm, each in baselines.items()}),
        ("most frequent label", {arm: figures(each.most_frequent) for arm, each in baselines.items()}),
    ):
        rows += _baselines(title, by_arm, names)
    columns = [
        Column("micro", "Micro", style="headline"),
        Column("macro_category", "Macro by category"),
        Column("macro_class", "Macro by class"),
        *(Column("accuracy", name, name, "shaded") for name in categories),
    ]
    caption = (
        "Micro weighs every question the same, macro by category every category, and macro by class every "
        "right answer within its category. An invalid reply is wrong."
    )
    return Table("choice", "Multiple choice", "Arm", columns, rows, caption)


def _with_categories(overall: Scores | None, by_category: Mapping[str, Scores]) -> list[tuple[str, Scores]]:
    if overall is None:
        return []
    return [("", overall), *(by_category.items() if len(by_category) > 1 else [])]


def _counts(report: Report, names: ArmNames) -> Table:
    def figures(each: CountScores, behind: Selection | None, failures: Cell) -> list[Cell]:
        read = behind and replace(behind, subset="readable")
        errors = [cells.number(each.mae, read), cells.number(each.rmse, read)]
        return [*errors, cells.rate(each.accuracy, behind), failures]

    rows = []
    for arm in report.arms:
        for category, each in _with_categories(arm.rules.count, arm.rules.count_by_category):
            value = f"count/{category}" if category else "count"
            failures = cells.count(each.failures, Selection("unreadable", value, arm.arm))
            behind = Selection("kind", value, arm.arm)
            rows.append(TableRow(names.of_arm(arm.arm, category), figures(each, behind, failures)))
    guesses = {
        arm.arm: figures(arm.rules.count_most_frequent, None, cells.BLANK)
        for arm in report.arms
        if arm.rules.count_most_frequent
    }
    rows += _baselines("most frequent count", guesses, names)
    columns = [
        Column("mae", "MAE", style="headline"),
        Column("rmse", "RMSE"),
        Column("accuracy", "Accuracy"),
        Column("failures", "No count"),
    ]
    caption = "An attempt with no readable count is wrong for accuracy, and is left out of MAE and RMSE."
    return Table("count", "Counting", "Arm", columns, rows, caption)


def _boxes(report: Report, names: ArmNames) -> Table:
    any_grid = any(arm.rules.box and arm.rules.box.grid for arm in report.arms)
    rows = []
    for arm in report.arms:
        for category, each in _with_categories(arm.rules.box, arm.rules.box_by_category):
            value = f"box/{category}" if category else "box"
            behind = Selection("kind", value, arm.arm)
            figures = [
                cells.number(each.mean_iou, behind, places=3),
                cells.rate(each.map50, behind),
                cells.count(each.failures, Selection("unreadable", value, arm.arm)),
            ]
            if grid := each.grid:
                figures += [cells.number(grid.mean_iou, behind, places=3), cells.rate(grid.map50, behind)]
            elif any_grid:
                figures += [cells.BLANK] * 2
            rows.append(TableRow(names.of_arm(arm.arm, category), figures))
    columns = [
        Column("mean_iou", "Mean IoU", style="headline"),
        Column("map50", "mAP@0.5"),
        Column("failures", "No box"),
    ]
    caption = "An attempt with no readable box has an IoU of 0."
    if any_grid:
        columns += [Column("grid_mean_iou", "IoU on the grid"), Column("grid_map50", "mAP on the grid")]
        caption += " The last two read the boxes on a 0–1000 grid, for the arms that seem to have used one."
    return Table("box", "Localization", "Arm", columns, rows, caption)
