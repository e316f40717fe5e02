"""`--ablate` from the command line down, with a model whose reasons for being right are planted."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from tests.support.cli import vialscope
from tests.support.provider.script import Say, Status, Tokens
from tests.support.study import MODEL, bash, judge, serving, write_tasks
from vialscope.formatting import dollars
from vialscope.store.folder import open_run

# For each task, the agents that get it right. Asked directly, t8 is right from the third call on.
RIGHT = {
    1: {"direct", "tiles", "look", "code", "loop"},
    2: {"look", "loop", "tiles"},
    3: {"look", "loop", "tiles"},
    4: {"look", "loop"},
    5: {"code", "loop"},
    6: {"loop"},
    7: {"look", "code", "loop"},
    8: set(),
}
USAGE = Tokens(1000, 100)


def agent_of(request):
    by_tools = {
        (): "tiles" if len(request.images) > 1 else "direct",
        ("bash",): "code",
        ("view_image",): "look",
    }
    return by_tools.get(tuple(request.tools), "loop")


class Planted:
    """An attempt of `loop` costs what five direct calls do."""

    def __init__(self):
        self.asked = Counter()

    def __call__(self, request):
        if request.wants_json:
            return judge(request)
        agent, number = agent_of(request), int(re.search(r"Task (\d)", request.text)[1])
        if request.turn:
            return Say("Done.", usage=Tokens(4000, 400))
        self.asked[agent, number] += 1
        is_right = agent in RIGHT[number] or ((agent, number) == ("direct", 8) and self.asked[agent, 8] > 2)
        answer = f"ANSWER: {100 + number if is_right else 0}"
        return (
            bash(f"echo {answer} > answer.txt", usage=USAGE)
            if "bash" in request.tools
            else Say(answer, usage=USAGE)
        )


@pytest.fixture
def planted(study, monkeypatch):
    rows = map(json.loads, write_tasks(study.tasks.parent, len(RIGHT)).read_text().splitlines())
    study.tasks.write_text(
        "\n".join(json.dumps(row | {"question": f"Task {row['id'][1:]}?"}) for row in rows)
    )
    with serving(Planted(), monkeypatch) as provider:
        yield provider


def arms_of(study):
    return {arm["agent"]: arm for arm in study.report()["arms"]}


def test_added_to_a_finished_run_it_gives_back_the_planted_causes_and_buys_nothing_twice(study, planted):
    study.run("-k", 2)
    before, asked = arms_of(study), planted.script.asked.copy()
    (nothing_yet,) = study.report()["attribution"]
    assert [name for name in ("gain", "looking", "computing", "tiles", "voting") if nothing_yet[name]] == [
        "gain"
    ]

    plan = " ".join(study.run("-k", 2, "--ablate", "--dry-run").out.split())
    a_call = before["direct"]["cost_per_attempt"]
    assert f"{MODEL}:direct 0 " in plan
    assert f"{MODEL}:vote 8 {dollars(8 * 3 * a_call)} " in plan
    low, high = map(float, re.search(r":look 16 \$\S+ \$(\S+) to \$(\S+)", plan).groups())
    *likely, total = map(float, re.findall(r"\$(\S+) \$\S+ to", plan.partition("Spent so far")[0]))
    assert total == pytest.approx(sum(likely), rel=0.01)
    assert "After a pilot" not in plan
    assert high / 15 < low < 16 * 5 * a_call < high
    assert planted.script.asked == asked

    printed = study.run("-k", 2, "--ablate").out
    assert "Why tools help" in printed
    bought = planted.script.asked - asked
    assert bought == {
        (agent, n): 3 if agent == "direct" else 2 for agent in RIGHT[1] - {"loop"} for n in RIGHT
    }
    (found,) = study.report()["attribution"]
    deltas = {name: found[name]["delta"] * 8 for name in ("gain", "looking", "computing", "tiles", "voting")}
    assert deltas == {"gain": 6, "looking": 4, "computing": 2, "tiles": 2, "voting": 1}
    assert (found["voting"]["rollouts"], found["voting"]["cost_ratio"]) == (5, pytest.approx(1))
    odd = found["by_domain"]["odd"]
    assert (odd["looking"]["delta"] * 4, odd["computing"]["delta"] * 4) == (1.5, 1.5)

    arms = arms_of(study)
    for key in ("attempts", "accuracy", "ci95", "pass_any", "cost_per_attempt"):
        assert arms["direct"][key] == before["direct"][key]
    assert arms["vote"]["cost_per_attempt"] == pytest.approx(5 * a_call)
    audit = vialscope("audit", study.folder, "--format", "json").json()
    assert [arm["calls"] for arm in audit["arms"] if arm["agent"] in ("direct", "vote")] == [16, 24]
    vote = next(arm for arm in audit["arms"] if arm["agent"] == "vote")
    assert vote["cost_per_correct"] == pytest.approx(8 * 5 * a_call / vote["right"])
    assert audit["total"]["input_tokens"] == planted.total().input
    assert study.report()["runs"][0]["total"]["cost_usd"] == pytest.approx(audit["total"]["cost_usd"])

    vialscope("export", study.folder, "--format", "atif", "--no-answers", "-o", study.root / "atif")
    assert not any(
        re.search(r'[ "]108[ "\\]', path.read_text()) for path in (study.root / "atif").glob("*.json")
    )

    calls = len(planted.requests)
    study.run("-k", 2, "--ablate")
    assert len(planted.requests) == calls
    for command in (["report", "--format", "json"], ["report", "--format", "html"], ["export"]):
        shared = vialscope(command[0], study.folder, *command[1:], "--no-answers").out
        assert not re.search(r'[ ">]108[ "<]', shared)


def test_vote_alone_counts_its_maximum_and_direct_later_takes_those_replies(study, planted):
    study.run("-a", "vote", "--max-votes", 5, "-k", 3)
    assert set(planted.script.asked.values()) == {5}
    alone = arms_of(study)
    assert [(name, arm["attempts"], arm["right"]) for name, arm in alone.items()] == [("vote", 8, 2)]

    study.run("-a", "direct", "-k", 6)
    assert set(planted.script.asked.values()) == {6}
    arms = arms_of(study)
    assert arms["vote"]["cost_per_attempt"] == pytest.approx(alone["vote"]["cost_per_attempt"])
    assert arms["direct"]["cost_per_attempt"] == pytest.approx(alone["vote"]["cost_per_attempt"] / 5)
    assert [
        row["correct"] for row in study.attempts() if (row["agent"], row["task_id"]) == ("direct", "t8")
    ] == [
        *[False] * 2,
        *[True] * 4,
    ]
    assert study.total()["input_tokens"] == planted.total().input
    vialscope("export", study.folder, "--format", "atif", "-o", study.root / "atif")
    assert "has 3 of 5 votes" in "".join(path.read_text() for path in (study.root / "atif").glob("*.json"))
    assert "The report gives its whole cost" in " ".join(vialscope("audit", study.folder).out.split())
    assert "max_votes was 5" in study.run("-a", "vote", expect=2).err


def test_the_maximum_holds_and_the_real_cost_is_reported(study, planted):
    study.run("-a", "direct", "-a", "loop", "-a", "vote", "--max-votes", 3, "--limit", 2)
    voting = study.report()["attribution"][0]["voting"]
    assert (voting["rollouts"], voting["cost_ratio"]) == (3, pytest.approx(0.6))


def test_a_vote_waits_for_a_failed_direct_rollout_and_keeps_its_own_replies(study, provider):
    flags = ["-a", "direct", "-a", "vote", "--max-votes", 4, "--limit", 1, "--judge", "rules"]

    def run(*replies, expect):
        remaining = iter(replies)
        provider.script = lambda request: next(remaining)
        study.run(*flags, expect=expect)
        assert list(remaining) == []
        return {row["agent"]: (row["status"], row["candidate"]) for row in study.attempts()}

    assert set(run(Status(400), expect=1).values()) == {("error", None)}
    assert run(Say("ANSWER: 7"), Say("ANSWER: 101"), Status(401), expect=1)["vote"] == ("error", None)
    assert run(Say("I can't tell."), Say("ANSWER: 101.0"), expect=0)["vote"] == ("answered", "101")


def test_a_judge_groups_the_votes_and_is_not_shown_the_reference(study, monkeypatch):
    write_tasks(study.tasks.parent, 1, answer="the reference")
    answers = iter(["platelet", "erythrocyte", "red cell"])

    def script(request):
        if not request.wants_json:
            return Say(f"ANSWER: {next(answers)}")
        same = "erythrocyte\n</reference>" in request.text and "<candidate>\nred cell" in request.text
        return Say(json.dumps({"explanation": "Compared.", "equivalent": same}))

    with serving(script, monkeypatch) as provider:
        study.run("-a", "vote", "--max-votes", 3)
    assert study.attempts()[0]["candidate"] == "erythrocyte"
    told = ["the reference\n</reference>" in each.text for each in provider.requests if each.wants_json]
    assert told[-4:] == [False, False, False, True]
    with open_run(study.folder) as store:
        assert len(list(store.verdicts())) == 1


def test_a_vote_survives_a_corrected_reference_and_a_merge(study, planted):
    flags = ["-a", "direct", "-a", "vote", "--max-votes", 5, "-k", 2]
    study.run(*flags, "--domain", "even")
    first, study.folder = study.folder, study.root / "second"
    study.run(*flags, "--domain", "odd")
    cost = arms_of(study)["vote"]["cost_per_attempt"]
    vialscope("merge", first, study.folder, "-o", study.root / "merged")
    study.folder = study.root / "merged"
    assert (arms_of(study)["vote"]["right"], arms_of(study)["vote"]["cost_per_attempt"]) == (
        2,
        pytest.approx(cost),
    )

    study.tasks.write_text(study.tasks.read_text().replace('"102"', '"0"').replace("Task 3?", "Task 3!"))
    study.run(*flags, "--amend")
    assert planted.script.asked == {("direct", number): 10 if number == 3 else 5 for number in RIGHT}
    assert (arms_of(study)["vote"]["right"], arms_of(study)["vote"]["cost_per_attempt"]) == (
        3,
        pytest.approx(cost),
    )


def test_on_a_run_of_the_first_release_vote_asks_as_its_direct_did(study, provider):
    shutil.copytree(Path(__file__).parent / "unfinished-format-1", study.folder)
    study.run("-a", "vote", "--max-votes", 3, "--task", "t1", expect=1)
    with open_run(study.folder) as store:
        arms, vote = store.arms(), store.attempt_at(f"{MODEL}:vote", "t1", 1)
    assert arms[f"{MODEL}:vote"].prompts == arms[f"{MODEL}:direct"].prompts
    assert [ballot.attempt_id is not None for ballot in vote.ballots] == [True, False, False]


def test_a_fault_that_recurs_does_not_make_a_vote_buy_its_replies_again(study, provider):
    replies = [Say("ANSWER: 101"), *[Status(400)] * 3, Say("ANSWER: 1"), Say("ANSWER: 101")]
    provider.script = lambda request: replies.pop(0)
    for expect in (1, 1, 1, 0):
        study.run("-a", "vote", "--max-votes", 3, "--limit", 1, "--judge", "rules", expect=expect)
    assert (replies, study.outcomes()) == ([], [("answered", True)])


def test_shards_that_chose_different_numbers_of_votes_merge_and_go_on(study, planted):
    answer = planted.script

    def script(request):
        """`loop` costs three direct calls on the even tasks, and five on the odd."""
        if request.turn and int(re.search(r"Task (\d)", request.text)[1]) % 2 == 0:
            return Say("Done.", usage=Tokens(2000, 200))
        return answer(request)

    def run(*flags, rollouts):
        own = f'[custom_agents.own]\nbase = "vote"\nrollouts = {rollouts}'
        study.tasks.write_text(f'tasks = "tasks.jsonl"\nagents = ["direct", "loop", "vote", "own"]\n{own}')
        study.run(*flags)

    planted.script, study.tasks = script, study.tasks.with_name("study.toml")
    for domain in ("even", "odd"):
        study.folder = study.root / domain
        run("--domain", domain, "--limit", 1, rollouts=1)
    study.folder = study.root / "merged"
    printed = vialscope("merge", study.root / "even", study.root / "odd", "-o", study.folder).out
    assert "from 3 to 5 rollouts" in " ".join(printed.split())
    report = study.report()
    assert report["attribution"][0]["voting"]["cost_ratio"] == pytest.approx(1)
    assert len([note for note in report["notes"] if note["kind"] == "uneven_votes"]) == 2

    run("--limit", 2, rollouts=2)
    with open_run(study.folder) as store:
        second = {task: store.attempt_at(f"{MODEL}:own", task, 2).ballots for task in ("t1", "t2")}
    assert [ballot.rollout for ballot in second["t1"]] == [6, 7, 8, 9, 10]
    assert [ballot.rollout for ballot in second["t2"]] == [4, 5, 6]
    assert study.total()["input_tokens"] == planted.total().input
