"""Follows every link of every table, and works its number out again from the attempts that the page lists.

A column is checked by its key, so a new table needs an entry in `MEASURES` only for a new kind of number.
"""

import html
import itertools
import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest

from tests.support.example_runs import ablated_run, example_run
from tests.support.runs import JUDGE, building, loaded, used
from vialscope.analysis import statistics
from vialscope.analysis.cost.audit import audit_runs
from vialscope.analysis.metrics.blind_check import serving_order
from vialscope.analysis.report.build import build_report
from vialscope.analysis.study import build_study
from vialscope.analysis.tables.audit import audit_blocks
from vialscope.analysis.tables.report import report_blocks
from vialscope.analysis.tables.table import Remarks
from vialscope.harness.revising.user_verdicts import record_blind_verdict
from vialscope.records import Behaviour
from vialscope.store.folder import open_run
from vialscope.store.results import load_result
from vialscope.viewer.urls import selection_address

# Rows whose numbers come from no attempt.
NOT_OF_ATTEMPTS = ("preflight", "chance", "most frequent")
NOT_LINKED = ("rates",)
# The attribution has a test of its own below.
NOT_IN_THESE_RUNS = ("attribution", "attribution_by_domain", "by_COLUMN", "failure_modes_SCHEME", "runs")


def documented_tables():
    page = (Path(__file__).parents[3] / "docs" / "output.md").read_text(encoding="utf-8")
    return {key for row in re.findall(r"\| `(?:report|audit)` \| (.*) \|", page) for key in row.split(", ")}


def first_run(folder):
    """Every table of the report and the audit, with uneven rollouts and some of each mishap."""
    example_run(folder, tasks=8, models=["openai/vlm"], k=2, steps=False)
    with building(folder) as run:
        direct, loop, codex = run.arms
        run.task("late", domain="other")
        run.rollouts(direct, "late", "1?")
        run.rollouts(loop, "late", "0-")
        failed = run.attempt(codex, "late", status="error", usages=[used(900_000)])
        run.call("solver", failed, retry=1)
        run.call("judge", failed, model=JUDGE)
        again = run.attempt(codex, "late", rollout=1, status="error", usages=[used(500_000)])
        run.call("solver", again, retry=1)
        for attempt in itertools.islice(run.store.attempts(), 20, 23):
            run.call("solver", attempt, used(cache_write_tokens=300), retry=2)
            run.call("judge", attempt, model=JUDGE, retry=1)
            run.call("classifier", attempt)
        run.verdict("late", "4", False, judge="openai/second-judge")
    order, judged = serving_order(run_data := loaded(folder)), run_data.verdicts[JUDGE]
    with open_run(folder, "annotate") as store:
        for number, answer in enumerate(order[:-4]):
            record_blind_verdict(store, answer, judged[answer].correct != (number % 4 == 0))
    return folder


