"""What a model and a sandbox get of a task's images, and in which frame an answer is read."""

import asyncio
import io
import json
import re

import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin

from tests.support.cli import vialscope
from tests.support.image_files import COLOURS, DIM, saved, spot, tiff, tiff_of_pages
from tests.support.provider.script import Say, ToolUse
from tests.support.study import MODEL, bash, serving, turns, view
from vialscope.agents.attempt.input_files import write_input_files
from vialscope.agents.scaled_question import question_as_shown
from vialscope.records import Question, StoredImage, TaskImage
from vialscope.store.blobs import Blobs
from vialscope.store.folder import open_run
from vialscope.store.images import store_pages, with_digest

CLAUDE = "anthropic/claude-opus-5-5"
LARGE = saved(Image.new("L", (3000, 2000), 90), "PNG")
BOX = {"kind": "box", "question": "Where is the cell? The image is 3000 × 2000 pixels.", "image": "a.png"}
CHANNELS = tiff(
    np.stack([spot(3000), spot(800), spot(7)]),
    ome=True,
    photometric="minisblack",
    metadata={
        "axes": "CYX",
        "Name": "secret",
        "Description": "secret",
        "Channel": {"Name": ["DAPI", "GFP", "secret"]},
        "PhysicalSizeX": 250,
        "PhysicalSizeXUnit": "nm",
        "PhysicalSizeY": 0.25,
    },
)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Returns the requests, and the rows of the export."""

    def go(script, files, tasks, *flags, model=MODEL, judge="rules"):
        for name, data in files.items():
            (tmp_path / name).write_bytes(data)
        rows = (
            json.dumps({"id": f"t{n}", "question": "How many?", "answer": "1"} | t)
            for n, t in enumerate(tasks)
        )
        (tmp_path / "tasks.jsonl").write_text("\n".join(rows))
        with serving(script, monkeypatch) as provider:
            settings = ["-m", model, "-k", 1, "--judge", judge, "--sandbox", "local", *flags]
            vialscope("run", tmp_path / "tasks.jsonl", "-o", tmp_path / "run", *settings)
        with open_run(tmp_path / "run") as store:
            verdicts = {(one.task_id, one.candidate): one for one in store.verdicts()}
            scored = {
                (one.arm, one.task_id): verdicts.get((one.task_id, one.candidate)) for one in store.attempts()
            }
        return [request for request in provider.requests if not request.is_preflight], scored

    return go


def test_a_box_is_read_in_the_frame_that_each_model_was_shown(run):
    script = turns(direct=Say("ANSWER: [1568, 784, 1764, 980]"))
    task = BOX | {"answer": "[2000, 1000, 2250, 1250]"}
    requests, scored = run(
        script, {"a.png": LARGE}, [task], "-a", "direct", "-m", "gpt-5.6-sol", model=CLAUDE
    )

    (request,) = (request for request in requests if request.route == "anthropic")
    assert (request.images[0].width, request.images[0].height) == (2352, 1568)
    assert ("2352 wide and 1568 high" in request.text, "3000" in request.text) == (True, False)
    assert {"claude" in arm: verdict.iou for (arm, _), verdict in scored.items()} == {True: 1, False: 0}


def test_a_prompt_that_gives_only_the_full_size_has_its_boxes_read_in_that(run, tmp_path):
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts/reply_form.md").write_text("ANSWER: a box in an image of {{ size }}")
    box = "[2000, 1000, 2250, 1250]"
    flags = ["-a", "direct", "--prompts", tmp_path / "prompts"]
    (request,), scored = run(
        turns(direct=Say(f"ANSWER: {box}")), {"a.png": LARGE}, [BOX | {"answer": box}], *flags, model=CLAUDE
    )
    assert ("(3000, 2000)" in request.text, [verdict.iou for verdict in scored.values()]) == (True, [1])


def test_boxes_among_the_options_and_in_a_demonstration_are_in_that_frame_too(run):
    options = ["[2000, 1000, 2250, 1250]", "[0, 0, 250, 250]"]
    task = {
        "kind": "choice",
        "question": "Which box holds the cell?",
        "choices": options,
        "answer": options[0],
    }
    other = saved(Image.linear_gradient("L").resize((3000, 2000)), "PNG")
    requests, scored = run(
        turns(direct=Say("ANSWER: [1568, 784, 1764, 980]")),
        {"a.png": LARGE, "b.png": other},
        [task | {"image": "a.png"}, task | {"image": "b.png"}],
        *["-a", "direct", "--variant", "one-shot"],
        model=CLAUDE,
    )
    assert re.search(
        r"Example answer: [AB]\. \[1568, 784, 1764, 980\]", "".join(one.text for one in requests)
    )
    assert not any("2250" in request.text for request in requests)
    assert {verdict.correct for verdict in scored.values()} == {True}


def test_options_that_only_look_like_boxes_stay_and_the_scale_is_told():
    full = StoredImage(blob="", mime="image/png", width=3000, height=2000)
    image = TaskImage(name="", original="", suffix=".png", rendered=full)
    choices = ("[1, 2, 3, 4]", "[2, 1, 4, 3]")
    question = Question(text="In which order are the lanes?", images=(image,), kind="choice", choices=choices)
    shown = question_as_shown(question, [full.replace(width=1500, height=1000)])
    assert shown.choices == choices
    assert "is 3000 × 2000 pixels, and is shown at 1500 × 1000" in shown.text


def test_an_agent_answers_in_the_file_s_pixels(run):
    answer = bash("echo 'ANSWER: [2000, 1000, 2250, 1250]' > answer.txt")
    script = turns(view(box=[500, 0, 3000, 2000]), answer)
    task = BOX | {"answer": "[2000, 1000, 2250, 1250]"}
    requests, scored = run(script, {"a.png": LARGE}, [task], "-a", "loop", model=CLAUDE)

    last = max(requests, key=lambda request: request.turn)
    assert "3000 wide and 2000 high" in last.text
    scale = float(re.search(r"by ([\d.]+) and add \(500, 0\)", last.tool_results[0].text)[1])
    assert last.images[0].width * scale == pytest.approx(2500, abs=2)
    assert [verdict.iou for (arm, _), verdict in scored.items() if arm.endswith("loop")] == [1]


@pytest.mark.parametrize(
    ("model", "noted"), [(CLAUDE, True), ("gemini/gemini-3.8-flash", True), ("gpt-5.6-sol", False)]
)
def test_the_report_says_when_direct_saw_fewer_pixels(run, tmp_path, model, noted):
    run(turns(), {"a.png": LARGE}, [{"image": "a.png"}], "-a", "direct", "-a", "loop", model=model)
    notes = json.loads(vialscope("report", tmp_path / "run", "--format", "json").out)["notes"]
    assert ("fewer_pixels" in {note["kind"] for note in notes}) == noted


def test_thinking_goes_once_an_image_before_it_has_changed(run):
    crops = [ToolUse("view_image", {"path": "image.png", "box": [0, 0, 30 + n, 30]}) for n in range(20)]
    first = Say(reasoning="One.", tool_calls=view().tool_calls)
    script = turns(first, Say(reasoning="Two.", tool_calls=crops), bash("true", reasoning="Three."))
    requests, _ = run(script, {"a.png": LARGE}, [{"image": "a.png"}], "-a", "loop", model=CLAUDE)
    seen = [(request.images[0].width, request.reasoning) for request in requests[1:4]]
    assert seen == [(2352, ["One."]), (2000, []), (2000, ["Three."])]
    assert "2352x1568 is now shown at 2000x1333" in requests[-1].text


def test_a_task_with_more_images_than_the_provider_takes_is_not_scored(tmp_path, monkeypatch):
    (tmp_path / "a.tif").write_bytes(tiff_of_pages(*[DIM] * 9))
    (tmp_path / "tasks.jsonl").write_text(json.dumps({"question": "?", "answer": "1", "image": "a.tif"}))
    with serving(turns(), monkeypatch, strict=True) as provider:
        provider.patch(monkeypatch, "mistral")
        settings = ["-m", "mistral/mistral-medium-3.5", "-a", "direct", "-k", 1, "--judge", "rules"]
        vialscope("run", tmp_path / "tasks.jsonl", "-o", tmp_path / "run", *settings, expect=1)
    with open_run(tmp_path / "run") as store:
        assert [(one.status, "takes 8" in one.detail) for one in store.attempts()] == [("error", True)]


def test_solver_and_judge_are_told_the_channels_and_their_ranges(run):
    solver = turns(bash("echo ANSWER: 2 > answer.txt"), direct=Say("ANSWER: 2"))

    def script(request):
        if not request.wants_json:
            return solver(request)
        return Say(
            json.dumps({"explanation": "No." if request.images else "UNVERIFIABLE:", "equivalent": False})
        )

    tasks = [{"image": "a.tif#1-2", "kind": "open"}]
    requests, _ = run(script, {"a.tif": CHANNELS}, tasks, "-a", "direct", "-a", "loop", judge=MODEL)
    sighted = [request for request in requests if request.images or request.tools]
    assert {(request.wants_json, bool(request.tools)) for request in sighted} == {(0, 0), (0, 1), (1, 0)}
    for request in sighted:
        assert re.search(r"1: channel DAPI;.* 100 to 3100.\n.*2: channel GFP;.* 100 to 900", request.text)
        assert "secret" not in request.text


def captioned(kind):
    text, exif = PngImagePlugin.PngInfo(), Image.Exif()
    text.add_text("Comment", "secret")
    exif[270] = "secret"
    return saved(COLOURS, kind, exif=exif, xmp=b"secret", comment="secret", pnginfo=text)


def test_no_caption_reaches_a_provider(run):
    files = {f"a.{kind}": captioned(kind) for kind in ("png", "jpeg", "webp")}
    requests, _ = run(
        turns(view("image_2.png")), files, [{"images": list(files)}], "-a", "direct", "-a", "loop"
    )
    sent = [image.data for request in requests for image in request.images]
    assert [b"secret" in data for data in sent] == [False] * 5


class Folder(dict):
    task_dir = "/task"

    async def write_file(self, name, data):
        self[name] = data


def laid_out(images, blobs):
    files = Folder()
    layout = asyncio.run(write_input_files(files, blobs, Question(text="?", images=images), None))
    assert not any(b"secret" in data for data in files.values())
    return files, layout


@pytest.fixture
def blobs(tmp_path):
    return Blobs(tmp_path / "blobs")


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "TIFF", "GIF"])
def test_no_caption_reaches_a_sandbox(blobs, kind):
    files, _ = laid_out(store_pages(captioned(kind), blobs, "secret"), blobs)
    assert len(files) == (1 if kind == "PNG" else 2)
    expected = Image.open(io.BytesIO(captioned(kind))).convert("RGB")
    for data in files.values():
        np.testing.assert_array_equal(Image.open(io.BytesIO(data)).convert("RGB"), expected)


@pytest.mark.parametrize(
    "recorded", [{}, {"digest": None, "plane": None, "display_range": None}], ids=["2", "1"]
)
def test_a_sandbox_gets_the_chosen_pages_at_full_depth_with_their_calibration(blobs, recorded):
    images = [page.replace(**recorded) for page in store_pages(CHANNELS, blobs, "", pages=range(1, 3))]
    files, layout = laid_out(images[::-1], blobs)
    with tifffile.TiffFile(io.BytesIO(files["original.tif"])) as original:
        np.testing.assert_array_equal(original.asarray(), [spot(800), spot(3000)])
        assert (original.pages[0].resolution, original.imagej_metadata["unit"]) == ((4, 4), "micron")
    assert [(each.view, each.page) for each in layout.originals] == [
        ("/task/image.png", 1),
        ("/task/image_2.png", 2),
    ]


def test_a_hyperstack_keeps_its_axes_and_steps(blobs):
    stack = np.arange(2 * 3 * 2 * 16, dtype=np.uint16).reshape(2, 3, 2, 4, 4)
    metadata = {
        "axes": "TZCYX",
        "unit": "um",
        "spacing": 1.5,
        "finterval": 30,
        "Info": "secret",
        "note": "secret",
    }
    files, _ = laid_out(
        store_pages(tiff(stack, imagej=True, resolution=(2, 5), metadata=metadata), blobs, ""), blobs
    )
    with tifffile.TiffFile(io.BytesIO(files["original.tif"])) as original:
        np.testing.assert_array_equal(original.asarray(), stack)
        kept = [original.imagej_metadata[name] for name in ("unit", "spacing", "finterval")]
        assert (kept, original.pages[0].resolution) == (["um", 1.5, 30], (2, 5))


def test_a_format_1_run_s_page_numbers_counted_thumbnails(blobs):
    slide = spot(9000, side=256, width=40)
    (image,) = store_pages(tiff_of_pages(slide[::8, ::8], slide, description="secret"), blobs, "")
    recorded = image.replace(page=2, notes=("page 2 of 2",), digest=None)
    files, _ = laid_out([recorded], blobs)
    np.testing.assert_array_equal(tifffile.imread(io.BytesIO(files["original.tif"])), slide)
    assert with_digest(recorded, blobs).digest == image.digest
