"""Measures how often an agent's crops are placed rightly, left unplaced, and placed wrongly.

python -m benchmarks.locating FOLDER... [--seed N] [--count N]

Each folder of images gets `count` crops, and a quarter as many of each kind that has no place.
"""

import argparse
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

from PIL import Image

from tests.support.crops import as_a_model_sees, iou, plot_of, random_crop, seeded, textured, tiled
from vialscope.analysis.locating.finder import locate
from vialscope.analysis.locating.pyramid import ImagePyramid

TARGET = 0.9
SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff"}


def trial(view, image, box, seconds):
    started = time.process_time()
    found = locate(view, [ImagePyramid(image)])
    seconds.append(time.process_time() - started)
    return "not located" if found is None else "placed" if box and iou(found.box, box) >= 0.8 else "wrong"


def cases(images, seed, count):
    """A kind, a view, the original to look in, and the true box if there is one."""
    for number in range(count):
        chance, image = seeded(seed, number), images[number % len(images)]
        crop = random_crop(image, chance)
        yield "crops", crop.image, image, crop.box
    for number in range(count // 4):
        chance, image = seeded(seed, "no place", number), images[number % len(images)]
        if others := [other for other in images if other is not image]:
            yield "of another image", random_crop(chance.choice(others), chance).image, image, None
        yield "plots", plot_of(image, chance), image, None
        repeats, view = tiled(image, chance)
        yield "of a repeated pattern", view, repeats, None
        yield "blanks", Image.new("L", (200, 150), chance.randrange(256)), image, None


def measure(name, trials):
    outcomes, seconds = {}, {}
    for kind, view, image, box in trials:
        outcomes.setdefault(kind, Counter())[trial(view, image, box, seconds.setdefault(kind, []))] += 1
    print(name)
    for kind, counts in outcomes.items():
        shares = ", ".join(f"{counts[word]:3} {word}" for word in ("placed", "not located", "wrong"))
        cpu = f"median {statistics.median(seconds[kind]):.2f} s of CPU, most {max(seconds[kind]):.2f}"
        print(f"  {kind:22} of {counts.total():3}: {shares}; {cpu}", flush=True)
    return outcomes["crops"]["placed"] / outcomes["crops"].total()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--count", type=int, default=100)
    asked = parser.parse_args()
    shares = []
    for folder in asked.folders:
        images = [
            as_a_model_sees(path) for path in sorted(folder.iterdir()) if path.suffix.lower() in SUFFIXES
        ]
        shares.append(measure(f"{folder.name}, {len(images)} images", cases(images, asked.seed, asked.count)))
    large = textured(asked.seed, (6000, 4000))
    crops = (random_crop(large, seeded(asked.seed, number)) for number in range(asked.count // 10))
    measure("a synthetic image of 24 megapixels", (("crops", crop.image, large, crop.box) for crop in crops))
    return min(shares) < TARGET


if __name__ == "__main__":
    sys.exit(main())
