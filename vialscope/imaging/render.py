"""The one rule that turns a page's values into what a model sees. docs/tasks.md states it."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from vialscope.imaging.depth import Stretch, common_stretch, dilated, extremes, stretch_for
from vialscope.imaging.pages import ImageFile, Page, Pixels, Raster, full_scale, grey_if_colourless

_HIGHEST_LABEL = 63
_HIGHEST_LABEL_BESIDE_WHITE = 15  # masks mark what to ignore with 255
_FLAT_SHARE = 0.8  # of a mask's labelled pixels equal their neighbour
_FEW_LABELLED = 0.1  # of the pixels; among more, noise too has equal neighbours
_VISIBLE_ALPHA = 64
_CONTRAST = 32  # grey levels between a mark and a backdrop that it shows on
_BACKDROPS = {255: "white", 0: "black", 128: "grey", 192: "light grey", 64: "dark grey"}
_UNCHANGED = Stretch(0, 255)


@dataclass(frozen=True)
class Rendering:
    pixels: Pixels  # (height, width) or (height, width, 3), of 8 bits
    stretch: Stretch | None
    notes: tuple[str, ...]  # one for each change


# By page: its depth and shape, and the stretch that it would have alone.
Survey = dict[int, tuple[object, Stretch | None]]


def shared_stretches(file: ImageFile, chosen: Sequence[int], survey: Survey) -> dict[int, Stretch]:
    """For the chosen pages that have others of their channel, so that brightness can be compared.

    Where a file doesn't say which its channels are, the chosen pages of one size count as one channel.
    `survey` is filled in as pages are decoded, for the next call on the same file.
    """
    channels: dict[object, list[int]] = {}
    for index, page in enumerate(file.pages):
        if page.plane or index in chosen:
            channels.setdefault(_channel_of(page), []).append(index)
    groups: dict[object, dict[int, Stretch | None]] = {}
    for channel, members in channels.items():
        if len(members) > 1 and not set(members).isdisjoint(chosen):
            for index in members:
                if index not in survey:
                    raster = file.pages[index].decode()
                    alone = _stretch_of(raster, file.suffix) if raster.values.any() else Stretch(0, 0)
                    survey[index] = (raster.values.dtype, raster.values.shape), alone
                depth, alone = survey[index]
                groups.setdefault((channel, depth), {})[index] = alone
    shared: dict[int, Stretch] = {}
    for group in groups.values():
        found = [stretch for stretch in group.values() if stretch]
        # One 8-bit page that is no mask shows that none is.
        is_stretched = len(found) == len(group) and any(each.high or each.low for each in found)
        shared |= dict.fromkeys(group, common_stretch(found) if is_stretched else _UNCHANGED)
    return shared


def render(raster: Raster, suffix: str, shared: Stretch | None = None) -> Rendering:
    pixels, notes = _through_deep_colormap(raster), list(raster.notes)
    if shared is _UNCHANGED:
        stretch = None if pixels.dtype == np.uint8 else stretch_for(pixels)
    else:
        stretch = shared or _stretch_of(raster, suffix)
    if stretch:
        notes.append(_stretch_note(pixels, stretch))
        pixels = stretch.apply(pixels)
    if raster.colormap is not None:
        notes.append("palette applied")
        if len(raster.colormap) == 256:
            pixels = raster.colormap[pixels[..., 0]]
        pixels = grey_if_colourless(pixels)
    pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels
    if raster.alpha is not None:
        pixels, note = _on_backdrop(pixels, Stretch(0, full_scale(raster.alpha)).apply(raster.alpha))
        notes.append(note)
    return Rendering(pixels, stretch, tuple(notes))


def _channel_of(page: Page) -> object:
    return (page.plane.series, page.plane.channel) if page.plane else (page.size, None)


def _through_deep_colormap(raster: Raster) -> Pixels:
    if raster.colormap is None or len(raster.colormap) == 256:
        return raster.values
    return grey_if_colourless(raster.colormap.take(raster.values[..., 0], axis=0, mode="clip"))


def _stretch_of(raster: Raster, suffix: str) -> Stretch | None:
    if raster.values.dtype != np.uint8:
        return stretch_for(_through_deep_colormap(raster))
    if raster.colormap is not None or raster.alpha is not None or suffix == ".jpg":
        return None
    return _label_stretch(raster.values)


def _label_stretch(values: Pixels) -> Stretch | None:
    """A label mask has flat regions numbered from 0, all of which look black. A dim micrograph has noise."""
    sample = values[::16, ::16]
    if ((sample > _HIGHEST_LABEL) & (sample < 255)).any():
        return None
    grey = functools.reduce(np.maximum, np.moveaxis(values, 2, 0))  # some masks fill only the red channel
    counts = Image.fromarray(grey).histogram()
    labels = np.flatnonzero(counts[:255])
    if len(labels) < 2 or labels[-1] > (_HIGHEST_LABEL_BESIDE_WHITE if counts[255] else _HIGHEST_LABEL):
        return None
    is_mask = _is_flat(grey, (grey > labels[0]) & (grey < 255))
    return Stretch(0, int(labels[-1]) + bool(counts[255])) if is_mask else None


def _is_flat(grey: Pixels, labelled: Pixels) -> bool:
    """Whether the labelled pixels make up regions or, where they are few, lines and dots."""
    enough = _FLAT_SHARE * np.count_nonzero(labelled)
    if np.count_nonzero(labelled[:, 1:] & (grey[:, 1:] == grey[:, :-1])) >= enough:
        return True
    if labelled.mean() > _FEW_LABELLED:
        return False
    rows, columns = np.nonzero(labelled)
    padded = np.pad(grey * labelled, 1)
    steps = [step for step in itertools.product(range(3), repeat=2) if step != (1, 1)]
    around = np.stack([padded[rows + down, columns + across] for down, across in steps])
    own = around == grey[labelled]
    return bool(np.count_nonzero(own.any(axis=0) & (own | (around == 0)).all(axis=0)) >= enough)


def _stretch_note(pixels: Pixels, stretch: Stretch) -> str:
    depth = f"{pixels.itemsize * 8}-bit floats" if pixels.dtype.kind == "f" else f"{pixels.itemsize * 8} bits"
    span = extremes(pixels)
    if stretch.high <= stretch.low:
        return f"shown as mid-grey: {f'every pixel is {span[0]:g}' if span else 'no pixel is a number'}"
    source = "a label mask" if pixels.dtype == np.uint8 else depth
    note = f"stretched from {source}: {stretch.low:g} to {stretch.high:g}"
    if stretch.softness:
        note += ", on an asinh curve"
    if span and (span[0] < stretch.low or span[1] > stretch.high):
        note += f", with outliers clipped (values span {span[0]:g} to {span[1]:g})"
    return note


def _on_backdrop(pixels: Pixels, alpha: Pixels) -> tuple[Pixels, str]:
    """On the first backdrop that none of the marks beside a transparent part would vanish in."""
    visible = alpha >= _VISIBLE_ALPHA
    if not visible.any() or (alpha.max() < 128 and visible.all()):
        return pixels, "transparency ignored, since it would hide the whole image"
    image = Image.fromarray(pixels).convert("RGB")
    outline = visible if visible.all() else visible & dilated(~visible)
    marks = np.asarray(image)[outline]

    def vanishing(level: int) -> int:
        near = (marks > level - _CONTRAST) & (marks < level + _CONTRAST)
        return int(np.count_nonzero(near.all(axis=1)))

    level = min(_BACKDROPS, key=vanishing)
    backdrop = Image.new("RGB", image.size, (level,) * 3)
    backdrop.paste(image, mask=Image.fromarray(alpha))
    return np.asarray(backdrop), f"transparent parts shown as {_BACKDROPS[level]}"
