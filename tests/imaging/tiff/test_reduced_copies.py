import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.support.image_files import RAMP, spot, tiff_of_pages
from vialscope.store.images import store_pages


def test_a_thumbnail_is_not_a_page_and_is_mentioned(blobs):
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        writer.write(RAMP[::2, ::2], subfiletype=1)
        writer.write(RAMP)
    (page,) = store_pages(buffer.getvalue(), blobs, "slide")
    assert (page.rendered.width, page.notes) == (256, ("reduced copies left out: 1",))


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


def test_copies_of_an_even_texture_are_left_out_and_another_texture_is_not(all_seen):
    one, other = np.random.default_rng(0).integers(0, 255, (2, 256, 256), np.uint8)
    smoothed = np.asarray(Image.fromarray(one).resize((32, 32)))
    shown = all_seen(tiff_of_pages(one, one[::2, ::2], smoothed, other[::4, ::4]))
    assert [len(page) for page in shown] == [256, 64]
