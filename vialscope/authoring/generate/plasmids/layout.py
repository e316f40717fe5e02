"""Where a map's labels go, in pixels from its centre with y downward."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from vialscope.authoring.generate.plasmids.plasmid import Feature, Site, Vector

RING_INNER, RING_OUTER = 242, 274
ELBOW_RADIUS = 288  # a leader runs straight out to here, then turns toward its label
LABEL_HEIGHT = 22
_LABEL_RADIUS = 350
_HIGHEST_LABEL = 405

Point = tuple[float, float]


@dataclass(frozen=True)
class MapLabel:
    subject: Feature | Site
    position: int  # the base that its leader points at
    anchor: Point  # the middle of the label's inner end


def point_at(vector: Vector, position: float, radius: float) -> Point:
    angle = math.tau * position / vector.length
    return radius * math.sin(angle), -radius * math.cos(angle)


def place_labels(vector: Vector, sites: Sequence[Site]) -> list[MapLabel]:
    """Stack the labels down each side in the order of the map, each as near its place as the rest allow."""
    subjects: list[tuple[int, Feature | Site]] = [(site.position, site) for site in sites]
    subjects += [(_leader_position(vector, feature, sites), feature) for feature in vector.features]
    subjects.sort(key=lambda subject: subject[0])
    right = [subject for subject in subjects if subject[0] < vector.length / 2]
    labels = []
    for side, column in ((1, right), (-1, subjects[len(right) :][::-1])):
        stacked = LABEL_HEIGHT * np.arange(len(column))
        wished = np.array([point_at(vector, position, _LABEL_RADIUS)[1] for position, _ in column])
        lowest_start = _HIGHEST_LABEL - LABEL_HEIGHT * (len(column) - 1)
        heights = np.clip(isotonic_regression(wished - stacked).x, -_HIGHEST_LABEL, lowest_start) + stacked
        for (position, subject), y in zip(column, heights, strict=True):
            # A tall ellipse, so that labels at the top and bottom still step sideways.
            x = 14 + _LABEL_RADIUS * math.sqrt(max(0, 1 - (y / (_LABEL_RADIUS + 30)) ** 2))
            labels.append(MapLabel(subject, position, (side * x, float(round(y)))))
    return labels


def is_legible(vector: Vector, labels: Sequence[MapLabel]) -> bool:
    """No leader cuts back over the ring, or runs through the row of another label."""
    elbows = np.array([point_at(vector, label.position, ELBOW_RADIUS) for label in labels])
    anchors = np.array([label.anchor for label in labels])
    paths = elbows[:, None] + np.linspace(0, 1, 40)[:, None] * (anchors - elbows)[:, None]
    x, y = paths[..., 0, None], paths[..., 1, None]
    beyond_anchor = (x - anchors[:, 0]) * np.sign(anchors[:, 0]) > 0
    in_row = (beyond_anchor & (abs(y - anchors[:, 1]) < LABEL_HEIGHT / 2)).any(axis=1)
    np.fill_diagonal(in_row, False)
    return bool(np.hypot(x, y).min() > ELBOW_RADIUS - 2 and not in_row.any())


def _leader_position(vector: Vector, feature: Feature, sites: Sequence[Site]) -> int:
    """Near the middle of the feature, but away from the sites in it."""
    shares = (0.5, 0.4, 0.6, 0.3, 0.7)
    options = [round(feature.start + share * feature.length) % vector.length for share in shares]
    return max(options, key=lambda at: min(0.012, *(vector.apart(at, site.position) for site in sites)))
