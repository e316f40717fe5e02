"""What the gain from tools is owed to."""

import numpy as np
import pytest
from scipy import stats

from tests.analysis.test_interval_coverage import chances
from tests.support.cli import vialscope
from tests.support.example_runs import ablated_run
from tests.support.reports import report_of
from tests.support.runs import building
from vialscope.analysis.metrics.attribution import Effects, attributions
from vialscope.analysis.statistics import Effect
from vialscope.analysis.study import Study, StudyArm, TaskResults
from vialscope.analysis.tables.attribution import sentence
from vialscope.records import Arm, Attempt, Ballot, Result, Spend, Task

BASES = {"direct": None, "loop": None, "look": "loop", "code": "loop", "tiles": "direct"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return ablated_run(tmp_path_factory.mktemp("ablated") / "run")


def test_the_parts_add_up_to_the_gain_though_arms_lack_different_tasks(folder):
    report = report_of(folder)
    (found,) = report.attribution
    assert found.tasks == {"gain": 38, "looking": 38, "computing": 38, "tiles": 40, "voting": 40}
    assert found.gain.delta != report.comparisons[0].delta
    for effects in (found, *found.by_domain.values()):
        assert effects.looking.delta + effects.computing.delta == pytest.approx(effects.gain.delta, abs=1e-12)


def test_a_vote_costs_what_its_rollouts_did_at_any_prices(folder, tmp_path):
    (prices := tmp_path / "prices.toml").write_text('["openai/vlm"]\ninput = 1000\noutput = 0')
    report = vialscope("report", folder, "--format", "json", "--prices", prices).json()
    costs = {arm["agent"]: arm["cost_per_attempt"] for arm in report["arms"]}
    assert (costs["direct"], costs["vote"]) == pytest.approx((1, 3))


@pytest.mark.parametrize("form", ["table", "markdown", "html", "latex"])
def test_every_format_has_the_sentence_and_the_tables(folder, form):
    text = " ".join(vialscope("report", folder, "--format", form).out.split())
    for words in (
        "looking adds",
        "computing shows no clear effect",
        "is owed to, by domain",
        "the cheapest arm",
    ):
        assert words in text


def test_it_is_drawn(folder, tmp_path):
    from vialscope.analysis.figures.draw import draw

    drawn = {each.name: each.files["svg"].decode() for each in draw(report_of(folder))}
    assert all(word in drawn["attribution"] for word in ("looking", "computing", "tiles", "voting"))
    assert "gels" in drawn["attribution_by_domain"]
    assert all(f">{word}<" in drawn["cost"].replace(" (incomplete)", "") for word in [*BASES, "vote"])
    assert "cheapest" in drawn["cost"]


def test_the_sentence_claims_only_what_the_intervals_allow():
    up, down, open_ = (
        Effect(delta=delta, ci95=ci95, p_value=0.5)
        for delta, ci95 in ((0.2, (0.01, 0.4)), (-0.1, (-0.2, -0.01)), (0.3, (0, 0.6)))
    )
    assert sentence(Effects(gain=up, looking=open_, computing=down, tiles=up, voting=open_)) == (
        "Tools add 20.0 points: looking shows no clear effect and computing loses 10.0 points; "
        "with no tools, tiles add 20.0 points and voting shows no clear effect."
    )
    assert sentence(Effects(gain=up, looking=open_, computing=open_, tiles=open_, voting=open_)) == (
        "Tools add 20.0 points, but the run can't tell whether by looking or by computing; "
        "with no tools, neither tiles nor voting shows a clear effect."
    )
    assert sentence(Effects(gain=open_, looking=open_, computing=open_)) == "Tools show no clear effect."
    assert sentence(Effects(tiles=open_)) == "With no tools, tiles show no clear effect."


def test_a_program_that_is_called_code_takes_no_part(tmp_path):
    with building(tmp_path / "run") as run:
        run.task("t")
        for arm in (run.arm("direct"), run.arm("loop"), run.arm("look", base="loop"), run.arm("code")):
            run.attempt(arm, "t")
        run.attempt(run.arm("loop", model="openai/other"), "t")
    ours, other = report_of(tmp_path / "run").attribution
    assert (ours.gain.delta, ours.looking, other.label, other.gain) == (0, None, "openai/other", None)


def test_an_arm_that_differs_in_more_than_its_tools_is_noted(tmp_path):
    with building(tmp_path / "run") as run:
        run.task("t")
        run.attempt(run.arm("loop", prompts={"tools": "old"}), "t")
        run.attempt(run.arm("look", base="loop", prompts={"tools": "new"}), "t")
        run.attempt(run.arm("code", base="loop", prompts={"tools": "old"}), "t")
    notes = [note for note in report_of(tmp_path / "run").notes if note.kind == "ablation_differs"]
    assert [(note.arm, "other prompts than loop" in note.text) for note in notes] == [
        ("openai/vlm:look", True)
    ]


@pytest.mark.parametrize("sizes", [[1] * 60, [5] * 24], ids=["60 tasks", "24 images of 5 tasks"])
def test_the_intervals_cover_the_true_effects(sizes):
    """Looking and computing each rescue some of what is wrong, so they overlap. `pytest -s` prints it."""
    random, clusters, trials = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes), 600
    truth = {
        "gain": 0.7 * (1 - 0.7 * 0.9),
        "looking": 0.7 * 0.3 * 0.95,
        "computing": 0.7 * 0.1 * 0.85,
        "tiles": 0,
    }
    task = Task(id="t", question="?", answer="1", images=())
    arms = {name: Arm(name=name, model="m", label="m", agent=name, base=base) for name, base in BASES.items()}
    covered = dict.fromkeys(truth, 0)
    for _ in range(trials):
        wrong, unseen, unmeasured = (1 - chances(random, clusters, share) for share in (0.3, 0.3, 0.1))
        failing = {"look": wrong * unseen, "code": wrong * unmeasured, "loop": wrong * unseen * unmeasured}
        simulated = {}
        for name, arm in arms.items():
            right = random.binomial(3, 1 - failing.get(name, wrong)).tolist()
            tasks = {
                n: TaskResults(task, int(clusters[n]), [], [None] * 3, each) for n, each in enumerate(right)
            }
            simulated[name] = StudyArm(name, "run", None, arm, tasks)
        (found,) = attributions(Study({}, simulated, "image"))
        for name, value in truth.items():
            low, high = getattr(found, name).ci95
            covered[name] += (low <= value <= high) / trials
    print({name: f"{share:.1%}" for name, share in covered.items()})
    assert min(covered.values()) >= 0.93
    assert covered["gain"] <= 0.985


