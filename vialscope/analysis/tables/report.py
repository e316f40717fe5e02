"""Which tables a report has, and in what order."""

from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables import (
    agreement,
    arms,
    attribution,
    behaviours,
    blind_check,
    comparisons,
    diagnosis,
    error_split,
    frontier,
    models,
    remarks,
    rules,
    suspects,
    what_if,
)
from vialscope.analysis.tables.names import ArmNames
from vialscope.analysis.tables.table import Block, non_empty


def summary_blocks(report: Report) -> list[Block]:
    """What every run ends with."""
    names = ArmNames(report)
    return non_empty(
        arms.accuracy_table(report, names),
        comparisons.difference_table(report, names),
        *_breakdowns(report, names),
        attribution.summary_remarks(report, names),
        attribution.effect_table(report, names),
        *([frontier.cheapest_remarks(report, names)] if report.ablations else []),
        suspects.suspect_table(report, most=10),
        remarks.caveat_remarks(report, names),
        remarks.run_remarks(report),
    )


def report_blocks(report: Report) -> list[Block]:
    names = ArmNames(report)
    return non_empty(
        arms.accuracy_table(report, names),
        comparisons.difference_table(report, names),
        attribution.summary_remarks(report, names),
        attribution.effect_table(report, names),
        *_breakdowns(report, names),
        remarks.caveat_remarks(report, names),
        remarks.run_remarks(report),
        attribution.domain_table(report, names),
        models.model_table(report, names),
        suspects.suspect_table(report),
        *arms.group_tables(report, names),
        arms.interval_table(report, names),
        arms.pass_rate_table(report, names),
        comparisons.both_sides_table(report, names),
        comparisons.outcome_table(report, names),
        frontier.frontier_table(report, names),
        frontier.cheapest_remarks(report, names),
        what_if.cost_cap_table(report, names),
        what_if.routing_table(report, names),
        diagnosis.confidence_table(report, names),
        behaviours.behaviour_table(report, names),
        behaviours.evidence_table(report, names),
        *diagnosis.failure_mode_tables(report, names),
        blind_check.agreement_table(report),
        blind_check.corrected_table(report, names),
        agreement.agreement_table(report),
        *agreement.disagreement_tables(report),
    )


def _breakdowns(report: Report, names: ArmNames) -> list[Block]:
    return [
        error_split.error_split_table(report, names),
        arms.domain_table(report, names),
        rules.choice_table(report, names),
        rules.count_table(report, names),
        rules.box_table(report, names),
    ]
