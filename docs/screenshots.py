"""Redraws the manual's images: the viewer on a new run of the demo, and generated tasks. It needs Chromium.

make screenshots
python -m docs.screenshots RUN    # from a demo that has been run already
"""

import io
import itertools
import json
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageOps
from playwright.sync_api import Page, sync_playwright

from tests.support.cli import vialscope
from tests.support.runs import loaded
from tests.support.viewing import at, settle, viewer
from vialscope.records import Attempt

IMAGES = Path(__file__).parent / "images"
WIDTH = 1280


def save(page: Page, name: str, height: int) -> None:
    page.set_viewport_size({"width": WIDTH, "height": height})
    settle(page)
    page.evaluate("Promise.all([...document.images].map(image => (image.loading = 'eager', image.decode())))")
    shot = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    path = IMAGES / f"viewer-{name}.png"
    shot.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3, dither=Image.Dither.NONE).save(
        path, optimize=True
    )
    print(f"{path}: {path.stat().st_size // 1000} kB")


def most_zoomed_pair(run: Path) -> tuple[Attempt, Attempt]:
    """A right and a wrong attempt of agents at one task."""
    data = loaded(run)
    results = [each for each in data.results if data.arms[each.attempt.arm].has_tools]

    def zooms(pair: tuple[Attempt, Attempt]) -> tuple[bool, int]:
        right, wrong = (set(each.behaviour.regions if each.behaviour else ()) for each in pair)
        return bool(right - wrong and wrong - right), len(right | wrong)

    pairs = (
        (one.attempt, other.attempt)
        for one, other in itertools.product(results, results)
        if one.correct and other.correct is False and one.attempt.task_id == other.attempt.task_id
    )
    return max(pairs, key=zooms)


def draw_viewer(run: Path) -> None:
    with viewer(run) as (url, _), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(120_000)
        page.goto(url)
        save(page, "overview", 840)
        right, wrong = most_zoomed_pair(run)
        page.goto(at(url, f"/compare?id={right.id}&with={wrong.id}"))
        save(page, "compare", 760)
        page.goto(at(url, f"/attempt?id={right.id}"))
        save(page, "trajectory", 800)


def draw_generated_tasks(folder: Path, side: int = 400) -> None:
    """The top left square of one expert task's image from each domain."""
    vialscope("tasks", "generate", "-o", folder, "--count", 24, "--difficulty", "expert")
    tasks = map(json.loads, (folder / "tasks.jsonl").read_text(encoding="utf-8").splitlines())
    sheet = Image.new("RGB", (4 * side, 2 * side), "white")
    for number, task in enumerate({task["domain"]: task for task in tasks}.values()):
        with Image.open(folder / task["images"][0]) as image:
            tile = ImageOps.fit(image, (side - 8, side - 8), Image.Resampling.LANCZOS, centering=(0, 0))
        sheet.paste(tile, (number % 4 * side + 4, number // 4 * side + 4))
    sheet.save(IMAGES / "generated-tasks.jpg", quality=80, optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        demo = Path(sys.argv[1]) if sys.argv[1:] else Path(folder, "demo")
        if not demo.exists():
            vialscope("demo", "-o", demo)
        draw_viewer(demo)
        draw_generated_tasks(Path(folder, "tasks"))
