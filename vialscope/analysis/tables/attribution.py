"""Why tools help: the effects, overall and by domain, and a sentence that claims only what they show."""

from collections.abc import Iterator, Mapping

from vialscope import formatting
from vialscope.analysis.metrics.attribution import WEIGHTS
from vialscope.analysis.report.schema import Attribution, Effect, Effects, Report
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.cells import ArmNames
from vialscope.analysis.tables.table import (
    Block,
    Cell,
    Column,
    Remark,
    Remarks,
    RowHeading,
    Selection,
    Table,
    TableRow,
    on_shared_tasks,
)
from vialscope.records import DIRECT, LOOP

_LARGE_LOSS = 0.1  # of accuracy; an interval that allows more doesn't show that an arm is as good

EFFECTS = {
    "gain": "Both tools",
    "looking": "Looking",
    "computing": "Computing",
    "tiles": "Tiles",
    "voting": "Voting",
}


def ablated(report: Report) -> list[Attribution]:
    """Those that say more than the comparison of `loop` with `direct`."""
    return [each for each in report.attribution if each.looking or each.tiles or each.voting]


def effects_in(effects: Effects) -> dict[str, Effect]:
    return {name: effect for name in EFFECTS if (effect := getattr(effects, name))}


def subject_of(attribution: Attribution, item: str, report: Report, names: ArmNames) -> RowHeading:
    own = attribution.arms.values()
    mark = "" if all(arm.complete for arm in report.arms if arm.arm in own) else " *"
    direct = names.of_arm(attribution.arms[DIRECT])
    return RowHeading(f"{direct.group}, {item}{mark}", item + mark, direct.group, direct.arm, item=item)


def attribution_blocks(report: Report, names: ArmNames) -> list[Block]:
    if not (found := ablated(report)):
        return []
    sentences: dict[str, list[Remark]] = {}
    for each in found:
        sentences.setdefault(names.of_arm(each.arms[DIRECT]).group, []).append(Remark(sentence(each)))
    return [Remarks("attribution_summary", "Why tools help", sentences), _overall(report, names)]


def sentence(effects: Effects) -> str:
    clauses = [_claims({"tools": effects.gain})]
    if effects.looking and effects.computing:
        if _is_clear(effects.looking) or _is_clear(effects.computing):
            clauses[0] += f": {_claims({'looking': effects.looking, 'computing': effects.computing})}"
        elif effects.gain and _is_clear(effects.gain):
            clauses[0] += ", but the run can't tell whether by looking or by computing"
    if without := _claims({"tiles": effects.tiles, "voting": effects.voting}):
        clauses.append(f"with no tools, {without}")
    text = "; ".join(filter(None, clauses))
    return f"{text[:1].upper()}{text[1:]}."


def _is_clear(effect: Effect) -> bool:
    return effect.ci95[0] > 0 or effect.ci95[1] < 0


def _claims(effects: Mapping[str, Effect | None]) -> str:
    given = {name: effect for name, effect in effects.items() if effect}
    if len(given) > 1 and not any(map(_is_clear, given.values())):
        return f"neither {' nor '.join(given)} shows a clear effect"
    claims = []
    for name, effect in given.items():
        s = "" if name.endswith("s") else "s"
        size = f"{'add' if effect.delta > 0 else 'lose'}{s} {abs(effect.delta) * 100:.1f} points"
        claims.append(f"{name} {size if _is_clear(effect) else f'show{s} no clear effect'}")
    return " and ".join(claims)


def _behind(attribution: Attribution, effect: str, domain: str = "") -> Selection:
    arms = attribution.arms
    if effect == "gain" and attribution.looking:
        return on_shared_tasks(
            [arms[agent] for agent in WEIGHTS["looking"]], arms[LOOP], arms[DIRECT], domain
        )
    return on_shared_tasks([arms[agent] for agent in WEIGHTS[effect]], domain=domain)


