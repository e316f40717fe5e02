import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps, PngImagePlugin

from tests.support.image_files import COLOURS, DIM, RAMP, saved, tiff
from vialscope.imaging.pages import ImageError
from vialscope.store.images import open_stored, store_pages, store_view


@pytest.mark.parametrize(("kind", "mime"), [("PNG", "png"), ("JPEG", "jpeg"), ("WEBP", "webp")])
@pytest.mark.parametrize("pixels", [RAMP, COLOURS])
def test_a_plain_image_passes_byte_for_byte(blobs, kind, mime, pixels):
    data = saved(pixels, kind)
    view = store_view(data, blobs)
    assert (blobs.get(view.image.blob), view.image.mime, view.file_size, view.notes) == (
        data,
        f"image/{mime}",
        (256, 8),
        (),
    )


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (saved(COLOURS, "BMP"), COLOURS),
        (saved(RAMP, "GIF"), RAMP),
        (saved(COLOURS, "TIFF", compression="tiff_lzw"), COLOURS),
        (saved(Image.fromarray(COLOURS).convert("CMYK"), "TIFF"), COLOURS),
        (saved(Image.fromarray(RAMP > 99), "TIFF", compression="group4"), (RAMP > 99) * 255),
        (saved(Image.fromarray(RAMP > 99), "PNG"), (RAMP > 99) * 255),
        (tiff(np.moveaxis(COLOURS, -1, 0), photometric="rgb", planarconfig="separate"), COLOURS),
        (tiff(RAMP, photometric="miniswhite"), 255 - RAMP),
        (tiff(RAMP, colormap=COLOURS[0].T.astype(np.uint16) * 257), COLOURS),
        (tiff(RAMP, colormap=COLOURS[0].T.astype(np.uint16)), COLOURS),
        (tiff(RAMP // 4, bigtiff=True), RAMP // 4),
        (tiff(DIM), RAMP),
        (tiff(DIM, byteorder=">", compression="lzw", predictor=True), RAMP),
        (tiff(DIM, photometric="miniswhite"), 255 - RAMP),
        (tiff(RAMP.astype(np.int16) - 2000), RAMP),
        (tiff(RAMP.astype(np.uint32) + 10**6), RAMP),
        (tiff(RAMP.astype(np.float32) / 1e6), RAMP),
        (tiff(RAMP.astype(np.float64) * 1e9), RAMP),
        (saved(DIM, "PNG"), RAMP),
        (tiff(COLOURS.astype(np.uint16) + 9, compression="lzw"), COLOURS),
        (imagecodecs.png_encode(COLOURS.astype(np.uint16) + 9), COLOURS),
        (imagecodecs.png_encode(np.dstack([COLOURS, np.full(RAMP.shape, 65535)]).astype(np.uint16)), COLOURS),
    ],
    ids=lambda value: "",
)
def test_what_a_model_sees(seen, data, expected):
    np.testing.assert_array_equal(seen(data), expected)


