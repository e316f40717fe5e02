"""Seeded images of the kinds that agents make in their own code, with where each one came from."""

import io
import math
import random
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageEnhance, ImageOps

from vialscope.grader.rules.box import Box
from vialscope.store.blobs import Blobs
from vialscope.store.images import open_stored, store_view

FILTERS = [
    Image.Resampling.LANCZOS,
    Image.Resampling.BICUBIC,
    Image.Resampling.BILINEAR,
    Image.Resampling.NEAREST,
]


@dataclass
class Crop:
    image: Image.Image
    box: tuple[int, int, int, int]
    how: str


def as_a_model_sees(path):
    with tempfile.TemporaryDirectory() as scratch:
        blobs = Blobs(Path(scratch))
        return open_stored(store_view(path.read_bytes(), blobs).image, blobs)


def iou(one, other):
    return Box(*one).iou(Box(*other))


def stretched(image):
    pixels = np.asarray(image, float)
    low, high = np.percentile(pixels, [2, 98])
    return Image.fromarray(np.uint8(np.clip((pixels - low) / max(1, high - low), 0, 1) * 255))


def through_jpeg(image, quality):
    data = io.BytesIO()
    image.save(data, "JPEG", quality=quality)
    return Image.open(data)


def gamma(image, power):
    return Image.fromarray(np.uint8(np.round(255 * (np.asarray(image) / 255) ** power)))


TONES = {
    "plain": lambda image, chance: image,
    "stretched": lambda image, chance: stretched(image),
    "autocontrast": lambda image, chance: ImageOps.autocontrast(image, cutoff=chance.choice([0, 1, 2])),
    "contrast": lambda image, chance: ImageEnhance.Contrast(image).enhance(chance.uniform(1.3, 2.5)),
    "gamma": lambda image, chance: gamma(image, chance.choice([0.4, 0.5, 0.7, 1.5, 2])),
}


def between(chance, low, high):
    return math.exp(chance.uniform(math.log(low), math.log(high)))


def random_crop(image, chance):
    """Anywhere, background included: from 48 pixels to 70% of the image a side, in shapes up to 2:1."""
    side, shape = between(chance, 48, 0.7 * min(image.size)), between(chance, 0.5, 2) ** 0.5
    width, height = min(image.width, round(side * shape)), min(image.height, round(side / shape))
    x, y = chance.randint(0, image.width - width), chance.randint(0, image.height - height)
    box = (x, y, x + width, y + height)
    scalings = {
        "whole zoom": chance.choice([1, 2, 3, 4]),
        "any zoom": between(chance, 1, 6),
        "reduced": max(48 / side, chance.uniform(0.4, 0.9)),
        "reshaped": between(chance, 1, 4),
    }
    scaling = chance.choice(list(scalings))
    zoom = min(scalings[scaling], 1600 / side)
    size = (round(side * zoom),) * 2 if scaling == "reshaped" else (round(width * zoom), round(height * zoom))
    tone = chance.choice(list(TONES))
    made = TONES[tone](image.crop(box).resize(size, chance.choice(FILTERS)), chance)
    how = [scaling, tone]
    if chance.random() < 0.25:
        made, how = made.convert("L"), [*how, "grey"]
    if chance.random() < 0.25:
        made, how = through_jpeg(made, chance.randint(70, 95)), [*how, "JPEG"]
    return Crop(made, box, ", ".join(how))


def plot_of(image, chance):
    """A histogram, a profile, or the image inside axes."""
    figure = Figure(figsize=(chance.uniform(4, 7), chance.uniform(3, 5)), dpi=80)
    axes, pixels = figure.add_subplot(), np.asarray(image.convert("L"))
    match chance.randrange(3):
        case 0:
            axes.stairs(np.bincount(pixels.ravel()), fill=True)
        case 1:
            axes.plot(pixels[chance.randrange(len(pixels))])
        case 2:
            axes.imshow(pixels, cmap="gray")
    data = io.BytesIO()
    figure.savefig(data, format="png")
    return Image.open(data).convert("RGB")


def tiled(image, chance):
    """An original that repeats one part of `image`, and a crop from inside one repeat."""
    side = chance.randint(100, 200)
    x, y = chance.randint(0, image.width - side), chance.randint(0, image.height - side)
    part = image.crop((x, y, x + side, y + side))
    repeats = Image.new(image.mode, (side * chance.randint(2, 4), side * chance.randint(1, 3)))
    for left in range(0, repeats.width, side):
        for top in range(0, repeats.height, side):
            repeats.paste(part, (left, top))
    return repeats, random_crop(part, chance).image


def textured(seed, size=(640, 480)):
    """An image with detail at every scale, and no two parts alike."""
    noise = np.random.default_rng(seed)
    layers = [
        np.asarray(
            Image.fromarray(noise.integers(0, 256, (size[1] // cell, size[0] // cell, 3), np.uint8)).resize(
                size, Image.Resampling.BICUBIC
            ),
            np.float32,
        )
        * weight
        for cell, weight in ((64, 0.5), (16, 0.35), (4, 0.15))
    ]
    return Image.fromarray(np.uint8(sum(layers)))


def seeded(*parts):
    return random.Random(" ".join(map(str, parts)))