def second_run(folder):
    """The kinds that rules score, in arms with the first run's names."""
    with building(folder) as run:
        arms = [run.arm("direct"), run.arm("loop")]
        for number, category in enumerate("aab"):
            choice = run.task(
                f"c{number}", kind="choice", choices=list("456"), answer="45"[number % 2], category=category
            )
            count = run.task(f"n{number}", kind="count", category=category)
            box = run.task(f"b{number}", kind="box", answer="[0, 0, 8, 8]", category=category)
            for rank, arm in enumerate(arms):
                error = number + rank
                run.rollouts(arm, choice, "10" if error % 2 else "11")
                run.attempt(arm, count, not error, candidate=str(4 + error), verdict={"count_error": error})
                run.attempt(arm, box, error < 2, candidate=f"box {error}", verdict={"iou": 1 / (1 + error)})
                for task in (count, box):
                    run.attempt(arm, task, False, candidate="many", verdict={"valid": False})
        for number, marks in enumerate(["1100", "0101", "10"]):
            task = run.task(f"z{number}", evidence=[(0, 0, 4, 4), (8, 8, 12, 12)])
            for rollout, mark in enumerate(marks):
                regions = [(0, 0, 4, 4), (8, 8, 12, 12)][: rollout % 3]
                did = Behaviour(zooms=[2] * len(regions), regions=regions, unplaced_images=rollout == 3)
                run.attempt(arms[1], task, mark == "1", behaviour=did)
        for arm, marks in zip(arms, ("001", "00"), strict=True):
            run.rollouts(arm, "typo" if "typo" in run.tasks else run.task("typo"), marks)
        hinted = [run.arm("direct", variant=variant) for variant in ("evidence", "readings")]
        for number, outcomes in enumerate(
            [("00", "10", "11"), ("10", "10", "11"), ("00", "00", "10"), ("0", "1")]
        ):
            task = run.task(f"h{number}")
            for arm, rollouts in zip([arms[0], *hinted], outcomes, strict=False):
                run.rollouts(arm, task, rollouts)
        run.rollouts(arms[0], run.task("unpaired"), "110", usages=[used(5000)])
    return folder


@dataclass
class Opened:
    """What a link led to, beside the row and column that held it."""

    attempts: list  # (the study's arm, result)
    calls: list  # of those attempts, in the role that the row is about
    study: object
    subject: object
    item: str

    @property
    def results(self):
        return [result for _, result in self.attempts]

    def of(self, arm):
        return replace(self, attempts=[each for each in self.attempts if each[0].name == arm])

    @property
    def sides(self):
        return self.of(self.subject.arm), self.of(self.subject.baseline)

    @property
    def tasks(self):
        grouped = defaultdict(list)
        for result in self.results:
            grouped[result.attempt.task_id].append(result)
        return grouped

    def mean(self, measure):
        """Of one arm, with every task weighing the same."""
        assert len({arm.name for arm, _ in self.attempts}) == 1
        return fmean(fmean(map(measure, results)) for results in self.tasks.values())

    def sum(self, measure):
        return sum(measure(call) or 0 for call in self.calls)

    @property
    def arm(self):
        return self.study.arms[self.subject.arm]

    @property
    def pairs(self):
        return self.arm.paired_with(self.study.arms[self.subject.baseline])


def right(result):
    return int(result.correct)  # an unscored attempt fails here


def tokens(result):
    return result.spend.input_tokens + result.spend.output_tokens


def cost(result):
    return result.spend.cost_usd


def each_attempt(measure):
    """A comparison's means are over tasks, and an arm's own over attempts."""
    return lambda o: o.mean(measure) if o.subject.baseline else fmean(map(measure, o.results))


def ratio(measure):
    return lambda o: o.sides[0].mean(measure) / o.sides[1].mean(measure)


def rates(o):
    return [fmean(map(right, results)) for results in o.tasks.values()]


def paired_test(o):
    differences = [ours - theirs for ours, theirs in zip(*map(rates, o.sides), strict=True)]
    return statistics.paired_test(differences, range(len(differences)))


def adjusted_p(o):
    every = [each.p_value for each in build_report(o.study).comparisons if each.p_value is not None]
    own = min(range(len(every)), key=lambda index: abs(every[index] - paired_test(o).p_value))
    return statistics.holm(every)[own]


def interval(o):
    if o.subject.baseline:
        return paired_test(o).ci95
    return statistics.accuracy_interval(rates(o), range(len(o.tasks)), len(o.results))


def error_interval(o):
    return interval(o) if o.subject.baseline else tuple(1 - edge for edge in reversed(interval(o)))


def passing(rule):
    def rate(o):
        k = int(o.item or max(map(len, o.tasks.values())))
        return fmean(
            fmean(rule(map(right, some)) for some in itertools.combinations(each, k))
            for each in o.tasks.values()
        )

    return rate


