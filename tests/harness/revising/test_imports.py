"""Answers made elsewhere are graded and compared like a model's, and cost what the table says."""

import pytest

import vialscope as api
from tests.support.cli import vialscope
from tests.support.provider.script import Status
from tests.support.study import MODEL, serving, solver

RATERS = "task_id,rater,answer\nt1,Ann,101\nt2,Ann,7\nt3,Ann,103\nt3,Bo,\nt1,bo ,101\n"
SCORES = [("t1", 1, True), ("t1", 2, True), ("t2", 1, False), ("t3", 1, True), ("t3", 2, False)]


def humans(figures):
    return next(arm for arm in figures["arms"] if arm["arm"] == "humans")


def test_raters_are_rollouts_of_an_arm_that_is_compared_with_the_models(living):
    living.run()
    living.bought()
    assert "line 5: has no answer, and counts as wrong" in living.import_(RATERS).err
    assert living.bought() == (0, 1)  # the judge has seen the right answers
    assert living.scores(arm="humans") == SCORES
    report = living.report()
    arm, (comparison,) = humans(report), report["comparisons"]
    assert (arm["accuracy"], arm["rollouts"], arm["counts"]["no_answer"]) == (0.5, 2, 1)
    assert [arm[key] for key in ("cost_per_attempt", "tokens_per_attempt", "on_frontier")] == [None] * 3
    assert [comparison[key] for key in ("baseline", "delta", "cost_ratio")] == ["humans", 0.5, None]
    assert comparison["ci95"][0] < 0.5 < comparison["ci95"][1]
    (reverse,) = living.report("--compare", f"humans,{MODEL}:direct")["comparisons"]
    assert reverse["delta"] == -0.5
    assert not {"never_looked", "unknown_usage", "unpriced"} & {note["kind"] for note in report["notes"]}
    rows = api.load(living.folder).attempts.query("arm == 'humans'")
    assert (set(rows.rater), rows[["cost_usd", "turns"]].isna().all(axis=None)) == ({"Ann", "Bo"}, True)
    assert humans(living.audit())["cost_usd"] is None
    assert report["runs"][0]["total"]["unknown_usage_calls"] == 0
    living.assert_audit_is_the_bill()
    assert "Ann" in vialscope("show", living.folder, rows.id.iloc[0]).out
    vialscope("report", living.folder, "-o", living.root / "report.html")
    vialscope("export", living.folder, "--format", "atif", "-o", living.root / "atif")


def test_a_cost_that_is_given_is_the_arms_and_stays_out_of_the_bill(living):
    living.run()
    living.import_("task_id;answer;cost_usd\nt1;101;$0,50\nt2;102;1,50\n")
    living.import_(
        '{"task_id": "t1", "answer": "Hmm.\\nANSWER: 101", "input_tokens": 90, "output_tokens": 10}\n',
        "--arm",
        "other",
        name="other.jsonl",
    )
    prices = living.root / "prices.toml"
    prices.write_text(f'["{MODEL}"]\ninput = 1\noutput = 1\n')
    for flags in ([], ["--prices", prices], ["--task", "t1", "--task", "t2"]):
        report = living.report(*flags)
        keys = ("accuracy", "cost_per_attempt", "cost_bound", "tokens_per_attempt", "cost_caps")
        assert [[arm[key] for key in keys] for arm in report["arms"][1:]] == [
            [1, 1.0, None, None, []],
            [1, None, "at_least", 100, []],
        ]
        assert report["runs"][0]["total"]["cost_usd"] < 0.1
    assert [one["baseline"] for one in report["comparisons"]] == ["humans", "other", "humans"]
    audit = living.audit()
    assert (humans(audit)["cost_usd"], humans(audit)["cost_per_correct"]) == (2, 1)
    assert audit["total"]["cost_usd"] < 0.1
    living.run("-k", 2, "--max-cost", 1)


def test_importing_again_buys_nothing_and_a_changed_answer_takes_its_place(living):
    living.run()
    living.import_(RATERS)
    asked = len(living.provider.requests)
    assert "5 were there already" in living.import_(RATERS).err
    assert (living.scores(arm="humans"), len(living.provider.requests)) == (SCORES, asked)
    assert "Replaced 1 earlier answer" in living.import_("rater,task_id,answer\nCy,t2,7\nANN,t2,102\n").err
    assert living.scores(arm="humans") == sorted(
        [*SCORES[:2], ("t2", 1, True), ("t2", 3, False), *SCORES[3:]]
    )
    assert "later import" in living.notes("redone")[0]
    assert "names its raters" in living.import_("task_id,answer\nt1,101\n", expect=2).err


def test_answers_to_a_question_that_was_amended_do_not_pass_to_the_new_one(living):
    living.run()
    living.import_(RATERS)
    living.rows[0]["question"] = "How red is it?"
    living.rows[1]["answer"] = "7"
    living.rows.pop()
    assert "Set aside 2 imported answers" in living.run("--amend").err
    said = " ".join(living.import_(RATERS).err.split())
    assert "before its question was amended" in said
    assert "an amendment removed its task" in said
    assert living.scores(arm="humans") == [("t2", 1, True)]


