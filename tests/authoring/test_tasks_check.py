import json
import os
import shutil
import subprocess
import sys

import numpy as np
import tifffile

from tests.support.cli import vialscope
from tests.support.runs import png
from tests.support.study import write_tasks


def save(folder, rows):
    (folder / "tasks.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def test_the_summary(folder):
    shutil.copy(folder / "a.png", folder / "copy.png")
    tifffile.imwrite(folder / "deep.tif", np.arange(7000, dtype=np.uint16).reshape(70, 100))
    rows = [
        {"image": "a.png", "question": f"Q{n}", "answer": "yes", "choices": ["yes", "no"], "domain": "gels"}
        for n in range(12)
    ]
    rows += [
        {"id": "one", "image": "a.png", "question": "R", "answer": "1", "domain": "(gels)"},
        {"id": "two", "image": "copy.png", "question": "R", "answer": "1", "domain": "(gels)"},
        {"image": "deep.tif", "question": "S", "answer": "3", "kind": "count", "lower": 2, "upper": 4},
    ]
    done = vialscope("tasks", "check", save(folder, rows))
    printed = " ".join(done.out.split())
    for fact in (
        "15 tasks",
        "12 choice, 2 open, 1 count",
        "With a range 1",
        "40 × 30 to 100 × 70",
        "1 stretched from 16 bits",
        "Duplicate tasks one = two",
        "Duplicate files a.png = copy.png",
        "Right option A 12",
        "gels 12 1 yes 100%",
    ):
        assert fact in printed
    for doubt in ("'yes' scores 100% on gels", "is A in 100%", "'gels' and '(gels)'"):
        assert doubt in done.err


def test_outside_text_stays_text(folder):
    text = "[red]\x1b[2J\x9b\u2028µ"
    save(folder, [{"image": "a.png", "question": text, "answer": "x", "domain": text}])
    table, lines = (vialscope("tasks", "check", folder, "--format", form) for form in ("table", "jsonl"))
    assert "[red]" in table.out
    assert not {"\x1b", "\x9b"} & set(table.out + lines.out)
    assert [line["question"] for line in lines.lines()] == [text]


def test_faults_exit_with_2_and_print_no_tasks(folder):
    save(folder, [{"image": "a.png", "question": "Q", "answer": "1"}, {"image": "a.png", "question": "Q"}])
    done = vialscope("tasks", "check", folder, "--format", "jsonl", expect=2)
    assert (done.out, "line 2: has no answer" in done.err) == ("", True)
    assert "does not exist" in vialscope("tasks", "check", folder / "gone.csv", expect=2).err


def test_jsonl_is_utf8_whatever_the_terminal_takes(tmp_path):
    tasks = write_tasks(tmp_path, count=1, question="Size in µm?")
    command = [sys.executable, "-m", "vialscope", "tasks", "check", tasks, "--format", "jsonl"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert json.loads(printed)["question"] == "Size in µm?"


def test_counts_without_a_kind_get_a_hint_and_a_repeated_fault_counts_once(tmp_path):
    (tmp_path / "a.png").write_bytes(png("a"))
    table = tmp_path / "tasks.csv"

    def check(kind, expect=0):
        rows = "".join(f"a.png,How many cells in row {row}?,{row},{kind}\n" for row in range(3))
        table.write_text(f"image,question,answer,kind\n{rows}")
        return " ".join(vialscope("tasks", "check", table, expect=expect).err.split())

    assert "3 of 3 tasks look like counts" in check("")
    assert "look like counts" not in check("count")
    assert "has 1 fault, in 3 places:" in check("tally", expect=2)
