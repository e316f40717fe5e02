"""Count pale colonies on one round plate."""

import json
import sys

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import draw, feature, filters


def measure(image: Image.Image, lean: float, careful: bool) -> tuple[dict[str, float], list[int]]:
    grey = np.asarray(image.convert("L"), float)
    height, width = grey.shape
    agar = np.zeros(grey.shape, bool)
    agar[draw.disk((height / 2, width / 2), 0.45 * min(grey.shape))] = True
    mask = agar & (grey > lean * filters.threshold_otsu(grey[agar]))
    depth = filters.gaussian(ndimage.distance_transform_edt(mask), 1)
    if careful:  # a colony is a peak of depth, so touching ones count apart and thin lint not at all
        count = len(feature.peak_local_max(depth, min_distance=5, threshold_abs=2.5))
    else:
        count = ndimage.label(mask)[1]
    y, x = np.unravel_index(ndimage.uniform_filter(depth, width // 5).argmax(), grey.shape)
    reach = width // 6
    busiest = (max(0, x - reach), max(0, y - reach), min(width, x + reach), min(height, y + reach))
    return {"colonies": count}, [int(edge) for edge in busiest]


if __name__ == "__main__":
    readings, region = measure(Image.open(sys.argv[1]), float(sys.argv[2]), careful=True)
    print(json.dumps({"readings": readings, "region": region}))
