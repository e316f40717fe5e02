"""Fluorescence fields: nuclei in a counting frame, and cells that carry two reporters."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator, default_rng
from PIL import Image, ImageDraw
from skimage.filters import gaussian

from vialscope.authoring.generate.canvas import font
from vialscope.authoring.generate.cells.blobs import FRAME_LINES, Blob, pick_counted_lines, relief, scatter
from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.sampling import between, new_seed, pick, pick_several
from vialscope.authoring.generate.texture import Colour, Pixels, filled, smooth_noise, to_photograph

FIELD_SIDE = 800
FRAME = (110, 690)
PANEL_SIDE = 520
PANEL_GAP = 6
BLUE, GREEN, MAGENTA = (70, 120, 255), (30, 255, 60), (255, 50, 235)
_TOUCHING = {"easy": 0.0, "medium": 0.15, "hard": 0.3}
_DEBRIS = {"easy": 4, "medium": 14, "hard": 30}


@dataclass(frozen=True)
class FramedField:
    nuclei: dict[str, int]  # by place: on one of the four lines, inside or outside
    difficulty: Difficulty
    seed: int


@dataclass(frozen=True)
class ReporterField:
    reporters: tuple[str, str]
    both: int
    first_only: int
    second_only: int
    neither: int
    difficulty: Difficulty
    seed: int


def sample_frame_count(rng: Generator, difficulty: Difficulty) -> Problem[FramedField]:
    inside = between(rng, *{"easy": (8, 24), "medium": (22, 48), "hard": (45, 80)}[difficulty])
    nuclei = {line: between(rng, 1, 2 if difficulty == "easy" else 4) for line in FRAME_LINES}
    nuclei |= {"inside": inside, "outside": inside // 2}
    counted, ignored = pick_counted_lines(rng)
    question = (
        "Nuclei are stained with DAPI. How many belong to the yellow counting frame? "
        f"Count those inside it and those that cross its {' or '.join(counted)} line, "
        f"but not those that cross its {' or '.join(ignored)} line. "
        "Touching nuclei count separately, and the much smaller specks are debris. "
        "Answer with a whole number."
    )
    answer = inside + sum(nuclei[line] for line in counted)
    return Problem(FramedField(nuclei, difficulty, new_seed(rng)), question, str(answer))


def _lies(place: str, blob: Blob) -> bool:
    """A nucleus that grazes a line or sits on a corner would be a matter of opinion, so it lies nowhere."""
    near, far = FRAME
    depths = {"top": blob.y - near, "left": blob.x - near, "bottom": far - blob.y, "right": far - blob.x}
    clear = 1.2 * blob.radius + 6
    if place == "inside":
        return min(depths.values()) > clear
    if place == "outside":
        return min(depths.values()) < -clear
    return abs(depths.pop(place)) < 0.45 * blob.radius and min(depths.values()) > clear


def stained_nuclei(rng: Generator, side: int, nuclei: list[Blob]) -> Pixels:
    chromatin = 1 + 0.07 * smooth_noise(rng, (side, side), 3) + 0.05 * smooth_noise(rng, (side, side), 8)
    return np.asarray(0.85 * relief(rng, side, nuclei, irregular=0.13, edge=0.3) * chromatin)


def _channel(rng: Generator, signal: Pixels, cells: list[Blob], difficulty: Difficulty) -> Pixels:
    """Add debris, blur and out-of-focus haze."""
    side = len(signal)
    specks = scatter(rng, _DEBRIS[difficulty], side, (1.6, 3.4), lambda _: True, avoid=cells)
    sharp = signal + relief(rng, side, specks, irregular=0.3, edge=0.6)
    haze = (0.08 if difficulty == "hard" else 0.04) * (1 + 0.35 * smooth_noise(rng, signal.shape, side / 3))
    return np.asarray(gaussian(sharp, 0.8) + haze, np.float32)


def tinted(channel: Pixels, colour: Colour) -> Pixels:
    return filled(channel.shape, colour) * channel


def draw_framed_field(field: FramedField) -> Image.Image:
    rng = default_rng(field.seed)
    nuclei: list[Blob] = []
    for place, count in field.nuclei.items():
        touching = _TOUCHING[field.difficulty]
        nuclei += scatter(rng, count, FIELD_SIDE, (12, 16), partial(_lies, place), touching, nuclei)
    dapi = _channel(rng, stained_nuclei(rng, FIELD_SIDE, nuclei), nuclei, field.difficulty)
    image = to_photograph(rng, tinted(dapi, BLUE), 3.5)
    pen = ImageDraw.Draw(image)
    near, far = FRAME
    pen.rectangle((near, near, far, far), outline=(255, 225, 40), width=2)
    pen.rectangle((FIELD_SIDE - 125, FIELD_SIDE - 22, FIELD_SIDE - 25, FIELD_SIDE - 17), fill="white")
    pen.text((FIELD_SIDE - 75, FIELD_SIDE - 27), "50 µm", "white", font(17), "ms")
    return image


def sample_double_positive(rng: Generator, difficulty: Difficulty) -> Problem[ReporterField]:
    low, high = {"easy": (2, 10), "medium": (3, 14), "hard": (5, 18)}[difficulty]
    both = between(rng, low, high)
    first_only, second_only, neither = (between(rng, low, high * 2 // 3) for _ in range(3))
    reporters = pick(rng, ["GFP", "EGFP", "mNeonGreen"]), pick(rng, ["mCherry", "tdTomato", "mScarlet"])
    field = ReporterField(reporters, both, first_only, second_only, neither, difficulty, new_seed(rng))
    question = (
        f"The panels show one field of cells transfected with {reporters[0]} and {reporters[1]}. "
        "How many cells express both? A cell has a DAPI-stained nucleus: ignore anything fluorescent "
        "that has none. Answer with a whole number."
    )
    return Problem(field, question, str(both))


def draw_reporter_field(field: ReporterField) -> Image.Image:
    rng = default_rng(field.seed)
    side = PANEL_SIDE

    def clear_of_edges(blob: Blob) -> bool:
        return 24 < blob.x < side - 24 and 54 < blob.y < side - 24

    total = field.both + field.first_only + field.second_only + field.neither
    cells = scatter(rng, total, side, (14, 17), clear_of_edges, _TOUCHING[field.difficulty])
    cells = pick_several(rng, cells, total)
    # Dead-cell remnants glow in both channels, as a double positive does, but have no nucleus.
    remnant_count = 0 if field.difficulty == "easy" else between(rng, 1, 4)
    remnants = scatter(rng, remnant_count, side, (8, 12), clear_of_edges, avoid=cells)
    first_end = field.both + field.first_only
    expressing = cells[:first_end], cells[: field.both] + cells[first_end : first_end + field.second_only]

    signals = [stained_nuclei(rng, side, [replace(cell, radius=0.6 * cell.radius) for cell in cells])]
    for positives in expressing:
        dimmest = 0.35 if field.difficulty == "hard" else 0.55
        lit = [replace(cell, strength=rng.uniform(dimmest, 0.9)) for cell in positives + remnants]
        # The same seed in both channels gives a double-positive cell one outline.
        bodies = relief(default_rng(field.seed), side, lit, irregular=0.2, edge=0.55)
        signals.append(bodies * (1 + 0.08 * smooth_noise(rng, bodies.shape, 4)))
    planes = [
        tinted(_channel(rng, signal, cells + remnants, field.difficulty), colour)
        for signal, colour in zip(signals, (BLUE, GREEN, MAGENTA), strict=True)
    ]
    panels = dict(zip(("DAPI", *field.reporters), planes, strict=True))
    if field.difficulty == "easy":
        panels["Merge"] = 0.5 * planes[0] + 0.8 * (planes[1] + planes[2])
    return _montage(rng, panels)


def _montage(rng: Generator, panels: dict[str, Pixels]) -> Image.Image:
    columns, rows = (2, 2) if len(panels) == 4 else (3, 1)
    step = PANEL_SIDE + PANEL_GAP
    page = Image.new("RGB", (columns * step - PANEL_GAP, rows * step - PANEL_GAP), "white")
    for index, (name, planes) in enumerate(panels.items()):
        panel = to_photograph(rng, planes, 3.0)
        ImageDraw.Draw(panel).text((10, 6), name, "white", font(20, bold=True))
        page.paste(panel, (index % columns * step, index // columns * step))
    return page
