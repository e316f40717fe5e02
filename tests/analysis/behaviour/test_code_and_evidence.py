import json

import pytest

from tests.support.runs import building, png
from vialscope.analysis.behaviour.code import ScriptTracker, code_that_saved, makes_a_crop, runs_ocr
from vialscope.analysis.behaviour.evidence import evidence_seen
from vialscope.records import ToolCall


def bash(command):
    return ToolCall(id="1", name="bash", arguments=json.dumps({"command": command}), command=command)


def tool(name, arguments):
    return ToolCall(
        id="1", name=name, arguments=arguments if isinstance(arguments, str) else json.dumps(arguments)
    )


def ocr_in(*calls, left=""):
    scripts = ScriptTracker(lambda name: left)
    return [runs_ocr(scripts.code_run_by(call)) for call in calls]


READ = "import pytesseract\nprint(pytesseract.image_to_string('crop.png'))"


@pytest.mark.parametrize(
    ("command", "is_ocr"),
    [
        ("tesseract image.png - --psm 7", True),
        ("tesseract --psm 7 /task/crop.PNG stdout", True),
        ("tesseract 'my crop.png' stdout", True),
        ('for f in c*.png; do tesseract "$f" -; done', True),
        ("convert image.png png:- | tesseract stdin stdout", True),
        (f"python3 - <<'EOF'\n{READ}\nEOF", True),
        ("python -c \"import subprocess; subprocess.run(['tesseract', name, '-'])\"", True),
        ("which tesseract", False),
        ("tesseract --version", False),
        ("python -c 'import pytesseract'", False),
        ("cat > answer.txt <<'EOF'\nI ran tesseract image.png on it.\nANSWER: 4\nEOF", False),
        ("echo 'Reading it with tesseract image.png failed. ANSWER: 4' > answer.txt", False),
    ],
)
def test_ocr_is_told_from_talk_of_it(command, is_ocr):
    assert ocr_in(bash(command)) == [is_ocr]


@pytest.mark.parametrize(
    "writing",
    [
        bash(f"cat > read.py <<'EOF'\n{READ}\nEOF"),
        bash(f"cat <<EOF >/task/read.py\n{READ}\nEOF"),
        bash(f"apply_patch <<'PATCH'\n*** Begin Patch\n*** Add File: read.py\n+{READ}\n*** End Patch\nPATCH"),
        tool("Write", {"file_path": "/task/read.py", "content": READ}),
        tool("write", {"filePath": "/task/read.py", "content": READ}),
        tool("apply_patch", f"*** Begin Patch\n*** Add File: read.py\n+{READ}\n*** End Patch"),
    ],
)
def test_a_script_counts_each_time_that_it_runs_and_not_when_it_is_written(writing):
    later = ["python3 read.py", "cat read.py", "cd /task && python -u ./read.py 2", "python other.py"]
    assert ocr_in(writing, *map(bash, later)) == [False, True, False, True, False]


def test_a_script_is_followed_as_it_is_rewritten_or_read_from_the_files_left():
    rewrite = bash("cat > read.py <<'EOF'\nprint(4)\nEOF\npython read.py")
    assert ocr_in(bash(f"cat > read.py <<'EOF'\n{READ}\nEOF\npython read.py"), rewrite) == [True, False]
    assert ocr_in(bash("python read.py"), left=READ) == [True]


@pytest.mark.parametrize(
    ("code", "of_full_size", "is_crop"),
    [
        ("im.crop((1, 2, 30, 40)).save('c.png')", False, True),
        ("im.crop((0, 0, w // 2, h // 2)).resize(im.size).save('c.png')", True, True),
        ("cv2.imwrite('c.png', a[y1:y2, x1:x2])", False, True),
        ("imsave('c.png', a[b[1]:b[3], b[0]:b[2], :])", False, True),
        ("imsave('c.png', a[max(0, y - 9):y + 9, max(0, x - 9):x + 9])", False, True),
        ("imsave('c.png', a[:, 100:200])", False, True),
        ("convert image.png -crop 50x50+10+10 c.png", False, True),
        ("plt.imshow(a); plt.xlim(10, 60); plt.savefig('c.png')", False, True),
        ("imsave('c.png', a[:, :, 0])", False, False),
        ("imsave('c.png', a[::2, ::2, ::-1])", False, False),
        ("imsave('c.png', a[..., :3]); print(names[1:3], x[2:])", False, False),
        ("im.resize((2 * w, 2 * h)).save('c.png')", False, False),
        ("plt.plot(a[:, 10:50].mean(1)); plt.savefig('c.png')", False, False),
        ("a[10:20, 10:20] = 255; imsave('c.png', a)", True, False),
    ],
)
def test_a_crop_is_told_from_a_plot_or_a_whole_image(code, of_full_size, is_crop):
    assert makes_a_crop(code, of_full_size=of_full_size) is is_crop


def test_a_file_is_traced_to_the_code_that_names_it():
    ran = ["im.crop(b).save(f'lane_{n}.png')", "plt.savefig('profile.png')", "ls lane_2.png"]
    assert code_that_saved("/task/lane_2.png", ran) == ran[0]
    assert code_that_saved("profile.png", ran) == code_that_saved(None, ran) == ran[1]
    assert code_that_saved("lane_2.png", ran[2:]) is None


@pytest.mark.parametrize(
    ("regions", "seen"),
    [
        ([(5, 5, 35, 35)], [True, False]),
        ([(0, 0, 20, 40), (18, 0, 40, 40)], [True, False]),
        ([(0, 0, 20, 40), (1, 0, 21, 40)], [False, False]),
        ([(0, 0, 90, 90)], [False, False]),
        ([(0, 0, 50, 50), (50, 50, 100, 100)], [True, True]),
    ],
)
def test_evidence_is_seen_when_zooms_cover_it(tmp_path, regions, seen):
    with building(tmp_path / "run") as run:
        run.task("t", images=[png("t", 100)], evidence=[(10, 10, 30, 30), (60, 60, 80, 80)])
    assert evidence_seen(run.tasks["t"], regions) == seen
