import numpy as np
import pytest
from PIL import Image

from tests.support.image_files import DIM, RAMP, saved, tiff
from vialscope.imaging.pages import ImageError
from vialscope.store.images import store_view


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