def _overall(report: Report, names: ArmNames) -> Table:
    columns = [
        Column("delta", "Points", style="headline"),
        Column("ci95", "Paired 95% CI"),
        Column("p_value", "p"),
        Column("tasks", "Tasks"),
    ]
    rows = []
    for each in ablated(report):
        for name, effect in effects_in(each).items():
            behind = _behind(each, name)
            figures = [
                Cell(formatting.points(effect.delta), effect.delta, behind=behind),
                Cell(formatting.points_range(effect.ci95), interval=effect.ci95, behind=behind),
                Cell(formatting.p_value(effect.p_value), effect.p_value, behind=behind),
                cells.count(each.tasks[name], behind),
            ]
            rows.append(TableRow(subject_of(each, EFFECTS[name].lower(), report, names), figures))
    caption = " ".join(_explanations(report, names))
    return Table("attribution", "What the gain is owed to", "Effect", columns, rows, caption)


def _explanations(report: Report, names: ArmNames) -> Iterator[str]:
    found = ablated(report)
    yield "Against direct."
    if any(each.looking for each in found):
        yield "Looking and computing add up to both tools: each is averaged with and without the other."
    for each in found:
        if voting := each.voting:
            model = f" for {names.of_arm(each.arms[DIRECT]).group}" if len(found) > 1 else ""
            cost = ""
            if voting.cost_ratio is not None:
                cost = f", at {formatting.times(voting.cost_ratio, voting.cost_ratio_bound)} loop's cost"
            elif voting.token_ratio is not None:
                cost = f", at {formatting.times(voting.token_ratio, voting.token_ratio_bound)} loop's tokens"
            yield f"Voting{model} counts {voting.rollouts} direct rollouts{cost}."


def by_domain_table(report: Report, names: ArmNames) -> Table:
    found = [each for each in ablated(report) if len(each.by_domain) > 1]
    shown = [name for name in EFFECTS if any(name in each.tasks for each in found)]
    rows = []
    for each in found:
        for domain, effects in each.by_domain.items():
            given = effects_in(effects)
            figures = [_with_interval(given.get(name), _behind(each, name, domain)) for name in shown]
            rows.append(TableRow(subject_of(each, domain, report, names), figures))
    columns = [Column(name, EFFECTS[name]) for name in shown]
    caption = "Points against direct, with paired 95% intervals. Of many intervals, a few miss by chance."
    return Table(
        "attribution_by_domain", "What the gain is owed to, by domain", "Domain", columns, rows, caption
    )


def _with_interval(effect: Effect | None, behind: Selection) -> Cell:
    if effect is None:
        return cells.BLANK
    low, high = (formatting.points(end) for end in effect.ci95)
    return Cell(
        f"{formatting.points(effect.delta)} ({low} to {high})", effect.delta, effect.ci95, behind=behind
    )


def cheapest_remarks(report: Report, names: ArmNames) -> list[Remarks]:
    remarks = []
    accuracies = {arm.arm: formatting.percent(arm.accuracy) for arm in report.arms}
    for each in report.cheapest:
        arm, best = names.full(each.arm), names.full(each.best)
        if each.difference is None:
            text = f"{arm} is the most accurate arm, and every cheaper one is clearly worse."
            remarks.append(Remark(text))
            continue
        text = (
            f"{arm} ({accuracies[each.arm]}) is the cheapest arm not shown to be worse than the best, "
            f"{best} ({accuracies[each.best]}): {formatting.points(each.difference.delta)} points "
            f"({formatting.points_range(each.difference.ci95)}), "
            f"at {formatting.times(each.cost_ratio)} its cost."
        )
        if each.difference.ci95[0] < -_LARGE_LOSS:
            text = f"Too few tasks to choose: a cheaper arm may be much worse. {text}"
        remarks.append(Remark(text))
    return [Remarks("cheapest", "Would a cheaper arm do?", {"": remarks})] if remarks else []