@pytest.mark.parametrize("sizes", [[1] * 60, [5] * 24], ids=["60 tasks", "24 images of 5 tasks"])
def test_the_interval_covers_the_true_effect_of_voting(sizes):
    """Two votes of five replies, among which are direct's three rollouts, so the arms share their luck.

    Wrong replies agree with each other, so a vote is right if three of its five are.
    """
    random, clusters, trials = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes), 600
    ease = stats.beta(3, 1.5)
    truth = ease.expect(lambda chance: stats.binom.sf(2, 5, chance) - chance)
    task = Task(id="t", question="?", answer="1", images=())
    ballots = [Ballot(rollout=n, status="answered", candidate="1") for n in range(1, 6)]
    result = Result(Attempt(id="a1", task_id="t", arm="vote", rollout=1, ballots=ballots), None, Spend())

    def simulated(agent, base, marks):
        scored = [result] * marks.shape[1]
        tasks = {
            n: TaskResults(task, int(clusters[n]), [], scored, int(each))
            for n, each in enumerate(marks.sum(1))
        }
        return StudyArm(
            agent, "run", None, Arm(name=agent, model="m", label="m", agent=agent, base=base), tasks
        )

    covered = 0
    for _ in range(trials):
        chance = ease.rvs(len(sizes), random)[clusters]
        replies = random.random((len(clusters), 10)) < chance[:, None]
        votes = replies.reshape(-1, 2, 5).sum(2) >= 3
        arms = {"direct": simulated("direct", None, replies[:, :3]), "vote": simulated("vote", "vote", votes)}
        low, high = attributions(Study({}, arms, "image"))[0].voting.ci95
        covered += (low <= truth <= high) / trials
    print(f"voting, {truth * 100:+.1f} points: {covered:.1%}")
    assert covered >= 0.93
