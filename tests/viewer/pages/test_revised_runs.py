"""Attempts that an amendment set aside, and imported answers, on the viewer's pages."""

import json

from tests.support.cli import vialscope
from tests.support.study import MODEL, serving, solver, write_tasks


async def test_each_attempt_is_shown_with_the_task_that_it_answered(tmp_path, monkeypatch, open_site):
    tasks, run = write_tasks(tmp_path / "tasks"), tmp_path / "run"
    command = ["run", tasks, "-m", MODEL, "-a", "direct", "-k", 1, "--judge", "rules", "-o", run]
    with serving(solver, monkeypatch):
        vialscope(*command)
        first = json.loads(tasks.read_text().splitlines()[0])
        tasks.write_text(json.dumps(first | {"question": "How red is it?", "answer": "555"}))
        vialscope(*command, "--amend")
    (tmp_path / "answers.csv").write_text("task_id,answer,rater\nt1,555,Ann\n")
    vialscope("import", run, tmp_path / "answers.csv", "--arm", "humans")
    site = await open_site(run)

    listed = await site.text("/attempts?subset=abandoned")
    assert ("101" in listed, "102" in listed, "555" in listed) == (True, True, False)
    for attempt in ("a1", "a2"):
        page = await site.text(f"/attempt?id={attempt}")
        assert "set aside by an amendment" in page
        assert not any(words in page for words in ("How red", "555", "Your verdict"))
    assert "by Ann was imported" in await site.text("/attempt?id=a4")
    assert "$0" not in await site.text("/attempts?subset=scored&arm=humans")
    assert "1 question changed, 1 task removed" in await site.text("/")
