"""Measure the clear zones in a lawn, as shares of the agar's width."""

import json
import sys

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import filters
from skimage.measure import label, regionprops


def measure(image: Image.Image, lean: float, careful: bool) -> tuple[dict[str, float], list[int]]:
    red, green, blue = np.asarray(image.convert("RGB"), float).transpose(2, 0, 1)
    dish = max(regionprops(label(ndimage.binary_fill_holes(red - blue > 15))), key=lambda each: each.area)
    agar = np.zeros(red.shape, bool)
    agar[dish.slice] = dish.image
    grey = filters.gaussian(green, 1)
    threshold = lean * filters.threshold_otsu(grey[agar & (red - blue > 15)])
    inner = ndimage.binary_erosion(agar, iterations=2)
    clear = label(ndimage.binary_fill_holes(inner & (grey < threshold)))
    zones = [zone for zone in regionprops(clear) if zone.area > dish.area / 300]
    zones.sort(key=lambda zone: zone.area)
    # A glance takes in a zone's outer width; care takes the diameter from its area.
    widths = [zone.equivalent_diameter_area if careful else max(zone.image.shape) for zone in zones]
    shares = {
        f"zone {n}": round(width / dish.equivalent_diameter_area, 4) for n, width in enumerate(widths, 1)
    }
    y1, x1, y2, x2 = zones[-1].bbox
    return shares, [x1, y1, x2, y2]


if __name__ == "__main__":
    readings, region = measure(Image.open(sys.argv[1]), float(sys.argv[2]), careful=True)
    print(json.dumps({"readings": readings, "region": region}))