def over_groups(o, key, measure):
    groups = defaultdict(list)
    for arm, result in o.attempts:
        groups[key(arm.run.tasks[result.attempt.task_id])].append((arm, result))
    return fmean(measure(replace(o, attempts=group)) for group in groups.values())


def routed(o, direct_measure, agent_measure):
    """Of a policy that calls the agent on the share of the direct replies that are not listed as answers."""
    agent, direct = (side.tasks for side in o.sides)
    total = 0
    for _, asked in o.pairs:
        kept, helped = direct.get(asked.task.id, []), agent.get(asked.task.id)
        called = len(asked.scored) - len(kept)
        assert bool(called) == bool(helped)
        total += (sum(map(direct_measure, kept)) + called * fmean(map(agent_measure, helped or kept))) / len(
            asked.scored
        )
    return total / len(o.pairs)


def routed_cost(o):
    if o.subject.item in ("never", "always"):
        return o.mean(cost)
    agent, direct = (side.tasks for side in o.sides)
    total = 0
    for _, asked in o.pairs:
        replies, helped = direct[asked.task.id], agent.get(asked.task.id, [])
        if o.subject.item == "low_confidence":
            asks, called = 1, fmean((result.attempt.confidence or 0) < 4 for result in replies)
        else:
            asks, called = len(asked.results), bool(helped)
        total += asks * fmean(map(cost, replies)) + (called and called * fmean(map(cost, helped)))
    return total / len(o.pairs)


def escalated(o):
    side = 0 if o.subject.item == "always" else 1
    return fmean(len(o.tasks.get(pair[0].task.id, [])) / len(pair[side].scored) for pair in o.pairs)


def verdict_pairs(o):
    return [
        tuple(
            arm.run.verdicts[judge][result.attempt.task_id, result.attempt.candidate].correct
            for judge in (JUDGE, "openai/second-judge")
        )
        for arm, result in o.attempts
    ]


def overturned(o):
    """By the judge's verdict, whether each listed answer was overturned."""
    found = defaultdict(list)
    for arm, result in o.attempts:
        own = arm.run.blind_verdicts[result.attempt.task_id, result.attempt.candidate]
        found[result.correct].append(own.correct != result.correct)
    return found


def blind_agreement(o):
    run = o.attempts[0][0].run
    answers = {
        (each.attempt.task_id, each.attempt.candidate, each.correct) for each in run.results if each.verdict
    }
    sizes = Counter(said for _, _, said in answers if said in overturned(o))
    return 1 - sum(sizes[said] * fmean(each) for said, each in overturned(o).items()) / sizes.total()


def corrected(o):
    """An unchecked answer is overturned at the rate of the arm's checked ones that had the same verdict."""
    weighted = [(1 / len(each) / len(o.tasks), result) for each in o.tasks.values() for result in each]
    total = 0
    for said in (True, False):
        stratum = [(weight, each) for weight, each in weighted if each.verdict and each.correct == said]
        own = [
            (weight, o.arm.run.blind_verdicts.get((each.attempt.task_id, each.attempt.candidate)))
            for weight, each in stratum
        ]
        weights, verdicts = zip(*((weight, each.correct) for weight, each in own if each), strict=True)
        total += sum(weight for weight, _ in stratum) * fmean(verdicts, weights)
    return total


def as_reported(name):
    """The blind check's intervals have a test of their own. Here, that they are of the listed attempts."""

    def interval(o):
        (check,) = build_report(o.study).blind_checks
        if not o.subject.arm:
            assert blind_agreement(o) == pytest.approx(check.agreement)
            return check.ci95
        arm = next(
            each
            for each in check.arms
            if each.corrected == pytest.approx(corrected(o)) and each.arm == o.subject.arm
        )
        return getattr(arm, name)

    return interval


def zoomed(o, did):
    return replace(o, attempts=[each for each in o.attempts if bool(each[1].attempt.behaviour.zooms) == did])


