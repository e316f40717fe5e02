"""The variants `evidence` and `readings`, and the split of errors that they give."""

import io
import json
import re

import numpy as np
import pytest
from PIL import Image

from tests.support.cli import vialscope
from tests.support.provider.script import Say
from tests.support.study import MODEL, bash, serving
from vialscope import load

HINTS = ("--variant", "evidence", "--variant", "readings")
# What the model needs before it answers a task rightly, and on how many of the 20 tasks.
NEEDS = ["nothing"] * 4 + ["crops"] * 8 + ["readings"] * 5 + ["more"] * 3
SPOT = (900, 600, 940, 630)


def write_tasks(folder, needs=NEEDS, size=(64, 48), evidence=((8, 8, 24, 20),), **fields):
    with (folder / "tasks.jsonl").open("w") as file:
        for number, need in enumerate(needs):
            image = Image.new("RGB", size, (number, 0, 0))
            image.paste((0, 200, 0), evidence[0])
            image.save(folder / f"{number}.png")
            task = {"id": f"t{number}", "image": f"{number}.png", "question": f"It needs {need}. Which lane?"}
            task |= {"answer": "7", "readings": f"Band {number} is at 40 kDa.", "evidence": evidence}
            print(json.dumps(task | fields), file=file)
    return folder / "tasks.jsonl"


def model(request):
    has_crops, has_readings = len(request.images) > 1, "is at 40 kDa" in request.text
    is_right = {"nothing": True, "crops": has_crops or has_readings, "readings": has_readings, "more": False}
    return Say(f"ANSWER: {7 if is_right[request.text.split('It needs ')[1].split('.')[0]] else 1}")


def run(tasks, *flags, agent="direct", expect=0):
    usual = ("-m", MODEL, "-a", agent, "-k", 1, "--judge", "rules", "--sandbox", "local")
    return vialscope("run", tasks, "-o", tasks.parent / "run", *usual, *flags, expect=expect)


def test_each_variant_gives_away_its_own_field_and_no_other(tmp_path, monkeypatch):
    tasks = write_tasks(tmp_path, ["crops"], (1000, 700), [SPOT], kind="box", answer=list(SPOT))
    seen = []
    with serving(lambda request: seen.append(request) or Say("ANSWER: [900, 600, 940, 630]"), monkeypatch):
        run(tasks, *HINTS)
    asked = [request for request in seen if "It needs" in request.text]
    assert sorted((len(each.images), "40 kDa" in each.text, "close-up" in each.text) for each in asked) == [
        (1, False, False),
        (1, True, False),
        (2, False, True),
    ]
    assert not any("940" in each.text for each in asked)
    crop = Image.open(io.BytesIO(max(asked, key=lambda each: len(each.images)).images[1].data))
    assert crop.width >= 4 * 40
    assert (np.asarray(crop) == (0, 200, 0)).all()
    rows = vialscope("export", tmp_path / "run", "--format", "jsonl").lines()
    assert [row["correct"] for row in rows] == [True] * 3


def test_an_agent_gets_the_crops_as_files_and_the_readings_in_its_prompt(tmp_path, monkeypatch):
    def script(request):
        answer = "7" if "40 kDa" in request.text else "$(ls image*.png | wc -l)"
        return (
            bash(f"echo ANSWER: {answer} > answer.txt")
            if request.tools and not request.turn
            else Say("Done.")
        )

    with serving(script, monkeypatch):
        run(write_tasks(tmp_path, ["crops"], evidence=[(8, 8, 24, 20), (0, 0, 9, 9)]), *HINTS, agent="loop")
    rows = vialscope("export", tmp_path / "run", "--format", "jsonl").lines()
    assert {row["variant"]: row["candidate"] for row in rows} == {
        "base": "1",
        "evidence": "3",
        "readings": "7",
    }


def test_a_hinted_arm_is_not_ranked_and_its_crops_do_not_pass_for_lost_pixels(tmp_path, monkeypatch):
    with serving(model, monkeypatch):
        run(write_tasks(tmp_path, ["crops"], evidence=[(8, 8, 24, 24)]), *HINTS, "-a", "look")
    report = vialscope("report", tmp_path / "run", "--format", "json").json()
    hinted = [(arm["accuracy"], arm["on_frontier"]) for arm in report["arms"] if arm["variant"] != "base"]
    assert set(hinted) == {(0, None), (1, None)}
    assert [each["best"] for each in report["cheapest"]] == [f"{MODEL}:direct"]
    assert not {note["kind"] for note in report["notes"]} & {"resized", "fewer_pixels"}
    rows = vialscope("export", tmp_path / "run").lines()
    assert {(row["variant"], row["evidence_viewed"]) for row in rows} == {
        ("base", 0),
        ("readings", 0),
        ("evidence", None),
    }


@pytest.mark.parametrize(
    ("variant", "fields", "message"),
    [
        ("readings", {"readings": None}, "empty in the task t0"),
        ("evidence", {"evidence": [(0, 0, 9, 9)] * 17}, "at most 16 crops"),
    ],
)
def test_a_task_that_cannot_have_the_variant_is_refused_before_any_call(
    tmp_path, provider, variant, fields, message
):
    refusal = run(write_tasks(tmp_path, ["more"], **fields), "--variant", variant, expect=2)
    assert message in " ".join(refusal.err.split())
    assert not provider.requests


def test_the_report_gives_back_the_planted_causes_of_errors(tmp_path, monkeypatch):
    def split():
        (found,) = vialscope("report", tmp_path / "run", "--format", "json").json()["error_split"]
        parts = ("errors", "finding", "reading", "seeing", "reasoning")
        assert all(
            low <= found[p]["delta"] <= high for p in parts if found[p] for low, high in [found[p]["ci95"]]
        )
        return [found[part] and round(20 * found[part]["delta"], 6) for part in parts]

    tasks = write_tasks(tmp_path)
    with serving(model, monkeypatch):
        printed = run(tasks, "--variant", "readings").out
        assert split() == [16, None, None, 13, 3]
        assert re.search(r"finding and reading +65\.0", printed)

        printed = run(tasks, *HINTS).out
    assert split() == [16, 8, 5, 13, 3]
    for row in (r"all errors +80\.0", r"finding +40\.0", r"reading +25\.0", r"reasoning +15\.0"):
        assert re.search(row, printed)


def test_readings_can_be_added_to_a_finished_run(tmp_path, monkeypatch):
    with serving(model, monkeypatch) as provider:
        run(write_tasks(tmp_path, ["readings"], readings=None))
        run(write_tasks(tmp_path, ["readings"]), "--variant", "readings")
    assert sum("It needs" in request.text for request in provider.requests) == 2
    assert load(tmp_path / "run").tasks["readings"].tolist() == ["Band 0 is at 40 kDa."]
