import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps, PngImagePlugin

from vialscope.imaging.decode import PictureError, as_png, open_picture, store_pages, store_picture

RAMP = np.tile(np.arange(256, dtype=np.uint8), (8, 1))
COLOURS = np.stack([RAMP, RAMP[:, ::-1], RAMP // 2], axis=-1)
DIM = RAMP.astype(np.uint16) * 2 + 100


def saved(image, kind, **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, kind, **options)
    return buffer.getvalue()


def tiff(pixels, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, pixels, **options)
    return buffer.getvalue()


@pytest.fixture
def seen(blobs):
    return lambda data, **options: np.asarray(open_picture(store_picture(data, blobs, **options)[0], blobs))


@pytest.mark.parametrize(("kind", "mime"), [("PNG", "png"), ("JPEG", "jpeg"), ("WEBP", "webp")])
@pytest.mark.parametrize("pixels", [RAMP, COLOURS])
def test_a_plain_image_passes_byte_for_byte(blobs, kind, mime, pixels):
    data = saved(pixels, kind)
    picture, size, notes = store_picture(data, blobs)
    assert (blobs.get(picture.blob), picture.mime, size, notes) == (data, f"image/{mime}", (256, 8), ())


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


@pytest.mark.parametrize(("blemish", "value"), [(np.s_[5, 5], 60000), (np.s_[5:15, 5:105], 65535)])
def test_a_hot_pixel_or_a_scale_bar_does_not_darken_the_specimen(seen, blemish, value):
    pixels = np.full((200, 200), 100, np.uint16)
    pixels[100:, 100:] = 400
    pixels[blemish] = value
    assert seen(tiff(pixels))[[50, 150, 5], [50, 150, 5]].tolist() == [0, 128, 255]


def test_a_mosaic_s_empty_corner_does_not_whiten_the_specimen(seen):
    pixels = np.full((200, 200), 30000, np.uint16)
    pixels[100:, 100:] = 31000
    pixels[:50, :50] = 0
    assert seen(tiff(pixels))[[10, 70, 150], [10, 70, 150]].tolist() == [0, 128, 255]


def test_a_few_bright_spots_stand_out_from_noise(seen):
    pixels = np.random.default_rng(0).normal(100, 4, (300, 300)).astype(np.uint16)
    pixels[50:53, 50:53] = 900
    shown = seen(tiff(pixels))
    assert shown[51, 51] == 255
    assert np.percentile(shown, 99.9) < 160


def test_floats_that_are_not_numbers_leave_the_rest_alone(seen):
    pixels = RAMP.astype(np.float32)
    pixels[0, :3] = np.nan, np.inf, -np.inf
    shown = seen(tiff(pixels))
    np.testing.assert_array_equal(shown[1:], RAMP[1:])
    assert shown[0, :3].tolist() == [0, 255, 0]


def test_a_flat_deep_image_says_so(blobs):
    assert store_picture(tiff(np.full((4, 4), 500, np.uint16)), blobs)[2] == (
        "shown as mid-grey: every pixel is 500",
    )


@pytest.mark.parametrize(
    ("ink", "rest", "shown_ink", "shown_rest"),
    [
        ((0, 0, 0, 255), (0, 0, 0, 0), 0, 255),
        ((255, 255, 255, 255), (255, 255, 255, 0), 255, 0),
        ((200, 200, 200, 0), (10, 10, 10, 0), 200, 10),
    ],
)
def test_transparency_never_hides_the_picture(seen, ink, rest, shown_ink, shown_rest):
    image = Image.new("RGBA", (4, 4), rest)
    image.putpixel((0, 0), ink)
    assert seen(saved(image, "PNG"))[0, :2, 0].tolist() == [shown_ink, shown_rest]


def test_a_transparent_palette_entry_is_white(seen):
    image = Image.new("P", (2, 1))
    image.putpalette([0, 0, 0, 200, 0, 0])
    image.putpixel((1, 0), 1)
    assert seen(saved(image, "GIF", transparency=0)).tolist() == [[[255, 255, 255], [200, 0, 0]]]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_images_are_turned_as_pillow_would_turn_them(blobs, kind, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    pixels = np.random.default_rng(0).integers(0, 255, (8, 16, 3), np.uint8)
    data = saved(pixels, kind, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    picture, size, _ = store_picture(data, blobs)
    assert size == (picture.width, picture.height) == ((8, 16) if orientation > 4 else (16, 8))
    np.testing.assert_array_equal(Image.open(io.BytesIO(as_png(picture, blobs))), expected)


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
    np.testing.assert_array_equal([open_picture(page.rendered, blobs).convert("L") for page in pages], STACK)
    assert store_picture(data, blobs)[2][0] == "page 1 of 3"


def test_a_fourth_stain_is_not_taken_for_transparency(blobs):
    four = np.dstack([DIM, DIM, DIM, DIM[:, ::-1]])
    pages = store_pages(tiff(four, photometric="rgb"), blobs, "four")
    assert pages[3].notes[:2] == ("page 4 of 4", "channel 4 of 4")
    np.testing.assert_array_equal(open_picture(pages[3].rendered, blobs), RAMP[:, ::-1])


def test_sparse_line_art_in_a_tiff_keeps_its_transparency(seen):
    image = Image.new("RGBA", (40, 40))
    image.putpixel((0, 0), (200, 0, 0, 255))
    assert seen(saved(image, "TIFF"))[0, :2].tolist() == [[200, 0, 0], [255, 255, 255]]


def test_a_thumbnail_is_not_a_page_and_is_mentioned(blobs):
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        writer.write(RAMP[::2, ::2], subfiletype=1)
        writer.write(RAMP)
    (page,) = store_pages(buffer.getvalue(), blobs, "slide")
    assert (page.rendered.width, page.notes) == (256, ("reduced copies left out: 1",))


@pytest.mark.parametrize("options", [{"photometric": "minisblack"}, {"imagej": True}])
def test_a_stack_that_was_cut_short_loses_no_page_in_silence(blobs, options):
    data = tiff(STACK, **options)
    for end in range(8, len(data) - 40, 97):
        try:
            assert len(store_pages(data[:end], blobs, "stack")) == 3
        except PictureError as error:
            assert "cut short" in str(error)  # noqa: PT017


def test_a_crop_has_the_whole_image_s_stretch(blobs, seen):
    np.testing.assert_array_equal(seen(tiff(DIM), box=(10, 2, 30, 6)), RAMP[2:6, 10:30])
    picture, size, _ = store_picture(saved(RAMP, "JPEG"), blobs, box=(10, 2, 30, 6))
    assert (picture.width, picture.height, picture.mime, size) == (20, 4, "image/png", (256, 8))


@pytest.mark.parametrize("box", [(0, 0, 257, 8), (-1, 0, 5, 5), (5, 0, 5, 5), (9, 5, 3, 7), (300, 0, 400, 5)])
def test_a_box_outside_the_image_gives_the_size(blobs, box):
    with pytest.raises(PictureError, match="256 × 8"):
        store_picture(saved(RAMP, "PNG"), blobs, box=box)


def test_the_png_for_the_box_carries_no_metadata(blobs):
    text, exif = PngImagePlugin.PngInfo(), Image.Exif()
    text.add_text("Comment", "secret")
    exif[270] = "secret"
    for data in (
        saved(COLOURS, "PNG", pnginfo=text, exif=exif) + b"secret",
        saved(COLOURS, "JPEG", comment="secret", exif=exif, icc_profile=b"secret"),
        tiff(COLOURS, description="secret"),
    ):
        picture = store_picture(data, blobs)[0]
        clean = as_png(picture, blobs)
        opened = Image.open(io.BytesIO(clean))
        np.testing.assert_array_equal(opened, open_picture(picture, blobs))
        assert (b"secret" in data, b"secret" in clean, opened.info) == (True, False, {})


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


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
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
    with pytest.raises(PictureError, match=cause):
        store_picture(data, blobs)


def test_real_micrographs_are_neither_white_nor_black(seen, shared_data):
    files = sorted((shared_data / "micrographs").glob("*.[tT][iI][fF]"))
    assert len(files) == 2
    for file in files:
        background, specimen = np.percentile(seen(file.read_bytes()), [50, 99.9])
        assert background < 80
        assert specimen > background + 60


@pytest.mark.parametrize(
    ("kind", "offset", "fill"),
    [("u2", 0, 65520), ("u2", 0, 16383), ("i4", 0, 65535), ("f4", 0, -9999), ("f4", 20000, 0)],
)
def test_a_scale_bar_or_an_empty_corner_of_any_value_leaves_the_specimen_visible(seen, kind, offset, fill):
    pixels = DIM.astype(kind) + offset
    pixels[0, :100] = fill
    assert np.ptp(seen(tiff(pixels))[1:]) >= 85


@pytest.mark.parametrize(
    ("pages", "widths", "note"),
    [
        ([(RAMP[:, ::4], 1), (RAMP, 0)], [256], "reduced copies left out: 1"),
        ([(RAMP, 0), (RAMP[:, ::2], 1), (RAMP[:, ::4], 1)], [256], "reduced copies left out: 2"),
        ([(RAMP, 0), (RAMP[:, ::-1], 0)], [256, 256], "page 1 of 2"),
    ],
    ids=["under its thumbnail", "pyramid", "second page"],
)
def test_pages_that_hang_under_another_are_not_dropped_in_silence(blobs, pages, widths, note):
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as file:
        for number, (pixels, reduced) in enumerate(pages):
            file.write(pixels, subfiletype=reduced, subifds=None if number else len(pages) - 1)
    stored = store_pages(buffer.getvalue(), blobs, "a.tif")
    assert ([page.rendered.width for page in stored], stored[0].notes) == (widths, (note,))
