"""Taking captions, comments, profiles and thumbnails out of a file without encoding its pixels again.

Any of them could hold a task's answer, a patient's name or a place. Only listed parts are kept.
"""

import re
import struct
import zlib
from collections.abc import Iterator

from PIL import PngImagePlugin

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_PNG_PIXELS = {b"IHDR", b"PLTE", b"tRNS", b"pHYs", b"IDAT"}
_PNG_FRAMES = {b"acTL", b"fcTL", b"fdAT"}
_PNG_ORIENTATION_TEXT = re.compile(
    rb"(?:XML:com\.adobe\.xmp|Raw profile type exif)\0(?:(?P<deflated>\x01\0[^\0]*\0[^\0]*\0|\0(?=x)))?"
)

_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_JPEG_END, _JPEG_SCAN, _JFIF, _ADOBE = 0xD9, 0xDA, 0xE0, 0xEE  # metadata has the markers from JFIF up

_WEBP_PIXELS = {b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ANIM", b"ANMF"}
_WEBP_PIXEL_FLAGS = 0b0001_0010  # alpha and animation; the others announce metadata


def without_metadata(data: bytes) -> bytes:
    """Of a PNG, JPEG or WebP that is known to decode."""
    if data.startswith(_PNG_SIGNATURE):
        kept = (chunk for name, chunk in _png_chunks(data) if name in _PNG_PIXELS)
        return b"".join([_PNG_SIGNATURE, *kept, _PNG_END])
    if data.startswith(b"RIFF"):
        body = b"".join([b"WEBP", *_webp_pixels(data)])
        return b"RIFF" + struct.pack("<I", len(body)) + body
    return b"".join([b"\xff\xd8", *_jpeg_pixels(data), b"\xff\xd9"])


def png_for_decoding(png: bytes) -> bytes:
    """Its frames, after whatever may give their orientation. Pillow refuses a large profile or text."""
    frames, orientation = [], []
    for name, chunk in _png_chunks(png):
        if name in _PNG_PIXELS or name in _PNG_FRAMES:
            frames.append(chunk)
        elif name == b"eXIf" or (name in (b"tEXt", b"zTXt", b"iTXt") and _can_hold_orientation(chunk[8:-4])):
            orientation.append(chunk)
    return b"".join([_PNG_SIGNATURE, *frames[:1], *orientation, *frames[1:], _PNG_END])


def _can_hold_orientation(text: memoryview) -> bool:
    found, limit = _PNG_ORIENTATION_TEXT.match(text), PngImagePlugin.MAX_TEXT_CHUNK
    if found and found["deflated"]:
        return len(zlib.decompressobj().decompress(text[found.end() :], limit)) < limit
    return bool(found) and len(text) < limit


def _png_chunks(png: bytes) -> Iterator[tuple[bytes, memoryview]]:
    at = len(_PNG_SIGNATURE)
    while at < len(png) and (name := png[at + 4 : at + 8]) != b"IEND":
        end = at + 12 + int.from_bytes(png[at : at + 4], "big")
        if end > len(png) and name == b"IDAT":
            raise EOFError("some of its pixels are missing")
        yield name, memoryview(png)[at:end]
        at = end


def _jpeg_pixels(jpeg: bytes) -> Iterator[bytes]:
    at = 2
    while (found := _JPEG_MARKER.search(jpeg, at)) and (marker := found[0][1]) != _JPEG_END:
        start = found.start()
        at = start + 2 + int.from_bytes(jpeg[start + 2 : start + 4], "big")
        body = jpeg[start + 4 : at]
        if marker == _JPEG_SCAN:
            following = _JPEG_MARKER.search(jpeg, at)
            at = following.start() if following else len(jpeg)
        # These two say how the colours are coded.
        if marker == _JFIF and body.startswith(b"JFIF\0"):
            yield b"\xff\xe0\0\x10" + body[:12].ljust(14, b"\0")
        elif marker == _ADOBE and body.startswith(b"Adobe"):
            yield b"\xff\xee\0\x0e" + body[:12].ljust(12, b"\0")
        elif marker < _JFIF:
            yield jpeg[start:at]


def _webp_pixels(webp: bytes) -> Iterator[bytes]:
    at, end = 12, min(len(webp), 8 + int.from_bytes(webp[4:8], "little"))
    while at < end:
        size = int.from_bytes(webp[at + 4 : at + 8], "little")
        chunk = webp[at : (at := at + 8 + size + size % 2)]
        if chunk[:4] == b"VP8X":
            yield chunk[:8] + bytes([chunk[8] & _WEBP_PIXEL_FLAGS]) + chunk[9:]
        elif chunk[:4] in _WEBP_PIXELS:
            yield chunk
