"""Count blue nuclei inside a yellow frame, and across each of its lines."""

import json
import sys

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import feature, filters, segmentation
from skimage.measure import regionprops


def measure(image: Image.Image, lean: float, careful: bool) -> tuple[dict[str, float], list[int]]:
    red, _, blue = np.asarray(image.convert("RGB"), float).transpose(2, 0, 1)
    yellow = red - blue > 25
    top, bottom = np.flatnonzero(yellow.mean(axis=1) > 0.3)[[0, -1]]
    left, right = np.flatnonzero(yellow.mean(axis=0) > 0.3)[[0, -1]]
    stain = filters.gaussian(np.maximum(blue, red * (red < 200)), 1)
    mask = ndimage.binary_closing(
        stain > lean * filters.threshold_otsu(stain), iterations=2 if careful else 1
    )
    labels = ndimage.label(mask)[0]
    if careful:  # part touching nuclei at their waists
        depth = filters.gaussian(ndimage.distance_transform_edt(mask), 1.5)
        seeds = np.zeros_like(labels)
        peaks = feature.peak_local_max(depth, min_distance=round(18 * lean), threshold_abs=4)
        seeds[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
        labels = segmentation.watershed(-depth, seeds, mask=mask)
    objects = regionprops(labels)
    smallest = np.percentile([each.area for each in objects], 75) / 4
    counts = dict.fromkeys(["inside", "top", "left", "bottom", "right"], 0.0)
    for y1, x1, y2, x2 in [each.bbox for each in objects if each.area > smallest]:
        if y2 > top and y1 < bottom and x2 > left and x1 < right:
            crossed = {"top": y1 < top, "left": x1 < left, "bottom": y2 > bottom, "right": x2 > right}
            counts[next((line for line in crossed if crossed[line]), "inside")] += 1
    return counts, [int(edge) for edge in (left, top, right, bottom)]


if __name__ == "__main__":
    readings, region = measure(Image.open(sys.argv[1]), float(sys.argv[2]), careful=True)
    print(json.dumps({"readings": readings, "region": region}))
