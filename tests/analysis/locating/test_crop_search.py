import pytest
from PIL import Image, ImageDraw

from tests.support.crops import (
    TONES,
    as_a_model_sees,
    iou,
    plot_of,
    random_crop,
    seeded,
    textured,
    through_jpeg,
)
from vialscope.analysis.locating.finder import locate
from vialscope.analysis.locating.pyramid import ImagePyramid

IMAGE = textured(1, (320, 240))
BOX = (130, 70, 250, 160)


def found(view, *images):
    return locate(view, [ImagePyramid(image) for image in images or [IMAGE]])


@pytest.mark.parametrize(
    ("size", "tone"),
    [
        ((120, 90), "plain"),
        ((457, 343), "stretched"),
        ((68, 51), "gamma"),
        ((400, 400), "autocontrast"),
        ((160, 360), "contrast"),
    ],
)
def test_a_crop_is_found_whatever_its_size_shape_and_tone(size, tone):
    view = TONES[tone](IMAGE.crop(BOX).resize(size), seeded(0))
    assert iou(found(through_jpeg(view.convert("L"), 80)).box, BOX) > 0.95


@pytest.mark.parametrize("box", [(0, 0, 320, 240), (0, 100, 320, 130), (260, 190, 320, 240)])
def test_the_whole_a_strip_and_a_corner(box):
    crop = IMAGE.crop(box)
    assert found(crop.resize((round(crop.width * 1.7), round(crop.height * 1.7)))) == (0, box)


def test_a_small_crop_of_a_large_image_among_several():
    large, box = textured(2, (2400, 1600)), (1811, 905, 1891, 965)
    assert found(large.crop(box).resize((320, 240)), IMAGE, large) == (1, box)


def test_what_is_no_part_of_the_image_is_not_located():
    beside = Image.new("RGB", (240, 90))
    beside.paste(IMAGE.crop(BOX))
    beside.paste(IMAGE.crop((0, 0, 120, 90)), (120, 0))
    views = [
        plot_of(IMAGE, seeded(0)),
        textured(2).crop(BOX),
        beside,
        Image.new("L", (99, 99), 7),
        IMAGE.resize((1, 1)),
    ]
    assert [found(view) for view in views] == [None] * len(views)


def test_a_crop_that_fits_in_two_places_is_not_located():
    twice = IMAGE.copy()
    twice.paste(IMAGE.crop(BOX), (3, 141))
    assert found(IMAGE.crop(BOX), twice) is None
    assert found(IMAGE.crop(BOX), IMAGE, IMAGE) is None
    assert found(twice.crop((100, 40, 280, 190)), twice) == (0, (100, 40, 280, 190))


@pytest.mark.parametrize("box", [(120, 20, 200, 80), (20, 20, 100, 100)], ids=["edge", "corner"])
def test_a_shape_that_looks_the_same_when_moved_or_zoomed_is_not_located(box):
    drawing = Image.new("L", (320, 240), 255)
    ImageDraw.Draw(drawing).rectangle((60, 50, 280, 200), fill=0)
    assert found(drawing.crop(box), drawing) is None


def test_a_box_on_a_crop_is_placed_through_its_file_unless_that_has_changed():
    crop, part = IMAGE.crop(BOX).resize((480, 360)), (40, 80, 80, 120)
    rewritten, originals = IMAGE.crop((0, 0, 120, 90)).resize((480, 360)), [ImagePyramid(IMAGE)]
    assert locate(crop.crop(part), originals, part, [rewritten, crop]) == (0, (140, 90, 150, 100))
    assert locate(crop.crop(part), originals, part, [rewritten]) is None


def test_crops_of_real_images(shared_data):
    """A small sample; benchmarks/locating.py measures the rates."""
    paths = [
        *sorted(shared_data.glob("smears/*.jpg"))[:14],
        *sorted(shared_data.glob("micrographs/*.[tT][iI][fF]")) * 3,
    ]
    overlaps = []
    for number, path in enumerate(paths):
        image = as_a_model_sees(path)
        crop = random_crop(image, seeded("test", number))
        overlaps += [iou(placed.box, crop.box)] if (placed := found(crop.image, image)) else []
    assert len(overlaps) >= 0.9 * len(paths)
    assert min(overlaps) >= 0.8
