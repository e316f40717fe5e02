import io

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from tests.support.image_files import COLOURS, saved
from vialscope.imaging.metadata import without_metadata

TEXT, EXIF = PngImagePlugin.PngInfo(), Image.Exif()
TEXT.add_text("Comment", "secret")
EXIF[270] = "secret"
EVERYTHING = {"exif": EXIF, "xmp": b"secret", "icc_profile": b"secret", "comment": "secret", "pnginfo": TEXT}
PROGRESSIVE = saved(COLOURS, "JPEG", progressive=True)
LAST_SCAN = PROGRESSIVE.rindex(b"\xff\xda")


@pytest.mark.parametrize(
    "data",
    [
        saved(COLOURS, "PNG", **EVERYTHING) + b"secret",
        saved(COLOURS, "JPEG", **EVERYTHING) + b"secret",
        saved(COLOURS, "JPEG", keep_rgb=True, restart_marker_blocks=2, **EVERYTHING),
        PROGRESSIVE[:LAST_SCAN] + b"\xff\xfe\0\x08secret" + PROGRESSIVE[LAST_SCAN:],
        saved(COLOURS, "WEBP", **EVERYTHING) + b"secret",
        saved(COLOURS, "WEBP", lossless=True, **EVERYTHING),
    ],
    ids=["png", "jpeg", "rgb jpeg", "between scans", "webp", "lossless webp"],
)
def test_the_pixels_stay_and_the_text_goes(data):
    clean = without_metadata(data)
    opened = Image.open(io.BytesIO(clean))
    np.testing.assert_array_equal(opened, Image.open(io.BytesIO(data)))
    assert (b"secret" in data, b"secret" in clean) == (True, False)
    assert not {"exif", "xmp", "icc_profile", "comment"} & set(opened.info)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
def test_a_file_with_no_text_is_unchanged(kind):
    data = saved(COLOURS, kind, dpi=(300, 300))
    assert without_metadata(data) == data
