import json

import pytest

from tests.support.cli import vialscope
from tests.support.study import MODEL, write_tasks


class LivingStudy:
    """Three tasks whose file is edited, and folders that are run on it with `direct`."""

    def __init__(self, root, provider):
        self.root, self.provider = root, provider
        self.tasks = write_tasks(root / "tasks", count=3)
        self.rows = [json.loads(line) for line in self.tasks.read_text().splitlines()]
        self.folder = root / "run"
        self._seen = 0

    def save(self):
        self.tasks.write_text("".join(json.dumps(row) + "\n" for row in self.rows))
        return self.tasks

    def run(self, *flags, into="run", expect=0):
        defaults = {"-m": MODEL, "-a": "direct", "-k": 1}
        unset = [word for flag, value in defaults.items() if flag not in flags for word in (flag, value)]
        return vialscope("run", self.save(), "-o", self.root / into, *unset, *flags, expect=expect)

    def import_(self, text, *flags, name="answers.csv", into="run", expect=0):
        (self.root / name).write_bytes(text.encode())
        arm = [] if "--arm" in flags else ["--arm", "humans"]
        return vialscope("import", self.root / into, self.root / name, *arm, *flags, expect=expect)

    def merge(self, *names, into="merged", flags=(), expect=0):
        folders = [self.root / name for name in names]
        return vialscope("merge", *folders, "-o", self.root / into, *flags, expect=expect)

    def bought(self):
        """The solver's and the judge's requests since this was last asked, less their trials."""
        new, self._seen = self.provider.requests[self._seen :], len(self.provider.requests)
        new = [one for one in new if not one.is_preflight and "bands are in lane 2" not in one.text]
        return sum(not one.wants_json for one in new), sum(one.wants_json for one in new)

    def attempts(self, name="run"):
        return vialscope("export", self.root / name, "--format", "jsonl").lines()

    def scores(self, name="run", arm=None):
        rows = (row for row in self.attempts(name) if arm in (None, row["arm"]))
        return sorted((row["task_id"], row["rollout"], row["correct"]) for row in rows)

    def report(self, *flags, name="run"):
        return vialscope("report", self.root / name, "--format", "json", *flags).json()

    def notes(self, kind, *flags, name="run"):
        return [note["text"] for note in self.report(*flags, name=name)["notes"] if note["kind"] == kind]

    def audit(self, name="run"):
        return vialscope("audit", self.root / name, "--format", "json").json()

    def assert_audit_is_the_bill(self, name="run"):
        total, billed = self.audit(name)["total"], self.provider.total()
        assert (total["calls"], total["input_tokens"], total["output_tokens"]) == (
            len(self.provider.requests),
            billed.input,
            billed.output,
        )

    def files(self, name="run"):
        return {path: path.read_bytes() for path in (self.root / name).rglob("*") if path.is_file()}


@pytest.fixture
def living(tmp_path, provider):
    return LivingStudy(tmp_path, provider)