def zoom_test(o):
    did, did_not = (rates(zoomed(o, each)) for each in (True, False))
    return statistics.paired_test(np.subtract(did, did_not), range(len(did)))


def evidence_share(o):
    """Each region here is one of a task's two evidence boxes."""
    return fmean(len(result.attempt.behaviour.regions) / 2 for result in o.results)


def labelled(o):
    codes = {label.attempt_id: label.code for label in o.arm.run.labels}
    assert {codes[result.attempt.id] for result in o.results} == {o.item}
    return len(o.results) / sum(result.attempt.id in codes for result in o.arm.results)


def quantile(measure, share):
    return lambda o: np.quantile([measure(result) for result in o.results], share)


def cost_part(name):
    return lambda o: o.sum(lambda call: call.price.parts(call.usage)[name])


def origin(name):
    def share(call):
        parts = dict(call.input_parts or {"unattributed": 1})
        return call.usage.input_tokens * parts.get(name, 0) / sum(parts.values())

    return lambda o: pytest.approx(o.sum(share), abs=1)


def self_report(o):
    """The program's figure, and ours."""
    figure = o.subject.item.replace(" ", "_")
    claims = sum(getattr(result.attempt.self_report, figure) for result in o.results)
    return claims, sum(getattr(result.spend, figure) for result in o.results)


def only(values):
    (value,) = set(values)
    return value


def outcome(result):
    return (
        "abandoned"
        if result.attempt.abandoned
        else {None: "unscored", True: "right", False: "wrong"}[result.correct]
    )


