import io
import json
import re

import numpy as np
import pytest
from PIL import Image

from tests.support.cli import vialscope
from tests.support.programs import run_once
from tests.support.provider.script import Say
from tests.support.provider.server import MODELS
from tests.support.study import serving


def write_task(folder, sizes, **fields):
    """Red grows with x and green with y, so a pixel tells where it is from. Blue tells the image."""
    for number, (width, height) in enumerate(sizes):
        x, y = np.meshgrid(np.linspace(0, 255, width), np.linspace(0, 255, height))
        pixels = np.dstack([x, y, np.full_like(x, 10 * number)]).astype("uint8")
        Image.fromarray(pixels).save(folder / f"{number}.png", compress_level=1)
    task = {"images": [f"{number}.png" for number in range(len(sizes))], "question": "Where?", "answer": "1"}
    (folder / "tasks.jsonl").write_text(json.dumps(task | fields))
    return folder / "tasks.jsonl"


def pixels_of(image):
    return np.asarray(Image.open(io.BytesIO(image.data))).astype(int)


@pytest.mark.parametrize("model", ["openai/gpt-5.6-sol", MODELS["anthropic"], MODELS["gemini"]])
def test_tiles_show_the_parts_that_the_prompt_names_and_are_enlarged(tmp_path, monkeypatch, model):
    with serving(lambda request: Say("ANSWER: 1"), monkeypatch, strict=True) as provider:
        tasks = write_task(tmp_path, [(400, 300), (200, 100)])
        done = run_once(tasks, tmp_path / "run", "-m", model, "-a", "tiles")
    (request,) = [each for each in provider.requests if not each.is_preflight]
    assert (request.tools, done.attempt.candidate) == ([], "1")
    sizes = [(400, 300), (200, 100), *[(440, 330)] * 4, *[(220, 110)] * 4]
    assert [(image.width, image.height) for image in request.images] == sizes
    boxes = [json.loads(box) for box in re.findall(r"\[\d+, \d+, \d+, \d+\]", request.text)]
    for number, (box, tile) in enumerate(zip(boxes, request.images[2:], strict=True)):
        whole, pixels = pixels_of(request.images[number // 4]), pixels_of(tile)
        assert pixels[0, 0] == pytest.approx(whole[box[1], box[0]], abs=2)
        assert pixels[-1, -1] == pytest.approx(whole[box[3] - 1, box[2] - 1], abs=2)


def test_a_box_on_a_reduced_image_has_one_frame_and_is_scored_in_the_files(tmp_path, monkeypatch):
    tasks = write_task(tmp_path, [(1536, 1536)], kind="box", answer="[200, 200, 600, 400]")
    with serving(lambda request: Say("ANSWER: [100, 100, 300, 200]"), monkeypatch) as provider:
        run_once(tasks, tmp_path / "run", "-m", "openai/gpt-5", "-a", "tiles")
    request = provider.requests[-1]
    assert {image.height for image in request.images} == {768}
    assert "768 wide and 768 high, its tiles are the parts [0, 0, 422, 422]" in request.text
    assert "1536" not in request.text
    assert vialscope("report", tmp_path / "run", "--format", "json").json()["arms"][0]["mean_iou"] == 1


def test_heavy_tiles_leave_the_whole_image_as_direct_sends_it(tmp_path, monkeypatch):
    write_task(tmp_path, [(200, 200)])
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (200, 200, 3), "uint8")).save(
        tmp_path / "0.png"
    )
    model = 'model = "openai/gpt-5"\nimage_limits = { max_request_bytes = 400_000 }'
    (file := tmp_path / "experiment.toml").write_text(f'tasks = "tasks.jsonl"\n[[models]]\n{model}')
    with serving(lambda request: Say("ANSWER: 1"), monkeypatch) as provider:
        run_once(file, tmp_path / "run", "-a", "tiles")
    whole, *tiles = provider.requests[-1].images
    assert (whole.width, len(tiles)) == (200, 4)
    assert all(tile.width < 220 for tile in tiles)
    assert provider.requests[-1].size < 400_000


@pytest.mark.parametrize(("most", "sent"), [(10, 10), (9, 6), (5, None)])
def test_fewer_tiles_go_where_a_request_takes_few_images(tmp_path, monkeypatch, most, sent):
    write_task(tmp_path, [(60, 40)] * 2)
    model = f'model = "openai/gpt-5"\nimage_limits = {{ max_images = {most} }}'
    (file := tmp_path / "experiment.toml").write_text(f'tasks = "tasks.jsonl"\n[[models]]\n{model}')
    with serving(lambda request: Say("ANSWER: 1"), monkeypatch) as provider:
        flags = ["-a", "tiles", "-k", 1, "--judge", "rules", "-o", tmp_path / "run"]
        said = vialscope("run", file, *flags, expect=0 if sent else 2).err
    assert [len(request.images) for request in provider.requests[1:]] == ([sent] if sent else [])
    assert sent or "no room for the tiles" in " ".join(said.split())


def test_a_question_with_no_image_is_asked_with_no_tiles(tmp_path, monkeypatch):
    tasks = write_task(tmp_path, [(60, 40)])
    with serving(lambda request: Say("ANSWER: 1"), monkeypatch) as provider:
        flags = ["-m", MODELS["chat"], "-a", "tiles", "-k", 1, "--judge", "rules", "--variant", "no-image"]
        vialscope("run", tasks, *flags, "-o", tmp_path / "run")
    sent = {len(request.images): "tiles" in str(request.texts) for request in provider.requests[1:]}
    assert sent == {5: True, 0: False}


def test_the_prompt_names_the_right_images_beside_an_example_or_a_close_up(tmp_path, monkeypatch):
    tasks = write_task(tmp_path, [(60, 40)], evidence=[[0, 0, 30, 30]])
    Image.effect_noise((60, 40), 80).save(tmp_path / "noise.png")
    task = json.loads(tasks.read_text())
    tasks.write_text(f"{json.dumps(task)}\n{json.dumps(task | {'images': ['noise.png']})}")
    with serving(lambda request: Say("ANSWER: 1"), monkeypatch) as provider:
        flags = ["-m", MODELS["chat"], "-a", "tiles", "-k", 1, "--judge", "rules", "--limit", 1]
        vialscope(
            "run", tasks, *flags, "--variant", "one-shot", "--variant", "evidence", "-o", tmp_path / "run"
        )
    texts = {len(request.images): request.text for request in provider.requests}
    assert "about the first image above" in texts[5]
    assert "about the first image after the example" in texts[1 + 5]
    assert "The last image before the tiles is a close-up" in texts[2 * 5]
