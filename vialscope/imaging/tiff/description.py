"""What a TIFF says of its pages: their place in a stack, their channel's name and their calibration."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any
from xml.etree import ElementTree

import numpy as np
from tifffile import TiffFile, TiffPage

from vialscope.imaging.pages import MAX_PAGES, Calibration, Pixels, Plane

_MICRONS = {"pm": 1e-6, "Å": 1e-4, "nm": 1e-3, "µm": 1, "μm": 1, "um": 1, "mm": 1e3, "cm": 1e4, "m": 1e6}
_SECONDS = {"µs": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600}
_IMAGEJ_NUMBERS = ("spacing", "finterval", "fps", "cf", "c0", "c1", "c2", "c3", "c4")
_IMAGEJ_UNITS = ("unit", "yunit", "zunit", "tunit")
_UNIT = re.compile(
    r"([pnumckµμ]|\\u00B5)?m|(nano|micro|milli|centi)?met(er|re)s?|microns?|Å|\\u00C5|angstroms?|inch(es)?"
    r"|pixels?|[mu]?s(ec)?|seconds?|min(utes?)?|h(r|ours?)?|days?",
    re.I,
)
# ImageJ also labels a slice with the name of the file that it came from, which can hold the answer.
_NAME_OF_A_FILE = re.compile(r"\.[a-z][a-z0-9]{1,3}\b|^[czt]:\d|\\", re.I)
_LONGEST_NAME = 60


@dataclass(frozen=True)
class PlaneDescription:
    """Of one plane. It has a name for each of its samples, or one for all, or none."""

    plane: Plane | None = None
    names: tuple[str | None, ...] = ()
    calibration: Calibration | None = None
    colormap: Pixels | None = None


def describe(tiff: TiffFile, count: int) -> dict[int, PlaneDescription]:
    """By the number of the plane in the file, from 0. A description that can't be read says nothing."""
    first = tiff.pages.first
    try:
        if first.is_ome:
            return dict(_from_ome(first.description, count))
        if tiff.is_imagej:
            return dict(_from_imagej(tiff.imagej_metadata or {}, first, count))
        if tiff.is_shaped:
            return dict(_from_series_axes(tiff))
    except (ElementTree.ParseError, ValueError, LookupError, TypeError, ArithmeticError):
        pass
    return {}


def calibration_of(tiff: TiffFile, page: TiffPage) -> Calibration:
    """From the page's own tags, or where a slide scanner or MetaMorph keeps it."""
    if found := re.search(r"\|MPP = (\d*\.?\d+)", tiff.pages.first.description):
        return _in_microns(float(found[1]), float(found[1]))
    stk = (tiff.stk_metadata if tiff.is_stk else None) or {}
    if stk.get("SpatialCalibration") and (unit := _MICRONS.get(stk.get("CalibrationUnits", ""))):
        return _in_microns(stk.get("XCalibration", 0) * unit, stk.get("YCalibration", 0) * unit)
    return _tag_calibration(page)


def _tag_calibration(page: TiffPage) -> Calibration:
    across, down = (page.tags.valueof(name) for name in ("XResolution", "YResolution"))
    if not all(isinstance(each, tuple) and len(each) == 2 and min(each) > 0 for each in (across, down)):
        return Calibration()
    unit = page.resolutionunit if page.resolutionunit in range(1, 6) else 1
    return Calibration((across[0] / across[1], down[0] / down[1]), unit)


def _in_microns(width: float, height: float, **others: float) -> Calibration:
    known: dict[str, float | str] = {name: value for name, value in others.items() if value}
    if not (1e-9 < width < 1e9 and 1e-9 < height < 1e9):
        return Calibration(imagej=known)
    return Calibration((1 / width, 1 / height), imagej={"unit": "micron", **known})


