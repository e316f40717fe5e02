"""SIGKILL while `--amend` or `import` waits for the judge. The same command finishes the work."""

import signal

from tests.support.processes import exit_code, start_vialscope
from tests.support.provider.script import Hang
from tests.support.study import MODEL, serving, solver


def kill_while_judging(living, monkeypatch, *command):
    def script(request):
        if request.wants_json and "red value" in request.text:
            process.kill()
            return Hang()
        return solver(request)

    with monkeypatch.context() as patch, serving(script, patch):
        process = start_vialscope(*command, log=living.root / "log")
        assert exit_code(process, 60) == -signal.SIGKILL, (living.root / "log").read_text()


def test_a_killed_amendment_and_a_killed_import_lose_nothing(living, monkeypatch):
    living.rows[0]["answer"] = "110"
    living.run()
    living.rows[0]["answer"] = "101"
    living.rows.pop()
    living.bought()
    flags = ["-o", living.folder, "-m", MODEL, "-a", "direct", "-k", 1, "--amend"]
    kill_while_judging(living, monkeypatch, "run", living.save(), *flags)
    assert living.scores() == [("t1", 1, None), ("t2", 1, True)]
    living.run("--amend")
    assert (living.bought(), living.scores()) == ((0, 1), [("t1", 1, True), ("t2", 1, True)])
    assert "has 1 amendment" in living.notes("amended")[0]

    table = living.root / "answers.csv"
    table.write_text("task_id,answer\nt1,5\nt2,102\n")
    kill_while_judging(living, monkeypatch, "import", living.folder, table, "--arm", "humans")
    assert living.scores(arm="humans") == [("t1", 1, None), ("t2", 1, True)]
    living.import_(table.read_text())
    assert (living.bought(), living.scores(arm="humans")) == ((0, 1), [("t1", 1, False), ("t2", 1, True)])
