import numpy as np
import pytest
from PIL import Image

from tests.support.image_files import COLOURS, DIM, RAMP, saved, spot, tiff, tiff_of_pages
from vialscope.store.images import open_stored, store_pages


def test_a_fourth_stain_is_not_taken_for_transparency(blobs):
    four = np.dstack([DIM, DIM, DIM, DIM[:, ::-1]])
    pages = store_pages(tiff(four, photometric="rgb"), blobs, "four")
    assert pages[3].notes[:2] == ("page 4 of 4", "channel 4 of 4")
    np.testing.assert_array_equal(open_stored(pages[3].rendered, blobs), RAMP[:, ::-1])


def test_sparse_line_art_in_a_tiff_keeps_its_transparency(seen):
    image = Image.new("RGBA", (40, 40))
    image.putpixel((0, 0), (200, 0, 0, 255))
    assert seen(saved(image, "TIFF"))[0, :2].tolist() == [[200, 0, 0], [255, 255, 255]]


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


def test_a_fourth_stain_is_a_channel_on_a_raised_ground(all_seen):
    stains = [spot(150, at=(10 + 14 * index, 32), width=4, floor=40) for index in range(3)]
    last = spot(5000, at=(54, 32), width=3, floor=0).clip(max=255)
    assert len(all_seen(tiff(np.dstack([*stains, last]).astype(np.uint8), photometric="rgb"))) == 4
