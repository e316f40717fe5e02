import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps, PngImagePlugin

from tests.support.image_files import COLOURS, DIM, RAMP, saved, spot, tiff, tiff_of_pages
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
    assert store_view(tiff(np.full((4, 4), 500, np.uint16)), blobs).notes == (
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
def test_transparency_never_hides_the_image(seen, ink, rest, shown_ink, shown_rest):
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


def test_a_fourth_stain_is_not_taken_for_transparency(blobs):
    four = np.dstack([DIM, DIM, DIM, DIM[:, ::-1]])
    pages = store_pages(tiff(four, photometric="rgb"), blobs, "four")
    assert pages[3].notes[:2] == ("page 4 of 4", "channel 4 of 4")
    np.testing.assert_array_equal(open_stored(pages[3].rendered, blobs), RAMP[:, ::-1])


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
        except ImageError as error:
            assert "cut short" in str(error)  # noqa: PT017


def test_a_crop_has_the_whole_image_s_stretch(blobs, seen):
    np.testing.assert_array_equal(seen(tiff(DIM), box=(10, 2, 30, 6)), RAMP[2:6, 10:30])
    view = store_view(saved(RAMP, "JPEG"), blobs, box=(10, 2, 30, 6))
    image, size = view.image, view.file_size
    assert (image.width, image.height, image.mime, size) == (20, 4, "image/png", (256, 8))


@pytest.mark.parametrize("has_room", [True, False])
def test_later_crops_of_a_file_are_as_its_first(blobs, seen, monkeypatch, tmp_path, has_room):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path if has_room else tmp_path / "missing"))
    pixels = np.random.default_rng(int(has_room)).integers(0, 256, (40, 60, 3), np.uint8)
    for left in (0, 7, 30):
        crop = seen(saved(pixels, "PNG"), box=(left, 5, left + 20, 40))
        np.testing.assert_array_equal(crop, pixels[5:, left : left + 20])
    first, second = (store_view(tiff(DIM + has_room), blobs, box=(10, 2, 30, 6)) for _ in range(2))
    assert first == second
    assert "stretched" in second.notes[0]


@pytest.mark.parametrize("box", [(0, 0, 257, 8), (-1, 0, 5, 5), (5, 0, 5, 5), (9, 5, 3, 7), (300, 0, 400, 5)])
def test_a_box_outside_the_image_gives_the_size(blobs, box):
    with pytest.raises(ImageError, match="256 × 8"):
        store_view(saved(RAMP, "PNG"), blobs, box=box)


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


def blot(background):
    pixels = background + np.random.default_rng(0).normal(0, 10, (600, 800))
    y, x = np.mgrid[:600, :800]
    for column, height in ((200, 2000), (400, 8000), (600, 30000)):
        pixels += height * np.exp(-((x - column) ** 2) / 18 - (y - 300) ** 2 / 4)
    return pixels.astype(np.uint16)


def test_sparse_bands_keep_their_proportions(seen):
    np.testing.assert_allclose(seen(tiff(blot(500)))[300, [200, 400, 600]], [17, 68, 255], atol=2)


def test_sparse_bands_on_an_uneven_ground_differ_and_so_does_the_ground(blobs, seen):
    data = tiff(blot(np.linspace(500, 900, 600)[:, None]))
    shown = seen(data).astype(int)
    assert np.diff([shown[0, 0], shown[599, 0], *shown[300, [200, 400, 600]]]).min() > 25
    assert not store_pages(data, blobs, "")[0].display_range.linear


def test_smoothed_lettering_does_not_darken_the_specimen(seen):
    pixels = spot(300, side=600, at=(300, 300), width=90)
    pixels[10:15, 10:60] = 30000
    pixels[11:14, 11:59] = 65535
    assert seen(tiff(pixels))[300, 300] > 120


BLEACHING = np.stack([spot(4000), spot(2000), spot(1000)])


