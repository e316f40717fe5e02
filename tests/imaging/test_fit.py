import io

import numpy as np
import pytest
from PIL import Image

from vialscope.imaging.fit import Bounds, encode_within


@pytest.mark.parametrize(("red", "mode"), [(0, "L"), (40, "RGB")])
def test_grey_saved_as_colour_is_sent_as_grey_with_the_same_values(red, mode):
    pixels = np.random.default_rng(0).integers(0, 200, (600, 800, 1), np.uint8).repeat(3, axis=2)
    pixels[301, 401, 0] += red
    data, size = encode_within(pixels, Bounds(max_side=400))
    sent = Image.open(io.BytesIO(data))
    assert sent.mode == mode
    assert np.array_equal(sent.convert("RGB"), Image.fromarray(pixels).resize(size, Image.HAMMING))