@pytest.mark.parametrize(
    "data",
    [
        saved(Image.new("RGB", (32, 32), (200, 40, 90)).convert("CMYK"), "JPEG"),
        tiff(np.full((32, 32, 3), (200, 40, 90), np.uint8), compression="jpeg"),
    ],
    ids=["cmyk", "ycbcr"],
)
def test_other_colour_spaces_keep_their_colour(seen, data):
    np.testing.assert_allclose(seen(data)[9, 9], (200, 40, 90), atol=4)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_images_are_turned_as_pillow_would_turn_them(blobs, kind, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    pixels = np.random.default_rng(0).integers(0, 255, (8, 16, 3), np.uint8)
    data = saved(pixels, kind, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    view = store_view(data, blobs)
    image, size = view.image, view.file_size
    assert size == (image.width, image.height) == ((8, 16) if orientation > 4 else (16, 8))
    np.testing.assert_array_equal(open_stored(image, blobs), expected)


STACK = np.stack([RAMP, RAMP[:, ::-1], np.roll(RAMP, 9)])
FRAMES = [Image.fromarray(plane) for plane in STACK]


@pytest.mark.parametrize(
    "data",
    [
        tiff(STACK, photometric="minisblack"),
        tiff(STACK.astype(np.uint16), imagej=True),
        tiff(STACK.astype(np.uint16), imagej=True, truncate=True, byteorder=">"),
        tiff(STACK, photometric="minisblack", truncate=True),
        tiff(STACK.astype(np.uint16), ome=True, photometric="minisblack"),
        tiff(STACK.astype(np.uint16), photometric="minisblack", planarconfig="separate"),
        tiff(np.moveaxis(STACK, 0, -1), photometric="minisblack", planarconfig="contig"),
        tiff(STACK, photometric="minisblack", volumetric=True, tile=(16, 16)),
        saved(FRAMES[0], "GIF", save_all=True, append_images=FRAMES[1:]),
        saved(FRAMES[0], "PNG", save_all=True, append_images=FRAMES[1:]),
        saved(FRAMES[0], "WEBP", save_all=True, append_images=FRAMES[1:], lossless=True),
    ],
    ids=lambda value: "",
)
def test_every_page_becomes_an_image(blobs, data):
    pages = store_pages(data, blobs, "stack")
    assert [(page.page, page.notes[0]) for page in pages] == [(n, f"page {n} of 3") for n in (1, 2, 3)]
    assert {blobs.get(page.original) for page in pages} == {data}
    np.testing.assert_array_equal([open_stored(page.rendered, blobs).convert("L") for page in pages], STACK)
    assert store_view(data, blobs).notes[0] == "page 1 of 3"


@pytest.mark.parametrize("options", [{"photometric": "minisblack"}, {"imagej": True}])
def test_a_stack_that_was_cut_short_loses_no_page_in_silence(blobs, options):
    data = tiff(STACK, **options)
    for end in range(8, len(data) - 40, 97):
        try:
            assert len(store_pages(data[:end], blobs, "stack")) == 3
        except ImageError as error:
            assert "cut short" in str(error)  # noqa: PT017


def png_claiming(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    real = saved(RAMP, "PNG")
    return real[:12] + header + struct.pack(">I", zlib.crc32(header)) + real[33:]


def tiff_claiming(side):
    buffer = io.BytesIO(tiff(RAMP, metadata=None))
    with tifffile.TiffFile(buffer) as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[tag].overwrite(side)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"<svg/>", "not a PNG, JPEG"),
        (saved(RAMP, "PPM"), "not a PNG, JPEG"),
        (b"version https://git-lfs.example/spec/v1", "git lfs pull"),
        (saved(COLOURS, "JPEG")[:-200], "cut short"),
        (saved(COLOURS, "PNG")[:-60], "cut short"),
        (b"II*\0garbage", "damaged"),
        (png_claiming(25_000, 25_000), "500 megapixels"),
        (png_claiming(90_000, 90_000), "500 megapixels"),
        (tiff_claiming(60_000), "500 megapixels"),
        (tiff(np.zeros((1001, 2, 2), np.uint8), photometric="minisblack"), "1,000 pages"),
        (tiff(RAMP.astype(np.complex64)), "not integers or real"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(blobs, data, cause):
    with pytest.raises(ImageError, match=cause):
        store_view(data, blobs)


def test_a_png_with_a_large_profile_or_text_is_read(seen):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", " " * 3_000_000, zip=True)
    text.add_text("Comment", " " * 3_000_000, zip=True)
    np.testing.assert_array_equal(
        seen(saved(COLOURS, "PNG", pnginfo=text, icc_profile=bytes(3_000_000))), COLOURS
    )


@pytest.mark.parametrize("deflated", [False, True])
def test_a_png_s_orientation_in_xmp_is_applied(seen, deflated):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", '<x tiff:Orientation="3"/>', zip=deflated)
    np.testing.assert_array_equal(seen(saved(RAMP, "PNG", pnginfo=text)), RAMP[::-1, ::-1])


@pytest.mark.filterwarnings("error")
def test_the_host_s_limit_on_pixels_is_neither_changed_nor_felt(seen, monkeypatch):
    assert Image.MAX_IMAGE_PIXELS < 10**8
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert seen(saved(COLOURS, "PNG"), box=(0, 0, 200, 8)).shape == (8, 200, 3)


def test_the_digest_follows_the_pixels_alone(blobs):
    def digests(*files):
        return {store_pages(data, blobs, "")[0].digest for data in files}

    turned = (274, "H", 1, 6, True)
    opaque = np.dstack([RAMP] * 3 + [np.full_like(RAMP, 255)])
    grey = digests(
        saved(RAMP, "PNG"), saved(RAMP, "GIF"), saved(opaque, "PNG"), tiff(255 - RAMP, photometric=0)
    )
    deep = digests(
        tiff(DIM), tiff(DIM, byteorder=">"), saved(DIM, "PNG"), tiff(np.rot90(DIM), extratags=[turned])
    )
    assert len(grey) == len(deep) == 1
    assert len(grey | deep | digests(tiff(DIM + 1), saved(RAMP.reshape(16, 128), "PNG"))) == 4