@pytest.mark.parametrize(
    "data",
    [
        tiff(BLEACHING, imagej=True, metadata={"axes": "TYX"}),
        tiff(BLEACHING, ome=True, photometric="minisblack", metadata={"axes": "ZYX"}),
        tiff(BLEACHING.astype(np.float32), photometric="minisblack"),
        tiff_of_pages(*BLEACHING),
    ],
    ids=["imagej", "ome", "floats", "undescribed"],
)
def test_the_pages_of_one_channel_share_a_range(all_seen, data):
    np.testing.assert_allclose([page[32, 32] for page in all_seen(data)], [255, 128, 64], atol=1)


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"axes": "TCYX", "Labels": ["DAPI", "GFP"] * 3}},
        {"ome": True, "metadata": {"axes": "TCYX", "Channel": {"Name": ["DAPI", "GFP"]}}},
    ],
    ids=["imagej", "ome"],
)
def test_each_channel_has_its_name_and_its_own_range(blobs, all_seen, options):
    data = tiff(np.stack([BLEACHING, BLEACHING // 10], axis=1), **options)
    pages = store_pages(data, blobs, "")
    assert [page.plane for page in pages[1:3]] == ["channel GFP, time point 1", "channel DAPI, time point 2"]
    assert [page.display_range.high for page in pages] == [4100, 410] * 3
    (alone,) = all_seen(data, pages=range(5, 6))
    assert alone[32, 32] == 64


def test_an_ome_stack_s_order_is_followed(blobs):
    metadata = {"axes": "CZYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    data = tiff(np.stack([BLEACHING, BLEACHING // 10]), ome=True, photometric="minisblack", metadata=metadata)
    assert store_pages(data, blobs, "")[3].plane == "channel GFP, z slice 1"


def test_a_slice_s_file_name_is_no_channel_name(blobs):
    metadata = {"axes": "CYX", "Labels": ["mutant_w1.tif", "c:2/2 - mutant"]}
    pages = store_pages(tiff(BLEACHING[:2], imagej=True, metadata=metadata), blobs, "")
    assert [page.plane for page in pages] == [None, None]


SLIDE = spot(50000, side=256, at=(90, 150), width=30)
THUMBNAIL = np.dstack([(SLIDE[::8, ::8] // 257).astype(np.uint8)] * 3)


@pytest.mark.parametrize(
    ("data", "widths"),
    [
        (tiff_of_pages(THUMBNAIL, SLIDE), [256]),
        (tiff_of_pages(SLIDE, THUMBNAIL, SLIDE[::4, ::4]), [256]),
        (tiff_of_pages(SLIDE, THUMBNAIL[:9], description="Aperio Image Library\n|MPP = 0.5"), [256]),
        (tiff_of_pages(SLIDE, THUMBNAIL[::-1]), [256, 32]),
    ],
    ids=["thumbnail first", "pyramid", "slide with its label", "another image"],
)
def test_reduced_copies_with_no_flag_are_left_out(all_seen, data, widths):
    assert [page.shape[1] for page in all_seen(data)] == widths


@pytest.mark.parametrize(("kind", "noise"), [(np.uint8, 0), (np.uint16, 0), (np.uint8, 9)])
def test_a_saturated_fourth_stain_is_a_channel(all_seen, kind, noise):
    stains = np.random.default_rng(0).integers(0, noise + 1, (20, 80, 4)).astype(kind)
    for channel, level in enumerate([200, 200, 200, np.iinfo(kind).max]):
        stains[2:18, channel * 20 + 2 : channel * 20 + 18, channel] = level
    shown = all_seen(tiff(stains, photometric="rgb", extrasamples=["unassalpha"]))
    assert [page[10, 10::20].argmax() for page in shown] == [0, 1, 2, 3]


def test_a_cut_out_keeps_its_transparency(all_seen):
    alpha = np.where(RAMP < 128, 255, 0).astype(np.uint8)
    (shown,) = all_seen(tiff(np.dstack([COLOURS, alpha]), photometric="rgb", extrasamples=["unassalpha"]))
    assert shown[0, [0, 200]].tolist() == [[0, 255, 0], [255, 255, 255]]


def test_a_16_bit_colour_map_is_applied(seen):
    inverted = np.tile(np.arange(65535, -1, -1, dtype=np.uint16), (3, 1))
    np.testing.assert_array_equal(seen(tiff(DIM, photometric="palette", colormap=inverted)), 255 - RAMP)


def test_imagej_s_lookup_tables_are_applied(all_seen):
    tables = [np.outer(colour, np.arange(256)).astype(np.uint8) for colour in ([0, 0, 1], [0, 1, 0])]
    data = tiff(BLEACHING[:2], imagej=True, metadata={"axes": "CYX", "mode": "composite", "LUTs": tables})
    assert [page[32, 32].tolist() for page in all_seen(data)] == [[0, 0, 255], [0, 255, 0]]


def test_premultiplied_alpha_does_not_darken(seen):
    pixels = np.full((8, 8, 4), (100, 15, 15, 128), np.uint8)
    pixels[0] = 200, 30, 30, 255
    shown = seen(tiff(pixels, photometric="rgb", extrasamples=["assocalpha"]))
    assert shown[[0, 4], 4].tolist() == [[200, 30, 30], [227, 142, 142]]


def test_white_and_dark_marks_both_show_on_transparency(seen):
    pixels = np.zeros((9, 9, 4), np.uint8)
    pixels[2], pixels[6] = (255, 255, 255, 255), (20, 20, 20, 255)
    assert seen(saved(pixels, "PNG"))[[2, 4, 6], 4, 0].tolist() == [255, 128, 20]


MASK = np.kron(np.array([[0, 1, 2, 3]], np.uint8), np.ones((16, 16), np.uint8))


@pytest.mark.parametrize(
    "data",
    [
        saved(MASK, "PNG"),
        saved(np.dstack([MASK] * 3), "PNG"),
        saved(Image.fromarray(MASK).convert("P"), "PNG"),
        saved(MASK.astype(np.uint16), "PNG"),
        saved(np.where(MASK == 3, 255, MASK).astype(np.uint8), "PNG"),
        tiff(MASK),
    ],
    ids=["grey", "rgb", "palette", "16 bits", "with a part to ignore", "tiff"],
)
def test_a_label_mask_s_regions_can_be_told_apart(seen, data):
    assert np.atleast_3d(seen(data))[8, 8::16, 0].tolist() == [0, 85, 170, 255]


def test_a_dim_8_bit_control_stays_dim(seen):
    noise = np.random.default_rng(0).poisson(2, (64, 64)).astype(np.uint8)
    np.testing.assert_array_equal(seen(saved(noise, "PNG")), noise)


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


def test_single_bright_pixels_differ_where_they_are_the_only_signal(seen):
    pixels = np.random.default_rng(0).normal(500, 10, (300, 300)).astype(np.uint16)
    pixels[150, [50, 150, 250]] = 2000, 8000, 30000
    shown = seen(tiff(pixels)).astype(int)
    assert np.diff([np.median(shown), *shown[150, [50, 150, 250]]]).min() > 20


@pytest.mark.parametrize("noise", [0, 20])
def test_the_strongest_of_some_flat_bands_is_no_scale_bar(seen, noise):
    pixels = np.random.default_rng(0).normal(500, noise, (256, 256)).astype(np.uint16)
    for column, level in zip((64, 128, 192), (2000, 8000, 30000), strict=True):
        pixels[128:136, column : column + 8] = level
    np.testing.assert_allclose(seen(tiff(pixels))[130, [66, 130, 194]], [13, 65, 255], atol=2)


def test_a_fourth_stain_is_a_channel_on_a_raised_ground(all_seen):
    stains = [spot(150, at=(10 + 14 * index, 32), width=4, floor=40) for index in range(3)]
    last = spot(5000, at=(54, 32), width=3, floor=0).clip(max=255)
    assert len(all_seen(tiff(np.dstack([*stains, last]).astype(np.uint8), photometric="rgb"))) == 4


def test_copies_of_an_even_texture_are_left_out_and_another_texture_is_not(all_seen):
    one, other = np.random.default_rng(0).integers(0, 255, (2, 256, 256), np.uint8)
    smoothed = np.asarray(Image.fromarray(one).resize((32, 32)))
    shown = all_seen(tiff_of_pages(one, one[::2, ::2], smoothed, other[::4, ::4]))
    assert [len(page) for page in shown] == [256, 64]


def test_a_mask_of_thin_lines_or_in_one_colour_is_visible(seen):
    assert seen(saved(np.eye(64, dtype=np.uint8), "PNG"))[9, 9] == 255
    red = np.dstack([MASK, 0 * MASK, 0 * MASK])
    assert seen(saved(red, "PNG"))[8, 8::16, 0].tolist() == [0, 85, 170, 255]
    photons = np.random.default_rng(0).poisson(0.05, (64, 64)).astype(np.uint8)
    np.testing.assert_array_equal(seen(saved(photons, "PNG")), photons)


@pytest.mark.parametrize("ink", [0, 255])
def test_a_translucent_mark_shows(seen, ink):
    pixels = np.zeros((9, 9, 4), np.uint8)
    pixels[4] = ink, ink, ink, 100
    assert np.ptp(seen(saved(pixels, "PNG"))[:, 4, 0]) == 100