# By a column's key, or by "table.column" where the key means something else in that table.
MEASURES = {
    **dict.fromkeys(
        ("scored", "right", "stated", "unstated", "labelled", "failures"), lambda o: len(o.results)
    ),
    **dict.fromkeys(("answers", "disagreements", "attempts"), lambda o: len(o.results)),
    **dict.fromkeys(("tasks", "clusters"), lambda o: len(o.tasks)),
    "outcomes.right_both": lambda o: sum(map(min, *map(rates, o.sides))),
    "outcomes.rescued": lambda o: sum(rates(o.sides[0])) - sum(rates(o.sides[1])),
    "outcomes.broken": lambda o: sum(rates(o.sides[1])) - sum(rates(o.sides[0])),
    "outcomes.wrong_both": lambda o: len(o.tasks) - sum(map(max, *map(rates, o.sides))),
    "ci95_one_rollout": lambda o: statistics.one_rollout_interval(
        [(sum(map(right, results)), len(results)) for results in o.tasks.values()]
    ),
    "p_adjusted": adjusted_p,
    "direct_accuracy": lambda o: o.mean(right),
    **dict.fromkeys(("accuracy", "baseline_accuracy", "micro"), lambda o: o.mean(right)),
    **dict.fromkeys(("low_accuracy", "high_accuracy"), lambda o: fmean(map(right, o.results))),
    **dict.fromkeys(("tokens_per_attempt", "baseline_tokens_per_attempt"), each_attempt(tokens)),
    **dict.fromkeys(("cost_per_attempt", "baseline_cost_per_attempt"), each_attempt(cost)),
    "output_tokens_per_attempt": each_attempt(lambda result: result.spend.output_tokens),
    "rollouts": lambda o: max(map(len, o.tasks.values())),
    "accuracy_all_wrong": lambda o: o.mean(lambda result: result.correct is True),
    "accuracy_all_right": lambda o: o.mean(lambda result: result.correct is not False),
    "ci95": interval,
    "ci95_rerun": lambda o: statistics.rerun_interval(
        [(sum(map(right, results)), len(results)) for results in o.tasks.values()], 0
    ),
    "pass_any": passing(any),
    "pass_all": passing(all),
    "delta": lambda o: o.sides[0].mean(right) - o.sides[1].mean(right),
    "error_split.delta": lambda o: MEASURES["delta"](o) if o.subject.baseline else 1 - o.mean(right),
    "error_split.ci95": error_interval,
    "p_value": lambda o: paired_test(o).p_value,
    "detectable_delta": lambda o: paired_test(o).detectable,
    "token_ratio": ratio(tokens),
    "cost_ratio": ratio(cost),
    "macro_category": lambda o: over_groups(o, lambda task: task.category, lambda group: group.mean(right)),
    "macro_class": lambda o: over_groups(
        o,
        lambda task: task.category,
        lambda group: over_groups(group, lambda task: task.answer, lambda part: part.mean(right)),
    ),
    "mae": lambda o: o.mean(lambda result: abs(result.verdict.count_error)),
    "rmse": lambda o: math.sqrt(o.mean(lambda result: result.verdict.count_error**2)),
    "mean_iou": lambda o: o.mean(lambda result: result.verdict.iou or 0),
    "map50": lambda o: o.mean(lambda result: (result.verdict.iou or 0) >= 0.5),
    "cost_caps.accuracy": lambda o: fmean(
        len(o.tasks.get(task.task.id, [])) / len(task.scored) for task in o.arm.scored_tasks.values()
    ),
    "escalated": escalated,
    "routing.accuracy": lambda o: routed(o, right, right),
    "cost_per_task": routed_cost,
    "high_share": lambda o: len(o.results) / sum(bool(each.attempt.confidence) for each in o.arm.scored),
    "share": labelled,
    "agreement": lambda o: fmean(ours == theirs for ours, theirs in verdict_pairs(o)),
    "kappa": lambda o: statistics.cohens_kappa(verdict_pairs(o)),
    "checked": lambda o: sum(map(len, overturned(o).values())),
    "overturned": lambda o: len(o.results) * all(map(all, overturned(o).values())),
    "blind_check.agreement": blind_agreement,
    "judge_accuracy": lambda o: o.mean(right),
    "corrected": corrected,
    **dict.fromkeys(("blind_check.ci95", "corrected.ci95"), as_reported("ci95")),
    "ci95_judge": as_reported("ci95_judge"),
    "candidate": lambda o: only(result.attempt.candidate for result in o.results),
    "answer": lambda o: only(result.attempt.candidate for result in o.results),
    "unknown": lambda o: len(o.results),
    **dict.fromkeys(("accuracy_with", "accuracy_without"), lambda o: o.mean(right)),
    "behaviours.delta": lambda o: zoom_test(o).delta,
    "behaviours.ci95": lambda o: zoom_test(o).ci95,
    **dict.fromkeys(("mean", "when_right", "when_wrong", "at_least"), evidence_share),
    # The audit's
    "calls": lambda o: len(o.calls),
    "retries": lambda o: o.sum(lambda call: call.retry > 0),
    "cost_usd": lambda o: o.sum(lambda call: call.cost_usd),
    **{
        f"{part}_tokens": lambda o, part=part: o.sum(lambda call: getattr(call.usage, f"{part}_tokens"))
        for part in ("input", "cached", "cache_write", "output", "reasoning")
    },
    **{f"costs.{part}": cost_part(part) for part in ("input", "cached_input", "cache_write", "output")},
    "costs.reasoning": lambda o: o.sum(
        lambda call: (call.usage.reasoning_tokens or 0) * call.price.output / 1e6
    ),
    "cache_hit_rate": lambda o: MEASURES["cached_tokens"](o) / MEASURES["input_tokens"](o),
    "cache_saved_usd": lambda o: o.sum(
        lambda call: call.price.cost(used(call.usage.input_tokens, call.usage.output_tokens)) - call.cost_usd
    ),
    **{
        f"estimated_input.{name}": origin(name)
        for name in ("fixed_prompt", "task", "images", "tool_output", "history", "unattributed")
    },
    "tokens_median": quantile(tokens, 0.5),
    "tokens_p95": quantile(tokens, 0.95),
    "cost_median": quantile(cost, 0.5),
    "cost_p95": quantile(cost, 0.95),
    "cost_per_correct": lambda o: sum(map(cost, o.results)) / sum(map(right, o.results)),
    "task_id": lambda o: only(o.tasks),
    "turns": lambda o: sum(result.attempt.activity.turns for result in o.results),
    "tokens": lambda o: sum(map(tokens, o.results)),
    "correct": lambda o: only(map(outcome, o.results)),
    "reported": lambda o: self_report(o)[0],
    "metered": lambda o: self_report(o)[1],
    "gap": lambda o: self_report(o)[0] - self_report(o)[1],
    "gap_share": lambda o: self_report(o)[0] / self_report(o)[1] - 1,
}


