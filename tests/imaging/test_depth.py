import numpy as np
import pytest

from tests.support.image_files import DIM, RAMP, spot, tiff
from vialscope.store.images import store_pages, store_view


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
