import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter

import matplotlib
import psutil
import pytest
from PIL import Image

from tests.support.label_layout import text_faults
from vialscope.authoring.generate.canvas import blank_figure, to_image
from vialscope.authoring.generate.domains import DOMAINS, find_domain
from vialscope.authoring.generate.plan import plan, quotas
from vialscope.authoring.generate.write import encode, make_task, useful_workers, write_tasks
from vialscope.cli.app import main
from vialscope.errors import InputError

BLOTTING = [find_domain("blotting")]


def vialscope(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


def generate(folder, *flags):
    return vialscope("tasks", "generate", "-o", folder, *flags)


def tasks_in(folder):
    return [json.loads(line) for line in (folder / "tasks.jsonl").read_text(encoding="utf-8").splitlines()]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("count", "expected"),
    [
        (161, [23, 23, 23, 23, 21, 21, 20, 7]),
        (500, [72, 72, 71, 71, 65, 65, 62, 22]),
        (1, [1, 0, 0, 0, 0, 0, 0, 0]),
    ],
)
def test_quotas_follow_the_benchmark(count, expected):
    assert list(quotas(count, DOMAINS).values()) == expected


def test_quotas_add_up_and_stay_within_one_of_their_share():
    for count in range(1, 400):
        shares = quotas(count, DOMAINS)
        assert sum(shares.values()) == count
        assert all(abs(quota - count * domain.share / 161) < 1 for domain, quota in shares.items())


def test_a_larger_set_holds_the_smaller_and_other_sets_share_no_id():
    small = plan(161, 1, DOMAINS, "medium")
    assert set(small) < set(plan(500, 1, DOMAINS, "medium"))
    assert len({recipe.domain for recipe in small[:16]}) == 8
    others = plan(161, 2, DOMAINS, "medium") + plan(161, 1, DOMAINS, "hard")
    assert len({recipe.id for recipe in small + others}) == 3 * 161


def test_the_command_writes_tasks_that_vialscope_reads(tmp_path, capsys):
    flags = ["--count", 4, "--domain", "Cell_Counting", "--domain", "other", "--domain", "cell-counting"]
    assert generate(tmp_path, *flags, "--difficulty", "Easy") == 0
    printed = capsys.readouterr()
    assert printed.out == f"{tmp_path / 'tasks.jsonl'}\n"
    assert "4/4" in printed.err
    tasks = tasks_in(tmp_path)
    assert Counter(task["domain"] for task in tasks) == {"cell counting": 3, "other": 1}
    assert all(task["tags"] == [task["category"], "easy", "synthetic"] for task in tasks)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["images", "tasks.jsonl"]
    assert vialscope("tasks", "check", tmp_path, "--format", "jsonl") == 0
    read_back = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    for key in ("id", "question", "answer", "lower", "upper", "kind", "domain"):
        assert [task.get(key) for task in read_back] == [task.get(key) for task in tasks]


def test_every_kind_gives_the_same_bytes_whatever_the_workers_hash_seed_and_matplotlibrc(
    tmp_path, monkeypatch
):
    recipes = list({recipe.kind_name: recipe for recipe in plan(161, 3, DOMAINS, "easy")}.values())
    assert len(recipes) == sum(len(domain.kinds()) for domain in DOMAINS)
    write_tasks(recipes, tmp_path / "here")
    (tmp_path / "matplotlibrc").write_text("font.family: serif\ntext.color: red\nlines.linewidth: 9\n")
    monkeypatch.setenv("MATPLOTLIBRC", str(tmp_path / "matplotlibrc"))
    monkeypatch.setenv("PYTHONHASHSEED", "12345")
    write_tasks(recipes[::-1], tmp_path / "workers", workers=2)
    assert tasks_in(tmp_path / "here") == tasks_in(tmp_path / "workers")[::-1]
    assert contents(tmp_path / "here" / "images") == contents(tmp_path / "workers" / "images")
    for path in (tmp_path / "here" / "images").iterdir():
        with Image.open(path) as image:
            image.load()
            assert all(key.startswith("jfif") for key in image.info)
            assert image.convert("L").entropy() > 0.1


def test_another_seed_gives_other_tasks():
    first, second = (plan(6, seed, BLOTTING, "easy")[0] for seed in (0, 6))
    assert first.kind_name == second.kind_name
    assert make_task(first).image != make_task(second).image


@pytest.mark.parametrize("photograph", [False, True])
def test_metadata_is_left_out(photograph):
    image = Image.new("RGB", (8, 8))
    image.info |= {"comment": b"answer", "icc_profile": b"answer"}
    saved = encode(image, photograph)
    assert b"answer" not in saved
    assert "icc_profile" not in Image.open(io.BytesIO(saved)).info