class Follower:
    def __init__(self, site, folders):
        self.site, self.study = site, build_study([loaded(folder) for folder in folders])
        self.arms = {(arm.run_name, arm.arm.name): arm for arm in self.study.arms.values()}
        self.results, self.calls, self.audits, self.pages = {}, defaultdict(list), {}, {}
        for folder in folders:
            with open_run(folder) as store:
                self.audits[folder.name] = audit_blocks(audit_runs([store]))
                for attempt in (*store.attempts(), *store.attempts(abandoned=True)):
                    self.results[folder.name, attempt.id] = load_result(store, attempt.id)
                for call in store.calls():
                    self.calls[folder.name, call.attempt_id].append(call)

    async def follow(self, selection, subject=None, item="", role="solver"):
        address = selection_address(selection)
        if address not in self.pages:
            self.pages[address] = await self.site.html(address)
        page = self.pages[address]
        assert 'rel="next" href="/attempts' not in page, "the list goes on, on another page"
        links = [address] if address.startswith("/attempt?") else re.findall(r'href="(/attempt\?.*?)"', page)
        keys = [re.search(r"run=(\w+)&id=(\w+)", html.unescape(link)).groups() for link in links]
        attempts = [(self.arms[key[0], self.results[key].attempt.arm], self.results[key]) for key in keys]
        outside = [(selection.run, None)] if "outside any attempt" in page else []
        calls = [call for key in keys + outside for call in self.calls[key] if role in (call.role, "total")]
        return Opened(attempts, calls, self.study, subject, item)


def links_on(page):
    cells = re.findall(r'<(?:td[^>]*|li)><a href="(.*?)">(.*?)</a>', page)
    return Counter((html.unescape(address), html.unescape(text)) for address, text in cells)


async def test_every_number_opens_the_attempts_that_make_it(tmp_path, open_site):
    folders = [first_run(tmp_path / "first"), second_run(tmp_path / "second")]
    site = await open_site(*folders)
    follower = Follower(site, folders)
    pages = {f"/audit?run={run}": blocks for run, blocks in follower.audits.items()}
    pages["/"] = report_blocks(build_report(follower.study))
    faults, used_measures = [], set()

    for path, blocks in pages.items():
        followed = Counter()
        for block in blocks:
            if isinstance(block, Remarks):
                for remark in (
                    each for remarks in block.by_subject.values() for each in remarks if each.link
                ):
                    opened = await follower.follow(remark.link, role="total")
                    count = len(opened.calls if block.key == "runs" else opened.results)
                    left = re.findall(r"(\d+) (?:not started|interrupted|error)", remark.text)
                    is_stated = re.search(rf"\b{count} (of|call|answer|attempt)", remark.text)
                    assert sum(map(int, left)) == count if left else is_stated, remark
                    followed[selection_address(remark.link), remark.text] += 1
                continue
            for row in block.rows:
                role = row.heading.item if row.heading.item in ("judge", "classifier", "total") else "solver"
                for column, cell in zip(block.columns, row.cells, strict=True):
                    where, shown = (block.key, row.heading.name, column.key), cell.interval or cell.value
                    if not cell.link:
                        is_number = bool(shown) and not isinstance(shown, str)
                        assert (
                            not is_number
                            or block.key in NOT_LINKED
                            or row.heading.name.startswith(NOT_OF_ATTEMPTS)
                        ), where
                        continue
                    assert cell.value != 0, where
                    keys = (f"{block.key}.{column.key}", f"{block.key}.*", column.key)
                    key = next((key for key in keys if key in MEASURES), None)
                    assert key, f"add to MEASURES how {where} is worked out from its attempts"
                    about = row.heading
                    if block.key == "models":  # its rows hold several arms
                        about = replace(about, arm=cell.link.arm, baseline=cell.link.baseline)
                    opened = await follower.follow(cell.link, about, column.item, role)
                    assert opened.attempts, where
                    found = MEASURES[key](opened)
                    if found != shown and found != pytest.approx(shown):
                        faults.append((*where, shown, found))
                    used_measures.add(key)
                    followed[selection_address(cell.link), cell.text] += 1
        assert links_on(await site.settled(path)) == followed

    assert faults == []
    assert used_measures == set(MEASURES)
    tables = {block.key for blocks in pages.values() for block in blocks if not isinstance(block, Remarks)}
    assert documented_tables() ^ tables == {"failure_modes_vials", *NOT_IN_THESE_RUNS}