def test_it_starts_a_run_that_models_can_join(living):
    table = "\ufeffMy study\r\n\r\nTask ID,Answer,Rollout\r\n7,101,0\r\n 7,1,1\r\nT2,102,0\r\n,,\r\n"
    living.rows[0]["id"] = "007"
    assert "--tasks" in living.import_(table, expect=2).err
    living.import_(table, "--tasks", living.save(), "--judge", "rules")
    assert living.scores() == [("007", 1, True), ("007", 2, False), ("t2", 1, True)]
    assert living.provider.requests == []
    living.run()
    assert (living.bought(), living.report()["comparisons"][0]["tasks"]) == ((3, 0), 2)
    living.rows[1]["answer"] = "0"
    assert "--amend" in living.import_(table, "--tasks", living.save(), expect=2).err


def test_a_letter_counts_only_where_the_options_have_an_order(living):
    living.rows[0] |= {"answer": "Rye", "choices": ["Oat", "Rye", "Wheat"]}
    living.rows[1] |= {"answer": "Rye", "distractors": ["Oat", "Wheat"]}
    living.rows[2] |= {"answer": "A", "distractors": list("BCDEFG")}  # the panels of a figure
    flags = ["--tasks", living.save()]
    assert "write the option's text" in living.import_("task_id,answer\nt2,B\n", *flags, expect=2).err
    assert not living.folder.exists()
    answers = [
        ("t1", "B"),
        ("t1", "oat"),
        *(("t2", f"{one}. Rye") for one in "ABC"),
        ("t3", "A"),
        ("t3", "B"),
    ]
    lines = [f"{task},{answer},{number}\n" for number, (task, answer) in enumerate(answers, 1)]
    living.import_("".join(["task_id,answer,rollout\n", *lines]), *flags)
    assert [correct for _, _, correct in living.scores()] == [True, False, True, True, True, True, False]


def test_a_table_with_any_fault_changes_nothing(living):
    living.run()
    before = living.files()
    for table, cause in {
        "task_id,Ann,Bo\nt1,1,2\n": "has no column answer",
        "task_id,answer\n": "holds no answers",
        "task_id,answer\nt1,101\nt9,1\n": "line 3: there is no task 't9'",
        "task_id,answer\nt1,101\nt1,102\n": "column named rater or rollout",
        "task_id,answer,rater\nt1,101,Ann\nt2,102,\n": "line 3: has no rater",
        "task_id,answer\nt1,03-Apr\n": "is a date",
        "task_id,answer,cost_usd\nt1,101,-1\n": "cost_usd '-1'",
        "task_id,answer,input_tokens\nt1,101,many\n": "not a whole number",
        "task_id,answer,prediction\nt1,101,5\nt2,102,6\n": "holds the references",
    }.items():
        assert cause in " ".join(living.import_(table, expect=2).err.split())
    assert "another name" in living.import_(RATERS, "--arm", f"{MODEL}:direct", expect=2).err
    assert living.files() == before


@pytest.mark.parametrize("fails_from", [0, 2], ids=["at once", "midway"])
def test_a_judge_that_fails_loses_nothing(living, monkeypatch, fails_from):
    living.run()
    asked = []

    def failing(request):
        asked.append(request)
        return solver(request) if len(asked) <= fails_from else Status(401)

    table = "task_id,answer\nt1,1\nt2,2\nt3,3\n"
    with serving(failing, monkeypatch):
        living.import_(table, expect=1)
    assert sum(row["arm"] == "humans" for row in living.attempts()) == (3 if fails_from else 0)
    living.provider.patch(monkeypatch)
    living.bought()
    living.import_(table)
    assert living.bought() == (0, 2 if fails_from else 3)


def test_people_are_a_baseline_beside_each_model_and_make_no_calls(living):
    living.run()
    living.import_(RATERS)
    first_table = vialscope("report", living.folder, "--format", "latex").out.partition("bottomrule")[0]
    assert "Model & humans & Direct" in first_table
    assert living.notes("no_answer") == ["A blank answer in 1 of 5 attempts; counted as wrong."]
    assert f"{MODEL} & 50.0\\% (" in first_table
    assert 'title="' + MODEL + ':direct vs humans">direct vs humans' in vialscope(
        "report", living.folder, "--format", "html"
    ).out.replace("<wbr>", "")
    assert sum(row["calls"] for row in living.attempts()) == living.audit()["spend"]["scored"]["calls"]


def test_the_rows_that_cannot_be_read_are_named(living):
    living.rows[1]["kind"] = "count"
    living.run()
    said = living.import_("task_id,answer\nt1,101\nt2,a few\n").err
    assert "line 3: can't be read as a count" in said
