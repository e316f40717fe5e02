"""Why tools help: the effects, overall and by domain, and a sentence that claims only what they show."""

from collections.abc import Iterator, Mapping

from vialscope import formatting
from vialscope.analysis.metrics.attribution import WEIGHTS, Attribution, Effects
from vialscope.analysis.report.schema import Report
from vialscope.analysis.statistics import Effect
from vialscope.analysis.tables import cells
from vialscope.analysis.tables.names import ArmNames
from vialscope.analysis.tables.table import (
    Cell,
    Remark,
    Remarks,
    RowHeading,
    Selection,
    Table,
    on_shared_tasks,
)
from vialscope.records import DIRECT, LOOP

EFFECTS = {
    "gain": "Both tools",
    "looking": "Looking",
    "computing": "Computing",
    "tiles": "Tiles",
    "voting": "Voting",
}


def effect_table(report: Report, names: ArmNames) -> Table:
    table = Table("attribution", "What the gain is owed to", "Effect", " ".join(_explanations(report, names)))
    for each in report.ablations:
        for name, effect in each.by_name.items():
            shared = _selection(each, name)
            row = table.add_row(_heading(each, EFFECTS[name].lower(), names))
            row.add("delta", "Points", cells.points(effect.delta, shared), "headline")
            row.add("ci95", "Paired 95% CI", cells.points_interval(effect.ci95, shared))
            row.add("p_value", "p", cells.p_value(effect.p_value, shared))
            row.add("tasks", "Tasks", cells.count(each.tasks[name], shared))
    return table


def _explanations(report: Report, names: ArmNames) -> Iterator[str]:
    yield "Against direct."
    if any(each.looking for each in report.ablations):
        yield "Looking plus computing is the whole gain from tools."
    for each in report.ablations:
        if voting := each.voting:
            model = f" for {names.group(each.arms[DIRECT])}" if len(report.ablations) > 1 else ""
            cost = ""
            if voting.cost_ratio is not None:
                cost = f", at {formatting.times(voting.cost_ratio, voting.cost_ratio_bound)} loop's cost"
            elif voting.token_ratio is not None:
                cost = f", at {formatting.times(voting.token_ratio, voting.token_ratio_bound)} loop's tokens"
            yield f"Voting{model} counts {voting.rollouts} direct rollouts{cost}."


def domain_table(report: Report, names: ArmNames) -> Table:
    caption = "Points against direct, with paired 95% intervals. Of many intervals, a few miss by chance."
    table = Table("attribution_by_domain", "What the gain is owed to, by domain", "Domain", caption)
    ablations = [each for each in report.ablations if len(each.by_domain) > 1]
    shown = [name for name in EFFECTS if any(name in each.tasks for each in ablations)]
    for each in ablations:
        for domain, effects in each.by_domain.items():
            row = table.add_row(_heading(each, domain, names))
            for name in shown:
                cell = cells.BLANK
                if effect := effects.by_name.get(name):
                    text = f"{formatting.points(effect.delta)} ({formatting.points_range(effect.ci95)})"
                    cell = Cell(text, effect.delta, _selection(each, name, domain), interval=effect.ci95)
                row.add(name, EFFECTS[name], cell)
    return table


def _heading(attribution: Attribution, item: str, names: ArmNames) -> RowHeading:
    direct, short = attribution.arms[DIRECT], item + names.incomplete_mark(*attribution.arms.values())
    return RowHeading(f"{names.group(direct)}, {short}", short, names.group(direct), direct, item=item)


def _selection(attribution: Attribution, effect: str, domain: str = "") -> Selection:
    arms = attribution.arms
    if effect == "gain" and attribution.looking:
        among = [arms[agent] for agent in WEIGHTS["looking"]]
        return on_shared_tasks(among, arms[LOOP], arms[DIRECT], domain)
    return on_shared_tasks([arms[agent] for agent in WEIGHTS[effect]], domain=domain)


def summary_remarks(report: Report, names: ArmNames) -> Remarks:
    by_model: dict[str, list[Remark]] = {}
    for each in report.ablations:
        by_model.setdefault(names.group(each.arms[DIRECT]), []).append(Remark(sentence(each)))
    return Remarks("attribution_summary", "Why tools help", by_model)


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
