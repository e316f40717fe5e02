"""Redraws the viewer's screenshots from a new run of the demo. It needs Chromium on PATH.

make screenshots
python -m docs.screenshots RUN    # from a demo that has been run already
"""

import io
import itertools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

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


def draw(run: Path) -> None:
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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        demo = Path(sys.argv[1]) if sys.argv[1:] else Path(folder, "demo")
        if not demo.exists():
            subprocess.run([sys.executable, "-m", "vialscope", "demo", "-o", demo], check=True)
        draw(demo)