@pytest.mark.parametrize("mine", ["tasks.jsonl", "images/gel.png"])
def test_a_users_files_are_never_replaced(tmp_path, mine, capsys):
    (tmp_path / mine).parent.mkdir(exist_ok=True)
    (tmp_path / mine).write_text("mine")
    before = contents(tmp_path)
    assert generate(tmp_path) == 2
    assert "already exists" in capsys.readouterr().err
    assert generate(tmp_path / mine) == 2
    assert "is a file" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_nor_is_a_file_that_appears_meanwhile(tmp_path):
    mine = tmp_path / "tasks.jsonl"
    with pytest.raises(InputError, match="already exists"):
        write_tasks(plan(1, 0, BLOTTING, "easy"), tmp_path, on_task=lambda: mine.write_text("mine"))
    assert list(contents(tmp_path).values()) == [b"mine"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--domain", "gels"], "blotting"),
        (["--count", 0], "--count"),
        (["--count", 10**9], "100000"),
        (["--seed", -1], "--seed"),
        (["--difficulty", "brutal"], "medium"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(tmp_path, capsys, flags, message):
    assert generate(tmp_path / "out", *flags) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_without_the_extra_it_is_named_and_three_domains_still_work(tmp_path):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['Bio', 'flowutils', 'pycirclize', 'rdkit']));"
        "from vialscope.cli.app import main; main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", script, "tasks", "generate", "-o", tmp_path / "out", "--count", "7"]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert refused.returncode == 2
    assert "pip install '.[generate]'" in refused.stderr
    assert not (tmp_path / "out").exists()
    subprocess.run([*command, "--domain=blotting", "--domain=cell-counting", "--domain=other"], check=True)
    assert len({task["domain"] for task in tasks_in(tmp_path / "out")}) == 3


def a_long_command(folder):
    command = [sys.executable, "-m", "vialscope", "tasks", "generate", "--domain=blotting", "--count=5000"]
    return subprocess.Popen([*command, "-o", folder], stderr=subprocess.PIPE, start_new_session=True)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_leaves_no_tasks_and_no_workers(tmp_path, stop):
    with a_long_command(tmp_path) as run:
        while not any(tmp_path.rglob("*.jpg")):
            assert run.poll() is None
            time.sleep(0.05)
        workers = psutil.Process(run.pid).children()
        (os.killpg if stop == signal.SIGINT else os.kill)(run.pid, stop)
        _, errors = run.communicate(timeout=60)  # the pipe closes only when the last worker has gone
    assert not (tmp_path / "tasks.jsonl").exists()
    assert workers or psutil.cpu_count() == 1
    if stop == signal.SIGINT:
        assert (run.returncode, list(tmp_path.iterdir())) == (130, [])
        assert b"Traceback" not in errors


@pytest.mark.skipif(useful_workers(5000) == 1, reason="one core gets no workers")
def test_ctrl_c_is_kept_from_a_worker_that_is_still_starting(tmp_path):
    with a_long_command(tmp_path) as run:
        while not any(tmp_path.rglob("*.jpg")):
            assert run.poll() is None, run.stderr.read()
            for child in psutil.Process(run.pid).children():
                with contextlib.suppress(psutil.Error):
                    if "--multiprocessing-fork" in child.cmdline():
                        child.send_signal(signal.SIGINT)
            time.sleep(0.01)
        os.killpg(run.pid, signal.SIGINT)
        _, errors = run.communicate(timeout=60)
    assert (run.returncode, b"Traceback" in errors) == (130, False)


def test_a_figure_has_the_size_asked_for_and_leaves_the_users_settings_alone():
    with matplotlib.rc_context({"text.color": "red"}):
        with blank_figure(603, 407) as figure:
            figure.text(0.5, 0.5, "black")
            image = to_image(figure)
        assert matplotlib.rcParams["text.color"] == "red"
    assert (image.size, image.getextrema()[0]) == ((603, 407), (0, 255))


def test_text_faults_are_found_but_slanted_neighbours_are_not_faults():
    with blank_figure(600, 400) as figure:
        figure.add_subplot().plot([0, 1.13])
        figure.text(0.5, 0.5, "slanted label", rotation=45)
        figure.text(0.55, 0.5, "its neighbour", rotation=45)
        assert text_faults(figure) == []
        figure.text(0.2, 0.2, "under")
        figure.text(0.21, 0.2, "over")
        figure.text(0.99, 0.5, "outside")
        assert text_faults(figure) == ["'outside' leaves the page", "'under' overlaps 'over'"]
