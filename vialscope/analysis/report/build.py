"""From a study to its report."""

from collections.abc import Sequence

from vialscope.analysis.cost.money import add_up, total_of
from vialscope.analysis.metrics.agreement import agreements
from vialscope.analysis.metrics.arms import arm_report
from vialscope.analysis.metrics.attribution import attributions
from vialscope.analysis.metrics.blind_check import blind_check
from vialscope.analysis.metrics.comparisons import Comparison, compare
from vialscope.analysis.metrics.error_split import error_splits
from vialscope.analysis.metrics.frontier import cheapest_as_good, frontier, rival_groups
from vialscope.analysis.metrics.suspects import suspects_with_attempts
from vialscope.analysis.metrics.what_if import cap_ladder
from vialscope.analysis.report.caveats import notes_on
from vialscope.analysis.report.schema import Report, RunReport
from vialscope.analysis.statistics import holm
from vialscope.analysis.study import Study
from vialscope.errors import InputError
from vialscope.records import USER, RunData


def build_report(
    study: Study, *, also_compare: Sequence[str] = (), seed: int = 0, group_by: Sequence[str] = ()
) -> Report:
    """`also_compare` holds pairs beyond the usual ones, as "ARM,BASELINE"."""
    asked_for = [study.pair_named(text) for text in also_compare]
    with_imports = [pair for pair in study.pairs_with_imports() if pair[::-1] not in asked_for]
    pairs = [*study.usual_pairs(), *with_imports, *asked_for]
    for arm, baseline in pairs:
        if arm is baseline:
            raise InputError(f"can't compare {arm.name} with itself")
    caps = cap_ladder(study.arms.values())
    arms = [arm_report(arm, seed, caps, group_by) for arm in study.arms.values()]
    rivals = rival_groups(arms, study)
    on_frontier = {name: on for group in rivals for name, on in frontier(group).items()}
    comparisons = _with_adjusted_p([compare(arm, baseline) for arm, baseline in dict.fromkeys(pairs)])
    runs = [_run_report(name, run) for name, run in study.runs.items()]
    return Report(
        arms=[arm.replace(on_frontier=on_frontier.get(arm.arm)) for arm in arms],
        comparisons=comparisons,
        attribution=attributions(study),
        cheapest=[found for group in rivals if (found := cheapest_as_good(group, study))],
        rivals=[[arm.arm for arm in group] for group in rivals],
        error_split=error_splits(study),
        notes=notes_on(study, arms, comparisons, runs),
        suspect_references=[suspect for suspect, _ in suspects_with_attempts(study)],
        agreement=[found for name, run in study.runs.items() for found in agreements(name, run)],
        blind_checks=[check for name in study.runs if (check := blind_check(study, name))],
        runs=runs,
        cluster=study.cluster_by,
        seed=seed,
    )


def _with_adjusted_p(comparisons: Sequence[Comparison]) -> list[Comparison]:
    # Two arms are one test, whichever of them is the baseline.
    tests = {
        frozenset((one.arm, one.baseline)): one.p_value for one in comparisons if one.p_value is not None
    }
    adjusted = dict(zip(tests, holm(list(tests.values())), strict=True))
    return [one.replace(p_adjusted=adjusted.get(frozenset((one.arm, one.baseline)))) for one in comparisons]


def _run_report(name: str, run: RunData) -> RunReport:
    metered = [result for result in run.results if not result.attempt.imported]
    spends = {
        "scored": add_up(result.spend for result in metered if result.correct is not None),
        "unscored": add_up(result.spend for result in metered if result.correct is None),
        **run.overhead,
    }
    return RunReport(
        run=name,
        judge=run.judge if any(task.kind == "open" for task in run.tasks.values()) else None,
        user_verdicts=sum(
            result.verdict is not None and result.verdict.judge == USER for result in run.results
        ),
        total=total_of(add_up(spends.values())),
        spend={purpose: total_of(spend) for purpose, spend in spends.items() if spend.calls},
    )