def _from_imagej(
    fields: Mapping[str, Any], first: TiffPage, count: int
) -> Iterator[tuple[int, PlaneDescription]]:
    kept = {name: fields[name] for name in _IMAGEJ_NUMBERS if isinstance(fields.get(name), int | float)}
    for name in _IMAGEJ_UNITS:
        if _UNIT.fullmatch(unit := str(fields.get(name))):
            kept[name] = re.sub("[µμ]", "u", unit).replace("Å", r"\u00C5")  # a TIFF's text is ASCII
    calibration = replace(_tag_calibration(first), imagej=kept)
    channels, slices = fields.get("channels", 1), fields.get("slices", 1)
    labels, tables = fields.get("Labels", []), fields.get("LUTs", [])
    labels = [labels] if isinstance(labels, str) else labels
    tables = [tables] if isinstance(tables, np.ndarray) else tables
    is_coloured = len(tables) == channels and fields.get("mode") != "grayscale"
    for index in range(count):
        channel = index % channels
        alike = set(labels[channel::channels])
        named = _channel_name(alike.pop()) if channels > 1 and len(alike) == 1 else None
        plane = Plane(0, index // channels // slices, index // channels % slices, channel)
        colormap = tables[channel].T if is_coloured else None
        yield index, PlaneDescription(plane, (named,), calibration, colormap)


def _from_series_axes(tiff: TiffFile) -> Iterator[tuple[int, PlaneDescription]]:
    start = 0
    for number, series in enumerate(tiff.series):
        stacked = len(series.shape) - len(series.keyframe.shape)
        axes, shape = series.axes[:stacked], series.shape[:stacked]
        if set(axes) & set("TZC") and math.prod(shape) <= MAX_PAGES:
            for index, place in enumerate(np.ndindex(shape), start):
                at = dict(zip(axes, place, strict=True))
                yield index, PlaneDescription(Plane(number, *(at.get(axis, 0) for axis in "TZC")))
        start += math.prod(shape)


def _from_ome(xml: str, count: int) -> Iterator[tuple[int, PlaneDescription]]:
    """tifffile's series have no channel names, and can't be paired with the XML's images, since they skip
    those that lie in other files.
    """
    root = ElementTree.fromstring(xml)
    for series, pixels in enumerate(root.iterfind("{*}Image/{*}Pixels")):
        channels = pixels.findall("{*}Channel")
        names = [_channel_name(channel.get("Name") or channel.get("Fluor") or "") for channel in channels]
        samples = int(channels[0].get("SamplesPerPixel", 1)) if channels else 1
        axes = pixels.attrib["DimensionOrder"][:1:-1]  # slowest first
        shape = [int(pixels.attrib[f"Size{axis}"]) // (samples if axis == "C" else 1) for axis in axes]
        calibration = _ome_calibration(pixels)
        for block in pixels.findall("{*}TiffData"):
            if block.findtext("{*}UUID", root.get("UUID")) != root.get("UUID"):
                continue  # these planes are in another file
            first = int(np.ravel_multi_index([int(block.get(f"First{axis}", 0)) for axis in axes], shape))
            planes = int(block.get("PlaneCount", 1 if "IFD" in block.attrib else count))
            for offset in range(min(planes, count, math.prod(shape) - first)):
                at = dict(zip(axes, map(int, np.unravel_index(first + offset, shape)), strict=True))
                plane = Plane(series, at["T"], at["Z"], at["C"])
                named = names if shape[axes.index("C")] == 1 else names[at["C"] : at["C"] + 1]
                yield int(block.get("IFD", 0)) + offset, PlaneDescription(plane, tuple(named), calibration)


def _ome_calibration(pixels: ElementTree.Element) -> Calibration | None:
    def measure(name: str, units: Mapping[str, float], default: str) -> float:
        return float(pixels.get(name, 0)) * units.get(pixels.get(f"{name}Unit", default), 0)

    width, height, depth = (measure(f"PhysicalSize{axis}", _MICRONS, "µm") for axis in "XYZ")
    interval = measure("TimeIncrement", _SECONDS, "s")
    found = _in_microns(width, height or width, spacing=depth, finterval=interval)
    return found if found.imagej else None


def _channel_name(written: str) -> str | None:
    name = " ".join(written.split())
    is_name = 0 < len(name) <= _LONGEST_NAME and name.isprintable() and not _NAME_OF_A_FILE.search(name)
    return name if is_name else None