async def test_an_effect_opens_the_attempts_that_make_it(tmp_path, open_site):
    site = await open_site(folder := ablated_run(tmp_path / "run", tasks=8))
    follower, on_page = Follower(site, [folder]), links_on(await site.settled("/"))
    tables = [
        block for block in report_blocks(build_report(follower.study)) if block.key.startswith("attribution")
    ]
    _, overall, by_domain = tables
    names = [column.key for column in by_domain.columns]
    cells = [*zip(names, (row.cells[0] for row in overall.rows), strict=True)]
    cells += [pair for row in by_domain.rows for pair in zip(names, row.cells, strict=True)]
    assert len(cells) == 15
    for name, cell in cells:
        opened = await follower.follow(cell.selection)
        rate = {arm.arm.agent: opened.of(arm.name).mean(right) for arm, _ in opened.attempts}
        found = rate[{"tiles": "tiles", "voting": "vote"}.get(name, "loop")] - rate["direct"]
        if name in ("looking", "computing"):
            found = (found + (rate["look"] - rate["code"]) * (1 if name == "looking" else -1)) / 2
        assert found == pytest.approx(cell.value), name
        assert not cell.link or on_page[selection_address(cell.link), cell.text]
    votes = await site.text("/attempts?subset=scored&arm=openai/vlm:vote")
    assert "3.3k $0.0090" in votes
    assert "with 8 calls" in votes


async def test_a_list_shows_what_each_attempt_adds_to_the_number(tmp_path, open_site):
    site = await open_site(first_run(tmp_path / "first"), second_run(tmp_path / "second"))

    async def details(query):
        return re.findall(r'<td class="detail">(.*?)</td>', await site.html(f"/attempts?{query}"))

    assert await details("subset=retried&value=scored&of_run=first") == ["1"] * 3
    assert await details("subset=retried&value=total&of_run=first") == ["2", "2", "2", "1", "1"]
    assert await details("subset=readable&value=count/b") == ["off by +2", "off by +3"]
    pair = "arm=second/openai/vlm:loop&baseline=second/openai/vlm:direct"
    assert set(await details(f"subset=outcome&value=broken&{pair}")) == {"0.33", "0.50"}
    judge = await site.text("/attempts?subset=spend&value=judge&of_run=first")
    assert "4 attempts at 3 tasks, with 4 calls, 4.4k tokens and $0.0120 in all" in judge
    assert "Besides, outside any attempt:" in judge
    most_expensive = (await site.text("/audit")).partition("Cost Verdict")[2]
    assert re.search(
        r"codex a\d+ late 1 901k \$1.80 abandoned a\d+ late 1 501k \$1.00 unscored", most_expensive
    )
